//! ARM64's NEON: four lanes, thirty-two registers, and products that take a factor from a lane.
//!
//! The intrinsics of its extensions are not stable yet, so those few instructions are assembly.

mod i8mm;
mod vectors;

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

pub(crate) use self::i8mm::I8mm;
use self::vectors::{F32x4, I32x4};
use super::{Lane, MAX_LANES, Simd, proven};

/// With `DOT`, also the dot-product extension.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Neon<const DOT: bool = false>(());

impl<const DOT: bool> Neon<DOT> {
    pub(crate) fn detect() -> Option<Self> {
        (is_aarch64_feature_detected!("neon") && (!DOT || is_aarch64_feature_detected!("dotprod"))).then_some(Self(()))
    }

    /// Reads up to 8 bytes, followed by zeros.
    ///
    /// # Safety
    /// `len` is at most 8, and that many bytes are readable at `from`.
    #[inline(always)]
    unsafe fn read_bytes(self, from: *const u8, len: usize) -> uint8x8_t {
        // SAFETY: `self` proves NEON, and each read ends at or before `len`.
        unsafe {
            let word = |at: usize| from.add(at).cast::<u32>().read_unaligned();
            let byte = |at: usize| u64::from(*from.add(at)) << (8 * at);
            match len {
                8 => vld1_u8(from),
                4 => vreinterpret_u8_u32(vset_lane_u32::<0>(word(0), vdup_n_u32(0))),
                5.. => vcreate_u8(u64::from(word(0)) | u64::from(word(len - 4)) << (8 * (len - 4))),
                1.. => vcreate_u8(byte(0) | byte(len / 2) | byte(len - 1)),
                0 => vdup_n_u8(0),
            }
        }
    }

    /// Writes up to 8 bytes.
    ///
    /// # Safety
    /// `len` is at most 8, and that many bytes are writable at `to`.
    #[inline(always)]
    unsafe fn write_bytes(self, bytes: uint8x8_t, to: *mut u8, len: usize) {
        // SAFETY: `self` proves NEON, and each write ends at or before `len`.
        unsafe {
            let all = vget_lane_u64::<0>(vreinterpret_u64_u8(bytes));
            match len {
                8 => vst1_u8(to, bytes),
                4 => to.cast::<u32>().write_unaligned(vget_lane_u32::<0>(vreinterpret_u32_u8(bytes))),
                5.. => {
                    to.cast::<u32>().write_unaligned(all as u32);
                    to.add(len - 4).cast::<u32>().write_unaligned((all >> (8 * (len - 4))) as u32);
                }
                1.. => [0, len / 2, len - 1].into_iter().for_each(|at| *to.add(at) = (all >> (8 * at)) as u8),
                0 => {}
            }
        }
    }
}

/// Expands `$body` for each of four lanes, which it sees as the constant `$constant`.
macro_rules! for_lane {
    ($constant:ident = $lane:expr => $body:expr) => {
        for_lane!($constant = $lane => $body; 0 => 0, 1 => 1, 2 => 2, _ => 3)
    };
    ($constant:ident = $lane:expr => $body:expr; $($pattern:pat => $value:literal),*) => {
        match $lane {$(
            $pattern => {
                const $constant: i32 = $value;
                $body
            }
        )*}
    };
}

impl<const DOT: bool> Simd for Neon<DOT> {
    const LANES: usize = 4;
    const REGISTERS: usize = 32;
    const HAS_BYTE_DOT: bool = DOT;
    const SIGNED_BYTE_DOT: bool = DOT;
    const MULTIPLIES_BY_LANE: bool = true;
    const SPLITS_PAIRS: bool = true;

