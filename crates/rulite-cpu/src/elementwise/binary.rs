//! Functions of two `f32`.

use super::activation::leaky_relu;
use super::run::{Operands, Run, vectorized};
use crate::Isa;
use crate::simd::{Floats, Simd};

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
    pub fn apply(self, isa: Isa, operands: Operands<'_, f32>, [min, max]: [f32; 2]) {
        let run = Run::new(operands.inputs, operands.output);
        macro_rules! each {
            (|$simd:ident, $a:ident, $b:ident| $body:expr) => {
                vectorized!(isa, |$simd| run.map_floats() with |[$a, $b]| $body.clamp($simd.splat(min), $simd.splat(max)))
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
