//! Convolutions and matrix products.

use rulite::delegate::DelegateResult;
use rulite::delegate::geometry::Sweep;
use rulite::delegate::options::{
    Activation, BatchMatMulOptions, Conv2DOptions, DepthwiseConv2DOptions, FullyConnectedOptions, Padding,
    TransposeConvOptions, WeightsFormat,
};

use super::context::{Context, INCONSISTENT, Tensor, dims, ensure};
use super::elementwise::activate;
use super::images::{images, positive};
use crate::program::Value;
use crate::shaders::{self, Images, Left, Product, Stage, Window};
use crate::view::{Axis, View, count};

pub(super) fn convolution(node: &mut Context<'_, '_>) -> DelegateResult {
    let options: Conv2DOptions = node.options();
    let (input, filter) = (node.input(0)?, node.input(1)?);
    let [outputs, taps_y, taps_x, channels] = dims(filter.shape)?;
    let images = images(node, input.shape, [taps_y, taps_x])?;
    ensure(images.channels.is_multiple_of(channels) && outputs.is_multiple_of(images.channels / channels))?;

    // Each group is a product of its own, with its share of the channels on both sides.
    let groups = images.channels / channels;
    let (depth, columns) = (taps_y * taps_x * channels, outputs / groups);
    let rows = images.output_pixels();
    let apart = |stride: usize| View { offset: 0, axes: vec![Axis { len: groups, stride: stride as isize }] };
    let product =
        Product { rows, depth, columns, row_stride: outputs, starts: [channels, columns, columns].map(apart) };
    let is_pointwise = groups == 1 && images.sweeps.iter().all(|sweep| sweep.taps == 1 && sweep.stride == 1);
    let left = if is_pointwise { Left::Matrix } else { Left::Patches { images, channels } };
    let weights = node.rearrange(filter.value, View::dense(&[outputs, depth]).select([1, 0]))?;
    let sums = node.compute(shaders::gemm(&product, &left, input.value, weights), count(&[rows, outputs]))?;
    finish_layer(node, sums, (2, outputs), options.fused_activation_function)
}

pub(super) fn depthwise(node: &mut Context<'_, '_>) -> DelegateResult {
    let options: DepthwiseConv2DOptions = node.options();
    let (input, filter) = (node.input(0)?, node.input(1)?);
    let [_, taps_y, taps_x, outputs] = dims(filter.shape)?;
    let images = images(node, input.shape, [taps_y, taps_x])?;
    ensure(outputs.is_multiple_of(images.channels))?;
    let window = Window::Weighted { weights: filter.value, multiplier: outputs / images.channels };
    let len = count(&[images.output_pixels(), outputs]);
    let sums = node.compute(shaders::window(images, &window, input.value), len)?;
    finish_layer(node, sums, (2, outputs), options.fused_activation_function)
}

pub(super) fn transposed(node: &mut Context<'_, '_>) -> DelegateResult {
    let options: TransposeConvOptions = node.options();
    let (filter, input) = (node.input(1)?, node.input(2)?);
    let [outputs, taps_y, taps_x, _] = dims(filter.shape)?;
    let images = images(node, node.output_shape(0)?, [taps_y, taps_x])?;
    let sums = spread(node, images, input, filter)?;
    finish_layer(node, sums, (3, outputs), options.fused_activation_function)
}

/// Its options are a C struct: the padding, then the strides across and down. What it crops shows in its output's
/// shape.
pub(super) fn mediapipe_transposed(node: &mut Context<'_, '_>) -> DelegateResult {
    let words = node.node.options.custom().as_chunks().0.first_chunk().ok_or(INCONSISTENT)?;
    let [_, stride_x, stride_y] = words.map(i32::from_le_bytes);
    let (input, filter) = (node.input(0)?, node.input(1)?);
    let ([_, height, width, _], [outputs, taps_y, taps_x, _]) = (dims(input.shape)?, dims(filter.shape)?);
    let [batch, output_height, output_width, channels] = dims(node.output_shape(0)?)?;
    let sweep = |len, windows, taps, stride| -> DelegateResult<Sweep> {
        let uncropped = count(&[windows - 1, positive(stride)?]).saturating_add(taps);
        let sweep = Sweep::new(uncropped, taps, stride, 1, Padding::Valid)?;
        Ok(Sweep { input: len, before: uncropped.checked_sub(len).ok_or(INCONSISTENT)? / 2, ..sweep })
    };
    let sweeps = [sweep(output_height, height, taps_y, stride_y)?, sweep(output_width, width, taps_x, stride_x)?];
    let sums = spread(node, Images { batch, sweeps, channels }, input, filter)?;
    finish_layer(node, sums, (2, outputs), Activation::None)
}

