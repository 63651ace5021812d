//! Turns the memory plan into homes for tensors, bindings for steps, and the schedule.

use std::ops::Range;

use rulite_graph::internal::Subgraph;
use rulite_tensor::internal::{Placement, Role, Sharing, StepLayout, StepRequest, TensorRequest, plan};

use super::direct::Direct;
use super::{Binding, Frame, Home, Slot};
use crate::Result;
use crate::engine::Runtime;

/// An arena is given back once it is this many times larger than it need be.
const MOST_SLACK: usize = 4;

/// The steps that a run needs, and how they can share memory.
#[derive(Default)]
pub(super) struct Requests {
    /// Each with its range of `sharing`.
    pub(super) steps: Vec<(usize, Range<usize>)>,
    pub(super) sharing: Vec<(usize, Sharing)>,
}

impl Requests {
    pub(super) fn add(&mut self, step: usize, sharing: &[(usize, Sharing)]) {
        let start = self.sharing.len();
        self.sharing.extend(sharing);
        self.sharing[start..].sort_by_key(|&(output, _)| output);
        self.steps.push((step, start..self.sharing.len()));
    }
}

impl Frame {
    #[inline(never)]
    pub(super) fn lay_out(&mut self, requests: &mut Requests, runtime: &Runtime<'_>) -> Result<()> {
        let definition = self.definition(runtime.graph);
        self.place_updates(requests, runtime);
        if let threshold @ 1.. = runtime.settings.options.large_tensor_threshold() {
            let is_large = |slot: &&mut Slot| matches!(slot.home, Home::Pending) && slot.bytes() >= threshold;
            self.slots.iter_mut().filter(is_large).for_each(|slot| slot.home = Home::Heap);
        }
        self.keep_supplied_memory()?;
        let steps = requests.steps.iter().map(|(index, sharing)| StepRequest {
            inputs: &self.steps[*index].node(definition).inputs,
            outputs: &self.steps[*index].node(definition).outputs,
            sharing: &requests.sharing[sharing.clone()],
            scratch_bytes: if self.steps[*index].deferred.is_some() { 0 } else { self.steps[*index].scratch_bytes },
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
        self.schedule.clear();
        for (&(index, _), layout) in requests.steps.iter().zip(plan.steps).filter(|(_, layout)| !layout.elided) {
            self.steps[index].binding = self.bind(index, &self.steps[index].node(definition).outputs, layout);
            self.schedule.push(index);
        }
        self.schedule_releases(definition);
        let steps = self.schedule.iter().map(|&index| &self.steps[index]);
        self.direct = steps.map(|step| Direct::of(step.node(definition), &step.binding, &self.slots)).collect();

        if self.arena.capacity() / MOST_SLACK > plan.bytes {
            self.release_arena();
        }
        self.arena_lower_bound_bytes = plan.lower_bound_bytes;
        self.memory.resize_buffer(&mut self.arena, plan.bytes)
    }

    fn bind(&self, index: usize, outputs: &[usize], layout: StepLayout) -> Binding {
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
        let may_be_superseded = step.place.1.is_some() && self.steps[step.place.0].deferred.is_some();
        binding.is_plain = is_all_arena && step.variables.is_empty() && !may_be_superseded;
        if !layout.scratch.is_empty() {
            binding.writes.push((layout.scratch, None));
        }
        binding.writes.sort_unstable_by_key(|(range, _)| range.start);
        binding
    }

    /// Has the last step that uses a tensor on the heap release it.
    fn schedule_releases(&mut self, definition: &Subgraph) {
        let mut unreleased =
            Vec::from_iter(self.slots.iter().map(|slot| matches!(slot.home, Home::Heap) && !slot.is_kept));
        for &index in self.schedule.iter().rev() {
            let node = self.steps[index].node(definition);
            let used = node.inputs.iter().flatten().chain(&node.outputs).copied();
            let binding = &mut self.steps[index].binding;
            binding.releases.extend(used.filter(|&tensor| std::mem::take(&mut unreleased[tensor])));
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
