//! Transposing a plane whose rows are contiguous in the target and whose columns are contiguous in the source.

use super::Plane;
use crate::Isa;
use crate::isa::dispatch;
use crate::simd::{Lane, MAX_LANES, Simd, unrolled, zip};

/// A smaller plane is copied faster element by element.
pub(super) const FEWEST_ELEMENTS: usize = 48;

/// The columns that are finished before the next are begun, so that a cache line of the source is fetched only once.
const BLOCK_COLUMNS: usize = 128;

/// Copies the element of `size` bytes at each place.
///
/// # Safety
/// `size` is 1, 2 or 4, and equals both `rows.from` and `columns.to`. The elements are readable in the source and
/// writable in the target.
pub(super) unsafe fn copy(isa: Isa, plane: Plane, size: usize) {
    // SAFETY: each arm's type has `size` bytes.
    unsafe {
        match size {
            1 => dispatch!(isa, |simd| copy_as::<_, u8>(simd, plane)),
            2 => dispatch!(isa, |simd| copy_as::<_, u16>(simd, plane)),
            _ => dispatch!(isa, |simd| copy_as::<_, i32>(simd, plane)),
        }
    }
}

/// # Safety
/// As for [`copy`], with the size of `T`.
#[inline(always)]
unsafe fn copy_as<S: Simd, T: Lane>(simd: S, plane: Plane) {
    let Plane { rows, columns, .. } = plane;
    let interleaves = |ways: usize| columns.len == ways && rows.to == ways * size_of::<T>();
    let separates = |ways: usize| rows.len == ways && columns.from == (ways * size_of::<T>()) as isize;
    // Pairs and the colours of an image would leave most of a square empty.
    // SAFETY: each arm has checked what its loop needs of the plane, and tiles are no larger than it.
    unsafe {
        match () {
            _ if interleaves(2) => interleave::<T, 2>(plane),
            _ if interleaves(3) => interleave::<T, 3>(plane),
            _ if separates(2) => separate::<T, 2>(plane),
            _ if separates(3) => separate::<T, 3>(plane),
            _ if size_of::<T>() < 4 && rows.len.min(columns.len) * size_of::<T>() >= 16 => zipped::<T>(plane),
            _ if rows.len.min(columns.len) >= S::LANES => tiles::<S, T>(simd, plane, S::LANES, S::LANES),
            _ => tiles::<S, T>(simd, plane, rows.len.min(S::LANES), columns.len.min(S::LANES)),
        }
    }
}

/// Covers the plane with tiles of one size. The last of each row and column overlaps its neighbour.
///
/// # Safety
/// As for [`copy`], and `height` and `width` are neither zero nor greater than the plane's or than `S::LANES`.
#[inline(always)]
unsafe fn tiles<S: Simd, T: Lane>(simd: S, plane: Plane, height: usize, width: usize) {
    let Plane { rows, columns, .. } = plane;
    for block in (0..columns.len).step_by(BLOCK_COLUMNS) {
        for row in (0..rows.len).step_by(S::LANES) {
            for column in (block..columns.len.min(block + BLOCK_COLUMNS)).step_by(S::LANES) {
                let corner = plane.at(row.min(rows.len - height), column.min(columns.len - width));
                let mut square = [simd.splat_int(0); MAX_LANES];
                // The bounds of these loops are constant, so that the square stays in registers.
                for (column, lanes) in square[..S::LANES].iter_mut().enumerate() {
                    if column < width {
                        // SAFETY: the tile lies in the plane, whose columns are contiguous in the source.
                        *lanes = unsafe { simd.read(corner.along(columns, column).from.cast::<T>(), height) };
                    }
                }
                simd.transpose(&mut square);
                for (row, &lanes) in square[..S::LANES].iter().enumerate() {
                    if row < height {
                        // SAFETY: the tile lies in the plane, whose rows are contiguous in the target.
                        unsafe { simd.write(lanes, corner.along(rows, row).to.cast::<T>(), width) };
                    }
                }
            }
        }
    }
}

