//! Operators that join tensors along an axis, and those that split them.

use std::ops::Range;

use rulite_cpu::InOut;
use rulite_cpu::internal::lookup;
use rulite_graph::Options;
use rulite_graph::options::{
    Activation, ConcatenationOptions, PackOptions, SplitOptions, SplitVOptions, UnpackOptions,
};
use rulite_tensor::{Affine, DType, TensorInfo};

use super::arguments::{integer, per_axis};
use super::layout::{Layout, Origin};
use super::reshape::splice;
use super::window::Window;
use super::{Eval, eval};
use crate::error::{ensure, invalid, unsupported};
use crate::quant::{affine_of, range_of};
use crate::shapes::{around_axis, resolve_axis, size};
use crate::types::require_type;
use crate::{PrepareNode, Result};

pub(super) fn concatenation(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(1..=usize::MAX, 1)?;
    let ConcatenationOptions { axis, fused_activation_function: activation, .. } = options.get();
    // LiteRT's own kernel refuses an activation. XNNPACK takes these nodes and leaves it out, so that is what every
    // model with one has been checked against. No runtime gives the other nodes a meaning.
    let (dtype, count) = (node.input(0)?.dtype, node.input_count());
    let is_taken = matches!(dtype, DType::F32 | DType::F16 | DType::I8 | DType::U8) && (2..=5).contains(&count);
    if activation != Activation::None && !is_taken {
        return Err(unsupported!("the fused activation {activation:?} on a concatenation of {count} {dtype} tensors"));
    }
    match node.input(0)?.shape.rank() {
        0 => join(node, resolve_axis(axis, 1)?, Along::NewAxis),
        rank => join(node, resolve_axis(axis, rank)?, Along::Axis),
    }
}

pub(super) fn pack(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    let PackOptions { values_count, axis, .. } = options.get();
    let count = size("number of inputs", values_count)?;
    node.expect(count..=count, 1)?;
    join(node, resolve_axis(axis, node.input(0)?.shape.rank() + 1)?, Along::NewAxis)
}

/// Whether the parts have the axis of the whole.
#[derive(Clone, Copy)]
enum Along {
    Axis,
    NewAxis,
}

impl Along {
    /// The axes of a part that the whole's `axis` stands for.
    fn axes(self, axis: usize) -> Range<usize> {
        axis..axis + usize::from(matches!(self, Self::Axis))
    }
}

fn join(node: &mut PrepareNode<'_>, axis: usize, along: Along) -> Result<Eval> {
    let (first, output, axes) = (node.input(0)?, node.output(0)?, along.axes(axis));
    let inputs = (0..node.input_count()).map(|index| node.input(index)).collect::<Result<Vec<_>>>()?;
    let others =
        |info: &TensorInfo| (info.shape.rank() == first.shape.rank()).then(|| splice(&info.shape, axes.clone(), &[]));
    for input in &inputs {
        require_type("input", input.dtype, &[first.dtype])?;
        ensure!(
            others(input) == others(first),
            "shapes {} and {} cannot be joined on axis {axis}",
            first.shape,
            input.shape
        );
    }
    let len_of = |info: &TensorInfo| info.shape[axes.clone()].iter().product::<usize>();
    let total = inputs.iter().fold(0, |total: usize, input| total.saturating_add(len_of(input)));
    let shape = splice(&first.shape, axes.clone(), &[total]);
    let mut layout = Layout::new(node, 0, first.dtype, &shape)?;

    let (inner, mut start, mut rescalings) = (around_axis(&shape, axis).2, 0, Vec::new());
    for (index, input) in inputs.into_iter().enumerate() {
        let (len, to) = (len_of(input), layout.whole().narrow(axis, start, len_of(input)));
        layout.copy(Origin::Input(index), &Window::whole(&to.shape()), &to)?;
        // LiteRT copies wider integers whatever their scales.
        if matches!(input.dtype, DType::U8 | DType::I8) && input.quantization.affine() != output.quantization.affine() {
            rescalings.push((start * inner..(start + len) * inner, rescaling(input, output)?));
        }
        start += len;
    }
    if rescalings.is_empty() {
        if around_axis(&shape, axis).0 == 1 && first.dtype.size().is_some() {
            node.allow_parts();
        }
        return layout.into_eval(node);
    }
    eval(move |node| {
        let mut target = layout.write(node)?;
        for row in target.bytes().into_iter().flat_map(|(bytes, _)| bytes.chunks_mut((total * inner).max(1))) {
            for (columns, table) in &rescalings {
                lookup(node.cpu().isa(), table, InOut::InPlace(&mut row[columns.clone()]));
            }
        }
        target.finish(node)
    })
}

