//! The product with a single row, as in decoding.
//!
//! Each weight is used once, so transposing it would be most of the work. Lanes run along the depth instead, over several
//! channels from distant stretches of the matrix, which memory delivers faster than neighbours.

use std::ops::Range;

use bytemuck::cast_slice;

use super::panel::{WORD, keeps_bytes, lowering, parts, raised};
use super::{BlockScales, BlockwiseOperands};
use crate::gemv::{AHEAD_BYTES, STREAMS};
use crate::linear::product::{Pairs, Product, Quads, ShortQuads, byte_dot_offset};
use crate::simd::{Floats, Ints, MAX_LANES, Simd};

/// The sizes of a channel's weights, and the input.
#[derive(Clone, Copy)]
pub(super) struct OneRow<'a> {
    pub(super) blocks: usize,
    /// A power of two.
    pub(super) block_words: usize,
    /// What [`encode`](super::panel::encode) wrote, but with each part's elements together.
    pub(super) input: &'a [i32],
}

impl OneRow<'_> {
    /// Whether the kernel takes these sizes on every instruction set.
    pub(super) fn handles(depth: usize, block: usize) -> bool {
        depth.is_multiple_of(WORD * MAX_LANES) && block.is_power_of_two()
    }

    /// Sets `sums` to the products with these channels, but for the input's own scale. `scales` is working memory:
    /// for each stream, room for a channel's scales and a spare vector, or for several channels'.
    #[inline(always)]
    pub(super) fn multiply<S: Simd>(
        self,
        simd: S,
        operands: &BlockwiseOperands<'_>,
        channels: Range<usize>,
        scales: &mut [f32],
        sums: &mut [f32],
    ) {
        let (stretch, pitch) = (channels.len().div_ceil(STREAMS), scales.len() / STREAMS);
        let batch = (pitch - MAX_LANES) / self.blocks;
        for rounds in (0..stretch).step_by(batch).map(|first| first..stretch.min(first + batch)) {
            for (stream, widened) in scales.chunks_exact_mut(pitch).enumerate() {
                let [first, end] =
                    [rounds.start, rounds.end].map(|at| channels.end.min(channels.start + stream * stretch + at));
                widen(simd, operands.scales, first * self.blocks..end * self.blocks, widened);
            }
            for round in rounds.clone() {
                let mut chosen = [0; STREAMS];
                for stream in 0..STREAMS {
                    // Spare streams read the last channel, to no effect.
                    chosen[stream] = (channels.start + stream * stretch + round).min(channels.end - 1);
                }
                let scales = (&scales[(round - rounds.start) * self.blocks..], pitch);
                let totals = if const { S::HAS_BYTE_DOT } {
                    self.dots::<S, Quads>(simd, operands, chosen, scales)
                } else if const { S::HAS_SHORT_BYTE_DOT } {
                    self.dots::<S, ShortQuads>(simd, operands, chosen, scales)
                } else {
                    self.dots::<S, Pairs>(simd, operands, chosen, scales)
                };
                for stream in 0..STREAMS {
                    if let Some(sum) = sums.get_mut(stream * stretch + round) {
                        *sum = totals[stream].sum() * lowering::<S>();
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn dots<S: Simd, P: Product>(
        self,
        simd: S,
        operands: &BlockwiseOperands<'_>,
        channels: [usize; STREAMS],
        (scales, pitch): (&[f32], usize),
    ) -> [S::F32; STREAMS] {
        let (words, shift) = (self.blocks * self.block_words, self.block_words.ilog2());
        let (input, scales) =
            (&self.input[..parts::<S>() * words], &scales[..(STREAMS - 1) * pitch + self.blocks + S::LANES]);
        let mut rows = [std::ptr::null::<i32>(); STREAMS];
        for stream in 0..STREAMS {
            rows[stream] = operands.weights[4 * channels[stream] * words..][..4 * words].as_ptr().cast();
        }
        let lane_numbers = simd.load_int(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
        let lane_blocks = lane_numbers.shift_right(simd.splat_int(shift as i32));
        let zero_point = operands.grids[0].zero_point.clamp(0, 255) as u8 ^ byte_dot_offset(simd);
        let (zero, zero_points) = (simd.splat_int(0), simd.splat_int(i32::from_le_bytes([zero_point; 4])));

        let mut totals = [simd.splat(0.0); STREAMS];
        for word in (0..words / S::LANES).map(|vector| vector * S::LANES) {
            let mut inputs = [zero; 4];
            for part in 0..parts::<S>() {
                inputs[part] = P::operand::<S>(simd.load_int(&input[part * words + word..][..S::LANES]));
            }
            for stream in 0..STREAMS {
                simd.prefetch(rows[stream].wrapping_add(word).wrapping_byte_add(AHEAD_BYTES).cast());
                // SAFETY: the row has a vector of words from `word` on, and each stream's scales are followed by a spare one.
                let (nibbles, scales) = unsafe {
                    let scales = scales.as_ptr().add(stream * pitch + (word >> shift));
                    let scales = match S::LANES <= self.block_words && S::LANES < 8 {
                        true => simd.splat(*scales),
                        false => simd.permute(simd.read(scales, S::LANES), lane_blocks).as_floats(),
                    };
                    (P::operand::<S>(simd.read(rows[stream].add(word), S::LANES)), scales)
                };
                let (mut sums, mut excess) = (zero, zero);
                for part in 0..parts::<S>() {
                    let weights = raised(simd, nibbles, part);
                    sums = P::accumulate(simd, sums, inputs[part], weights);
                    if keeps_bytes::<S>() {
                        excess = P::accumulate(simd, excess, zero_points, weights);
                    }
                }
                let centered = if S::HAS_SHORT_BYTE_DOT { simd.sub_i16(sums, excess) } else { sums - excess };
                totals[stream] = P::settle(simd, centered).to_floats().mul_add(scales, totals[stream]);
            }
        }
        totals
    }
}

/// Copies a range of the scales as `f32`, and fetches as many of those that follow.
#[inline(always)]
fn widen<S: Simd>(simd: S, scales: BlockScales<'_>, range: Range<usize>, widened: &mut [f32]) {
    let bytes: &[u8] = match scales {
        BlockScales::Half(scales) => cast_slice(&scales[range.clone()]),
        BlockScales::Single(scales) => cast_slice(&scales[range.clone()]),
    };
    for line in 0..bytes.len().div_ceil(64) {
        simd.prefetch(bytes.as_ptr_range().end.wrapping_add(64 * line));
    }
    match scales {
        BlockScales::Half(scales) => {
            let mut halves = scales[range].chunks_exact(S::LANES);
            let mut singles = widened.chunks_exact_mut(S::LANES);
            for (halves, singles) in halves.by_ref().zip(&mut singles) {
                simd.store(simd.load_real(halves), singles);
            }
            simd.store(simd.load_real(halves.remainder()), singles.next().unwrap_or_default());
        }
        BlockScales::Single(scales) => widened[..range.len()].copy_from_slice(&scales[range]),
    }
}
