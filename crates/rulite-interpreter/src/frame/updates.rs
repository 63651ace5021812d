//! Results that take the place of arguments: a loop's carried values, and linked state.
//!
//! If only updating operators and reshapes lie between the two, and each old value is dead once the next is made, then
//! all of them lie in the argument's memory. Any other result is copied there when the run ends.

use std::collections::HashMap;

use rulite_graph::internal::{Evaluate, Graph};
use rulite_kernels::internal::{Argument, Evaluator, Update, updates};
use rulite_tensor::internal::{Sharing, capacity};
use rulite_tensor::{DType, Tensor, TensorView};

use super::{Frame, Home, Sizing};
use crate::Error;
use crate::engine::Runtime;

#[derive(Default)]
pub(super) struct Updates {
    /// What the frame is prepared for.
    pub(super) asked: Vec<Update>,
    /// The other results: positions and tensors.
    returned: Vec<(usize, usize)>,
    /// The updates that are not made in place: arguments and tensors.
    copied: Vec<(usize, usize)>,
    /// For each of those, a copy of the result if that is itself an argument, which another might overwrite first.
    staged: Vec<Option<Tensor>>,
}

/// An update that a step makes in the memory of one of the frame's arguments.
#[derive(Clone, Copy)]
pub(super) struct InArgument {
    /// Among the step's inputs and outputs.
    pub(super) update: Update,
    pub(super) argument: usize,
}

/// Who writes and reads each tensor. Times are positions in the schedule.
struct Flow {
    /// A time and a position among the outputs.
    producers: Vec<Option<(usize, usize)>>,
    /// The tensor that it may become a view of, or itself.
    bases: Vec<usize>,
    /// Of a base, through any of its views.
    last_reads: Vec<usize>,
    /// By time, for the steps that have been looked at.
    updates: HashMap<usize, Vec<Update>>,
}

/// One step on the way from an argument to a result.
struct Hop {
    time: usize,
    output: usize,
    /// `None` for a reshape.
    update: Option<Update>,
}

impl Frame {
    /// Puts what can be in the arguments' memory, and drops the reshapes on the way from the schedule.
    #[inline(never)]
    pub(super) fn place_updates(&mut self, runtime: &Runtime<'_>) {
        let definition = self.definition(runtime.graph);
        let mut returned = Vec::from_iter(definition.outputs.iter().copied().enumerate().map(Some));
        self.updates.staged.drain(..).flatten().for_each(|mut tensor| self.memory.free(&mut tensor));
        self.updates.copied.clear();
        if !self.updates.asked.is_empty() {
            let (mut flow, mut is_dropped) = (self.flow(runtime.graph), vec![false; self.schedule.len()]);
            for Update { argument, result } in self.updates.asked.clone() {
                let (old, new) = (definition.inputs[argument], definition.outputs[result]);
                returned[result] = None;
                let Some(hops) = self.way(old, new, &mut flow, runtime) else {
                    self.updates.copied.push((argument, new));
                    continue;
                };
                for Hop { time, output, update } in hops {
                    self.slots[output].home = Home::Argument(argument, None);
                    self.slots[output].own.take().iter_mut().for_each(|own| self.memory.free(own));
                    match update {
                        Some(update) => {
                            self.steps[self.schedule[time]].binding.updates.push(InArgument { update, argument })
                        }
                        None => is_dropped[time] = true,
                    }
                }
            }
            let mut is_dropped = is_dropped.into_iter();
            self.schedule.retain(|_| is_dropped.next() == Some(false));
        }
        self.updates.staged.resize(self.updates.copied.len(), None);
        self.updates.returned = returned.into_iter().flatten().collect();
    }

    fn flow(&self, graph: &Graph) -> Flow {
        let count = self.slots.len();
        let (mut producers, mut bases, mut last_reads) = (vec![None; count], Vec::from_iter(0..count), vec![0; count]);
        for (time, &index) in self.schedule.iter().enumerate() {
            let node = self.node(index, graph);
            node.inputs.iter().flatten().for_each(|&input| last_reads[bases[input]] = time);
            node.outputs.iter().enumerate().for_each(|(position, &output)| producers[output] = Some((time, position)));
            for &(position, sharing) in &self.steps[index].plan.sharing {
                // The planner makes no kept tensor a view of an argument.
                if let Sharing::View { input, .. } = sharing
                    && let Some(input) = node.input(input)
                    && !self.slots[node.outputs[position]].is_kept
                {
                    bases[node.outputs[position]] = bases[input];
                }
            }
        }
        Flow { producers, bases, last_reads, updates: HashMap::new() }
    }

