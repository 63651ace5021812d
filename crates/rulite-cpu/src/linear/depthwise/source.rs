//! Reading a band's input as lanes.

use crate::linear::band::Band;
use crate::linear::geometry::Geometry;
use crate::linear::product::{Product, ProductKind};
use crate::simd::{Ints, Simd};
use crate::sweep::Sweep;

/// The input of a band, with its padding.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) rows: Sweep,
    pub(super) columns: Sweep,
    /// The band's first row of output, and the one after its last.
    pub(super) outputs: [usize; 2],
    /// The address of the image's row 0, whether or not that is there.
    origin: *const u8,
    /// A row that stands in for those in the padding.
    zeros: *const u8,
    row_bytes: usize,
    /// The zero point among the bytes that the product takes, and what turns a byte of input into one of those.
    zero: u8,
    flip: u8,
}

impl Source {
    #[inline]
    pub(super) fn new(
        geometry: &Geometry,
        band: &Band<'_>,
        (zeros, row_bytes): (&[u8], usize),
        zero: u8,
        flip: u8,
    ) -> Self {
        let Geometry { rows, columns, .. } = *geometry;
        let origin = band.input.as_ptr().wrapping_sub(band.first_input_row * row_bytes);
        Self {
            rows,
            columns,
            outputs: [band.rows.start, band.rows.end],
            origin,
            zeros: zeros.as_ptr(),
            row_bytes,
            zero,
            flip,
        }
    }

    /// The row under this tap of the windows of this row of output.
    #[inline(always)]
    pub(super) fn row(&self, output: usize, tap: usize) -> *const u8 {
        let row = (output * self.rows.stride + tap * self.rows.dilation).wrapping_sub(self.rows.before);
        if row < self.rows.input { self.origin.wrapping_add(row * self.row_bytes) } else { self.zeros }
    }

    /// Fills `table` with the address under each tap of one window, row by row, and then with more of the last.
    /// It returns how many windows from there on have padding under the same taps, as far as the row of zeros reaches.
    #[inline(never)]
    pub(super) fn point_at_taps(
        &self,
        [output, place]: [usize; 2],
        pixel_bytes: usize,
        table: &mut [*const u8],
    ) -> usize {
        let (columns, taps) = (self.columns, self.rows.taps * self.columns.taps);
        for tap in 0..self.rows.taps {
            let (row, mut column) = (self.row(output, tap), (place * columns.stride).wrapping_sub(columns.before));
            for entry in &mut table[tap * columns.taps..][..columns.taps] {
                *entry = if column < columns.input { row.wrapping_add(column * pixel_bytes) } else { self.zeros };
                column = column.wrapping_add(columns.dilation);
            }
        }
        let last = table[taps - 1];
        table[taps..].fill(last);

        // The next tap to enter the row, and the next to leave it.
        let (inside, start) = (columns.taps_inside(place), place * columns.stride);
        let until =
            |tap: Option<usize>, edge: usize| tap.map_or(usize::MAX, |tap| edge - start - tap * columns.dilation);
        let entering = until(inside.start.checked_sub(1), columns.before);
        let leaving = until(inside.clone().next_back(), columns.before + columns.input);
        entering.min(leaving).min(columns.input.max(1)).div_ceil(columns.stride).min(columns.output - place)
    }

    /// [`gather`](Self::gather) for one, two or four vectors, whatever the product.
    ///
    /// # Safety
    /// Those channels are readable in each row.
    #[inline(always)]
    pub(super) unsafe fn gather_any<S: Simd, P: Product, const V: usize>(
        &self,
        simd: S,
        rows: &[*const u8],
        at: usize,
        count: usize,
    ) -> [S::I32; V] {
        let mut lanes = [simd.splat_int(0); V];
        // SAFETY: together the calls take `V` vectors from `at` on, and each takes one or the product's depth.
        unsafe {
            if const { V == 1 || V == P::KIND.depth() || P::KIND.depth() == 1 } {
                return self.gather::<S, P, V>(simd, rows, at, count);
            } else if const { P::KIND.depth() == 2 } {
                for pair in 0..V / 2 {
                    [lanes[2 * pair], lanes[2 * pair + 1]] =
                        self.gather::<S, P, 2>(simd, rows, at + 2 * pair * S::LANES, count);
                }
            } else {
                for vector in 0..V {
                    [lanes[vector]] = self.gather::<S, P, 1>(simd, rows, at + vector * S::LANES, count);
                }
            }
        }
        lanes
    }

    /// The lanes of a pixel to the left or right of the image.
    #[inline(always)]
    pub(super) fn padding<S: Simd, P: Product>(&self, simd: S) -> S::I32 {
        simd.splat_int(in_each_field::<P>(self.zero))
    }

    /// `V` vectors of channels from byte `at` of `rows`, which are as many as a lane holds or fewer. With one vector, only
    /// `count` channels are read.
    ///
    /// # Safety
    /// Those channels are readable in each row. For bytes, `V` is 1 or the product's depth.
    #[inline(always)]
    pub(super) unsafe fn gather<S: Simd, P: Product, const V: usize>(
        &self,
        simd: S,
        rows: &[*const u8],
        at: usize,
        count: usize,
    ) -> [S::I32; V] {
        let (zero, flips) = (simd.splat_int(0), simd.splat_int(in_each_field::<P>(self.flip)));
        let mut lanes = [zero; V];
        // SAFETY: each read lies within the `V` vectors, or the `count` channels, from `at` on.
        unsafe {
            if const { matches!(P::KIND, ProductKind::Single) } {
                for vector in 0..V {
                    lanes[vector] = simd.read(rows[0].add(at).cast::<f32>().add(vector * S::LANES), count);
                }
            } else if const { V == 4 } {
                let mut four = [zero; 4];
                for row in 0..rows.len() {
                    four[row] = simd.read(rows[row].add(at).cast::<i32>(), S::LANES) ^ flips;
                }
                lanes.copy_from_slice(&simd.columns_of_four(four));
            } else if V == 2 && (rows.len() == 2 || S::SPLITS_PAIRS) {
                // A lone row may stand in for the second, whose weights are zero.
                let [first, second] = simd.read_columns_of_two([rows[0].add(at), rows[rows.len() - 1].add(at)]);
                lanes.copy_from_slice(&[first ^ flips, second ^ flips]);
            } else {
                for vector in 0..V {
                    for row in 0..rows.len() {
                        let shift = simd.splat_int((row * 8 * P::KIND.activation_bytes()) as i32);
                        lanes[vector] =
                            lanes[vector] | simd.read(rows[row].add(at + vector * S::LANES), count).shift_left(shift);
                    }
                    lanes[vector] = P::operand::<S>(lanes[vector]) ^ flips;
                }
            }
        }
        lanes
    }
}

/// The bytes of one element of input.
pub(super) const fn element_bytes<P: Product>() -> usize {
    if matches!(P::KIND, ProductKind::Single) { 4 } else { 1 }
}

#[inline(always)]
fn in_each_field<P: Product>(byte: u8) -> i32 {
    i32::from_le_bytes(match P::KIND {
        ProductKind::Single => [0; 4],
        ProductKind::Pairs => [byte, 0, byte, 0],
        ProductKind::Quads => [byte; 4],
    })
}
