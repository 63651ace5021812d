//! Prepares a step in the course of a run, when what it depends on has changed.

use rulite_graph::Node;
use rulite_kernels::internal::Argument;

use super::{Frame, Sizing, StepId, blame};
use crate::Result;
use crate::engine::Runtime;

/// What a step was last prepared for.
#[derive(Default)]
pub(super) struct Deferred {
    is_prepared: bool,
    is_idle: bool,
    /// Whether it is fused and its kernel does not take the shapes, so that the nodes behind it must run.
    pub(super) is_refused: bool,
    /// The rank and dimensions of each input, end to end.
    shapes: Vec<usize>,
    /// The tensors whose values the operator read.
    tensors_read: Vec<usize>,
    /// Those values, end to end.
    values: Vec<u8>,
}

impl Frame {
    /// Makes a deferred step ready for its inputs as they are now. Returns whether it has anything to compute.
    #[inline(never)]
    pub(super) fn catch_up(
        &mut self,
        index: StepId,
        node: &Node,
        arguments: &[Argument<'_>],
        runtime: &mut Runtime<'_>,
    ) -> Result<bool> {
        if let Some(is_idle) = self.is_still_idle(index, node, arguments) {
            return Ok(!is_idle);
        }
        self.steps[index].deferred.get_or_insert_default().is_prepared = false;
        runtime.start_round();
        let outcome = self.prepare_operator(index, node, Some(arguments), runtime);
        self.note_preparation(index, node, outcome, arguments, runtime)
    }

    /// Whether a step has nothing to compute, if it is prepared for its inputs as they are now.
    #[inline(never)]
    fn is_still_idle(&self, index: StepId, node: &Node, arguments: &[Argument<'_>]) -> Option<bool> {
        let seen = self.steps[index].deferred.as_ref().filter(|seen| seen.is_prepared)?;
        let is_same = self.input_shapes(node).eq(seen.shapes.iter().copied())
            && self.values(&seen.tensors_read, arguments).eq(&seen.values);
        is_same.then_some(seen.is_idle)
    }

    #[inline(never)]
    fn note_preparation(
        &mut self,
        index: StepId,
        node: &Node,
        outcome: rulite_kernels::Result<()>,
        arguments: &[Argument<'_>],
        runtime: &mut Runtime<'_>,
    ) -> Result<bool> {
        let refuses = match outcome {
            Ok(()) => self.adopt_shapes(index, node, Sizing::Deferred, runtime).map(|()| false)?,
            Err(rulite_kernels::Error::Unsupported(_)) if !node.spelled_out.is_empty() => true,
            Err(cause) => return Err(blame(self.subgraph, node, &self.slots, cause)),
        };
        let is_busy = !refuses && !self.steps[index].plan.is_idle();
        if is_busy {
            self.commit(index, node, Some(arguments), runtime)?;
        }

        let mut seen = self.steps[index].deferred.take().unwrap_or_default();
        let Deferred { is_prepared, is_idle, is_refused, shapes, tensors_read, values } = &mut *seen;
        (*is_prepared, *is_idle, *is_refused) = (true, !is_busy, refuses);
        refill(shapes, self.input_shapes(node));
        refill(tensors_read, self.steps[index].plan.values_read.iter().filter_map(|&position| node.inputs[position]));
        refill(values, self.values(tensors_read, arguments).copied());
        self.steps[index].deferred = Some(seen);
        Ok(is_busy)
    }

    fn input_shapes(&self, node: &Node) -> impl Iterator<Item = usize> {
        let shapes = node.inputs.iter().flatten().map(|&input| &self.slots[input].info.shape);
        shapes.flat_map(|shape| [shape.rank()].into_iter().chain(shape.iter().copied()))
    }

    fn values<'a>(&'a self, tensors: &'a [usize], arguments: &'a [Argument<'_>]) -> impl Iterator<Item = &'a u8> {
        let views = tensors.iter().filter_map(|&tensor| self.view(tensor, arguments));
        views.flat_map(|view| view.bytes())
    }
}

fn refill<T>(list: &mut Vec<T>, items: impl Iterator<Item = T>) {
    list.clear();
    list.extend(items);
}
