//! One subgraph, made ready to run: an operator for each node and a home for each tensor.
//!
//! `infer` settles every shape that does not depend on data, `prepare` has the nodes scheduled and their weights packed,
//! and `layout` gives the tensors their places in the arena. `run` then goes through the steps; one that could not be prepared in advance is prepared by `deferred` first.
//! `updates` lets results take the place of arguments.
//!
//! Subgraphs call one another on the thread's stack. Whatever does not lead to an operator is therefore kept out of line.

mod deferred;
mod direct;
mod eval;
mod exposed;
mod infer;
mod layout;
mod prepare;
mod report;
mod run;
mod slot;
mod step;
mod updates;

use std::collections::HashSet;
use std::sync::Arc;

use rulite_graph::internal::{Graph, NodeId, Subgraph};
use rulite_graph::{Node, TensorDef};
use rulite_kernels::internal::{Argument, Update};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{DType, Shape, Tensor, TensorInfo, TensorView};

use self::slot::{Home, Sizing, Slot};
use self::step::{Binding, Made, Place, Step, StepId, Steps};
use self::updates::{InArgument, Updates};
use crate::engine::Runtime;
use crate::memory::Memory;
use crate::{Error, NodeDescription, Result};

pub(crate) struct Frame {
    pub(crate) subgraph: usize,
    /// One for each tensor of the subgraph, and then for each that the scheduler added.
    slots: Vec<Slot>,
    /// One for each node, and then for those that the last preparation spelled out or made.
    steps: Steps,
    made: Arc<Made>,
    /// The steps that a run takes.
    schedule: Vec<StepId>,
    /// Positions among the inputs and their tensors, for those that are variables too.
    variable_inputs: Vec<(usize, usize)>,
    /// For each place in the schedule, the short way to its operator, if there is one.
    direct: Vec<Option<direct::Direct>>,
    /// The results that are constants, and that a caller wants in memory of its own.
    supplied_constants: Vec<usize>,
    updates: Updates,
    arena: Buffer,
    pub(crate) arena_lower_bound_bytes: usize,
    /// Working memory for the steps that have none in the arena.
    heap_scratch: Buffer,
    memory: Memory,
    /// The thread count that the frame is prepared for, if it is prepared.
    ready_for_threads: Option<usize>,
    /// Whether the last thing that happened was a successful run as an entry point.
    has_results: bool,
    prepare_lists: infer::Lists,
    eval_lists: eval::Lists,
}

impl Frame {
    #[inline(never)]
    pub(crate) fn new(subgraph: usize, runtime: &Runtime<'_>) -> Result<Box<Self>> {
        let (definition, settings) = (&runtime.graph.subgraphs[subgraph], runtime.settings);
        let mut memory = runtime.state.memory.share();
        let mut slots = Vec::with_capacity(definition.tensors.len());
        for (index, tensor) in definition.tensors.iter().enumerate() {
            settings.limits.check_rank(index, &tensor.info.shape)?;
            slots.push(Slot::new(tensor, settings.keeps(subgraph, index), &mut memory)?);
        }
        definition.outputs.iter().for_each(|&output| slots[output].is_kept = true);
        let mut variable_inputs = Vec::new();
        for (position, &input) in definition.inputs.iter().enumerate() {
            match slots[input].home {
                Home::Variable => variable_inputs.push((position, input)),
                _ => slots[input].home = Home::Argument(position, None),
            }
        }

        mark_written_variables(definition, &mut slots);

        let steps =
            (0..definition.nodes.len()).map(|node| Step::new(subgraph, Place::Node(NodeId(node)), &slots, runtime));
        let steps = steps.collect::<Result<_>>()?;
        Ok(Box::new(Self {
            subgraph,
            slots,
            steps,
            made: Arc::default(),
            schedule: Vec::new(),
            variable_inputs,
            direct: Vec::new(),
            supplied_constants: Vec::new(),
            updates: Updates::default(),
            arena: Buffer::default(),
            arena_lower_bound_bytes: 0,
            heap_scratch: Buffer::default(),
            memory,
            ready_for_threads: None,
            has_results: false,
            prepare_lists: infer::Lists::default(),
            eval_lists: eval::Lists::default(),
        }))
    }

