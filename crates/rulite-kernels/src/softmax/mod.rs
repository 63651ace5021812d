//! Softmax and its logarithm, along the last axis.

mod bytes;
mod logarithm;
mod words;

use rulite_cpu::Cpu;
use rulite_cpu::internal::{RowFunction, normalize_rows};
use rulite_tensor::{DType, Element, TensorInfo, TensorView, TensorViewMut};

use crate::Result;
use crate::error::{ensure, invalid, unsupported};
use crate::prepared::Prepared;
use crate::quant::affine_of;
use crate::types::require_type;

/// The most rows whose totals are worked on side by side.
const BATCH_ROWS: usize = 64;

/// Writes the softmax of `beta` times the input, along the last axis.
///
/// The tensors are both `f32`, `f16`, `i8`, `u8` or `i16`, or else bytes go in and `i16` comes out. An `i16` input
/// needs an output of scale 1/32768 and zero point 0. With that, or with an output whose range is 0 to 1, integers are
/// those of LiteRT's reference kernel.
///
/// ```
/// use rulite_kernels::tensor::Tensor;
///
/// let logits = Tensor::from_slice([2], &[3.0f32, 3.0])?;
/// let mut probabilities = logits.clone();
/// rulite_kernels::softmax(&Default::default(), 1.0, logits.view(), probabilities.view_mut())?;
/// assert_eq!(probabilities.data::<f32>()?, [0.5, 0.5]);
/// # Ok::<(), rulite_kernels::Error>(())
/// ```
pub fn softmax(cpu: &Cpu, beta: f32, input: TensorView<'_>, output: TensorViewMut<'_>) -> Result<()> {
    prepare(beta, input.info(), output.info())?.call(cpu, input, output)
}

/// Writes the logarithm of the softmax, along the last axis.
///
/// The tensors are both `f32`, `f16`, `i8` or `u8`. An output of bytes has scale 1/16, and the greatest byte as its
/// zero point.
pub fn log_softmax(cpu: &Cpu, input: TensorView<'_>, output: TensorViewMut<'_>) -> Result<()> {
    prepare_log(input.info(), output.info())?.call(cpu, input, output)
}

pub(crate) fn prepare(beta: f32, input: &TensorInfo, output: &TensorInfo) -> Result<Prepared> {
    ensure!(beta.is_finite(), "beta is {beta}, but must be finite");
    match (input.dtype, output.dtype) {
        (DType::F32 | DType::F16, _) => float_rows(RowFunction::Softmax(beta), input, output),
        (DType::I8, DType::I8) | (DType::U8, DType::U8) => bytes::softmax::<u8>(beta, input, output),
        (DType::I8 | DType::U8, DType::I16) => bytes::softmax::<i16>(beta, input, output),
        (DType::I16, DType::I16) => words::softmax(beta, input, output),
        (input, output) => Err(unsupported!("a softmax from {input} to {output}")),
    }
}

pub(crate) fn prepare_log(input: &TensorInfo, output: &TensorInfo) -> Result<Prepared> {
    match (input.dtype, output.dtype) {
        (DType::F32 | DType::F16, _) => float_rows(RowFunction::LogSoftmax, input, output),
        (DType::I8, DType::I8) | (DType::U8, DType::U8) => bytes::log_softmax(input, output),
        (input, output) => Err(unsupported!("a log softmax from {input} to {output}")),
    }
}

/// Applies `function` along the last axis of `f32` or `f16`.
pub(crate) fn float_rows(function: RowFunction, input: &TensorInfo, output: &TensorInfo) -> Result<Prepared> {
    require_type("output", output.dtype, &[input.dtype])?;
    let width = row_width(input)?;
    Ok(Prepared::in_place(&input.shape, move |cpu, data| normalize_rows(cpu, function, width, data)).widened_for(input))
}

/// Calls `row` on each row along the last axis, in parallel. An element costs it about `cycles`.
pub(crate) fn each_row<T: Element, U: Element>(
    input: &TensorInfo,
    cycles: usize,
    row: impl Fn(&[T], &mut [U]) + Send + Sync + 'static,
) -> Result<Prepared> {
    in_batches(
        input,
        cycles,
        #[inline(always)]
        move |width, input: &[T], output: &mut [U]| {
            for (index, output) in output.chunks_exact_mut(width).enumerate() {
                row(&input[index * width..][..width], output);
            }
        },
    )
}

/// Calls `batch`, compiled for the instruction set, with the rows' width and up to [`BATCH_ROWS`] of them.
fn in_batches<T: Element, U: Element>(
    input: &TensorInfo,
    cycles: usize,
    batch: impl Fn(usize, &[T], &mut [U]) + Send + Sync + 'static,
) -> Result<Prepared> {
    let width = row_width(input)?;
    Ok(Prepared::new(&input.shape, 0, move |cpu, input: &[T], output, _| {
        let batch_len = width * (4096 / width).clamp(1, BATCH_ROWS);
        cpu.for_each_chunk(output, cpu.chunk_len(input.len(), width, cycles), |start, output| {
            for (input, output) in input[start..][..output.len()].chunks(batch_len).zip(output.chunks_mut(batch_len)) {
                cpu.isa().vectorize(
                    #[inline(always)]
                    || batch(width, input, output),
                );
            }
        });
        Ok(())
    }))
}

/// Checks the quantization of an output whose range the operator fixes.
pub(crate) fn require_quantization(output: &TensorInfo, steps_in_one: u16, zero_point: i32) -> Result<()> {
    let given = affine_of("output", output)?;
    ensure!(
        is_one_over(steps_in_one.into(), given.scale) && given.zero_point == zero_point,
        "the output has scale {} and zero point {}, but must have 1/{steps_in_one} and {zero_point}",
        given.scale,
        given.zero_point
    );
    Ok(())
}

/// Converters round such scales, and LiteRT allows them this much.
fn is_one_over(steps: f32, scale: f32) -> bool {
    (scale * steps - 1.0).abs() <= 0.001
}

fn row_width(input: &TensorInfo) -> Result<usize> {
    input.shape.last().copied().ok_or_else(|| invalid!("the input is a scalar, but must have at least one dimension"))
}
