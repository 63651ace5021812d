//! Convolutions and matrix products, in ruy's manner: packing, register tiles, cache blocking and the schedule across
//! threads are separate parts.
//!
//! Every such operator is a [`Layer`]. Its output is a matrix with a row for each pixel and a column for each channel,
//! made in bands of image rows that stay in cache:
//!
//! - `pack` lays the weights out, once, in the order in which tiles read them;
//! - `staging` copies a band's input where it needs padding or another type. There is no im2col: tiles read windows
//!   through offsets;
//! - `gemm` and `depthwise` cut a band into tiles, and `in_place` multiplies weights that are not worth packing;
//! - `winograd` turns a float 3×3 convolution into fewer, smaller products, and `thin` takes very few channels;
//! - `sink` finishes each tile while it is in registers: bias, residual, requantization, clamp;
//! - `schedule` shares a layer's bands among threads, and `chain` takes bands through several layers.
//!
//! `attention` is two such products, with a softmax between them.

#![allow(clippy::needless_range_loop, reason = "tiles are indexed, as iterator adapters are not reliably inlined")]

mod attention;
mod blockwise;
mod chain;
mod depthwise;
mod dynamic;
mod filter;
mod gemm;
mod gemm_tile;
mod geometry;
mod in_place;
mod layer;
mod operands;
mod pack;
mod product;
mod requantize;
mod schedule;
mod sink;
mod staging;
#[cfg(test)]
mod tests;
mod thin;
mod winograd;

pub use attention::{Attention, AttentionLayout, Masking, Matrices, Starts};
pub use blockwise::{BlockScales, BlockwiseOperands, BlockwiseProduct};
pub use chain::Chain;
pub use dynamic::{DynamicRange, quantize_dynamically, quantize_rows};
pub use filter::Filter;
pub use geometry::Geometry;
pub use layer::Layer;
pub use operands::{Finish, FloatStage, IntegerStage, Operands, Residual, Stage, Tail};
pub use requantize::{Requantizer, Rounding};

use crate::Isa;
use crate::isa::dispatch;
use crate::simd::Simd;

fn lanes(isa: Isa) -> usize {
    const fn of<S: Simd>(_: S) -> usize {
        S::LANES
    }
    dispatch!(isa, |simd| of(simd))
}
