//! What AVX-VNNI adds to AVX2: the product of bytes that AVX-512 has, on eight lanes.
//!
//! Neither the machines that rulite is tested on nor QEMU have it, so [`Isa::detect`](crate::Isa::detect) checks its
//! answers first. Where it is missing, this crate's tests run the same kernels with its one instruction emulated.

use std::arch::x86_64::*;

use super::avx2::{Avx2, I32x8};
use super::proven;

/// Whether there is the instruction or, in tests, a stand-in for it.
pub(super) fn is_usable() -> bool {
    cfg!(test) || is_x86_feature_detected!("avxvnni")
}

impl<const VNNI: bool> Avx2<VNNI> {
    #[inline(always)]
    pub(super) fn vpdpbusd(self, sums: I32x8, unsigned: I32x8, signed: I32x8) -> I32x8 {
        assert!(VNNI, "kernels that multiply bytes are chosen only for instruction sets that can");
        #[cfg(test)]
        if !is_x86_feature_detected!("avxvnni") {
            return sums + emulated_dots(unsigned, signed);
        }
        proven!(I32x8(_mm256_dpbusd_avx_epi32(sums.0, unsigned.0, signed.0)))
    }

    #[inline(always)]
    pub(super) fn interleave_bytes(self, mut rows: [I32x8; 4]) -> [I32x8; 4] {
        proven!({
            // Unpacking works within each half of a vector.
            for row in &mut rows {
                row.0 = _mm256_permutevar8x32_epi32(row.0, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
            }
            let [I32x8(a), I32x8(b), I32x8(c), I32x8(d)] = rows;
            let (ab_low, ab_high) = (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b));
            let (cd_low, cd_high) = (_mm256_unpacklo_epi8(c, d), _mm256_unpackhi_epi8(c, d));
            [
                I32x8(_mm256_unpacklo_epi16(ab_low, cd_low)),
                I32x8(_mm256_unpackhi_epi16(ab_low, cd_low)),
                I32x8(_mm256_unpacklo_epi16(ab_high, cd_high)),
                I32x8(_mm256_unpackhi_epi16(ab_high, cd_high)),
            ]
        })
    }
}

#[cfg(test)]
fn emulated_dots(unsigned: I32x8, signed: I32x8) -> I32x8 {
    use bytemuck::cast;

    let (unsigned, signed): ([[u8; 4]; 8], [[i8; 4]; 8]) = (cast(unsigned.0), cast(signed.0));
    let dot = |lane: usize| (0..4).map(|at| i32::from(unsigned[lane][at]) * i32::from(signed[lane][at])).sum();
    I32x8(cast::<[i32; 8], _>(std::array::from_fn(dot)))
}
