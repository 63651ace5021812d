//! Attention for many queries, each in a lane of its own.
//!
//! Scores are computed transposed, with a row for each key. The softmax then never crosses lanes, and its results are
//! already a packed panel for the second product. Keys and values are the tiles' other operand, which needs no packing.
//! They are taken a stretch at a time, under a running maximum, so that the scores stay in the L1 cache.

use std::ops::Range;

use rulite_tensor::Result;

use super::open::{MaskRows, OpenKeys};
use super::{AttentionLayout, BlockOutput, Inputs, Masking, Matrices};
use crate::isa::dispatch;
use crate::isa::lanes;
use crate::linear::gemm_tile::{Block, RUN, WeightOrder, multiply_floats, widest_tile};
use crate::linear::operands::{FloatStage, Residual};
use crate::linear::schedule::piece;
use crate::linear::sink::{Columns, Destination, FloatSink};
use crate::math::exp2_of_nonpositive;
use crate::simd::{Abreast, Floats, Four, Ints, MAX_LANES, Simd};
use crate::softmax::in_base_two;
use crate::{Isa, Scratch};

/// The most keys in a stretch.
const STRETCH: usize = 96;

/// Keys or values that span no more floats than this stay in L1 wherever they lie.
const NEARBY: usize = 2048;

#[derive(Debug)]
pub(super) struct ManyQueries {
    isa: Isa,
    /// The most queries in a block: one panel.
    pub(super) block_rows: usize,
    positions: usize,
    keys: Operand,
    values: Operand,
}

/// One head's keys or values as tiles read them: copied, if need be, to lie together.
#[derive(Debug)]
struct Operand {
    /// The elements from one key to the next.
    pitch: usize,
    /// The byte offsets of a stretch's keys, and of one key's elements.
    along: Vec<u32>,
    across: Vec<u32>,
    /// The length of the contiguous runs and the distance between them before and after, if they have to be copied.
    gathered: Option<[usize; 3]>,
    /// Whether such a run is a key's elements, and not one element of every key.
    is_by_key: bool,
    len: usize,
}

impl Operand {
    fn new(&Matrices { shape: [positions, width], strides, .. }: &Matrices) -> Option<Self> {
        let is_by_key = strides[1] == 1;
        let [runs, run, distance] =
            if is_by_key { [positions, width, strides[0]] } else { [width, positions, strides[1]] };
        // Runs a large power of two apart would share a few sets of the cache.
        let spaced = if run.is_multiple_of(256) { run + 16 } else { run };
        let len = runs.checked_mul(spaced).filter(|&len| len <= u32::MAX as usize / 4)?;
        let packed = if is_by_key { [spaced, 1] } else { [1, spaced] };
        let span = (positions - 1).saturating_mul(strides[0]).saturating_add((width - 1).saturating_mul(strides[1]));
        let ([pitch, step], len) = if span < NEARBY { (strides, span + 1) } else { (packed, len - (spaced - run)) };
        let offsets = |count, stride: usize| (0..count).map(|index: usize| (4 * index * stride) as u32).collect();
        let (along, across) = (offsets(positions.min(STRETCH), pitch), offsets(width, step));
        Some(Self {
            pitch,
            along,
            across,
            gathered: (spaced != distance && span >= NEARBY).then_some([run, distance, spaced]),
            is_by_key,
            len,
        })
    }

    fn copy_len(&self) -> usize {
        self.gathered.map_or(0, |_| self.len)
    }

    /// Copies some keys' elements, if they have to be.
    fn gather(&self, from: &[f32], keys: &Range<usize>, copy: &mut [f32]) {
        let Some([run, distance, spaced]) = self.gathered else { return };
        let (runs, part) = if self.is_by_key { (keys.clone(), 0..run) } else { (0..self.across.len(), keys.clone()) };
        for index in runs {
            copy[index * spaced..][part.clone()].copy_from_slice(&from[index * distance..][part.clone()]);
        }
    }

    fn view<'a>(&self, from: &'a [f32], copy: &'a [f32]) -> &'a [f32] {
        &self.gathered.map_or(from, |_| copy)[..self.len]
    }
}

/// A block's matrices, with a lane for each query in each row.
struct Panels<'a> {
    /// The lanes in a row.
    width: usize,
    queries: &'a mut [f32],
    scores: &'a mut [f32],
    results: &'a mut [f32],
    /// One row each: the greatest score so far, and the sum of the exponentials below it.
    peaks: &'a mut [f32],
    totals: &'a mut [f32],
}

