//! Matrix-by-vector products that read row-major weights where they are.
//!
//! Each weight is used once, so memory sets the pace and packing would only add a copy.

mod fields;
mod integer;

use bytemuck::cast_slice;
use half::f16;

use self::fields::Fields;
pub(crate) use self::fields::planes_len;
use self::integer::Bytes;
use crate::Isa;
use crate::isa::{dispatch, dispatch_bytes};
use crate::math::without_subnormals;
use crate::simd::{Floats, Ints, LARGEST_SPLIT, Simd};

/// Rows that are read together, each from its own stretch of the matrix. The processor prefetches along each stretch
/// separately, so eight fetch about 40% faster than one.
pub(crate) const STREAMS: usize = 8;

/// How far ahead each stretch is fetched. The processor alone would stop at the end of each page.
pub(crate) const AHEAD_BYTES: usize = 1024;

/// The vectors of columns that are summed together when the vector multiplies from the left.
const STRIP: usize = 4;

/// Sets `out[r]` to the dot product of `x` and row `r` of `weights`. Rows that `weights` lacks are left alone.
pub fn gemv_f32(isa: Isa, weights: &[f32], x: &[f32], out: &mut [f32]) {
    dispatch!(isa, |simd| rows_times(simd, cast_slice(weights), &Singles::<false>(x), out));
}

/// [`gemv_f32`] with subnormal weights read as zero, as they are once packed.
pub(crate) fn gemv_flushed(isa: Isa, weights: &[f32], x: &[f32], out: &mut [f32]) {
    dispatch!(isa, |simd| rows_times(simd, cast_slice(weights), &Singles::<true>(x), out));
}

/// [`gemv_f32`] with half-precision weights.
pub fn gemv_f16(isa: Isa, weights: &[f16], x: &[f32], out: &mut [f32]) {
    dispatch!(isa, |simd| rows_times(simd, cast_slice(weights), &Halves(x), out));
}

/// [`gemv_f32`] in integers, which wrap.
pub fn gemv_i8(isa: Isa, weights: &[i8], x: &[i16], out: &mut [i32]) {
    let isa =
        Isa { extension: isa.extension.filter(|_| x.iter().fold(0, |most, &x| x.max(most)) <= LARGEST_SPLIT), ..isa };
    dispatch_bytes!(isa, |simd| rows_times(simd, cast_slice(weights), &Bytes(x), out));
}

/// [`gemv_i8`] with weights of `BITS` bits, 4 or 2, in rows of whole words. The vector's elements are unsigned bytes
/// less a zero point. `planes` is working memory, of [`planes_len`] elements.
pub(crate) fn gemv_fields<const BITS: usize>(
    isa: Isa,
    weights: &[u8],
    x: (&[u8], u8),
    planes: &mut [i32],
    out: &mut [i32],
) {
    dispatch_bytes!(isa, |simd| rows_times(simd, weights, &Fields::<BITS>::new(simd, x, planes), out));
}

/// Sets `out` to the sum of the rows of `weights`, each times its element of `x`. Rows start `stride` elements apart.
/// Subnormal weights are read as zero.
pub(crate) fn gevm_f32(isa: Isa, x: &[f32], weights: &[f32], stride: usize, out: &mut [f32]) {
    dispatch!(isa, |simd| weighted_rows(simd, x, weights, stride, out));
}

#[inline(always)]
fn weighted_rows<S: Simd>(simd: S, x: &[f32], weights: &[f32], stride: usize, out: &mut [f32]) {
    for (index, out) in out.chunks_mut(STRIP * S::LANES).enumerate() {
        weighted_strip(simd, x, &weights[index * STRIP * S::LANES..], stride, out);
    }
}

/// Up to `STRIP` vectors of columns.
#[inline(always)]
fn weighted_strip<S: Simd>(simd: S, x: &[f32], weights: &[f32], stride: usize, out: &mut [f32]) {
    let mut sums = [simd.splat(0.0); STRIP];
    for (index, &x) in x.iter().enumerate() {
        let row = &weights[index * stride..][..out.len()];
        for (vector, sum) in sums.iter_mut().enumerate() {
            if vector * S::LANES < row.len() {
                let lanes = simd.load_int_at(row, vector * S::LANES).as_floats();
                *sum = without_subnormals(simd, lanes).mul_add(simd.splat(x), *sum);
            }
        }
    }
    for (vector, out) in out.chunks_mut(S::LANES).enumerate() {
        simd.store(sums[vector], out);
    }
}

/// A row's sums so far. Only signed dot products of bytes have a use for the second.
type Sums<S> = [<S as Simd>::I32; 2];

/// A vector, and how to multiply it by a row of weights of one type.
trait Multiplicand {
    type Sum;

    /// The bytes of weights in a row.
    fn row_bytes(&self) -> usize;

