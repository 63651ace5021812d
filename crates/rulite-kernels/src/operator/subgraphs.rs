use rulite_graph::internal::Subgraph;
use rulite_tensor::{Shape, TensorInfo, TensorView};

use super::{Account, ResourceStore, Resources};
use crate::Result;
use crate::error::{invalid, unsupported};

/// The rest of a model, as control flow sees it. An interpreter implements this; subgraphs go by their index in the file.
pub trait Subgraphs {
    /// A subgraph's tensors and nodes.
    fn definition(&self, subgraph: usize) -> Result<&Subgraph>;

    /// Gets a subgraph ready for arguments like these. Returns each output's shape, or `None` if only a run can tell.
    fn prepare(&mut self, subgraph: usize, arguments: &[&TensorInfo]) -> Result<Vec<Option<Shape>>>;

    /// Runs a subgraph on arguments of any shapes, and shows `receive` each output with its position.
    fn call(
        &mut self,
        subgraph: usize,
        arguments: &[TensorView<'_>],
        receive: &mut dyn FnMut(usize, TensorView<'_>) -> Result<()>,
    ) -> Result<()>;

    /// A hint that a subgraph will not be called again soon, so that its memory can be freed.
    fn release(&mut self, _subgraph: usize) {}

    /// The state that all subgraphs share.
    fn resources(&mut self) -> &mut dyn Resources;

    /// A new account, for the copies that an operator keeps of its subgraphs' results.
    fn account(&self) -> Account {
        Account::default()
    }
}

/// Subgraphs that can be looked at but not run, for want of an interpreter.
#[derive(Default)]
pub(super) struct Inert {
    pub(super) definitions: Vec<Subgraph>,
    resources: ResourceStore,
}

impl Subgraphs for Inert {
    fn definition(&self, subgraph: usize) -> Result<&Subgraph> {
        self.definitions.get(subgraph).ok_or_else(|| invalid!("there is no subgraph {subgraph}"))
    }

    fn prepare(&mut self, _: usize, _: &[&TensorInfo]) -> Result<Vec<Option<Shape>>> {
        Err(out_of_reach())
    }

    fn call(
        &mut self,
        _: usize,
        _: &[TensorView<'_>],
        _: &mut dyn FnMut(usize, TensorView<'_>) -> Result<()>,
    ) -> Result<()> {
        Err(out_of_reach())
    }

    fn resources(&mut self) -> &mut dyn Resources {
        &mut self.resources
    }
}

fn out_of_reach() -> crate::Error {
    unsupported!("calling a subgraph without an interpreter")
}
