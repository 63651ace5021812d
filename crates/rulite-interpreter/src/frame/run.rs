//! Goes through the schedule.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rulite_graph::Node;
use rulite_kernels::internal::Argument;
use rulite_tensor::Tensor;
use tracing::level_filters::LevelFilter;

use super::{Frame, Sizing, StepId};
use crate::Result;
use crate::engine::Runtime;

/// Asking for the time panics in WebAssembly without an operating system. Steps are counted there, but not timed.
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

impl Frame {
    /// Runs on arguments that the frame [is ready for](Self::is_ready_for).
    #[inline(never)]
    pub(crate) fn run(&mut self, arguments: &mut [Argument<'_>], runtime: &mut Runtime<'_>) -> Result<()> {
        self.has_results = false;
        // A loop over subgraphs without steps must be stoppable too.
        runtime.state.interrupt.check(&mut runtime.watch)?;
        if !self.variable_inputs.is_empty() {
            self.load_variable_inputs(arguments)?;
        }
        let is_observed = runtime.state.profiled_time.is_some() || LevelFilter::current() == LevelFilter::TRACE;
        let mut position = 0;
        while let Some(&index) = self.schedule.get(position) {
            if self.direct[position].is_some() && !is_observed {
                position = self.run_direct(position, arguments, runtime)?;
                continue;
            }
            runtime.state.interrupt.check(&mut runtime.watch)?;
            let made = Arc::clone(&self.made);
            let node = self.steps[index].place.node(self.definition(runtime.graph), &made);
            if self.is_superseded(index) {
                self.release_after(index, runtime);
            } else if is_observed {
                self.observe_step(index, node, arguments, runtime)?;
            } else {
                self.take_step(index, node, arguments, runtime)?;
            }
            position += 1;
        }
        Ok(())
    }

    /// Takes a step within its span, and times it for the profile.
    #[inline(never)]
    fn observe_step(
        &mut self,
        index: StepId,
        node: &Node,
        arguments: &mut [Argument<'_>],
        runtime: &mut Runtime<'_>,
    ) -> Result<()> {
        let _span = span(node);
        let timer = runtime.state.profiled_time.map(|so_far| (HAS_CLOCK.then(Instant::now), so_far));
        self.take_step(index, node, arguments, runtime)?;
        if let (Some((start, before)), Some(total)) = (timer, &mut runtime.state.profiled_time) {
            let (elapsed, in_callees) = (start.map_or(Duration::ZERO, |start| start.elapsed()), *total - before);
            self.steps[index].runs += 1;
            self.steps[index].time += elapsed.saturating_sub(in_callees);
            *total = before + elapsed.max(in_callees);
        }
        Ok(())
    }

    /// Ends a run as an entry point, whose caller sees the results and what became of the inputs that are variables.
    pub(crate) fn finish(&mut self, inputs: &mut [Tensor]) -> Result<()> {
        for &(position, tensor) in &self.variable_inputs {
            self.view(tensor, &[]).map_or(Ok(()), |state| inputs[position].assign(state))?;
        }
        self.copy_supplied_constants()?;
        self.has_results = true;
        Ok(())
    }

    pub(crate) fn forget_times(&mut self) {
        self.steps.forget_times();
    }

    #[inline(never)]
    fn load_variable_inputs(&mut self, arguments: &[Argument<'_>]) -> Result<()> {
        for &(position, tensor) in &self.variable_inputs {
            if let (Some(variable), Some(value)) = (&mut self.slots[tensor].own, arguments[position].view()) {
                variable.assign(value)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn take_step(
        &mut self,
        index: StepId,
        node: &Node,
        arguments: &mut [Argument<'_>],
        runtime: &mut Runtime<'_>,
    ) -> Result<()> {
        if self.steps[index].deferred.is_none() || self.catch_up(index, node, arguments, runtime)? {
            self.eval(index, node, arguments, runtime)?;
        } else if !self.steps[index].deferred.as_ref().is_some_and(|deferred| deferred.is_refused) {
            self.empty_outputs(index, node, arguments)?;
        }
        self.release_after(index, runtime);
        Ok(())
    }

    #[inline(never)]
    fn empty_outputs(&mut self, index: StepId, node: &Node, arguments: &mut [Argument<'_>]) -> Result<()> {
        node.outputs.iter().try_for_each(|&output| self.slots[output].make_room(&mut self.memory))?;
        self.copy_updates(index, node, arguments)
    }

    /// Whether a step is one of those behind a deferred fused step that has just done their work.
    #[inline]
    fn is_superseded(&self, index: StepId) -> bool {
        let fused = self.steps[index].place.fused();
        fused.and_then(|fused| self.steps[fused].deferred.as_ref()).is_some_and(|deferred| !deferred.is_refused)
    }

    #[inline(never)]
    fn release_after(&mut self, index: StepId, runtime: &Runtime<'_>) {
        for &tensor in &self.steps[index].binding.releases {
            let slot = &mut self.slots[tensor];
            match &mut slot.own {
                Some(own) if runtime.settings.options.release_dynamic_tensors() => self.memory.free(own),
                // An operator that sizes its output grows it by itself, and could not use spare memory.
                Some(own) if slot.sizing != Sizing::ByEval => self.memory.recycle(own),
                _ => {}
            }
        }
    }
}

#[inline(never)]
fn span(node: &Node) -> tracing::span::EnteredSpan {
    tracing::trace_span!("step", op = %node.op, nodes = ?node.sources).entered()
}
