//! Half-precision floats, for instruction sets that cannot convert them.

use super::{Floats, Ints, Simd};

const EXPONENT: i32 = 1 << 23;

/// From the bits of halves to those of the same singles.
#[inline(always)]
pub(super) fn widen<S: Simd>(simd: S, halves: S::I32) -> S::I32 {
    let bits = halves.shift_left(simd.splat_int(13));
    let (sign, magnitude) = (bits & simd.splat_int(1 << 28), bits & simd.splat_int((1 << 28) - 1));

    // With its exponent at the top of the range, an infinity or a NaN stays one.
    let normal = (magnitude + simd.splat_int(224 * EXPONENT)).as_floats() * simd.splat(f32::from_bits(15 << 23));
    // Subnormal halves are normal singles. Going by way of subnormal singles would be slow.
    let least_normal = simd.splat_int(113 * EXPONENT);
    let subnormal = (magnitude + least_normal).as_floats() - least_normal.as_floats();
    let wide = S::F32::select(normal.less_than(least_normal.as_floats()), subnormal, normal);
    wide.as_ints() | sign.shift_left(simd.splat_int(3))
}

/// From the bits of singles to those of the nearest halves, ties to even.
#[inline(always)]
pub(super) fn narrow<S: Simd>(simd: S, singles: S::I32) -> S::I32 {
    let (infinity, least_normal) = (simd.splat_int(255 * EXPONENT), simd.splat_int(113 * EXPONENT));
    let magnitude = singles & simd.splat_int(i32::MAX);
    let is_nan = (infinity - magnitude).shift_right(simd.splat_int(31));
    let magnitude = magnitude.min(simd.splat(65536.0).as_ints());

    // Adding a power of two that is thirteen places higher rounds to a half's last place, and counts in it.
    let exponent = (magnitude & infinity).max(least_normal);
    let rounder = exponent + simd.splat_int(13 * EXPONENT);
    let places = (magnitude.as_floats() + rounder.as_floats()).as_ints() - rounder;
    let finite = places + (exponent - least_normal).shift_right(simd.splat_int(13));
    finite | (is_nan & simd.splat_int(0x200)) | (singles.shift_right(simd.splat_int(16)) & simd.splat_int(0x8000))
}
