//! Convolutions and matrix products, in ruy's manner: packing, register tiles, cache blocking and the schedule across
//! threads are separate parts.
//!
//! Every such operator is a [`Layer`]. Its output is a matrix with a row for each pixel and a column for each channel.
//!
//! # Terms
//!
//! | Term | Meaning |
//! |---|---|
//! | Strip | The rows of one image's output that one task computes. |
//! | Band | The rows of a strip that one call of a kernel computes. Their input and output stay in L2. |
//! | Part | The fewest channels that a kernel can compute by themselves: for the GEMM, a panel. |
//! | Slice | The parts that one task computes. A task is a strip by a slice. |
//! | Block | The pixels of a band that meet one panel after another, while their input stays near. |
//! | Panel | The few vectors of channels whose weights are packed together. |
//! | Tile | The few pixels by a few vectors of channels whose sums are in registers at once. |
//! | Depth | The weights of one channel: a window's rows, by its columns, by the input's channels. |
//! | Segment | A run of the depth whose activations follow one another in the input. |
//! | Step | The 32 bits of a segment that one multiply-add takes: a float, two `i16` or four bytes. |
//! | Piece | One of the nearly equal cuts of a range. A depth too long for the cache is multiplied a piece at a time. |
//! | Patch, point | In Winograd's method, a square of outputs, and one element of its transformed input. |
//! | Tier | The taps of a depthwise window that one multiply-add takes: one, two or four. |
//! | Sink | Where a tile's sums start and end: bias, residual, requantization, clamp. |
//!
//! # Modules
//!
//! Each imports only from those listed before it.
//!
//! - `geometry`, `filter`, `requantize`, `operands` and `band` describe the work, and `schedule` cuts it into tasks;
//! - `product` has the multiply-adds, `sink` the ends of a tile, and `gemm_tile` the GEMM's micro-kernel between them;
//! - `pack` lays the weights out, once, in the order in which tiles read them;
//! - `staging` copies a band's input where it needs padding or another type. There is no im2col: tiles read windows
//!   through offsets;
//! - the kernels compute a band: `gemm`, `depthwise`, `few_rows`, `thin` for very few channels, `clipped` for bytes on
//!   AVX2, `in_place` for weights that are not worth packing, and `winograd` and `byte_winograd`, which turn a 3×3
//!   convolution into fewer products;
//! - `layer` chooses among them, `run` takes a layer through its bands, and `chain` takes bands through several layers;
//! - `small` multiplies batches of matrices without a layer, and `known_answers` checks the byte kernels on this processor;
//! - `dynamic` quantizes float inputs, `blockwise` multiplies weights with a scale for each few, and `attention` is two
//!   products with a softmax between them.

#![allow(clippy::needless_range_loop, reason = "tiles are indexed, as iterator adapters are not reliably inlined")]

mod attention;
mod band;
mod blockwise;
mod byte_winograd;
mod chain;
mod clipped;
mod depthwise;
mod dynamic;
mod few_rows;
mod filter;
mod gemm;
mod gemm_tile;
mod geometry;
mod in_place;
mod known_answers;
mod layer;
mod operands;
mod pack;
mod product;
mod requantize;
mod run;
mod schedule;
mod sink;
mod small;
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
pub(crate) use known_answers::gives_known_answers;
pub use layer::{Layer, PackedLayout};
pub use operands::{Finish, FloatStage, IntegerStage, Operands, Residual, Stage, Tail};
pub use requantize::{Requantizer, Rounding};
pub use small::{Batch, SmallProduct};