    /// The steps that make `new` out of `old` in the same memory, if there are such.
    fn way(&self, old: usize, new: usize, flow: &mut Flow, runtime: &Runtime<'_>) -> Option<Vec<Hop>> {
        let evaluator = Evaluator::new(runtime.settings.registry(), runtime.cpu, runtime.settings.arithmetic);
        let (mut hops, mut output) = (Vec::new(), new);
        while output != old {
            let ((time, result), slot) = (flow.producers[output]?, &self.slots[output]);
            (matches!(slot.home, Home::Pending | Home::Heap) && slot.info.dtype != DType::String).then_some(())?;
            let (node, plan) = (self.node(self.schedule[time], runtime.graph), &self.steps[self.schedule[time]].plan);
            let is_reshape =
                node.outputs.len() == 1 && plan.sharing.contains(&(0, Sharing::View { input: 0, offset: 0 }));
            let (input, update) = if is_reshape {
                (node.input(0).filter(|&input| self.slots[input].bytes() == slot.bytes())?, None)
            } else {
                let find = || if evaluator.is_own(node) { updates(node, runtime) } else { Vec::new() };
                let update = *flow.updates.entry(time).or_insert_with(find).iter().find(|it| it.result == result)?;
                let input = node.input(update.argument)?;
                let readers = node.inputs.iter().flatten().filter(|&&other| flow.bases[other] == flow.bases[input]);
                let fits = slot.sizing != Sizing::Static || slot.info.shape == self.slots[input].info.shape;
                (fits && flow.last_reads[flow.bases[input]] == time && readers.count() == 1).then_some(())?;
                (input, Some(update))
            };
            (self.slots[input].info.dtype == slot.info.dtype && !self.slots[input].is_kept).then_some(())?;
            hops.push(Hop { time, output, update });
            output = input;
        }
        // A reshape does not run, so it cannot give the argument another shape.
        let (old, new) = (&self.slots[old], &self.slots[new]);
        let is_steady = new.sizing == Sizing::Static && new.info.shape == old.info.shape;
        let suits =
            matches!(old.home, Home::Argument(..)) && (is_steady || hops.iter().all(|hop| hop.update.is_some()));
        suits.then_some(hops)
    }

    /// Shows `receive` the results that update nothing.
    #[inline(never)]
    pub(crate) fn show_results(
        &self,
        arguments: &[Argument<'_>],
        receive: &mut dyn FnMut(usize, TensorView<'_>) -> rulite_kernels::Result<()>,
    ) -> rulite_kernels::Result<()> {
        self.updates.returned.iter().try_for_each(|&(position, tensor)| {
            receive(position, self.view(tensor, arguments).ok_or_else(|| Error::NotKept(tensor).nested())?)
        })
    }

    /// Ends a run by copying the results that were not made in place to their arguments.
    #[inline(never)]
    pub(crate) fn finish_updates(&mut self, arguments: &mut [Argument<'_>]) -> rulite_kernels::Result<()> {
        let (Updates { copied, staged, .. }, account) = (&mut self.updates, &mut self.memory.account);
        let gone = |tensor| Error::NotKept(tensor).nested();
        for (&(_, tensor), staged) in copied.iter().zip(&mut *staged) {
            let slot = &self.slots[tensor];
            if matches!(slot.home, Home::Argument(..)) {
                let copy = staged.get_or_insert_with(|| Tensor::empty(slot.info.dtype, slot.info.quantization.clone()));
                account.assign(copy, slot.view(arguments, |_| None).ok_or_else(|| gone(tensor))?)?;
            }
        }
        let mut growth = 0usize;
        for (&(argument, tensor), staged) in copied.iter().zip(&*staged) {
            let computed = || self.slots[tensor].view(&[], |range| self.arena.get(range.clone()));
            let value = staged.as_ref().map(Tensor::view).or_else(computed).ok_or_else(|| gone(tensor))?;
            if let Argument::Growing(old) = &arguments[argument]
                && value.bytes().len() > capacity(old)
            {
                growth = growth.saturating_add(value.bytes().len() - capacity(old));
                account.admit(growth)?;
            }
            arguments[argument].assign(value)?;
        }
        Ok(())
    }
}