/// [`tiles`] for narrow elements, which need not be widened: a tile is a square of sixteen bytes a side.
///
/// # Safety
/// As for [`copy`], and the plane is at least such a square.
#[inline(always)]
unsafe fn zipped<T: Lane>(plane: Plane) {
    let (Plane { rows, columns, .. }, side) = (plane, 16 / size_of::<T>());
    // Columns often lie a power of two apart, and would push each other out of the cache before a line is used up.
    let (tall, mut lines) = (if rows.len >= 4 * side { 4 } else { 1 }, [[[0u8; 16]; 4]; 16]);
    for block in (0..columns.len).step_by(BLOCK_COLUMNS) {
        for row in (0..rows.len).step_by(tall * side) {
            for column in (block..columns.len.min(block + BLOCK_COLUMNS)).step_by(side) {
                let corner = plane.at(row.min(rows.len - tall * side), column.min(columns.len - side));
                for (column, line) in lines[..side].iter_mut().enumerate() {
                    let from = corner.along(columns, column).from;
                    // SAFETY: the tiles lie in the plane, whose columns are contiguous in the source.
                    unsafe {
                        if tall == 1 {
                            line[0] = from.cast::<[u8; 16]>().read()
                        } else {
                            *line = from.cast::<[[u8; 16]; 4]>().read()
                        }
                    }
                }
                for tile in 0..tall {
                    for (row, &line) in transposed::<T>(&lines, tile)[..side].iter().enumerate() {
                        // SAFETY: the tile lies in the plane, whose rows are contiguous in the target.
                        unsafe { corner.along(rows, tile * side + row).to.cast::<[u8; 16]>().write(line) };
                    }
                }
            }
        }
    }
}

/// One of the tiles that lie side by side in `lines`. Zipping each line of its first half with one of its second, as
/// often as an index has bits, transposes it.
#[inline(always)]
fn transposed<T>(lines: &[[[u8; 16]; 4]; 16], tile: usize) -> [[u8; 16]; 16] {
    let (side, mut square) = (16 / size_of::<T>(), [[0; 16]; 16]);
    for (line, tiles) in square.iter_mut().zip(lines) {
        *line = tiles[tile % 4];
    }
    unrolled::<4>(
        #[inline(always)]
        |round| {
            let before = square;
            for line in 0..if 1 << round < side { side / 2 } else { 0 } {
                [square[2 * line], square[2 * line + 1]] = zip::<T>(before[line], before[line + side / 2]);
            }
        },
    );
    square
}

/// A loop that the compiler turns into shuffles.
///
/// # Safety
/// As for [`copy`], and the plane has `WAYS` columns and is contiguous in the target.
#[inline(always)]
unsafe fn interleave<T: Lane, const WAYS: usize>(plane: Plane) {
    let from: [*const T; WAYS] = std::array::from_fn(|column| plane.at(0, column).from.cast());
    let to = plane.place.to.cast::<T>();
    for row in 0..plane.rows.len {
        for (column, from) in from.iter().enumerate() {
            // SAFETY: these are the plane's place at `row` and `column`.
            unsafe { to.add(row * WAYS + column).write_unaligned(from.add(row).read_unaligned()) };
        }
    }
}

/// The inverse of [`interleave`].
///
/// # Safety
/// As for [`copy`], and the plane has `WAYS` rows and is contiguous in the source.
#[inline(always)]
unsafe fn separate<T: Lane, const WAYS: usize>(plane: Plane) {
    let from = plane.place.from.cast::<T>();
    let to: [*mut T; WAYS] = std::array::from_fn(|row| plane.at(row, 0).to.cast());
    for column in 0..plane.columns.len {
        for (row, to) in to.iter().enumerate() {
            // SAFETY: these are the plane's place at `row` and `column`.
            unsafe { to.add(column).write_unaligned(from.add(column * WAYS + row).read_unaligned()) };
        }
    }
}
