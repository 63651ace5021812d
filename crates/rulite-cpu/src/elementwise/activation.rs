//! Functions of one `f32`.

use super::run::{Run, abreast, vectorized};
use crate::isa::dispatch;
use crate::simd::{Floats, Ints, Lanewise, Real, Simd};
use crate::{InOut, Isa, math};

/// A function to apply to each element. All of them pass NaN on.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// Limits to a least and a greatest value, as ReLU and ReLU6 do.
    Clamp(f32, f32),
    /// Multiplies negative values by this slope.
    LeakyRelu(f32),
    /// `e^x - 1` below zero, `x` above.
    Elu,
    /// `x * relu6(x + 3) / 6`.
    HardSwish,
    /// `1 / (1 + e^-x)`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// `x * sigmoid(x)`, also called swish.
    Silu,
    /// `x` times the normal distribution function.
    Gelu,
    /// The usual approximation of GELU by a hyperbolic tangent.
    GeluTanh,
    /// `ln(1 + e^x)`.
    Softplus,
    /// The error function.
    Erf,
    /// `e^x`.
    Exp,
    /// The natural logarithm.
    Log,
    /// `|x|`.
    Abs,
    /// `-x`.
    Neg,
    /// `x * x`.
    Square,
    /// The square root.
    Sqrt,
    /// One over the square root.
    Rsqrt,
}

impl Activation {
    /// Applies the function to each element.
    #[doc(hidden)]
    #[expect(private_bounds, reason = "only this crate knows what vectors can load")]
    pub fn apply<T: Real>(self, isa: Isa, values: InOut<'_, T>) {
        let run = Run::unary(values);
        macro_rules! each {
            (|$simd:ident, $x:ident| $body:expr) => {
                vectorized!(isa, |$simd| run.map_floats() with |[$x]| $body)
            };
        }
        macro_rules! long {
            (|$simd:ident, $x:ident| $body:expr) => {
                dispatch!(isa, |simd| abreast!(simd, run, |$simd, $x| $body))
            };
        }
        match self {
            Self::Clamp(min, max) => each!(|simd, x| x.clamp(simd.splat(min), simd.splat(max))),
            Self::LeakyRelu(slope) => each!(|simd, x| leaky_relu(simd, x, simd.splat(slope))),
            Self::Elu => long!(|simd, x| elu(simd, x)),
            Self::HardSwish => each!(|simd, x| hard_swish(simd, x)),
            Self::Sigmoid if T::IS_HALF => long!(|simd, x| math::rough_sigmoid(simd, x)),
            Self::Tanh if T::IS_HALF => long!(|simd, x| math::rough_tanh(simd, x)),
            Self::Sigmoid => long!(|simd, x| math::sigmoid(simd, x)),
            Self::Tanh => long!(|simd, x| math::tanh(simd, x)),
            Self::Silu => long!(|simd, x| math::gated(simd, x, x)),
            Self::Gelu => long!(|simd, x| math::gelu(simd, x)),
            Self::GeluTanh => long!(|simd, x| gelu_tanh(simd, x)),
            Self::Softplus => long!(|simd, x| math::softplus(simd, x)),
            Self::Erf => long!(|simd, x| math::erf(simd, x)),
            Self::Exp => long!(|simd, x| math::exp(simd, x)),
            Self::Log => long!(|simd, x| math::ln(simd, x)),
            Self::Abs => each!(|simd, x| x.abs()),
            Self::Neg => each!(|simd, x| (x.as_ints() ^ simd.splat_int(i32::MIN)).as_floats()),
            Self::Square => each!(|simd, x| x * x),
            Self::Sqrt => each!(|simd, x| x.sqrt()),
            Self::Rsqrt => each!(|simd, x| simd.splat(1.0) / x.sqrt()),
        }
    }
}

#[inline(always)]
pub(super) fn leaky_relu<S: Simd>(simd: S, x: S::F32, slope: S::F32) -> S::F32 {
    S::F32::select(x.less_than(simd.splat(0.0)), x * slope, x)
}

#[inline(always)]
fn elu<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let zero = simd.constant(0.0);
    S::Floats::select(x.less_than(zero), math::expm1_of_nonpositive(simd, x.min(zero)), x)
}

#[inline(always)]
fn hard_swish<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    x * x.mul_add(simd.splat(1.0 / 6.0), simd.splat(0.5)).clamp(simd.splat(0.0), simd.splat(1.0))
}

/// `(1 + tanh u) / 2` is `sigmoid 2u`, which is cheaper and does not cancel.
#[inline(always)]
fn gelu_tanh<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    const SLOPE: f32 = std::f32::consts::SQRT_2 * std::f32::consts::FRAC_2_SQRT_PI;
    math::gated(simd, x, x * (x * x).mul_add(simd.constant(0.044715 * SLOPE), simd.constant(SLOPE)))
}
