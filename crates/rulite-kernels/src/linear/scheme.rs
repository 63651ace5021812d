//! Which arithmetic a problem's element types call for, and its constants.

use rulite_cpu::internal::{DynamicRange, Requantizer, Rounding};
use rulite_cpu::{Arithmetic, Isa};
use rulite_tensor::{Affine, Constant, DType, Quantization};

use super::nibbles::Nibbles;
use super::wide::Wide;
use super::{Dialect, Problem};
use crate::Result;
use crate::error::{ensure, invalid, unsupported};
use crate::quant::{affine_of, quantized_bounds};
use crate::types::require_type;

pub(super) enum Scheme {
    /// `f32` throughout, though the filter may be stored in `f16`.
    Float,
    /// `f32` in and out with an int4 filter that is quantized by blocks: the input is quantized row by row.
    Nibbles(Nibbles),
    /// Any other filter that is quantized by blocks. It is widened to `f32`, and the input is rounded as if to bytes.
    Blockwise,
    /// `f32` in and out with an integer filter: the input is quantized by its own range, row by row or image by image.
    Hybrid { range: DynamicRange, by_rows: bool, scales: Vec<f32> },
    /// Bytes in; bytes out or, without a requantizer, their sums.
    Bytes { signed: bool, input: Affine, requantizer: Option<Requantizer> },
    /// int16 in or out.
    Wide(Wide),
}

impl Scheme {
    /// The scheme, and the filter's type and zero point as it reads them.
    pub(super) fn of(isa: Isa, problem: &Problem<'_>, arithmetic: Arithmetic) -> Result<(Self, DType, i32)> {
        use DType::{F16, F32, I2, I4, I8, I16, I32, I64, U8};
        let (input, output) = (problem.tensors.input, problem.tensors.output);
        let filter = problem.reorder.dtype(problem.tensors.filter.dtype);
        let require_bias =
            |allowed| problem.tensors.bias.map_or(Ok(()), |bias| require_type("bias", bias.dtype, allowed));
        let (float_biases, ends): (&[_], _) = match problem.is_half() {
            true => (&[F16, F32], [F32; 2]),
            false => (&[F32], [input.dtype, output.dtype]),
        };
        match (ends[0], filter, ends[1]) {
            (F32, F32 | F16, F32) => {
                require_bias(float_biases)?;
                Ok((
                    match problem.reorder {
                        super::Reorder::Dequantize => Nibbles::new(isa, problem).map_or(Self::Blockwise, Self::Nibbles),
                        _ => Self::Float,
                    },
                    filter,
                    0,
                ))
            }
            (F32, I8 | U8 | I4 | I2, F32) => {
                require_bias(float_biases)?;
                let (scales, zero_point) = filter_quantization(problem)?;
                let (asymmetric, by_rows) = match problem.dialect {
                    Dialect::Convolution { may_be_symmetric, .. } => {
                        (!may_be_symmetric || scales.windows(2).any(|pair| pair[0] != pair[1]), false)
                    }
                    Dialect::FullyConnected { asymmetric } | Dialect::MatMul { asymmetric } => (asymmetric, true),
                };
                let range = if asymmetric || (arithmetic == Arithmetic::Fast && runs_on_xnnpack(problem)) {
                    DynamicRange::Asymmetric
                } else {
                    DynamicRange::Symmetric
                };
                // Old converters labelled their symmetric int8 filters uint8.
                let (filter, zero_point) = if filter == U8 { (I8, 0) } else { (filter, zero_point) };
                Ok((Self::Hybrid { range, by_rows, scales }, filter, zero_point))
            }
            (I8, I8 | I4 | I2, I8) | (U8, U8, U8) => {
                require_bias(&[I32])?;
                let (factors, zero_point) = factors(problem)?;
                let rounding = match (arithmetic, problem.dialect) {
                    (Arithmetic::Exact, Dialect::FullyConnected { .. }) => Rounding::Double,
                    (Arithmetic::Exact, _) => Rounding::FixedPoint,
                    _ => Rounding::Single,
                };
                let (signed, affine) = (input.dtype == I8, affine_of("output", output)?);
                let bounds = quantized_bounds(problem.bounds, affine, output.dtype)?;
                let requantizer =
                    Some(Requantizer::new(factors.into_iter(), rounding, signed, affine.zero_point, bounds));
                Ok((Self::Bytes { signed, input: affine_of("input", input)?, requantizer }, filter, zero_point))
            }
            (I8, I8, I32) if matches!(problem.dialect, Dialect::MatMul { .. }) => {
                let scheme = Self::Bytes { signed: true, input: affine_of("input", input)?, requantizer: None };
                Ok((scheme, filter, filter_quantization(problem)?.1))
            }
            (I16, I16 | I8 | I4 | I2, I16) | (I8, I8 | I4 | I2, I16) | (U8, U8, I16) => {
                require_bias(&[I64, I32])?;
                let (factors, zero_point) = factors(problem)?;
                Ok((Self::Wide(Wide::new(problem, factors)?), filter, zero_point))
            }
            _ => {
                let (input, output) = (input.dtype, output.dtype);
                Err(unsupported!("{input} input with a {} filter and {output} output", problem.tensors.filter.dtype))
            }
        }
    }
}

