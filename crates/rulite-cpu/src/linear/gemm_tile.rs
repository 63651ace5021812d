//! The GEMM's micro-kernel: a few rows by a few vectors of sums, held in registers along the whole depth.

use super::product::Product;
use super::sink::{Columns, Rows, Sink};
use crate::simd::{Simd, opaque};

/// Steps that share one offset, and one turn of the loop, where the input allows.
pub(super) const RUN: usize = 4;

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
    /// Whether the steps come in whole runs of [`RUN`] that follow one another in the input.
    pub(super) in_runs: bool,
    /// `vectors` vectors for each step.
    pub(super) weights: *const u8,
    pub(super) vectors: usize,
    /// The sink's row for `rows[0]`.
    pub(super) first_row: usize,
    pub(super) columns: Columns,
    /// The next block's weights, if they should be fetched meanwhile.
    pub(super) ahead: Option<*const u8>,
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
                let (block, sink) = (*block, *sink);
                // All tiles together fetch the next panel, at an even pace.
                let step_bytes = V * S::LANES * P::KIND.weight_bytes();
                let pace =
                    if block.ahead.is_some() && done == 0 { step_bytes.div_ceil(groups.len()).min(32) } else { 0 };
                let mut ahead = block.ahead.unwrap_or(block.weights);
                // SAFETY: the caller vouches for the block and the sink.
                unsafe {
                    let (start, mut first) = (sink.start(simd, block.columns), block.first_row + done);
                    for rows in groups {
                        let mut tile = [start; R];
                        sink.adjust(simd, &mut tile, first, block.columns);
                        if R > 4 && block.in_runs {
                            accumulate::<S, P, R, V, RUN>(simd, &block, rows, (&mut ahead, pace), &mut tile);
                        } else {
                            accumulate::<S, P, R, V, 1>(simd, &block, rows, (&mut ahead, pace), &mut tile);
                        }
                        sink.finish(simd, tile, Rows { first, pitch: 1 }, block.columns);
                        first = opaque(first + R);
                    }
                }
            },
        );
    }
    block.rows.len() - rest.len()
}

/// Adds the products of all steps, `STEPS` at a turn, and moves `ahead` on by `pace` bytes for each.
#[inline(always)]
unsafe fn accumulate<S: Simd, P: Product, const R: usize, const V: usize, const STEPS: usize>(
    simd: S,
    block: &Block<'_>,
    offsets: &[u32; R],
    (ahead, pace): (&mut *const u8, usize),
    tile: &mut [[S::I32; V]; R],
) {
    let vector_bytes = S::LANES * P::KIND.weight_bytes();
    let (mut rows, mut packed) = ([block.input; R], block.weights);
    for row in 0..R {
        rows[row] = block.input.wrapping_add(offsets[row] as usize);
    }
    for run in block.steps.as_chunks::<STEPS>().0 {
        let offset = run[0] as usize;
        // A prefetch between the steps would make the compiler load them all first, and spill.
        for _ in 0..STEPS.div_ceil(2) {
            simd.prefetch(*ahead);
            *ahead = ahead.wrapping_add(pace * STEPS.min(2));
        }
        for step in 0..STEPS {
            let mut weights = [simd.splat_int(0); V];
            for vector in 0..V {
                // SAFETY: the caller vouches for `V` vectors at each step.
                weights[vector] = unsafe { P::read_weights(simd, packed.add((step * V + vector) * vector_bytes)) };
            }
            for row in 0..R {
                // SAFETY: the caller vouches for four bytes at each row and step, and a run's steps are adjacent.
                let activations = unsafe { rows[row].add(offset).cast::<i32>().add(step).read_unaligned() };
                for vector in 0..V {
                    tile[row][vector] =
                        P::accumulate::<S>(tile[row][vector], simd.splat_int(activations), weights[vector]);
                }
            }
        }
        packed = packed.wrapping_add(STEPS * V * vector_bytes);
    }
}
