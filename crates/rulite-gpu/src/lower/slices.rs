//! Operators that take parts of a tensor.

use rulite::delegate::DelegateResult;
use rulite::delegate::options::{GatherOptions, StridedSliceOptions, UnpackOptions};

use super::context::{Context, INCONSISTENT, Tensor, check_table, ensure, resolve_axis};
use crate::shaders;
use crate::view::{View, count};

pub(super) fn slice(node: &mut Context<'_, '_>) -> DelegateResult {
    let (input, lens) = (node.input(0)?, node.output_shape(0)?);
    let mut view = View::dense(input.shape);
    for (axis, (first, &len)) in node.integers(1)?.into_iter().zip(lens).enumerate() {
        view = view.pick(axis, first, len, 1).ok_or(INCONSISTENT)?;
    }
    let part = node.rearrange(input.value, view)?;
    node.result(part)
}

/// The output's shape tells how far each range goes, so only their starts and steps are read here.
pub(super) fn strided_slice(node: &mut Context<'_, '_>) -> DelegateResult {
    let options: StridedSliceOptions = node.options();
    let (input, lens, begins, steps) = (node.input(0)?, node.output_shape(0)?, node.integers(1)?, node.integers(3)?);
    ensure(begins.len() == steps.len() && begins.len() <= 32)?;
    let has = |mask: i32, entry: usize| mask >> entry & 1 == 1;

    let (mut view, mut axis, mut output_axis) = (View::dense(input.shape), 0, 0);
    for (entry, (&begin, &step)) in begins.iter().zip(&steps).enumerate() {
        if has(options.ellipsis_mask, entry) {
            let indexed_later = (entry + 1..begins.len()).filter(|&later| !has(options.new_axis_mask, later)).count();
            let skipped = input.shape.len().saturating_sub(axis + indexed_later);
            (axis, output_axis) = (axis + skipped, output_axis + skipped);
        } else if has(options.new_axis_mask, entry) {
            output_axis += 1;
        } else if let Some(&dim) = input.shape.get(axis) {
            let last = dim as i64 - 1;
            let first = match begin {
                _ if has(options.begin_mask, entry) => {
                    if step > 0 {
                        0
                    } else {
                        last
                    }
                }
                ..0 => begin + dim as i64,
                _ => begin,
            };
            let is_shrunk = has(options.shrink_axis_mask, entry);
            let len = if is_shrunk { 1 } else { *lens.get(output_axis).ok_or(INCONSISTENT)? };
            view = view.pick(axis, first.clamp(0, last), len, step).ok_or(INCONSISTENT)?;
            (axis, output_axis) = (axis + 1, output_axis + usize::from(!is_shrunk));
        }
    }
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
