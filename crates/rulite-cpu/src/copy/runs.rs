//! Copying and filling many short runs of one length.
//!
//! A call of `memcpy` costs more than a short run does. Here the length picks a word size once, and each run is covered
//! by whole words, the last of which overlaps its neighbour.

use super::{CopyAxis, Place, Plane};
use crate::Isa;

/// From this length on, the system's `memcpy` is ahead.
const LONG_RUN: usize = 1024;

/// The loop over a row of fewer places than this costs more than they do.
const SHORT_ROW: usize = 8;

/// So many short rows stay in the first-level cache.
const BLOCK_ROWS: usize = 256;

/// Copies `run` bytes at each place.
///
/// # Safety
/// Those bytes are readable in the source and writable in the target, and `run` is not zero.
pub(super) unsafe fn copy(isa: Isa, plane: Plane, run: usize) {
    isa.vectorize(
        #[inline(always)]
        // SAFETY: each arm copies just `run` bytes at each place, in words no longer than that unless it may spill.
        || unsafe {
            match run {
                1 => copy_words::<1>(plane, 1),
                2 => copy_words::<2>(plane, 2),
                3 if can_spill(plane, run) => copy_spilling::<4>(plane, 3),
                3 => copy_words::<2>(plane, 3),
                4 => copy_words::<4>(plane, 4),
                8 => copy_words::<8>(plane, 8),
                16 => copy_words::<16>(plane, 16),
                5..8 if can_spill(plane, run) => copy_spilling::<8>(plane, run),
                9..16 if can_spill(plane, run) => copy_spilling::<16>(plane, run),
                5..8 => copy_words::<4>(plane, run),
                9..16 => copy_words::<8>(plane, run),
                17..32 => copy_words::<16>(plane, run),
                32..LONG_RUN => copy_words::<32>(plane, run),
                _ => for_each_place(plane, |Place { from, to }| to.copy_from_nonoverlapping(from, run)),
            }
        },
    );
}

/// Fills each row of the target with the element of `size` bytes at the start of that row of the source.
///
/// # Safety
/// `size` is 1, 2, 4 or 8, those elements are readable, and the rows are contiguous, writable and not empty.
pub(super) unsafe fn fill(isa: Isa, plane: Plane, size: usize) {
    isa.vectorize(
        #[inline(always)]
        // SAFETY: each arm fills just the rows, in words no longer than they are.
        || unsafe {
            match plane.columns.len * size {
                1 => fill_words::<1>(plane, size),
                2..4 => fill_words::<2>(plane, size),
                4..8 => fill_words::<4>(plane, size),
                8..16 => fill_words::<8>(plane, size),
                16..32 => fill_words::<16>(plane, size),
                _ => fill_words::<32>(plane, size),
            }
        },
    );
}

/// # Safety
/// As for [`copy`], and `run` is at least `WORD`.
#[inline(always)]
unsafe fn copy_words<const WORD: usize>(plane: Plane, run: usize) {
    for_each_place(
        plane,
        #[inline(always)]
        |Place { from, to }| {
            // SAFETY: each word ends within the run.
            for_each_word::<WORD>(run, |at| unsafe { to.add(at).copy_from_nonoverlapping(from.add(at), WORD) });
        },
    );
}

/// Whether a run may take along the bytes after it: the next one overwrites them, and they lie before its source's end.
fn can_spill(Plane { columns, .. }: Plane, run: usize) -> bool {
    columns.len >= SHORT_ROW && columns.to == run && columns.from >= run as isize
}

/// Copies one word for each run but a row's last.
///
/// # Safety
/// As for [`copy`]. The plane [can spill](can_spill), and `WORD` is between `run` and twice that.
#[inline(always)]
unsafe fn copy_spilling<const WORD: usize>(plane: Plane, run: usize) {
    for row in 0..plane.rows.len {
        // SAFETY: each word ends within the next run, or in the source at least before that does.
        unsafe {
            for column in 0..plane.columns.len - 1 {
                let Place { from, to } = plane.at(row, column);
                to.copy_from_nonoverlapping(from, WORD);
            }
            let Place { from, to } = plane.at(row, plane.columns.len - 1);
            to.copy_from_nonoverlapping(from, run);
        }
    }
}

/// # Safety
/// As for [`fill`], and a row has at least `WORD` bytes, which are at most 32.
#[inline(always)]
unsafe fn fill_words<const WORD: usize>(plane: Plane, size: usize) {
    for row in 0..plane.rows.len {
        let Place { from, to } = plane.at(row, 0);
        // SAFETY: the element is readable, and each word ends within the row.
        unsafe {
            let pattern = [match size {
                1 => u64::from(from.read()) * 0x0101_0101_0101_0101,
                2 => u64::from(from.cast::<u16>().read_unaligned()) * 0x0001_0001_0001_0001,
                4 => u64::from(from.cast::<u32>().read_unaligned()) * 0x0000_0001_0000_0001,
                _ => from.cast::<u64>().read_unaligned(),
            }; 4];
            for_each_word::<WORD>(plane.columns.len * size, |at| {
                to.add(at).copy_from_nonoverlapping(pattern.as_ptr().cast(), WORD);
            });
        }
    }
}

#[inline(always)]
fn for_each_place(plane: Plane, visit: impl Fn(Place)) {
    // Short rows are taken across, a block of them at a time, so that the inner loop is a long one.
    let (Plane { rows, columns, .. }, mut top) = (plane, 0);
    let is_across = columns.len < SHORT_ROW && rows.len >= SHORT_ROW && rows.to <= 32;
    while top < rows.len {
        let height = if is_across { BLOCK_ROWS.min(rows.len - top) } else { rows.len };
        let block = CopyAxis { len: height, ..rows };
        let (outer, inner) = if is_across { (columns, block) } else { (block, columns) };
        for line in 0..outer.len {
            let start = plane.at(top, 0).along(outer, line);
            for step in 0..inner.len {
                visit(start.along(inner, step));
            }
        }
        top += height;
    }
}

/// Visits the offsets of words that together cover `len` bytes, and no more.
#[inline(always)]
fn for_each_word<const WORD: usize>(len: usize, visit: impl Fn(usize)) {
    let last = len - WORD;
    for word in 0..last.div_ceil(WORD) {
        visit(word * WORD);
    }
    visit(last);
}
