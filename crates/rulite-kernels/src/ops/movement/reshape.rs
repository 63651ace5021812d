//! Operators that give the same bytes another shape or type.

use std::ops::Range;

use rulite_graph::Options;
use rulite_graph::options::{ReshapeOptions, SqueezeOptions};
use rulite_tensor::{DType, Shape};

use super::arguments::{List, integer, integers};
use super::elements::Output;
use super::{Eval, eval};
use crate::error::{ensure, invalid, unsupported};
use crate::shapes::{resolve_axis, size};
use crate::{PrepareNode, Result};

pub(super) fn reshape(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(1..=2, 1)?;
    let ReshapeOptions { new_shape, .. } = options.get();
    let from_input = node.optional_input(1).is_some_and(|info| match (info.dtype, &info.shape[..]) {
        (DType::I32, [_]) => true,
        // XNNPACK also takes a vector behind leading ones.
        (DType::I32 | DType::I64, [leading @ .., _]) => new_shape.is_empty() && leading.iter().all(|&dim| dim == 1),
        _ => false,
    });
    let wanted: List<i64> = match new_shape[..] {
        _ if from_input => integers(node, 1)?.iter().collect(),
        // How old converters wrote a scalar's shape.
        [0] => List::new(),
        _ => new_shape.into_iter().map(i64::from).collect(),
    };
    let shape = resolve_shape(&node.input(0)?.shape, &wanted)?;
    same_elements(node, shape)
}

/// The `wanted` shape, with a -1 replaced by what keeps the number of elements.
fn resolve_shape(input: &Shape, wanted: &[i64]) -> Result<Shape> {
    // XNNPACK takes a 0 for a -1. That holds here where it cannot mean an empty tensor.
    let free = wanted.iter().position(|&dim| dim == -1 || dim == 0 && input.elements() > 0);
    let known = |(axis, &dim)| if Some(axis) == free { Ok(1) } else { size("size of a dimension", dim) };
    let mut shape = wanted.iter().enumerate().map(known).collect::<Result<Shape>>()?;
    if let Some(free) = free {
        // Between two empty shapes any size would do. LiteRT, like TensorFlow, then disregards the zeros.
        let without_zeros = |shape: &Shape| shape.iter().map(|&dim| dim.max(1)).collect::<Shape>().elements();
        shape[free] = match shape.elements() {
            0 => without_zeros(input) / without_zeros(&shape),
            others => input.elements() / others,
        };
    }
    let count = input.elements();
    ensure!(shape.elements() == count, "the {count} elements of shape {input} cannot take the shape {wanted:?}");
    Ok(shape)
}

pub(super) fn squeeze(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    let (SqueezeOptions { squeeze_dims, .. }, input) = (options.get(), &node.input(0)?.shape);
    let mut dropped: List<bool> = input.iter().map(|&dim| dim == 1 && squeeze_dims.is_empty()).collect();
    for axis in squeeze_dims {
        let axis = resolve_axis(axis, input.rank())?;
        ensure!(input[axis] == 1, "axis {axis} of shape {input} cannot be squeezed, because its size is not 1");
        dropped[axis] = true;
    }
    same_elements(node, input.iter().zip(dropped).filter(|(_, dropped)| !dropped).map(|(&dim, _)| dim).collect())
}

pub(super) fn expand_dims(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let input = &node.input(0)?.shape;
    let axis = resolve_axis(integer(node, "axis", 1)?, input.rank() + 1)?;
    same_elements(node, splice(input, axis..axis, &[1]))
}

/// Sparse constants are made dense when the model is loaded, which leaves nothing to do.
pub(super) fn densify(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    same_elements(node, node.input(0)?.shape.clone())
}

pub(super) fn bitcast(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    let (input, dtype) = (node.input(0)?, node.output(0)?.dtype);
    let sizes = input.dtype.size().zip(dtype.size());
    let (from, to) = sizes.ok_or_else(|| unsupported!("a bitcast from {} to {dtype}", input.dtype))?;
    let shape = match input.shape.split_last() {
        _ if from == to => input.shape.clone(),
        _ if from > to => input.shape.iter().copied().chain([from / to]).collect(),
        Some((&last, outer)) if last == to / from => outer.into(),
        _ => return Err(invalid!("a bitcast to {dtype} needs a last dimension of {}, not {}", to / from, input.shape)),
    };
    Output::declare(node, 0, dtype, shape)?;
    node.allow_view(0, 0, 0)?;
    eval(|node| {
        node.output(0)?.into_bytes().copy_from_slice(node.input(0)?.bytes());
        Ok(())
    })
}

/// `shape`, with the dimensions of these `axes` replaced by `dims`.
pub(super) fn splice(shape: &[usize], axes: Range<usize>, dims: &[usize]) -> Shape {
    shape[..axes.start].iter().chain(dims).chain(&shape[axes.end..]).copied().collect()
}

fn same_elements(node: &mut PrepareNode<'_>, shape: Shape) -> Result<Eval> {
    let output = Output::declare(node, 0, node.input(0)?.dtype, shape)?;
    if output.dtype != DType::String {
        node.allow_view(0, 0, 0)?;
    }
    eval(move |node| output.open_as(node, 0)?.finish(node))
}
