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
    Peak {
        f32: rate(&|| dispatch!(isa, |simd| round::<_, true>(simd))),
        int8: rate(&|| dispatch_bytes!(isa, |simd| round::<_, false>(simd))),
    }
}

/// Returns how many multiply-adds it did.
#[inline(always)]
fn round<S: Simd, const FLOAT: bool>(simd: S) -> usize {
    let factor = black_box(simd.splat(0.5));
    let mut sums = black_box([factor.as_ints(); CHAINS]);
    for _ in 0..STEPS {
        for sum in &mut sums {
            // Each product depends on its own sum, so that the compiler can share none.
            *sum = match (FLOAT, S::HAS_BYTE_DOT) {
                (true, _) => sum.as_floats().mul_add(factor, factor).as_ints(),
                (false, true) => simd.add_dot_bytes(*sum, *sum, factor.as_ints()),
                (false, false) => sum.add_dot_pairs(*sum, factor.as_ints()),
            };
        }
    }
    black_box(sums.into_iter().fold(factor.as_ints(), |all, sum| all ^ sum));
    let depth = if FLOAT {
        1
    } else if S::HAS_BYTE_DOT {
        4
    } else {
        2
    };
    STEPS * CHAINS * S::LANES * depth
}
