//! Products of matrices that are read where they are: too small or too thin to repay packing.

mod terms;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;

use self::terms::{Bytes, Reals, Sums, Terms, Words};
use crate::Isa;
use crate::isa::dispatch;
use crate::reduce::fold::first_lanes;
use crate::simd::{Floats, Ints, Lane, MAX_LANES, Real, Simd, opaque};

/// Fewer elements are too soon over for fetching to help.
const LEAST_FETCHED: usize = 4096;

/// The sizes of a product, none of them zero. The left matrix and the result lie row after row.
#[derive(Clone, Copy, Debug)]
pub struct SmallProduct {
    /// Those of the left matrix.
    pub rows: usize,
    /// Its columns, and the rows of the right matrix.
    pub depth: usize,
    /// Those of the right matrix.
    pub columns: usize,
    /// Its elements from one row to the next and from one column to the next. One of them is 1.
    pub strides: [usize; 2],
}

/// The left and the right matrices of several products, each with the elements from one to the next.
pub type Batch<'a, T> = [(&'a [T], usize); 2];

/// Each method fills `products`, and panics if the matrices run out first.
impl SmallProduct {
    /// Multiplies floats, and sums in `f32`.
    #[expect(private_bounds, reason = "only this crate knows what vectors can load")]
    pub fn floats<T: Real>(self, isa: Isa, batch: Batch<'_, T>, products: &mut [T]) {
        dispatch!(isa, |simd| self.multiply(simd, Reals(PhantomData), batch, products));
    }

    /// Multiplies bytes less each side's zero point, which is in their range. The sums wrap.
    pub fn bytes(self, isa: Isa, batch: Batch<'_, i8>, zero_points: [i32; 2], products: &mut [i32]) {
        dispatch!(isa, |simd| self.multiply(simd, Bytes(zero_points), batch, products));
    }

    /// Multiplies `i16`, less the left side's zero point. It is exact up to a depth of 65,536.
    pub fn words(self, isa: Isa, batch: Batch<'_, i16>, zero_point: i16, products: &mut [i64]) {
        dispatch!(isa, |simd| self.multiply(simd, Words(zero_point.into()), batch, products));
    }

    #[inline(always)]
    fn multiply<S: Simd, T: Terms>(
        self,
        simd: S,
        terms: T,
        batch: Batch<'_, T::Element>,
        mut products: &mut [T::Total],
    ) {
        let (Self { rows, depth, columns, strides }, [(left, left_step), (right, right_step)]) = (self, batch);
        assert!(rows * depth * columns > 0 && strides.contains(&1), "a product has elements, which lie in lines");
        let (reach, mut index) = ((depth - 1) * strides[0] + (columns - 1) * strides[1] + 1, 0);
        while let Some(product) = products.split_off_mut(..rows * columns) {
            let (left, right) = (&left[index * left_step..][..rows * depth], &right[index * right_step..][..reach]);
            let (left, right, to) = (left.as_ptr(), right.as_ptr(), product.as_mut_ptr());
            // SAFETY: the three matrices were just cut to their sizes.
            unsafe {
                match strides {
                    // A single column is one line to multiply the left matrix's by.
                    [1, _] if columns == 1 => dots(simd, terms, (right, [1, 1]), (left, [rows, depth]), depth, to),
                    [1, pitch] if pitch != 1 => {
                        dots(simd, terms, (left, [rows, 0]), (right, [columns, pitch]), depth, to)
                    }
                    _ => self.weighted_rows(simd, terms, [left, right], to),
                }
            }
            index += 1;
        }
    }

    /// Each row of the result is a sum of the right matrix's rows, which are contiguous.
    ///
    /// # Safety
    /// The two matrices are readable, and the result is writable.
    #[inline(always)]
    unsafe fn weighted_rows<S: Simd, T: Terms>(
        self,
        simd: S,
        terms: T,
        matrices: [*const T::Element; 2],
        to: *mut T::Total,
    ) {
        let (mut row, tall) = (0, self.rows / 4 * 4);
        // SAFETY: each tile ends within the rows and the columns.
        unsafe {
            while row < self.rows {
                let mut column = 0;
                while column < self.columns {
                    let (corner, left) = ([row, column], self.columns - column);
                    column = opaque(
                        column
                            + match (row < tall, left.div_ceil(S::LANES)) {
                                (true, 2..) => self.tile::<S, T, 4, 2>(simd, terms, matrices, corner, to),
                                (true, _) => self.tile::<S, T, 4, 1>(simd, terms, matrices, corner, to),
                                (false, 4..) => self.tile::<S, T, 1, 4>(simd, terms, matrices, corner, to),
                                (false, 2..) => self.tile::<S, T, 1, 2>(simd, terms, matrices, corner, to),
                                (false, _) => self.tile::<S, T, 1, 1>(simd, terms, matrices, corner, to),
                            },
                    );
                }
                row = opaque(row + if row < tall { 4 } else { 1 });
            }
        }
    }

