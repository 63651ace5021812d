//! Settles the shapes that do not depend on data, and evaluates the small nodes that decide them.

use rulite_graph::{Node, TensorDef};
use rulite_kernels::PrepareNode;
use rulite_kernels::internal::{Known, OutputPlan, PrepareInput};
use rulite_tensor::internal::recycle;
use rulite_tensor::{TensorInfo, TensorView};

use super::layout::Requests;
use super::{Binding, Frame, Home, Sizing, Slot, blame, describe};
use crate::engine::Runtime;
use crate::{Error, Result};

/// A node is evaluated in advance only if none of its tensors is larger. Shapes and axes are far smaller.
const FOLDED_BYTES: usize = 1024;

/// The memory of a [`PrepareNode`]'s lists, so that a loop can prepare a step again without allocating.
#[derive(Default)]
pub(super) struct Lists {
    inputs: Vec<Option<PrepareInput<'static>>>,
    outputs: Vec<&'static TensorDef>,
}

impl Frame {
    /// Prepares for arguments of the right number and types.
    pub(crate) fn prepare(&mut self, arguments: &[&TensorInfo], runtime: &mut Runtime<'_>) -> Result<()> {
        let _span = tracing::debug_span!("prepare", subgraph = self.subgraph).entered();
        (self.ready_for_threads, self.has_results) = (None, false);
        let definition = self.definition(runtime.graph);
        for (&input, argument) in definition.inputs.iter().zip(arguments) {
            runtime.settings.limits.check_rank(input, &argument.shape)?;
            self.slots[input].info.shape.clone_from(&argument.shape);
        }
        self.variable_inputs.iter().try_for_each(|&(_, tensor)| self.slots[tensor].make_room(&mut self.memory))?;
        let mut requests = Requests::default();
        for (index, node) in definition.nodes.iter().enumerate() {
            self.steps[index].binding = Binding::default();
            self.prepare_step(index, node, &mut requests, runtime)?;
        }
        self.lay_out(&requests, runtime)?;
        self.ready_for_threads = Some(runtime.cpu.threads());
        Ok(())
    }

    /// Adds the step to `requests`, unless a run will have no need of it.
    fn prepare_step(
        &mut self,
        index: usize,
        node: &Node,
        requests: &mut Requests,
        runtime: &mut Runtime<'_>,
    ) -> Result<()> {
        let shapes_are_known = node.inputs.iter().flatten().all(|&input| self.slots[input].sizing == Sizing::Static);
        let is_prepared = shapes_are_known
            && match self.prepare_operator(index, node, None, runtime) {
                Ok(()) => true,
                Err(rulite_kernels::Error::NeedsValue(_)) => false,
                Err(cause) => return Err(blame(self.subgraph, node, &self.slots, cause)),
            };
        if !is_prepared {
            self.steps[index].deferred.get_or_insert_default().forget();
            for &output in &node.outputs {
                (self.slots[output].home, self.slots[output].sizing) = (Home::Heap, Sizing::Deferred);
            }
            requests.add(index, &[]);
            return Ok(());
        }
        self.steps[index].deferred = None;
        self.adopt_plan(index, node, Sizing::Static, runtime)?;
        if self.plan.is_idle() {
            node.outputs.iter().for_each(|&output| self.slots[output].home = Home::Arena(0..0));
            return Ok(());
        }
        if self.fold(index, node, runtime) {
            return Ok(());
        }
        for &output in &node.outputs {
            let slot = &mut self.slots[output];
            slot.home = if slot.sizing == Sizing::Static { Home::Pending } else { Home::Heap };
        }
        requests.add(index, &self.plan.sharing);
        Ok(())
    }

