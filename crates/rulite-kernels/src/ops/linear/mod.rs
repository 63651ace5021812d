//! Convolutions and matrix products.

mod epilogue;
mod layers;
mod matmul;
mod settings;
#[cfg(test)]
mod tests;
mod transposed;

pub(crate) use self::epilogue::{ByteStage, Epilogue};
pub(crate) use self::layers::{Layer, Layers};
pub(crate) use self::settings::Settings;
use rulite_graph::Builtin;

use super::Entry;

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::Conv2d, layers::alone),
    Entry::Builtin(Builtin::DepthwiseConv2d, layers::alone),
    Entry::Builtin(Builtin::FullyConnected, layers::alone),
    Entry::Builtin(Builtin::BatchMatmul, matmul::batch_matmul),
    Entry::Builtin(Builtin::TransposeConv, transposed::builtin),
    Entry::Custom("Convolution2DTransposeBias", transposed::mediapipe),
];

/// What `commit` left for `eval`.
fn prepared<T>(plan: &Option<T>) -> crate::Result<&T> {
    plan.as_ref().ok_or_else(unprepared)
}

fn unprepared() -> crate::Error {
    crate::error::invalid!("the operator was run before it was prepared")
}