/// What each byte of an 8-bit input becomes in the output. The steps in `f32` are those that LiteRT rounds by.
fn rescaling(input: &TensorInfo, output: &TensorInfo) -> Result<[u8; 256]> {
    let (from, Affine { scale, zero_point }) = (affine_of("input", input)?, affine_of("output", output)?);
    let [min, max] = range_of(input.dtype)?;
    let ratio = from.scale * scale.recip();
    let bias = -from.zero_point as f32 * ratio;
    let mut table = [0; 256];
    for value in min..=max {
        let rescaled = ((value as f32 * ratio + bias).round() as i32).saturating_add(zero_point);
        table[usize::from(value as u8)] = rescaled.clamp(min, max) as u8;
    }
    Ok(table)
}

pub(super) fn split(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    let parts = size("number of parts", options.get::<SplitOptions>().num_splits)?;
    node.expect(2..=2, parts)?;
    let input = &node.input(1)?.shape;
    let axis = resolve_axis(integer(node, "axis", 0)?, input.rank())?;
    ensure!(parts > 0 && input[axis].is_multiple_of(parts), "axis {axis} of shape {input} has no {parts} equal parts");
    cut(node, 1, axis, Along::Axis, &vec![input[axis] / parts; parts])
}

pub(super) fn split_v(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    let parts = size("number of parts", options.get::<SplitVOptions>().num_splits)?;
    node.expect(3..=3, parts)?;
    let input = &node.input(0)?.shape;
    let (axis, sizes) =
        (resolve_axis(integer(node, "axis", 2)?, input.rank())?, per_axis(node, "list of sizes", 1, parts)?);
    let free = sizes.iter().position(|len| len == -1);
    let known = |(part, len)| if Some(part) == free { Ok(0) } else { size("size of a part", len) };
    let mut lens = sizes.iter().enumerate().map(known).collect::<Result<Vec<_>>>()?;
    match (lens.iter().try_fold(input[axis], |rest, &len| rest.checked_sub(len)), free) {
        (Some(rest), Some(free)) => lens[free] = rest,
        (Some(0), None) => {}
        _ => return Err(invalid!("the sizes {lens:?} do not add up to axis {axis} of shape {input}")),
    }
    cut(node, 0, axis, Along::Axis, &lens)
}

pub(super) fn unpack(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    let (UnpackOptions { num, axis, .. }, input) = (options.get(), &node.input(0)?.shape);
    let (parts, axis) = (size("number of parts", num)?, resolve_axis(axis, input.rank())?);
    node.expect(1..=1, parts)?;
    ensure!(input[axis] == parts, "axis {axis} of shape {input} does not unpack into {parts} parts");
    cut(node, 0, axis, Along::NewAxis, &vec![1; parts])
}

/// Cuts `input` along `axis` into outputs of these lengths.
fn cut(node: &mut PrepareNode<'_>, input: usize, axis: usize, along: Along, lens: &[usize]) -> Result<Eval> {
    let (whole, mut start, mut layouts) = (&node.input(input)?.shape, 0, Vec::new());
    for (index, &len) in lens.iter().enumerate() {
        let shape = splice(whole, axis..axis + 1, &[len][..along.axes(axis).len()]);
        layouts.push(Layout::of_window(node, index, shape, input, &Window::whole(whole).narrow(axis, start, len))?);
        start += len;
    }
    Layout::eval_of(node, layouts)
}