    /// The bytes of weights that one step takes.
    fn step_bytes<S: Simd>() -> usize;

    /// Adds the products of one step's weights, which start `at` bytes into their row.
    ///
    /// # Safety
    /// `weights` is a whole step, and ends within a row.
    unsafe fn step<S: Simd>(&self, simd: S, sums: Sums<S>, weights: &[u8], at: usize) -> Sums<S>;

    /// Likewise for the `rest` of a row's weights, which is less than a step.
    fn last_step<S: Simd>(&self, simd: S, sums: Sums<S>, rest: &[u8], at: usize) -> Sums<S>;

    /// The row's result.
    fn total<S: Simd>(&self, simd: S, sums: Sums<S>) -> Self::Sum;
}

#[inline(always)]
fn rows_times<S: Simd, M: Multiplicand>(simd: S, weights: &[u8], x: &M, out: &mut [M::Sum]) {
    let row_bytes = x.row_bytes();
    let count = weights.len().checked_div(row_bytes).map_or(out.len(), |rows| rows.min(out.len()));
    let stretch = count / STREAMS;
    for first in 0..stretch {
        dot_rows::<S, M, STREAMS>(simd, weights, x, out, first, stretch);
    }
    for row in stretch * STREAMS..count {
        dot_rows::<S, M, 1>(simd, weights, x, out, row, 0);
    }
}

/// Computes `N` rows: `first`, and then every `pitch`-th.
#[inline(always)]
fn dot_rows<S: Simd, M: Multiplicand, const N: usize>(
    simd: S,
    weights: &[u8],
    x: &M,
    out: &mut [M::Sum],
    first: usize,
    pitch: usize,
) {
    let (row_bytes, step) = (x.row_bytes(), M::step_bytes::<S>());
    let (mut rows, mut sums) = ([&[][..]; N], [[simd.splat_int(0); 2]; N]);
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &weights[(first + index * pitch) * row_bytes..][..row_bytes];
    }
    for at in (0..row_bytes / step).map(|index| index * step) {
        for (index, sums) in sums.iter_mut().enumerate() {
            if step >= 32 {
                simd.prefetch(rows[index].as_ptr().wrapping_add(at + AHEAD_BYTES));
            }
            // SAFETY: `at + step` is within a row.
            *sums = unsafe { x.step(simd, *sums, rows[index].get_unchecked(at..at + step), at) };
        }
    }
    let whole = row_bytes / step * step;
    if whole < row_bytes {
        // Indexing `sums` itself by a variable would keep it out of registers.
        let mut completed = sums;
        for (sums, row) in completed.iter_mut().zip(rows) {
            *sums = x.last_step(simd, *sums, &row[whole..], whole);
        }
        sums = completed;
    }
    let out = &mut out[first..=first + (N - 1) * pitch];
    for (index, &sums) in sums.iter().enumerate() {
        out[index * pitch] = x.total(simd, sums);
    }
}

struct Singles<'a, const FLUSHES: bool>(&'a [f32]);

impl<const FLUSHES: bool> Singles<'_, FLUSHES> {
    #[inline(always)]
    fn weights<S: Simd>(simd: S, stored: S::F32) -> S::F32 {
        if FLUSHES { without_subnormals(simd, stored) } else { stored }
    }
}

impl<const FLUSHES: bool> Multiplicand for Singles<'_, FLUSHES> {
    type Sum = f32;

    fn step_bytes<S: Simd>() -> usize {
        4 * S::LANES
    }

    fn row_bytes(&self) -> usize {
        size_of_val(self.0)
    }

    #[inline(always)]
    unsafe fn step<S: Simd>(&self, simd: S, sums: Sums<S>, weights: &[u8], at: usize) -> Sums<S> {
        // SAFETY: the step lies within the row, which has a weight for each element of the vector.
        let (weights, x) = unsafe {
            (simd.read(weights.as_ptr().cast::<f32>(), S::LANES), simd.read(self.0.as_ptr().byte_add(at), S::LANES))
        };
        [Self::weights(simd, weights.as_floats()).mul_add(x.as_floats(), sums[0].as_floats()).as_ints(), sums[1]]
    }

    #[inline(always)]
    fn last_step<S: Simd>(&self, simd: S, [sums, spare]: Sums<S>, rest: &[u8], at: usize) -> Sums<S> {
        let weights = Self::weights(simd, simd.load(cast_slice(rest)));
        [weights.mul_add(simd.load(&self.0[at / 4..]), sums.as_floats()).as_ints(), spare]
    }

    #[inline(always)]
    fn total<S: Simd>(&self, _: S, [sums, _]: Sums<S>) -> f32 {
        sums.as_floats().sum()
    }
}

struct Halves<'a>(&'a [f32]);

