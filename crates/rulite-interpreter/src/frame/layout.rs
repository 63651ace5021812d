//! Turns the memory plan into homes for tensors, bindings for steps, and the final schedule.

use std::mem;

use rulite_graph::internal::Graph;
use rulite_tensor::internal::{Placement, Role, StepLayout, StepRequest, TensorRequest, plan};

use super::direct::Direct;
use super::{Binding, Frame, Home, Slot, StepId};
use crate::Result;
use crate::engine::Runtime;

/// An arena is given back once it is this many times larger than it need be.
const MOST_SLACK: usize = 4;

impl Frame {
    #[inline(never)]
    pub(super) fn lay_out(&mut self, runtime: &Runtime<'_>) -> Result<()> {
        self.place_updates(runtime);
        if let threshold @ 1.. = runtime.settings.options.large_tensor_threshold() {
            let is_large = |slot: &&mut Slot| matches!(slot.home, Home::Pending) && slot.bytes() >= threshold;
            self.slots.iter_mut().filter(is_large).for_each(|slot| slot.home = Home::Heap);
        }
        self.keep_supplied_memory()?;
        let steps = self.schedule.iter().map(|&index| {
            let (node, plan) = (self.node(index, runtime.graph), &self.steps[index].plan);
            StepRequest {
                inputs: &node.inputs,
                outputs: &node.outputs,
                sharing: &plan.sharing,
                scratch_bytes: plan.scratch_bytes,
            }
        });
        let plan = plan(&Vec::from_iter(self.slots.iter().map(request)), &Vec::from_iter(steps))?;

        for (tensor, placement) in plan.tensors.into_iter().enumerate() {
            self.slots[tensor].home = match placement {
                Some(Placement::Arena(range)) => Home::Arena(range),
                Some(Placement::Within(root, range)) => match self.slots[root].home {
                    Home::Argument(position, _) => Home::Argument(position, Some(range)),
                    _ => Home::Nowhere,
                },
                None => continue,
            };
            if let Some(mut own) = self.slots[tensor].own.take() {
                self.memory.free(&mut own);
            }
        }
        for (index, layout) in
            mem::take(&mut self.schedule).into_iter().zip(plan.steps).filter(|(_, layout)| !layout.elided)
        {
            self.steps[index].binding = self.bind(index, &self.node(index, runtime.graph).outputs, layout);
            self.schedule.push(index);
        }
        self.schedule_releases(runtime.graph);
        let direct =
            |&index: &StepId| Direct::of(self.node(index, runtime.graph), &self.steps[index].binding, &self.slots);
        self.direct = self.schedule.iter().map(direct).collect();

        if self.arena.capacity() / MOST_SLACK > plan.bytes {
            self.release_arena();
        }
        self.arena_lower_bound_bytes = plan.lower_bound_bytes;
        self.memory.resize_buffer(&mut self.arena, plan.bytes)
    }

    fn bind(&self, index: StepId, outputs: &[usize], layout: StepLayout) -> Binding {
        let step = &self.steps[index];
        let mut binding =
            Binding { in_place: layout.in_place, updates: step.binding.updates.clone(), ..Binding::default() };
        for (position, &output) in outputs.iter().enumerate() {
            if let Home::Arena(range) = &self.slots[output].home {
                binding.writes.push((range.clone(), Some(position)));
            }
        }
        binding.has_arena_scratch = step.deferred.is_none();
        let is_all_arena = binding.writes.len() == outputs.len() && binding.has_arena_scratch;
        binding.is_plain = is_all_arena && step.variables.is_empty() && !self.may_be_superseded(index);
        if !layout.scratch.is_empty() {
            binding.writes.push((layout.scratch, None));
        }
        binding.writes.sort_unstable_by_key(|(range, _)| range.start);
        binding
    }

    /// Has the last step that uses a tensor on the heap release it.
    fn schedule_releases(&mut self, graph: &Graph) {
        let mut unreleased =
            Vec::from_iter(self.slots.iter().map(|slot| matches!(slot.home, Home::Heap) && !slot.is_kept));
        for &index in self.schedule.iter().rev() {
            let node = self.steps[index].place.node(self.definition(graph), &self.made);
            let used = node.inputs.iter().flatten().chain(&node.outputs).copied();
            let binding = &mut self.steps[index].binding;
            binding.releases.extend(used.filter(|&tensor| mem::take(&mut unreleased[tensor])));
            binding.is_plain &= binding.releases.is_empty();
        }
    }
}

fn request(slot: &Slot) -> TensorRequest {
    let role = match slot.home {
        Home::Pending if slot.is_kept => Role::Kept,
        Home::Pending => Role::Temporary,
        Home::Argument(_, None) => Role::Borrowed,
        _ => Role::Elsewhere,
    };
    TensorRequest { bytes: slot.bytes(), alignment: slot.info.dtype.alignment(), role }
}
