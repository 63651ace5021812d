//! Copying and filling many short runs of one length.
//!
//! A call of `memcpy` costs more than a short run does. Here the length picks a word size once, and each run is covered
//! by whole words, the last of which overlaps its neighbour.

use super::{Place, Plane};
use crate::Isa;

/// From this length on, the system's `memcpy` is ahead.
const LONG_RUN: usize = 1024;

/// Copies `run` bytes at each place.
///
/// # Safety
/// Those bytes are readable in the source and writable in the target, and `run` is not zero.
pub(super) unsafe fn copy(isa: Isa, plane: Plane, run: usize) {
    isa.vectorize(
        #[inline(always)]
        // SAFETY: each arm copies just `run` bytes at each place, in words no longer than that.
        || unsafe {
            match run {
                1 => copy_words::<1>(plane, 1),
                2 => copy_words::<2>(plane, 2),
                3 => copy_words::<2>(plane, 3),
                4 => copy_words::<4>(plane, 4),
                8 => copy_words::<8>(plane, 8),
                16 => copy_words::<16>(plane, 16),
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
    for row in 0..plane.rows.len {
        for column in 0..plane.columns.len {
            visit(plane.at(row, column));
        }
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
