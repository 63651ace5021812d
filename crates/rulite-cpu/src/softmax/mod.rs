//! Softmax and its kin: functions that rescale each row of floats by a total over the row.

mod narrow;
#[cfg(test)]
mod tests;

use std::f32::consts::LOG2_E;

use crate::isa::dispatch;
use crate::math::exp2_of_nonpositive;
use crate::reduce::fold::{first_lanes, fold_floats};
use crate::reduce::{Combine, Max, Min};
use crate::simd::{Abreast, Floats, Four, Simd};
use crate::{Cpu, InOut};

/// What is done to each row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowFunction {
    /// The softmax of the row times this scale.
    Softmax(f32),
    /// The logarithm of the softmax.
    LogSoftmax,
    /// Division by the row's Euclidean length, or by this if it is greater.
    L2Normalize(f32),
}

/// Applies `function` to each row of `width` elements, which must not be zero.
pub fn normalize_rows(cpu: &Cpu, function: RowFunction, width: usize, data: InOut<'_, f32>) {
    let (input, output) = data.split();
    cpu.for_each_chunk(output, cpu.chunk_len(output.len(), width, 1), |start, output| {
        let input = input.map(|input| &input[start..][..output.len()]);
        dispatch!(cpu.isa(), |simd| each_row(simd, function, width, input, output));
    });
}

#[inline(always)]
fn each_row<S: Simd>(simd: S, function: RowFunction, width: usize, input: Option<&[f32]>, output: &mut [f32]) {
    if width <= S::LANES && output.len() >= S::LANES * width {
        return narrow::each_row(simd, function, input, output, width);
    }
    for (index, output) in output.chunks_exact_mut(width).enumerate() {
        let input = input.map(|input| &input[index * width..][..width]);
        match function {
            RowFunction::Softmax(scale) => softmax_row(simd, InOut::join(input, output), scale),
            RowFunction::LogSoftmax => log_softmax_row(simd, input, output),
            RowFunction::L2Normalize(least) => l2_normalize_row(simd, input, output, least),
        }
    }
}

/// The factor that takes the place of `scale` in powers of two. It stays finite, so that a row's peak gives one.
#[inline(always)]
pub(crate) fn in_base_two(scale: f32) -> f32 {
    (scale * LOG2_E).clamp(f32::MIN, f32::MAX)
}

/// The softmax of `scale` times a row.
#[inline(always)]
fn softmax_row<S: Simd>(simd: S, row: InOut<'_, f32>, scale: f32) {
    let (input, output) = row.split();
    let sum = exponentiate_row(simd, InOut::join(input, output), scale);
    shift_and_scale(simd, None, output, 0.0, sum.recip());
}

/// [`softmax_row`] but for the last step: it returns the sum that the results are still to be divided by.
#[inline(always)]
pub(crate) fn exponentiate_row<S: Simd>(simd: S, row: InOut<'_, f32>, scale: f32) -> f32 {
    let (input, output) = row.split();
    let values = input.unwrap_or(output);
    let peak = if scale < 0.0 { total::<S, Min>(simd, values) } else { total::<S, Max>(simd, values) };
    let (peak, scale, zero) = (simd.splat(peak), simd.splat(in_base_two(scale)), simd.splat(0.0));
    let (mut sum, fours, whole) = (zero, output.len() / (4 * S::LANES), output.len() - output.len() % S::LANES);
    for at in (0..fours).map(|four| four * 4 * S::LANES) {
        let (values, mut exponents) = (&input.unwrap_or(output)[at..at + 4 * S::LANES], [zero; 4]);
        for (vector, exponents) in exponents.iter_mut().enumerate() {
            *exponents = (simd.load(&values[vector * S::LANES..]) - peak) * scale;
        }
        let (Four(powers), results) =
            (exp2_of_nonpositive(Abreast(simd), Four(exponents)), &mut output[at..at + 4 * S::LANES]);
        for (vector, &powers) in powers.iter().enumerate() {
            simd.store(powers, &mut results[vector * S::LANES..]);
        }
        sum = sum + ((powers[0] + powers[1]) + (powers[2] + powers[3]));
    }
    for at in (fours * 4 * S::LANES..whole).step_by(S::LANES) {
        let values = simd.load(&input.unwrap_or(output)[at..at + S::LANES]);
        let powers = exp2_of_nonpositive(simd, (values - peak) * scale);
        simd.store(powers, &mut output[at..at + S::LANES]);
        sum = sum + powers;
    }
    if whole < output.len() {
        let count = output.len() - whole;
        let exponents = (simd.load(&input.unwrap_or(output)[whole..]) - peak) * scale;
        let powers = exp2_of_nonpositive(simd, first_lanes(simd, count, exponents, simd.splat(f32::NEG_INFINITY)));
        simd.store(powers, &mut output[whole..]);
        sum = sum + powers;
    }
    sum.sum()
}

#[inline(always)]
fn log_softmax_row<S: Simd>(simd: S, input: Option<&[f32]>, output: &mut [f32]) {
    let peak = total::<S, Max>(simd, input.unwrap_or(output));
    shift_and_scale(simd, input, output, -peak, 1.0);
    let mut sum = simd.splat(0.0);
    for values in output.chunks(S::LANES) {
        let exponents = first_lanes(simd, values.len(), simd.load(values), simd.splat(f32::NEG_INFINITY));
        sum = sum + exp2_of_nonpositive(simd, exponents * simd.splat(LOG2_E));
    }
    shift_and_scale(simd, None, output, -sum.sum().ln(), 1.0);
}

#[inline(always)]
fn l2_normalize_row<S: Simd>(simd: S, input: Option<&[f32]>, output: &mut [f32], least: f32) {
    let mut squares = simd.splat(0.0);
    for values in input.unwrap_or(output).chunks(S::LANES) {
        let values = simd.load(values);
        squares = values.mul_add(values, squares);
    }
    shift_and_scale(simd, input, output, 0.0, Max::apply(squares.sum().sqrt(), least).recip());
}

#[inline(always)]
fn total<S: Simd, C: Combine>(simd: S, row: &[f32]) -> f32 {
    C::across(simd, fold_floats::<S, C, f32>(simd, row))
}

#[inline(always)]
fn shift_and_scale<S: Simd>(simd: S, input: Option<&[f32]>, output: &mut [f32], shift: f32, scale: f32) {
    let (shift, scale, whole) = (simd.splat(shift), simd.splat(scale), output.len() - output.len() % S::LANES);
    for at in (0..whole).step_by(S::LANES) {
        let values = simd.load(&input.unwrap_or(output)[at..at + S::LANES]);
        simd.store((values + shift) * scale, &mut output[at..at + S::LANES]);
    }
    if whole < output.len() {
        let values = simd.load(&input.unwrap_or(output)[whole..]);
        simd.store((values + shift) * scale, &mut output[whole..]);
    }
}
