//! The inner loop for every [`Product`]: at each step, each row's activations meet each vector of weights.

use super::{Ahead, Block, InnerLoop, RUN};
use crate::linear::product::{Product, ProductKind};
use crate::simd::{Simd, unrolled};

impl<S: Simd, P: Product> InnerLoop<S> for P {
    // Beside six rows of activations, no register would be left to widen the weights in.
    const IS_CRAMPED: bool = S::MULTIPLIES_BY_LANE && matches!(P::KIND, ProductKind::Pairs);

    #[inline(always)]
    unsafe fn accumulate<const R: usize, const V: usize>(
        self,
        simd: S,
        block: &Block<'_>,
        offsets: &[u32; R],
        ahead: &mut Ahead,
        tile: &mut [[S::I32; V]; R],
    ) {
        // WebAssembly orders a turn sum by sum, which would keep the operands of all its steps alive at once.
        let is_tall = const { !S::IS_VIRTUAL && (R > 4 || (R * V == 16 && <P as InnerLoop<S>>::IS_CRAMPED)) };
        let (runs, rest) =
            block.steps.split_at(if is_tall && block.in_runs { block.steps.len() / RUN * RUN } else { 0 });
        let (rows, mut packed) = (block.starts(offsets), block.weights);
        // SAFETY: steps are taken several at a turn only where the block has them in runs.
        unsafe {
            if is_tall {
                turns::<S, P, R, V, RUN>(simd, (&rows, runs), &mut packed, ahead, tile);
            }
            turns::<S, P, R, V, 1>(simd, (&rows, rest), &mut packed, ahead, tile);
        }
    }
}

/// Takes `STEPS` steps, which follow one another in the input, at a turn.
///
/// # Safety
/// As for [`InnerLoop::accumulate`], and the steps come in such runs. Their weights are at `packed`.
#[inline(always)]
unsafe fn turns<S: Simd, P: Product, const R: usize, const V: usize, const STEPS: usize>(
    simd: S,
    (rows, steps): (&[*const u8; R], &[u32]),
    packed: &mut *const u8,
    ahead: &mut Ahead,
    tile: &mut [[S::I32; V]; R],
) {
    for run in steps.as_chunks::<STEPS>().0 {
        let offset = run[0] as usize;
        // A prefetch between the steps would make the compiler load them all first, and spill.
        let fetched_steps = if S::MULTIPLIES_BY_LANE { STEPS } else { STEPS.min(2) };
        for _ in 0..STEPS / fetched_steps {
            ahead.fetch(simd, fetched_steps);
        }
        // SAFETY: the run's steps follow one another from `offset` on, and `packed` has moved past those before.
        unsafe {
            if const { S::MULTIPLIES_BY_LANE } {
                by_lane::<S, P, R, V, STEPS>(simd, (rows, offset), *packed, tile);
            } else {
                by_broadcast::<S, P, R, V, STEPS>(simd, (rows, offset), *packed, tile);
            }
        }
        *packed = packed.wrapping_add(STEPS * V * S::LANES * P::KIND.weight_bytes());
    }
}

/// A step's weights wait in registers while the activations come one at a time.
///
/// # Safety
/// `STEPS` steps are readable at `offset` in each row, and `V` vectors for each of them at `packed`.
#[inline(always)]
unsafe fn by_broadcast<S: Simd, P: Product, const R: usize, const V: usize, const STEPS: usize>(
    simd: S,
    (rows, offset): (&[*const u8; R], usize),
    packed: *const u8,
    tile: &mut [[S::I32; V]; R],
) {
    let vector_bytes = S::LANES * P::KIND.weight_bytes();
    for step in 0..STEPS {
        let mut weights = [simd.splat_int(0); V];
        for vector in 0..V {
            // SAFETY: `step` is below `STEPS` and `vector` below `V`.
            weights[vector] = unsafe { P::read_weights(simd, packed.add((step * V + vector) * vector_bytes)) };
        }
        for row in 0..R {
            // SAFETY: `step` is below `STEPS`.
            let activations = unsafe { rows[row].add(offset).cast::<i32>().add(step).read_unaligned() };
            for vector in 0..V {
                tile[row][vector] =
                    P::accumulate(simd, tile[row][vector], simd.splat_int(activations), weights[vector]);
            }
        }
    }
}

/// The turn's activations wait in registers while the weights come one vector at a time.
///
/// # Safety
/// As for [`by_broadcast`], and `STEPS` is at most `LANES`.
#[inline(always)]
unsafe fn by_lane<S: Simd, P: Product, const R: usize, const V: usize, const STEPS: usize>(
    simd: S,
    (rows, offset): (&[*const u8; R], usize),
    packed: *const u8,
    tile: &mut [[S::I32; V]; R],
) {
    let (vector_bytes, mut activations) = (S::LANES * P::KIND.weight_bytes(), [simd.splat_int(0); R]);
    for row in 0..R {
        // SAFETY: the read takes just the turn's steps.
        activations[row] = unsafe { simd.read(rows[row].add(offset).cast::<i32>(), STEPS) };
    }
    unrolled::<STEPS>(
        #[inline(always)]
        |step| {
            for vector in 0..V {
                // SAFETY: `step` is below `STEPS` and `vector` below `V`.
                let weights = unsafe { P::read_weights(simd, packed.add((step * V + vector) * vector_bytes)) };
                for row in 0..R {
                    tile[row][vector] = P::accumulate_lane(simd, tile[row][vector], activations[row], step, weights);
                }
            }
        },
    );
}
