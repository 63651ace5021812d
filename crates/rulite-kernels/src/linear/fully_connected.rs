//! The product of rows of input and a matrix of weights.

use rulite_cpu::internal::{Filter, Geometry};
use rulite_cpu::{Arithmetic, Cpu};
use rulite_tensor::{DType, Quantization, Shape, TensorView, TensorViewMut};

use super::{Dialect, Inputs, Problem, Reorder, Tensors, UNBOUNDED, call};
use crate::Result;
use crate::error::ensure;
use crate::shapes::dims;

/// The settings of [`fully_connected`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct FullyConnectedParams {
    pub(crate) bounds: [f32; 2],
    pub(crate) arithmetic: Arithmetic,
    pub(crate) asymmetric_inputs: bool,
    pub(crate) keep_dims: bool,
    pub(crate) shuffled: bool,
}

impl Default for FullyConnectedParams {
    fn default() -> Self {
        Self {
            bounds: UNBOUNDED,
            arithmetic: Arithmetic::default(),
            asymmetric_inputs: true,
            keep_dims: true,
            shuffled: false,
        }
    }
}

impl FullyConnectedParams {
    /// Limits the results to these real values.
    pub fn clamp(self, min: f32, max: f32) -> Self {
        Self { bounds: [min, max], ..self }
    }

    /// How quantized results are rounded.
    pub fn arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic, ..self }
    }

    pub(crate) fn problem<'a>(&self, tensors: Tensors<'a>) -> Result<Problem<'a>> {
        let (input, filter) = (&tensors.input.shape, tensors.filter);
        let [channels, depth] = dims("filter", &filter.shape)?;
        let (rows, shape): (_, Shape) = match input.split_last() {
            Some((&last, outer)) if self.keep_dims => {
                ensure!(
                    last == depth,
                    "the input has shape {input}, but its last dimension must be the filter's, {depth}"
                );
                (outer.iter().product(), outer.iter().copied().chain([channels]).collect())
            }
            _ => {
                let rows = input.elements().checked_div(depth).unwrap_or(input.first().copied().unwrap_or(1));
                ensure!(
                    rows * depth == input.elements(),
                    "the input has shape {input}, which makes no whole rows of {depth}"
                );
                (rows, [rows, channels].into())
            }
        };
        let reorder = match filter.quantization {
            _ if self.shuffled => {
                let fits = filter.dtype == DType::U8 && channels.is_multiple_of(4) && depth.is_multiple_of(16);
                ensure!(
                    fits,
                    "shuffled weights must be uint8 in blocks of 4 by 16, not {} {}",
                    filter.dtype,
                    filter.shape
                );
                Reorder::Unshuffle
            }
            Quantization::Blockwise(_) if matches!(tensors.input.dtype, DType::F32 | DType::F16) => Reorder::Dequantize,
            _ => Reorder::None,
        };
        let (geometry, layout) = (Geometry::matrix(rows, depth, channels)?, Filter::by_channel(filter.dtype, depth));
        let dialect = Dialect::FullyConnected { asymmetric: self.asymmetric_inputs };
        Ok(Problem { tensors, geometry, layout, reorder, channel_axis: 0, bounds: self.bounds, dialect, shape })
    }
}

/// Multiplies an input of shape `[.., depth]` by a filter of shape `[channels, depth]`, giving `[.., channels]`.
///
/// The types are those of [`conv_2d`](super::conv_2d); the filter may also be `i16`, or quantized by blocks.
///
/// ```
/// use rulite_kernels::tensor::{DType, Tensor, TensorInfo};
/// use rulite_kernels::{Cpu, FullyConnectedParams, fully_connected};
///
/// let input = Tensor::from_slice([1, 2], &[3.0f32, 1.0])?;
/// let filter = Tensor::from_slice([2, 2], &[1.0f32, 1.0, -1.0, 1.0])?;
/// let mut output = Tensor::zeroed(TensorInfo::new(DType::F32, [1, 2]))?;
/// let relu = FullyConnectedParams::default().clamp(0.0, f32::INFINITY);
/// fully_connected(&Cpu::default(), &relu, input.view(), filter.view(), None, output.view_mut())?;
/// assert_eq!(output.data::<f32>()?, [4.0, 0.0]);
/// # Ok::<(), rulite_kernels::Error>(())
/// ```
pub fn fully_connected(
    cpu: &Cpu,
    params: &FullyConnectedParams,
    input: TensorView<'_>,
    filter: TensorView<'_>,
    bias: Option<TensorView<'_>>,
    output: TensorViewMut<'_>,
) -> Result<()> {
    let problem = params.problem(Tensors::of(input, filter, bias, output.info()))?;
    call(cpu, params.arithmetic, &problem, Inputs::new(input.bytes(), filter.bytes(), bias), output)
}
