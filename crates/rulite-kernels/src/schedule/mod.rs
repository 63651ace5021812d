//! Groups a subgraph's nodes into steps, once their shapes are known.
//!
//! Each node has a [role](role::Role), and three passes apply what follows from it:
//!
//! - `layouts` puts off transposes, reshapes and slices. Maps and sums read through them, so most cancel or cost nothing;
//! - `merge` joins maps with one another, with a sum after them, or with the layer before them;
//! - `chains` has layers run band by band, where the caches favour it.
//!
//! Whatever they leave alone is an ordinary step. Nothing here changes an integer result, and a map computes the same
//! floats merged as alone.

mod axes;
mod chains;
mod layers;
mod layouts;
mod maps;
mod merge;
mod role;
mod steps;

use rulite_cpu::Arithmetic;
use rulite_graph::internal::TensorId;
use rulite_graph::{Node, TensorDef};
use rulite_tensor::{TensorInfo, TensorView};

use self::layouts::Layouts;
use crate::types::Integers;
use crate::{Operator, Result};

/// What inference has found out about a subgraph's tensors.
pub trait Inferred {
    /// How many there are.
    fn count(&self) -> usize;

    /// A tensor's type and shape.
    fn info(&self, tensor: TensorId) -> &TensorInfo;

    /// Its elements, if every run has the same and they are in memory.
    fn value(&self, tensor: TensorId) -> Option<TensorView<'_>>;

    /// Whether it is a constant.
    fn is_constant(&self, tensor: TensorId) -> bool;

    /// Whether the caller reads it.
    fn is_kept(&self, tensor: TensorId) -> bool;
}

/// A node that a run needs.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    /// The node.
    pub node: &'a Node,
    /// Why it must be a step of its own, if it must. The others are pure, rulite's own, and prepared for static shapes.
    pub obstacle: Option<&'static str>,
}

/// The steps of a subgraph.
pub struct Schedule {
    /// In the order in which they run.
    pub steps: Vec<Scheduled>,
    /// The tensors that they add, numbered on from [`Inferred::count`].
    pub tensors: Vec<TensorDef>,
}

/// One step.
pub struct Scheduled {
    /// What it runs.
    pub task: Task,
    /// Why it did not join an earlier one.
    pub reason: &'static str,
}

/// What a step runs.
pub enum Task {
    /// The candidate of this index, as it is.
    Alone(usize),
    /// A node that the scheduler made, with its operator. That is yet to be prepared, and only for these shapes.
    Made(Box<Node>, Box<dyn Operator>),
}

/// Schedules nodes that are given in an order in which they can run.
pub fn schedule(candidates: &[Candidate<'_>], inferred: &dyn Inferred, arithmetic: Arithmetic) -> Result<Schedule> {
    let _span = tracing::debug_span!("schedule").entered();
    let (steps, tensors) = Layouts::apply(candidates, Tensors { inferred, added: Vec::new() });
    let steps = chains::form(merge::merge(steps, &tensors, arithmetic), &tensors);
    let mut finished = Vec::with_capacity(steps.len());
    for step in steps {
        finished.push(step.finish(&tensors)?);
    }
    Ok(Schedule { steps: finished, tensors: tensors.added })
}

/// The subgraph's tensors, and then the scheduler's own.
struct Tensors<'a> {
    inferred: &'a dyn Inferred,
    added: Vec<TensorDef>,
}

impl Tensors<'_> {
    fn count(&self) -> usize {
        self.inferred.count() + self.added.len()
    }

    fn own(&self, tensor: TensorId) -> Option<&TensorDef> {
        self.added.get(tensor.0.checked_sub(self.inferred.count())?)
    }

    fn info(&self, tensor: TensorId) -> &TensorInfo {
        self.own(tensor).map_or_else(|| self.inferred.info(tensor), |own| &own.info)
    }

    fn len(&self, tensor: TensorId) -> usize {
        self.info(tensor).shape.elements()
    }

    fn integers(&self, tensor: TensorId) -> Option<Integers<'_>> {
        Integers::of(self.own(tensor).map_or_else(|| self.inferred.value(tensor), TensorDef::view)?).ok()
    }

    fn is_constant(&self, tensor: TensorId) -> bool {
        self.own(tensor).is_none() && self.inferred.is_constant(tensor)
    }

    fn is_kept(&self, tensor: TensorId) -> bool {
        self.own(tensor).is_none() && self.inferred.is_kept(tensor)
    }

    fn add(&mut self, tensor: TensorDef) -> TensorId {
        self.added.push(tensor);
        TensorId(self.count() - 1)
    }
}
