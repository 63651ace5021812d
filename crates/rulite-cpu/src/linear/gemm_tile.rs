//! The GEMM's micro-kernel: a few rows by a few vectors of sums, held in registers along the whole depth.

use super::product::Product;
use super::sink::{Columns, Sink};
use crate::simd::Simd;

/// The vectors in the widest tile that leaves registers for its operands.
pub(super) const fn widest_tile<S: Simd>(_: S) -> usize {
    S::REGISTERS / 8
}

/// Rows of activations, and one panel of packed weights to multiply them by.
///
/// The activations of row `r` for step `s` are the four bytes at `input + rows[r] + steps[s]`. Offsets describe a
/// convolution's windows as easily as a matrix's rows, and a table of them costs one scalar load a step.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub(super) input: *const u8,
    pub(super) rows: &'a [u32],
    pub(super) steps: &'a [u32],
    /// `vectors` vectors for each step.
    pub(super) weights: *const u8,
    pub(super) vectors: usize,
    /// The sink's row for `rows[0]`.
    pub(super) first_row: usize,
    pub(super) columns: Columns,
    /// Whether the weights that follow these should be fetched meanwhile.
    pub(super) prefetch: bool,
}

/// Multiplies a block into a sink.
///
/// # Safety
/// The block's activations and weights are readable, `vectors` is between 1 and [`widest_tile`], and the rows and
/// columns lie within the sink's.
#[inline(always)]
pub(super) unsafe fn multiply<S: Simd, P: Product, K: Sink>(simd: S, block: &Block<'_>, sink: &K) {
    // SAFETY: the caller's promise is each callee's.
    unsafe {
        if const { S::REGISTERS >= 32 } {
            match block.vectors {
                4 => panel::<S, P, K, 6, 4>(simd, block, sink),
                3 => panel::<S, P, K, 8, 3>(simd, block, sink),
                2 => panel::<S, P, K, 8, 2>(simd, block, sink),
                _ => panel::<S, P, K, 8, 1>(simd, block, sink),
            }
        } else {
            match block.vectors {
                2 => panel::<S, P, K, 6, 2>(simd, block, sink),
                _ => panel::<S, P, K, 8, 1>(simd, block, sink),
            }
        }
    }
}

/// Covers the rows with tiles of `R`, and what is left with smaller ones.
#[inline(always)]
unsafe fn panel<S: Simd, P: Product, K: Sink, const R: usize, const V: usize>(simd: S, block: &Block<'_>, sink: &K) {
    // SAFETY: the caller's promise is each callee's.
    unsafe {
        let done = tiles::<S, P, K, R, V>(simd, block, sink, 0);
        let done = tiles::<S, P, K, 4, V>(simd, block, sink, done);
        let done = tiles::<S, P, K, 2, V>(simd, block, sink, done);
        tiles::<S, P, K, 1, V>(simd, block, sink, done);
    }
}

/// Computes as many whole tiles as fit after the first `done` rows, and returns how many rows are done then.
#[inline(always)]
unsafe fn tiles<S: Simd, P: Product, K: Sink, const R: usize, const V: usize>(
    simd: S,
    block: &Block<'_>,
    sink: &K,
    done: usize,
) -> usize {
    let (groups, rest) = block.rows[done..].as_chunks::<R>();
    if !groups.is_empty() {
        // Each size of tile is a function of its own, so that each has all the registers.
        simd.enter(
            #[inline(always)]
            || {
                let step_bytes = V * S::LANES * P::KIND.weight_bytes();
                // SAFETY: the caller vouches for the block and the sink.
                unsafe {
                    let start = sink.start(simd, block.columns);
                    for (index, rows) in groups.iter().enumerate() {
                        // The first few tiles each fetch one cache line of each step of the next panel.
                        let fetches = block.prefetch && 64 * index < step_bytes;
                        let ahead = if fetches { block.steps.len() * step_bytes + 64 * index } else { 0 };
                        let (row, mut tile) = (block.first_row + done + index * R, [start; R]);
                        sink.adjust(simd, &mut tile, row, block.columns);
                        accumulate::<S, P, R, V>(simd, block, rows, ahead, &mut tile);
                        sink.finish(simd, tile, row, block.columns);
                    }
                }
            },
        );
    }
    block.rows.len() - rest.len()
}

#[inline(always)]
unsafe fn accumulate<S: Simd, P: Product, const R: usize, const V: usize>(
    simd: S,
    block: &Block<'_>,
    rows: &[u32; R],
    ahead: usize,
    tile: &mut [[S::I32; V]; R],
) {
    let vector_bytes = S::LANES * P::KIND.weight_bytes();
    let rows = rows.map(|row| block.input.wrapping_add(row as usize));
    let mut packed = block.weights;
    for &step in block.steps {
        simd.prefetch(packed.wrapping_add(ahead));
        let mut weights = [simd.splat_int(0); V];
        for (vector, weights) in weights.iter_mut().enumerate() {
            // SAFETY: the caller vouches for `V` vectors at each step.
            *weights = unsafe { P::read_weights(simd, packed.add(vector * vector_bytes)) };
        }
        for (sums, row) in tile.iter_mut().zip(rows) {
            // SAFETY: the caller vouches for four bytes at each row and step.
            let activations = simd.splat_int(unsafe { row.add(step as usize).cast::<i32>().read_unaligned() });
            for (sums, weights) in sums.iter_mut().zip(weights) {
                *sums = P::accumulate::<S>(*sums, activations, weights);
            }
        }
        packed = packed.wrapping_add(V * vector_bytes);
    }
}
