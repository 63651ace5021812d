//! Functions of one `f32`.

use super::run::{Run, vectorized};
use crate::isa::dispatch;
use crate::simd::{Floats, Ints, Lanewise, Simd};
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
    pub fn apply(self, isa: Isa, values: InOut<'_, f32>) {
        let run = Run::unary(values);
        macro_rules! each {
            (|$simd:ident, $x:ident| $body:expr) => {
                vectorized!(isa, |$simd| run.map_floats() with |[$x]| $body)
            };
        }
        macro_rules! abreast {
            (|$simd:ident, $x:ident| $body:expr) => {
                dispatch!(isa, |simd| run.map_abreast(
                    simd,
                    #[inline(always)]
                    |$simd, $x| $body
                ))
            };
        }
        match self {
            Self::Clamp(min, max) => each!(|simd, x| x.clamp(simd.splat(min), simd.splat(max))),
            Self::LeakyRelu(slope) => each!(|simd, x| leaky_relu(simd, x, simd.splat(slope))),
            Self::Elu => each!(|simd, x| elu(simd, x)),
            Self::HardSwish => each!(|simd, x| hard_swish(simd, x)),
            Self::Sigmoid => abreast!(|simd, x| math::sigmoid(simd, x)),
            Self::Tanh => abreast!(|simd, x| math::tanh(simd, x)),
            Self::Silu => abreast!(|simd, x| math::gated(simd, x, x)),
            Self::Gelu => abreast!(|simd, x| math::gelu(simd, x)),
            Self::GeluTanh => abreast!(|simd, x| gelu_tanh(simd, x)),
            Self::Softplus => each!(|simd, x| math::softplus(simd, x)),
            Self::Erf => abreast!(|simd, x| math::erf(simd, x)),
            Self::Exp => abreast!(|simd, x| math::exp(simd, x)),
            Self::Log => each!(|simd, x| math::ln(simd, x)),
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
fn elu<S: Simd>(simd: S, x: S::F32) -> S::F32 {
    let zero = simd.splat(0.0);
    S::F32::select(x.less_than(zero), math::expm1_of_nonpositive(simd, x.min(zero)), x)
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
