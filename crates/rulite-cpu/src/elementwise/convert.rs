//! Conversions between `f32` and narrower types, and among quantized ones.

use rulite_tensor::Affine;

use super::quantized::{Quantized, rescale, with_lane};
use super::run::{Run, vectorized};
use crate::multiplier::Multiplier;
use crate::simd::{Floats, Ints, Lane, Real, Simd};
use crate::{Arithmetic, Isa};

/// Writes the nearest integer to each `real / scale + zero_point` into the bytes of `output`, saturating. NaN becomes the
/// least.
///
/// Exact arithmetic divides, and rounds ties away from zero. Fast arithmetic multiplies, and rounds them to even.
pub fn quantize(isa: Isa, arithmetic: Arithmetic, to: Quantized, affine: Affine, input: &[f32], output: &mut [u8]) {
    let (bounds, Affine { scale, zero_point }) = (to.range(), affine);
    let (zero_point, inverse) = (zero_point.clamp(bounds[0], bounds[1]), scale.recip());
    with_lane!(to, T => {
        let run = Run::converting(input, bytemuck::try_cast_slice_mut::<_, T>(output).unwrap_or_default());
        if arithmetic == Arithmetic::Fast && inverse.is_finite() {
            vectorized!(isa, |simd| run.map_quantized(zero_point, bounds) with |[x]| {
                round_saturating(simd, x.as_floats() * simd.splat(inverse))
            });
        } else {
            vectorized!(isa, |simd| run.map_quantized(zero_point, bounds) with |[x]| {
                round_saturating(simd, away_from_ties(simd, x.as_floats() / simd.splat(scale)))
            });
        }
    });
}

/// Writes `scale * (integer - zero_point)` for each integer in the bytes of `input`.
pub fn dequantize(isa: Isa, from: Quantized, Affine { scale, zero_point }: Affine, input: &[u8], output: &mut [f32]) {
    with_lane!(from, T => {
        let run = Run::converting(bytemuck::try_cast_slice::<_, T>(input).unwrap_or_default(), output);
        vectorized!(isa, |simd| run.map() with |[x]| {
            ((x - simd.splat_int(zero_point)).to_floats() * simd.splat(scale)).as_ints()
        });
    });
}

/// Converts the integers in the bytes of `input` to another type and quantization, saturating. It is always exact.
pub fn requantize(isa: Isa, from: (Quantized, Affine), to: (Quantized, Affine), input: &[u8], output: &mut [u8]) {
    let ratio = Multiplier::new((f64::from(from.1.scale) / f64::from(to.1.scale)).abs());
    let (bounds, offset) = (to.0.range(), from.1.zero_point);
    let zero_point = to.1.zero_point.clamp(bounds[0], bounds[1]);
    with_lane!(from.0, T => with_lane!(to.0, U => {
        let input: &[T] = bytemuck::try_cast_slice(input).unwrap_or_default();
        let run = Run::converting(input, bytemuck::try_cast_slice_mut::<_, U>(output).unwrap_or_default());
        vectorized!(isa, |simd| run.map_quantized(zero_point, bounds) with |[x]| {
            rescale(simd, x - simd.splat_int(offset), ratio)
        });
    }));
}

/// Writes `(sum - offset) * ratio + zero_point` for each sum into the bytes of `output`, saturating. It is always exact.
pub fn rescale_sums(isa: Isa, sums: &[i32], offset: i32, ratio: Multiplier, to: (Quantized, i32), output: &mut [u8]) {
    let bounds = to.0.range();
    let zero_point = to.1.clamp(bounds[0], bounds[1]);
    with_lane!(to.0, T => {
        let run = Run::converting(sums, bytemuck::try_cast_slice_mut::<_, T>(output).unwrap_or_default());
        vectorized!(isa, |simd| run.map_quantized(zero_point, bounds) with |[sum]| {
            rescale(simd, sum - simd.splat_int(offset), ratio)
        });
    });
}

/// Converts between `f32` and `f16`, to the nearest.
#[expect(private_bounds, reason = "only this crate knows what vectors can load")]
pub fn convert_floats<T: Real, U: Real>(isa: Isa, input: &[T], output: &mut [U]) {
    let run = Run::converting(input, output);
    vectorized!(isa, |simd| run.map() with |[x]| x);
}

/// Rounds toward zero, and saturates at `bounds`, which `U` can hold. NaN becomes the upper one, as in LiteRT.
#[expect(private_bounds, reason = "only this crate knows what vectors can load")]
pub fn truncate<U: Lane>(isa: Isa, input: &[f32], output: &mut [U], [min, max]: [i32; 2]) {
    let run = Run::converting(input, output);
    vectorized!(isa, |simd| run.map() with |[x]| {
        let whole = (simd.floor(x.as_floats().abs()).as_ints() | (x & simd.splat_int(i32::MIN))).as_floats();
        let (fits, max) = (whole.less_than(simd.splat(i32::MAX as f32)), simd.splat_int(max));
        Floats::select(fits, whole.round_to_ints().as_floats(), max.as_floats()).as_ints().max(simd.splat_int(min)).min(max)
    });
}

/// The nearest integers, with everything far above 16 bits taken as one value, and NaN as the least.
#[inline(always)]
fn round_saturating<S: Simd>(simd: S, x: S::F32) -> S::I32 {
    simd.splat(1e6).min(x).round_to_ints()
}

/// Moves ties of magnitude below 2^22 one step away from zero, and nothing else across a tie, by setting the last bit.
#[inline(always)]
fn away_from_ties<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    (simd.splat(1e6).min(x).as_ints() | simd.splat_int(1)).as_floats()
}
