//! Rows of bytes.

use bytemuck::cast_slice;

use super::{Multiplicand, Sums};
use crate::simd::{Ints, Simd};

pub(super) struct Bytes<'a>(pub(super) &'a [i16]);

impl Multiplicand for Bytes<'_> {
    type Sum = i32;

    fn step_bytes<S: Simd>() -> usize {
        integer_step::<S>()
    }

    fn row_bytes(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    unsafe fn step<S: Simd>(&self, simd: S, sums: Sums<S>, weights: &[u8], at: usize) -> Sums<S> {
        // SAFETY: the step lies within the row, which has a weight for each element of the vector.
        unsafe { add_products(simd, sums, read_integers(simd, weights), self.0, at) }
    }

    #[inline(always)]
    fn last_step<S: Simd>(&self, simd: S, [mut sums, high]: Sums<S>, rest: &[u8], at: usize) -> Sums<S> {
        for (weights, x) in rest.chunks(S::LANES).zip(self.0[at..].chunks(S::LANES)) {
            // Taken as unsigned, `x` leaves the upper half of each lane zero.
            sums = sums.add_dot_i16(simd.load_int::<i8>(cast_slice(weights)), simd.load_int::<u16>(cast_slice(x)));
        }
        [sums, high]
    }

    #[inline(always)]
    fn total<S: Simd>(&self, simd: S, [low, high]: Sums<S>) -> i32 {
        if S::SIGNED_BYTE_DOT { low + high.shift_left(simd.splat_int(8)) } else { low }.sum()
    }
}

/// The bytes in one vector of integer weights: as they are for a signed dot product, and otherwise widened.
const fn integer_step<S: Simd>() -> usize {
    S::LANES * if S::SIGNED_BYTE_DOT { 4 } else { 2 }
}

/// # Safety
/// `weights` is a whole [step](integer_step).
#[inline(always)]
unsafe fn read_integers<S: Simd>(simd: S, weights: &[u8]) -> S::I32 {
    let from = weights.as_ptr();
    // SAFETY: either read takes just one step, and needs no alignment.
    unsafe {
        if S::SIGNED_BYTE_DOT { simd.read(from.cast::<i32>(), S::LANES) } else { simd.read_byte_pairs(from.cast()) }
    }
}

/// Adds the products of a step's weights to whichever lanes is fastest. A signed dot product takes the low and the high
/// bytes of `x` apart.
///
/// # Safety
/// `x` has a [step](integer_step) of elements from `at` on.
#[inline(always)]
unsafe fn add_products<S: Simd>(simd: S, sums: Sums<S>, weights: S::I32, x: &[i16], at: usize) -> Sums<S> {
    // SAFETY: a step is one vector of `x`, or two for a signed dot product, and reads need no alignment.
    unsafe {
        let x = x.as_ptr().add(at).cast::<i32>();
        if S::SIGNED_BYTE_DOT {
            let [low, high] = simd.split_words([simd.read(x, S::LANES), simd.read(x.add(S::LANES), S::LANES)]);
            [simd.add_dot_bytes(sums[0], low, weights), simd.add_dot_bytes(sums[1], high, weights)]
        } else {
            [sums[0].add_dot_pairs(weights, simd.read(x, S::LANES)), sums[1]]
        }
    }
}
