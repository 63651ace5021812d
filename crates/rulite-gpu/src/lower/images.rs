//! Pooling and resizing.

use rulite::delegate::options::Pool2DOptions;
use rulite::delegate::{DelegateResult, geometry};

use super::context::{Context, INCONSISTENT, check_table, dims, ensure};
use super::elementwise::activate;
use crate::shaders::{self, Images, Window};
use crate::view::{View, count};

pub(super) fn positive(option: i32) -> DelegateResult<usize> {
    Ok(usize::try_from(option).ok().filter(|&size| size > 0).ok_or(INCONSISTENT)?)
}

/// A batch of images of this shape, and the way of the node's window over them.
pub(super) fn images(node: &Context<'_, '_>, shape: &[usize], window: [usize; 2]) -> DelegateResult<Images> {
    let [batch, height, width, channels] = dims(shape)?;
    Ok(Images { batch, sweeps: geometry::sweeps(node.node, [height, width], window)?, channels })
}

pub(super) fn pool(node: &mut Context<'_, '_>, window: &Window) -> DelegateResult {
    let (options, input) = (node.options::<Pool2DOptions>(), node.input(0)?);
    let images = images(node, input.shape, [positive(options.filter_height)?, positive(options.filter_width)?])?;
    let len = count(&[images.output_pixels(), images.channels]);
    let pooled = node.compute(shaders::window(images, window, input.value), len)?;
    activate(node, pooled, options.fused_activation_function)
}

pub(super) fn resize(node: &mut Context<'_, '_>, is_bilinear: bool) -> DelegateResult {
    let input = node.input(0)?;
    let (from, to) = (dims::<4>(input.shape)?, dims::<4>(node.output_shape(0)?)?);
    check_table(to[1].max(to[2]))?;
    let along = |axis: usize| geometry::samples(node.node, from[axis], to[axis]).map(Vec::from_iter);
    let samples = [along(1)?, along(2)?];
    let shader = match is_bilinear {
        true => shaders::interpolate(input.value, from, &samples),
        false => shaders::choose(input.value, from, &samples.map(|all| all.iter().map(|it| it.lower).collect())),
    };
    let resized = node.compute(shader, count(&to))?;
    node.result(resized)
}

pub(super) fn depth_to_space(node: &mut Context<'_, '_>) -> DelegateResult {
    let input = node.input(0)?;
    let ([batch, height, width, depth], [_, rows, _, _]) = (dims(input.shape)?, dims(node.output_shape(0)?)?);
    let block = rows / height;
    ensure(block > 0)?;
    swap_blocks(node, [batch * height, width, block, depth / block])
}

pub(super) fn space_to_depth(node: &mut Context<'_, '_>) -> DelegateResult {
    let input = node.input(0)?;
    let ([batch, height, _, depth], [_, rows, columns, _]) = (dims(input.shape)?, dims(node.output_shape(0)?)?);
    let block = height / rows;
    ensure(block > 0)?;
    swap_blocks(node, [batch * rows, block, columns, block * depth])
}

/// Swaps the two middle axes of the input, seen in this shape.
fn swap_blocks(node: &mut Context<'_, '_>, shape: [usize; 4]) -> DelegateResult {
    let input = node.input(0)?;
    ensure(count(&shape) == count(input.shape))?;
    let swapped = node.rearrange(input.value, View::dense(&shape).select([0, 2, 1, 3]))?;
    node.result(swapped)
}