    /// Computes `R` rows and up to `V` vectors of columns, and returns how many columns those can be.
    ///
    /// # Safety
    /// As for [`weighted_rows`](Self::weighted_rows). Those rows exist, and the last vector has a column.
    #[inline(always)]
    unsafe fn tile<S: Simd, T: Terms, const R: usize, const V: usize>(
        self,
        simd: S,
        terms: T,
        [left, right]: [*const T::Element; 2],
        [row, column]: [usize; 2],
        to: *mut T::Total,
    ) -> usize {
        let last = S::LANES.min(self.columns - column - (V - 1) * S::LANES);
        let mut sums: [[Sums<S>; V]; R] = [[[simd.splat_int(0); 2]; V]; R];
        // SAFETY: each access is to the tile's rows and columns.
        unsafe {
            let (left, right) = (left.add(row * self.depth), right.add(column));
            let mut accumulate = {
                #[inline(always)]
                |last: usize| {
                    for step in 0..self.depth {
                        let mut lanes = [simd.splat_int(0); V];
                        for vector in 0..V {
                            let from = right.add(step * self.strides[0] + vector * S::LANES);
                            let count = if vector + 1 < V { S::LANES } else { last };
                            lanes[vector] = terms.factors(simd, 1, simd.read(from, count));
                        }
                        for row in 0..R {
                            let factor = terms.factors(simd, 0, splat(simd, left.add(row * self.depth + step).read()));
                            for vector in 0..V {
                                sums[row][vector] = T::add_products(simd, sums[row][vector], factor, lanes[vector]);
                            }
                        }
                    }
                }
            };
            if last == S::LANES {
                accumulate(S::LANES)
            } else {
                accumulate(last)
            }
            for index in 0..R {
                for vector in 0..V {
                    let to = to.add((row + index) * self.columns + column + vector * S::LANES);
                    T::write(simd, sums[index][vector], to, if vector + 1 < V { S::LANES } else { last });
                }
            }
        }
        V * S::LANES
    }
}

#[inline(always)]
fn splat<S: Simd, E: Lane>(simd: S, element: E) -> S::I32 {
    if E::IS_HALF { simd.load_int(&[element; MAX_LANES]) } else { simd.splat_int(element.to_lane()) }
}

/// Writes the dot products of some rows with some lines of the other side. The rows come with their count and their side,
/// and the lines with their count and their pitch.
///
/// # Safety
/// Each row and each line has `depth` readable elements, and a total for each pair of them is writable.
#[inline(always)]
unsafe fn dots<S: Simd, T: Terms>(
    simd: S,
    terms: T,
    (rows, [height, side]): (*const T::Element, [usize; 2]),
    (lines, [count, pitch]): (*const T::Element, [usize; 2]),
    depth: usize,
    to: *mut T::Total,
) {
    let cache_line = 64 / size_of::<T::Element>();
    for first in (0..count.div_ceil(S::LANES)).map(|group| opaque(group * S::LANES)) {
        let mut starts = [lines; MAX_LANES];
        for lane in 0..S::LANES {
            // Spare lanes repeat the last line.
            starts[lane] = lines.wrapping_add((first + lane).min(count - 1) * pitch);
        }
        for row in 0..height {
            // Long stretches, such as a cache of keys, come from memory. Each row fetches its share of the next lines.
            if count * depth >= LEAST_FETCHED && height > 1 && first + S::LANES < count {
                let mut lane = row;
                while lane < S::LANES {
                    let next = lines.wrapping_add((first + S::LANES + lane) * pitch);
                    for line in 0..depth.div_ceil(cache_line) {
                        simd.prefetch(next.wrapping_add(line * cache_line).cast());
                    }
                    lane += height;
                }
            }
            let (line, mut sums) = (rows.wrapping_add(row * depth), [[simd.splat_int(0); 2]; MAX_LANES]);
            let mut add = {
                #[inline(always)]
                |at: usize, len: usize| {
                    // SAFETY: the elements end within the depth.
                    let mut factors = terms.factors(simd, side, unsafe { simd.read(line.add(at), len) });
                    if len < S::LANES {
                        factors = first_lanes(simd, len, factors.as_floats(), simd.splat(0.0)).as_ints();
                    }
                    for lane in 0..S::LANES {
                        // SAFETY: likewise.
                        let others = terms.factors(simd, 1 - side, unsafe { simd.read(starts[lane].add(at), len) });
                        sums[lane] = T::add_products(simd, sums[lane], factors, others);
                    }
                }
            };
            for vector in 0..depth / S::LANES {
                add(opaque(vector * S::LANES), S::LANES);
            }
            if !depth.is_multiple_of(S::LANES) {
                add(depth - depth % S::LANES, depth % S::LANES);
            }
            // SAFETY: these totals are the row's with the lines from `first` on.
            unsafe {
                T::write(simd, T::sum_each(simd, &sums), to.add(row * count + first), S::LANES.min(count - first))
            };
        }
    }
}
