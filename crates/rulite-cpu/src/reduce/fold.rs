//! The two inner loops of every reduction: down the columns of a matrix, and along its rows.

#![allow(clippy::needless_range_loop, reason = "iterator adapters are not reliably inlined")]

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_tensor::{DType, Element, f16};

use super::{Combine, Number};
use crate::Isa;
use crate::isa::dispatch;
use crate::simd::{Floats, MAX_LANES, Portable, Real, Simd, opaque};

/// The index of each lane.
pub(crate) const LANE_INDICES: [f32; MAX_LANES] =
    [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// The columns whose totals are in registers together. What is left goes in smaller groups.
const GROUP: usize = 64;

/// The most elements in a strip of rows laid side by side.
const STRIP: usize = 1024;

/// The most rows that a group takes at once. The sum of so many bytes fits in an `i16`.
const TALLEST: usize = 128;

/// The bytes of the rows that the groups take in turn, unless that would be very few rows.
const BLOCK_BYTES: usize = 32 << 10;

/// [`dispatch`] for a reduction: only what models spend time in is compiled for every instruction set.
macro_rules! dispatch_common {
    ($isa:expr, |$simd:ident| $body:expr) => {
        if const { C::COMMON && size_of::<U>() <= 4 } {
            dispatch!($isa, |$simd| $body)
        } else {
            let $simd = Portable;
            $body
        }
    };
}

/// Combines the rows of each matrix in `input`, which has this many and this width, into its row of `totals`.
#[inline(never)]
pub(crate) fn fold<C: Combine, T: Element, U: Number + From<T>>(
    isa: Isa,
    input: &[T],
    [rows, width]: [usize; 2],
    totals: &mut [U],
) {
    if width == 1 {
        return dispatch_common!(isa, |simd| along_rows::<_, C, T, U>(simd, input, rows, totals));
    }
    // A narrow or ragged matrix is read as a wider one of whole groups, if it is tall enough to repay that.
    let whole = if size_of::<T>() == 1 { GROUP } else { GROUP / 2 };
    let abreast = whole >> width.trailing_zeros().min(whole.ilog2());
    if abreast == 1 || abreast * width > STRIP || rows < 8 * abreast {
        return down_matrices::<C, T, U>(isa, input, [rows, width], totals);
    }
    // The rows that fill no strip add one row to the strip's totals.
    let (strips, mut partial) = (rows / abreast, [C::identity::<U>(); STRIP + STRIP / 2]);
    let partial = &mut partial[..(abreast + 1) * width];
    for (matrix, totals) in input.chunks_exact(rows * width).zip(totals.chunks_exact_mut(width)) {
        let (strip, rest) = partial.split_at_mut(abreast * width);
        down_matrices::<C, T, U>(isa, matrix, [strips, strip.len()], strip);
        if rows % abreast > 0 {
            down_matrices::<C, T, U>(isa, &matrix[strips * strip.len()..], [rows % abreast, width], rest);
        }
        down_matrices::<C, U, U>(isa, partial, [abreast + 1, width], totals);
    }
}

/// [`fold`], by the columns as they stand.
#[inline(never)]
fn down_matrices<C: Combine, T: Element, U: Number + From<T>>(
    isa: Isa,
    input: &[T],
    [rows, width]: [usize; 2],
    totals: &mut [U],
) {
    dispatch_common!(isa, |simd| {
        for (index, totals) in totals.chunks_exact_mut(width).enumerate() {
            down_columns::<_, C, T, U>(simd, &input[index * rows * width..], rows, totals);
        }
    });
}

/// Sets `totals` to those of the first `rows` rows of a matrix of their width.
#[inline(always)]
fn down_columns<S: Simd, C: Combine, T: Element, U: Number + From<T>>(
    simd: S,
    matrix: &[T],
    rows: usize,
    totals: &mut [U],
) {
    let width = totals.len();
    let tallest = (BLOCK_BYTES >> (width * size_of::<T>()).ilog2().min(BLOCK_BYTES.ilog2())).clamp(16, TALLEST);
    let mut top = 0;
    loop {
        let (block, height, mut column) = (&matrix[top * width..], tallest.min(rows - top), 0);
        while let Some(totals) = totals[column..].first_chunk_mut::<GROUP>() {
            take(totals, &group::<S, C, T, U, GROUP>(simd, block, [column, width, height]), top == 0, C::apply);
            column += GROUP;
        }
        if let Some(totals) = totals[column..].first_chunk_mut::<{ GROUP / 2 }>() {
            take(totals, &group::<S, C, T, U, { GROUP / 2 }>(simd, block, [column, width, height]), top == 0, C::apply);
            column += GROUP / 2;
        }
        if let Some(totals) = totals[column..].first_chunk_mut::<MAX_LANES>() {
            take(totals, &group::<S, C, T, U, MAX_LANES>(simd, block, [column, width, height]), top == 0, C::apply);
            column += MAX_LANES;
        }
        while let Some(totals) = totals[column..].first_chunk_mut::<1>() {
            take(totals, &group::<S, C, T, U, 1>(simd, block, [column, width, height]), top == 0, C::apply);
            column += 1;
        }
        top += height;
        if top == rows {
            return;
        }
    }
}

#[inline(always)]
fn take<U: Copy, const N: usize>(totals: &mut [U; N], more: &[U; N], is_first: bool, apply: impl Fn(U, U) -> U) {
    if is_first {
        *totals = *more;
    } else {
        for column in 0..N {
            totals[column] = apply(totals[column], more[column]);
        }
    }
}

/// The totals of `N` columns, given as the first, the matrix's width, and a count of at most [`TALLEST`] rows.
#[inline(always)]
fn group<S: Simd, C: Combine, T: Element, U: Number + From<T>, const N: usize>(
    simd: S,
    matrix: &[T],
    columns: [usize; 3],
) -> [U; N] {
    let mut totals = [C::identity::<U>(); N];
    if const { N >= S::LANES && matches!((T::DTYPE, U::DTYPE), (DType::F32, DType::F32)) } {
        group_of_floats::<S, C, f32, N>(simd, cast_slice(matrix), columns, cast_slice_mut(&mut totals));
    } else if const { N >= S::LANES && matches!((T::DTYPE, U::DTYPE), (DType::F16, DType::F32)) } {
        group_of_floats::<S, C, f16, N>(simd, cast_slice(matrix), columns, cast_slice_mut(&mut totals));
    } else if const { sums_bytes::<T, U>() } {
        let sums = match T::DTYPE {
            DType::I8 => plain_group::<C, i8, i16, N>(cast_slice(matrix), columns),
            _ => plain_group::<C, u8, i16, N>(cast_slice(matrix), columns),
        };
        for column in 0..N {
            totals[column] = U::from_i16(sums[column]);
        }
    } else {
        totals = plain_group::<C, T, U, N>(matrix, columns);
    }
    totals
}

/// Only sums need totals that are wider than their bytes.
const fn sums_bytes<T, U>() -> bool {
    size_of::<T>() == 1 && size_of::<U>() > 1
}

/// Calls `visit` on `N` elements of each row.
#[inline(always)]
fn for_each_row<T, const N: usize>(matrix: &[T], [first, width, rows]: [usize; 3], mut visit: impl FnMut(&[T; N])) {
    assert!(rows == 0 || (rows - 1) * width + first + N <= matrix.len(), "the columns lie within the matrix");
    // SAFETY: even the last row's elements are within the matrix.
    let row = |at: usize| unsafe { &*matrix.as_ptr().add(at).cast() };
    // Left to unroll the loop, or to vectorize it across rows, the compiler makes several times the code.
    let (mut at, end) = (first, first + rows * width);
    while const { size_of::<T>() == 1 && N > MAX_LANES } && at + width < end {
        visit(row(at));
        visit(row(at + width));
        at = opaque(at + 2 * width);
    }
    while at < end {
        visit(row(at));
        at = opaque(at + width);
    }
}

#[inline(always)]
fn plain_group<C: Combine, T: Copy, U: Number + From<T>, const N: usize>(matrix: &[T], columns: [usize; 3]) -> [U; N] {
    let mut totals = [C::identity::<U>(); N];
    for_each_row::<T, N>(
        matrix,
        columns,
        #[inline(always)]
        |row| {
            for column in 0..N {
                totals[column] = C::apply::<U>(totals[column], row[column].into());
            }
        },
    );
    totals
}

#[inline(always)]
fn group_of_floats<S: Simd, C: Combine, T: Real, const N: usize>(
    simd: S,
    matrix: &[T],
    columns: [usize; 3],
    totals: &mut [f32],
) {
    let mut vectors = [simd.splat(C::identity()); GROUP / 4];
    for_each_row::<T, N>(
        matrix,
        columns,
        #[inline(always)]
        |row| {
            for vector in 0..N / S::LANES {
                vectors[vector] = C::floats(vectors[vector], simd.load_real(&row[vector * S::LANES..]));
            }
        },
    );
    for vector in 0..N / S::LANES {
        simd.store(vectors[vector], &mut totals[vector * S::LANES..]);
    }
}

/// Sets each of `totals` to that of its row of `matrix`.
#[inline(always)]
fn along_rows<S: Simd, C: Combine, T: Element, U: Number + From<T>>(
    simd: S,
    matrix: &[T],
    width: usize,
    totals: &mut [U],
) {
    for (index, total) in totals.iter_mut().enumerate() {
        let (mut row, mut so_far) = (&matrix[index * width..][..width], C::identity::<U>());
        if const { matches!(U::DTYPE, DType::F32) } {
            // The compiler would keep floats in their order, one at a time.
            let lanes = match T::DTYPE {
                DType::F16 => fold_floats::<S, C, f16>(simd, cast_slice(row)),
                _ => fold_floats::<S, C, f32>(simd, cast_slice(row)),
            };
            *total = bytemuck::cast(C::across(simd, lanes));
            continue;
        }
        while const { sums_bytes::<T, U>() } && row.len() >= 2 * GROUP {
            let rows = TALLEST.min(row.len() / GROUP);
            for sum in group::<S, C, T, U, GROUP>(simd, row, [0, GROUP, rows]) {
                so_far = C::apply::<U>(so_far, sum);
            }
            row = &row[rows * GROUP..];
        }
        for &value in row {
            so_far = C::apply::<U>(so_far, value.into());
        }
        *total = so_far;
    }
}

/// Combines a row into the lanes of one vector.
#[inline(always)]
pub(crate) fn fold_floats<S: Simd, C: Combine, T: Real>(simd: S, mut row: &[T]) -> S::F32 {
    let identity = simd.splat(C::identity());
    let mut totals = [identity; 4];
    while let Some(vectors) = row.split_off(..totals.len() * S::LANES) {
        for (index, total) in totals.iter_mut().enumerate() {
            *total = C::floats(*total, simd.load_real(&vectors[index * S::LANES..]));
        }
    }
    let mut total = C::floats(C::floats(totals[0], totals[1]), C::floats(totals[2], totals[3]));
    while let Some(vector) = row.split_off(..S::LANES) {
        total = C::floats(total, simd.load_real(vector));
    }
    if row.is_empty() { total } else { C::floats(total, first_lanes(simd, row.len(), simd.load_real(row), identity)) }
}

/// The first `count` lanes of `values`, and the rest of `filler`.
#[inline(always)]
pub(crate) fn first_lanes<S: Simd>(simd: S, count: usize, values: S::F32, filler: S::F32) -> S::F32 {
    S::F32::select(simd.load(&LANE_INDICES).less_than(simd.splat(count as i32 as f32)), values, filler)
}