/// The reverse of a convolution over `images`. One product gives what each input pixel adds to each pixel of its
/// window, so no work goes to the zeros between strides.
fn spread(node: &mut Context<'_, '_>, images: Images, input: Tensor<'_>, filter: Tensor<'_>) -> DelegateResult<Value> {
    let (Images { batch, sweeps: [y, x], channels }, [outputs, _, _, depth]) = (images, dims(filter.shape)?);
    ensure(input.shape == [batch, y.output, x.output, depth] && outputs == channels)?;
    let weights = node.rearrange(filter.value, View::dense(filter.shape).select([3, 1, 2, 0]))?;
    let patches =
        multiply(node, input.value, weights, [count(input.shape) / depth, depth, count(filter.shape) / depth])?;
    node.compute(shaders::spread(images, patches), count(&[batch, y.input, x.input, channels]))
}

pub(super) fn fully_connected(node: &mut Context<'_, '_>) -> DelegateResult {
    let options: FullyConnectedOptions = node.options();
    let (input, filter) = (node.input(0)?, node.input(1)?);
    let [outputs, depth] = dims(filter.shape)?;
    ensure(options.weights_format == WeightsFormat::Default)?;
    let weights = node.rearrange(filter.value, View::dense(filter.shape).select([1, 0]))?;
    let sums = multiply(node, input.value, weights, [count(input.shape) / depth, depth, outputs])?;
    finish_layer(node, sums, (2, outputs), options.fused_activation_function)
}

pub(super) fn batch_matmul(node: &mut Context<'_, '_>) -> DelegateResult {
    let BatchMatMulOptions { adj_x, adj_y, .. } = node.options();
    let (left, left_batch, [rows, depth]) = matrices(node, 0, adj_x)?;
    let (right, right_batch, [right_depth, columns]) = matrices(node, 1, adj_y)?;
    let (batch, _) = node.output_shape(0)?.split_last_chunk::<2>().ok_or(INCONSISTENT)?;
    ensure(depth == right_depth)?;
    let result = if count(right_batch) == 1 {
        multiply(node, left, right, [count(left_batch) * rows, depth, columns])?
    } else {
        let starts = |own: &[usize], len: usize| -> DelegateResult<View> {
            let with_matrix = |batch: &[usize]| [batch, &[len]].concat();
            let view = View::broadcast(&with_matrix(own), &with_matrix(batch)).ok_or(INCONSISTENT)?;
            Ok(view.select(0..batch.len()))
        };
        ensure(count(&[count(batch), rows, columns]) == count(node.output_shape(0)?))?;
        let starts =
            [starts(left_batch, rows * depth)?, starts(right_batch, depth * columns)?, starts(batch, rows * columns)?];
        let product = Product { rows, depth, columns, row_stride: columns, starts };
        node.compute(shaders::gemm(&product, &Left::Matrix, left, right), count(batch) * rows * columns)?
    };
    node.result(result)
}

/// An input's matrices in row-major order, the shape of their batch, and their own.
fn matrices<'a>(
    node: &mut Context<'_, 'a>,
    position: usize,
    is_transposed: bool,
) -> DelegateResult<(Value, &'a [usize], [usize; 2])> {
    let Tensor { value, shape } = node.input(position)?;
    let (batch, &[rows, columns]) = shape.split_last_chunk().ok_or(INCONSISTENT)?;
    if !is_transposed {
        return Ok((value, batch, [rows, columns]));
    }
    let transposed = View::dense(&[count(batch), rows, columns]).select([0, 2, 1]);
    Ok((node.rearrange(value, transposed)?, batch, [columns, rows]))
}

fn multiply(node: &mut Context<'_, '_>, left: Value, right: Value, sizes: [usize; 3]) -> DelegateResult<Value> {
    let [rows, depth, columns] = sizes;
    let product = Product { rows, depth, columns, row_stride: columns, starts: [(); 3].map(|()| View::dense(&[])) };
    node.compute(shaders::gemm(&product, &Left::Matrix, left, right), count(&[rows, columns]))
}

/// Adds the bias, if the node has one at this position for these channels, and activates.
fn finish_layer(
    node: &mut Context<'_, '_>,
    mut sums: Value,
    (position, channels): (usize, usize),
    activation: Activation,
) -> DelegateResult {
    if let Some(bias) = node.optional_input(position)? {
        let shape = [count(node.output_shape(0)?) / channels, channels];
        let bias = node.operand(Tensor { shape: &[count(bias.shape)], ..bias }, &shape)?;
        sums = node.apply(sums, Stage::binary("a + b", bias));
    }
    activate(node, sums, activation)
}
