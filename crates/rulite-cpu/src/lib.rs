//! The CPU backend of rulite: threads, packed weights, GEMM and SIMD micro-kernels.
//!
//! This crate knows neither the file format nor the graph. Its kernels work on slices, and are written once over the
//! vectors of every instruction set; an [`Isa`] chooses among them at run time.
//!
//! Used alone, it offers a matrix product, [`PackedMatrix`], on the threads of a [`CpuContext`]. The other kernels,
//! products of integers among them, are offered by `rulite-kernels`, which checks their arguments.
//!
//! ```
//! use rulite_cpu::{CpuContext, PackedMatrix};
//!
//! let cpu = CpuContext::builder().threads(2).build()?.cpu(2);
//! let weights = PackedMatrix::new(&cpu, &[0.5; 64 * 8], [64, 8])?;
//! let mut product = vec![0.0; 100 * 8];
//! weights.multiply(&cpu, &[1.0; 100 * 64], &mut product)?;
//! assert_eq!(product, [32.0; 100 * 8]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![allow(unsafe_code)]

mod arithmetic;
mod caches;
mod context;
mod copy;
mod elementwise;
mod gemv;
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
mod stages;
mod sweep;

pub use arithmetic::Arithmetic;
pub use context::{CachePolicy, CacheStatistics, ContextError, Cpu, CpuContext, CpuContextBuilder};
pub use elementwise::Activation;
pub use in_out::InOut;
pub use isa::Isa;
pub use packed_matrix::PackedMatrix;
pub use rulite_tensor::{Element, Error as TensorError};
pub use scratch::Scratch;
pub use sweep::Padding;

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::caches::Caches;
    pub use crate::context::{PackRequest, PackedWeights, Subnormals, ThreadHold, WeightKey, finish_packing};
    pub use crate::copy::{CopyAxis, StridedCopy, copy_cold};
    pub use crate::elementwise::{
        Elementary, FloatBinary, IntegerBinary, Lines, Operands as BinaryOperands, Quantized, QuantizedBinary,
        QuantizedTypes, convert_floats, dequantize, lookup, quantize, requantize, rescale_sums, truncate,
    };
    pub use crate::gemv::{gemv_f16, gemv_f32, gemv_i8};
    pub use crate::layer_norm::LayerNorm;
    pub use crate::linear::*;
    pub use crate::multiplier::{Multiplier, mul_q31, rounding_shift_right};
    pub use crate::peak::{Peak, measure_peak};
    pub use crate::pooling::Pooling;
    pub use crate::reduce::{Along, Combine, Extreme, Max, Min, Number, Product, Reduction, Sum};
    pub use crate::resize::{Bilinear, Blend, Tap};
    pub use crate::softmax::{RowFunction, normalize_rows};
    pub use crate::sweep::Sweep;

    /// Whether the kernels were compiled with any optimization.
    pub const IS_OPTIMIZED: bool = !matches!(env!("RULITE_OPT_LEVEL").as_bytes(), b"0");

    /// Several functions of floats in one pass over memory.
    pub mod stages {
        pub use crate::stages::{Function, Source, Stage, Stages, Totals, Walk};
    }
}
