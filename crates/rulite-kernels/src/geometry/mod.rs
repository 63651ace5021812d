//! Which elements an operator reads: its padding, its ranges and its sampling, as rulite's own kernels resolve them.

mod slices;

use rulite_graph::options::{
    Conv2DOptions, DepthwiseConv2DOptions, Padding, Pool2DOptions, ResizeBilinearOptions, ResizeNearestNeighborOptions,
    TransposeConvOptions,
};
use rulite_graph::{Builtin, Node};

pub(crate) use self::slices::start_within;
pub use self::slices::{Range, slice, strided_slice};
use crate::error::{ensure, invalid};
use crate::resize::Axis;
use crate::shapes::size;
use crate::{ResizeParams, Result};

/// A window's way along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sweep {
    /// The input's length.
    pub input: usize,
    /// How many places the window takes.
    pub output: usize,
    /// The elements in the window.
    pub taps: usize,
    /// How far it moves.
    pub stride: usize,
    /// How far apart its elements lie.
    pub dilation: usize,
    /// The padding before the input.
    pub before: usize,
}

impl Sweep {
    /// Resolves the padding of a window with these options.
    pub fn new(input: usize, taps: usize, stride: i32, dilation: i32, padding: Padding) -> Result<Self> {
        let (stride, dilation) = (size("stride", stride)?, size("dilation", dilation)?);
        let sweep = rulite_cpu::internal::Sweep::new(input, taps, stride, dilation, crate::ops::padding(padding))?;
        Ok(Self { input, output: sweep.output(), taps, stride, dilation, before: sweep.before() })
    }
}

/// How a convolution or a pooling goes down and across an image of this height and width, with a window of that size.
/// For `TRANSPOSE_CONV` the image is the output.
pub fn sweeps(node: &Node, image: [usize; 2], window: [usize; 2]) -> Result<[Sweep; 2]> {
    let (padding, stride, dilation) = match node.builtin() {
        Some(Builtin::Conv2d) => {
            let it: Conv2DOptions = node.options.get();
            (it.padding, [it.stride_h, it.stride_w], [it.dilation_h_factor, it.dilation_w_factor])
        }
        Some(Builtin::DepthwiseConv2d) => {
            let it: DepthwiseConv2DOptions = node.options.get();
            (it.padding, [it.stride_h, it.stride_w], [it.dilation_h_factor, it.dilation_w_factor])
        }
        Some(Builtin::TransposeConv) => {
            let it: TransposeConvOptions = node.options.get();
            (it.padding, [it.stride_h, it.stride_w], [1; 2])
        }
        Some(Builtin::AveragePool2d | Builtin::MaxPool2d | Builtin::L2Pool2d) => {
            let it: Pool2DOptions = node.options.get();
            (it.padding, [it.stride_h, it.stride_w], [1; 2])
        }
        _ => return Err(invalid!("{} moves no window over an image", node.op)),
    };
    let along = |axis: usize| Sweep::new(image[axis], window[axis], stride[axis], dilation[axis], padding);
    Ok([along(0)?, along(1)?])
}

/// Where a resized row or column comes from: between two of the input's, or from one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The one before it.
    pub lower: usize,
    /// The one after it.
    pub upper: usize,
    /// How far it is from `lower` to `upper`, from 0 to 1.
    pub weight: f32,
}

/// Where a resize of floats takes each of `output` rows from, given `input` of them. Columns go the same way.
pub fn samples(node: &Node, input: usize, output: usize) -> Result<impl Iterator<Item = Sample> + use<>> {
    let (is_bilinear, corners, centers) = match node.builtin() {
        Some(Builtin::ResizeBilinear) => {
            let ResizeBilinearOptions { align_corners, half_pixel_centers, .. } = node.options.get();
            (true, align_corners, half_pixel_centers && !align_corners)
        }
        Some(Builtin::ResizeNearestNeighbor) => {
            let ResizeNearestNeighborOptions { align_corners, half_pixel_centers, .. } = node.options.get();
            (false, align_corners, half_pixel_centers)
        }
        _ => return Err(invalid!("{} resizes no image", node.op)),
    };
    ensure!(input > 0 || output == 0, "there is no pixel to resize");
    let axis = Axis::new(input, output, ResizeParams::default().align_corners(corners).half_pixel_centers(centers));
    Ok((0..output).map(move |place| {
        if !is_bilinear {
            return Sample { lower: axis.nearest(place), upper: axis.nearest(place), weight: 0.0 };
        }
        let tap = axis.tap(place);
        let weight = if tap.upper > tap.lower { tap.weight } else { 0.0 };
        Sample { lower: tap.lower as usize, upper: tap.upper as usize, weight }
    }))
}
