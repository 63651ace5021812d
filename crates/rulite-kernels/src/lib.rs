//! The operators of rulite, callable without a model or an interpreter.
//!
//! A [`Layer`] is a convolution or a matrix product whose weights are packed once. It runs on your own slices, as fast as in
//! a model, and allocates nothing:
//!
//! ```
//! use rulite_kernels::tensor::{DType, Tensor, TensorInfo};
//! use rulite_kernels::{Cpu, FullyConnectedParams, Layer, Weights};
//!
//! let weights = Weights::new(Tensor::from_slice([2, 3], &[1.0f32, 1.0, 1.0, 0.0, 0.0, 2.0])?);
//! let (params, rows) = (FullyConnectedParams::default(), TensorInfo::new(DType::F32, [1, 3]));
//! let mut layer = Layer::fully_connected(&Cpu::default(), &params, &weights, rows, DType::F32)?;
//! let mut output = [0.0f32; 2];
//! layer.run(&[1.0f32, 2.0, 3.0], &mut output)?;
//! assert_eq!(output, [6.0, 6.0]);
//! # Ok::<(), rulite_kernels::Error>(())
//! ```
//!
//! The common operators are also plain functions on tensor views. With the default feature `operators`, every one is an
//! [`Operator`] in the [`Registry`], which [`Standalone`] runs on tensors of your own.
//!
//! A function takes a [`Cpu`], which says how many threads it may use, views of its inputs, and a view of an output that
//! already has its shape. It checks them all, and refuses with an [`Error`] what does not fit.
//!
//! ```
//! use rulite_kernels::tensor::{DType, TensorInfo, TensorView, TensorViewMut};
//! use rulite_kernels::{CpuContext, MatMulParams, batch_matmul};
//!
//! let cpu = CpuContext::builder().threads(2).build()?.cpu(2);
//! let square = TensorInfo::new(DType::F32, [2, 2]);
//! let matrix = TensorView::new(&square, &[1.0f32, 2.0, 3.0, 4.0])?;
//! let mut product = [0.0f32; 4];
//! batch_matmul(&cpu, &MatMulParams::default(), matrix, matrix, TensorViewMut::new(&square, &mut product)?)?;
//! assert_eq!(product, [7.0, 10.0, 15.0, 22.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![cfg_attr(
    not(feature = "core-operators"),
    allow(dead_code, unused_imports, reason = "only operators use some helpers")
)]

pub mod elementwise;
mod error;
mod flexbuffer;
#[cfg(feature = "core-operators")]
pub mod geometry;
mod linear;
#[cfg(feature = "core-operators")]
mod memory;
#[cfg(feature = "core-operators")]
mod operator;
#[cfg(feature = "core-operators")]
mod ops;
mod pooling;
mod prepared;
mod quant;
#[cfg(feature = "core-operators")]
mod registry;
mod resize;
#[cfg(feature = "core-operators")]
mod schedule;
mod shapes;
mod softmax;
mod types;

pub use error::{Error, Result};
pub use flexbuffer::FlexBuffer;
pub use linear::{
    ConvParams, FullyConnectedParams, Layer, MatMulParams, Weights, batch_matmul, conv_2d, depthwise_conv_2d,
    fully_connected, transpose_conv_2d,
};
#[cfg(feature = "core-operators")]
pub use operator::{EvalNode, Operator, PrepareNode, Standalone};
pub use pooling::{PoolParams, average_pool_2d, l2_pool_2d, max_pool_2d};
#[cfg(feature = "core-operators")]
pub use registry::Registry;
pub use resize::{ResizeParams, resize_bilinear, resize_nearest};
pub use rulite_cpu::{
    Arithmetic, CachePolicy, CacheStatistics, ContextError, Cpu, CpuContext, CpuContextBuilder, InOut, Isa, Padding,
    Scratch,
};
#[cfg(feature = "core-operators")]
pub use rulite_graph::{Builtin, Node, OpCode, Options, options};
pub use softmax::{log_softmax, softmax};

/// Element types, shapes, quantization, and the tensors and views that kernels take.
pub mod tensor {
    pub use rulite_tensor::{
        Affine, AsTensor, Blockwise, Bool, Complex32, Complex64, Constant, ConstantId, DType, Element, Error,
        PerChannel, Quantization, Result, Shape, Strings, Tensor, TensorInfo, TensorRef, TensorView, TensorViewMut,
        bf16, f16,
    };
}

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
#[cfg(feature = "core-operators")]
pub mod internal {
    pub use crate::operator::{
        Account, Argument, EvalInput, EvalOutput, Evaluator, Known, LookupTable, NodePlan, OutputPlan, PrepareInput,
        ResourceStore, Resources, SavedResources, Subgraphs, Update,
    };
    pub use crate::ops::{HAS_ALL_FAMILIES, feature_for, updates};
    pub use crate::schedule::{Candidate, Inferred, Schedule, Scheduled, Task, schedule};
}
