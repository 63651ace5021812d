//! A matrix product with int4 weights that have a scale for each block of the depth, read where the model keeps them.

mod one_row;
mod panel;
#[cfg(test)]
mod tests;

use std::ops::Range;

use bytemuck::{cast_slice_mut, try_cast_slice_mut};
use rulite_tensor::{Affine, Error, Result};

use self::one_row::OneRow;
pub use self::panel::BlockScales;
use self::panel::{Panel, WORD, encode, keeps_bytes, parts};
use super::operands::{FloatStage, Stage, Tail};
use super::product::byte_dot_offset;
use super::schedule::{SharedOutput, piece, task_count};
use super::sink::{Columns, Destination, FloatSink, Rows, Sink};
use crate::isa::dispatch_bytes;
use crate::simd::{Floats, Ints, MAX_LANES, Simd};
use crate::{Cpu, Scratch};

/// In a longer block, a sum of products with raised nibbles could overflow.
const LONGEST_BLOCK: usize = 256;

/// The channels of a single row that are summed before they are finished.
const GROUP_CHANNELS: usize = 1024;

/// The sizes of a product of `[rows, depth]` bytes and `[channels, depth]` nibbles.
#[derive(Clone, Copy, Debug)]
pub struct BlockwiseProduct {
    rows: usize,
    depth: usize,
    channels: usize,
    block: usize,
}

/// A [`BlockwiseProduct`]'s operands for one run.
#[derive(Clone, Copy)]
pub struct BlockwiseOperands<'a> {
    /// The input, as [`quantize_rows`](super::quantize_rows) writes it.
    pub input: &'a [u8],
    /// The quantization of each of its rows.
    pub grids: &'a [Affine],
    /// Signed nibbles, two to a byte.
    pub weights: &'a [u8],
    /// The weights' scales.
    pub scales: BlockScales<'a>,
    /// What happens to the sums.
    pub stage: FloatStage<'a>,
    /// Further work on the output.
    pub tail: Option<Tail<'a>>,
}

impl BlockwiseProduct {
    /// `None` unless the depth is whole blocks, and a block is whole words and not too long.
    pub fn new(rows: usize, depth: usize, channels: usize, block: usize) -> Option<Self> {
        let fits = (1..=LONGEST_BLOCK).contains(&block) && block.is_multiple_of(WORD) && depth.is_multiple_of(block);
        let largest = rows.checked_add(MAX_LANES)?.max(channels).checked_mul(depth.checked_mul(4)?);
        (fits && depth > 0 && largest.and(rows.checked_mul(channels)).is_some()).then_some(Self {
            rows,
            depth,
            channels,
            block,
        })
    }

