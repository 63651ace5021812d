//! The most multiply-adds that one core can do: the yardstick of profiles and benchmarks.

use std::hint::black_box;
use std::time::Instant;

use crate::Isa;
use crate::isa::{dispatch, dispatch_bytes};
use crate::simd::{Floats, Ints, Simd};

/// Independent sums: enough to hide any multiplier's latency, and few enough for sixteen registers.
const CHAINS: usize = 12;
const STEPS: usize = 20_000;
const ROUNDS: usize = 40;

/// Multiply-adds per second on one thread, from registers alone.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    /// In `f32`.
    pub f32: f64,
    /// In bytes, summed in 32 bits without saturating.
    pub int8: f64,
}

/// Measures the peak, in a few milliseconds. It takes the best of many short rounds, as other work only ever slows one.
pub fn measure_peak(isa: Isa) -> Peak {
    let rate = |round: &dyn Fn() -> usize| {
        let timed = |_| {
            let start = Instant::now();
            round() as f64 / start.elapsed().as_secs_f64()
        };
        (0..ROUNDS).map(timed).fold(0.0, f64::max)
    };
    Peak { f32: rate(&|| dispatch!(isa, |simd| floats(simd))), int8: rate(&|| bytes(isa)) }
}

#[inline(always)]
fn floats<S: Simd>(simd: S) -> usize {
    round(
        simd,
        1,
        #[inline(always)]
        |sum, factor| sum.as_floats().mul_add(factor.as_floats(), factor.as_floats()).as_ints(),
    )
}

fn bytes(isa: Isa) -> usize {
    #[inline(always)]
    fn dots<S: Simd>(simd: S) -> usize {
        if S::HAS_BYTE_DOT {
            round(
                simd,
                4,
                #[inline(always)]
                |sum, factor| simd.add_dot_bytes(sum, sum, factor),
            )
        } else {
            round(
                simd,
                2,
                #[inline(always)]
                |sum, factor| sum.add_dot_pairs(sum, factor),
            )
        }
    }
    #[cfg(target_arch = "aarch64")]
    if let Some((simd, i8mm)) = isa.i8mm() {
        return round(simd, 8, |sum, factor| i8mm.add_product(sum, sum, factor));
    }
    dispatch_bytes!(isa, |simd| dots(simd))
}

/// Repeats a step that adds `depth` products to each lane, and returns how many multiply-adds that was.
///
/// Each product must depend on its own sum, so that the compiler can share none.
#[inline(always)]
fn round<S: Simd>(simd: S, depth: usize, step: impl Fn(S::I32, S::I32) -> S::I32) -> usize {
    let factor = black_box(simd.splat(0.5).as_ints());
    let mut sums = black_box([factor; CHAINS]);
    for _ in 0..STEPS {
        for sum in &mut sums {
            *sum = step(*sum, factor);
        }
    }
    black_box(sums.into_iter().fold(factor, |all, sum| all ^ sum));
    STEPS * CHAINS * S::LANES * depth
}
