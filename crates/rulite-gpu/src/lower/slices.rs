//! Operators that take parts of a tensor.

use rulite::delegate::DelegateResult;
use rulite::delegate::geometry::{self, Range};
use rulite::delegate::options::{GatherOptions, UnpackOptions};

use super::context::{Context, INCONSISTENT, Tensor, check_table, resolve_axis};
use crate::shaders;
use crate::view::{View, count};

pub(super) fn slice(node: &mut Context<'_, '_>) -> DelegateResult {
    let (input, lens) = (node.input(0)?, node.output_shape(0)?.iter().map(|&len| len as i64));
    let ranges = geometry::slice(input.shape, node.integers(1)?.into_iter().zip(lens))?;
    take(node, input, &ranges)
}

pub(super) fn strided_slice(node: &mut Context<'_, '_>) -> DelegateResult {
    let (input, begins, ends, steps) = (node.input(0)?, node.integers(1)?, node.integers(2)?, node.integers(3)?);
    let entries = begins.into_iter().zip(ends).zip(steps).map(|((begin, end), step)| [begin, end, step]);
    let (ranges, _) = geometry::strided_slice(&node.options(), input.shape, entries)?;
    take(node, input, &ranges)
}

fn take(node: &mut Context<'_, '_>, input: Tensor<'_>, ranges: &[Range]) -> DelegateResult {
    let pick = |view: View, (axis, it): (_, &Range)| view.pick(axis, it.first as i64, it.len, it.step as i64);
    let view = ranges.iter().enumerate().try_fold(View::dense(input.shape), pick).ok_or(INCONSISTENT)?;
    let part = node.rearrange(input.value, view)?;
    node.result(part)
}

/// `SPLIT` and `SPLIT_V`, which have their input and their axis at different positions.
pub(super) fn split(node: &mut Context<'_, '_>, input: usize, axis: usize) -> DelegateResult {
    let (input, axis) = (node.input(input)?, node.integer(axis)?);
    divide(node, input, axis)
}

pub(super) fn unpack(node: &mut Context<'_, '_>) -> DelegateResult {
    let input = node.input(0)?;
    divide(node, input, node.options::<UnpackOptions>().axis.into())
}

/// Gives each output the next part along an axis.
fn divide(node: &mut Context<'_, '_>, input: Tensor<'_>, axis: i64) -> DelegateResult {
    let (outer, inner) = input.shape.split_at(resolve_axis(axis, input.shape.len())?);
    let (rows, mut taken) = (count(outer), 0);
    for position in 0..node.node.outputs.len() {
        let len = count(node.output_shape(position)?) / rows;
        let view = View::dense(&[rows, count(inner)]).pick(1, taken as i64, len, 1).ok_or(INCONSISTENT)?;
        let part = node.rearrange(input.value, view)?;
        node.define_output(position, part)?;
        taken += len;
    }
    Ok(())
}

/// Only with constant indices: a shader has no way to refuse one that is out of range.
pub(super) fn gather(node: &mut Context<'_, '_>) -> DelegateResult {
    let (options, input, indices) = (node.options::<GatherOptions>(), node.input(0)?, node.integers(1)?);
    if options.batch_dims != 0 {
        return Err("it has no shader for GATHER with batch dimensions".into());
    }
    let axis = resolve_axis(options.axis, input.shape.len())?;
    let (outer, len, inner) = (count(&input.shape[..axis]), input.shape[axis], count(&input.shape[axis + 1..]));
    check_table(indices.len())?;
    let chosen = indices.iter().map(|&index| usize::try_from(index).ok().filter(|&index| index < len));
    let chosen = chosen.collect::<Option<_>>().ok_or("an index of GATHER is out of range")?;
    let shader = shaders::choose(input.value, [outer, len, 1, inner], &[chosen, vec![0]]);
    let gathered = node.compute(shader, count(&[outer, indices.len(), inner]))?;
    node.result(gathered)
}
