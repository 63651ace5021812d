//! The packed weights of as many channels as a vector has lanes, and their products with rows of input.
//!
//! A word is four bytes: eight weights of one channel. Each channel has a lane, so that a block's scales are one vector and
//! no sum has to cross lanes. The nibbles are raised by 8 and the inputs lowered by 128, which suits every product of bytes.

use half::f16;

use crate::gemv::AHEAD_BYTES;
use crate::linear::product::{Pairs, Product, Quads, ShortQuads};
use crate::simd::{Floats, Ints, Simd, opaque, unrolled};

/// The weights in a word.
pub(super) const WORD: usize = 8;

/// The words whose products fit in [`ShortQuads`]' sums.
const SHORT_WORDS: usize = 4;

/// The `i32` that the inputs for a word take: one for each dot product, of four bytes or of two `i16`.
pub(super) const fn parts<S: Simd>() -> usize {
    if S::HAS_BYTE_DOT || S::HAS_SHORT_BYTE_DOT { 2 } else { 4 }
}

/// A panel has a vector of sums, the blocks' scales in as many vectors as they fill, and a vector for each word. A
/// channel's sum is that of its scaled weights: what each step of the input's zero point takes from a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Panels {
    pub(super) blocks: usize,
    pub(super) block_words: usize,
    pub(super) has_half_scales: bool,
}

impl Panels {
    #[inline(always)]
    pub(super) fn words(self) -> usize {
        self.blocks * self.block_words
    }

    /// The vectors before the words.
    #[inline(always)]
    pub(super) fn head(self) -> usize {
        1 + if self.has_half_scales { self.blocks.div_ceil(2) } else { self.blocks }
    }

    #[inline(always)]
    pub(super) fn vectors(self) -> usize {
        self.head() + self.words()
    }

    /// The `i32` in a row of input: the parts of each word, and then what undoes the raising in each block.
    #[inline(always)]
    pub(super) fn row_len(self, parts: usize) -> usize {
        self.words() * parts + self.blocks
    }

    /// Orders a row of unsigned bytes as [`multiply`](Self::multiply) reads it.
    #[inline(always)]
    pub(super) fn encode<S: Simd>(self, bytes: &[u8], row: &mut [i32]) {
        let (inputs, starts) = row[..self.row_len(parts::<S>())].split_at_mut(self.words() * parts::<S>());
        for (x, inputs) in bytes.as_chunks::<WORD>().0.iter().zip(inputs.chunks_exact_mut(parts::<S>())) {
            for (part, input) in inputs.iter_mut().enumerate() {
                *input = match parts::<S>() {
                    2 => i32::from_le_bytes([x[part], x[part + 2], x[part + 4], x[part + 6]]) ^ 0x8080_8080_u32 as i32,
                    _ => (i32::from(x[part]) - 128) & 0xFFFF | (i32::from(x[part + 4]) - 128) << 16,
                };
            }
        }
        for (block, start) in bytes.chunks_exact(WORD * self.block_words).zip(starts) {
            let mut sum = 0;
            for word in block.as_chunks::<WORD>().0 {
                sum += sum_of_bytes(u64::from_le_bytes(*word));
            }
            *start = -8 * (sum - 128 * block.len() as i32);
        }
    }

