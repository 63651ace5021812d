//! One stage on one tile.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use crate::elementwise::FloatBinary;
use crate::simd::{Floats, Ints, MAX_LANES, Simd};
use crate::{Activation, InOut, Isa};

/// A tile's elements of one operand.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) start: *const f32,
    /// The elements from one row to the next.
    pub(super) pitch: usize,
    /// From one column to the next: 0 or 1.
    pub(super) step: usize,
}

impl Rows {
    /// Whether a tile of this size is as good as one long row.
    #[inline(always)]
    fn is_flat(self, [rows, columns]: [usize; 2]) -> bool {
        rows == 1 || self.pitch == self.step * columns
    }

    #[inline(always)]
    fn row(self, row: usize) -> *const f32 {
        self.start.wrapping_add(row * self.pitch)
    }
}

/// # Safety
/// The source is readable over a tile of `size`. `result` has room for the tile, and is the source or apart from it.
#[inline(always)]
pub(super) unsafe fn unary<S: Simd>(
    simd: S,
    isa: Isa,
    function: Activation,
    size: [usize; 2],
    source: Rows,
    result: *mut f32,
) {
    let len = size[0] * size[1];
    // SAFETY: each access lies within the tile. The result becomes a slice only once it is initialized.
    unsafe {
        if !ptr::eq(source.start, result) {
            pairs(
                simd,
                size,
                [source; 2],
                result,
                #[inline(always)]
                |a, _| a,
            );
        }
        function.apply(isa, InOut::InPlace(slice::from_raw_parts_mut(result, len)));
    }
}

/// # Safety
/// As for [`unary`], of both sources.
#[inline(always)]
pub(super) unsafe fn binary<S: Simd>(
    simd: S,
    function: FloatBinary,
    [min, max]: [f32; 2],
    size: [usize; 2],
    sources: [Rows; 2],
    result: *mut f32,
) {
    let (min, max) = (simd.splat(min), simd.splat(max));
    macro_rules! each {
        (|$a:ident, $b:ident| $body:expr) => {
            // SAFETY: the conditions are the same.
            unsafe {
                pairs(
                    simd,
                    size,
                    sources,
                    result,
                    #[inline(always)]
                    |$a, $b| Floats::clamp($body, min, max),
                )
            }
        };
    }
    match function {
        FloatBinary::Add => each!(|a, b| a + b),
        FloatBinary::Sub => each!(|a, b| a - b),
        FloatBinary::Mul => each!(|a, b| a * b),
        FloatBinary::Div => each!(|a, b| a / b),
        FloatBinary::Minimum => each!(|a, b| a.min(b)),
        FloatBinary::Maximum => each!(|a, b| a.max(b)),
        FloatBinary::SquaredDifference => each!(|a, b| (a - b) * (a - b)),
        FloatBinary::Prelu => each!(|a, b| Floats::select(a.less_than(simd.splat(0.0)), a * b, a)),
    }
}

/// # Safety
/// As for [`binary`].
#[inline(always)]
unsafe fn pairs<S: Simd>(
    simd: S,
    size: [usize; 2],
    sources: [Rows; 2],
    mut result: *mut f32,
    function: impl Fn(S::F32, S::F32) -> S::F32,
) {
    let is_flat = sources[0].is_flat(size) && sources[1].is_flat(size);
    let [rows, columns] = if is_flat { [1, size[0] * size[1]] } else { size };
    let mut repeated = [MaybeUninit::<[f32; MAX_LANES]>::uninit(); 2];
    let steps = [sources[0].step * S::LANES, sources[1].step * S::LANES];
    for row in 0..rows {
        let mut from = [sources[0].row(row), sources[1].row(row)];
        // SAFETY: a source that moves has `columns` elements in this row, and so has the result. One that does not is
        // read from a whole vector of copies.
        unsafe {
            for side in 0..2 {
                if steps[side] == 0 {
                    let copies = repeated[side].as_mut_ptr().cast::<f32>();
                    simd.write(simd.splat(*from[side]).as_ints(), copies, S::LANES);
                    from[side] = copies;
                }
            }
            let mut left = columns;
            while left >= S::LANES {
                let [a, b] = [simd.read(from[0], S::LANES).as_floats(), simd.read(from[1], S::LANES).as_floats()];
                simd.write(function(a, b).as_ints(), result, S::LANES);
                (from, result, left) =
                    ([from[0].add(steps[0]), from[1].add(steps[1])], result.add(S::LANES), left - S::LANES);
            }
            if left > 0 {
                let [a, b] = [simd.read(from[0], left).as_floats(), simd.read(from[1], left).as_floats()];
                simd.write(function(a, b).as_ints(), result, left);
                result = result.add(left);
            }
        }
    }
}

/// Adds each of a tile's values to its total.
///
/// # Safety
/// Over a tile of `size`, the values are readable, and the totals are writable and apart from them.
#[inline(always)]
pub(super) unsafe fn accumulate<S: Simd>(simd: S, [rows, columns]: [usize; 2], values: Rows, totals: Rows) {
    for row in 0..rows {
        // SAFETY: the slices are the row's elements, or its one element if they all are the same.
        let (values, totals) = unsafe {
            let len = |rows: Rows| if rows.step == 0 { 1 } else { columns };
            (
                slice::from_raw_parts(values.row(row), len(values)),
                slice::from_raw_parts_mut(totals.row(row).cast_mut(), len(totals)),
            )
        };
        add_row(simd, values, columns, totals);
    }
}

#[inline(always)]
fn add_row<S: Simd>(simd: S, values: &[f32], columns: usize, totals: &mut [f32]) {
    match (values, totals) {
        (&[value], [total]) => *total += value * columns as f32,
        (&[value], totals) => totals.iter_mut().for_each(|total| *total += value),
        (_, [total]) => {
            let (mut sums, mut pairs) = ([simd.splat(0.0); 2], values.chunks_exact(2 * S::LANES));
            for pair in &mut pairs {
                sums = [sums[0] + simd.load(&pair[..S::LANES]), sums[1] + simd.load(&pair[S::LANES..])];
            }
            for rest in pairs.remainder().chunks(S::LANES) {
                sums[0] = sums[0] + simd.load(rest);
            }
            *total += (sums[0] + sums[1]).sum();
        }
        (_, totals) => {
            for (total, value) in totals.iter_mut().zip(values) {
                *total += value;
            }
        }
    }
}
