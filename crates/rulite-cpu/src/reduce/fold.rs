//! The two inner loops of every reduction: down the columns of a matrix, and along its rows.

use rulite_tensor::DType;

use super::{Combine, Number};
use crate::Isa;
use crate::isa::dispatch;
use crate::simd::{Floats, MAX_LANES, Simd};

/// The index of each lane.
pub(super) const LANE_INDICES: [f32; MAX_LANES] =
    [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// A multiple of what the compiler's vector loops take in one step.
const STEP: usize = 128;

/// The most elements in a strip of rows laid side by side.
const STRIP: usize = 1024;

/// Takes each row of `matrix`, which is as wide as `totals`, into `totals`.
pub(super) fn fold_columns<C: Combine, T: Number, U: Number + From<T>>(isa: Isa, matrix: &[T], totals: &mut [U]) {
    // A narrow or ragged matrix is read as a wider one, several rows to a strip, if it is tall enough to repay that.
    let width = totals.len();
    let to_fill_steps = STEP >> width.trailing_zeros().min(STEP.ilog2());
    let rows_per_strip = to_fill_steps.min(STRIP / width).min(matrix.len() / width / 16);
    if rows_per_strip < 2 {
        return stack_rows::<C, T, U>(isa, matrix, totals);
    }
    let strip = &mut [C::identity::<U>(); STRIP][..width << rows_per_strip.ilog2()];
    let (strips, rest) = matrix.split_at(matrix.len() - matrix.len() % strip.len());
    stack_rows::<C, T, U>(isa, strips, strip);
    stack_rows::<C, T, U>(isa, rest, totals);
    for row in strip.chunks_exact(width) {
        totals.iter_mut().zip(row).for_each(|(total, &value)| *total = C::apply::<U>(*total, value));
    }
}

/// [`fold_columns`] for a matrix that is wide or short.
#[inline(never)]
pub(crate) fn stack_rows<C: Combine, T: Number, U: Number + From<T>>(isa: Isa, mut matrix: &[T], totals: &mut [U]) {
    tuned::<C, T, U>(
        isa,
        #[inline(always)]
        || {
            stack::<C, T, U, 4>(&mut matrix, totals);
            stack::<C, T, U, 2>(&mut matrix, totals);
            stack::<C, T, U, 1>(&mut matrix, totals);
        },
    );
}

/// Takes rows off `matrix`, `ROWS` to each pass over `totals`.
#[inline(always)]
fn stack<C: Combine, T: Number, U: Number + From<T>, const ROWS: usize>(matrix: &mut &[T], totals: &mut [U]) {
    let width = totals.len();
    while let Some(band) = matrix.split_off(..ROWS * width) {
        let mut rows = [band; ROWS];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = &band[index * width..][..width];
        }
        for column in 0..width {
            let mut total = totals[column];
            for row in &rows {
                total = C::apply::<U>(total, row[column].into());
            }
            totals[column] = total;
        }
    }
}

/// Takes each row of `matrix`, which has one for each of `totals`, into its total.
#[inline(never)]
pub(super) fn fold_rows<C: Combine, T: Number, U: Number + From<T>>(isa: Isa, matrix: &[T], totals: &mut [U]) {
    let width = matrix.len() / totals.len();
    if const { C::COMMON && matches!((T::DTYPE, U::DTYPE), (DType::F32, DType::F32)) } {
        // The compiler would keep floats in their order, one at a time.
        let (matrix, totals) = (bytemuck::cast_slice(matrix), bytemuck::cast_slice_mut::<U, f32>(totals));
        return dispatch!(isa, |simd| for (row, total) in totals.iter_mut().enumerate() {
            *total = C::apply(*total, C::across(simd, fold_floats::<_, C>(simd, &matrix[row * width..][..width])));
        });
    }
    tuned::<C, T, U>(
        isa,
        #[inline(always)]
        || {
            for (row, total) in totals.iter_mut().enumerate() {
                let mut so_far = *total;
                for &value in &matrix[row * width..][..width] {
                    so_far = C::apply::<U>(so_far, value.into());
                }
                *total = so_far;
            }
        },
    );
}

/// Combines a row into the lanes of one vector.
#[inline(always)]
pub(crate) fn fold_floats<S: Simd, C: Combine>(simd: S, mut row: &[f32]) -> S::F32 {
    let identity = simd.splat(C::identity());
    let mut totals = [identity; 4];
    while let Some(vectors) = row.split_off(..totals.len() * S::LANES) {
        for (index, total) in totals.iter_mut().enumerate() {
            *total = C::floats(*total, simd.load(&vectors[index * S::LANES..]));
        }
    }
    let mut total = C::floats(C::floats(totals[0], totals[1]), C::floats(totals[2], totals[3]));
    while let Some(vector) = row.split_off(..S::LANES) {
        total = C::floats(total, simd.load(vector));
    }
    if row.is_empty() { total } else { C::floats(total, first_lanes(simd, row.len(), simd.load(row), identity)) }
}

/// The first `count` lanes of `values`, and the rest of `filler`.
#[inline(always)]
pub(crate) fn first_lanes<S: Simd>(simd: S, count: usize, values: S::F32, filler: S::F32) -> S::F32 {
    S::F32::select(simd.load(&LANE_INDICES).less_than(simd.splat(count as i32 as f32)), values, filler)
}

/// Runs plain loops, compiled for `isa` if models spend time in them.
#[inline(always)]
fn tuned<C: Combine, T: Number, U: Number>(isa: Isa, work: impl FnOnce()) {
    if const { C::COMMON && size_of::<U>() <= 4 && !matches!(T::DTYPE, DType::I32) } {
        isa.vectorize(work)
    } else {
        work()
    }
}
