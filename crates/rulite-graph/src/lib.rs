//! The graph of a `.tflite` model: lowering, partitioning and rewriting. It runs no kernels.

mod graph;
mod lower;
mod node;
mod partition;

pub use graph::{Graph, Signature, Subgraph, TensorDef};
pub use lower::{Defect, LowerError, dtype};
pub use node::{Node, OpCode};
pub use partition::NodeSubset;
pub use rulite_schema::{Builtin, OptionTable, Options, options};
