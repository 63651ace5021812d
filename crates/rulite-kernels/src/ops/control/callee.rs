//! What the operators that call subgraphs share.

use rulite_graph::Node;
use rulite_tensor::internal::recycle;
use rulite_tensor::{Bool, DType, Shape, TensorInfo, TensorView};

use crate::error::{ensure, invalid};
use crate::{EvalNode, PrepareNode, Result, shapes};

/// The subgraphs that a node's options name.
pub(super) fn callees(node: &Node) -> Result<Vec<usize>> {
    node.callees().into_iter().map(|index| shapes::size("subgraph index", index)).collect()
}

/// The node's inputs from `first` on.
pub(super) fn arguments<'a>(node: &PrepareNode<'a>, first: usize) -> Result<Vec<&'a TensorInfo>> {
    (first..node.input_count()).map(|index| node.input(index)).collect()
}

pub(super) fn output_types(node: &PrepareNode<'_>) -> Result<Vec<DType>> {
    (0..node.output_count()).map(|index| Ok(node.output(index)?.dtype)).collect()
}

/// Checks that a subgraph takes such arguments and gives such results.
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

/// Fixes the shapes of the outputs for which one is given.
pub(super) fn set_output_shapes(node: &mut PrepareNode<'_>, shapes: Vec<Option<Shape>>) -> Result<()> {
    // If all were fixed and empty, the node would be skipped, and with it whatever else its subgraphs do.
    if shapes.iter().all(|shape| shape.as_ref().is_some_and(|shape| shape.elements() == 0)) {
        return Ok(());
    }
    let mut known = shapes.into_iter().enumerate().filter_map(|(index, shape)| Some((index, shape?)));
    known.try_for_each(|(index, shape)| node.set_output_shape(index, shape))
}

pub(super) fn truth(condition: TensorView<'_>) -> Result<bool> {
    match condition.data::<Bool>()? {
        [value] => Ok(value.get()),
        _ => Err(invalid!("the condition has shape {}, but must have one element", condition.shape())),
    }
}

/// The memory of a list of views, kept from one run to the next.
#[derive(Default)]
pub(super) struct ViewList(Vec<TensorView<'static>>);

impl ViewList {
    /// An empty list.
    pub(super) fn take<'a>(&mut self) -> Vec<TensorView<'a>> {
        std::mem::take(&mut self.0)
    }

    /// The node's inputs from `first` on.
    pub(super) fn take_inputs<'a>(&mut self, node: &mut EvalNode<'a>, first: usize) -> Result<Vec<TensorView<'a>>> {
        let mut inputs = self.take();
        for index in first..node.input_count() {
            inputs.push(node.input(index)?);
        }
        Ok(inputs)
    }

    pub(super) fn put_back(&mut self, list: Vec<TensorView<'_>>) {
        self.0 = recycle(list);
    }

    /// Calls a subgraph on the node's inputs from `first` on, for the node's outputs.
    pub(super) fn forward(&mut self, node: &mut EvalNode<'_>, subgraph: usize, first: usize) -> Result<()> {
        let arguments = self.take_inputs(node, first)?;
        node.forward_to(subgraph, &arguments)?;
        self.put_back(arguments);
        Ok(())
    }
}
