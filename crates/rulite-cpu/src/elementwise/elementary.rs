//! Functions of one float that are not activations.

use super::run::{Run, abreast, vectorized};
use crate::isa::dispatch;
use crate::math::{LARGEST_ANGLE, shifted_sine};
use crate::simd::{Floats, Ints, Lane, Real, Simd};
use crate::{InOut, Isa};

/// The angles that are checked together for one that is too large for vectors.
const CHECKED_TOGETHER: usize = 1024;

/// A function to apply to each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elementary {
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds to the nearest integer, ties to even.
    Round,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
}

impl Elementary {
    /// Applies the function to each element.
    #[expect(private_bounds, reason = "only this crate knows what vectors can load")]
    pub fn apply<T: Real>(self, isa: Isa, values: InOut<'_, T>) {
        macro_rules! each {
            (|$simd:ident, $x:ident| $body:expr) => {{
                let run = Run::unary(values);
                vectorized!(isa, |$simd| run.map_floats() with |[$x]| $body)
            }};
        }
        match self {
            Self::Floor => each!(|simd, x| simd.floor(x)),
            Self::Ceil => each!(|simd, x| negated(simd, simd.floor(negated(simd, x)))),
            Self::Round => each!(|simd, x| simd.round(x)),
            Self::Sin => dispatch!(isa, |simd| sines(simd, 0.0, f32::sin, values)),
            Self::Cos => dispatch!(isa, |simd| sines(simd, 0.5, f32::cos, values)),
        }
    }
}

#[inline(always)]
fn negated<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    (x.as_ints() ^ simd.splat_int(i32::MIN)).as_floats()
}

#[inline(always)]
fn sines<S: Simd, T: Real>(simd: S, half_turns: f32, of_any_angle: fn(f32) -> f32, values: InOut<'_, T>) {
    let (input, output) = values.split();
    for (index, output) in output.chunks_mut(CHECKED_TOGETHER).enumerate() {
        let input = input.map(|input| &input[index * CHECKED_TOGETHER..][..output.len()]);
        let (angles, mut largest) = (input.unwrap_or(output), simd.splat_int(0));
        for vector in 0..angles.len().div_ceil(S::LANES) {
            // Magnitudes order as their bits do, which compare sooner. NaN is above them all.
            largest = largest.max(simd.load_int_at(angles, vector * S::LANES) & simd.splat_int(i32::MAX));
        }
        if largest.min(simd.splat(f32::MAX).as_ints()).as_floats().greatest() <= LARGEST_ANGLE {
            abreast!(simd, Run::unary(InOut::join(input, output)), |simd, x| shifted_sine(simd, x, half_turns));
            continue;
        }
        // No element's result may depend on its neighbours, or on where a thread's share starts.
        InOut::join(input, output).map(
            #[inline(always)]
            |angle| {
                let (x, mut result) = (f32::from_lane(angle.to_lane()), [0.0]);
                simd.store(shifted_sine(simd, simd.splat(x), half_turns), &mut result);
                T::from_lane(if x.abs() <= LARGEST_ANGLE { result[0] } else { of_any_angle(x) }.to_lane())
            },
        );
    }
}
