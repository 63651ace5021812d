//! Softmax of `i16`, with the exponential and the reciprocal interpolated from tables as in LiteRT.

use rulite_cpu::internal::Multiplier;
use rulite_tensor::TensorInfo;

use super::{each_row, require_quantization};
use crate::Result;
use crate::prepared::Prepared;
use crate::quant::affine_of;
use crate::quant::interpolated::InterpolatedTable;

/// From the least `i16` to the greatest.
const STEPS: f64 = 65535.0;

/// The exponential is tabulated from minus this to zero.
const EXPONENT_RANGE: f64 = 10.0;

pub(super) fn softmax(beta: f32, input: &TensorInfo, output: &TensorInfo) -> Result<Prepared> {
    require_quantization(output, 1 << 15, 0)?;
    let step = f64::from(affine_of("input", input)?.scale) * f64::from(beta.abs()) / (EXPONENT_RANGE / STEPS);
    let step = Multiplier::new(step.min(STEPS));
    // A distance past this is off the table anyway, and would overflow the multiplication.
    let reach = i32::MAX >> step.shift.max(0);
    let exp = InterpolatedTable::new(EXPONENT_RANGE / STEPS, i16::MAX, 2.0 / STEPS, libm::exp);
    let over_one_plus = InterpolatedTable::new(1.0 / STEPS, i16::MIN, 2.0 / STEPS, |x: f64| 1.0 / (1.0 + x));
    let saturate = |value: i64| value.clamp(i16::MIN.into(), i16::MAX.into()) as i16;

    each_row(
        input,
        12,
        #[inline(always)]
        move |input: &[i16], output: &mut [i16]| {
            let (flip, mut peak, mut sum) = (-i16::from(beta < 0.0), i16::MIN, 0);
            for value in input {
                peak = peak.max(value ^ flip);
            }
            // Looking up apart from the arithmetic leaves that to vectors.
            for (exponent, value) in output.iter_mut().zip(input) {
                let below_zero = step.apply(-i32::from((value ^ flip).abs_diff(peak)).min(reach));
                *exponent = (below_zero + i32::from(i16::MAX)).max(i16::MIN.into()) as i16;
            }
            for power in &mut *output {
                *power = exp.at(*power);
                sum += i64::from(*power);
            }
            // The sum is `(1 + x) * 2^(bits - 1)`, and the table takes `x` in 16 bits, offset to be signed.
            let bits = i64::BITS - sum.leading_zeros();
            let reciprocal = over_one_plus.at(saturate((((sum << 17) + (1 << (bits - 1))) >> bits) - (3 << 15)));
            for power in output {
                *power = saturate((i64::from(*power) * i64::from(reciprocal) + (1 << (bits - 2))) >> (bits - 1));
            }
        },
    )
}
