//! Describes a frame's steps and arena.

use rulite_graph::OpCode;
use rulite_graph::internal::Graph;

use super::{Frame, Home, StepId};
use crate::{ArenaSlot, StepProfile};

impl Frame {
    pub(crate) fn arena_bytes(&self) -> usize {
        self.arena.len()
    }

    pub(crate) fn profile(&self, graph: &Graph) -> Vec<StepProfile> {
        let describe = |&index: &StepId| {
            let (node, step) = (self.node(index, graph), &self.steps[index]);
            let inputs = || node.inputs.iter().flatten().map(|&input| &self.slots[input]);
            let outputs = || node.outputs.iter().map(|&output| &self.slots[output]);
            StepProfile {
                subgraph: self.subgraph,
                operator: node.op.to_string(),
                is_delegated: matches!(node.op, OpCode::Delegate { .. }),
                sources: node.sources.clone(),
                inputs: inputs().map(|slot| slot.info.clone()).collect(),
                constant_inputs: inputs().map(|slot| matches!(slot.home, Home::Constant(_))).collect(),
                outputs: outputs().map(|slot| slot.info.clone()).collect(),
                runs: step.runs,
                time: step.time,
                bytes_moved: inputs().chain(outputs()).fold(0, |sum, slot| sum.saturating_add(slot.bytes() as u64)),
                multiply_adds: step.plan.multiply_adds as u64,
                reason: step.reason,
            }
        };
        self.schedule.iter().map(describe).collect()
    }

    pub(crate) fn arena_slots(&self, graph: &Graph) -> Vec<ArenaSlot> {
        let mut lives = vec![None; self.slots.len()];
        let mut list = Vec::new();
        for (time, &index) in self.schedule.iter().enumerate() {
            let node = self.node(index, graph);
            for &tensor in node.inputs.iter().flatten().chain(&node.outputs) {
                let last = if self.slots[tensor].is_kept { self.schedule.len() - 1 } else { time };
                lives[tensor].get_or_insert((time, last)).1 = last;
            }
            let scratch = self.steps[index].binding.writes.iter().filter(|(_, output)| output.is_none());
            list.extend(scratch.map(|(range, _)| (None, range, (time, time))));
        }
        for (tensor, (slot, life)) in self.slots.iter().zip(lives).enumerate() {
            if let (Home::Arena(range), Some(life)) = (&slot.home, life) {
                list.push((Some(tensor), range, life));
            }
        }
        let slots = list.into_iter().filter(|(_, range, _)| !range.is_empty());
        let slot = |(tensor, range, (first_step, last_step)): (_, &std::ops::Range<usize>, _)| ArenaSlot {
            tensor,
            offset: range.start,
            bytes: range.len(),
            first_step,
            last_step,
        };
        slots.map(slot).collect()
    }
}
