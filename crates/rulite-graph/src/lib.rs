//! The graph of a `.tflite` model: lowering, partitioning and rewriting. It runs no kernels.
//!
//! This is a part of the crate `rulite`, whose modules `operator` and `delegate` offer all that is documented here.
//! Depend on that.

mod fused;
mod graph;
mod ids;
mod lower;
mod node;
mod partition;
mod rewrite;

pub use graph::TensorDef;
pub use node::{Node, OpCode};
pub use partition::NodeSubset;
pub use rulite_schema::{Builtin, OptionTable, Options, options};

use crate::internal::{Graph, Signature, Subgraph};

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::graph::{Graph, Signature, Subgraph};
    pub use crate::ids::{NodeId, TensorId};
    pub use crate::lower::{LARGE_TABLE_BYTES, dtype};
    pub use crate::rewrite::Evaluate;

    /// What the nodes that rewrites make compute.
    pub mod fused {
        pub use crate::fused::*;
    }
}