    /// The scaled products of `R` encoded rows with `V` panels.
    ///
    /// # Safety
    /// The rows are readable, one after the other, and so are the panels. All were made for `S`.
    #[inline(always)]
    pub(super) unsafe fn multiply<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        rows: *const i32,
        panels: [*const i32; V],
    ) -> [[S::F32; V]; R] {
        // SAFETY: the conditions are the same.
        unsafe {
            // Nearly all models have blocks of 32 with scales of halves, for which the loop then has no branch.
            match (self.block_words, self.has_half_scales) {
                (4, true) => {
                    Self { block_words: 4, has_half_scales: true, ..self }.by_product::<S, R, V>(simd, rows, panels)
                }
                _ => self.by_product::<S, R, V>(simd, rows, panels),
            }
        }
    }

    /// # Safety
    /// As for [`multiply`](Self::multiply).
    #[inline(always)]
    unsafe fn by_product<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        rows: *const i32,
        panels: [*const i32; V],
    ) -> [[S::F32; V]; R] {
        // SAFETY: this is the product that `parts` counts for.
        unsafe {
            if const { S::HAS_BYTE_DOT } {
                self.by_blocks::<S, Quads, R, V>(simd, rows, panels)
            } else if const { S::HAS_SHORT_BYTE_DOT } {
                self.by_blocks::<S, ShortQuads, R, V>(simd, rows, panels)
            } else {
                self.by_blocks::<S, Pairs, R, V>(simd, rows, panels)
            }
        }
    }

    /// # Safety
    /// As for [`multiply`](Self::multiply).
    #[inline(always)]
    unsafe fn by_blocks<S: Simd, P: Product, const R: usize, const V: usize>(
        self,
        simd: S,
        rows: *const i32,
        panels: [*const i32; V],
    ) -> [[S::F32; V]; R] {
        let (parts, zero, mut totals) = (parts::<S>(), simd.splat_int(0), [[simd.splat(0.0); V]; R]);
        let (row_len, mask) = (self.row_len(parts), simd.splat_int(if parts == 2 { 0x0F0F_0F0F } else { 0x000F_000F }));
        for block in (0..self.blocks).map(opaque) {
            let inputs = rows.wrapping_add(block * self.block_words * parts);
            let starts = rows.wrapping_add(self.words() * parts + block);
            // SAFETY: the block and its words are those of each row and each panel.
            unrolled::<V>(
                #[inline(always)]
                |vector| unsafe {
                    let (mut sums, mut settled, scales) = ([zero; R], [zero; R], panels[vector].add(S::LANES));
                    let words = panels[vector].add((self.head() + block * self.block_words) * S::LANES);
                    for word in 0..self.block_words {
                        if V > 1 && (word * S::LANES).is_multiple_of(16) {
                            simd.prefetch(words.add(word * S::LANES).wrapping_byte_add(AHEAD_BYTES).cast());
                        }
                        let nibbles = P::operand::<S>(simd.read(words.add(word * S::LANES), S::LANES));
                        for part in 0..parts {
                            let weights = nibbles.shift_right(simd.splat_int(4 * part as i32)) & mask;
                            for row in 0..R {
                                let x = inputs.add(row * row_len + word * parts);
                                sums[row] = match S::MULTIPLIES_BY_LANE {
                                    true => P::accumulate_lane(simd, sums[row], simd.read(x, parts), part, weights),
                                    // The unsigned operand comes first.
                                    false => P::accumulate(simd, sums[row], weights, simd.splat_int(*x.add(part))),
                                };
                            }
                        }
                        if S::HAS_SHORT_BYTE_DOT && word % SHORT_WORDS == SHORT_WORDS - 1 && word + 1 < self.block_words
                        {
                            for row in 0..R {
                                (settled[row], sums[row]) = (settled[row] + P::settle(simd, sums[row]), zero);
                            }
                        }
                    }
                    let scales = match self.has_half_scales {
                        true => simd.read(scales.cast::<f16>().add(block * S::LANES), S::LANES),
                        false => simd.read(scales.add(block * S::LANES), S::LANES),
                    };
                    for row in 0..R {
                        let sum =
                            simd.splat_int(*starts.add(row * row_len)) + settled[row] + P::settle(simd, sums[row]);
                        totals[row][vector] = sum.to_floats().mul_add(scales.as_floats(), totals[row][vector]);
                    }
                },
            );
        }
        totals
    }
}

#[inline(always)]
fn sum_of_bytes(bytes: u64) -> i32 {
    const EVEN: u64 = 0x00FF_00FF_00FF_00FF;
    (((bytes & EVEN) + (bytes >> 8 & EVEN)).wrapping_mul(0x0001_0001_0001_0001) >> 48) as i32
}
