//! How elements of each type are multiplied and summed, one to a lane.

use std::marker::PhantomData;

use crate::simd::{Floats, Ints, Lane, MAX_LANES, Real, Simd};

/// A vector of sums. Only those of `i16` need the second.
pub(super) type Sums<S> = [<S as Simd>::I32; 2];

pub(super) trait Terms: Copy {
    type Element: Lane;
    type Total;

    /// The factors that the lanes of the left (0) or the right (1) operand stand for.
    fn factors<S: Simd>(self, simd: S, side: usize, lanes: S::I32) -> S::I32;

    fn add_products<S: Simd>(simd: S, sums: Sums<S>, left: S::I32, right: S::I32) -> Sums<S>;

    /// Gives each lane the total of one of the first `LANES` vectors.
    #[inline(always)]
    fn sum_each<S: Simd>(simd: S, sums: &[Sums<S>; MAX_LANES]) -> Sums<S> {
        let mut totals = [simd.splat_int(0); 2];
        for half in 0..2 {
            let mut square = [simd.splat_int(0); MAX_LANES];
            for row in 0..S::LANES {
                square[row] = sums[row][half];
            }
            simd.transpose(&mut square);
            for row in 0..S::LANES {
                totals[half] = totals[half] + square[row];
            }
        }
        totals
    }

    /// # Safety
    /// `count` is at most `LANES`, and that many totals are writable at `to`.
    unsafe fn write<S: Simd>(simd: S, sums: Sums<S>, to: *mut Self::Total, count: usize);
}

#[derive(Clone, Copy)]
pub(super) struct Reals<T>(pub(super) PhantomData<T>);

/// With each side's zero point.
#[derive(Clone, Copy)]
pub(super) struct Bytes(pub(super) [i32; 2]);

/// With the left side's zero point. The first sums wrap, and the second have the upper halves of the products, which
/// tell how often.
#[derive(Clone, Copy)]
pub(super) struct Words(pub(super) i32);

impl<T: Real> Terms for Reals<T> {
    type Element = T;
    type Total = T;

    #[inline(always)]
    fn factors<S: Simd>(self, _: S, _: usize, lanes: S::I32) -> S::I32 {
        lanes
    }

    #[inline(always)]
    fn add_products<S: Simd>(_: S, [sums, spare]: Sums<S>, left: S::I32, right: S::I32) -> Sums<S> {
        [left.as_floats().mul_add(right.as_floats(), sums.as_floats()).as_ints(), spare]
    }

    #[inline(always)]
    fn sum_each<S: Simd>(simd: S, sums: &[Sums<S>; MAX_LANES]) -> Sums<S> {
        let mut vectors = [simd.splat(0.0); MAX_LANES];
        for row in 0..S::LANES {
            vectors[row] = sums[row][0].as_floats();
        }
        [simd.sum_each(&vectors).as_ints(); 2]
    }

    #[inline(always)]
    unsafe fn write<S: Simd>(simd: S, [sums, _]: Sums<S>, to: *mut T, count: usize) {
        // SAFETY: the conditions are the same.
        unsafe { simd.write(sums, to, count) }
    }
}

impl Terms for Bytes {
    type Element = i8;
    type Total = i32;

    #[inline(always)]
    fn factors<S: Simd>(self, simd: S, side: usize, lanes: S::I32) -> S::I32 {
        lanes - simd.splat_int(self.0[side])
    }

    #[inline(always)]
    fn add_products<S: Simd>(_: S, [sums, spare]: Sums<S>, left: S::I32, right: S::I32) -> Sums<S> {
        [sums.add_product_i16(right, left), spare]
    }

    #[inline(always)]
    unsafe fn write<S: Simd>(simd: S, [sums, _]: Sums<S>, to: *mut i32, count: usize) {
        // SAFETY: the conditions are the same.
        unsafe { simd.write(sums, to, count) }
    }
}

impl Terms for Words {
    type Element = i16;
    type Total = i64;

    #[inline(always)]
    fn factors<S: Simd>(self, simd: S, side: usize, lanes: S::I32) -> S::I32 {
        if side == 0 { lanes - simd.splat_int(self.0) } else { lanes }
    }

    #[inline(always)]
    fn add_products<S: Simd>(simd: S, [wrapped, upper]: Sums<S>, left: S::I32, right: S::I32) -> Sums<S> {
        let products = left * right;
        [wrapped + products, upper + products.shift_right(simd.splat_int(16))]
    }

    #[inline(always)]
    unsafe fn write<S: Simd>(simd: S, [wrapped, upper]: Sums<S>, to: *mut i64, count: usize) {
        let (mut lowers, mut uppers) = ([0i32; MAX_LANES], [0i32; MAX_LANES]);
        simd.store_int(wrapped - upper.shift_left(simd.splat_int(16)), &mut lowers);
        simd.store_int(upper, &mut uppers);
        for lane in 0..count.min(S::LANES) {
            // SAFETY: `lane` is below `count`.
            unsafe { to.add(lane).write((i64::from(uppers[lane]) << 16) + i64::from(lowers[lane].cast_unsigned())) };
        }
    }
}
