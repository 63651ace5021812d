//! Reading the small integer tensors that steer an operator, and the indices that pick elements.

use rulite_tensor::{DType, Shape};
use smallvec::SmallVec;

use crate::error::{ensure, invalid};
use crate::shapes::{dims, resolve_axis, size};
use crate::types::{Integers, require_type};
use crate::{PrepareNode, Result};

pub(super) type List<T> = SmallVec<[T; 8]>;

/// The values of an input.
pub(super) fn integers<'a>(node: &mut PrepareNode<'a>, input: usize) -> Result<Integers<'a>> {
    Integers::of(node.value(input)?)
}

/// The one value of the input in this `role`.
pub(super) fn integer(node: &mut PrepareNode<'_>, role: &str, input: usize) -> Result<i64> {
    let [value] = integers(node, input)?.exactly(role)?;
    Ok(value)
}

/// Checks that the input in this `role` holds integers, and has this shape.
pub(super) fn expect_integers(node: &PrepareNode<'_>, role: &str, input: usize, shape: &[usize]) -> Result<()> {
    let given = index_shape(node, input)?;
    ensure!(given[..] == *shape, "the {role} has shape {given}, but must have shape {shape:?}");
    Ok(())
}

/// The shape of an input that must hold integers.
pub(super) fn index_shape<'a>(node: &PrepareNode<'a>, input: usize) -> Result<&'a Shape> {
    let info = node.input(input)?;
    require_type("list of indices", info.dtype, &[DType::I16, DType::I32, DType::I64])?;
    Ok(&info.shape)
}

/// The values of the input in this `role`, which has one for each of `rank` axes.
pub(super) fn per_axis<'a>(node: &mut PrepareNode<'a>, role: &str, input: usize, rank: usize) -> Result<Integers<'a>> {
    expect_integers(node, role, input, &[rank])?;
    integers(node, input)
}

/// The values of the input in this `role`, a vector of dimensions.
pub(super) fn dimensions(node: &mut PrepareNode<'_>, role: &str, input: usize) -> Result<Shape> {
    dims::<1>(role, &node.input(input)?.shape)?;
    integers(node, input)?.iter().map(|dim| size("size of a dimension", dim)).collect()
}

/// The margins before and after each of `rank` axes, from the input in this `role`.
pub(super) fn margins(node: &mut PrepareNode<'_>, role: &str, input: usize, rank: usize) -> Result<List<[usize; 2]>> {
    let shape = &node.input(input)?.shape;
    ensure!(shape[..] == [rank, 2], "the {role} has shape {shape}, but must have shape [{rank}, 2]");
    let value = node.value(input)?;
    let values: List<i64> = match value.dtype() {
        DType::I8 | DType::Bool => value.bytes().iter().map(|byte| byte.cast_signed().into()).collect(),
        _ => Integers::of(value)?.iter().collect(),
    };
    values.as_chunks().0.iter().map(|&[before, after]| Ok([size(role, before)?, size(role, after)?])).collect()
}

/// The axes that the list in this `role` names, each once.
pub(super) fn distinct_axes(role: &str, axes: impl IntoIterator<Item = i64>, rank: usize) -> Result<List<usize>> {
    let mut distinct = List::new();
    for axis in axes {
        let axis = resolve_axis(axis, rank)?;
        ensure!(!distinct.contains(&axis), "the {role} names axis {axis} twice");
        distinct.push(axis);
    }
    Ok(distinct)
}

/// `index`, if it lies in a dimension of this size.
#[inline]
pub(super) fn index_within(index: i64, dim: usize) -> Result<usize> {
    let checked = usize::try_from(index).ok().filter(|&index| index < dim);
    checked.ok_or_else(|| invalid!("index {index} is out of range for a dimension of size {dim}"))
}

/// The row-major position in `shape` of the element that vector number `vector` in `indices` names.
#[inline]
pub(super) fn position(indices: Integers<'_>, vector: usize, shape: &[usize]) -> Result<usize> {
    let mut coordinates = shape.iter().zip(vector * shape.len()..);
    coordinates.try_fold(0, |position, (&dim, at)| Ok(position * dim + index_within(indices.at(at), dim)?))
}
