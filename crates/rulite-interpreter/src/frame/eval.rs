//! Hands one operator its tensors.

use std::mem;

use rulite_graph::Node;
use rulite_kernels::EvalNode;
use rulite_kernels::internal::{Argument, EvalInput, EvalOutput};
use rulite_tensor::Tensor;
use rulite_tensor::internal::{Lender, capacity, planned_view_mut, recycle};

use super::{Frame, Home, InArgument, Sizing, Slot, StepId, blame};
use crate::Result;
use crate::engine::Runtime;

/// The memory of the lists that a step needs, so that it allocates none.
#[derive(Default)]
pub(super) struct Lists {
    inputs: Vec<EvalInput<'static>>,
    outputs: Vec<EvalOutput<'static>>,
    gaps: Vec<(usize, &'static [u8])>,
    /// The tensors outside the arena that the step writes, out of their slots so that the others can be read meanwhile.
    lent: Vec<Lent>,
    updated: Vec<Updated<'static>>,
}

/// An argument that a step writes, out of its list for the same reason.
pub(super) type Updated<'a> = (InArgument, Argument<'a>);

struct Lent {
    end: End,
    index: usize,
    /// Before the step.
    capacity: usize,
    tensor: Box<Tensor>,
}

/// A position among a node's inputs or outputs.
#[derive(Clone, Copy)]
enum End {
    Input(usize),
    Output(usize),
}