    /// The scratch that [`run`](Self::run) needs.
    pub fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        let panel = self.panel_lens().map(Scratch::bytes_for::<i32>);
        Scratch::bytes_for::<i32>(self.encoded_len()).saturating_add(cpu.scratch_len(panel[0].saturating_add(panel[1])))
    }

    /// Computes `[rows, channels]` floats into the bytes of `output`.
    ///
    /// # Errors
    /// If an operand or the scratch does not have the product's sizes.
    pub fn run(
        &self,
        cpu: &Cpu,
        operands: &BlockwiseOperands<'_>,
        output: &mut [u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        let Self { rows, depth, channels, block } = *self;
        let scales = match operands.scales {
            BlockScales::Half(scales) => scales.len(),
            BlockScales::Single(scales) => scales.len(),
        };
        let given = [operands.input.len(), operands.grids.len(), operands.weights.len(), scales];
        let fits = given == [rows * depth, rows, channels * depth / 2, channels * (depth / block)]
            && try_cast_slice_mut::<_, f32>(output).is_ok_and(|output| output.len() == rows * channels)
            && Stage::Float(operands.stage).fits(rows, channels)
            && scratch.len() >= self.scratch_bytes(cpu);
        if !fits {
            return Err(Error::invalid("the operands or the scratch do not fit the blockwise product's sizes"));
        }
        let mut scratch = Scratch::new(scratch);
        let encoded = scratch.take(self.encoded_len())?;
        dispatch_bytes!(cpu.isa(), |simd| self.encode(simd, operands, encoded));

        let tasks = task_count(cpu, (channels * depth / 32).saturating_mul(rows + 3));
        let each = channels.div_ceil(tasks).next_multiple_of(MAX_LANES).max(1);
        let output = SharedOutput::new(output);
        cpu.run_tasks(channels.div_ceil(each), scratch.rest(), &|task, share| {
            let part = task * each..channels.min((task + 1) * each);
            let share = &mut cast_slice_mut(share)[..self.panel_lens().iter().sum()];
            let (blocks, block_words) = (depth / block, block / WORD);
            let sink = FloatSink::new(&operands.stage, Destination { origin: output.at(0), stride: channels }, 0);
            // SAFETY: the stage and the output were checked above, and no other task has these channels.
            dispatch_bytes!(cpu.isa(), |simd| unsafe {
                if self.is_one_row() {
                    let (row, scales) = (OneRow { blocks, block_words, input: encoded }, cast_slice_mut(share));
                    compute_one_row(simd, operands, row, scales, part.clone(), sink);
                } else {
                    let (words, scales) = share.split_at_mut(self.panel_lens()[0]);
                    self.compute(
                        simd,
                        operands,
                        encoded,
                        Panel { words, scales, blocks, block_words },
                        part.clone(),
                        sink,
                    );
                }
            });
            for (tail, row) in operands.tail.iter().flat_map(|tail| (0..rows).map(move |row| (tail, row))) {
                let offset = 4 * (row * channels + part.start);
                // SAFETY: these bytes are within the output, and are this task's alone.
                tail(offset, unsafe { std::slice::from_raw_parts_mut(output.at(offset), 4 * part.len()) });
            }
        });
        Ok(())
    }

    fn is_one_row(&self) -> bool {
        self.rows == 1 && OneRow::handles(self.depth, self.block)
    }

    /// Enough for every instruction set.
    fn encoded_len(&self) -> usize {
        (self.rows + 1) * self.depth / 2
    }

    fn panel_lens(&self) -> [usize; 2] {
        [WORD, self.block].map(|step| (self.depth / step + MAX_LANES) * MAX_LANES)
    }

    /// Where the zero points stay in the input, a row of ones comes first: its products are what each step of them adds.
    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, operands: &BlockwiseOperands<'_>, encoded: &mut [i32]) {
        let row_len = self.depth / WORD * parts::<S>();
        if self.is_one_row() {
            let (by_part, by_word) = encoded.split_at_mut(row_len);
            encode(simd, operands.input, operands.grids[0].zero_point.clamp(0, 255), by_word);
            for (part, elements) in by_part.chunks_exact_mut(self.depth / WORD).enumerate() {
                let words = by_word.chunks_exact(parts::<S>());
                elements.iter_mut().zip(words).for_each(|(element, word)| *element = word[part]);
            }
            return;
        }
        let (ones, encoded) = encoded.split_at_mut(usize::from(keeps_bytes::<S>()) * row_len);
        ones.fill(0x0101_0101);
        for (row, grid) in operands.grids.iter().enumerate() {
            let bytes = &operands.input[row * self.depth..][..self.depth];
            encode(simd, bytes, grid.zero_point.clamp(0, 255), &mut encoded[row * row_len..]);
        }
    }

    /// # Safety
    /// The sink reaches over all rows and these channels, which nothing else touches meanwhile.
    #[inline(always)]
    unsafe fn compute<S: Simd>(
        &self,
        simd: S,
        operands: &BlockwiseOperands<'_>,
        encoded: &[i32],
        mut panel: Panel<'_>,
        channels: Range<usize>,
        sink: FloatSink<'_>,
    ) {
        let (ones, row_len) = (usize::from(keeps_bytes::<S>()), self.depth / WORD * parts::<S>());
        for first in channels.clone().step_by(S::LANES) {
            let columns = Columns { first, last: S::LANES.min(channels.end - first) };
            panel.load(simd, operands.weights, operands.scales, first, columns.last);
            let ahead = operands.weights.as_ptr().wrapping_add((2 * first + 3 * S::LANES) * (self.depth / 4));
            let (mut done, mut of_ones, mut totals) = (0, simd.splat(0.0), [simd.splat(0.0); 8]);
            while done < ones + self.rows {
                let rows = &encoded[done * row_len..];
                let count = match ones + self.rows - done {
                    8.. if S::REGISTERS > 16 => keep(panel.multiply::<S, 8>(simd, rows, ahead), &mut totals),
                    4.. => keep(panel.multiply::<S, 4>(simd, rows, ahead), &mut totals),
                    2.. => keep(panel.multiply::<S, 2>(simd, rows, ahead), &mut totals),
                    _ => keep(panel.multiply::<S, 1>(simd, rows, ahead), &mut totals),
                };
                for index in 0..count {
                    let Some(row) = (done + index).checked_sub(ones) else {
                        of_ones = totals[index];
                        continue;
                    };
                    let Affine { scale, zero_point } = operands.grids[row];
                    let zero_point = zero_point as f32 - f32::from(byte_dot_offset(simd));
                    let centered = of_ones.mul_add(simd.splat(-zero_point), totals[index]);
                    // SAFETY: the row is the product's, and the columns are among this call's channels.
                    unsafe { finish(simd, &sink, centered, scale, row, columns) };
                }
                done += count;
            }
        }
    }
}

/// # Safety
/// As for [`BlockwiseProduct::compute`].
#[inline(always)]
unsafe fn compute_one_row<S: Simd>(
    simd: S,
    operands: &BlockwiseOperands<'_>,
    row: OneRow<'_>,
    scales: &mut [f32],
    channels: Range<usize>,
    sink: FloatSink<'_>,
) {
    let (groups, mut sums) = (channels.len().div_ceil(GROUP_CHANNELS), [0.0; GROUP_CHANNELS]);
    for group in (0..groups).map(|index| piece(channels.len(), MAX_LANES, index, groups)) {
        let (first, sums) = (channels.start + group.start, &mut sums[..group.len()]);
        simd.enter(
            #[inline(always)]
            || row.multiply(simd, operands, first..first + group.len(), scales, sums),
        );
        for (index, sums) in sums.chunks(S::LANES).enumerate() {
            let columns = Columns { first: first + index * S::LANES, last: sums.len() };
            // SAFETY: row 0 is the only row, and the columns are among this call's channels.
            unsafe { finish(simd, &sink, simd.load(sums), operands.grids[0].scale, 0, columns) };
        }
    }
}

/// Scales a row's sums by its input's scale, and hands them to the sink.
///
/// # Safety
/// The sink reaches over the row and the columns.
#[inline(always)]
unsafe fn finish<S: Simd>(simd: S, sink: &FloatSink<'_>, sums: S::F32, scale: f32, row: usize, columns: Columns) {
    // SAFETY: both calls get just that row and those columns.
    unsafe {
        let [bias] = sink.start(simd, columns);
        let sums = sums.mul_add(simd.splat(scale), bias.as_floats()).as_ints();
        sink.finish(simd, [[sums]], Rows { first: row, pitch: 1 }, columns);
    }
}

#[inline(always)]
fn keep<T: Copy, const R: usize>(totals: [T; R], kept: &mut [T; 8]) -> usize {
    kept[..R].copy_from_slice(&totals);
    R
}
