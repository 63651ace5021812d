//! Memory that weights are read into, and that each of them gives back by itself.

#![expect(unsafe_code, reason = "cuts one mapping into pieces with different owners")]

use std::ops::Range;
use std::sync::Arc;
use std::{io, slice};

use memmap2::{MmapOptions, MmapRaw};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// Bytes of a region that nothing else reaches.
pub(super) struct Piece {
    region: Arc<MmapRaw>,
    range: Range<usize>,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the region is alive and initialized, and the range is this piece's alone.
        unsafe { slice::from_raw_parts(self.region.as_ptr().add(self.range.start), self.range.len()) }
    }
}

impl AsMut<[u8]> for Piece {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `as_ref`.
        unsafe { slice::from_raw_parts_mut(self.region.as_mut_ptr().add(self.range.start), self.range.len()) }
    }
}

/// Calls `fill` with zeroed pieces of these lengths.
#[cfg(not(target_os = "linux"))]
pub(super) fn with_pieces<T>(lens: &[usize], fill: impl FnOnce(Vec<Piece>) -> T) -> io::Result<T> {
    let piece = |&len: &usize| Ok(Piece { region: region(len.max(ALIGNMENT))?, range: 0..len });
    Ok(fill(lens.iter().map(piece).collect::<io::Result<_>>()?))
}

/// Calls `fill` with zeroed pieces of these lengths. They share huge pages, which are supplied several times as fast.
#[cfg(target_os = "linux")]
pub(super) fn with_pieces<T>(lens: &[usize], fill: impl FnOnce(Vec<Piece>) -> T) -> io::Result<T> {
    use memmap2::Advice;
    const HUGE_PAGE: usize = 2 << 20;

    let room = |len: usize| len.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT);
    let total = lens.iter().map(|&len| room(len)).fold(0, usize::saturating_add);
    let region = region(total.saturating_add(HUGE_PAGE))?;
    let (mut next, huge) = (region.as_ptr().addr().wrapping_neg() % HUGE_PAGE, total / HUGE_PAGE * HUGE_PAGE);
    // A kernel that refuses advice is only slower.
    region.advise_range(Advice::HugePage, next, huge).ok();
    region.advise_range(Advice::NoHugePage, next + huge, total - huge).ok();
    region.advise_range(Advice::PopulateWrite, next + huge, total - huge).ok();
    let pieces = lens.iter().map(|&len| {
        let range = next..next + len;
        next += room(len);
        Piece { region: Arc::clone(&region), range }
    });
    let filled = fill(pieces.collect());
    // Or the kernel would fill the gaps that dropped pieces leave.
    region.advise(Advice::NoHugePage).ok();
    Ok(filled)
}

fn region(len: usize) -> io::Result<Arc<MmapRaw>> {
    Ok(Arc::new(MmapOptions::new().len(len).map_anon()?.into()))
}

#[cfg(target_os = "linux")]
impl Drop for Piece {
    fn drop(&mut self) {
        // SAFETY: asking for the page size has no precondition.
        let Ok(page @ 1..) = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }) else { return };
        let pages = self.range.start.next_multiple_of(page)..self.range.end / page * page;
        if !pages.is_empty() && Arc::strong_count(&self.region) > 1 {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: the pages lie wholly within this piece, which nobody can read any more.
            unsafe { self.region.unchecked_advise_range(advice, pages.start, pages.len()) }.ok();
        }
    }
}
