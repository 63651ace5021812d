//! The operators for pooling and resizing.

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_cpu::internal::Sweep;
use rulite_cpu::{Cpu, Padding};
use rulite_graph::Node;
use rulite_graph::options::{Pool2DOptions, ResizeBilinearOptions, ResizeNearestNeighborOptions};
use rulite_tensor::DType;

use super::unary;
use crate::error::unsupported;
use crate::ops::{activation_bounds, padding};
use crate::pooling::{self, Pool, PoolParams};
use crate::prepared::Prepared;
use crate::resize::{Resize, ResizeParams};
use crate::shapes::size;
use crate::types::Integers;
use crate::{Operator, Result};

pub(super) fn pool(node: &Node, pool: Pool) -> Result<Box<dyn Operator>> {
    let params = pool_params(&node.options.get())?;
    unary(1, move |node| pooling::prepare(node.cpu(), pool, &params, node.input(0)?, node.output(0)?))
}

/// The operator of [`Fused::PaddedMaxPool`](rulite_graph::internal::fused::Fused::PaddedMaxPool).
pub(crate) fn padded_max_pool(
    options: &Pool2DOptions,
    sides: [[usize; 2]; 2],
    filler: f32,
) -> Result<Box<dyn Operator>> {
    let params = pool_params(options)?.padding(sides.map(|[before, after]| Padding::Explicit(before, after)));
    unary(1, move |node| {
        let prepared = pooling::prepare(node.cpu(), Pool::Max, &params, node.input(0)?, node.output(0)?);
        // The nodes that this stands for can do a window that lies wholly on padding.
        let prepared = prepared.map_err(|cause| unsupported!("pooling without padding first ({cause})"))?;
        let input = node.input(0)?;
        if input.dtype != DType::F32 {
            return Ok(prepared);
        }
        let ([rows, columns], channels) = (params.sweeps(&input.shape)?, input.shape[3]);
        let filler = filler.min(params.bounds[1]);
        Ok(Prepared::new(
            prepared.shape,
            prepared.scratch_len,
            move |cpu, input: &[f32], output: &mut [f32], scratch| {
                (prepared.run)(cpu, Some(cast_slice(input)), cast_slice_mut(output), scratch)?;
                let is_whole = |sweep: &Sweep, place| sweep.taps_inside(place).len() == sweep.taps();
                for (row, pixels) in output.chunks_exact_mut(columns.output() * channels).enumerate() {
                    let is_edge = !is_whole(&rows, row % rows.output());
                    for (_, pixel) in pixels
                        .chunks_exact_mut(channels)
                        .enumerate()
                        .filter(|&(at, _)| is_edge || !is_whole(&columns, at))
                    {
                        pixel.iter_mut().for_each(|value| *value = value.max(filler));
                    }
                }
                Ok(())
            },
        ))
    })
}

pub(super) fn pool_params(options: &Pool2DOptions) -> Result<PoolParams> {
    Ok(PoolParams {
        window: [size("window's height", options.filter_height)?, size("window's width", options.filter_width)?],
        stride: [size("vertical stride", options.stride_h)?, size("horizontal stride", options.stride_w)?],
        padding: [padding(options.padding); 2],
        bounds: activation_bounds(options.fused_activation_function)?,
    })
}

pub(super) fn resize_bilinear(node: &Node) -> Result<Box<dyn Operator>> {
    let ResizeBilinearOptions { align_corners, half_pixel_centers, .. } = node.options.get();
    // The two exclude each other. Given both, XNNPACK aligns the corners.
    resize(align_corners, half_pixel_centers && !align_corners, |resize, cpu| resize.bilinear(cpu))
}

pub(super) fn resize_nearest(node: &Node) -> Result<Box<dyn Operator>> {
    let ResizeNearestNeighborOptions { align_corners, half_pixel_centers, .. } = node.options.get();
    resize(align_corners, half_pixel_centers, |resize, _| resize.nearest())
}

fn resize(
    align_corners: bool,
    half_pixel_centers: bool,
    method: fn(&Resize<'_>, &Cpu) -> Result<Prepared>,
) -> Result<Box<dyn Operator>> {
    let params = ResizeParams::default().align_corners(align_corners).half_pixel_centers(half_pixel_centers);
    unary(2, move |node| {
        let [height, width] = Integers::of(node.value(1)?)?.exactly("size")?;
        let size = [size("new height", height)?, size("new width", width)?];
        let resize = Resize::new(params.arithmetic(node.arithmetic()), node.input(0)?, node.output(0)?.dtype, size)?;
        if resize.changes_nothing() {
            node.allow_view(0, 0, 0)?;
        }
        method(&resize, node.cpu())
    })
}
