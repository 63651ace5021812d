//! Pooling over the height and width of NHWC images.

use rulite_cpu::internal::{Pooling, Sweep};
use rulite_cpu::{Cpu, Padding, Scratch};
use rulite_tensor::{DType, Shape, TensorInfo, TensorView, TensorViewMut};

use crate::Result;
use crate::error::ensure;
use crate::prepared::Prepared;
use crate::quant::{affine_of, quantized_bounds, range_of};
use crate::shapes::dims;
use crate::types::{UNBOUNDED, require_type, with_type};

/// The window of [`max_pool_2d`], [`average_pool_2d`] and [`l2_pool_2d`]. Pairs are height first.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct PoolParams {
    pub(crate) window: [usize; 2],
    pub(crate) stride: [usize; 2],
    pub(crate) padding: [Padding; 2],
    pub(crate) bounds: [f32; 2],
}

impl PoolParams {
    /// A window of this size that moves by its own size and stays inside the image.
    pub fn new(window: [usize; 2]) -> Self {
        Self { window, stride: window, padding: [Padding::Valid; 2], bounds: UNBOUNDED }
    }

    /// How far the window moves.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// How far the window may hang over the image's edges. Padding takes no part in a maximum or an average.
    pub fn padding(self, padding: [Padding; 2]) -> Self {
        Self { padding, ..self }
    }

    /// Limits the results to these real values.
    pub fn clamp(self, min: f32, max: f32) -> Self {
        Self { bounds: [min, max], ..self }
    }

    /// The shape of the output for an NHWC input of this shape.
    pub fn output_shape(&self, input: &[usize]) -> Result<Shape> {
        let ([batches, .., channels], [rows, columns]) = (dims::<4>("input", input)?, self.sweeps(input)?);
        Ok([batches, rows.output(), columns.output(), channels].into())
    }

    pub(crate) fn sweeps(&self, input: &[usize]) -> Result<[Sweep; 2]> {
        let [_, height, width, _] = dims("input", input)?;
        let sweep = |axis: usize, len: usize| {
            // However far too large for the image an unpadded window is, it just has no place.
            let taps = if self.padding[axis] == Padding::Valid { len.saturating_add(1) } else { usize::MAX };
            Sweep::new(len, taps.min(self.window[axis]), self.stride[axis], 1, self.padding[axis])
        };
        Ok([sweep(0, height)?, sweep(1, width)?])
    }
}

/// Writes the greatest element of each window.
///
/// The tensors are NHWC, and both `f32`, `f16`, `i8`, `u8` or `i16`. Integers keep the input's scale and zero point.
///
/// ```
/// use rulite_kernels::tensor::{DType, Tensor, TensorInfo};
/// use rulite_kernels::{Cpu, PoolParams, max_pool_2d};
///
/// let image = Tensor::from_slice([1, 2, 4, 1], &[1.0f32, 2.0, 3.0, 4.0, 8.0, 7.0, 6.0, 5.0])?;
/// let params = PoolParams::new([2, 2]);
/// let mut pooled = Tensor::zeroed(TensorInfo::new(DType::F32, params.output_shape(image.shape())?))?;
/// max_pool_2d(&Cpu::default(), &params, image.view(), pooled.view_mut())?;
/// assert_eq!(pooled.data::<f32>()?, [8.0, 6.0]);
/// # Ok::<(), rulite_kernels::Error>(())
/// ```
pub fn max_pool_2d(cpu: &Cpu, params: &PoolParams, input: TensorView<'_>, output: TensorViewMut<'_>) -> Result<()> {
    prepare(cpu, Pool::Max, params, input.info(), output.info())?.call(cpu, input, output)
}

/// Writes the mean of each window, rounding integers with ties away from zero. It takes what [`max_pool_2d`] does.
pub fn average_pool_2d(cpu: &Cpu, params: &PoolParams, input: TensorView<'_>, output: TensorViewMut<'_>) -> Result<()> {
    prepare(cpu, Pool::Average, params, input.info(), output.info())?.call(cpu, input, output)
}

/// Writes the root of the mean square of each window. The tensors are NHWC, and both `f32` or `f16`.
pub fn l2_pool_2d(cpu: &Cpu, params: &PoolParams, input: TensorView<'_>, output: TensorViewMut<'_>) -> Result<()> {
    prepare(cpu, Pool::L2, params, input.info(), output.info())?.call(cpu, input, output)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pool {
    Max,
    Average,
    L2,
}

pub(crate) fn prepare(
    cpu: &Cpu,
    pool: Pool,
    params: &PoolParams,
    input: &TensorInfo,
    output: &TensorInfo,
) -> Result<Prepared> {
    require_type("output", output.dtype, &[input.dtype])?;
    let (shape, [rows, columns]) = (params.output_shape(&input.shape)?, params.sweeps(&input.shape)?);
    let pooling = Pooling::new(shape[0], rows, columns, shape[3])?;
    let bounds @ [min, max] = params.bounds;
    ensure!(min <= max, "the results are to be clamped from {min} to {max}, but the first must not be the greater");

    if pool == Pool::L2 || matches!(input.dtype, DType::F32 | DType::F16) {
        require_type("input", input.dtype, &[DType::F32, DType::F16])?;
        let squares = if pool == Pool::L2 { Scratch::bytes_for::<f32>(input.shape.elements()) } else { 0 };
        let scratch_len = pooling.scratch_len::<f32>(cpu).saturating_add(squares);
        let prepared = Prepared::new(shape, scratch_len, move |cpu, input, output, scratch| match pool {
            Pool::Max => Ok(pooling.max(cpu, input, output, bounds, scratch)?),
            Pool::Average => Ok(pooling.average(cpu, input, output, bounds, scratch)?),
            Pool::L2 => root_mean_square(&pooling, cpu, input, output, bounds, scratch),
        });
        return Ok(prepared.widened_for(input));
    }
    with_type!(input.dtype, T in [i8, u8, i16] => {
        let bounds = match bounds {
            UNBOUNDED => range_of(output.dtype)?,
            _ => quantized_bounds(bounds, affine_of("output", output)?, output.dtype)?,
        };
        let bounds = bounds.map(|bound| bound as T);
        Ok(Prepared::new(shape, pooling.scratch_len::<T>(cpu), move |cpu, input, output, scratch| match pool {
            Pool::Max => Ok(pooling.max(cpu, input, output, bounds, scratch)?),
            _ => Ok(pooling.rounded_average(cpu, input, output, bounds, scratch)?),
        }))
    })
}

fn root_mean_square(
    pooling: &Pooling,
    cpu: &Cpu,
    input: &[f32],
    output: &mut [f32],
    [min, max]: [f32; 2],
    mut scratch: Scratch<'_>,
) -> Result<()> {
    let squares = scratch.take::<f32>(input.len())?;
    squares.iter_mut().zip(input).for_each(|(square, value)| *square = value * value);
    pooling.average(cpu, squares, output, UNBOUNDED, scratch)?;
    output.iter_mut().for_each(|mean| *mean = mean.sqrt().clamp(min, max));
    Ok(())
}
