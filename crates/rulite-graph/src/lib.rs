//! The graph of a `.tflite` model: lowering, partitioning and rewriting. It runs no kernels.

#[doc(hidden)]
pub mod fused;
mod graph;
mod lower;
mod node;
mod partition;
mod rewrite;

pub use graph::{Graph, Signature, Subgraph, TensorDef};
pub use lower::{Defect, LowerError, dtype};
pub use node::{Node, OpCode};
pub use partition::NodeSubset;
pub use rewrite::Evaluate;
pub use rulite_schema::{Builtin, OptionTable, Options, options};
