//! From 32-bit sums to bytes.

use crate::Isa;
use crate::isa::dispatch;
use crate::multiplier::Multiplier;
use crate::simd::{Floats, Ints, Simd};

/// How a sum is multiplied by its channel's factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// In `f32`, ties to even.
    Single,
    /// As [`Multiplier::apply`] does: LiteRT's reference convolutions.
    FixedPoint,
    /// In `f64`, ties away from zero: LiteRT's reference fully connected layer.
    Double,
}

/// The factors, zero point and bounds that turn a layer's sums into `i8` or `u8`.
#[derive(Clone, Debug)]
pub struct Requantizer {
    factors: Factors,
    pub(super) range: ByteRange,
}

/// A zero point and bounds in the range of `i8`, and what turns such a byte into the output's type.
#[derive(Clone, Copy, Debug)]
pub(super) struct ByteRange {
    pub(super) zero_point: i32,
    pub(super) bounds: [i32; 2],
    flip: u8,
}

impl ByteRange {
    /// The flip, for each byte of a lane.
    #[inline(always)]
    pub(super) fn flips(self) -> i32 {
        i32::from_ne_bytes([self.flip; 4])
    }
}

/// Factors that take few enough instructions to be applied in a tile's registers.
#[derive(Clone, Copy)]
pub(super) enum TileFactors<'a> {
    Fractions(&'a [f32]),
    /// Mantissas and shifts of factors between zero and a half.
    FixedPoint(&'a [i32], &'a [i32]),
}

/// [`Multiplier::apply`] for a factor between zero and a half.
#[inline(always)]
pub(super) fn scale_down<S: Simd>(simd: S, sums: S::I32, mantissas: S::I32, shifts: S::I32) -> S::I32 {
    // Taking one from negative values turns rounding ties up into rounding them away from zero.
    let (one, product) = (simd.splat_int(1), sums.mul_q31(mantissas) + sums.shift_right(simd.splat_int(31)));
    (product.shift_right(simd.splat_int(-1) - shifts) + one).shift_right(one)
}

#[derive(Clone, Debug)]
enum Factors {
    /// Below one, so that no product leaves the range of `i32`.
    Fractions(Vec<f32>),
    Single(Vec<f32>),
    FixedPoint {
        mantissas: Vec<i32>,
        shifts: Vec<i32>,
        are_small: bool,
    },
    Double(Vec<f64>),
}

impl Requantizer {
    /// `factors` has one for each channel. `zero_point` and `bounds` are limited to the output's type.
    pub fn new(
        factors: impl Iterator<Item = f64>,
        rounding: Rounding,
        signed: bool,
        zero_point: i32,
        bounds: [i32; 2],
    ) -> Self {
        let factors = match rounding {
            Rounding::Single => match Vec::from_iter(factors.map(|factor| (factor as f32).min(f32::MAX))) {
                factors if factors.iter().all(|factor| factor.abs() < 1.0) => Factors::Fractions(factors),
                factors => Factors::Single(factors),
            },
            Rounding::FixedPoint => {
                // Zero may have any shift.
                let split = |each: Multiplier| (each.mantissa, if each.mantissa == 0 { -1 } else { each.shift });
                let (mantissas, shifts): (Vec<_>, Vec<_>) = factors.map(Multiplier::new).map(split).unzip();
                let are_small = mantissas.iter().zip(&shifts).all(|(&mantissa, &shift)| mantissa >= 0 && shift < 0);
                Factors::FixedPoint { mantissas, shifts, are_small }
            }
            Rounding::Double => Factors::Double(factors.collect()),
        };
        let flip = if signed { 0 } else { 0x80 };
        let as_signed = |value: i32| value.saturating_sub(flip.into()).clamp(-128, 127);
        Self { factors, range: ByteRange { zero_point: as_signed(zero_point), bounds: bounds.map(as_signed), flip } }
    }

    /// How many factors there are.
    #[inline]
    pub fn channels(&self) -> usize {
        match &self.factors {
            Factors::Fractions(factors) | Factors::Single(factors) => factors.len(),
            Factors::FixedPoint { mantissas, .. } => mantissas.len(),
            Factors::Double(factors) => factors.len(),
        }
    }

