//! Hands one operator its tensors.

use std::mem;

use rulite_graph::Node;
use rulite_kernels::EvalNode;
use rulite_kernels::internal::{EvalInput, EvalOutput};
use rulite_tensor::internal::{Lender, capacity, planned_view_mut, recycle};
use rulite_tensor::{Tensor, TensorView};

use super::{Frame, Home, Sizing, blame};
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
}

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
    #[inline]
    pub(super) fn eval(
        &mut self,
        index: usize,
        node: &Node,
        arguments: &[TensorView<'_>],
        runtime: &mut Runtime<'_>,
    ) -> Result<()> {
        let result = if self.steps[index].binding.is_all_arena {
            self.call_operator(index, node, arguments, runtime)
        } else {
            self.lend_heap_tensors(index, node)?;
            let result = self.call_operator(index, node, arguments, runtime);
            self.return_heap_tensors();
            self.check_limits(node, runtime)?;
            result
        };
        result.map_err(|cause| blame(self.subgraph, node, &self.slots, cause))
    }

    fn lend_heap_tensors(&mut self, index: usize, node: &Node) -> Result<()> {
        let step = &self.steps[index];
        if !step.binding.has_arena_scratch {
            self.memory.resize_buffer(&mut self.heap_scratch, step.scratch_bytes)?;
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

    fn call_operator(
        &mut self,
        index: usize,
        node: &Node,
        arguments: &[TensorView<'_>],
        runtime: &mut Runtime<'_>,
    ) -> rulite_kernels::Result<()> {
        let (step, slots, lists) = (&mut self.steps[index], &self.slots[..], &mut self.eval_lists);
        let mut outputs: Vec<EvalOutput<'_>> = recycle(mem::take(&mut lists.outputs));
        outputs.resize_with(node.outputs.len(), || EvalOutput::Taken);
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
        inputs.resize_with(node.inputs.len(), || EvalInput::Omitted);
        for (input, &tensor) in inputs.iter_mut().zip(&node.inputs) {
            let Some(slot) = tensor.map(|tensor| &slots[tensor]) else { continue };
            let view = slot.view(|position| arguments.get(position).copied(), |range| readable.read(range));
            *input = view.map_or(EvalInput::InfoOnly(&slot.info), EvalInput::Shared);
        }
        for &(input, output) in &step.binding.in_place {
            if let EvalInput::InfoOnly(info) = inputs[input] {
                inputs[input] = EvalInput::InPlace(info, output);
            }
        }
        for Lent { end, index, tensor, .. } in &mut lists.lent {
            match (*end, slots[*index].sizing) {
                (End::Input(position), _) => inputs[position] = EvalInput::Variable(tensor.view_mut()),
                (End::Output(position), Sizing::ByEval) => outputs[position] = EvalOutput::Dynamic(tensor),
                (End::Output(position), _) => outputs[position] = EvalOutput::Planned(tensor.view_mut()),
            }
        }

        let (cpu, memory_limit) = (runtime.cpu, runtime.settings.limits.memory());
        let mut view = EvalNode::new(inputs, outputs, scratch, cpu, runtime);
        view.limit_memory(self.memory.total(), memory_limit);
        let result = step.operator.eval(&mut view);
        let (inputs, outputs) = view.into_lists();
        (lists.inputs, lists.outputs, lists.gaps) = (recycle(inputs), recycle(outputs), recycle(gaps));
        result
    }
}
