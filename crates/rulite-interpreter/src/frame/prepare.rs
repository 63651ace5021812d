//! Settles the shapes that do not depend on data, and evaluates the small nodes that decide them.

use rulite_graph::{Node, TensorDef};
use rulite_kernels::PrepareNode;
use rulite_kernels::internal::{Argument, Known, OutputPlan, PrepareInput, Update};
use rulite_tensor::TensorInfo;
use rulite_tensor::internal::recycle;

use super::layout::Requests;
use super::{Binding, Frame, Home, Sizing, Slot, Step, blame, describe};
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
    #[inline(never)]
    pub(crate) fn prepare(
        &mut self,
        arguments: &[&TensorInfo],
        updates: &[Update],
        runtime: &mut Runtime<'_>,
    ) -> Result<()> {
        let _span = span(self.subgraph);
        self.start_preparing(arguments, updates, runtime)?;
        let mut requests = Requests::default();
        for index in 0..self.definition(runtime.graph).nodes.len() {
            self.prepare_step(index, &mut requests, runtime)?;
        }
        self.finish_preparing(&mut requests, runtime)
    }

    #[inline(never)]
    fn start_preparing(&mut self, arguments: &[&TensorInfo], updates: &[Update], runtime: &Runtime<'_>) -> Result<()> {
        (self.ready_for_threads, self.has_results, self.updates.asked) = (None, false, updates.to_vec());
        for (&input, argument) in self.definition(runtime.graph).inputs.iter().zip(arguments) {
            runtime.settings.limits.check_rank(input, &argument.shape)?;
            self.slots[input].info.shape.clone_from(&argument.shape);
        }
        self.variable_inputs.iter().try_for_each(|&(_, tensor)| self.slots[tensor].make_room(&mut self.memory))
    }

    #[inline(never)]
    fn finish_preparing(&mut self, requests: &mut Requests, runtime: &Runtime<'_>) -> Result<()> {
        let definition = self.definition(runtime.graph);
        for &output in &definition.outputs {
            definition.tensors[output].try_view()?;
        }
        self.lay_out(requests, runtime)?;
        self.ready_for_threads = Some(runtime.cpu.threads());
        Ok(())
    }

    /// Adds the step to `requests`, unless a run will have no need of it.
    fn prepare_step(&mut self, index: usize, requests: &mut Requests, runtime: &mut Runtime<'_>) -> Result<()> {
        let node = self.steps[index].node(self.definition(runtime.graph));
        (self.steps[index].binding, self.steps[index].deferred) = (Binding::default(), None);
        if node.inputs.iter().flatten().any(|&input| self.slots[input].sizing != Sizing::Static) {
            return self.defer(index, node, requests, runtime);
        }
        match self.prepare_operator(index, node, None, runtime) {
            Ok(()) => self.settle_step(index, node, requests, runtime),
            Err(rulite_kernels::Error::NeedsValue(_)) => self.defer(index, node, requests, runtime),
            Err(rulite_kernels::Error::Unsupported(_)) if !node.spelled_out.is_empty() => {
                self.spell_out(index, node, requests, runtime)
            }
            Err(cause) => Err(blame(self.subgraph, node, &self.slots, cause)),
        }
    }

    /// Leaves a step's preparation to the run.
    #[inline(never)]
    fn defer(&mut self, index: usize, node: &Node, requests: &mut Requests, runtime: &mut Runtime<'_>) -> Result<()> {
        self.steps[index].deferred.get_or_insert_default().forget();
        for &output in &node.outputs {
            let slot = &mut self.slots[output];
            slot.settle(Home::Heap);
            slot.sizing = if slot.keeps_shape { Sizing::Static } else { Sizing::Deferred };
        }
        requests.add(index, &[]);
        // Only the run can tell whether a fused kernel takes the shapes.
        self.spell_out(index, node, requests, runtime)
    }

    /// Prepares the nodes that a fused one stands for.
    #[inline(never)]
    fn spell_out(
        &mut self,
        index: usize,
        node: &Node,
        requests: &mut Requests,
        runtime: &mut Runtime<'_>,
    ) -> Result<()> {
        if self.steps[index].spelled_out.len() < node.spelled_out.len() {
            let parts = (0..node.spelled_out.len())
                .map(|part| Step::new(self.subgraph, (index, Some(part)), &self.slots, runtime));
            let (first, parts) = (self.steps.len(), parts.collect::<Result<Vec<_>>>()?);
            self.steps.extend(parts);
            self.steps[index].spelled_out = first..self.steps.len();
        }
        self.steps[index].spelled_out.clone().try_for_each(|part| self.prepare_step(part, requests, runtime))
    }

    /// Finds homes for the outputs of a step that has been prepared.
    #[inline(never)]
    fn settle_step(
        &mut self,
        index: usize,
        node: &Node,
        requests: &mut Requests,
        runtime: &mut Runtime<'_>,
    ) -> Result<()> {
        if !self.steps[index].spelled_out.is_empty() {
            let parts = node.spelled_out.iter().flat_map(|part| &part.outputs);
            parts.for_each(|&output| self.slots[output].home = Home::Nowhere);
        }
        self.adopt_plan(index, node, Sizing::Static, runtime)?;
        if self.plan.is_idle() {
            node.outputs.iter().for_each(|&output| self.slots[output].settle(Home::Arena(0..0)));
            return Ok(());
        }
        if self.fold(index, node, runtime) {
            return Ok(());
        }
        for &output in &node.outputs {
            let slot = &mut self.slots[output];
            slot.settle(if slot.sizing == Sizing::Static { Home::Pending } else { Home::Heap });
        }
        requests.add(index, &self.plan.sharing);
        Ok(())
    }

    /// Has an operator fill in `self.plan`. With `arguments`, a run is under way and it sees every input's values.
    pub(super) fn prepare_operator(
        &mut self,
        index: usize,
        node: &Node,
        arguments: Option<&[Argument<'_>]>,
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
        let view = PrepareNode::new(&inputs, &outputs, &intermediates, cpu, arithmetic, runtime, &mut self.plan);
        let result = view.prepare(&mut *self.steps[index].operator);
        self.prepare_lists = Lists { inputs: recycle(inputs), outputs: recycle(outputs) };
        result
    }

    /// Takes over what the operator declared. `sizing` is for the outputs whose shapes it fixed.
    #[inline(never)]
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
            if slot.keeps_shape {
                if declared.shape.as_ref() == Some(&slot.info.shape) {
                    continue;
                }
                let cause = format!("it must leave the variable that it writes in its shape, {}", slot.info.shape);
                return Err(blame(self.subgraph, node, &self.slots, rulite_kernels::Error::Invalid(cause)));
            }
            slot.sizing = match &declared.shape {
                Some(shape) if is_idle || slot.info.dtype.bits().is_some() => {
                    runtime.settings.limits.check_rank(output, shape)?;
                    slot.info.shape.clone_from(shape);
                    sizing
                }
                _ => Sizing::ByEval,
            };
        }
        self.check_growth(node, runtime)?;
        for &output in &node.outputs {
            if matches!(self.slots[output].home, Home::Variable) {
                self.slots[output].make_room(&mut self.memory)?;
            }
        }
        Ok(())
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
        let can_hold = |slot: &Slot| is_small(slot) && !slot.is_supplied() && !matches!(slot.home, Home::Variable);
        if !is_settled || !node.outputs.iter().all(|&output| can_hold(&self.slots[output])) {
            return false;
        }
        node.outputs.iter().for_each(|&output| self.slots[output].home = Home::Heap);
        let is_folded = self.eval(index, node, &mut [], runtime).is_ok();
        if is_folded {
            node.outputs.iter().for_each(|&output| self.slots[output].home = Home::Folded);
        }
        is_folded
    }
}

#[inline(never)]
fn prepare_input<'a>(slot: &'a Slot, arguments: Option<&'a [Argument<'_>]>, arena: &'a [u8]) -> PrepareInput<'a> {
    let known = match (&slot.home, arguments) {
        (Home::Constant(constant), _) => Known::Constant(constant),
        (Home::Variable, _) => Known::Variable,
        (Home::Folded, _) | (_, Some(_)) => {
            let view = slot.view(arguments.unwrap_or_default(), |range| arena.get(range.clone()));
            view.map_or(Known::Nothing, |view| Known::Value(view.bytes()))
        }
        (_, None) => Known::Nothing,
    };
    PrepareInput { info: &slot.info, known }
}

#[inline(never)]
fn span(subgraph: usize) -> tracing::span::EnteredSpan {
    tracing::debug_span!("prepare", subgraph).entered()
}
