//! One query's attention in the order of its definition.
//!
//! The fast kernels divide by the weights' total last, so values near the greatest float overflow on the way. A row that
//! they leave with anything but finite numbers is computed again here. So is one whose open scores are so low
//! that the closed keys may have a weight.

use super::open::MaskRows;
use super::{AttentionLayout, Inputs, Masking, Matrices};

pub(super) fn attend(layout: &AttentionLayout, inputs: Inputs<'_>, [head, row]: [usize; 2], output: &mut [f32]) {
    let AttentionLayout { queries, keys, values, mask, scale, beta, .. } = layout;
    let query = &inputs.queries[queries.row_start(head, row)..][..queries.shape[1]];
    let mask_start = mask.as_ref().map(|(mask, kind)| (mask.row_start(head, row % mask.shape[0]), *kind));
    let score = |key: usize| {
        let product = scale * elements(keys, inputs.keys, head, key).zip(query).map(|(a, b)| a * b).sum::<f32>();
        match mask_start {
            None => product,
            Some((start, Masking::Add)) => product + inputs.addends()[start + key],
            Some((start, Masking::Select { closed, filler })) if (inputs.mask[start + key] != 0) == closed => filler,
            Some(_) => product,
        }
    };
    let all = 0..keys.shape[0];
    let closing = MaskRows::of(layout, inputs, head, &(row..row + 1));
    let is_open =
        |mask: Option<MaskRows<'_>>, key: usize| mask.is_none_or(|mask| mask.first_open(0, key..key + 1).is_some());
    let peak = |mask| all.clone().filter(|&key| is_open(mask, key)).map(score).fold(f32::NEG_INFINITY, f32::max);
    // Where the closed keys have no weight, what they hold must not matter.
    let closing = closing.filter(|mask| peak(closing) > mask.least_peak);
    let (peak, counted) = (peak(closing), || all.clone().filter(|&key| is_open(closing, key)));
    let power = |score: f32| ((score - peak) * beta).exp();
    let total: f32 = counted().map(score).map(power).sum();
    if total.is_nan() {
        return output.fill(total);
    }
    output.fill(0.0);
    for (key, weight) in counted().map(|key| (key, power(score(key)) / total)) {
        output
            .iter_mut()
            .zip(elements(values, inputs.values, head, key))
            .for_each(|(sum, value)| *sum += weight * value);
    }
}

fn elements(matrices: &Matrices, data: &[f32], head: usize, row: usize) -> impl Iterator<Item = f32> {
    data[matrices.row_start(head, row)..].iter().copied().step_by(matrices.strides[1].max(1)).take(matrices.shape[1])
}
