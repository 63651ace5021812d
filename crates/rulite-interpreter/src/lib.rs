//! The interpreter of rulite: options, preparation, the execution plan, signatures and state. Use it through `rulite`.
//!
//! It computes no tensor values itself. An [`Interpreter`] holds the caller's inputs and an engine, and the engine holds
//! one frame for each subgraph in use: that subgraph's operators, shapes and memory.

mod builder;
mod delegation;
mod engine;
mod entry_point;
mod error;
mod frame;
mod inspect;
mod interpreter;
mod interrupt;
mod limits;
mod links;
mod memory;
mod model;
mod options;
mod placement;
mod ports;
mod program;
mod unclaimed;

pub use builder::InterpreterBuilder;
pub use delegation::{AsyncRunner, DelegateFailure};
pub use entry_point::{EntryPoint, Port, PortKey};
pub use error::{Error, NodeDescription, Result};
pub use inspect::{ArenaSlot, StepProfile};
pub use interpreter::{Interpreter, SignatureRunner};
pub use interrupt::Canceller;
pub use limits::Limits;
pub use model::Model;
pub use options::InterpreterOptions;
pub use unclaimed::Unclaimed;

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
pub mod internal {
    use std::sync::Arc;

    use crate::Model;
    use crate::program::Program;

    /// A model's graph as the file states it, before any rewrite.
    pub fn lowered(model: &Model) -> &rulite_graph::internal::Graph {
        &model.program.lowered
    }

    /// A model of the same file that runs `graph`, an edited copy of what [`lowered`] gave.
    pub fn with_graph(model: &Model, graph: rulite_graph::internal::Graph) -> Model {
        Model { file: model.file.clone(), program: Arc::new(Program::new(graph)) }
    }

    /// A model's file.
    pub fn file(model: &Model) -> &rulite_schema::internal::Model {
        &model.file
    }
}
