//! Settles the shapes that do not depend on data, and evaluates the small nodes that decide them. It packs no weights and
//! makes no arena.

use rulite_graph::{Node, TensorDef};
use rulite_kernels::internal::{Argument, Known, NodePlan, OutputPlan, PrepareInput};
use rulite_kernels::{Operator, PrepareNode};
use rulite_tensor::internal::recycle;

use super::{Binding, Frame, Home, Place, Sizing, Slot, Step, StepId, blame, describe};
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

/// [`PrepareNode::prepare`] or [`PrepareNode::commit`].
type Phase = for<'a> fn(&mut PrepareNode<'a>, &mut dyn Operator) -> rulite_kernels::Result<()>;

impl Frame {
    /// Infers a step's shapes, and adds it to the schedule unless a run will have no need of it.
    pub(super) fn infer(&mut self, index: StepId, node: &Node, runtime: &mut Runtime<'_>) -> Result<()> {
        (self.steps[index].binding, self.steps[index].deferred) = (Binding::default(), None);
        if node.inputs.iter().flatten().any(|&input| self.slots[input].sizing != Sizing::Static) {
            return self.defer(index, node, runtime);
        }
        match self.prepare_operator(index, node, None, runtime) {
            Ok(()) => self.settle_step(index, node, runtime),
            Err(rulite_kernels::Error::NeedsValue(_)) => self.defer(index, node, runtime),
            Err(rulite_kernels::Error::Unsupported(_)) if !node.spelled_out.is_empty() => {
                self.spell_out(index, node, runtime)
            }
            Err(cause) => Err(blame(self.subgraph, node, &self.slots, cause)),
        }
    }

    /// Leaves a step's preparation to the run.
    #[inline(never)]
    fn defer(&mut self, index: StepId, node: &Node, runtime: &mut Runtime<'_>) -> Result<()> {
        (self.steps[index].deferred, self.steps[index].plan) = (Some(Box::default()), NodePlan::default());
        for &output in &node.outputs {
            let slot = &mut self.slots[output];
            slot.settle(Home::Heap);
            slot.sizing = if slot.keeps_shape { Sizing::Static } else { Sizing::Deferred };
        }
        self.schedule.push(index);
        // Only the run can tell whether a fused kernel takes the shapes.
        self.spell_out(index, node, runtime)
    }

    /// Infers the nodes that a fused one stands for.
    #[inline(never)]
    fn spell_out(&mut self, index: StepId, node: &Node, runtime: &mut Runtime<'_>) -> Result<()> {
        let Place::Node(fused) = self.steps[index].place else { return Ok(()) };
        for (part, node) in node.spelled_out.iter().enumerate() {
            let step = self.steps.push(Step::new(self.subgraph, Place::Part { fused, part }, &self.slots, runtime)?);
            self.infer(step, node, runtime)?;
        }
        Ok(())
    }

    /// Finds homes for the outputs of a step that has been prepared.
    #[inline(never)]
    fn settle_step(&mut self, index: StepId, node: &Node, runtime: &mut Runtime<'_>) -> Result<()> {
        let between = node.spelled_out.iter().flat_map(|part| &part.outputs);
        between.for_each(|&output| self.slots[output].settle(Home::Nowhere));
        self.adopt_shapes(index, node, Sizing::Static, runtime)?;
        if self.steps[index].plan.is_idle() {
            node.outputs.iter().for_each(|&output| self.slots[output].settle(Home::Arena(0..0)));
        } else if !self.fold(index, node, runtime) {
            for &output in &node.outputs {
                let slot = &mut self.slots[output];
                slot.settle(if slot.sizing == Sizing::Static { Home::Pending } else { Home::Heap });
            }
            self.schedule.push(index);
        }
        Ok(())
    }

