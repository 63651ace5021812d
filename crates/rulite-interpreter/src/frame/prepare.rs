//! Takes a frame from its arguments' shapes to ready: infer, schedule, commit, lay out.

use std::mem;
use std::sync::Arc;

use rulite_graph::internal::{NodeId, TensorId};
use rulite_kernels::internal::{Candidate, Inferred, Scheduled, Task, Update, schedule};
use rulite_tensor::{TensorInfo, TensorView};

use super::{Frame, Home, Made, Place, Slot, Step, StepId, blame};
use crate::engine::Runtime;
use crate::{Error, Result};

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
        for (index, node) in self.definition(runtime.graph).nodes.iter().enumerate() {
            self.infer(StepId::of_node(NodeId(index)), node, runtime)?;
        }
        if !runtime.state.wants_only_shapes {
            self.finish_preparing(runtime)?;
        }
        self.ready_for_threads = Some(runtime.cpu.threads());
        Ok(())
    }

    #[inline(never)]
    fn start_preparing(&mut self, arguments: &[&TensorInfo], updates: &[Update], runtime: &Runtime<'_>) -> Result<()> {
        let definition = self.definition(runtime.graph);
        (self.ready_for_threads, self.has_results, self.updates.asked) = (None, false, updates.to_vec());
        self.schedule.clear();
        self.steps.keep_own(definition);
        self.slots
            .drain(definition.tensors.len()..)
            .filter_map(|slot| slot.own)
            .for_each(|mut own| self.memory.free(&mut own));
        for (&input, argument) in definition.inputs.iter().zip(arguments) {
            runtime.settings.limits.check_rank(input, &argument.shape)?;
            self.slots[input].info.shape.clone_from(&argument.shape);
        }
        self.variable_inputs.iter().try_for_each(|&(_, tensor)| self.slots[tensor].make_room(&mut self.memory))
    }

    #[inline(never)]
    fn finish_preparing(&mut self, runtime: &mut Runtime<'_>) -> Result<()> {
        let definition = self.definition(runtime.graph);
        for &output in &definition.outputs {
            definition.tensors[output].try_view()?;
        }
        if !runtime.settings.options.fusion_disabled() {
            self.reschedule(runtime)?;
        }
        let made = Arc::clone(&self.made);
        for position in 0..self.schedule.len() {
            let index = self.schedule[position];
            let Step { place, deferred: None, .. } = self.steps[index] else { continue };
            let node = place.node(definition, &made);
            if let Place::Made(_) = place {
                self.prepare_operator(index, node, None, runtime)
                    .map_err(|cause| blame(self.subgraph, node, &self.slots, cause))?;
            }
            self.commit(index, node, None, runtime)?;
        }
        self.lay_out(runtime)
    }

    /// Replaces the schedule, which has a step for each node, by the scheduler's.
    fn reschedule(&mut self, runtime: &Runtime<'_>) -> Result<()> {
        let candidate =
            |&step: &StepId| Candidate { node: self.node(step, runtime.graph), obstacle: self.obstacle(step, runtime) };
        let candidates = Vec::from_iter(self.schedule.iter().map(candidate));
        let new = schedule(&candidates, &Slots(&self.slots), runtime.settings.arithmetic).map_err(Error::of_call)?;

        // Only what the new steps write needs a place.
        self.slots
            .iter_mut()
            .filter(|slot| matches!(slot.home, Home::Pending))
            .for_each(|slot| slot.home = Home::Nowhere);
        for tensor in &new.tensors {
            self.slots.push(Slot::new(tensor, false, &mut self.memory)?);
        }
        let (old, mut made) =
            (mem::take(&mut self.schedule), Made { nodes: Vec::with_capacity(new.steps.len()), tensors: new.tensors });
        for Scheduled { task, reason } in new.steps {
            let index = match task {
                Task::Alone(candidate) => old[candidate],
                Task::Made(node, operator) => {
                    made.nodes.push(*node);
                    self.steps.push(Step::of(Place::Made(made.nodes.len() - 1), operator))
                }
            };
            for &output in &self.steps[index].place.node(self.definition(runtime.graph), &made).outputs {
                if let home @ Home::Nowhere = &mut self.slots[output].home {
                    *home = Home::Pending;
                }
            }
            self.steps[index].reason = reason;
            self.schedule.push(index);
        }
        self.made = Arc::new(made);
        Ok(())
    }

    /// Why the scheduler must leave a step as it is.
    fn obstacle(&self, index: StepId, runtime: &Runtime<'_>) -> Option<&'static str> {
        let is_placed = |&output: &usize| matches!(self.slots[output].home, Home::Pending);
        if !self.steps[index].is_pure {
            Some("it has state or side effects, or is not rulite's own")
        } else if self.may_be_superseded(index)
            || !self.node(index, runtime.graph).outputs.iter().all(is_placed)
            || self.steps[index].deferred.is_some()
        {
            Some("its shapes depend on data")
        } else {
            None
        }
    }

    /// Whether a step is one of those behind a fused step that is deferred.
    pub(super) fn may_be_superseded(&self, index: StepId) -> bool {
        self.steps[index].place.fused().is_some_and(|fused| self.steps[fused].deferred.is_some())
    }
}

struct Slots<'a>(&'a [Slot]);

impl Inferred for Slots<'_> {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn info(&self, tensor: TensorId) -> &TensorInfo {
        &self.0[tensor].info
    }

    fn value(&self, tensor: TensorId) -> Option<TensorView<'_>> {
        let slot = &self.0[tensor];
        matches!(slot.home, Home::Constant(_) | Home::Folded).then(|| slot.view(&[], |_| None))?
    }

    fn is_constant(&self, tensor: TensorId) -> bool {
        matches!(self.0[tensor].home, Home::Constant(_))
    }

    fn is_kept(&self, tensor: TensorId) -> bool {
        self.0[tensor].is_kept
    }
}

#[inline(never)]
fn span(subgraph: usize) -> tracing::span::EnteredSpan {
    tracing::debug_span!("prepare", subgraph).entered()
}
