//! Rows of weights that are narrower than a byte.
//!
//! A *unit* is what the instruction set multiplies: a byte, or else an `i16`. Shifting and masking a vector of weights
//! gives one field of each unit, so the vector is dealt into a *plane* for each field. Fields are made unsigned by raising
//! them by half their range.

use bytemuck::cast_slice_mut;

use super::{Multiplicand, Sums};
use crate::simd::{Ints, MAX_LANES, Simd};

/// The most fields in a unit.
const MOST_FIELDS: usize = 8;

/// The working memory for a vector of this many elements.
pub(crate) fn planes_len(depth: usize) -> usize {
    depth / 2 + MOST_FIELDS * MAX_LANES
}

pub(super) struct Fields<'a, const BITS: usize> {
    /// For each step, a vector of each plane: signed bytes, or `i16` without their zero point.
    planes: &'a [i32],
    row_bytes: usize,
    /// The zero point among those bytes.
    zero_point: u8,
    /// What raising the fields adds to each row.
    excess: i32,
}

const fn multiplies_bytes<S: Simd>() -> bool {
    S::HAS_BYTE_DOT || S::HAS_SHORT_BYTE_DOT
}

impl<'a, const BITS: usize> Fields<'a, BITS> {
    const fn per_unit<S: Simd>() -> usize {
        (if multiplies_bytes::<S>() { 8 } else { 16 }) / BITS
    }

    #[inline(always)]
    pub(super) fn new<S: Simd>(_: S, (x, zero_point): (&[u8], u8), planes: &'a mut [i32]) -> Self {
        let (fields, per_step) = (Self::per_unit::<S>(), 32 / BITS * S::LANES);
        let planes = &mut planes[..x.len().div_ceil(per_step) * fields * S::LANES];
        for (x, planes) in x.chunks(per_step).zip(planes.chunks_exact_mut(fields * S::LANES)) {
            // Past the row's end, the elements are zero.
            let mut padded = [zero_point; 16 * MAX_LANES];
            padded[..x.len()].copy_from_slice(x);
            for (field, plane) in planes.chunks_exact_mut(S::LANES).enumerate() {
                if multiplies_bytes::<S>() {
                    for (unit, byte) in cast_slice_mut::<_, u8>(plane).iter_mut().enumerate() {
                        *byte = padded[unit * fields + field] ^ 0x80;
                    }
                } else {
                    for (unit, word) in cast_slice_mut::<_, i16>(plane).iter_mut().enumerate() {
                        *word = i16::from(padded[unit * fields + field]) - i16::from(zero_point);
                    }
                }
            }
        }
        let sum = x.iter().fold(0i32, |sum, &x| sum.wrapping_add(i32::from(x) - i32::from(zero_point)));
        Self { planes, row_bytes: x.len() * BITS / 8, zero_point: zero_point ^ 0x80, excess: sum << (BITS - 1) }
    }

    /// # Safety
    /// A step starts `at` bytes into a row.
    #[inline(always)]
    unsafe fn add<S: Simd>(&self, simd: S, [mut sums, spare]: Sums<S>, words: S::I32, at: usize) -> Sums<S> {
        let (fields, zero) = (Self::per_unit::<S>(), simd.splat_int(0));
        let mask = simd.splat_int(((1 << BITS) - 1) * if multiplies_bytes::<S>() { 0x0101_0101 } else { 0x0001_0001 });
        let raised = words ^ simd.splat_int(((u32::MAX / ((1 << BITS) - 1)) << (BITS - 1)).cast_signed());
        let dot = {
            #[inline(always)]
            |sums, weights, x| match () {
                _ if S::HAS_SHORT_BYTE_DOT => simd.add_i16(sums, simd.dot_byte_pairs(weights, x)),
                // The weights are small enough to be either kind of byte.
                _ if S::HAS_BYTE_DOT => simd.add_dot_bytes(sums, weights, x),
                _ => Ints::add_dot_pairs(sums, weights, x),
            }
        };
        let (mut products, mut all) = (if S::HAS_SHORT_BYTE_DOT { zero } else { sums }, zero);
        for field in 0..fields {
            let weights = raised.shift_right(simd.splat_int((field * BITS) as i32)) & mask;
            // SAFETY: each step has a vector of each plane.
            let x = unsafe { simd.read(self.planes.as_ptr().add(at / 4 * fields + field * S::LANES), S::LANES) };
            (products, all) = (dot(products, weights, x), all + weights);
        }
        let zero_points = simd.splat_int(i32::from_ne_bytes([self.zero_point; 4]));
        sums = match () {
            _ if S::HAS_SHORT_BYTE_DOT => {
                sums.add_dot_i16(simd.sub_i16(products, dot(zero, all, zero_points)), simd.splat_int(0x0001_0001))
            }
            _ if S::HAS_BYTE_DOT => products - dot(zero, all, zero_points),
            _ => products,
        };
        [sums, spare]
    }
}

impl<const BITS: usize> Multiplicand for Fields<'_, BITS> {
    type Sum = i32;

    fn step_bytes<S: Simd>() -> usize {
        4 * S::LANES
    }

    fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    #[inline(always)]
    unsafe fn step<S: Simd>(&self, simd: S, sums: Sums<S>, weights: &[u8], at: usize) -> Sums<S> {
        // SAFETY: `weights` is a whole step of a row, and reads need no alignment.
        unsafe { self.add(simd, sums, simd.read(weights.as_ptr().cast::<i32>(), S::LANES), at) }
    }

    #[inline(always)]
    fn last_step<S: Simd>(&self, simd: S, sums: Sums<S>, rest: &[u8], at: usize) -> Sums<S> {
        assert!(at < self.row_bytes && at.is_multiple_of(4 * S::LANES), "the rest starts a step");
        // SAFETY: that was just checked, and the words are within both the slice and a vector.
        unsafe { self.add(simd, sums, simd.read(rest.as_ptr().cast::<i32>(), S::LANES.min(rest.len() / 4)), at) }
    }

    #[inline(always)]
    fn total<S: Simd>(&self, _: S, [sums, _]: Sums<S>) -> i32 {
        sums.sum().wrapping_sub(self.excess)
    }
}
