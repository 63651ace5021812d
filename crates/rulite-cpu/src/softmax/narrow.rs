//! Many rows that are no longer than a vector, such as the classes of each pixel. Transposed, each row has a
//! lane to itself, so that no lane is idle and no step goes across lanes.

use std::f32::consts::LOG2_E;

use super::{RowFunction, in_base_two};
use crate::math::{exp2_of_nonpositive, ln};
use crate::simd::{Floats, Ints, MAX_LANES, Simd};

#[inline(always)]
pub(super) fn each_row<S: Simd>(
    simd: S,
    function: RowFunction,
    input: Option<&[f32]>,
    output: &mut [f32],
    width: usize,
) {
    let mut square = [simd.splat_int(0); MAX_LANES];
    for start in (0..output.len()).step_by(S::LANES * width) {
        // Lanes past the last row repeat it.
        let end = output.len().min(start + S::LANES * width);
        for (lane, row) in square[..S::LANES].iter_mut().enumerate() {
            *row = simd.load_int_at(input.unwrap_or(output), (start + lane * width).min(end - width));
        }
        simd.transpose(&mut square);
        match (function, &mut square[..width]) {
            (RowFunction::Softmax(scale), columns) => softmax(simd, columns, scale),
            (RowFunction::LogSoftmax, columns) => log_softmax(simd, columns),
            (RowFunction::L2Normalize(least), columns) => l2_normalize(simd, columns, least),
        }
        simd.transpose(&mut square);
        // A row spills into the next ones, which then overwrite it.
        for (lane, &row) in square[..S::LANES].iter().enumerate() {
            simd.store_int_at(row, &mut output[..end], (start + lane * width).min(end));
        }
    }
}

#[inline(always)]
fn softmax<S: Simd>(simd: S, columns: &mut [S::I32], scale: f32) {
    let (sign, magnitude) = (simd.splat(1f32.copysign(scale)), simd.splat(in_base_two(scale.abs())));
    let (mut peak, mut sum) = (simd.splat(f32::NEG_INFINITY), simd.splat(0.0));
    for values in &*columns {
        peak = (values.as_floats() * sign).max(peak);
    }
    for values in &mut *columns {
        let powers = exp2_of_nonpositive(simd, (values.as_floats() * sign - peak) * magnitude);
        (*values, sum) = (powers.as_ints(), sum + powers);
    }
    divide(simd, columns, sum);
}

#[inline(always)]
fn log_softmax<S: Simd>(simd: S, columns: &mut [S::I32]) {
    let (mut peak, mut sum) = (simd.splat(f32::NEG_INFINITY), simd.splat(0.0));
    for values in &*columns {
        peak = values.as_floats().max(peak);
    }
    for values in &*columns {
        sum = sum + exp2_of_nonpositive(simd, (values.as_floats() - peak) * simd.splat(LOG2_E));
    }
    let log_sum = ln(simd, sum);
    for values in columns {
        *values = (values.as_floats() - peak - log_sum).as_ints();
    }
}

#[inline(always)]
fn l2_normalize<S: Simd>(simd: S, columns: &mut [S::I32], least: f32) {
    let mut squares = simd.splat(0.0);
    for values in &*columns {
        squares = values.as_floats().mul_add(values.as_floats(), squares);
    }
    divide(simd, columns, simd.splat(least).max(squares.sqrt()));
}

#[inline(always)]
fn divide<S: Simd>(simd: S, columns: &mut [S::I32], divisors: S::F32) {
    let reciprocals = simd.splat(1.0) / divisors;
    for values in columns {
        *values = (values.as_floats() * reciprocals).as_ints();
    }
}