    type F32 = F32x4;
    type I32 = I32x4;

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x4 {
        proven!(F32x4(vdupq_n_f32(value)))
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> I32x4 {
        proven!(I32x4(vdupq_n_s32(value)))
    }

    #[inline(always)]
    unsafe fn read<T: Lane>(self, from: *const T, count: usize) -> I32x4 {
        let (from, len) = (from.cast::<u8>(), count * size_of::<T>());
        // SAFETY: `self` proves NEON, and only the `count` readable elements are read.
        I32x4(unsafe {
            let word = |lane: usize| from.cast::<i32>().add(lane).read_unaligned();
            match (size_of::<T>(), T::SIGNED) {
                _ if T::IS_HALF => {
                    let singles;
                    asm!(
                        "fcvtl {0:v}.4s, {1:v}.4h",
                        lateout(vreg) singles, in(vreg) self.read_bytes(from, len),
                        options(pure, nomem, nostack, preserves_flags),
                    );
                    singles
                }
                (1, true) => vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(self.read_bytes(from, len))))),
                (1, false) => vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(self.read_bytes(from, len))))),
                (2, true) => vmovl_s16(vreinterpret_s16_u8(self.read_bytes(from, len))),
                (2, false) => vreinterpretq_s32_u32(vmovl_u16(vreinterpret_u16_u8(self.read_bytes(from, len)))),
                _ if count == 4 => vreinterpretq_s32_u8(vld1q_u8(from)),
                _ if count >= 2 => {
                    let two = vcombine_s32(vreinterpret_s32_u8(vld1_u8(from)), vdup_n_s32(0));
                    if count == 3 { vsetq_lane_s32::<2>(word(2), two) } else { two }
                }
                _ if count == 1 => vsetq_lane_s32::<0>(word(0), vdupq_n_s32(0)),
                _ => vdupq_n_s32(0),
            }
        })
    }

    #[inline(always)]
    unsafe fn write<T: Lane>(self, lanes: I32x4, to: *mut T, count: usize) {
        // SAFETY: `self` proves NEON, and only the `count` writable elements are written.
        unsafe {
            let (to, bytes, words) = (to.cast::<u8>(), vreinterpretq_u8_s32(lanes.0), vmovn_s32(lanes.0));
            match size_of::<T>() {
                _ if T::IS_HALF => {
                    let halves;
                    asm!(
                        "fcvtn {0:v}.4h, {1:v}.4s",
                        lateout(vreg) halves, in(vreg) lanes.0,
                        options(pure, nomem, nostack, preserves_flags),
                    );
                    self.write_bytes(halves, to, 2 * count);
                }
                1 => self.write_bytes(vreinterpret_u8_s8(vmovn_s16(vcombine_s16(words, words))), to, count),
                2 => self.write_bytes(vreinterpret_u8_s16(words), to, 2 * count),
                _ if count == 4 => vst1q_u8(to, bytes),
                _ if count >= 2 => {
                    vst1_u8(to, vget_low_u8(bytes));
                    if count == 3 {
                        to.cast::<i32>().add(2).write_unaligned(vgetq_lane_s32::<2>(lanes.0));
                    }
                }
                _ if count == 1 => to.cast::<i32>().write_unaligned(vgetq_lane_s32::<0>(lanes.0)),
                _ => {}
            }
        }
    }

    #[inline(always)]
    unsafe fn read_byte_pairs(self, from: *const i8) -> I32x4 {
        // SAFETY: `self` proves NEON, and `2 * LANES` bytes are readable, which is eight.
        I32x4(unsafe { vreinterpretq_s32_s16(vmovl_s8(vld1_s8(from))) })
    }

    #[inline(always)]
    unsafe fn read_columns_of_two(self, [upper, lower]: [*const u8; 2]) -> [I32x4; 2] {
        // SAFETY: `self` proves NEON, and `2 * LANES` bytes are readable in each row, which is eight.
        unsafe {
            let (upper, lower) = (vreinterpret_u32_u8(vld1_u8(upper)), vreinterpret_u32_u8(vld1_u8(lower)));
            let both = vreinterpretq_u8_u32(vzip1q_u32(vcombine_u32(upper, upper), vcombine_u32(lower, lower)));
            [
                I32x4(vreinterpretq_s32_u16(vmovl_u8(vget_low_u8(both)))),
                I32x4(vreinterpretq_s32_u16(vmovl_high_u8(both))),
            ]
        }
    }

    #[inline(always)]
    fn columns_of_four(self, [a, b, c, d]: [I32x4; 4]) -> [I32x4; 4] {
        proven!({
            let (ab, cd) = (vzipq_s8(a.bytes(), b.bytes()), vzipq_s8(c.bytes(), d.bytes()));
            let low = vzipq_s16(vreinterpretq_s16_s8(ab.0), vreinterpretq_s16_s8(cd.0));
            let high = vzipq_s16(vreinterpretq_s16_s8(ab.1), vreinterpretq_s16_s8(cd.1));
            [I32x4::of_words(low.0), I32x4::of_words(low.1), I32x4::of_words(high.0), I32x4::of_words(high.1)]
        })
    }

    #[inline(always)]
    fn add_dot_bytes(self, mut sums: I32x4, inputs: I32x4, weights: I32x4) -> I32x4 {
        assert!(DOT);
        proven!(asm!(
            ".arch_extension dotprod",
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums.0, in(vreg) weights.0, in(vreg) inputs.0,
            options(pure, nomem, nostack, preserves_flags),
        ));
        sums
    }

    #[inline(always)]
    fn split_words(self, [a, b]: [I32x4; 2]) -> [I32x4; 2] {
        proven!({
            let high = vrshrn_high_n_s16::<8>(vrshrn_n_s16::<8>(a.words()), b.words());
            [I32x4(vreinterpretq_s32_s8(vuzp1q_s8(a.bytes(), b.bytes()))), I32x4(vreinterpretq_s32_s8(high))]
        })
    }

    #[inline(always)]
    fn add_dot_bytes_by_lane(self, mut sums: I32x4, inputs: I32x4, lane: usize, weights: I32x4) -> I32x4 {
        assert!(DOT);
        proven!(for_lane!(LANE = lane => asm!(
            ".arch_extension dotprod",
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.4b[{3}]",
            inout(vreg) sums.0, in(vreg) weights.0, in(vreg) inputs.0, const LANE,
            options(pure, nomem, nostack, preserves_flags),
        )));
        sums
    }

    #[inline(always)]
    fn add_dot_pairs_by_lane(self, sums: I32x4, inputs: I32x4, lane: usize, weights: I32x4) -> I32x4 {
        let (inputs, weights) = (inputs.words(), weights.words());
        proven!(I32x4(for_lane!(LANE = lane => {
            let sums = vmlal_laneq_s16::<{ 2 * LANE }>(sums.0, vget_low_s16(weights), inputs);
            vmlal_high_laneq_s16::<{ 2 * LANE + 1 }>(sums, weights, inputs)
        })))
    }

    #[inline(always)]
    fn add_i16(self, a: I32x4, b: I32x4) -> I32x4 {
        proven!(I32x4(vreinterpretq_s32_s16(vaddq_s16(a.words(), b.words()))))
    }

    #[inline(always)]
    fn sub_i16(self, a: I32x4, b: I32x4) -> I32x4 {
        proven!(I32x4(vreinterpretq_s32_s16(vsubq_s16(a.words(), b.words()))))
    }

    #[inline(always)]
    fn mul_add_by_lane(self, sums: F32x4, inputs: F32x4, lane: usize, weights: F32x4) -> F32x4 {
        proven!(F32x4(for_lane!(LANE = lane => vfmaq_laneq_f32::<LANE>(sums.0, weights.0, inputs.0))))
    }

    #[inline(always)]
    fn narrow_to_bytes(self, [a, b, c, d]: [I32x4; 4], zero_point: i32, [min, max]: [i32; 2]) -> I32x4 {
        proven!({
            let zero_point = vdupq_n_s16(zero_point as i16);
            let first = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a.0), b.0), zero_point);
            let second = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(c.0), d.0), zero_point);
            let bytes = vmaxq_s8(vqmovn_high_s16(vqmovn_s16(first), second), vdupq_n_s8(min as i8));
            I32x4(vreinterpretq_s32_s8(vminq_s8(bytes, vdupq_n_s8(max as i8))))
        })
    }

    #[inline(always)]
    unsafe fn write_quarter(self, bytes: I32x4, quarter: usize, to: *mut u8, count: usize) {
        let word = proven!(for_lane!(LANE = quarter => vgetq_lane_s32::<LANE>(bytes.0)));
        // SAFETY: each write ends at or before `count`.
        unsafe {
            match count {
                4 => to.cast::<i32>().write_unaligned(word),
                1.. => [0, count / 2, count - 1].into_iter().for_each(|at| *to.add(at) = (word >> (8 * at)) as u8),
                0 => {}
            }
        }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        proven!(asm!("prfm pldl2keep, [{0}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags)))
    }

    #[inline(always)]
    fn round(self, x: F32x4) -> F32x4 {
        proven!(F32x4(vrndnq_f32(x.0)))
    }

    #[inline(always)]
    fn floor(self, x: F32x4) -> F32x4 {
        proven!(F32x4(vrndmq_f32(x.0)))
    }

    #[inline(always)]
    fn sum_each(self, [a, b, c, d, ..]: &[F32x4; MAX_LANES]) -> F32x4 {
        proven!(F32x4(vpaddq_f32(vpaddq_f32(a.0, b.0), vpaddq_f32(c.0, d.0))))
    }

    #[inline(always)]
    fn permute(self, lanes: I32x4, indices: I32x4) -> I32x4 {
        let bytes = indices * self.splat_int(0x0404_0404) + self.splat_int(0x0302_0100);
        proven!(I32x4(vreinterpretq_s32_s8(vqtbl1q_s8(lanes.bytes(), vreinterpretq_u8_s32(bytes.0)))))
    }

    #[inline(always)]
    fn transpose(self, [a, b, c, d, ..]: &mut [I32x4; MAX_LANES]) {
        proven!({
            let (ac, bd) = (vzipq_s32(a.0, c.0), vzipq_s32(b.0, d.0));
            (int32x4x2_t(a.0, b.0), int32x4x2_t(c.0, d.0)) = (vzipq_s32(ac.0, bd.0), vzipq_s32(ac.1, bd.1));
        })
    }
}
