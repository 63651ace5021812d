//! Softmax of bytes. A byte is one of 256 distances below its row's peak, so LiteRT's exponential becomes a table.

use num_traits::AsPrimitive;
use rulite_cpu::internal::{Multiplier, rounding_shift_right};
use rulite_tensor::{Affine, DType, Element, TensorInfo};

use super::{each_row, is_one_over, logarithm, require_quantization};
use crate::Result;
use crate::prepared::Prepared;
use crate::quant::fixed_point::{Fixed32, reciprocal};
use crate::quant::{affine_of, range_of};

/// The integer bits of an exponent, and of a logarithm.
pub(super) const EXPONENT_BITS: u32 = 5;

/// The integer bits of a sum of powers, unless it needs more.
const SUM_BITS: u32 = 12;

/// Each table goes by the distance below the peak.
struct Tables {
    /// Turns a byte into an unsigned one that grows with its exponent.
    flip: u8,
    /// `i32::MIN` where out of range.
    exponents: [i32; 256],
    /// Fractions.
    powers: [u32; 256],
    /// The powers again, with the integer bits of their sum.
    terms: [u64; 256],
}

impl Tables {
    fn new(beta: f32, input: &TensorInfo) -> Result<Box<Self>> {
        let one = f64::from(1 << (31 - EXPONENT_BITS));
        let step = f64::from(beta.abs()) * f64::from(affine_of("input", input)?.scale) * one;
        let step = Multiplier::new(step.min(i32::MAX.into()));
        let reach = f64::from((1 << EXPONENT_BITS) - 1) * one / 2f64.powi(step.shift);
        let exponents: [i32; 256] =
            std::array::from_fn(
                |distance| if distance as f64 <= reach { step.apply(-(distance as i32)) } else { i32::MIN },
            );
        let powers = exponents.map(|x| if x == i32::MIN { 0 } else { Fixed32::exp_of_nonpositive(x, EXPONENT_BITS) });
        let flip = if input.dtype == DType::I8 { 0x80 } else { 0 } ^ if beta < 0.0 { 0xFF } else { 0 };
        let terms = powers.map(|power| rounding_shift_right(power, SUM_BITS) as u64);
        Ok(Box::new(Self { flip, exponents, powers: powers.map(i32::cast_unsigned), terms }))
    }

    /// Each element's distance below the row's peak.
    #[inline]
    fn distances(&self, row: &[u8]) -> impl Iterator<Item = usize> + Clone {
        let flip = self.flip;
        let peak = row.iter().fold(0, |peak, byte| peak.max(byte ^ flip));
        row.iter().map(move |byte| peak.wrapping_sub(byte ^ flip).into())
    }

    /// The sum of the powers, and its integer bits.
    #[inline]
    fn sum(&self, distances: impl Iterator<Item = usize>) -> (i32, i32) {
        let sum: u64 = distances.map(|distance| self.terms[distance]).sum();
        let excess = 33u32.saturating_sub(sum.leading_zeros());
        ((sum >> excess) as i32, (SUM_BITS + excess) as i32)
    }
}

pub(super) fn softmax<U: Element>(beta: f32, input: &TensorInfo, output: &TensorInfo) -> Result<Prepared>
where
    i32: AsPrimitive<U>,
{
    let (tables, [min, max]) = (Tables::new(beta, input)?, range_of(U::DTYPE)?);
    let (Affine { scale, zero_point }, bits) = (affine_of("output", output)?, 8 * size_of::<U>() as i32);
    let spans_zero_to_one = zero_point == min && is_one_over((1 << bits) as f32, scale);
    each_row(input, 3, move |input: &[u8], output: &mut [U]| {
        let distances = tables.distances(input);
        let (sum, integer_bits) = tables.sum(distances.clone());
        let (fraction, shift) = reciprocal(sum, integer_bits);
        let share = |distance: usize| u64::from(fraction.cast_unsigned()) * u64::from(tables.powers[distance]);
        let shares = output.iter_mut().zip(distances.map(share));
        if spans_zero_to_one {
            // LiteRT rounds the product to 31 bits and then to the output's, and one shift can do both.
            let shift = (shift + 62 - bits).min(63);
            let (halves, most) = ((1 << 30) + (1 << (shift - 1)), (1 << bits) - 1);
            shares.for_each(|(result, share)| *result = (((share + halves) >> shift).min(most) as i32 + min).as_());
        } else {
            let factor = 0.5f64.powi(shift + 62) / f64::from(scale);
            let round = |share: u64| (share as f64 * factor + 0.5) as i32;
            shares.for_each(|(result, share)| *result = round(share).saturating_add(zero_point).min(max).as_());
        }
    })
}

pub(super) fn log_softmax<U: Element>(input: &TensorInfo, output: &TensorInfo) -> Result<Prepared>
where
    i32: AsPrimitive<U>,
{
    const FRACTION_BITS: u32 = 4;
    let (tables, [min, max]) = (Tables::new(1.0, input)?, range_of(U::DTYPE)?);
    require_quantization(output, 1 << FRACTION_BITS, max)?;
    each_row(input, 4, move |input: &[u8], output: &mut [U]| {
        let distances = tables.distances(input);
        let (sum, integer_bits) = tables.sum(distances.clone());
        let log_sum = logarithm::ln(sum, integer_bits);
        for (result, distance) in output.iter_mut().zip(distances) {
            let log = tables.exponents[distance].saturating_sub(log_sum);
            *result = (rounding_shift_right(log, 31 - EXPONENT_BITS - FRACTION_BITS) + max).clamp(min, max).as_();
        }
    })
}
