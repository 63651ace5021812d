//! The product of some tokens and one expert's matrix, for a number of tokens that only the run knows.
//!
//! A run touches few of the experts, which together are most of a model. So nothing is packed ahead: a tile of channels
//! is widened to `f32` at a time, and used while it is in cache. The tokens are never quantized.

use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_cpu::internal::{Filter, FloatStage, Geometry, Layer, Operands, Stage, gemv_f32};
use rulite_cpu::{Cpu, Scratch};
use rulite_tensor::DType;

use super::weights::Stored;
use crate::Result;

/// The channels in a tile.
pub(super) const TILE: usize = 32;

/// The rows that the packed kernel takes at once.
const BLOCK: usize = 24;

/// Up to this many rows cost less one by one than padded to a block.
const LOOSE_ROWS: usize = 6;

#[derive(Clone)]
pub(super) struct Product {
    /// With those that pad a block.
    most_rows: usize,
    depth: usize,
    channels: usize,
    /// One block times one tile.
    layer: Layer,
    /// Threads take whole tiles.
    one_thread: Cpu,
}

/// A product's results: those of one tile for every row, then those of the next.
pub(super) struct Tiled<'a> {
    pub(super) values: &'a mut [f32],
    rows: usize,
}

impl Tiled<'_> {
    /// A row's results, tile by tile. The last tile may have spare channels.
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(TILE).skip(row).step_by(self.rows)
    }
}

/// The rows that are computed for the sake of this many.
fn padded(rows: usize) -> usize {
    if rows % BLOCK > LOOSE_ROWS { rows.next_multiple_of(BLOCK) } else { rows }
}

impl Product {
    pub(super) fn new(cpu: &Cpu, most_rows: usize, depth: usize, channels: usize) -> Result<Self> {
        let layer =
            Layer::new(cpu.isa(), Geometry::matrix(BLOCK, depth, TILE)?, Filter::by_channel(DType::F32, depth))?;
        Ok(Self { most_rows: padded(most_rows), depth, channels, layer, one_thread: cpu.context().cpu(1) })
    }

    pub(super) fn input_len(&self) -> usize {
        self.most_rows.saturating_mul(self.depth)
    }

    pub(super) fn output_len(&self) -> usize {
        self.most_rows.saturating_mul(self.channels.next_multiple_of(TILE))
    }

    fn packed_bytes(&self) -> usize {
        self.layer.packed_bytes().unwrap_or(0)
    }

    pub(super) fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        let own = [Scratch::bytes_for::<f32>(TILE * self.depth), Scratch::bytes_for::<u8>(self.packed_bytes())];
        cpu.scratch_len(own.into_iter().fold(self.layer.scratch_bytes(&self.one_thread), usize::saturating_add))
    }

    /// Multiplies the first `rows` rows of `input`, at least one, by an expert's matrix. It may clear the other rows.
    pub(super) fn run<'a>(
        &self,
        cpu: &Cpu,
        (weights, expert): (&Stored<'_>, usize),
        (input, rows): (&mut [f32], usize),
        output: &'a mut [f32],
        scratch: &mut [u8],
    ) -> Result<Tiled<'a>> {
        let (tiles, tile_len) = (self.channels.div_ceil(TILE), padded(rows) * TILE);
        let (input, values) = (&mut input[..padded(rows) * self.depth], &mut output[..tiles * tile_len]);
        input[rows * self.depth..].fill(0.0);
        let (input, failure) = (&*input, OnceLock::new());
        let chunk = cpu.chunk_len(tiles, 1, self.depth.saturating_mul(TILE + tile_len / 8) / 2);
        cpu.for_each_chunk_with(values, chunk.min(tiles) * tile_len, scratch, |start, values, scratch| {
            let done = (start / tile_len..).zip(values.chunks_mut(tile_len)).try_for_each(|(tile, sums)| {
                self.multiply_tile((weights, expert), tile * TILE, input, sums, Scratch::new(scratch))
            });
            if let Err(error) = done {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(Tiled { values, rows: padded(rows) }), Err)
    }

    /// Computes the tile of channels from `first` on.
    fn multiply_tile(
        &self,
        (weights, expert): (&Stored<'_>, usize),
        first: usize,
        input: &[f32],
        sums: &mut [f32],
        mut scratch: Scratch<'_>,
    ) -> Result<()> {
        let (cpu, depth) = (&self.one_thread, self.depth);
        let (tile, packed) = (scratch.take::<f32>(TILE * depth)?, scratch.take::<u8>(self.packed_bytes())?);
        for (channel, reals) in (first..).zip(tile.chunks_exact_mut(depth)) {
            if channel < self.channels {
                weights.read(cpu.isa(), expert, channel, reals);
            } else {
                reals.fill(0.0);
            }
        }
        let (blocks, mut block_sums) = (input.chunks_exact(BLOCK * depth), sums.chunks_exact_mut(BLOCK * TILE));
        let (loose, scratch) = (blocks.remainder(), scratch.rest());
        if blocks.len() > 0 {
            self.layer.pack(cast_slice(tile), packed)?;
        }
        let operands = Operands { weights: packed, stage: Stage::Float(FloatStage::default()), tail: None };
        for (block, sums) in blocks.zip(&mut block_sums) {
            self.layer.run(cpu, &operands, cast_slice(block), cast_slice_mut(sums), scratch)?;
        }
        for (row, sums) in loose.chunks_exact(depth).zip(block_sums.into_remainder().chunks_exact_mut(TILE)) {
            gemv_f32(cpu.isa(), tile, row, sums);
        }
        Ok(())
    }
}
