//! The graph of a `.tflite` model: lowering, partitioning and rewriting. It runs no kernels.

mod graph;
mod lower;
mod node;

pub use graph::{Graph, Signature, Subgraph, TensorDef};
pub use lower::{Defect, LowerError, dtype};
pub use node::{Node, OpCode};
pub use rulite_schema::{Builtin, OptionTable, Options, options};
