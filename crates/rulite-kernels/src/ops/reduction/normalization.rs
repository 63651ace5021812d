//! Operators that rescale along the last axis.

use num_traits::AsPrimitive;
use rulite_cpu::internal::{Multiplier, RowFunction};
use rulite_graph::Node;
use rulite_graph::options::{Activation, L2NormOptions, LocalResponseNormalizationOptions, SoftmaxOptions};
use rulite_tensor::{DType, Element, TensorInfo};

use super::unary;
use crate::error::unsupported;
use crate::prepared::Prepared;
use crate::quant::fixed_point::inverse_sqrt;
use crate::quant::{affine_of, range_of};
use crate::shapes::size;
use crate::softmax::{self, each_row, float_rows, require_quantization};
use crate::types::{require_type, with_type};
use crate::{Operator, Result};

/// What the length of a row of floats is taken to be at least.
const LEAST_LENGTH: f32 = 1e-6;

pub(super) fn softmax(node: &Node) -> Result<Box<dyn Operator>> {
    let SoftmaxOptions { beta, .. } = node.options.get();
    unary(1, move |node| softmax::prepare(beta, node.input(0)?, node.output(0)?))
}

pub(super) fn log_softmax(_: &Node) -> Result<Box<dyn Operator>> {
    unary(1, |node| softmax::prepare_log(node.input(0)?, node.output(0)?))
}

pub(super) fn l2(node: &Node) -> Result<Box<dyn Operator>> {
    let L2NormOptions { fused_activation_function: activation, .. } = node.options.get();
    if activation != Activation::None {
        return Err(unsupported!("the fused activation {activation:?}"));
    }
    unary(1, |node| {
        let (input, output) = (node.input(0)?, node.output(0)?);
        match input.dtype {
            DType::F32 | DType::F16 => float_rows(RowFunction::L2Normalize(LEAST_LENGTH), input, output),
            dtype => with_type!(dtype, T in [i8, u8] => l2_of_bytes::<T>(input, output)),
        }
    })
}

fn l2_of_bytes<T: Element + Into<i32>>(input: &TensorInfo, output: &TensorInfo) -> Result<Prepared>
where
    i32: AsPrimitive<T>,
{
    const FRACTION_BITS: i32 = 7;
    require_type("output", output.dtype, &[T::DTYPE])?;
    let (zero_point, [min, max]) = (affine_of("input", input)?.zero_point, range_of(T::DTYPE)?);
    require_quantization(output, 1 << FRACTION_BITS, min + 128)?;
    // LiteRT raises unsigned values and the multiplier of signed ones, which rounds differently.
    let raise = if T::DTYPE == DType::U8 { FRACTION_BITS } else { 0 };
    each_row(input, 6, move |input: &[T], output: &mut [T]| {
        let values = input.iter().map(|&value| value.into() - zero_point);
        let squares: i64 = values.clone().map(|value| i64::from(value * value)).sum();
        let halvings = 33u32.saturating_sub(squares.leading_zeros()).div_ceil(2) as i32;
        let Multiplier { mantissa, shift } = inverse_sqrt((squares >> (2 * halvings)) as i32);
        let multiplier = Multiplier { mantissa, shift: shift - halvings + FRACTION_BITS - raise };
        for (result, value) in output.iter_mut().zip(values) {
            *result = (multiplier.apply(value << raise) + min + 128).clamp(min, max).as_();
        }
    })
}

pub(super) fn local_response(node: &Node) -> Result<Box<dyn Operator>> {
    let LocalResponseNormalizationOptions { radius, bias, alpha, beta, .. } = node.options.get();
    let radius = size("radius", radius)?;
    unary(1, move |node| {
        require_type("input", node.input(0)?.dtype, &[DType::F32])?;
        require_type("output", node.output(0)?.dtype, &[DType::F32])?;
        each_row(node.input(0)?, 8, move |input: &[f32], output: &mut [f32]| {
            let add_squares = |sums: &mut [f32], values: &[f32]| {
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * value);
            };
            output.fill(0.0);
            add_squares(output, input);
            for distance in 1..input.len().min(radius + 1) {
                add_squares(&mut output[distance..], input);
                add_squares(output, &input[distance..]);
            }
            for (result, value) in output.iter_mut().zip(input) {
                let base = bias + alpha * *result;
                *result = match beta {
                    0.5 => value / base.sqrt(),
                    0.75 => value / (base.sqrt() * base.sqrt().sqrt()),
                    1.0 => value / base,
                    _ => value * base.powf(-beta),
                };
            }
        })
    })
}
