//! The inner loop for a panel of one vector on AVX-512, which loads only half as fast as it multiplies.
//!
//! One load brings a row's activations for two steps, in alternate lanes, and serves two products. The first has the even
//! channels' weights for the first step and the odd channels' for the second. The other has the remaining weights, each
//! in its neighbour's lane, and is swapped back at the end.

use super::{Ahead, Block, InnerLoop};
use crate::linear::product::{Product, ProductKind};
use crate::simd::{Avx512, Floats, Ints, Simd};

type Vector = <Avx512 as Simd>::I32;

#[derive(Clone, Copy)]
pub(super) struct Crossed<P>(pub(super) P);

impl<P: Product, const VNNI: bool> InnerLoop<Avx512<VNNI>> for Crossed<P> {
    #[inline(always)]
    unsafe fn accumulate<const R: usize, const V: usize>(
        self,
        simd: Avx512<VNNI>,
        block: &Block<'_>,
        offsets: &[u32; R],
        ahead: &mut Ahead,
        tile: &mut [[Vector; V]; R],
    ) {
        let (rows, mut packed) = (block.starts(offsets), block.weights.cast::<i32>());
        let mut swapped = [simd.splat_int(0); R];
        for &[offset, _] in block.steps.as_chunks().0 {
            ahead.fetch(simd, 2);
            // SAFETY: both steps have a vector of weights and four bytes of each row, and they are adjacent.
            unsafe {
                let weights = [simd.read(packed, 16), simd.read(packed.add(16), 16)];
                for row in 0..R {
                    let activations = simd.splat_two(rows[row].add(offset as usize).cast::<i64>().read_unaligned());
                    tile[row][0] = P::accumulate(simd, tile[row][0], activations, weights[0]);
                    swapped[row] = P::accumulate(simd, swapped[row], activations, weights[1]);
                }
            }
            packed = packed.wrapping_add(32);
        }
        let neighbours = simd.load_int(&[1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14]);
        for row in 0..R {
            let (sums, rest) = (tile[row][0], simd.permute(swapped[row], neighbours));
            tile[row][0] = match P::KIND {
                ProductKind::Single => (sums.as_floats() + rest.as_floats()).as_ints(),
                _ => sums + rest,
            };
        }
    }
}