    /// The factors, if a tile can apply them in its registers.
    #[inline]
    pub(super) fn for_tiles(&self) -> Option<TileFactors<'_>> {
        match &self.factors {
            Factors::Fractions(factors) => Some(TileFactors::Fractions(factors)),
            Factors::FixedPoint { mantissas, shifts, are_small: true } => {
                Some(TileFactors::FixedPoint(mantissas, shifts))
            }
            _ => None,
        }
    }

    /// Requantizes rows of sums, each for the channels from `first` up to `first + width`.
    pub fn apply(&self, isa: Isa, sums: &[i32], first: usize, width: usize, out: &mut [u8]) {
        dispatch!(isa, |simd| for (sums, out) in sums.chunks(width.max(1)).zip(out.chunks_mut(width.max(1))) {
            match &self.factors {
                Factors::Fractions(factors) | Factors::Single(factors) => {
                    self.single(simd, sums, &factors[first..], out);
                }
                Factors::Double(factors) => self.double(sums, &factors[first..], out),
                Factors::FixedPoint { mantissas, shifts, .. } => {
                    self.fixed_point(simd, sums, &mantissas[first..], &shifts[first..], out);
                }
            }
        });
    }

    #[inline(always)]
    fn double(&self, sums: &[i32], factors: &[f64], out: &mut [u8]) {
        let [min, max] = self.range.bounds;
        for ((byte, &sum), &factor) in out.iter_mut().zip(sums).zip(factors) {
            let scaled = (f64::from(sum) * factor).round() as i32;
            *byte = scaled.saturating_add(self.range.zero_point).max(min).min(max) as u8 ^ self.range.flip;
        }
    }

    #[inline(always)]
    fn single<S: Simd>(&self, simd: S, sums: &[i32], factors: &[f32], out: &mut [u8]) {
        let [min, max] = self.range.bounds.map(|bound| (bound - self.range.zero_point) as f32);
        for at in (0..out.len().div_ceil(S::LANES)).map(|vector| vector * S::LANES) {
            let scaled = simd.load_int_at(sums, at).to_floats() * simd.load_int_at(factors, at).as_floats();
            simd.store_int_at(
                self.offset(simd, scaled.clamp(simd.splat(min), simd.splat(max)).round_in_range()),
                out,
                at,
            );
        }
    }

    /// The output's bytes, for steps from its zero point that are within its bounds.
    #[inline(always)]
    fn offset<S: Simd>(&self, simd: S, steps: S::I32) -> S::I32 {
        ((steps + simd.splat_int(self.range.zero_point)) ^ simd.splat_int(self.range.flip.into()))
            & simd.splat_int(0xFF)
    }

    #[inline(always)]
    fn fixed_point<S: Simd>(&self, simd: S, sums: &[i32], mantissas: &[i32], shifts: &[i32], out: &mut [u8]) {
        let [zero, one, sign] = [simd.splat_int(0), simd.splat_int(1), simd.splat_int(31)];
        let [min, max] = self.range.bounds.map(|bound| bound - self.range.zero_point);
        let (min, max) = (simd.splat_int(min), simd.splat_int(max));
        for (index, out) in out.chunks_mut(S::LANES).enumerate() {
            let at = index * S::LANES;
            let shift = simd.load_int(&shifts[at..]);
            let (left, right) = (shift.max(zero).min(sign), (zero - shift).max(zero));
            let product = simd.load_int(&sums[at..]).shift_left(left).mul_q31(simd.load_int(&mantissas[at..]));

            let mask = one.shift_left(right) - one;
            let threshold = mask.shift_right(one) - product.shift_right(sign);
            let rounded = product.shift_right(right) - (threshold - (product & mask)).shift_right(sign);

            simd.store_int(self.offset(simd, rounded.max(min).min(max)), out);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::simd::Portable;

    #[test]
    fn each_rounding_breaks_ties_its_own_way() {
        let sums = [-10, -6, -2, 1, 2, 5, 10];
        for (rounding, expected) in [
            (Rounding::FixedPoint, [-3, -2, -1, 1, 1, 2, 3]),
            (Rounding::Double, [-3, -2, -1, 0, 1, 1, 3]),
            (Rounding::Single, [-2, -2, 0, 0, 0, 1, 2]),
        ] {
            let mut out = [0; 7];
            Requantizer::new([0.25].into_iter(), rounding, true, 0, [-128, 127]).apply(
                Isa::detect(),
                &sums,
                0,
                1,
                &mut out,
            );
            assert_eq!(out.map(u8::cast_signed), expected, "{rounding:?}");
        }
    }

    proptest! {
        #[test]
        fn fixed_point_vectors_match_the_multiplier(
            channels in prop::collection::vec((prop_oneof![-5000..5000, any::<i32>()], -33.0..3.0), 1..40),
        ) {
            let (sums, factors): (Vec<i32>, Vec<f64>) = channels.into_iter().map(|(sum, log)| (sum, f64::exp2(log))).unzip();
            let requantizer = Requantizer::new(factors.iter().copied(), Rounding::FixedPoint, false, 100, [3, 255]);
            for (&sum, multiplier) in sums.iter().zip(factors.iter().copied().map(Multiplier::new)).filter(|(_, each)| each.shift < 0) {
                let [sums, mantissas, shifts] = [sum, multiplier.mantissa, multiplier.shift].map(|value| Portable.splat_int(value));
                let mut scaled = [0];
                Portable.store_int(scale_down(Portable, sums, mantissas, shifts), &mut scaled);
                prop_assert_eq!(scaled, [multiplier.apply(sum)]);
            }
            let plain = |(&sum, &factor)| Multiplier::new(factor).apply(sum).saturating_add(100).clamp(3, 255) as u8;
            for isa in Isa::available() {
                let mut out = vec![0; sums.len()];
                requantizer.apply(isa, &sums, 0, sums.len(), &mut out);
                prop_assert_eq!(out, sums.iter().zip(&factors).map(plain).collect::<Vec<_>>());
            }
        }
    }
}
