//! Arithmetic on NEON's vectors.

use std::arch::aarch64::*;

use crate::simd::{Floats, Ints, operators, proven};

#[derive(Clone, Copy)]
pub(crate) struct F32x4(pub(super) float32x4_t);

#[derive(Clone, Copy)]
pub(crate) struct I32x4(pub(super) int32x4_t);

impl I32x4 {
    #[inline(always)]
    pub(super) fn of_words(words: int16x8_t) -> Self {
        proven!(Self(vreinterpretq_s32_s16(words)))
    }

    #[inline(always)]
    pub(super) fn words(self) -> int16x8_t {
        proven!(vreinterpretq_s16_s32(self.0))
    }

    #[inline(always)]
    pub(super) fn bytes(self) -> int8x16_t {
        proven!(vreinterpretq_s8_s32(self.0))
    }
}

operators!(F32x4: Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);
operators!(I32x4: Add add vaddq_s32, Sub sub vsubq_s32, Mul mul vmulq_s32);
operators!(I32x4: BitAnd bitand vandq_s32, BitOr bitor vorrq_s32, BitXor bitxor veorq_s32);

impl Floats for F32x4 {
    type Ints = I32x4;
    type Mask = uint32x4_t;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        proven!(Self(vfmaq_f32(addend.0, self.0, factor.0)))
    }

    // Neither `fmin` nor `fminnm` treats its two operands differently.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(self.less_than(other), self, other)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(other.less_than(self), self, other)
    }

    #[inline(always)]
    fn clamp(self, min: Self, max: Self) -> Self {
        proven!(Self(vminq_f32(vmaxq_f32(self.0, min.0), max.0)))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        proven!(Self(vabsq_f32(self.0)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        proven!(Self(vsqrtq_f32(self.0)))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> uint32x4_t {
        proven!(vcltq_f32(self.0, other.0))
    }

    #[inline(always)]
    fn select(mask: uint32x4_t, if_set: Self, if_clear: Self) -> Self {
        proven!(Self(vbslq_f32(mask, if_set.0, if_clear.0)))
    }

    #[inline(always)]
    fn round_to_ints(self) -> I32x4 {
        proven!({
            // The conversion saturates, which is right only below the range.
            let fits = vcltq_f32(self.0, vdupq_n_f32(i32::MAX as f32));
            I32x4(vbslq_s32(fits, vcvtnq_s32_f32(self.0), vdupq_n_s32(i32::MIN)))
        })
    }

    #[inline(always)]
    fn round_in_range(self) -> I32x4 {
        proven!(I32x4(vcvtnq_s32_f32(self.0)))
    }

    #[inline(always)]
    fn as_ints(self) -> I32x4 {
        proven!(I32x4(vreinterpretq_s32_f32(self.0)))
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        proven!(vaddvq_f32(self.0))
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        proven!(vmaxnmvq_f32(self.0))
    }
}

impl Ints for I32x4 {
    type Floats = F32x4;

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        proven!(Self(vminq_s32(self.0, other.0)))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        proven!(Self(vmaxq_s32(self.0, other.0)))
    }

    #[inline(always)]
    fn shift_left(self, counts: Self) -> Self {
        proven!(Self(vshlq_s32(self.0, counts.0)))
    }

    #[inline(always)]
    fn shift_right(self, counts: Self) -> Self {
        proven!(Self(vshlq_s32(self.0, vnegq_s32(counts.0))))
    }

    #[inline(always)]
    fn mul_q31(self, factor: Self) -> Self {
        proven!(Self(vqrdmulhq_s32(self.0, factor.0)))
    }

    #[inline(always)]
    fn add_dot_i16(self, a: Self, b: Self) -> Self {
        let (a, b) = (a.words(), b.words());
        self + proven!(Self(vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b))))
    }

    #[inline(always)]
    fn to_pairs(self) -> Self {
        proven!({
            let order = vcombine_u8(vcreate_u8(0x0D0C_0908_0504_0100), vcreate_u8(0x0F0E_0B0A_0706_0302));
            Self(vreinterpretq_s32_s8(vqtbl1q_s8(self.bytes(), order)))
        })
    }

    #[inline(always)]
    fn add_dot_pairs(self, a: Self, b: Self) -> Self {
        proven!(Self(vmlal_high_s16(self.add_dot_firsts(a, b).0, a.words(), b.words())))
    }

    #[inline(always)]
    fn add_dot_firsts(self, a: Self, b: Self) -> Self {
        proven!(Self(vmlal_s16(self.0, vget_low_s16(a.words()), vget_low_s16(b.words()))))
    }

    #[inline(always)]
    fn to_floats(self) -> F32x4 {
        proven!(F32x4(vcvtq_f32_s32(self.0)))
    }

    #[inline(always)]
    fn as_floats(self) -> F32x4 {
        proven!(F32x4(vreinterpretq_f32_s32(self.0)))
    }

    #[inline(always)]
    fn sum(self) -> i32 {
        proven!(vaddvq_s32(self.0))
    }
}