impl Multiplicand for Halves<'_> {
    type Sum = f32;

    fn step_bytes<S: Simd>() -> usize {
        2 * S::LANES
    }

    fn row_bytes(&self) -> usize {
        2 * self.0.len()
    }

    #[inline(always)]
    unsafe fn step<S: Simd>(&self, simd: S, sums: Sums<S>, weights: &[u8], at: usize) -> Sums<S> {
        let x = simd.load(&self.0[at / 2..][..S::LANES]);
        [simd.load_real::<f16>(cast_slice(weights)).mul_add(x, sums[0].as_floats()).as_ints(), sums[1]]
    }

    #[inline(always)]
    fn last_step<S: Simd>(&self, simd: S, [sums, spare]: Sums<S>, rest: &[u8], at: usize) -> Sums<S> {
        let weights = simd.load_real::<f16>(cast_slice(rest));
        [weights.mul_add(simd.load(&self.0[at / 2..]), sums.as_floats()).as_ints(), spare]
    }

    #[inline(always)]
    fn total<S: Simd>(&self, _: S, [sums, _]: Sums<S>) -> f32 {
        sums.as_floats().sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matrix_and_vector() -> impl Strategy<Value = (usize, Vec<i8>, Vec<i16>)> {
        let weight = prop_oneof![Just(i8::MIN), Just(i8::MAX), any::<i8>()];
        (0usize..21, 0usize..150).prop_flat_map(move |(rows, depth)| {
            (
                Just(rows),
                prop::collection::vec(weight.clone(), rows * depth),
                prop::collection::vec(-255i16..=255, depth),
            )
        })
    }

    fn plain(rows: usize, weights: &[i8], x: &[i16]) -> Vec<i32> {
        let dot = |row: usize| weights[row * x.len()..].iter().zip(x).map(|(&w, &x)| i32::from(w) * i32::from(x)).sum();
        (0..rows).map(dot).collect()
    }

    proptest! {
        #[test]
        fn every_weight_type_matches_a_plain_loop((rows, weights, x) in matrix_and_vector()) {
            let expected = plain(rows, &weights, &x);
            // These sums stay below 2^24, so they are exact in any order.
            let expected_floats: Vec<_> = expected.iter().map(|&sum| sum as f32).collect();
            let singles: Vec<_> = weights.iter().map(|&w| f32::from(w)).collect();
            let halves: Vec<_> = weights.iter().map(|&w| f16::from(w)).collect();
            let real_x: Vec<_> = x.iter().map(|&x| f32::from(x)).collect();
            for isa in Isa::available() {
                let (mut ints, mut from_singles, mut from_halves) = (vec![7; rows], vec![7.0; rows], vec![7.0; rows]);
                gemv_i8(isa, &weights, &x, &mut ints);
                gemv_f32(isa, &singles, &real_x, &mut from_singles);
                gemv_f16(isa, &halves, &real_x, &mut from_halves);
                prop_assert_eq!((&ints, &from_singles, &from_halves), (&expected, &expected_floats, &expected_floats));
            }
        }

        #[test]
        fn the_vector_may_span_all_of_i16((rows, weights, mut x) in matrix_and_vector(), largest in 32_638..=32_641i16) {
            x.iter_mut().for_each(|x| *x = x.saturating_mul(200).min(largest));
            for isa in Isa::available() {
                let mut sums = vec![7; rows];
                gemv_i8(isa, &weights, &x, &mut sums);
                prop_assert_eq!(sums, plain(rows, &weights, &x));
            }
        }

        #[test]
        fn narrow_weights_match_a_plain_loop((rows, bytes, x) in matrix_and_vector(), zero_point in prop_oneof![Just(0), Just(255), any::<u8>()]) {
            let row_bytes = x.len() / 4 * 4;
            for bits in [4, 2] {
                let fields = |byte: i8| (0..8 / bits).map(move |field| byte << (8 - bits - field * bits) >> (8 - bits));
                let weights = Vec::from_iter(bytes.iter().copied().flat_map(fields));
                let x = Vec::from_iter(x.iter().cycle().take(row_bytes * 8 / bits).map(|&x| (2 * x).clamp(0, 255) as u8));
                let centered = Vec::from_iter(x.iter().map(|&x| i16::from(x) - i16::from(zero_point)));
                for isa in Isa::available() {
                    let (mut sums, mut planes) = (vec![7; rows], vec![7; planes_len(x.len())]);
                    let multiply = if bits == 4 { gemv_fields::<4> } else { gemv_fields::<2> };
                    multiply(isa, cast_slice(&bytes), (&x, zero_point), &mut planes, &mut sums);
                    prop_assert_eq!(sums, plain(rows, &weights, &centered), "{} bits on {}", bits, isa);
                }
            }
        }
    }
}
