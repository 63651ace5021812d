//! Sums, means and products of quantized integers, rounded as LiteRT's reference kernels round.

use num_traits::AsPrimitive;
use rulite_cpu::internal::{Multiplier, Number, Quantized, Sum, rescale_sums};
use rulite_tensor::Affine;

use super::axes::Totals;
use crate::Result;
use crate::prepared::Prepared;
use crate::quant::{affine_of, range_of};

pub(super) fn sum<T: Number>(totals: Totals<'_>, is_mean: bool) -> Result<Prepared>
where
    i32: From<T> + AsPrimitive<T>,
    i64: From<T>,
{
    let ([input, output], [min, max], terms) =
        (affines(&totals)?, range_of(T::DTYPE)?, totals.reduction.terms() as i64);
    let mut factor = f64::from(input.scale) / f64::from(output.scale);
    let mut multiplier = Multiplier::new(factor);
    if is_mean && terms > 0 {
        // Dividing the mantissa truncates it, so it is first raised by about as much.
        let raise = (terms.ilog2() as i32).min(32).min(31 + multiplier.shift);
        let mantissa = (((multiplier.mantissa as i64) << raise) / terms) as i32;
        (multiplier, factor) = (Multiplier { mantissa, shift: multiplier.shift - raise }, factor / terms as f64);
    }
    let offset = terms.wrapping_mul(input.zero_point.into());
    let reach = (1 << (31 - multiplier.shift.clamp(0, 31))) - 1;
    let finish = move |sum: i64| {
        let scaled = match sum - offset {
            sum if sum.abs() <= reach => multiplier.apply(sum as i32),
            // Here LiteRT overflows.
            sum => (sum as f64 * factor).round() as i32,
        };
        scaled.saturating_add(output.zero_point).clamp(min, max).as_()
    };
    let empty = if is_mean { T::ZERO } else { output.zero_point.as_() };
    Ok(match Quantized::of(T::DTYPE) {
        Some(element) if terms <= reach / (max - min) as i64 => {
            totals.finished_by::<Sum, T, i32>(empty, move |isa, sums, results| {
                let to = (element, output.zero_point);
                rescale_sums(isa, sums, offset as i32, multiplier, to, bytemuck::cast_slice_mut(results));
            })
        }
        _ => totals.of::<Sum, T, i64>(empty, finish),
    })
}

/// Each factor rescales the product by an equal share of the whole, so that it stays in range. Their order matters.
pub(super) fn product<T: Number + Into<i32>>(totals: Totals<'_>) -> Result<Prepared>
where
    i32: AsPrimitive<T>,
{
    let ([input, output], [min, max], reduction) = (affines(&totals)?, range_of(T::DTYPE)?, totals.reduction);
    let share = Multiplier::new(f64::from(input.scale) / f64::from(output.scale).powf(1.0 / reduction.terms() as f64));
    let one = output.scale.recip().round() as i32;
    Ok(Prepared::new(totals.shape, 0, move |_, elements: &[T], results: &mut [T], _| {
        for (index, result) in results.iter_mut().enumerate() {
            let product = reduction
                .offsets_of(index)
                .map(|offset| elements[offset].into() - input.zero_point)
                .reduce(|product, factor| share.apply_wide(i64::from(product) * i64::from(factor)))
                .map_or(one, |product| share.apply_wide(product.into()));
            *result = product.saturating_add(output.zero_point).clamp(min, max).as_();
        }
        Ok(())
    }))
}

/// The input's and the output's. Integers that are not quantized mean themselves.
fn affines(&Totals { input, output, .. }: &Totals<'_>) -> Result<[Affine; 2]> {
    if input.quantization.is_none() && output.quantization.is_none() {
        return Ok([Affine { scale: 1.0, zero_point: 0 }; 2]);
    }
    Ok([affine_of("input", input)?, affine_of("output", output)?])
}
