//! Half-precision floats, for instruction sets that cannot convert them.

use super::{Floats, Ints, Simd};

/// [`Simd::load_half`] by arithmetic on the bits.
#[inline(always)]
pub(super) fn widen<S: Simd>(simd: S, values: &[half::f16]) -> S::F32 {
    const EXPONENT: i32 = 1 << 23;
    let bits = simd.load_int::<u16>(bytemuck::cast_slice(values)).shift_left(simd.splat_int(13));
    let (sign, magnitude) = (bits & simd.splat_int(1 << 28), bits & simd.splat_int((1 << 28) - 1));

    // With its exponent at the top of the range, an infinity or a NaN stays one.
    let normal = (magnitude + simd.splat_int(224 * EXPONENT)).as_floats() * simd.splat(f32::from_bits(15 << 23));
    // Subnormal halves are normal singles. Going by way of subnormal singles would be slow.
    let least_normal = simd.splat_int(113 * EXPONENT);
    let subnormal = (magnitude + least_normal).as_floats() - least_normal.as_floats();
    let wide = S::F32::select(normal.less_than(least_normal.as_floats()), subnormal, normal);
    (wide.as_ints() | sign.shift_left(simd.splat_int(3))).as_floats()
}
