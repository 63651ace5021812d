//! What the operators that call subgraphs share.

use rulite_graph::Node;
use rulite_tensor::internal::recycle;
use rulite_tensor::{Bool, DType, Shape, TensorInfo, TensorView};

use crate::error::{ensure, invalid};
use crate::operator::{Argument, Update};
use crate::{EvalNode, PrepareNode, Result, shapes};

/// The subgraphs that a node's options name.
pub(super) fn callees(node: &Node) -> Result<Vec<usize>> {
    node.callees().into_iter().map(|index| shapes::size("subgraph index", index)).collect()
}

/// The node's inputs from `first` on.
#[inline(never)]
pub(super) fn arguments<'a>(node: &PrepareNode<'a>, first: usize) -> Result<Vec<&'a TensorInfo>> {
    (first..node.input_count()).map(|index| node.input(index)).collect()
}

#[inline(never)]
pub(super) fn output_types(node: &PrepareNode<'_>) -> Result<Vec<DType>> {
    (0..node.output_count()).map(|index| Ok(node.output(index)?.dtype)).collect()
}

/// Checks that a subgraph takes such arguments and gives such results.
#[inline(never)]
pub(super) fn check(
    node: &mut PrepareNode<'_>,
    subgraph: usize,
    arguments: &[&TensorInfo],
    results: &[DType],
) -> Result<()> {
    let callee = node.subgraphs().definition(subgraph)?;
    let arguments = Vec::from_iter(arguments.iter().map(|argument| argument.dtype));
    for (end, tensors, wanted) in [("input", &callee.inputs, &arguments[..]), ("output", &callee.outputs, results)] {
        let (count, wanted_count) = (tensors.len(), wanted.len());
        ensure!(count == wanted_count, "subgraph {subgraph} has {count} {end}s, but must have {wanted_count}");
        for (position, (&tensor, &wanted)) in tensors.iter().zip(wanted).enumerate() {
            let matches = callee.tensors.get(tensor).is_some_and(|tensor| tensor.info.dtype == wanted);
            ensure!(matches, "{end} {position} of subgraph {subgraph} must be {wanted}");
        }
    }
    Ok(())
}

#[inline(never)]
pub(super) fn truth(condition: TensorView<'_>) -> Result<bool> {
    match condition.data::<Bool>()? {
        [value] => Ok(value.get()),
        _ => Err(invalid!("the condition has shape {}, but must have one element", condition.shape())),
    }
}

/// A call of one of some subgraphs on the node's inputs from `first` on, for the node's outputs.
pub(super) struct Call {
    first: usize,
    /// In the subgraphs' terms.
    pub(super) updates: Vec<Update>,
    /// The memory of the list, kept from one run to the next.
    arguments: Vec<Argument<'static>>,
}

impl Call {
    pub(super) fn from_input(first: usize) -> Self {
        Self { first, updates: Vec::new(), arguments: Vec::new() }
    }

    /// Checks the subgraphs against the node, finds their updates, and returns the arguments.
    #[inline(never)]
    pub(super) fn check<'a>(&mut self, node: &mut PrepareNode<'a>, callees: &[usize]) -> Result<Vec<&'a TensorInfo>> {
        let (arguments, results) = (arguments(node, self.first)?, output_types(node)?);
        callees.iter().try_for_each(|&callee| check(node, callee, &arguments, &results))?;
        self.updates = super::updates::of_callees(callees, node.subgraphs());
        Ok(arguments)
    }

    /// Fixes the shapes that are given, and lets those that update an input overwrite it.
    #[inline(never)]
    pub(super) fn settle(&mut self, node: &mut PrepareNode<'_>, mut shapes: Vec<Option<Shape>>) -> Result<()> {
        // If all were fixed and empty, the node would be skipped, and with it whatever else its subgraphs do.
        let are_empty = shapes.iter().all(|shape| shape.as_ref().is_some_and(|shape| shape.elements() == 0));
        for (output, shape) in shapes.iter_mut().enumerate() {
            if are_empty || node.output(output)?.dtype.bits().is_none() {
                *shape = None;
            }
            shape.as_ref().map_or(Ok(()), |shape| node.set_output_shape(output, shape))?;
        }
        let shape = |argument| node.optional_input(self.first + argument).map(|input| &input.shape);
        self.updates.retain(|it| shapes[it.result].is_none() || shapes[it.result].as_ref() == shape(it.argument));
        self.updates.iter().try_for_each(|it| node.allow_in_place(it.result, self.first + it.argument))
    }

    /// The arguments, of which those to be updated lie in the node's outputs.
    #[inline(never)]
    pub(super) fn arguments<'a>(&mut self, node: &mut EvalNode<'a>) -> Result<Vec<Argument<'a>>> {
        let mut arguments: Vec<Argument<'a>> = recycle(std::mem::take(&mut self.arguments));
        arguments.resize_with(node.input_count().saturating_sub(self.first), || Argument::Away);
        for &Update { argument, result } in &self.updates {
            arguments[argument] = node.updated(Update { argument: self.first + argument, result })?;
        }
        for (argument, input) in arguments.iter_mut().zip(self.first..).filter(|(it, _)| matches!(it, Argument::Away)) {
            *argument = Argument::Shared(node.input(input)?);
        }
        Ok(arguments)
    }

    pub(super) fn put_back(&mut self, arguments: Vec<Argument<'_>>) {
        self.arguments = recycle(arguments);
    }

    #[inline]
    pub(super) fn forward(&mut self, node: &mut EvalNode<'_>, subgraph: usize) -> Result<()> {
        let mut arguments = self.arguments(node)?;
        let result = node.forward_to(subgraph, &mut arguments, &self.updates);
        self.put_back(arguments);
        result
    }
}
