//! The inner loop for ARM's `smmla`, which multiplies two rows by two channels over two steps.

use super::{Ahead, Block, InnerLoop};
use crate::simd::{I8mm, Neon, Simd};

type Vector = <Neon as Simd>::I32;

impl InnerLoop<Neon<true>> for I8mm {
    #[inline(always)]
    unsafe fn accumulate<const R: usize, const V: usize>(
        self,
        simd: Neon<true>,
        block: &Block<'_>,
        offsets: &[u32; R],
        ahead: &mut Ahead,
        tile: &mut [[Vector; V]; R],
    ) {
        // A lone row is paired with itself.
        let pair = |index: usize| [2 * index, (2 * index + 1).min(R - 1)];
        let (rows, pairs, mut packed) = (block.starts(offsets), R.div_ceil(2), block.weights.cast::<i32>());
        let mut squares = [[[simd.splat_int(0); 2]; V]; R];
        for (index, [upper, lower]) in (0..pairs).map(pair).enumerate() {
            for vector in 0..V {
                squares[index][vector] = self.regroup([tile[upper][vector], tile[lower][vector]]);
            }
        }
        for &[offset, _] in block.steps.as_chunks().0 {
            ahead.fetch(simd, 2);
            let mut activations = [simd.splat_int(0); R];
            for (index, [upper, lower]) in (0..pairs).map(pair).enumerate() {
                // SAFETY: each row has four bytes at each step, and the two steps are adjacent.
                activations[index] =
                    unsafe { self.read_rows([rows[upper].add(offset as usize), rows[lower].add(offset as usize)]) };
            }
            for half in 0..2 {
                for vector in 0..V {
                    // SAFETY: each of the two steps has `V` vectors.
                    let weights = unsafe { simd.read(packed.add(4 * (half * V + vector)), 4) };
                    for index in 0..pairs {
                        let sums = &mut squares[index][vector][half];
                        *sums = self.add_product(*sums, activations[index], weights);
                    }
                }
            }
            packed = packed.wrapping_add(2 * 4 * V);
        }
        for (index, [upper, lower]) in (0..pairs).map(pair).enumerate() {
            for vector in 0..V {
                [tile[upper][vector], tile[lower][vector]] = self.regroup(squares[index][vector]);
            }
        }
    }
}