/// Whether LiteRT gives a layer with float input and an integer filter to XNNPACK. Whatever the model asks for, that uses
/// the whole range of a byte for the input, which is up to twice as fine.
fn runs_on_xnnpack(problem: &Problem<'_>) -> bool {
    let is_taken = match (problem.tensors.filter.dtype, problem.dialect) {
        (DType::I8, _) => true,
        (DType::I4, Dialect::FullyConnected { .. }) => problem.geometry.depth().is_multiple_of(2),
        (DType::I2, Dialect::FullyConnected { .. }) => problem.geometry.depth().is_multiple_of(4),
        _ => false,
    };
    is_taken && !problem.tensors.constant.is_some_and(Constant::is_sparse_in_file)
}

/// The filter's scale for each of the geometry's channels, and its one zero point.
fn filter_quantization(problem: &Problem<'_>) -> Result<(Vec<f32>, i32)> {
    let (filter, axis) = (problem.tensors.filter, problem.channel_axis);
    let affines = match &filter.quantization {
        Quantization::PerTensor(affine) => std::slice::from_ref(affine),
        Quantization::PerChannel(each) if each.axis == axis && each.channels.len() == filter.shape[axis] => {
            &each.channels
        }
        Quantization::PerChannel(each) => {
            return Err(unsupported!("a filter with scales along axis {} instead of {axis}", each.axis));
        }
        Quantization::None => return Err(invalid!("the filter is {} but has no scale", filter.dtype)),
        _ => {
            return Err(unsupported!(
                "a filter that is quantized by blocks, with {} input",
                problem.tensors.input.dtype
            ));
        }
    };
    let zero_point = affines.first().map_or(0, |affine| affine.zero_point);
    if affines.iter().any(|affine| affine.zero_point != zero_point) {
        return Err(unsupported!("a filter whose zero point differs from channel to channel"));
    }
    if let Some(Affine { scale, .. }) = affines.iter().find(|affine| !(0.0..f32::INFINITY).contains(&affine.scale)) {
        return Err(invalid!("the filter has the scale {scale}, but scales must be finite and not negative"));
    }
    Ok((affines.iter().map(|affine| affine.scale).cycle().take(problem.geometry.output_channels).collect(), zero_point))
}

/// What each channel's sum is multiplied by to give the output, and the filter's zero point.
fn factors(problem: &Problem<'_>) -> Result<(Vec<f64>, i32)> {
    let super::Tensors { input, filter, output, .. } = problem.tensors;
    let (scales, zero_point) = filter_quantization(problem)?;
    let (input_scale, output_scale) = (affine_of("input", input)?.scale, affine_of("output", output)?.scale);
    let product = |scale: f32| f64::from(input_scale) * f64::from(scale);
    ensure!(filter.dtype != DType::I16 || zero_point == 0, "an int16 filter's zero point must be 0, not {zero_point}");
    Ok((scales.into_iter().map(|scale| product(scale) / f64::from(output_scale)).collect(), zero_point))
}

#[cfg(all(test, feature = "core-operators"))]
mod tests {
    use rulite_tensor::{DType, Quantization, Tensor, f16};

    use crate::options::{Conv2DOptions, FullyConnectedOptions};
    use crate::{Arithmetic, Builtin, Standalone};

    #[test]
    fn a_float_input_gets_all_of_a_byte_unless_arithmetic_is_exact() {
        for (arithmetic, expected) in [(Arithmetic::Fast, 1.0), (Arithmetic::Exact, 0.0)] {
            let filter =
                Tensor::from_slice([1, 2], &[0i8, 1]).unwrap().with_quantization(Quantization::per_tensor(1.0, 0));
            let outputs = Standalone::new(Builtin::FullyConnected, FullyConnectedOptions::default())
                .unwrap()
                .input(Tensor::from_slice([1, 2], &[255.0f32, 1.0]).unwrap())
                .constant(filter)
                .output(DType::F32)
                .arithmetic(arithmetic)
                .run()
                .unwrap();
            assert_eq!(outputs[0].data::<f32>().unwrap(), [expected], "{arithmetic:?}");
        }
    }

    #[test]
    fn halves_may_have_an_integer_filter() {
        let filter =
            Tensor::from_slice([1, 2], &[1i8, -4]).unwrap().with_quantization(Quantization::per_tensor(0.5, 0));
        let halves = |shape: &[usize], values: &[f32]| {
            Tensor::from_slice(shape, &Vec::from_iter(values.iter().copied().map(f16::from_f32))).unwrap()
        };
        let layer = Standalone::new(Builtin::FullyConnected, FullyConnectedOptions::default()).unwrap();
        let mut layer = layer
            .input(halves(&[1, 2], &[255.0, 2.0]))
            .constant(filter)
            .constant(halves(&[1], &[0.25]))
            .output(DType::F16);
        assert_eq!(layer.run().unwrap(), [halves(&[1, 1], &[123.75])]);
    }

    #[test]
    fn scales_are_multiplied_in_double_precision() {
        let zero =
            |scale| Tensor::from_slice([1; 4], &[0u8]).unwrap().with_quantization(Quantization::per_tensor(scale, 0));
        let outputs =
            Standalone::new(Builtin::Conv2d, Conv2DOptions { stride_w: 1, stride_h: 1, ..Default::default() })
                .unwrap()
                .input(zero(0.259_168_48))
                .constant(zero(0.001_220_880_5))
                .constant(Tensor::from_slice([1], &[6060]).unwrap())
                .output(zero(0.023_529_463).info().clone())
                .arithmetic(Arithmetic::Exact)
                .run()
                .unwrap();
        assert_eq!(outputs[0].data::<u8>().unwrap(), [81], "a product rounded to `f32` gives 82");
    }
}
