//! An operator, the node that it runs, and what has been settled for it.

use std::ops::{Index, IndexMut, Range};
use std::time::Duration;

use rulite_graph::internal::{Evaluate, NodeId, Subgraph};
use rulite_graph::{Node, TensorDef};
use rulite_kernels::Operator;
use rulite_kernels::internal::{Evaluator, NodePlan};
use smallvec::SmallVec;

use super::deferred::Deferred;
use super::{InArgument, Slot, blame};
use crate::Result;
use crate::engine::Runtime;

/// A position among a frame's [`Steps`].
#[derive(Clone, Copy)]
pub(super) struct StepId(usize);

impl StepId {
    pub(super) fn of_node(node: NodeId) -> Self {
        Self(node.0)
    }
}

pub(super) struct Steps(Vec<Step>);

impl Steps {
    pub(super) fn push(&mut self, step: Step) -> StepId {
        self.0.push(step);
        StepId(self.0.len() - 1)
    }

    /// Drops all but the steps of the subgraph's own nodes.
    pub(super) fn keep_own(&mut self, definition: &Subgraph) {
        self.0.truncate(definition.nodes.len());
    }

    pub(super) fn forget_times(&mut self) {
        self.0.iter_mut().for_each(|step| (step.runs, step.time) = (0, Duration::ZERO));
    }
}

impl FromIterator<Step> for Steps {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(Vec::from_iter(steps))
    }
}

impl Index<StepId> for Steps {
    type Output = Step;

    #[inline]
    fn index(&self, id: StepId) -> &Step {
        &self.0[id.0]
    }
}

impl IndexMut<StepId> for Steps {
    #[inline]
    fn index_mut(&mut self, id: StepId) -> &mut Step {
        &mut self.0[id.0]
    }
}

/// What the scheduler has added to a subgraph, for the present shapes.
#[derive(Default)]
pub(super) struct Made {
    pub(super) nodes: Vec<Node>,
    pub(super) tensors: Vec<TensorDef>,
}

/// Where a step's node is.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Node(NodeId),
    /// Among those that a fused node spells out.
    Part {
        fused: NodeId,
        part: usize,
    },
    Made(usize),
}

impl Place {
    #[inline]
    pub(super) fn node<'a>(self, definition: &'a Subgraph, made: &'a Made) -> &'a Node {
        match self {
            Self::Node(node) => &definition.nodes[node],
            Self::Part { fused, part } => &definition.nodes[fused].spelled_out[part],
            Self::Made(node) => &made.nodes[node],
        }
    }

    /// The step that may do this one's work instead.
    #[inline]
    pub(super) fn fused(self) -> Option<StepId> {
        if let Self::Part { fused, .. } = self { Some(StepId::of_node(fused)) } else { None }
    }
}

pub(super) struct Step {
    pub(super) place: Place,
    pub(super) operator: Box<dyn Operator>,
    /// Whether the node is rulite's own and depends on its inputs alone, so that it may run at another time.
    pub(super) is_pure: bool,
    /// The positions of the inputs that it may update: variables that it lists just once.
    pub(super) variables: Vec<usize>,
    /// Present if it is prepared in the course of a run.
    pub(super) deferred: Option<Box<Deferred>>,
    /// What the operator declared last.
    pub(super) plan: NodePlan,
    pub(super) binding: Binding,
    /// Why it has not joined an earlier step.
    pub(super) reason: &'static str,
    pub(super) runs: u64,
    pub(super) time: Duration,
}

/// How a step reaches its memory. The default is right for one whose outputs and scratch are all on the heap.
#[derive(Default)]
pub(super) struct Binding {
    /// The ranges of the arena that it writes, in ascending order, each with its output's position or `None` for scratch.
    pub(super) writes: SmallVec<[(Range<usize>, Option<usize>); 2]>,
    /// Positions of inputs, each with that of the output which holds its elements.
    pub(super) in_place: SmallVec<[(usize, usize); 1]>,
    /// The outputs that lie in an argument of the frame.
    pub(super) updates: Vec<InArgument>,
    /// Whether a run need only call its operator: it always runs, writes only the arena, and releases nothing.
    pub(super) is_plain: bool,
    pub(super) has_arena_scratch: bool,
    /// The tensors on the heap that nothing needs after it.
    pub(super) releases: Vec<usize>,
}

impl Step {
    /// For a node of the subgraph, or a part of one.
    pub(super) fn new(subgraph: usize, place: Place, slots: &[Slot], runtime: &Runtime<'_>) -> Result<Self> {
        let (definition, registry, made) =
            (&runtime.graph.subgraphs[subgraph], runtime.settings.registry(), Made::default());
        let node = place.node(definition, &made);
        let evaluator = Evaluator::new(registry, runtime.cpu, runtime.settings.arithmetic);
        Ok(Self {
            is_pure: node.is_pure(&definition.tensors) && evaluator.is_own(node),
            variables: updatable_inputs(node, definition),
            ..Self::of(place, registry.instantiate(node).map_err(|cause| blame(subgraph, node, slots, cause))?)
        })
    }

    pub(super) fn of(place: Place, operator: Box<dyn Operator>) -> Self {
        Self {
            place,
            operator,
            is_pure: true,
            variables: Vec::new(),
            deferred: None,
            plan: NodePlan::default(),
            binding: Binding::default(),
            reason: "fusion is disabled",
            runs: 0,
            time: Duration::ZERO,
        }
    }
}

fn updatable_inputs(node: &Node, subgraph: &Subgraph) -> Vec<usize> {
    let variable = |(position, input): (usize, &Option<usize>)| {
        input.filter(|&input| subgraph.tensors[input].is_variable).map(|input| (input, position))
    };
    let mut variables = Vec::from_iter(node.inputs.iter().enumerate().filter_map(variable));
    variables.sort_unstable();
    let once = variables.chunk_by(|a, b| a.0 == b.0).filter(|uses| uses.len() == 1);
    once.map(|uses| uses[0].1).collect()
}
