//! The weights of as many channels as a vector has lanes, and their products with rows of input.
//!
//! A word is four bytes: eight weights of one channel. Transposing words gives each channel a lane, so that a block's
//! scales are one vector and no sum has to cross lanes. It is done anew in each run, while the weights stream through the
//! cache, and costs less than waiting for them does.

use half::f16;

use crate::linear::product::{Pairs, Product, Quads, ShortQuads, byte_dot_offset};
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

/// Whether inputs stay bytes, with their zero point in them.
pub(super) const fn keeps_bytes<S: Simd>() -> bool {
    S::HAS_BYTE_DOT || S::HAS_SHORT_BYTE_DOT
}

/// What undoes the raising of nibbles.
pub(super) const fn lowering<S: Simd>() -> f32 {
    if S::HAS_SHORT_BYTE_DOT { 1.0 } else { 1.0 / (1 << (4 * (parts::<S>() - 1))) as f32 }
}

/// The words whose products with bytes fit in [`ShortQuads`]' sums.
const SHORT_WORDS: usize = 4;

/// The `i32` that the inputs for a word take: one for each dot product, of four bytes or of two `i16`.
pub(super) const fn parts<S: Simd>() -> usize {
    if keeps_bytes::<S>() { 2 } else { 4 }
}

/// Orders a row of input as [`Panel::multiply`] reads it. Only `i16` have room to take the zero point out.
#[inline(always)]
pub(super) fn encode<S: Simd>(simd: S, bytes: &[u8], zero_point: i32, encoded: &mut [i32]) {
    for (x, encoded) in bytes.as_chunks::<WORD>().0.iter().zip(encoded.chunks_exact_mut(parts::<S>())) {
        for (part, encoded) in encoded.iter_mut().enumerate() {
            *encoded = if keeps_bytes::<S>() {
                i32::from_le_bytes([x[part], x[part + 2], x[part + 4], x[part + 6]])
                    ^ i32::from_le_bytes([byte_dot_offset(simd); 4])
            } else {
                (i32::from(x[part]) - zero_point) & 0xFFFF | (i32::from(x[part + 4]) - zero_point) << 16
            };
        }
    }
}

