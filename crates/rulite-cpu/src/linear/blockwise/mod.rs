//! A matrix product with int4 weights that have a scale for each block of the depth.

mod pack;
mod panel;
#[cfg(test)]
mod tests;

use std::ops::Range;

use bytemuck::{try_cast_slice, try_cast_slice_mut};
use rulite_tensor::{Affine, Error, Result};

pub use self::pack::BlockScales;
use self::panel::{Panels, WORD, parts};
use super::operands::{FloatStage, Stage, Tail};
use super::schedule::{SharedOutput, piece, task_count};
use super::sink::{Columns, Destination, FloatSink, Rows, Sink};
use crate::isa::{dispatch_bytes, lanes};
use crate::simd::{Floats, Ints, Simd, opaque};
use crate::{Cpu, Isa, Scratch};

/// Sums over a block up to this long are exact as floats.
const LONGEST_BLOCK: usize = 256;

/// The panels that a single row takes together, from distant stretches, which memory delivers faster than neighbours.
const STREAMS: usize = 4;

/// `[channels, depth]` nibbles, to multiply rows of bytes by. Equal products pack their weights alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockwiseProduct {
    isa: Isa,
    channels: usize,
    layout: Panels,
}

/// A [`BlockwiseProduct`]'s operands for one run.
#[derive(Clone, Copy)]
pub struct BlockwiseOperands<'a> {
    /// The input, as [`quantize_rows`](super::quantize_rows) writes it.
    pub input: &'a [u8],
    /// The quantization of each of its rows.
    pub grids: &'a [Affine],
    /// What [`BlockwiseProduct::pack`] wrote.
    pub weights: &'a [u8],
    /// What happens to the sums.
    pub stage: FloatStage<'a>,
    /// Further work on the output.
    pub tail: Option<Tail<'a>>,
}

impl BlockwiseProduct {
    /// `None` unless the depth is whole blocks, and a block is whole words and not too long.
    pub fn new(isa: Isa, [channels, depth]: [usize; 2], block: usize, has_half_scales: bool) -> Option<Self> {
        let fits = (1..=LONGEST_BLOCK).contains(&block) && block.is_multiple_of(WORD) && depth.is_multiple_of(block);
        channels.checked_add(64)?.checked_mul(depth.checked_mul(4)?).filter(|_| fits && depth > 0)?;
        Some(Self {
            isa: isa.for_bytes(),
            channels,
            layout: Panels { blocks: depth / block, block_words: block / WORD, has_half_scales },
        })
    }

    fn panels(&self) -> usize {
        self.channels.div_ceil(lanes(self.isa))
    }

    /// The size of the packed weights.
    pub fn packed_bytes(&self) -> usize {
        4 * self.panels() * self.layout.vectors() * lanes(self.isa)
    }

    /// Packs signed nibbles, two to a byte, with their scales.
    ///
    /// # Errors
    /// If anything does not have the product's size or type.
    pub fn pack(&self, weights: &[u8], scales: BlockScales<'_>, packed: &mut [u8]) -> Result<()> {
        let Self { channels, layout, .. } = *self;
        let given = match scales {
            BlockScales::Half(scales) => (scales.len(), true),
            BlockScales::Single(scales) => (scales.len(), false),
        };
        let fits = given == (channels * layout.blocks, layout.has_half_scales)
            && weights.len() == 4 * channels * layout.words();
        let packed = packed.get_mut(..self.packed_bytes()).and_then(|packed| try_cast_slice_mut(packed).ok());
        let packed = packed.filter(|_| fits).ok_or_else(misfit)?;
        dispatch_bytes!(self.isa, |simd| pack::pack(simd, layout, weights, scales, packed));
        Ok(())
    }

    /// The scratch that [`run`](Self::run) needs for this many rows.
    pub fn scratch_bytes(&self, rows: usize) -> usize {
        Scratch::bytes_for::<i32>(self.row_len().saturating_mul(rows))
    }

    fn row_len(&self) -> usize {
        const fn parts_of<S: Simd>(_: S) -> usize {
            parts::<S>()
        }
        self.layout.row_len(dispatch_bytes!(self.isa, |simd| parts_of(simd)))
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
        let (Self { isa, channels, layout }, rows, depth) = (*self, operands.grids.len(), WORD * self.layout.words());
        let fits = rows.checked_mul(depth) == Some(operands.input.len())
            && try_cast_slice_mut::<_, f32>(output)
                .is_ok_and(|output| rows.checked_mul(channels) == Some(output.len()))
            && Stage::Float(operands.stage).fits(rows, channels);
        let packed = operands.weights.get(..self.packed_bytes()).and_then(|packed| try_cast_slice(packed).ok());
        let (packed, row_len) = (packed.filter(|_| fits).ok_or_else(misfit)?, self.row_len());
        let encoded = Scratch::new(scratch).take(rows.saturating_mul(row_len))?;
        dispatch_bytes!(isa, |simd| encode(simd, layout, operands.input, encoded));

        let (tasks, lanes) = (task_count(cpu, (channels * depth / 32).saturating_mul(rows + 3)), lanes(isa));
        let (output, encoded) = (SharedOutput::new(output), &*encoded);
        cpu.run_tasks(tasks, &mut [], &|task, _| {
            let panels = piece(self.panels(), STREAMS, task, tasks);
            let sink = FloatSink::new(&operands.stage, Destination { origin: output.at(0), stride: channels }, 0);
            let work = Work { product: self, grids: operands.grids, encoded, packed, sink };
            // SAFETY: the operands and the output were checked above, and no other task has these panels.
            dispatch_bytes!(isa, |simd| unsafe { work.compute(simd, panels.clone()) });
            let [first, end] = [panels.start, panels.end].map(|panel| channels.min(panel * lanes));
            for (tail, row) in operands.tail.iter().flat_map(|tail| (0..rows).map(move |row| (tail, row))) {
                let offset = 4 * (row * channels + first);
                // SAFETY: these bytes are within the output, and are this task's alone.
                tail(offset, unsafe { std::slice::from_raw_parts_mut(output.at(offset), 4 * (end - first)) });
            }
        });
        Ok(())
    }
}

