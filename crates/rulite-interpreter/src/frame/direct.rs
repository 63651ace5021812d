//! The short way to call most operators: all that can be settled about a step's tensors is, when it is laid out.

use std::ops::Range;

use rulite_graph::Node;
use rulite_kernels::internal::{Argument, EvalInput, EvalOutput};
use rulite_kernels::{EvalNode, Operator};
use rulite_tensor::internal::{planned_view, planned_view_mut};

use super::{Binding, Frame, Home, Slot, blame};
use crate::engine::Runtime;

/// A step's list of inputs lies on the stack, in one of these two lengths. Only the short one suits recursion.
const FEW_INPUTS: usize = 4;
const MOST_INPUTS: usize = 24;

/// A plain step that writes an output and scratch, or two outputs. Those cut the arena in five: three parts for it to read.
pub(super) struct Direct {
    outputs: [Option<usize>; 2],
    /// Those of the first four parts.
    lens: [usize; 4],
    /// Whether the scratch, or the second output, lies before the first output.
    is_scratch_first: bool,
    inputs: Box<[Source]>,
}

enum Source {
    Omitted,
    /// A tensor, in a range of one of the parts that are read.
    Arena(usize, usize, Range<usize>),
    /// A tensor, and the position of the output that holds it.
    InPlace(usize, usize),
    Elsewhere(usize),
}

impl Direct {
    pub(super) fn of(node: &Node, binding: &Binding, slots: &[Slot]) -> Option<Self> {
        let fits = (node.inputs.len() <= FEW_INPUTS && node.outputs.len() <= 1)
            || (node.inputs.len() <= MOST_INPUTS && node.callees().is_empty());
        (binding.is_plain && node.outputs.len().max(binding.writes.len()) <= 2 && fits).then_some(())?;
        let written = |end| binding.writes.iter().find(|(_, other)| *other == end).map_or(0..0, |(it, _)| it.clone());
        let (output, scratch) = (written(Some(0)), written((node.outputs.len() == 2).then_some(1)));
        let is_scratch_first = scratch.end <= output.start;
        let (low, high) = if is_scratch_first { (scratch, output) } else { (output, scratch) };
        let parts = [0..low.start, low.end..high.start, high.end..usize::MAX];
        let source = |(position, &input): (usize, &Option<usize>)| {
            let Some(tensor) = input else { return Some(Source::Omitted) };
            if let Some(&(_, output)) = binding.in_place.iter().find(|&&(input, _)| input == position) {
                return Some(Source::InPlace(tensor, output));
            }
            match &slots[tensor].home {
                Home::Arena(range) if !range.is_empty() => {
                    let part = parts.iter().position(|part| part.start <= range.start && range.end <= part.end)?;
                    Some(Source::Arena(tensor, part, range.start - parts[part].start..range.end - parts[part].start))
                }
                _ => Some(Source::Elsewhere(tensor)),
            }
        };
        Some(Self {
            outputs: [0, 1].map(|position| node.outputs.get(position).copied()),
            lens: [low.start, low.len(), high.start.checked_sub(low.end)?, high.len()],
            is_scratch_first,
            inputs: node.inputs.iter().enumerate().map(source).collect::<Option<_>>()?,
        })
    }

    #[inline(never)]
    fn call_with_many(
        &self,
        operator: &mut dyn Operator,
        memory: (&[Slot], &mut [u8]),
        arguments: &[Argument<'_>],
        runtime: &mut Runtime<'_>,
    ) -> Result<(), Box<rulite_kernels::Error>> {
        self.call::<MOST_INPUTS>(operator, memory, arguments, runtime)
    }

    /// The arena is the one that it was laid out in, and it has at most `INPUTS` inputs.
    #[inline(always)]
    fn call<const INPUTS: usize>(
        &self,
        operator: &mut dyn Operator,
        (slots, arena): (&[Slot], &mut [u8]),
        arguments: &[Argument<'_>],
        runtime: &mut Runtime<'_>,
    ) -> Result<(), Box<rulite_kernels::Error>> {
        let (before, rest) = arena.split_at_mut(self.lens[0]);
        let (low, rest) = rest.split_at_mut(self.lens[1]);
        let (between, rest) = rest.split_at_mut(self.lens[2]);
        let (high, after) = rest.split_at_mut(self.lens[3]);
        let (scratch, output) = if self.is_scratch_first { (low, high) } else { (high, low) };
        let parts: [&[u8]; 3] = [before, between, after];

        let mut inputs = [const { EvalInput::Omitted }; INPUTS];
        let inputs = &mut inputs[..self.inputs.len()];
        for (input, source) in inputs.iter_mut().zip(&self.inputs) {
            match *source {
                Source::Arena(tensor, part, ref range) => {
                    *input = EvalInput::Shared(planned_view(&slots[tensor].info, &parts[part][range.clone()]));
                }
                Source::InPlace(tensor, output) => *input = EvalInput::InPlace(&slots[tensor].info, output),
                Source::Elsewhere(tensor) => {
                    let view = slots[tensor].view(arguments, |_| None);
                    *input = view.map_or(EvalInput::InfoOnly(&slots[tensor].info), EvalInput::Shared);
                }
                Source::Omitted => {}
            }
        }
        let planned = |tensor: usize, bytes| EvalOutput::Planned(planned_view_mut(&slots[tensor].info, bytes));
        if let (MOST_INPUTS, [Some(first), Some(second)]) = (INPUTS, self.outputs) {
            let outputs = &mut [planned(first, output), planned(second, scratch)];
            return Ok(operator.eval(&mut EvalNode::of_slices(inputs, outputs, &mut [], runtime.cpu, runtime))?);
        }
        let mut output = self.outputs[0].map(|tensor| planned(tensor, output));
        Ok(operator.eval(&mut EvalNode::of_slices(inputs, output.as_mut_slice(), scratch, runtime.cpu, runtime))?)
    }
}

impl Frame {
    /// Takes the steps from this place in the schedule on for as long as they are direct, and returns the next place.
    #[inline(never)]
    pub(super) fn run_direct(
        &mut self,
        first: usize,
        arguments: &[Argument<'_>],
        runtime: &mut Runtime<'_>,
    ) -> crate::Result<usize> {
        let (slots, arena, mut position) = (&self.slots[..], &mut self.arena[..], first);
        for (direct, &index) in self.direct[first..].iter().zip(&self.schedule[first..]) {
            let Some(direct) = direct else { break };
            runtime.state.interrupt.check(&mut runtime.watch)?;
            let operator = &mut *self.steps[index].operator;
            let result = match (direct.inputs.len(), direct.outputs[1]) {
                (..=FEW_INPUTS, None) => direct.call::<FEW_INPUTS>(operator, (slots, arena), arguments, runtime),
                _ => direct.call_with_many(operator, (slots, arena), arguments, runtime),
            };
            if let Err(cause) = result {
                return Err(self.blame_step(position, cause, runtime));
            }
            position += 1;
        }
        Ok(position)
    }

    #[cold]
    #[inline(never)]
    #[expect(clippy::boxed_local, reason = "unboxing it would take the caller's stack")]
    fn blame_step(&self, position: usize, cause: Box<rulite_kernels::Error>, runtime: &Runtime<'_>) -> crate::Error {
        let node = self.node(self.schedule[position], runtime.graph);
        blame(self.subgraph, node, &self.slots, *cause)
    }
}