/// The nibbles that meet this part of the input, at the top of a byte or an `i16`, where they have their own sign.
/// Short sums have no room for that, and get them as they are.
#[inline(always)]
pub(super) fn raised<S: Simd>(simd: S, nibbles: S::I32, part: usize) -> S::I32 {
    if const { S::HAS_SHORT_BYTE_DOT } {
        return simd.signed_nibbles(nibbles.shift_right(simd.splat_int(4 * part as i32)));
    }
    let mask = if S::HAS_BYTE_DOT { 0xF0F0_F0F0_u32 } else { 0xF000_F000 }.cast_signed();
    nibbles.shift_left(simd.splat_int(4 * (parts::<S>() - 1 - part) as i32)) & simd.splat_int(mask)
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
    /// Takes in `count` channels from `first` on. Further lanes get unspecified values.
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
        let weights = &weights[4 * first * words..];
        let word = Transposer { per_channel: words, channels: count, prefetch_divisor: 2 };
        let scale = Transposer { per_channel: blocks, channels: count, prefetch_divisor: 1 };
        word.run(
            simd,
            weights.as_chunks::<4>().0,
            self.words,
            #[inline(always)]
            |words| {
                // SAFETY: the count is within both the vector and the slice, and reads need no alignment.
                unsafe { simd.read(words.as_ptr().cast::<i32>(), words.len().min(S::LANES)) }
            },
        );
        match scales {
            BlockScales::Half(scales) => {
                scale.run(
                    simd,
                    &scales[first * blocks..],
                    self.scales,
                    #[inline(always)]
                    |scales| simd.load_real(scales).as_ints(),
                );
            }
            BlockScales::Single(scales) => {
                scale.run(
                    simd,
                    &scales[first * blocks..],
                    self.scales,
                    #[inline(always)]
                    |scales| simd.load_int(scales),
                );
            }
        }
    }

    /// The scaled products with `R` rows that [`encode`] wrote. It fetches half a panel from `ahead` on.
    #[inline(always)]
    pub(super) fn multiply<S: Simd, const R: usize>(&self, simd: S, rows: &[i32], ahead: *const u8) -> [S::F32; R] {
        // Nearly all models have blocks of 32, whose loop is worth unrolling.
        match self.block_words {
            4 => self.multiply_with::<S, R>(simd, 4, rows, ahead),
            words => self.multiply_with::<S, R>(simd, words, rows, ahead),
        }
    }

    #[inline(always)]
    fn multiply_with<S: Simd, const R: usize>(
        &self,
        simd: S,
        words: usize,
        rows: &[i32],
        ahead: *const u8,
    ) -> [S::F32; R] {
        if const { S::HAS_BYTE_DOT } {
            self.multiply_blocks::<S, Quads, R>(simd, words, rows, ahead)
        } else if const { S::HAS_SHORT_BYTE_DOT } {
            self.multiply_blocks::<S, ShortQuads, R>(simd, words, rows, ahead)
        } else {
            self.multiply_blocks::<S, Pairs, R>(simd, words, rows, ahead)
        }
    }

    #[inline(always)]
    fn multiply_blocks<S: Simd, P: Product, const R: usize>(
        &self,
        simd: S,
        block_words: usize,
        rows: &[i32],
        ahead: *const u8,
    ) -> [S::F32; R] {
        let (words, parts) = (self.blocks * block_words, parts::<S>());
        let scales = &self.scales[..self.blocks * S::LANES];
        let (weights, rows) = (&self.words[..words * S::LANES], &rows[..R * words * parts]);
        let mut totals = [simd.splat(0.0); R];
        for block in 0..self.blocks {
            let (mut sums, mut settled) = ([simd.splat_int(0); R], [simd.splat_int(0); R]);
            for within in 0..block_words {
                if S::HAS_SHORT_BYTE_DOT && within > 0 && within.is_multiple_of(SHORT_WORDS) {
                    for row in 0..R {
                        (settled[row], sums[row]) = (settled[row] + P::settle(simd, sums[row]), simd.splat_int(0));
                    }
                }
                let word = block * block_words + within;
                simd.prefetch(ahead.wrapping_add(2 * word * S::LANES));
                // SAFETY: `word` is below `words`, and `weights` has a vector for each.
                let nibbles = P::operand::<S>(unsafe { simd.read(weights.as_ptr().add(word * S::LANES), S::LANES) });
                for part in 0..parts {
                    let raised = raised(simd, nibbles, part);
                    for row in 0..R {
                        // SAFETY: `rows` has `parts` elements for each word of `R` rows.
                        sums[row] = unsafe {
                            let x = rows.as_ptr().add((row * words + word) * parts);
                            if S::MULTIPLIES_BY_LANE {
                                P::accumulate_lane(simd, sums[row], simd.read(x, parts), part, raised)
                            } else {
                                P::accumulate(simd, sums[row], simd.splat_int(*x.add(part)), raised)
                            }
                        };
                    }
                }
            }
            // SAFETY: `scales` has a vector for each block.
            let scales = unsafe { simd.read(scales.as_ptr().add(block * S::LANES), S::LANES) }.as_floats();
            for row in 0..R {
                totals[row] = (settled[row] + P::settle(simd, sums[row])).to_floats().mul_add(scales, totals[row]);
            }
        }
        for total in &mut totals {
            *total = *total * simd.splat(lowering::<S>());
        }
        totals
    }
}

/// Turns the rows of a panel's channels into one vector for each of their elements.
struct Transposer {
    per_channel: usize,
    channels: usize,
    /// One over the share of the next panel to fetch meanwhile.
    prefetch_divisor: usize,
}

impl Transposer {
    /// `from` starts with the panel and runs to the tensor's end. `load` takes a vector, or less, from a slice.
    #[inline(always)]
    fn run<S: Simd, T>(&self, simd: S, from: &[T], to: &mut [i32], load: impl Fn(&[T]) -> S::I32) {
        let (len, area) = (self.per_channel, S::LANES * S::LANES);
        let (next_panel, fetched) =
            (from.as_ptr().wrapping_add(S::LANES * len).cast::<u8>(), area * size_of::<T>() / self.prefetch_divisor);
        for step in 0..len.div_ceil(S::LANES) {
            for line in 0..fetched.div_ceil(64) {
                simd.prefetch(next_panel.wrapping_add(step * fetched + 64 * line));
            }
            let (from, to) = (&from[step * S::LANES..], &mut to[step * area..][..area]);
            let mut square = [simd.splat_int(0); MAX_LANES];
            // Reading on into the next channel does no harm, so only the tensor's end needs short loads.
            if (S::LANES - 1) * len + S::LANES <= from.len() {
                for lane in 0..S::LANES {
                    // SAFETY: even the last lane's vector ends within `from`.
                    square[lane] = load(unsafe { from.get_unchecked(lane * len..lane * len + S::LANES) });
                }
            } else {
                // Indexing `square` itself by a variable would keep it out of registers.
                let mut short = square;
                for (lane, short) in short.iter_mut().enumerate().take(self.channels) {
                    *short = load(&from[lane * len..]);
                }
                square = short;
            }
            simd.transpose(&mut square);
            for index in 0..S::LANES {
                simd.store_int(square[index], &mut to[index * S::LANES..][..S::LANES]);
            }
        }
    }
}
