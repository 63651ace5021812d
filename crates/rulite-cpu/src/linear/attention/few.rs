//! Attention for a few queries, as in decoding: two narrow products, which read the open keys and values in place.

use std::ops::Range;

use rulite_tensor::Result;

use super::open::{MaskRows, OpenKeys};
use super::{AttentionLayout, BlockOutput, Inputs, Masking, Matrices};
use crate::gemv::{STREAMS, gemv_flushed, gevm_f32};
use crate::isa::dispatch;
use crate::math::without_subnormals;
use crate::simd::{Floats, Simd};
use crate::softmax::exponentiate_row;
use crate::{InOut, Isa, Scratch};

/// With more queries than this, it pays to give each a lane.
pub(super) const MOST_ROWS: usize = 4;

#[derive(Debug)]
pub(super) struct FewQueries {
    isa: Isa,
    /// The elements in a query, in its scores, and in its results for one run of keys.
    lens: [usize; 3],
}

impl FewQueries {
    pub(super) fn new(isa: Isa, AttentionLayout { queries, values, .. }: &AttentionLayout) -> Self {
        Self { isa, lens: [queries.shape[1], values.shape[0], values.shape[1]] }
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        let runs = Scratch::bytes_for::<[usize; 2]>(OpenKeys::most_runs(self.lens[1]));
        self.lens.map(Scratch::bytes_for::<f32>).into_iter().fold(runs, usize::saturating_add)
    }

    /// Computes these heads.
    pub(super) fn run<'a>(
        &self,
        layout: &AttentionLayout,
        heads: impl Iterator<Item = BlockOutput<'a>>,
        inputs: Inputs<'_>,
        scratch: &mut [u8],
    ) -> Result<()> {
        let (isa, positions, mut scratch) = (self.isa, self.lens[1], Scratch::new(scratch));
        let mut open = OpenKeys::new(scratch.take_plain(OpenKeys::most_runs(positions))?, positions);
        let [query, scores, part] = self.lens.map(|len| scratch.take::<f32>(len));
        let (query, scores, part) = (query?, scores?, part?);
        for mut output in heads {
            let head = output.head;
            open.find(isa, MaskRows::of(layout, inputs, head, &output.rows));
            // The scores of the runs lie end to end.
            let scores = &mut scores[..open.runs().map(|keys| keys.len()).sum()];
            for row in output.rows.clone() {
                let given = &inputs.queries[layout.queries.row_start(head, row)..];
                query.iter_mut().zip(given).for_each(|(scaled, value)| *scaled = value * layout.scale);
                for (keys, at) in with_offsets(&open) {
                    let (matrix, scores) = (rows_of(&layout.keys, inputs.keys, head, &keys), &mut scores[at]);
                    multiply(isa, matrix, layout.keys.strides, query, scores);
                    dispatch!(isa, |_simd| apply_mask(layout, inputs, [head, row, keys.start], scores));
                }
                let is_sound = open.least_peak().is_none_or(|least| scores.iter().any(|&score| score > least));
                let total = dispatch!(isa, |simd| exponentiate_row(simd, InOut::InPlace(scores), layout.beta));

                let (results, [along, across]) = (output.row(row), layout.values.strides);
                results.fill(0.0);
                for (keys, at) in with_offsets(&open) {
                    multiply(
                        isa,
                        rows_of(&layout.values, inputs.values, head, &keys),
                        [across, along],
                        &scores[at],
                        part,
                    );
                    results.iter_mut().zip(&*part).for_each(|(sum, part)| *sum += part);
                }
                // Dividing the few results by the total costs less than dividing the many scores.
                let factor = if is_sound { total.recip() } else { f32::NAN };
                results.iter_mut().for_each(|sum| *sum *= factor);
            }
            output.mend(inputs);
        }
        Ok(())
    }
}

/// Each run of keys, with the place of its scores.
fn with_offsets(open: &OpenKeys<'_>) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    open.runs().scan(0, |end, keys| {
        *end += keys.len();
        Some((keys.clone(), *end - keys.len()..*end))
    })
}

fn rows_of<'a>(matrices: &Matrices, data: &'a [f32], head: usize, keys: &Range<usize>) -> &'a [f32] {
    &data[matrices.row_start(head, keys.start)..]
}

/// Sets `out` to a matrix times `x`. Of the strides from row to row and from column to column, one is 1.
fn multiply(isa: Isa, matrix: &[f32], strides: [usize; 2], x: &[f32], out: &mut [f32]) {
    match strides {
        [pitch, 1] if pitch == x.len() => gemv_flushed(isa, &matrix[..out.len() * pitch], x, out),
        [pitch, 1] => dispatch!(isa, |simd| spaced_rows_times(simd, matrix, pitch, x, out)),
        [_, pitch] => gevm_f32(isa, x, matrix, pitch, out),
    }
}

#[inline(always)]
fn spaced_rows_times<S: Simd>(simd: S, matrix: &[f32], pitch: usize, x: &[f32], out: &mut [f32]) {
    let (last, whole) = (out.len() - 1, x.len() - x.len() % S::LANES);
    for first in (0..out.len()).step_by(STREAMS) {
        let (mut rows, mut sums) = ([x; STREAMS], [simd.splat(0.0); STREAMS]);
        for row in 0..STREAMS {
            // Spare streams repeat the last row.
            rows[row] = &matrix[last.min(first + row) * pitch..][..x.len()];
        }
        for at in (0..whole).step_by(S::LANES) {
            let factors = simd.load(&x[at..at + S::LANES]);
            for row in 0..STREAMS {
                sums[row] =
                    without_subnormals(simd, simd.load(&rows[row][at..at + S::LANES])).mul_add(factors, sums[row]);
            }
        }
        for row in 0..STREAMS {
            if whole < x.len() {
                sums[row] =
                    without_subnormals(simd, simd.load(&rows[row][whole..])).mul_add(simd.load(&x[whole..]), sums[row]);
            }
            out[last.min(first + row)] = sums[row].sum();
        }
    }
}

/// Masks the scores of one row from key `first` on.
#[inline(always)]
fn apply_mask(layout: &AttentionLayout, inputs: Inputs<'_>, [head, row, first]: [usize; 3], scores: &mut [f32]) {
    let Some((mask, kind)) = &layout.mask else { return };
    let start = mask.row_start(head, row % mask.shape[0]) + first;
    match *kind {
        Masking::Add => {
            for (score, addend) in scores.iter_mut().zip(&inputs.addends()[start..]) {
                *score += addend;
            }
        }
        Masking::Select { closed, filler } => {
            for (score, &flag) in scores.iter_mut().zip(&inputs.mask[start..]) {
                *score = if (flag != 0) == closed { filler } else { *score };
            }
        }
    }
}
