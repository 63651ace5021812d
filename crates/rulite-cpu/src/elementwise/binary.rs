//! Functions of two floats, and of two `i32`.

use super::activation::leaky_relu;
use super::run::{Operands, Run, vectorized, vectorized_lines};
use crate::Isa;
use crate::simd::{Floats, Ints, Real, Simd};

/// A function to apply to each pair of elements `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FloatBinary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`.
    Div,
    /// The lesser, or `b` if either is NaN.
    Minimum,
    /// The greater, or `b` if either is NaN.
    Maximum,
    /// `(a - b)^2`.
    SquaredDifference,
    /// `a`, times `b` if `a` is negative.
    Prelu,
}

impl FloatBinary {
    /// Applies the function to each pair, and limits the results to `[min, max]`, which may be infinite.
    #[expect(private_bounds, reason = "only this crate knows what vectors can load")]
    pub fn apply<T: Real>(self, isa: Isa, operands: Operands<'_, T>, [min, max]: [f32; 2]) {
        macro_rules! each {
            (|$simd:ident, $a:ident, $b:ident| $body:expr) => {
                vectorized_lines!(isa, |$simd| operands.map_floats() with |[$a, $b]| $body.clamp($simd.splat(min), $simd.splat(max)))
            };
        }
        match self {
            Self::Add => each!(|simd, a, b| a + b),
            Self::Sub => each!(|simd, a, b| a - b),
            Self::Mul => each!(|simd, a, b| a * b),
            Self::Div => each!(|simd, a, b| a / b),
            Self::Minimum => each!(|simd, a, b| a.min(b)),
            Self::Maximum => each!(|simd, a, b| a.max(b)),
            Self::SquaredDifference => each!(|simd, a, b| (a - b) * (a - b)),
            Self::Prelu => each!(|simd, a, b| leaky_relu(simd, a, b)),
        }
    }
}

/// One of the [`FloatBinary`] functions, for integers. They wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerBinary(FloatBinary);

impl IntegerBinary {
    /// `None` for a function that vectors of integers lack.
    pub fn new(function: FloatBinary) -> Option<Self> {
        (!matches!(function, FloatBinary::Div | FloatBinary::Prelu)).then_some(Self(function))
    }

    /// Applies the function to each pair, and limits the results to `[min, max]`.
    pub fn apply(self, isa: Isa, operands: Operands<'_, i32>, [min, max]: [i32; 2]) {
        macro_rules! each {
            (|$a:ident, $b:ident| $body:expr) => {
                vectorized_lines!(isa, |simd| operands.map() with |[$a, $b]| $body.max(simd.splat_int(min)).min(simd.splat_int(max)))
            };
        }
        match self.0 {
            FloatBinary::Add => each!(|a, b| a + b),
            FloatBinary::Sub => each!(|a, b| a - b),
            FloatBinary::Mul => each!(|a, b| a * b),
            FloatBinary::Minimum => each!(|a, b| a.min(b)),
            FloatBinary::Maximum => each!(|a, b| a.max(b)),
            FloatBinary::SquaredDifference => each!(|a, b| (a - b) * (a - b)),
            FloatBinary::Div | FloatBinary::Prelu => unreachable!("`new` refuses them"),
        }
    }
}
