//! Operators that keep every element: they reorder, repeat, join or pad.

use rulite::delegate::DelegateResult;
use rulite::delegate::options::{ConcatenationOptions, MirrorPadMode, MirrorPadOptions, PackOptions};

use super::context::{Context, INCONSISTENT, Tensor, ensure, resolve_axis};
use super::elementwise::activate;
use crate::program::Value;
use crate::shaders;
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
    let options: ConcatenationOptions = node.options();
    let joined = join(node, options.axis)?;
    activate(node, joined, options.fused_activation_function)
}

pub(super) fn pack(node: &mut Context<'_, '_>) -> DelegateResult {
    let joined = join(node, node.options::<PackOptions>().axis)?;
    node.result(joined)
}

/// The inputs, one after another along this axis of the output.
fn join(node: &mut Context<'_, '_>, axis: i32) -> DelegateResult<Value> {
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
    node.join(parts, rows * row_len)
}

pub(super) fn pad(node: &mut Context<'_, '_>) -> DelegateResult {
    let filler = match node.optional_input(2)? {
        Some(filler) => node.number(filler.value).ok_or("a padding value must be constant")?,
        None => 0.0,
    };
    surround(node, filler, |place, _| place)
}

pub(super) fn mirror_pad(node: &mut Context<'_, '_>) -> DelegateResult {
    let repeats_edge = i64::from(node.options::<MirrorPadOptions>().mode == MirrorPadMode::Symmetric);
    surround(node, 0.0, |place, len| match place {
        ..0 => -place - repeats_edge,
        _ if place >= len => 2 * (len - 1) + repeats_edge - place,
        _ => place,
    })
}

/// Pads the input. `source` says where a place, counted from the input's start along an axis of some length, comes from.
fn surround(node: &mut Context<'_, '_>, filler: f32, source: impl Fn(i64, i64) -> i64) -> DelegateResult {
    let (input, padded, margins) = (node.input(0)?, node.output_shape(0)?, node.integers(1)?);
    ensure(padded.len() == input.shape.len() && margins.len() == 2 * padded.len())?;
    let Some(last) = (0..padded.len()).rfind(|&axis| padded[axis] != input.shape[axis]) else {
        return node.result(input.value);
    };
    let along = |axis: usize| -> DelegateResult<Vec<_>> {
        let (before, len) = (i64::from(u32::try_from(margins[2 * axis])?), input.shape[axis]);
        let inside = |place| usize::try_from(source(place - before, len as i64)).ok().filter(|&place| place < len);
        Ok((0..padded[axis] as i64).map(inside).collect())
    };
    let sources = (0..=last).map(along).collect::<DelegateResult<Vec<_>>>()?;
    let result = node.compute(shaders::remap(input.value, input.shape, &sources, filler), count(padded))?;
    node.result(result)
}
