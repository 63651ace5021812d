use rulite_graph::internal::Subgraph;
use rulite_tensor::{Shape, Tensor, TensorInfo, TensorView, TensorViewMut};

use super::{Account, ResourceStore, Resources};
use crate::Result;
use crate::error::{invalid, unsupported};

/// A result that takes the place of an argument: of a subgraph, or among a node's outputs and inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    /// The position of the old value.
    pub argument: usize,
    /// That of the new one.
    pub result: usize,
}

/// What a subgraph is given. Only the argument of an [`Update`] is written.
#[derive(Debug)]
pub enum Argument<'a> {
    /// One to read.
    Shared(TensorView<'a>),
    /// One that can take a result of its size.
    Fixed(TensorViewMut<'a>),
    /// One that can take a result of any size. Its owner accounts for its memory.
    Growing(&'a mut Tensor),
    /// One that a step is writing.
    Away,
}

impl Argument<'_> {
    /// The value, unless it is away.
    #[inline]
    pub fn view(&self) -> Option<TensorView<'_>> {
        match self {
            Self::Shared(view) => Some(*view),
            Self::Fixed(view) => Some(view.view()),
            Self::Growing(tensor) => Some(tensor.view()),
            Self::Away => None,
        }
    }

    /// Copies a value in.
    #[inline]
    pub fn assign(&mut self, value: TensorView<'_>) -> Result<()> {
        match self {
            Self::Fixed(view) => copy_into(view, value),
            Self::Growing(tensor) => Ok(tensor.assign(value)?),
            Self::Shared(_) | Self::Away => Err(invalid!("an argument that is only lent cannot take a result")),
        }
    }
}

/// Copies `value` to a tensor of its type and with as many elements.
#[inline]
pub(super) fn copy_into(target: &mut TensorViewMut<'_>, value: TensorView<'_>) -> Result<()> {
    let (info, bytes) = (target.info(), target.reborrow().into_bytes());
    let is_counted = || info.dtype.size().is_some() || info.shape.elements() == value.shape().elements();
    if (info.dtype, bytes.len()) != (value.dtype(), value.bytes().len()) || !is_counted() {
        return Err(misfit(info, value.info()));
    }
    bytes.copy_from_slice(value.bytes());
    Ok(())
}

#[cold]
#[inline(never)]
fn misfit(target: &TensorInfo, value: &TensorInfo) -> crate::Error {
    invalid!("a result must be {} {}, but its value is {} {}", target.dtype, target.shape, value.dtype, value.shape)
}

/// The rest of a model, as control flow sees it. An interpreter implements this; subgraphs go by their index in the file.
pub trait Subgraphs {
    /// A subgraph's tensors and nodes.
    fn definition(&self, subgraph: usize) -> Result<&Subgraph>;

    /// Gets a subgraph ready for arguments like these. Returns each output's shape, or `None` if only a run can tell.
    fn prepare(&mut self, subgraph: usize, arguments: &[&TensorInfo], updates: &[Update])
    -> Result<Vec<Option<Shape>>>;

    /// Runs a subgraph on arguments of any shapes, and leaves the result of each update in its argument: without a
    /// copy, if the subgraph can work there. It shows `receive` each other output with its position.
    ///
    /// No two updates share an argument or a result. After a failure their arguments may be partly updated.
    fn call(
        &mut self,
        subgraph: usize,
        arguments: &mut [Argument<'_>],
        updates: &[Update],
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

    fn prepare(&mut self, _: usize, _: &[&TensorInfo], _: &[Update]) -> Result<Vec<Option<Shape>>> {
        Err(out_of_reach())
    }

    fn call(
        &mut self,
        _: usize,
        _: &mut [Argument<'_>],
        _: &[Update],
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
