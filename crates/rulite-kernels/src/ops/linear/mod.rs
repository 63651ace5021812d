//! Convolutions and matrix products.

mod epilogue;
mod layers;
mod matmul;
#[cfg(test)]
mod tests;
mod transposed;

pub(super) use self::layers::Layers;
use rulite_graph::Builtin;

use super::Entry;

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::Conv2d, Layers::single),
    Entry::Builtin(Builtin::DepthwiseConv2d, Layers::single),
    Entry::Builtin(Builtin::FullyConnected, Layers::single),
    Entry::Builtin(Builtin::BatchMatmul, matmul::batch_matmul),
    Entry::Builtin(Builtin::TransposeConv, transposed::builtin),
    Entry::Custom("Convolution2DTransposeBias", transposed::mediapipe),
];

/// What `prepare` left for `eval`.
fn prepared<T>(plan: &Option<T>) -> crate::Result<&T> {
    plan.as_ref().ok_or_else(|| crate::error::invalid!("the operator was run before it was prepared"))
}
