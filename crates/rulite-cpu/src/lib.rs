//! The CPU backend of rulite: threads, packed weights, GEMM and SIMD micro-kernels.
//!
//! This crate knows neither the file format nor the graph. Its kernels work on slices, and are written once over the
//! vectors of every instruction set; an [`Isa`] chooses among them at run time.

#![allow(unsafe_code)]

mod arithmetic;
mod context;
mod copy;
mod elementwise;
pub mod gemv;
mod in_out;
mod isa;
mod layer_norm;
mod linear;
mod math;
mod multiplier;
mod packed_matrix;
mod peak;
mod pooling;
mod reduce;
mod resize;
mod scratch;
mod simd;
mod softmax;
mod sweep;

pub use arithmetic::Arithmetic;
pub use context::{
    CachePolicy, CacheStatistics, ContextError, Cpu, CpuContext, CpuContextBuilder, PackRequest, PackedWeights,
    ThreadHold, WeightKey,
};
pub use elementwise::{
    Activation, FloatBinary, Operands, Quantized, QuantizedBinary, QuantizedTypes, dequantize, lookup, quantize,
    requantize, widen_halves,
};
pub use in_out::InOut;
pub use isa::Isa;
pub use layer_norm::LayerNorm;
pub use multiplier::Multiplier;
pub use packed_matrix::PackedMatrix;
pub use scratch::Scratch;
pub use sweep::{Padding, Sweep};

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::context::finish_packing;
    pub use crate::copy::{CopyAxis, StridedCopy, copy_cold};
    pub use crate::elementwise::rescale_sums;
    pub use crate::linear::*;
    pub use crate::multiplier::{mul_q31, rounding_shift_right};
    pub use crate::peak::{Peak, measure_peak};
    pub use crate::pooling::Pooling;
    pub use crate::reduce::{Along, Combine, Extreme, Max, Min, Number, Product, Reduction, Sum};
    pub use crate::resize::{Bilinear, Blend, Tap};
    pub use crate::softmax::{RowFunction, normalize_rows};
}
