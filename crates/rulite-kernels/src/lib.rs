//! The operators of rulite, callable without a model or an interpreter.
//!
//! The common ones are plain functions on tensor views. With the default feature `operators`, every one is also an
//! [`Operator`] in the [`Registry`], which [`Standalone`] runs on tensors of your own.

#![forbid(unsafe_code)]

pub mod elementwise;
mod error;
mod flexbuffer;
#[cfg(feature = "operators")]
mod operator;
#[cfg(feature = "operators")]
mod ops;
mod quant;
#[cfg(feature = "operators")]
mod registry;
mod shapes;
mod types;

pub use error::{Error, Result};
pub use flexbuffer::FlexBuffer;
#[cfg(feature = "operators")]
pub use operator::{EvalNode, LookupTable, Operator, PrepareNode, ResourceStore, Resources, Standalone, Subgraphs};
#[cfg(feature = "operators")]
pub use registry::Registry;
pub use rulite_cpu::{Arithmetic, Cpu, InOut, Padding, Scratch};
#[cfg(feature = "operators")]
pub use rulite_graph::{Builtin, Node, OpCode, Options, Subgraph, TensorDef, options};
pub use rulite_tensor as tensor;

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
#[cfg(feature = "operators")]
pub mod internal {
    pub use crate::operator::{EvalInput, EvalOutput, Evaluator, Known, NodePlan, OutputPlan, PrepareInput};
}