    /// Has an operator fill in its plan. With `arguments`, a run is under way and it sees every input's values.
    pub(super) fn prepare_operator(
        &mut self,
        index: StepId,
        node: &Node,
        arguments: Option<&[Argument<'_>]>,
        runtime: &mut Runtime<'_>,
    ) -> rulite_kernels::Result<()> {
        self.consult(index, node, arguments, runtime, |node, operator| node.prepare(operator))
    }

    /// Makes a prepared operator ready to run.
    #[inline(never)]
    pub(super) fn commit(
        &mut self,
        index: StepId,
        node: &Node,
        arguments: Option<&[Argument<'_>]>,
        runtime: &mut Runtime<'_>,
    ) -> Result<()> {
        let committed = self.consult(index, node, arguments, runtime, |node, operator| node.commit(operator));
        committed.map_err(|cause| blame(self.subgraph, node, &self.slots, cause))?;
        self.steps[index].plan.sharing.sort_by_key(|&(output, _)| output);
        self.check_growth(index, node, runtime)
    }

    fn consult(
        &mut self,
        index: StepId,
        node: &Node,
        arguments: Option<&[Argument<'_>]>,
        runtime: &mut Runtime<'_>,
        phase: Phase,
    ) -> rulite_kernels::Result<()> {
        let tensors = &self.definition(runtime.graph).tensors;
        let tensor = |index: usize| tensors.get(index).unwrap_or_else(|| &self.made.tensors[index - tensors.len()]);
        let mut inputs = std::mem::take(&mut self.prepare_lists.inputs);
        inputs
            .extend(node.inputs.iter().map(|&input| Some(prepare_input(&self.slots[input?], arguments, &self.arena))));
        let mut outputs = std::mem::take(&mut self.prepare_lists.outputs);
        outputs.extend(node.outputs.iter().map(|&output| tensor(output)));
        let intermediates = Vec::from_iter(node.intermediates.iter().map(|&index| &tensors[index].info));

        let (Step { operator, plan, .. }, cpu) = (&mut self.steps[index], runtime.cpu);
        let mut view =
            PrepareNode::new(&inputs, &outputs, &intermediates, cpu, runtime.settings.arithmetic, runtime, plan);
        let result = phase(&mut view, &mut **operator);
        self.prepare_lists = Lists { inputs: recycle(inputs), outputs: recycle(outputs) };
        result
    }

    /// Takes over the shapes that the operator declared. `sizing` is for the outputs whose shapes it fixed.
    #[inline(never)]
    pub(super) fn adopt_shapes(
        &mut self,
        index: StepId,
        node: &Node,
        sizing: Sizing,
        runtime: &Runtime<'_>,
    ) -> Result<()> {
        let plan = &self.steps[index].plan;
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
        self.check_growth(index, node, runtime)?;
        for &output in &node.outputs {
            if matches!(self.slots[output].home, Home::Variable) {
                self.slots[output].make_room(&mut self.memory)?;
            }
        }
        Ok(())
    }

    pub(super) fn check_growth(&self, index: StepId, node: &Node, runtime: &Runtime<'_>) -> Result<()> {
        let bytes = |(&output, declared): (&usize, &OutputPlan)| {
            let (slot, elements) = (&self.slots[output], declared.shape.as_ref().map_or(0, |shape| shape.elements()));
            // Of strings only the count is known, and each is moved as a slice.
            if slot.sizing == Sizing::ByEval { elements.saturating_mul(size_of::<&[u8]>()) } else { slot.bytes() }
        };
        let outputs = node.outputs.iter().zip(&self.steps[index].plan.outputs);
        let needed = outputs.map(bytes).fold(self.steps[index].plan.scratch_bytes, usize::saturating_add);
        let (limits, given) = (&runtime.settings.limits, &runtime.state.given);
        if limits.admits_step(needed, given, runtime.graph) {
            return Ok(());
        }
        let node = Box::new(describe(self.subgraph, node, &self.slots));
        Err(Error::GrowthLimit { node, needed, given: given.bytes(runtime.graph), limit: limits.growth() })
    }

    /// Evaluates a small node now, if its result is the same in every run. If that fails, a run will say why.
    fn fold(&mut self, index: StepId, node: &Node, runtime: &mut Runtime<'_>) -> bool {
        let is_small = |slot: &Slot| slot.sizing == Sizing::Static && slot.bytes() <= FOLDED_BYTES;
        let is_known = |slot: &Slot| matches!(slot.home, Home::Constant(_) | Home::Folded) && is_small(slot);
        let inputs_are_known = || node.inputs.iter().flatten().all(|&input| is_known(&self.slots[input]));
        let is_settled = self.steps[index].plan.reads_only_shapes || (self.steps[index].is_pure && inputs_are_known());
        // The caller may overwrite memory that it supplied.
        let can_hold = |slot: &Slot| is_small(slot) && !slot.is_supplied() && !matches!(slot.home, Home::Variable);
        if !is_settled || !node.outputs.iter().all(|&output| can_hold(&self.slots[output])) {
            return false;
        }
        node.outputs.iter().for_each(|&output| self.slots[output].home = Home::Heap);
        let is_folded =
            self.commit(index, node, None, runtime).is_ok() && self.eval(index, node, &mut [], runtime).is_ok();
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