    fn definition<'a>(&self, graph: &'a Graph) -> &'a Subgraph {
        &graph.subgraphs[self.subgraph]
    }

    fn node<'a>(&'a self, step: StepId, graph: &'a Graph) -> &'a Node {
        self.steps[step].place.node(self.definition(graph), &self.made)
    }

    pub(crate) fn is_ready_for<'i>(
        &self,
        arguments: impl Iterator<Item = &'i TensorInfo>,
        updates: &[Update],
        runtime: &Runtime<'_>,
    ) -> bool {
        let mut pairs = self.definition(runtime.graph).inputs.iter().zip(arguments);
        self.ready_for_threads == Some(runtime.cpu.threads())
            && self.updates.asked == updates
            && pairs.all(|(&input, argument)| self.slots[input].info.shape == argument.shape)
    }

    /// A tensor's type and shape, if they are settled before a run.
    pub(crate) fn static_info(&self, tensor: usize) -> Option<&TensorInfo> {
        self.ready_for_threads?;
        let slot = &self.slots[tensor];
        (slot.sizing == Sizing::Static && !matches!(slot.home, Home::Nowhere)).then_some(&slot.info)
    }

    /// A tensor's type and latest shape.
    pub(crate) fn info(&self, tensor: usize) -> &TensorInfo {
        &self.slots[tensor].info
    }

    /// Whatever is in a tensor's home now.
    pub(crate) fn view<'a>(&'a self, tensor: usize, arguments: &'a [Argument<'_>]) -> Option<TensorView<'a>> {
        self.slots[tensor].view(arguments, |range| self.arena.get(range.clone()))
    }

    /// A tensor that the last run left readable. Not for inputs.
    pub(crate) fn result(&self, tensor: usize) -> Result<TensorView<'_>> {
        let slot = &self.slots[tensor];
        match (&slot.home, slot.is_kept, self.has_results) {
            (Home::Variable, ..) | (_, true, true) => self.view(tensor, &[]).ok_or(Error::NotKept(tensor)),
            (_, true, false) => Err(Error::NoResults),
            (_, false, _) => Err(Error::NotKept(tensor)),
        }
    }

    /// The variable tensors, by index.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (usize, &Tensor)> {
        let variables = self.slots.iter().enumerate().filter(|(_, slot)| matches!(slot.home, Home::Variable));
        variables.filter_map(|(tensor, slot)| Some((tensor, slot.own.as_deref()?)))
    }

    pub(crate) fn variable_mut(&mut self, tensor: usize) -> Option<&mut Tensor> {
        self.slots[tensor].own.as_deref_mut()
    }

    pub(crate) fn reset_variables(&mut self) {
        let variables = self.slots.iter_mut().filter(|slot| matches!(slot.home, Home::Variable));
        variables.filter_map(|slot| slot.own.as_deref_mut()).for_each(reset);
    }

    pub(crate) fn release_arena(&mut self) {
        (self.ready_for_threads, self.has_results, self.arena_lower_bound_bytes) = (None, false, 0);
        self.memory.free_buffer(std::mem::take(&mut self.arena));
    }
}

#[cold]
#[inline(never)]
fn blame(subgraph: usize, node: &Node, slots: &[Slot], cause: rulite_kernels::Error) -> Error {
    Error::of_node(describe(subgraph, node, slots), cause)
}

fn describe(subgraph: usize, node: &Node, slots: &[Slot]) -> NodeDescription {
    let inputs = node.inputs.iter().flatten().map(|&input| slots[input].info.clone()).collect();
    let (sources, op) = (node.sources.clone(), node.op.clone());
    NodeDescription { subgraph, sources, op, inputs, resized: Vec::new(), fixed_by: None }
}

/// A variable may take any shape from a node that is the first to use it and the only one to write it.
fn mark_written_variables(definition: &Subgraph, slots: &mut [Slot]) {
    let mut used = HashSet::<usize>::from_iter(definition.inputs.iter().copied());
    let is_variable = |tensor: &&usize| definition.tensors[**tensor].is_variable;
    for node in &definition.nodes {
        used.extend(node.inputs.iter().flatten().filter(is_variable));
        node.outputs.iter().filter(is_variable).for_each(|&output| slots[output].keeps_shape = !used.insert(output));
    }
}

/// What an input or a variable of this shape holds before anything is written to it.
pub(crate) fn first_value(definition: &TensorDef, shape: &Shape, memory: &mut Memory) -> Result<Tensor> {
    let mut tensor = memory.zeroed(definition.info.with_shape(shape))?;
    // Fresh pages cost nothing until they are written.
    if definition.is_variable && resting_byte(tensor.info()) != 0 {
        reset(&mut tensor);
    }
    Ok(tensor)
}

/// Puts a variable back to its first value.
pub(crate) fn reset(variable: &mut Tensor) {
    let byte = resting_byte(variable.info());
    variable.view_mut().into_bytes().fill(byte);
}

/// As in LiteRT, only an int8 variable starts at its zero point.
fn resting_byte(info: &TensorInfo) -> u8 {
    match (info.dtype, info.quantization.affine()) {
        (DType::I8, Some(affine)) => affine.zero_point as u8,
        _ => 0,
    }
}
