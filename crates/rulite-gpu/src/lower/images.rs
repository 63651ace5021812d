//! Pooling and resizing, and the geometry of windows.

use rulite::delegate::DelegateResult;
use rulite::delegate::options::{Padding, Pool2DOptions, ResizeBilinearOptions, ResizeNearestNeighborOptions};

use super::context::{Context, INCONSISTENT, check_table, dims, ensure};
use super::elementwise::activate;
use crate::shaders::{self, Images, Sweep, Tap, Window};
use crate::view::{View, count};

pub(super) fn positive(option: i32) -> DelegateResult<usize> {
    Ok(usize::try_from(option).ok().filter(|&size| size > 0).ok_or(INCONSISTENT)?)
}

/// How a node's options move a window, down and across.
pub(super) struct Slide {
    pub(super) padding: Padding,
    pub(super) stride: [i32; 2],
    pub(super) dilation: [i32; 2],
}

impl Slide {
    pub(super) fn over(&self, shape: &[usize], taps: [usize; 2]) -> DelegateResult<Images> {
        let [batch, height, width, channels] = dims(shape)?;
        let sweep =
            |axis: usize, len| Self::sweep(len, taps[axis], self.stride[axis], self.dilation[axis], self.padding);
        Ok(Images { batch, sweeps: [sweep(0, height)?, sweep(1, width)?], channels })
    }

    pub(super) fn sweep(
        input: usize,
        taps: usize,
        stride: i32,
        dilation: i32,
        padding: Padding,
    ) -> DelegateResult<Sweep> {
        let (stride, dilation) = (positive(stride)?, positive(dilation)?);
        let span = count(&[taps - 1, dilation]).saturating_add(1);
        if i32::try_from(input.saturating_add(span)).is_err() {
            return Err("a window is too wide for a shader's coordinates".into());
        }
        let output = match padding {
            Padding::Same => input.div_ceil(stride),
            Padding::Valid => input.checked_sub(span).ok_or(INCONSISTENT)? / stride + 1,
        };
        let padding = ((output - 1) * stride + span).saturating_sub(input) / 2;
        Ok(Sweep { input, output, taps, stride, dilation, padding })
    }
}

pub(super) fn pool(node: &mut Context<'_, '_>, window: &Window) -> DelegateResult {
    let (options, input) = (node.options::<Pool2DOptions>(), node.input(0)?);
    let slide = Slide { padding: options.padding, stride: [options.stride_h, options.stride_w], dilation: [1, 1] };
    let images = slide.over(input.shape, [positive(options.filter_height)?, positive(options.filter_width)?])?;
    let len = count(&[images.output_pixels(), images.channels]);
    let pooled = node.compute(shaders::window(images, window, input.value), len)?;
    activate(node, pooled, options.fused_activation_function)
}

/// How a resized row or column finds its place in the input. Every step is in float32, as in LiteRT.
#[derive(Clone, Copy)]
struct Sampling {
    align_corners: bool,
    half_pixel_centers: bool,
}

impl Sampling {
    fn center(self) -> f32 {
        if self.half_pixel_centers { 0.5 } else { 0.0 }
    }

    fn positions(self, input: usize, output: usize) -> impl Iterator<Item = f32> {
        let ends = usize::from(self.align_corners && output > 1);
        let scale = (input - ends) as f32 / (output - ends) as f32;
        (0..output).map(move |place| (place as f32 + self.center()) * scale)
    }

    fn nearest(self, input: usize, output: usize) -> Vec<usize> {
        let place = |position: f32| if self.align_corners { position.round() } else { position } as usize;
        self.positions(input, output).map(|position| place(position).min(input - 1)).collect()
    }

    fn taps(self, input: usize, output: usize) -> Vec<Tap> {
        let tap = |position: f32| {
            let [lower, upper] = [position.floor(), position.ceil()].map(|place| (place as usize).min(input - 1));
            Tap { lower, upper, upper_weight: if upper > lower { position - lower as f32 } else { 0.0 } }
        };
        self.positions(input, output).map(|position| tap(position - self.center())).collect()
    }
}

pub(super) fn resize_bilinear(node: &mut Context<'_, '_>) -> DelegateResult {
    let ResizeBilinearOptions { align_corners, half_pixel_centers, .. } = node.options();
    let sampling = Sampling { align_corners, half_pixel_centers: half_pixel_centers && !align_corners };
    let input = node.input(0)?;
    let (from, to) = (dims(input.shape)?, dims::<4>(node.output_shape(0)?)?);
    check_table(to[1].max(to[2]))?;
    let taps = [1, 2].map(|axis| sampling.taps(from[axis], to[axis]));
    let resized = node.compute(shaders::interpolate(input.value, from, &taps), count(&to))?;
    node.result(resized)
}

pub(super) fn resize_nearest(node: &mut Context<'_, '_>) -> DelegateResult {
    let ResizeNearestNeighborOptions { align_corners, half_pixel_centers, .. } = node.options();
    let (sampling, input) = (Sampling { align_corners, half_pixel_centers }, node.input(0)?);
    let (from, to) = (dims::<4>(input.shape)?, dims::<4>(node.output_shape(0)?)?);
    check_table(to[1].max(to[2]))?;
    let sources = [1, 2].map(|axis| sampling.nearest(from[axis], to[axis]));
    let resized = node.compute(shaders::choose(input.value, from, &sources), count(&to))?;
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