impl Frame {
    /// Runs a step, wherever its tensors are.
    #[inline(always)]
    pub(super) fn eval(
        &mut self,
        index: StepId,
        node: &Node,
        arguments: &mut [Argument<'_>],
        runtime: &mut Runtime<'_>,
    ) -> Result<()> {
        let is_plain = self.steps[index].binding.is_plain;
        let mut updated = if is_plain { Vec::new() } else { self.lend(index, node, arguments)? };
        let result = self.call_operator(index, node, arguments, &mut updated, runtime);
        if is_plain && result.is_ok() {
            return Ok(());
        }
        self.take_back(node, arguments, updated);
        self.check_step(index, node, result, arguments, runtime)
    }

    /// Takes what a step writes outside the arena out of its place.
    #[inline(never)]
    fn lend<'a>(&mut self, index: StepId, node: &Node, arguments: &mut [Argument<'a>]) -> Result<Vec<Updated<'a>>> {
        let mut updated: Vec<Updated<'a>> = recycle(mem::take(&mut self.eval_lists.updated));
        for &it in &self.steps[index].binding.updates {
            let (old, new) = (node.input(it.update.argument), node.outputs[it.update.result]);
            let fits = match (self.slots[new].sizing, &arguments[it.argument]) {
                (Sizing::ByEval, argument) => matches!(argument, Argument::Growing(_)),
                (Sizing::Static, _) => true,
                (Sizing::Deferred, _) => {
                    old.is_some_and(|old| self.slots[old].info.shape == self.slots[new].info.shape)
                }
            };
            if fits {
                updated.push((it, mem::replace(&mut arguments[it.argument], Argument::Away)));
            } else {
                self.slots[new].make_room(&mut self.memory)?;
            }
        }
        self.lend_heap_tensors(index, node)?;
        Ok(updated)
    }

    #[inline(never)]
    fn take_back<'a>(&mut self, node: &Node, arguments: &mut [Argument<'a>], mut updated: Vec<Updated<'a>>) {
        self.return_heap_tensors();
        for (it, argument) in updated.drain(..) {
            let slot = &mut self.slots[node.outputs[it.update.result]];
            if let (Sizing::ByEval, Argument::Growing(tensor)) = (slot.sizing, &argument) {
                slot.info.shape.clone_from(tensor.shape());
            }
            arguments[it.argument] = argument;
        }
        self.eval_lists.updated = recycle(updated);
    }

    #[inline(never)]
    fn check_step(
        &mut self,
        index: StepId,
        node: &Node,
        result: Result<(), Box<rulite_kernels::Error>>,
        arguments: &mut [Argument<'_>],
        runtime: &Runtime<'_>,
    ) -> Result<()> {
        let checked = self.check_limits(node, runtime);
        let result = checked.and(result.map_err(|cause| blame(self.subgraph, node, &self.slots, *cause)));
        // Without arguments, this only frees.
        let copied = self.copy_updates(index, node, if result.is_ok() { arguments } else { &mut [] });
        result.and(copied)
    }

    /// Moves the updates that had to be made beside their arguments, for having other shapes, to those.
    pub(super) fn copy_updates(&mut self, index: StepId, node: &Node, arguments: &mut [Argument<'_>]) -> Result<()> {
        let mut result = Ok(());
        for it in &self.steps[index].binding.updates {
            if let Some(mut own) = self.slots[node.outputs[it.update.result]].own.take() {
                result = result.and(arguments.get_mut(it.argument).map_or(Ok(()), |it| it.assign(own.view())));
                self.memory.free(&mut own);
            }
        }
        result.map_err(|cause| blame(self.subgraph, node, &self.slots, cause))
    }

    fn lend_heap_tensors(&mut self, index: StepId, node: &Node) -> Result<()> {
        let step = &self.steps[index];
        if !step.binding.has_arena_scratch {
            self.memory.resize_buffer(&mut self.heap_scratch, step.plan.scratch_bytes)?;
        }
        for &output in &node.outputs {
            if matches!(self.slots[output].home, Home::Heap) {
                self.slots[output].make_room(&mut self.memory)?;
            }
        }
        let outputs = node.outputs.iter().enumerate().map(|(position, &output)| (End::Output(position), output));
        let variables =
            step.variables.iter().filter_map(|&position| Some((End::Input(position), node.inputs[position]?)));
        for (end, index) in outputs.chain(variables) {
            if let Some(tensor) = self.slots[index].own.take() {
                self.eval_lists.lent.push(Lent { end, index, capacity: capacity(&tensor), tensor });
            }
        }
        Ok(())
    }

    fn return_heap_tensors(&mut self) {
        for Lent { index, capacity: before, tensor, .. } in self.eval_lists.lent.drain(..) {
            self.memory.note(before, capacity(&tensor));
            let slot = &mut self.slots[index];
            slot.info.shape.clone_from(tensor.shape());
            slot.own = Some(tensor);
        }
    }

    /// Checks the outputs that an operator was free to size, or even to replace.
    fn check_limits(&mut self, node: &Node, runtime: &Runtime<'_>) -> Result<()> {
        for &output in &node.outputs {
            let slot = &mut self.slots[output];
            let Some(own) = slot.own.as_deref_mut().filter(|_| slot.sizing == Sizing::ByEval) else { continue };
            let (actual, requested) = (slot.info.dtype, own.dtype());
            let checked = if actual == requested {
                runtime.settings.limits.check_rank(output, own.shape()).and_then(|()| self.memory.admit(0))
            } else {
                Err(rulite_tensor::Error::WrongType { actual, requested }.into())
            };
            if checked.is_err() {
                self.memory.free(own);
                slot.own = None;
                return checked;
            }
        }
        Ok(())
    }

    /// The error is boxed to spare the stack.
    #[inline(never)]
    fn call_operator(
        &mut self,
        index: StepId,
        node: &Node,
        arguments: &[Argument<'_>],
        updated: &mut [Updated<'_>],
        runtime: &mut Runtime<'_>,
    ) -> Result<(), Box<rulite_kernels::Error>> {
        let (step, slots, lists) = (&mut self.steps[index], &self.slots[..], &mut self.eval_lists);
        let mut outputs: Vec<EvalOutput<'_>> = recycle(mem::take(&mut lists.outputs));
        node.outputs.iter().for_each(|_| outputs.push(EvalOutput::Taken));
        let mut scratch: &mut [u8] = if step.binding.has_arena_scratch { &mut [] } else { &mut self.heap_scratch };
        let mut gaps = mem::take(&mut lists.gaps);
        let mut lender = Lender::new(&mut self.arena, &mut gaps);
        for (range, output) in &step.binding.writes {
            match (lender.write(range), *output) {
                (Some(bytes), Some(position)) => {
                    outputs[position] =
                        EvalOutput::Planned(planned_view_mut(&slots[node.outputs[position]].info, bytes));
                }
                (Some(bytes), None) => scratch = bytes,
                (None, _) => {}
            }
        }
        let readable = lender.finish();

        let mut inputs: Vec<EvalInput<'_>> = recycle(mem::take(&mut lists.inputs));
        for &tensor in &node.inputs {
            inputs.push(tensor.map_or(EvalInput::Omitted, |tensor| {
                let view = slots[tensor].view(arguments, |range| readable.read(range));
                view.map_or(EvalInput::InfoOnly(&slots[tensor].info), EvalInput::Shared)
            }));
        }
        lists.gaps = recycle(gaps);
        for &(input, output) in &step.binding.in_place {
            if let EvalInput::InfoOnly(info) = inputs[input] {
                inputs[input] = EvalInput::InPlace(info, output);
            }
        }
        if !step.binding.is_plain {
            add_loans(node, slots, &mut lists.lent, updated, &mut inputs, &mut outputs);
        }

        let (cpu, memory_limit) = (runtime.cpu, runtime.settings.limits.memory());
        let mut view = EvalNode::new(inputs, outputs, scratch, cpu, runtime);
        view.limit_memory(self.memory.total(), memory_limit);
        step.operator.eval(&mut view)?;
        let (inputs, outputs) = view.into_lists();
        (lists.inputs, lists.outputs) = (recycle(inputs), recycle(outputs));
        Ok(())
    }
}

#[inline(never)]
fn add_loans<'a>(
    node: &Node,
    slots: &'a [Slot],
    lent: &'a mut [Lent],
    updated: &'a mut [Updated<'_>],
    inputs: &mut [EvalInput<'a>],
    outputs: &mut [EvalOutput<'a>],
) {
    for Lent { end, index, tensor, .. } in lent {
        match (*end, slots[*index].sizing) {
            (End::Input(position), _) => inputs[position] = EvalInput::Variable(tensor.view_mut()),
            (End::Output(position), Sizing::ByEval) => outputs[position] = EvalOutput::Dynamic(tensor),
            (End::Output(position), _) => outputs[position] = EvalOutput::Planned(tensor.view_mut()),
        }
    }
    for (InArgument { update, .. }, argument) in updated {
        let slot = &slots[node.outputs[update.result]];
        let planned = |bytes| EvalOutput::Planned(planned_view_mut(&slot.info, bytes));
        outputs[update.result] = match argument {
            Argument::Growing(tensor) => match slot.sizing {
                Sizing::ByEval => EvalOutput::Dynamic(tensor),
                _ => planned(tensor.view_mut().into_bytes()),
            },
            Argument::Fixed(view) => planned(view.reborrow().into_bytes()),
            Argument::Shared(_) | Argument::Away => continue,
        };
        if let EvalInput::InfoOnly(info) = inputs[update.argument] {
            inputs[update.argument] = EvalInput::InPlace(info, update.result);
        }
    }
}