    /// Has an operator fill in `self.plan`. With `arguments`, a run is under way and it sees every input's values.
    pub(super) fn prepare_operator(
        &mut self,
        index: usize,
        node: &Node,
        arguments: Option<&[TensorView<'_>]>,
        runtime: &mut Runtime<'_>,
    ) -> rulite_kernels::Result<()> {
        let tensors = &self.definition(runtime.graph).tensors;
        let mut inputs = std::mem::take(&mut self.prepare_lists.inputs);
        inputs
            .extend(node.inputs.iter().map(|&input| Some(prepare_input(&self.slots[input?], arguments, &self.arena))));
        let mut outputs = std::mem::take(&mut self.prepare_lists.outputs);
        outputs.extend(node.outputs.iter().map(|&output| &tensors[output]));
        let intermediates = Vec::from_iter(node.intermediates.iter().map(|&tensor| &tensors[tensor].info));

        let (cpu, arithmetic) = (runtime.cpu, runtime.settings.arithmetic);
        let mut view = PrepareNode::new(&inputs, &outputs, &intermediates, cpu, arithmetic, runtime, &mut self.plan);
        let result = self.steps[index].operator.prepare(&mut view);
        self.prepare_lists = Lists { inputs: recycle(inputs), outputs: recycle(outputs) };
        result
    }

    /// Takes over what the operator declared. `sizing` is for the outputs whose shapes it fixed.
    pub(super) fn adopt_plan(
        &mut self,
        index: usize,
        node: &Node,
        sizing: Sizing,
        runtime: &Runtime<'_>,
    ) -> Result<()> {
        let (plan, step) = (&self.plan, &mut self.steps[index]);
        (step.scratch_bytes, step.multiply_adds) = (plan.scratch_bytes, plan.multiply_adds);
        let is_idle = plan.is_idle();
        for (&output, declared) in node.outputs.iter().zip(&plan.outputs) {
            let slot = &mut self.slots[output];
            slot.sizing = match &declared.shape {
                Some(shape) if is_idle || slot.info.dtype.bits().is_some() => {
                    runtime.settings.limits.check_rank(output, shape)?;
                    slot.info.shape.clone_from(shape);
                    sizing
                }
                _ => Sizing::ByEval,
            };
        }
        self.check_growth(node, runtime)
    }

    fn check_growth(&self, node: &Node, runtime: &Runtime<'_>) -> Result<()> {
        let bytes = |(&output, declared): (&usize, &OutputPlan)| {
            let (slot, elements) = (&self.slots[output], declared.shape.as_ref().map_or(0, |shape| shape.elements()));
            // Of strings only the count is known, and each is moved as a slice.
            if slot.sizing == Sizing::ByEval { elements.saturating_mul(size_of::<&[u8]>()) } else { slot.bytes() }
        };
        let outputs = node.outputs.iter().zip(&self.plan.outputs);
        let needed = outputs.map(bytes).fold(self.plan.scratch_bytes, usize::saturating_add);
        let (limits, given) = (&runtime.settings.limits, &runtime.state.given);
        if limits.admits_step(needed, given, runtime.graph) {
            return Ok(());
        }
        let node = Box::new(describe(self.subgraph, node, &self.slots));
        Err(Error::GrowthLimit { node, needed, given: given.bytes(runtime.graph), limit: limits.growth() })
    }

    /// Evaluates a small node now, if its result is the same in every run. If that fails, a run will say why.
    fn fold(&mut self, index: usize, node: &Node, runtime: &mut Runtime<'_>) -> bool {
        let is_small = |slot: &Slot| slot.sizing == Sizing::Static && slot.bytes() <= FOLDED_BYTES;
        let is_known = |slot: &Slot| matches!(slot.home, Home::Constant(_) | Home::Folded) && is_small(slot);
        let inputs_are_known = || node.inputs.iter().flatten().all(|&input| is_known(&self.slots[input]));
        let is_settled = self.plan.reads_only_shapes || (self.steps[index].is_pure && inputs_are_known());
        // The caller may overwrite memory that it supplied.
        let can_hold = |slot: &Slot| is_small(slot) && !slot.is_supplied();
        if !is_settled || !node.outputs.iter().all(|&output| can_hold(&self.slots[output])) {
            return false;
        }
        node.outputs.iter().for_each(|&output| self.slots[output].home = Home::Heap);
        let is_folded = self.eval(index, node, &[], runtime).is_ok();
        if is_folded {
            node.outputs.iter().for_each(|&output| self.slots[output].home = Home::Folded);
        }
        is_folded
    }
}

fn prepare_input<'a>(slot: &'a Slot, arguments: Option<&'a [TensorView<'a>]>, arena: &'a [u8]) -> PrepareInput<'a> {
    let known = match (&slot.home, arguments) {
        (Home::Constant(constant), _) => Known::Constant(constant),
        (Home::Variable, _) => Known::Variable,
        (Home::Folded, _) | (_, Some(_)) => {
            let view = slot.view(|position| arguments?.get(position).copied(), |range| arena.get(range.clone()));
            view.map_or(Known::Nothing, |view| Known::Value(view.bytes()))
        }
        (_, None) => Known::Nothing,
    };
    PrepareInput { info: &slot.info, known }
}
