//! Plain, grouped and depthwise convolution of NHWC images.

use rulite_cpu::internal::{Filter, Geometry, Sweep};
use rulite_cpu::{Arithmetic, Cpu, Padding};
use rulite_tensor::{DType, Shape, TensorView, TensorViewMut};

use super::{Dialect, Inputs, Problem, Reorder, Tensors, UNBOUNDED, call};
use crate::Result;
use crate::error::ensure;
use crate::shapes::dims;

/// The settings of [`conv_2d`], [`depthwise_conv_2d`] and [`transpose_conv_2d`](super::transpose_conv_2d). Pairs are height
/// first.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ConvParams {
    pub(crate) stride: [usize; 2],
    pub(crate) dilation: [usize; 2],
    pub(crate) padding: [Padding; 2],
    pub(crate) bounds: [f32; 2],
    pub(crate) arithmetic: Arithmetic,
    /// Whether int16 products are rounded as LiteRT rounds 32-bit sums.
    pub(crate) narrow_sums: bool,
}

impl Default for ConvParams {
    /// Stride and dilation 1, no padding, no clamp.
    fn default() -> Self {
        let (padding, arithmetic) = Default::default();
        Self { stride: [1; 2], dilation: [1; 2], padding, bounds: UNBOUNDED, arithmetic, narrow_sums: false }
    }
}

impl ConvParams {
    /// How far the window moves.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// How far apart the window's taps lie.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { dilation, ..self }
    }

    /// How far the window may hang over the image's edges, where it finds zeros.
    pub fn padding(self, padding: [Padding; 2]) -> Self {
        Self { padding, ..self }
    }

    /// Limits the results to these real values.
    pub fn clamp(self, min: f32, max: f32) -> Self {
        Self { bounds: [min, max], ..self }
    }

    /// How quantized results are rounded.
    pub fn arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic, ..self }
    }

    /// The shape of the output for an NHWC input, a window of this size and this many output channels.
    pub fn output_shape(&self, input: &[usize], window: [usize; 2], channels: usize) -> Result<Shape> {
        Ok(shape_of(&self.geometry(input, window, channels)?))
    }

    fn geometry(&self, input: &[usize], window: [usize; 2], output_channels: usize) -> Result<Geometry> {
        let [batch, height, width, input_channels] = dims("input", input)?;
        let (rows, columns) = (self.sweep(0, height, window)?, self.sweep(1, width, window)?);
        Ok(Geometry { batch, rows, columns, input_channels, output_channels, groups: 1 })
    }

    pub(super) fn sweep(&self, axis: usize, len: usize, window: [usize; 2]) -> Result<Sweep> {
        Ok(Sweep::new(len, window[axis], self.stride[axis], self.dilation[axis], self.padding[axis])?)
    }

    pub(crate) fn convolution<'a>(&self, tensors: Tensors<'a>) -> Result<Problem<'a>> {
        let [channels, height, width, depth] = dims("filter", &tensors.filter.shape)?;
        let mut geometry = self.geometry(&tensors.input.shape, [height, width], channels)?;
        let inputs = geometry.input_channels;
        ensure!(
            inputs.is_multiple_of(depth),
            "the input has {inputs} channels, which is no multiple of the filter's {depth}"
        );
        geometry.groups = inputs.checked_div(depth).unwrap_or(1);
        let layout = Filter::by_channel(tensors.filter.dtype, geometry.depth());
        Ok(self.problem(tensors, geometry, layout, 0, geometry.groups == 1))
    }

    pub(crate) fn depthwise<'a>(&self, tensors: Tensors<'a>) -> Result<Problem<'a>> {
        let [one, height, width, channels] = dims("filter", &tensors.filter.shape)?;
        ensure!(one == 1, "a depthwise filter's first dimension must be 1, not {one}");
        let mut geometry = self.geometry(&tensors.input.shape, [height, width], channels)?;
        geometry.groups = geometry.input_channels;
        Ok(self.problem(tensors, geometry, Filter::by_depth(tensors.filter.dtype, channels), 3, false))
    }

    pub(super) fn problem<'a>(
        &self,
        tensors: Tensors<'a>,
        geometry: Geometry,
        layout: Filter,
        channel_axis: usize,
        may_be_symmetric: bool,
    ) -> Problem<'a> {
        let narrow_sums = self.narrow_sums || tensors.bias.is_some_and(|bias| bias.dtype == DType::I32);
        let dialect = Dialect::Convolution { may_be_symmetric, narrow_sums };
        let shape = shape_of(&geometry);
        Problem { tensors, geometry, layout, reorder: Reorder::None, channel_axis, bounds: self.bounds, dialect, shape }
    }
}

fn shape_of(geometry: &Geometry) -> Shape {
    [geometry.batch, geometry.rows.output(), geometry.columns.output(), geometry.output_channels].into()
}

/// Convolves an NHWC input with an OHWI filter. If the filter has fewer input channels, the channels are grouped.
///
/// The types are those of LiteRT's `CONV_2D`: all `f32` or all `f16`; quantized `i8`, `u8` or `i16`; or `f32` with an integer
/// filter. The filter is packed on each call; a [`Layer`](crate::Layer) packs it once.
///
/// ```
/// use rulite_kernels::tensor::{DType, Tensor, TensorInfo};
/// use rulite_kernels::{ConvParams, Cpu, conv_2d};
///
/// let image = Tensor::from_slice([1, 2, 3, 1], &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let filter = Tensor::from_slice([1, 2, 2, 1], &[1.0f32; 4])?;
/// let params = ConvParams::default();
/// let mut sums = Tensor::zeroed(TensorInfo::new(DType::F32, params.output_shape(image.shape(), [2, 2], 1)?))?;
/// conv_2d(&Cpu::default(), &params, image.view(), filter.view(), None, sums.view_mut())?;
/// assert_eq!(sums.data::<f32>()?, [12.0, 16.0]);
/// # Ok::<(), rulite_kernels::Error>(())
/// ```
pub fn conv_2d(
    cpu: &Cpu,
    params: &ConvParams,
    input: TensorView<'_>,
    filter: TensorView<'_>,
    bias: Option<TensorView<'_>>,
    output: TensorViewMut<'_>,
) -> Result<()> {
    let problem = params.convolution(Tensors::of(input, filter, bias, output.info()))?;
    call(cpu, params.arithmetic, &problem, Inputs::new(input.bytes(), filter.bytes(), bias), output)
}

/// Convolves each channel of an NHWC input with its own filters, of shape `[1, height, width, output channels]`.
///
/// The types are those of [`conv_2d`].
pub fn depthwise_conv_2d(
    cpu: &Cpu,
    params: &ConvParams,
    input: TensorView<'_>,
    filter: TensorView<'_>,
    bias: Option<TensorView<'_>>,
    output: TensorViewMut<'_>,
) -> Result<()> {
    let problem = params.depthwise(Tensors::of(input, filter, bias, output.info()))?;
    call(cpu, params.arithmetic, &problem, Inputs::new(input.bytes(), filter.bytes(), bias), output)
}
