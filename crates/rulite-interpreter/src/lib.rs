//! The interpreter of rulite: options, preparation, the execution plan, signatures and state. Use it through `rulite`.
//!
//! It computes no tensor values itself. An [`Interpreter`] holds the caller's inputs and an engine, and the engine holds
//! one frame for each subgraph in use: that subgraph's operators, shapes and memory.

mod builder;
#[cfg(feature = "metadata")]
mod bundle;
mod cure;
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
mod pool;
mod ports;
mod program;
mod state;
mod unclaimed;

pub use builder::InterpreterBuilder;
#[cfg(feature = "metadata")]
pub use bundle::Bundle;
pub use cure::{Cure, Wording};
pub use delegation::{AsyncRunner, DelegateFailure};
pub use entry_point::{EntryPoint, Port, PortKey};
pub use error::{Error, NodeDescription, Result};
pub use inspect::{ArenaSlot, StepProfile};
pub use interpreter::{Interpreter, SignatureRunner};
pub use interrupt::Canceller;
pub use limits::Limits;
pub use model::Model;
pub use options::InterpreterOptions;
pub use pool::{Lease, Outputs, Pool};
pub use state::State;
pub use unclaimed::Unclaimed;

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
pub mod internal {
    use rulite_cpu::CpuContext;

    use crate::Model;
    use crate::program::Program;

    /// A model's graph as the file states it, before any rewrite.
    pub fn lowered(model: &Model) -> &rulite_graph::internal::Graph {
        &model.program.lowered
    }

    /// A model of the same file that runs `graph`, an edited copy of what [`lowered`] gave.
    pub fn with_graph(model: &Model, graph: rulite_graph::internal::Graph) -> Model {
        Model::of(Program::new(graph), model.file.clone())
    }

    /// A context with one thread of its own, and the packed weights that a model's interpreters share.
    pub fn own_context(model: &Model) -> Result<CpuContext, rulite_cpu::ContextError> {
        model.program.context.get_or_init(CpuContext::default).with_own_threads(1)
    }

    /// A model's file.
    pub fn file(model: &Model) -> &rulite_schema::internal::Model {
        &model.file
    }
}
