//! Attention for a few queries, as in decoding: two narrow products, which read the open keys and values in place.

use std::ops::Range;

use rulite_tensor::Result;

use super::open::{MaskRows, OpenKeys};
use super::{AttentionLayout, BlockOutput, Inputs, Masking};
use crate::isa::dispatch;
use crate::linear::small::SmallProduct;
use crate::softmax::exponentiate_row;
use crate::{InOut, Isa, Scratch};

const MOST_QUERIES: usize = 7;

/// With more queries it pays to give each a lane, unless there are so few keys that transposing is most of the work.
pub(super) fn is_faster(queries: usize, keys: usize) -> bool {
    queries <= 4 || (queries <= MOST_QUERIES && keys <= 16)
}

#[derive(Debug)]
pub(super) struct FewQueries {
    isa: Isa,
    positions: usize,
    /// The elements in a head's queries, in their scores, and in their results for one run of keys.
    lens: [usize; 3],
}

impl FewQueries {
    pub(super) fn new(isa: Isa, AttentionLayout { queries, values, .. }: &AttentionLayout) -> Self {
        let lens = [queries.shape[1], values.shape[0], values.shape[1]].map(|len| len.saturating_mul(queries.shape[0]));
        Self { isa, positions: values.shape[0], lens }
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        let runs = Scratch::bytes_for::<[usize; 2]>(OpenKeys::most_runs(self.positions));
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
        let (isa, positions, mut scratch) = (self.isa, self.positions, Scratch::new(scratch));
        let mut open = OpenKeys::new(scratch.take_plain(OpenKeys::most_runs(positions))?, positions);
        let [query, scores, part] = self.lens.map(|len| scratch.take::<f32>(len));
        let (query, scores, part) = (query?, scores?, part?);
        for mut output in heads {
            let head = output.head;
            open.find(isa, MaskRows::of(layout, inputs, head, &output.rows));
            let [queries, keys, values] =
                [(&layout.queries, inputs.queries), (&layout.keys, inputs.keys), (&layout.values, inputs.values)]
                    .map(|(matrices, data)| &data[matrices.starts.of(head)..]);
            let ([key_pitch, key_step], value_strides) = (layout.keys.strides, layout.values.strides);
            let ([depth, width], count) =
                ([layout.queries.shape[1], layout.values.shape[1]], open.runs().map(|run| run.len()).sum());
            // A row's scores for the runs lie end to end, so rows share a product only if there is one run.
            let together = if open.runs().count() == 1 { output.rows.len().clamp(1, MOST_QUERIES) } else { 1 };
            for first in output.rows.clone().step_by(together) {
                let rows = first..output.rows.end.min(first + together);
                let (query, scores) = (&mut query[..rows.len() * depth], &mut scores[..rows.len() * count]);
                let multiply = |left: &[f32], right: &[f32], [depth, columns]: [usize; 2], strides, out: &mut [f32]| {
                    SmallProduct { rows: rows.len(), depth, columns, strides }.floats(
                        isa,
                        [(left, 0), (right, 0)],
                        &mut out[..rows.len() * columns],
                    );
                };
                dispatch!(isa, |_simd| for (index, row) in rows.clone().enumerate() {
                    let given = &queries[row * layout.queries.strides[0]..][..depth];
                    for (scaled, value) in query[index * depth..][..depth].iter_mut().zip(given) {
                        *scaled = value * layout.scale;
                    }
                });
                for (run, at) in with_offsets(&open) {
                    multiply(
                        query,
                        &keys[run.start * key_pitch..],
                        [depth, run.len()],
                        [key_step, key_pitch],
                        &mut scores[at..],
                    );
                }
                let mut factors = [0.0; MOST_QUERIES];
                dispatch!(isa, |simd| for (index, row) in rows.clone().enumerate() {
                    let scores = &mut scores[index * count..][..count];
                    if layout.mask.is_some() {
                        for (run, at) in with_offsets(&open) {
                            apply_mask(layout, inputs, [head, row, run.start], &mut scores[at..][..run.len()]);
                        }
                    }
                    let is_sound = open.least_peak().is_none_or(|least| scores.iter().any(|&score| score > least));
                    // Dividing the few results by the total costs less than dividing the many scores.
                    let total = exponentiate_row(simd, InOut::InPlace(scores), layout.beta);
                    factors[index] = if is_sound { total.recip() } else { f32::NAN };
                });
                for (run, at) in with_offsets(&open) {
                    multiply(
                        &scores[at..],
                        &values[run.start * value_strides[0]..],
                        [run.len(), width],
                        value_strides,
                        part,
                    );
                    dispatch!(isa, |_simd| for (index, row) in rows.clone().enumerate() {
                        for (sum, part) in output.row(row).iter_mut().zip(&part[index * width..][..width]) {
                            *sum = part * factors[index] + if at == 0 { 0.0 } else { *sum };
                        }
                    });
                }
            }
            output.mend(inputs);
        }
        Ok(())
    }
}

/// Each run of keys, with the place of its first score.
#[inline(always)]
fn with_offsets(open: &OpenKeys<'_>) -> impl Iterator<Item = (Range<usize>, usize)> {
    open.runs().scan(0, |end, keys| {
        *end += keys.len();
        Some((keys.clone(), *end - keys.len()))
    })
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
