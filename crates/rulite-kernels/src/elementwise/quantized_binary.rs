//! Arithmetic on two quantized elements.

use bytemuck::Pod;
use num_traits::AsPrimitive;
use rulite_cpu::Arithmetic;
use rulite_cpu::internal::{Multiplier, Quantized, QuantizedBinary, QuantizedTypes, mul_q31, rounding_shift_right};
use rulite_tensor::{DType, TensorInfo};

use super::binary::ZERO_DIVISOR;
use super::kernel::{Cost, Kernel};
use super::{Binary, BinaryFunction, Scaling};
use crate::Result;
use crate::error::unsupported;
use crate::quant::fixed_point::{Fixed16, reciprocal};
use crate::quant::{affine_of, power_of_two, quantized_bounds};
use crate::types::{require_type, with_type};

/// Whether these tensors are to be taken as the real numbers that they stand for.
pub(super) fn is_quantized<const N: usize>(tensors: [&TensorInfo; N]) -> bool {
    tensors.iter().any(|tensor| Quantized::of(tensor.dtype).is_some() && !tensor.quantization.is_none())
}

/// Checks and collects the quantization of two inputs and an output, whose real values are limited to `bounds`.
pub(crate) fn quantized_types(
    inputs: [&TensorInfo; 2],
    output: &TensorInfo,
    bounds: [f32; 2],
) -> Result<QuantizedTypes> {
    require_type("first input", inputs[0].dtype, &[output.dtype])?;
    require_type("second input", inputs[1].dtype, &[output.dtype])?;
    mixed_types(inputs, output, bounds)
}

/// [`quantized_types`], for inputs whose types may not be the output's.
fn mixed_types([a, b]: [&TensorInfo; 2], output: &TensorInfo, bounds: [f32; 2]) -> Result<QuantizedTypes> {
    let (dtype, affine) = (output.dtype, affine_of("output", output)?);
    Ok(QuantizedTypes {
        element: Quantized::of(dtype).ok_or_else(|| unsupported!("quantized arithmetic on {dtype}"))?,
        inputs: [affine_of("first input", a)?, affine_of("second input", b)?],
        output: affine,
        bounds: quantized_bounds(bounds, affine, dtype)?,
    })
}

pub(super) fn kernel(
    binary: Binary,
    inputs: [&TensorInfo; 2],
    output: &TensorInfo,
    arithmetic: Arithmetic,
) -> Result<Kernel<2>> {
    use BinaryFunction::*;
    match (binary.function, inputs.map(|input| input.dtype), output.dtype) {
        (Mul, [DType::I16, DType::I16], DType::I8 | DType::U8) => {
            return Ok(product_of_fractions(mixed_types(inputs, output, binary.bounds)?));
        }
        (Prelu, [DType::I16, DType::I8], DType::I16) => {
            return Ok(prelu_of_bytes(mixed_types(inputs, output, binary.bounds)?));
        }
        _ => {}
    }
    let types = quantized_types(inputs, output, binary.bounds)?;
    if let (Add | Sub, Scaling::PowersOfTwo, Some(shifts)) = (binary.function, binary.scaling, aligning_shifts(&types))
    {
        return Ok(shifted_sum(shifts, if binary.function == Add { 1 } else { -1 }, types));
    }
    let quantized = match binary.function {
        Add => QuantizedBinary::add(&types, arithmetic),
        Sub => QuantizedBinary::sub(&types, arithmetic),
        Mul => QuantizedBinary::mul(&types, arithmetic),
        SquaredDifference => QuantizedBinary::squared_difference(&types),
        Prelu => QuantizedBinary::prelu(&types),
        Div => return with_type!(output.dtype, T in [i8, u8, i16] => Ok(quotient::<T>(types))),
        other => return Err(unsupported!("{other:?} of quantized values")),
    };
    let cost = if arithmetic == Arithmetic::Fast { Cost::Light } else { Cost::Medium };
    let kernel = Kernel::of_operands(move |isa, operands| quantized.apply(isa, operands));
    Ok(Kernel { takes_lines: quantized.takes_lines(), ..kernel.costing(cost) })
}

/// The output's integer for a number of its steps.
#[inline(always)]
fn finish(steps: i32, types: &QuantizedTypes) -> i32 {
    steps.saturating_add(types.output.zero_point).max(types.bounds[0]).min(types.bounds[1])
}

/// The right shifts that bring symmetric int16 inputs to the output's scale, if at most one of them needs one.
fn aligning_shifts(types: &QuantizedTypes) -> Option<[u32; 2]> {
    let [a, b, output] = [types.inputs[0], types.inputs[1], types.output]
        .map(|affine| power_of_two(affine.scale).filter(|_| affine.zero_point == 0));
    let shifts = [u32::try_from(output? - a?).ok()?, u32::try_from(output? - b?).ok()?];
    (types.element == Quantized::I16 && shifts.contains(&0)).then_some(shifts)
}

fn shifted_sum(shifts: [u32; 2], sign: i32, types: QuantizedTypes) -> Kernel<2> {
    Kernel::pairs(move |a: i16, b: i16| {
        finish(rounding_shift_right(a.into(), shifts[0]) + sign * rounding_shift_right(b.into(), shifts[1]), &types)
            as i16
    })
}

/// The last step of an LSTM cell: 16-bit fractions in, an 8-bit fraction out, whatever the scales say.
fn product_of_fractions(types: QuantizedTypes) -> Kernel<2> {
    Kernel::pairs(move |a: i16, b: i16| finish(rounding_shift_right(Fixed16::mul(a.into(), b.into()), 8), &types) as u8)
}

/// PRELU of int16 values with int8 slopes.
fn prelu_of_bytes(types: QuantizedTypes) -> Kernel<2> {
    let ([x, slope], [a, b, output]) = (types.inputs, types.scales());
    let [positive, negative] = [a / output, a * b / output].map(Multiplier::new);
    Kernel::pairs(move |a: i16, b: i8| {
        let (a, b) = (i32::from(a) - x.zero_point, i32::from(b) - slope.zero_point);
        finish(if a < 0 { negative.apply(a * b) } else { positive.apply(a) }, &types) as i16
    })
}

/// Multiplies by a fixed-point reciprocal, with the dividend raised as far as it goes.
fn quotient<T: Pod + Into<i32>>(types: QuantizedTypes) -> Kernel<2>
where
    i32: AsPrimitive<T>,
{
    let ([dividend, divisor], [a, b, output]) = (types.inputs, types.scales());
    let Multiplier { mantissa, shift } = Multiplier::new(a / (b * output));
    let kernel = Kernel::pairs(move |a: T, b: T| -> T {
        let (a, b) = (a.into() - dividend.zero_point, b.into() - divisor.zero_point);
        let (a, (inverse, inverse_shift)) = (a * b.signum(), reciprocal(b.abs(), 31));
        let headroom = (a ^ (a >> 31)).leading_zeros() as i32 - 1;
        let quotient = mul_q31(mul_q31(a << headroom, inverse), mantissa);
        let steps = match shift - inverse_shift - headroom {
            // LiteRT shifts by more than the width here, and gives arbitrary values for less than half a step.
            ..-31 => 0,
            shift @ ..=0 => rounding_shift_right(quotient, shift.unsigned_abs()),
            _ => quotient.saturating_mul(2),
        };
        finish(steps, &types).as_()
    });
    kernel.costing(Cost::Heavy).refusing(ZERO_DIVISOR, move |b: T| b.into() == divisor.zero_point)
}
