//! Operators that keep every element: they reorder, repeat, join or pad.

use rulite::delegate::DelegateResult;
use rulite::delegate::options::{ConcatenationOptions, MirrorPadMode, MirrorPadOptions, PackOptions};

use super::context::{Context, INCONSISTENT, Tensor, ensure, resolve_axis};
use crate::shaders::{self, Margin};
use crate::view::{Axis, View, count};

pub(super) fn reshape(node: &mut Context<'_, '_>) -> DelegateResult {
    let input = node.input(0)?;
    node.result(input.value)
}

pub(super) fn transpose(node: &mut Context<'_, '_>) -> DelegateResult {
    let Tensor { value, shape } = node.input(0)?;
    let order = node.integers(1)?.into_iter().map(|axis| resolve_axis(axis, shape.len()));
    let transposed = node.rearrange(value, View::dense(shape).select(order.collect::<DelegateResult<Vec<_>>>()?))?;
    node.result(transposed)
}

pub(super) fn reverse(node: &mut Context<'_, '_>) -> DelegateResult {
    let Tensor { value, shape } = node.input(0)?;
    let mut view = View::dense(shape);
    for axis in node.integers(1)? {
        let axis = resolve_axis(axis, shape.len())?;
        ensure(view.axes[axis].stride > 0)?;
        view = view.pick(axis, shape[axis] as i64 - 1, shape[axis], -1).ok_or(INCONSISTENT)?;
    }
    let reversed = node.rearrange(value, view)?;
    node.result(reversed)
}

pub(super) fn broadcast(node: &mut Context<'_, '_>) -> DelegateResult {
    let Tensor { value, shape } = node.input(0)?;
    let repeated = node.rearrange(value, View::broadcast(shape, node.output_shape(0)?).ok_or(INCONSISTENT)?)?;
    node.result(repeated)
}

pub(super) fn tile(node: &mut Context<'_, '_>) -> DelegateResult {
    let Tensor { value, shape } = node.input(0)?;
    let repeat = |(axis, len): (Axis, &usize)| [Axis { len: len / axis.len, stride: 0 }, axis];
    let axes = View::dense(shape).axes.into_iter().zip(node.output_shape(0)?).flat_map(repeat).collect();
    let tiled = node.rearrange(value, View { offset: 0, axes })?;
    node.result(tiled)
}

pub(super) fn concatenation(node: &mut Context<'_, '_>) -> DelegateResult {
    join(node, node.options::<ConcatenationOptions>().axis)
}

pub(super) fn pack(node: &mut Context<'_, '_>) -> DelegateResult {
    join(node, node.options::<PackOptions>().axis)
}

/// Puts the inputs one after another along this axis of the output.
fn join(node: &mut Context<'_, '_>, axis: i32) -> DelegateResult {
    let shape = node.output_shape(0)?;
    let (outer, inner) = shape.split_at(resolve_axis(axis, shape.len())?);
    let (rows, row_len) = (count(outer), count(inner));
    let (mut parts, mut filled) = (Vec::new(), 0);
    for position in 0..node.node.inputs.len() {
        let part = node.input(position)?;
        let len = count(part.shape) / rows;
        parts.push((part.value, View::dense(&[rows, row_len]).pick(1, filled as i64, len, 1).ok_or(INCONSISTENT)?));
        filled += len;
    }
    ensure(filled == row_len)?;
    let joined = node.join(parts, rows * row_len)?;
    node.result(joined)
}

pub(super) fn pad(node: &mut Context<'_, '_>) -> DelegateResult {
    let filler = match node.optional_input(2)? {
        Some(filler) => node.number(filler.value).ok_or("a padding value must be constant")?,
        None => 0.0,
    };
    surround(node, Margin::Filled(filler))
}

pub(super) fn mirror_pad(node: &mut Context<'_, '_>) -> DelegateResult {
    let repeats_edge = node.options::<MirrorPadOptions>().mode == MirrorPadMode::Symmetric;
    surround(node, Margin::Mirrored { repeats_edge })
}

fn surround(node: &mut Context<'_, '_>, margin: Margin) -> DelegateResult {
    let (input, padded, margins) = (node.input(0)?, node.output_shape(0)?, node.integers(1)?);
    ensure(padded.len() == input.shape.len() && margins.len() == 2 * padded.len())?;
    let Some(last) = (0..padded.len()).rfind(|&axis| padded[axis] != input.shape[axis]) else {
        return node.result(input.value);
    };
    let before = (0..=last).map(|axis| usize::try_from(margins[2 * axis]).map_err(|_| INCONSISTENT));
    let shader = shaders::pad(input.value, input.shape, padded, &before.collect::<Result<Vec<_>, _>>()?, margin);
    let result = node.compute(shader, count(padded))?;
    node.result(result)
}
