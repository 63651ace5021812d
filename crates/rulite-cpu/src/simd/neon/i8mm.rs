//! The extension that multiplies small matrices of bytes, twice as fast as dot products do.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::I32x4;
use crate::simd::proven;

/// Proof that the CPU has it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct I8mm(());

impl I8mm {
    pub(crate) fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("i8mm").then_some(Self(()))
    }

    /// Reads eight bytes of each of two rows.
    ///
    /// # Safety
    /// They are readable.
    #[inline(always)]
    pub(crate) unsafe fn read_rows(self, [upper, lower]: [*const u8; 2]) -> I32x4 {
        // SAFETY: `self` proves NEON, and each load takes just its row's eight bytes.
        I32x4(unsafe { vreinterpretq_s32_u8(vcombine_u8(vld1_u8(upper), vld1_u8(lower))) })
    }

    /// Multiplies two rows by two columns of eight signed bytes each, and adds the 2x2 products to `sums`, row by row.
    #[inline(always)]
    pub(crate) fn add_product(self, mut sums: I32x4, rows: I32x4, columns: I32x4) -> I32x4 {
        proven!(asm!(
            ".arch_extension i8mm",
            "smmla {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums.0, in(vreg) rows.0, in(vreg) columns.0,
            options(pure, nomem, nostack, preserves_flags),
        ));
        sums
    }

    /// Turns two rows of four sums into two squares of 2x2, or back.
    #[inline(always)]
    pub(crate) fn regroup(self, [a, b]: [I32x4; 2]) -> [I32x4; 2] {
        proven!({
            let (a, b) = (vreinterpretq_s64_s32(a.0), vreinterpretq_s64_s32(b.0));
            [I32x4(vreinterpretq_s32_s64(vzip1q_s64(a, b))), I32x4(vreinterpretq_s32_s64(vzip2q_s64(a, b)))]
        })
    }
}
