//! WebAssembly's simd128: four lanes. Floats round just as [`Portable`](super::Portable)'s do, unless `relaxed-simd` lets the
//! engine fuse multiply-adds. No integer result depends on a choice that is left to the engine.
//!
//! A module cannot ask what its engine has, so this exists only in a build with `-C target-feature=+simd128`.

#![allow(unused_unsafe, reason = "`operators!` expects intrinsics that are unsafe")]

use std::arch::wasm32::*;

use super::portable::write_elements;
use super::{Floats, Ints, Lane, MAX_LANES, Simd, halves, operators, proven};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Simd128;

#[derive(Clone, Copy)]
pub(crate) struct F32x4(v128);

#[derive(Clone, Copy)]
pub(crate) struct I32x4(v128);

impl Simd for Simd128 {
    const LANES: usize = 4;
    /// The engine may be compiling for x86-64.
    const REGISTERS: usize = 16;
    const IS_VIRTUAL: bool = true;
    const KEEPS_PORTABLE_ORDER: bool = !cfg!(target_feature = "relaxed-simd");

    type F32 = F32x4;
    type I32 = I32x4;

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x4 {
        F32x4(f32x4_splat(value))
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> I32x4 {
        I32x4(i32x4_splat(value))
    }

    #[inline(always)]
    unsafe fn read<T: Lane>(self, from: *const T, count: usize) -> I32x4 {
        if const { T::IS_HALF } {
            // SAFETY: the bits of a half are as long as it is.
            return halves::widen(self, unsafe { self.read(from.cast::<u16>(), count) });
        }
        // SAFETY: only the `count` readable elements are read.
        I32x4(unsafe {
            let element = |lane: usize| if lane < count { from.add(lane).read_unaligned().to_lane() } else { 0 };
            match (size_of::<T>(), T::SIGNED) {
                _ if count < Self::LANES => i32x4(element(0), element(1), element(2), 0),
                (1, true) => i32x4_extend_low_i16x8(i16x8_extend_low_i8x16(v128_load32_zero(from.cast()))),
                (1, false) => i32x4_extend_low_u16x8(i16x8_extend_low_u8x16(v128_load32_zero(from.cast()))),
                (2, true) => i32x4_load_extend_i16x4(from.cast()),
                (2, false) => i32x4_load_extend_u16x4(from.cast()),
                _ => v128_load(from.cast()),
            }
        })
    }

    #[inline(always)]
    unsafe fn write<T: Lane>(self, vector @ I32x4(lanes): I32x4, to: *mut T, count: usize) {
        if const { T::IS_HALF } {
            // SAFETY: the bits of a half are as long as it is.
            return unsafe { self.write(halves::narrow(self, vector), to.cast::<u16>(), count) };
        }
        // SAFETY: only the `count` writable elements are written.
        unsafe {
            match size_of::<T>() {
                _ if count < Self::LANES => {
                    for (at, lane) in vector.lanes().into_iter().enumerate() {
                        if at < count {
                            to.add(at).write_unaligned(T::from_lane(lane));
                        }
                    }
                }
                1 => v128_store32_lane::<0>(i8x16_swizzle(lanes, u32x4_splat(0x0C08_0400)), to.cast()),
                2 => v128_store64_lane::<0>(i16x8_shuffle::<0, 2, 4, 6, 0, 2, 4, 6>(lanes, lanes), to.cast()),
                _ => v128_store(to.cast(), lanes),
            }
        }
    }

    #[inline(always)]
    unsafe fn read_byte_pairs(self, from: *const i8) -> I32x4 {
        // SAFETY: `2 * LANES` bytes are readable, which is eight.
        I32x4(unsafe { i16x8_load_extend_i8x8(from) })
    }

    #[inline(always)]
    unsafe fn read_columns_of_two(self, [upper, lower]: [*const u8; 2]) -> [I32x4; 2] {
        // SAFETY: `2 * LANES` bytes are readable in each row, which is eight.
        let (upper, lower) = unsafe { (i16x8_load_extend_u8x8(upper), i16x8_load_extend_u8x8(lower)) };
        [
            I32x4(i16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(upper, lower)),
            I32x4(i16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>(upper, lower)),
        ]
    }

    #[inline(always)]
    fn narrow_to_bytes(self, [a, b, c, d]: [I32x4; 4], zero_point: i32, [min, max]: [i32; 2]) -> I32x4 {
        let words = |low, high| i16x8_add_sat(i16x8_narrow_i32x4(low, high), i16x8_splat(zero_point as i16));
        let bytes = i8x16_narrow_i16x8(words(a.0, b.0), words(c.0, d.0));
        I32x4(i8x16_min(i8x16_max(bytes, i8x16_splat(min as i8)), i8x16_splat(max as i8)))
    }

    #[inline(always)]
    unsafe fn write_quarter(self, bytes: I32x4, quarter: usize, to: *mut u8, count: usize) {
        // SAFETY: a quarter is one lane, so `count` is at most 4, and that many bytes are writable.
        unsafe { write_elements(bytes.lanes()[quarter].to_le_bytes(), to, count) }
    }

    #[inline(always)]
    fn transpose(self, square: &mut [I32x4; MAX_LANES]) {
        let [a, b, c, d, ..] = square;
        let (ab_low, ab_high) = (i32x4_shuffle::<0, 4, 1, 5>(a.0, b.0), i32x4_shuffle::<2, 6, 3, 7>(a.0, b.0));
        let (cd_low, cd_high) = (i32x4_shuffle::<0, 4, 1, 5>(c.0, d.0), i32x4_shuffle::<2, 6, 3, 7>(c.0, d.0));
        (a.0, b.0) = (i64x2_shuffle::<0, 2>(ab_low, cd_low), i64x2_shuffle::<1, 3>(ab_low, cd_low));
        (c.0, d.0) = (i64x2_shuffle::<0, 2>(ab_high, cd_high), i64x2_shuffle::<1, 3>(ab_high, cd_high));
    }
}

operators!(F32x4: Add add f32x4_add, Sub sub f32x4_sub, Mul mul f32x4_mul, Div div f32x4_div);
operators!(I32x4: Add add i32x4_add, Sub sub i32x4_sub, Mul mul i32x4_mul);
operators!(I32x4: BitAnd bitand v128_and, BitOr bitor v128_or, BitXor bitxor v128_xor);

impl Floats for F32x4 {
    type Ints = I32x4;
    type Mask = v128;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        #[cfg(target_feature = "relaxed-simd")]
        return Self(f32x4_relaxed_madd(self.0, factor.0, addend.0));
        #[cfg(not(target_feature = "relaxed-simd"))]
        return self * factor + addend;
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(f32x4_pmin(other.0, self.0))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(f32x4_pmax(other.0, self.0))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(f32x4_abs(self.0))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(f32x4_sqrt(self.0))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> v128 {
        f32x4_lt(self.0, other.0)
    }