impl ManyQueries {
    pub(super) fn new(isa: Isa, layout: &AttentionLayout) -> Option<Self> {
        let block_rows = lanes(isa) * dispatch!(isa, |simd| widest_tile(simd));
        Some(Self {
            isa,
            block_rows,
            positions: layout.keys.shape[0],
            keys: Operand::new(&layout.keys)?,
            values: Operand::new(&layout.values)?,
        })
    }

    /// The rows of each of the [`Panels`].
    fn panel_rows(&self) -> [usize; 5] {
        [self.keys.across.len(), self.keys.along.len(), self.values.across.len(), 1, 1]
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        let panels = self.panel_rows().map(|rows| rows.saturating_mul(self.block_rows));
        let copies = [self.keys.copy_len(), self.values.copy_len()];
        let runs = Scratch::bytes_for::<[usize; 2]>(OpenKeys::most_runs(self.positions));
        panels.into_iter().chain(copies).map(Scratch::bytes_for::<f32>).fold(runs, usize::saturating_add)
    }

    /// Computes these rows of these heads.
    pub(super) fn run<'a>(
        &self,
        layout: &AttentionLayout,
        blocks: impl Iterator<Item = BlockOutput<'a>>,
        inputs: Inputs<'_>,
        scratch: &mut [u8],
    ) -> Result<()> {
        let mut scratch = Scratch::new(scratch);
        let (key_copy, value_copy) = (scratch.take(self.keys.copy_len())?, scratch.take(self.values.copy_len())?);
        let mut open = OpenKeys::new(scratch.take_plain(OpenKeys::most_runs(self.positions))?, self.positions);
        // Several heads of queries may share their keys and values.
        let (scratch, mut gathered_from, mut gathered) = (scratch.rest(), None, 0..0);
        for mut output in blocks {
            let (head, rows) = (output.head, output.rows.clone());
            let starts = [layout.keys.starts.of(head), layout.values.starts.of(head)];
            let (keys, values) = (&inputs.keys[starts[0]..], &inputs.values[starts[1]..]);
            open.find(self.isa, MaskRows::of(layout, inputs, head, &rows));
            let hull = open.hull();
            if gathered_from.replace(starts) != Some(starts) {
                gathered = hull.start..hull.start;
            }
            for missing in [hull.start..gathered.start, gathered.end..hull.end].into_iter().filter(|it| !it.is_empty())
            {
                self.keys.gather(keys, &missing, key_copy);
                self.values.gather(values, &missing, value_copy);
            }
            gathered = gathered.start.min(hull.start)..gathered.end.max(hull.end);
            let (keys, values) = (self.keys.view(keys, key_copy), self.values.view(values, value_copy));

            let (width, mut scratch) = (rows.len().next_multiple_of(lanes(self.isa)), Scratch::new(scratch));
            let [queries, scores, results, peaks, totals] = self.panel_rows().map(|rows| scratch.take(rows * width));
            let mut panels =
                Panels { width, queries: queries?, scores: scores?, results: results?, peaks: peaks?, totals: totals? };
            self.attend(layout, head, rows, &open, Inputs { keys, values, ..inputs }, &mut panels);
            dispatch!(self.isa, |simd| emit(simd, &panels, &mut output));
            output.mend(inputs);
        }
        Ok(())
    }

    /// Fills the panels' results and totals. The keys and values are this head's alone.
    fn attend(
        &self,
        layout: &AttentionLayout,
        head: usize,
        rows: Range<usize>,
        open: &OpenKeys<'_>,
        inputs: Inputs<'_>,
        panels: &mut Panels<'_>,
    ) {
        let (width, positions, stride) = (panels.width, layout.keys.shape[0], layout.queries.strides[0]);
        let queries = &inputs.queries[layout.queries.row_start(head, rows.start)..];
        dispatch!(self.isa, |simd| transpose(simd, queries, [rows.len(), stride], layout.scale, panels.queries, width));
        panels.results.fill(0.0);
        panels.totals.fill(0.0);
        // A finite peak makes a stretch that is all minus infinity count for nothing, rather than for NaN.
        panels.peaks.fill(f32::MIN);

        for keys in open.runs().flat_map(stretches) {
            let (scores, count) = (&mut panels.scores[..keys.len() * width], keys.len());
            let mask = layout.mask.as_ref().map(|(mask, kind)| {
                let stride = if mask.shape[0] == 1 { 0 } else { positions };
                (*kind, mask.starts.of(head) + rows.start * stride + keys.start, [rows.len(), stride])
            });
            let adds = matches!(mask, Some((Masking::Add, ..)));
            if let Some((Masking::Add, start, rows)) = mask {
                dispatch!(self.isa, |simd| transpose(simd, &inputs.addends()[start..], rows, 1.0, scores, width));
            }
            let from = &inputs.keys[keys.start * self.keys.pitch..];
            self.product(from, [&self.keys.along[..count], &self.keys.across], panels.queries, scores, adds);
            if let Some((Masking::Select { closed, filler }, start, rows)) = mask {
                dispatch!(self.isa, |simd| select(simd, &inputs.mask[start..], rows, (closed, filler), scores, width));
            }

            // Keys that a milder mask hides from all rows would add only zeros.
            if dispatch!(self.isa, |simd| exponentiate(simd, panels, count, layout.beta)) != 0.0 {
                let (from, scores) =
                    (&inputs.values[keys.start * self.values.pitch..], &panels.scores[..count * width]);
                self.product(from, [&self.values.across, &self.values.along[..count]], scores, panels.results, true);
            }
        }
        if let Some(least) = open.least_peak() {
            let unsound = panels.totals.iter_mut().zip(&*panels.peaks).filter(|(_, peak)| **peak <= least);
            unsound.for_each(|(total, _)| *total = f32::NAN);
        }
    }

    /// Multiplies the matrix that ascending offsets pick from `from` by a panel, into or onto `sums`.
    fn product(&self, from: &[f32], [rows, steps]: [&[u32]; 2], panel: &[f32], sums: &mut [f32], adds: bool) {
        let (lanes, width) = (lanes(self.isa), panel.len() / steps.len());
        let last = (rows[rows.len() - 1] + steps[steps.len() - 1]) as usize / 4;
        assert!(last < from.len() && sums.len() == rows.len() * width, "the operands were cut to the offsets");
        let block = Block {
            input: from.as_ptr().cast(),
            rows,
            steps,
            in_runs: steps.len().is_multiple_of(RUN) && steps[1] == 4,
            weights: panel.as_ptr().cast(),
            vectors: width / lanes,
            order: WeightOrder::Lanes,
            first_row: 0,
            columns: Columns { first: 0, last: lanes },
            ahead: &[],
        };
        let stage = FloatStage { residual: if adds { Residual::Output } else { Residual::None }, ..Default::default() };
        let sink = FloatSink::new(&stage, Destination { origin: sums.as_mut_ptr().cast(), stride: width }, 0);
        // SAFETY: the offsets and the sums were checked above, and a panel is no wider than a tile.
        unsafe { multiply_floats(self.isa, &block, &sink) };
    }
}

