//! The weights of as many channels as a vector has lanes, and their products with rows of input.
//!
//! A word is four bytes: eight weights of one channel. Transposing words gives each channel a lane, so that a block's
//! scales are one vector and no sum has to cross lanes. It is done anew in each run, while the weights stream through the
//! cache, and costs less than waiting for them does.

use half::f16;

use crate::simd::{Floats, Ints, MAX_LANES, Simd};

/// The weights in a word.
pub(super) const WORD: usize = 8;

/// The scale of each block, channel by channel.
#[derive(Clone, Copy, Debug)]
pub enum BlockScales<'a> {
    /// In half precision.
    Half(&'a [f16]),
    /// In single precision.
    Single(&'a [f32]),
}

/// The `i32` that the inputs for a word take: one for each dot product, of four bytes or of two `i16`.
pub(super) const fn parts<S: Simd>() -> usize {
    if S::HAS_BYTE_DOT { 2 } else { 4 }
}

/// Orders a row of input as [`Panel::multiply`] reads it. Only `i16` have room to take the zero point out.
#[inline(always)]
pub(super) fn encode<S: Simd>(bytes: &[u8], zero_point: i32, encoded: &mut [i32]) {
    for (x, encoded) in bytes.as_chunks::<WORD>().0.iter().zip(encoded.chunks_exact_mut(parts::<S>())) {
        for (part, encoded) in encoded.iter_mut().enumerate() {
            *encoded = if S::HAS_BYTE_DOT {
                i32::from_le_bytes([x[part], x[part + 2], x[part + 4], x[part + 6]])
            } else {
                (i32::from(x[part]) - zero_point) & 0xFFFF | (i32::from(x[part + 4]) - zero_point) << 16
            };
        }
    }
}

pub(super) struct Panel<'a> {
    /// A vector for each word of the depth, and room for [`MAX_LANES`] more.
    pub(super) words: &'a mut [i32],
    /// Likewise for each block.
    pub(super) scales: &'a mut [i32],
    pub(super) blocks: usize,
    pub(super) block_words: usize,
}

impl Panel<'_> {
    /// Takes in `count` channels from `first` on. The last of them fills any further lanes.
    #[inline(always)]
    pub(super) fn load<S: Simd>(
        &mut self,
        simd: S,
        weights: &[u8],
        scales: BlockScales<'_>,
        first: usize,
        count: usize,
    ) {
        let (blocks, words) = (self.blocks, self.blocks * self.block_words);
        let weights = &weights[4 * first * words..][..4 * count * words];
        let Some(last) = count.checked_sub(1) else { return };
        let mut square = [simd.splat_int(0); MAX_LANES];
        for at in (0..words).step_by(S::LANES) {
            // This fetches the first half of the next panel, and `multiply` the second.
            for line in (0..2 * S::LANES * S::LANES).step_by(64) {
                simd.prefetch(weights.as_ptr_range().end.wrapping_add(2 * at * S::LANES + line));
            }
            let len = S::LANES.min(words - at);
            for lane in 0..S::LANES {
                // SAFETY: the channel is one of those in `weights`, and `at + len` is within its words.
                square[lane] =
                    unsafe { simd.read(weights.as_ptr().cast::<i32>().add(lane.min(last) * words + at), len) };
            }
            store_transposed(simd, &mut square, &mut self.words[at * S::LANES..]);
        }
        for at in (0..blocks).step_by(S::LANES) {
            for lane in 0..S::LANES {
                let start = (first + lane.min(last)) * blocks + at;
                square[lane] = match scales {
                    BlockScales::Half(scales) => {
                        simd.prefetch(scales.as_ptr().wrapping_add(start + S::LANES * blocks).cast());
                        simd.load_half(&scales[start..]).as_ints()
                    }
                    BlockScales::Single(scales) => {
                        simd.prefetch(scales.as_ptr().wrapping_add(start + S::LANES * blocks).cast());
                        simd.load_int(&scales[start..])
                    }
                };
            }
            store_transposed(simd, &mut square, &mut self.scales[at * S::LANES..]);
        }
    }

    /// The scaled products with `R` rows that [`encode`] wrote. It fetches half a panel from `ahead` on.
    #[inline(always)]
    pub(super) fn multiply<S: Simd, const R: usize>(&self, simd: S, rows: &[i32], ahead: *const u8) -> [S::F32; R] {
        let (words, parts) = (self.blocks * self.block_words, parts::<S>());
        let (weights, rows) = (&self.words[..words * S::LANES], &rows[..R * words * parts]);
        let mut totals = [simd.splat(0.0); R];
        for block in 0..self.blocks {
            let mut sums = [simd.splat_int(0); R];
            for word in block * self.block_words..(block + 1) * self.block_words {
                simd.prefetch(ahead.wrapping_add(2 * word * S::LANES));
                // SAFETY: `word` is below `words`, and `weights` has a vector for each.
                let nibbles = unsafe { simd.read(weights.as_ptr().add(word * S::LANES), S::LANES) };
                for part in 0..parts {
                    // At the top of a byte or an `i16`, a nibble has its own sign.
                    let mask = if S::HAS_BYTE_DOT { 0xF0F0_F0F0_u32 } else { 0xF000_F000 }.cast_signed();
                    let raised =
                        nibbles.shift_left(simd.splat_int(4 * (parts - 1 - part) as i32)) & simd.splat_int(mask);
                    for row in 0..R {
                        // SAFETY: `rows` has `parts` elements for each word of `R` rows.
                        let x = simd.splat_int(unsafe { *rows.get_unchecked((row * words + word) * parts + part) });
                        sums[row] = if S::HAS_BYTE_DOT {
                            sums[row].add_dot_bytes(x, raised)
                        } else {
                            sums[row].add_dot_i16(x, raised)
                        };
                    }
                }
            }
            let scales = simd.load_int(&self.scales[block * S::LANES..][..S::LANES]).as_floats();
            for row in 0..R {
                totals[row] = sums[row].to_floats().mul_add(scales, totals[row]);
            }
        }
        for total in &mut totals {
            *total = *total * simd.splat(1.0 / (1 << (4 * (parts - 1))) as f32);
        }
        totals
    }
}

#[inline(always)]
fn store_transposed<S: Simd>(simd: S, square: &mut [S::I32; MAX_LANES], to: &mut [i32]) {
    let to = &mut to[..S::LANES * S::LANES];
    simd.transpose(square);
    for index in 0..S::LANES {
        simd.store_int(square[index], &mut to[index * S::LANES..][..S::LANES]);
    }
}