    #[inline(always)]
    fn select(mask: v128, if_set: Self, if_clear: Self) -> Self {
        Self(v128_bitselect(if_set.0, if_clear.0, mask))
    }

    #[inline(always)]
    fn round_to_ints(self) -> I32x4 {
        let limit = f32x4_splat(i32::MAX as f32);
        Self::select(f32x4_lt(self.0, limit), self, Self(f32x4_neg(limit))).round_in_range()
    }

    #[inline(always)]
    fn round_in_range(self) -> I32x4 {
        // Engines differ only outside the range, and saturating takes x86-64 seven instructions.
        #[cfg(target_feature = "relaxed-simd")]
        return I32x4(i32x4_relaxed_trunc_f32x4(f32x4_nearest(self.0)));
        #[cfg(not(target_feature = "relaxed-simd"))]
        return I32x4(i32x4_trunc_sat_f32x4(f32x4_nearest(self.0)));
    }

    #[inline(always)]
    fn as_ints(self) -> I32x4 {
        I32x4(self.0)
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        let [a, b, c, d] = self.as_ints().lanes().map(f32::from_lane);
        (a + c) + (b + d)
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        let two = self.max(Self(i64x2_shuffle::<1, 0>(self.0, self.0)));
        f32x4_extract_lane::<0>(two.max(Self(i32x4_shuffle::<1, 0, 3, 2>(two.0, two.0))).0)
    }
}

impl I32x4 {
    #[inline(always)]
    fn lanes(self) -> [i32; 4] {
        let Self(v) = self;
        [i32x4_extract_lane::<0>(v), i32x4_extract_lane::<1>(v), i32x4_extract_lane::<2>(v), i32x4_extract_lane::<3>(v)]
    }

    /// simd128 shifts all lanes by one count. Where the counts come from a splat, the compiler drops the rest.
    #[inline(always)]
    fn shift(self, counts: Self, by: impl Fn(v128, u32) -> v128) -> Self {
        let [a, b, c, d] = counts.lanes().map(|count| by(self.0, count.cast_unsigned()));
        Self(i64x2_shuffle::<0, 3>(i32x4_shuffle::<0, 5, 2, 3>(a, b), i32x4_shuffle::<0, 1, 2, 7>(c, d)))
    }
}

impl Ints for I32x4 {
    type Floats = F32x4;

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(i32x4_min(self.0, other.0))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(i32x4_max(self.0, other.0))
    }

    #[inline(always)]
    fn shift_left(self, counts: Self) -> Self {
        self.shift(counts, |lanes, count| i32x4_shl(lanes, count))
    }

    #[inline(always)]
    fn shift_right(self, counts: Self) -> Self {
        self.shift(counts, |lanes, count| i32x4_shr(lanes, count))
    }

    #[inline(always)]
    fn mul_q31(self, factor: Self) -> Self {
        let round = |products| i64x2_shl(i64x2_add(products, i64x2_splat(1 << 30)), 1);
        let (low, high) = (i64x2_extmul_low_i32x4(self.0, factor.0), i64x2_extmul_high_i32x4(self.0, factor.0));
        Self(i32x4_shuffle::<1, 3, 5, 7>(round(low), round(high)))
    }

    #[inline(always)]
    fn add_dot_i16(self, a: Self, b: Self) -> Self {
        self + Self(i32x4_dot_i16x8(a.0, b.0))
    }

    #[inline(always)]
    fn to_floats(self) -> F32x4 {
        F32x4(f32x4_convert_i32x4(self.0))
    }

    #[inline(always)]
    fn as_floats(self) -> F32x4 {
        F32x4(self.0)
    }

    #[inline(always)]
    fn sum(self) -> i32 {
        self.lanes().into_iter().fold(0, i32::wrapping_add)
    }
}
