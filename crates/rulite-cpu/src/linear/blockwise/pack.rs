//! From the weights as a model stores them to [`Panels`].

use bytemuck::cast_slice_mut;
use half::f16;

use super::panel::{Panels, WORD, parts};
use crate::simd::{Lane, MAX_LANES, Simd};

/// The scale of each block, channel by channel.
#[derive(Clone, Copy, Debug)]
pub enum BlockScales<'a> {
    /// In half precision.
    Half(&'a [f16]),
    /// In single precision.
    Single(&'a [f32]),
}

/// `weights` and `scales` are whole channels, and `packed` has a panel for each vector of them.
#[inline(always)]
pub(super) fn pack<S: Simd>(simd: S, layout: Panels, weights: &[u8], scales: BlockScales<'_>, packed: &mut [i32]) {
    let (words, blocks, mut ones) = (layout.words(), layout.blocks, vec![0; layout.row_len(parts::<S>())]);
    layout.encode::<S>(&vec![129; WORD * words], &mut ones);
    for (index, panel) in packed.chunks_exact_mut(layout.vectors() * S::LANES).enumerate() {
        let (first, (head, nibbles)) = (index * S::LANES, panel.split_at_mut(layout.head() * S::LANES));
        head.fill(0);
        match scales {
            BlockScales::Half(all) => {
                transpose::<_, _, f16>(simd, blocks, &all[first * blocks..], cast_slice_mut(&mut head[S::LANES..]), 0)
            }
            BlockScales::Single(all) => {
                transpose::<_, _, f32>(simd, blocks, &all[first * blocks..], cast_slice_mut(&mut head[S::LANES..]), 0)
            }
        }
        transpose(simd, words, weights[4 * first * words..].as_chunks::<4>().0, nibbles, 0x8888_8888_u32 as i32);
        // SAFETY: `ones` is a row, and the panel has all but its sums, which the product does not read.
        let [[sums]] = unsafe { layout.multiply::<S, 1, 1>(simd, ones.as_ptr(), [panel.as_ptr()]) };
        simd.store(sums, cast_slice_mut(panel));
    }
}

/// Turns rows of `len` elements into a vector for each element, with these bits flipped. Rows that are missing are zeros.
/// The elements are `T`, but need not be aligned as that.
#[inline(always)]
fn transpose<S: Simd, E, T: Lane>(simd: S, len: usize, rows: &[E], vectors: &mut [T], flip: i32) {
    const { assert!(size_of::<E>() == size_of::<T>()) };
    for first in (0..len).step_by(S::LANES) {
        let mut square = [simd.splat_int(0); MAX_LANES];
        for lane in 0..S::LANES {
            // Reading on into the next row does no harm.
            let row = rows.get(lane * len + first..).unwrap_or_default();
            // SAFETY: the count is within both the vector and the slice, and reads need no alignment.
            square[lane] = unsafe {
                if row.len() >= S::LANES {
                    simd.read(row.as_ptr().cast::<T>(), S::LANES)
                } else {
                    simd.read(row.as_ptr().cast::<T>(), row.len())
                }
            };
        }
        simd.transpose(&mut square);
        for index in 0..S::LANES {
            if first + index < len {
                simd.store_int(
                    square[index] ^ simd.splat_int(flip),
                    &mut vectors[(first + index) * S::LANES..][..S::LANES],
                );
            }
        }
    }
}
