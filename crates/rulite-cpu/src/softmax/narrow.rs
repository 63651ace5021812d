//! Softmax of many rows that are shorter than a vector, such as the classes of each pixel. Transposed, each row has a
//! lane to itself, so that no lane is idle and no step goes across lanes.

use crate::math::exp_of_nonpositive;
use crate::simd::{Floats, Ints, MAX_LANES, Simd};

#[inline(always)]
pub(super) fn softmax<S: Simd>(simd: S, input: Option<&[f32]>, output: &mut [f32], width: usize, scale: f32) {
    let mut square = [simd.splat_int(0); MAX_LANES];
    for start in (0..output.len()).step_by(S::LANES * width) {
        // Lanes past the last row repeat it.
        let end = output.len().min(start + S::LANES * width);
        for (lane, row) in square[..S::LANES].iter_mut().enumerate() {
            *row = simd.load_int_at(input.unwrap_or(output), (start + lane * width).min(end - width));
        }
        simd.transpose(&mut square);
        in_each_lane(simd, &mut square[..width], scale);
        simd.transpose(&mut square);
        // A row spills into the next ones, which then overwrite it.
        for (lane, &row) in square[..S::LANES].iter().enumerate() {
            simd.store_int_at(row, &mut output[..end], (start + lane * width).min(end));
        }
    }
}

#[inline(always)]
fn in_each_lane<S: Simd>(simd: S, columns: &mut [S::I32], scale: f32) {
    let (sign, magnitude) = (simd.splat(1f32.copysign(scale)), simd.splat(scale.abs()));
    let (mut peak, mut sum) = (simd.splat(f32::NEG_INFINITY), simd.splat(0.0));
    for values in &*columns {
        peak = (values.as_floats() * sign).max(peak);
    }
    for values in &mut *columns {
        let powers = exp_of_nonpositive(simd, (values.as_floats() * sign - peak) * magnitude);
        (*values, sum) = (powers.as_ints(), sum + powers);
    }
    let reciprocal = simd.splat(1.0) / sum;
    for powers in columns {
        *powers = (powers.as_floats() * reciprocal).as_ints();
    }
}