fn misfit() -> Error {
    Error::invalid("the operands do not fit the blockwise product's sizes")
}

#[inline(always)]
fn encode<S: Simd>(_: S, layout: Panels, input: &[u8], encoded: &mut [i32]) {
    for (bytes, row) in
        input.chunks_exact(WORD * layout.words()).zip(encoded.chunks_exact_mut(layout.row_len(parts::<S>())))
    {
        layout.encode::<S>(bytes, row);
    }
}

/// What a run's tiles share. It has an encoded row for each grid, and all the panels.
struct Work<'a> {
    product: &'a BlockwiseProduct,
    grids: &'a [Affine],
    encoded: &'a [i32],
    packed: &'a [i32],
    sink: FloatSink<'a>,
}

impl Work<'_> {
    /// # Safety
    /// All was made for `S`. The sink reaches over all rows and these panels' channels, which nothing else touches meanwhile.
    #[inline(always)]
    unsafe fn compute<S: Simd>(&self, simd: S, panels: Range<usize>) {
        let (rows, panel_lanes) = (self.grids.len(), self.product.layout.vectors() * S::LANES);
        let stretch = if rows == 1 { panels.len() / STREAMS } else { 0 };
        // SAFETY: each tile has only such rows and panels.
        unsafe {
            for first in panels.start..panels.start + stretch {
                self.tile::<S, 1, STREAMS>(simd, 0, first, stretch);
            }
            for panel in panels.start + STREAMS * stretch..panels.end {
                let (mut row, next) = (0, self.packed.as_ptr().wrapping_add((panel + 1) * panel_lanes));
                let (mut ahead, lines) = (next, (panel_lanes / 16).div_ceil((rows / 8).max(1)));
                while row < rows {
                    for _ in 0..lines {
                        simd.prefetch(ahead.cast());
                        ahead = ahead.wrapping_add(16);
                    }
                    row = opaque(
                        row + match rows - row {
                            8.. if const { S::REGISTERS > 16 } => self.tile::<S, 8, 1>(simd, row, panel, 0),
                            6.. if const { S::HAS_SHORT_BYTE_DOT } => self.tile::<S, 6, 1>(simd, row, panel, 0),
                            4.. => self.tile::<S, 4, 1>(simd, row, panel, 0),
                            2.. => self.tile::<S, 2, 1>(simd, row, panel, 0),
                            _ => self.tile::<S, 1, 1>(simd, row, panel, 0),
                        },
                    );
                }
            }
        }
    }

    /// Computes `R` rows from `top` on, for `V` panels that lie `pitch` apart from `first` on, and returns `R`.
    ///
    /// # Safety
    /// As for [`compute`](Self::compute), of those.
    #[inline(always)]
    unsafe fn tile<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        top: usize,
        first: usize,
        pitch: usize,
    ) -> usize {
        simd.enter(
            #[inline(always)]
            || {
                let (BlockwiseProduct { channels, layout, .. }, mut panels) =
                    (*self.product, [self.packed.as_ptr(); V]);
                for vector in 0..V {
                    panels[vector] = self.packed[(first + vector * pitch) * layout.vectors() * S::LANES..].as_ptr();
                }
                // SAFETY: the rows and the panels exist, and the sink gets just their part.
                unsafe {
                    let totals = layout.multiply::<S, R, V>(
                        simd,
                        self.encoded[top * layout.row_len(parts::<S>())..].as_ptr(),
                        panels,
                    );
                    for vector in 0..V {
                        let first = (first + vector * pitch) * S::LANES;
                        let columns = Columns { first, last: S::LANES.min(channels - first) };
                        let (sums, [bias]) = (simd.read(panels[vector], S::LANES), self.sink.start(simd, columns));
                        let mut results = [[bias]; R];
                        for row in 0..R {
                            let Affine { scale, zero_point } = self.grids[top + row];
                            let centered =
                                sums.as_floats().mul_add(simd.splat(128.0 - zero_point as f32), totals[row][vector]);
                            results[row] = [centered.mul_add(simd.splat(scale), bias.as_floats()).as_ints()];
                        }
                        self.sink.finish(simd, results, Rows { first: top, pitch: 1 }, columns);
                    }
                }
            },
        );
        R
    }
}
