//! The operators of rulite, callable without a model or an interpreter.
//!
//! The common ones are plain functions on tensor views. With the default feature `operators`, every one is also an
//! [`Operator`] in the [`Registry`], which [`Standalone`] runs on tensors of your own.

#![forbid(unsafe_code)]
#![cfg_attr(not(feature = "operators"), allow(dead_code, unused_imports, reason = "only operators use some helpers"))]

pub mod elementwise;
mod error;
mod flexbuffer;
mod linear;
#[cfg(feature = "operators")]
mod memory;
#[cfg(feature = "operators")]
mod operator;
#[cfg(feature = "operators")]
mod ops;
mod pooling;
mod prepared;
mod quant;
#[cfg(feature = "operators")]
mod registry;
mod resize;
mod shapes;
mod softmax;
mod types;

pub use error::{Error, Result};
pub use flexbuffer::FlexBuffer;
pub use linear::{
    ConvParams, FullyConnectedParams, MatMulParams, batch_matmul, conv_2d, depthwise_conv_2d, fully_connected,
    transpose_conv_2d,
};
#[cfg(feature = "operators")]
pub use operator::{EvalNode, LookupTable, Operator, PrepareNode, ResourceStore, Resources, Standalone, Subgraphs};
pub use pooling::{PoolParams, average_pool_2d, l2_pool_2d, max_pool_2d};
#[cfg(feature = "operators")]
pub use registry::Registry;
pub use resize::{ResizeParams, resize_bilinear, resize_nearest};
pub use rulite_cpu::{Arithmetic, Cpu, InOut, Padding, Scratch};
#[cfg(feature = "operators")]
pub use rulite_graph::{Builtin, Node, OpCode, Options, Subgraph, TensorDef, options};
pub use rulite_tensor as tensor;
pub use softmax::{log_softmax, softmax};

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
#[cfg(feature = "operators")]
pub mod internal {
    pub use crate::operator::{Account, EvalInput, EvalOutput, Evaluator, Known, NodePlan, OutputPlan, PrepareInput};
}