/// Cuts a run of keys into nearly equal parts.
fn stretches(keys: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let (first, len, count) = (keys.start, keys.len(), keys.len().div_ceil(STRETCH));
    (0..count).map(move |index| piece(len, 1, index, count)).map(move |part| first + part.start..first + part.end)
}

/// Fills a panel with the columns, times `factor`, of `count` rows that lie `stride` apart.
#[inline(always)]
fn transpose<S: Simd>(
    simd: S,
    from: &[f32],
    [count, stride]: [usize; 2],
    factor: f32,
    panel: &mut [f32],
    width: usize,
) {
    if stride == 0 {
        return panel.chunks_exact_mut(width).zip(from).for_each(|(row, value)| row.fill(value * factor));
    }
    let columns = panel.len() / width;
    for first_row in (0..count).step_by(S::LANES) {
        for first in (0..columns).step_by(S::LANES) {
            let (mut square, len) = ([simd.splat_int(0); MAX_LANES], S::LANES.min(columns - first));
            for lane in 0..S::LANES {
                // Spare lanes repeat the last row.
                let values = &from[(first_row + lane).min(count - 1) * stride + first..][..len];
                square[lane] = (simd.load(values) * simd.splat(factor)).as_ints();
            }
            simd.transpose(&mut square);
            for column in 0..S::LANES {
                if column < len {
                    simd.store_int(square[column], &mut panel[(first + column) * width + first_row..][..S::LANES]);
                }
            }
        }
    }
}

/// Puts `filler` in a panel wherever the flags of `count` rows that lie `stride` apart are `closed`.
#[inline(always)]
fn select<S: Simd>(
    simd: S,
    flags: &[u8],
    [count, stride]: [usize; 2],
    (closed, filler): (bool, f32),
    panel: &mut [f32],
    width: usize,
) {
    if stride == 0 {
        let rows = panel.chunks_exact_mut(width).zip(flags).filter(|&(_, &flag)| (flag != 0) == closed);
        return rows.for_each(|(row, _)| row.fill(filler));
    }
    let (columns, filler) = (panel.len() / width, simd.splat(filler));
    for first_row in (0..count).step_by(S::LANES) {
        for first in (0..columns).step_by(S::LANES) {
            let (mut square, len) = ([simd.splat_int(0); MAX_LANES], S::LANES.min(columns - first));
            for lane in 0..S::LANES {
                square[lane] = simd.load_int(&flags[(first_row + lane).min(count - 1) * stride + first..][..len]);
            }
            simd.transpose(&mut square);
            for column in 0..len {
                let scores = &mut panel[(first + column) * width + first_row..][..S::LANES];
                let [if_set, if_clear] = if closed { [filler, simd.load(scores)] } else { [simd.load(scores), filler] };
                simd.store(
                    S::F32::select(simd.splat(0.0).less_than(square[column].to_floats()), if_set, if_clear),
                    scores,
                );
            }
        }
    }
}

/// Turns `count` rows of scores into exponentials below the new peaks, and returns their sum. Whatever was added up
/// under the old peaks is scaled down to match.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, panels: &mut Panels<'_>, count: usize, beta: f32) -> f32 {
    let (width, beta, mut all) = (panels.width, simd.splat(in_base_two(beta)), simd.splat(0.0));
    let scores = &mut panels.scores[..count * width];
    for first in (0..width).step_by(S::LANES) {
        let lanes = first..first + S::LANES;
        let old_peak = simd.load(&panels.peaks[lanes.clone()]);
        let (mut peaks, mut fours) = ([old_peak; 4], scores.chunks_exact(4 * width));
        for four in &mut fours {
            for row in 0..4 {
                peaks[row] = simd.load(&four[row * width + first..][..S::LANES]).max(peaks[row]);
            }
        }
        for row in fours.remainder().chunks_exact(width) {
            peaks[0] = simd.load(&row[lanes.clone()]).max(peaks[0]);
        }
        let (peak, mut sum) = (peaks[0].max(peaks[1]).max(peaks[2].max(peaks[3])), simd.splat(0.0));
        let mut fours = scores.chunks_exact_mut(4 * width);
        for four in &mut fours {
            let mut below = [peak; 4];
            for row in 0..4 {
                below[row] = (simd.load(&four[row * width + first..][..S::LANES]) - peak) * beta;
            }
            let Four(powers) = exp2_of_nonpositive(Abreast(simd), Four(below));
            for row in 0..4 {
                simd.store(powers[row], &mut four[row * width + first..][..S::LANES]);
            }
            sum = sum + ((powers[0] + powers[1]) + (powers[2] + powers[3]));
        }
        for row in fours.into_remainder().chunks_exact_mut(width) {
            let row = &mut row[first..][..S::LANES];
            let powers = exp2_of_nonpositive(simd, (simd.load(row) - peak) * beta);
            simd.store(powers, row);
            sum = sum + powers;
        }

        let fading = exp2_of_nonpositive(simd, (old_peak - peak) * beta);
        for row in panels.results.chunks_exact_mut(width) {
            let row = &mut row[first..][..S::LANES];
            simd.store(simd.load(row) * fading, row);
        }
        let totals = &mut panels.totals[lanes.clone()];
        simd.store(simd.load(totals).mul_add(fading, sum), totals);
        simd.store(peak, &mut panels.peaks[lanes]);
        all = all + sum;
    }
    all.sum()
}

/// Writes each query's results, divided by its total, as its row of output.
#[inline(always)]
fn emit<S: Simd>(simd: S, panels: &Panels<'_>, output: &mut BlockOutput<'_>) {
    let rows = output.rows.clone();
    let (width, columns) = (panels.width, panels.results.len() / panels.width);
    for first_row in (0..rows.len()).step_by(S::LANES) {
        let factors = simd.splat(1.0) / simd.load(&panels.totals[first_row..]);
        for first in (0..columns).step_by(S::LANES) {
            let mut square = [simd.splat_int(0); MAX_LANES];
            for lane in 0..S::LANES {
                let sums = &panels.results[(first + lane).min(columns - 1) * width + first_row..][..S::LANES];
                square[lane] = (simd.load(sums) * factors).as_ints();
            }
            simd.transpose(&mut square);
            for lane in 0..S::LANES {
                if first_row + lane < rows.len() {
                    simd.store_int(square[lane], &mut output.row(first_row + lane)[first..]);
                }
            }
        }
    }
}
