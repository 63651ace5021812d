//! Memory for packed weights.
//!
//! Most of a large model's start goes to page faults. Huge pages halve that, but single layers are too small for them, so
//! the layers of one preparation are cut from shared slabs. Lying in order, each also leads prefetching on to the next.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use rulite_tensor::Result;
use rulite_tensor::internal::{ALIGNMENT, Buffer};

/// Up to this many bytes in one preparation, a huge page would be mostly empty.
const UNSHARED_BYTES: usize = 1 << 20;

/// Only what is touched of a slab takes memory.
const SLAB_BYTES: usize = 32 << 20;

/// Zeroed bytes, aligned to 64.
pub(super) struct Piece {
    bytes: NonNull<[u8]>,
    _slab: Arc<Slab>,
}

// SAFETY: it is the only way to its bytes, as a `Box<[u8]>` is.
unsafe impl Send for Piece {}
// SAFETY: as for `Send`.
unsafe impl Sync for Piece {}

impl Deref for Piece {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the slab is alive, and gave these bytes to this piece alone.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for Piece {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`.
        unsafe { self.bytes.as_mut() }
    }
}

/// A buffer that is reached only through pieces.
struct Slab {
    bytes: NonNull<[u8]>,
    _buffer: Buffer,
}

// SAFETY: it only keeps the buffer alive.
unsafe impl Send for Slab {}
// SAFETY: as for `Send`.
unsafe impl Sync for Slab {}

impl Slab {
    fn new(len: usize) -> Result<Arc<Self>> {
        let mut buffer = Buffer::zeroed(len)?;
        Ok(Arc::new(Self { bytes: NonNull::from(&mut *buffer), _buffer: buffer }))
    }

    /// # Safety
    /// The range lies in the slab, and is given out once.
    unsafe fn piece(self: Arc<Self>, start: usize, len: usize) -> Piece {
        // SAFETY: `start` lies in the slab or at its end.
        let start = unsafe { self.bytes.cast::<u8>().add(start) };
        Piece { bytes: NonNull::slice_from_raw_parts(start, len), _slab: self }
    }
}

impl Piece {
    /// A piece that is freed by itself.
    pub(super) fn unshared(len: usize) -> Result<Self> {
        // SAFETY: it is the whole of a new slab.
        Ok(unsafe { Slab::new(len)?.piece(0, len) })
    }

    /// Has its pages supplied in one call, which takes a fifth less time than a fault for each.
    pub(super) fn prefault(&mut self) {
        #[cfg(target_os = "linux")]
        advise(self, libc::MADV_POPULATE_WRITE);
    }
}

/// The slab that a preparation is filling.
#[derive(Default)]
pub(super) struct Slabs {
    /// The bytes of all the preparation's pieces.
    taken: usize,
    open: Weak<Slab>,
    used: usize,
}

impl Slabs {
    pub(super) fn take(&mut self, len: usize) -> Result<Piece> {
        self.taken = self.taken.saturating_add(len);
        if self.taken <= UNSHARED_BYTES || !cfg!(target_os = "linux") {
            return Piece::unshared(len);
        }
        let slab = match self.open.upgrade().filter(|slab| len <= slab.bytes.len() - self.used) {
            Some(slab) => slab,
            None => {
                self.close();
                let slab = Slab::new(len.max(SLAB_BYTES))?;
                (self.open, self.used) = (Arc::downgrade(&slab), 0);
                slab
            }
        };
        let start = self.used;
        self.used = (start + len).next_multiple_of(ALIGNMENT).min(slab.bytes.len());
        // SAFETY: the range fits, and `used` has moved past it.
        Ok(unsafe { slab.piece(start, len) })
    }

    /// Ends a preparation, so that another model's weights do not keep this one's in memory.
    pub(super) fn finish(&mut self) {
        self.close();
        self.taken = 0;
    }

    /// Gives back the unused part of the last huge page.
    fn close(&mut self) {
        #[cfg(target_os = "linux")]
        if let Some(slab) = self.open.upgrade() {
            let len = slab.bytes.len() - self.used;
            // SAFETY: nothing from `used` on was given out, and nothing more will be.
            let mut rest = unsafe { slab.piece(self.used, len) };
            advise(&mut rest, libc::MADV_NOHUGEPAGE);
            advise(&mut rest, libc::MADV_DONTNEED);
        }
        self.open = Weak::new();
    }
}

/// Gives advice on the whole pages of bytes that are all zero.
#[cfg(target_os = "linux")]
fn advise(zeros: &mut [u8], advice: libc::c_int) {
    /// A multiple of every page size.
    const GRANULE: usize = 64 << 10;
    let skipped = zeros.as_ptr().addr().wrapping_neg() % GRANULE;
    if let Some(pages) = zeros.get_mut(skipped..).filter(|pages| pages.len() >= GRANULE) {
        // SAFETY: the range is ours, and no advice makes it anything but zeros. A kernel's refusal does no harm.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len() / GRANULE * GRANULE, advice) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_zeroed_and_aligned_and_keep_their_bytes() {
        let mut slabs = Slabs::default();
        let lens = [0, 100, UNSHARED_BYTES, 1, 70_001, SLAB_BYTES + 1, 0, 65];
        let mut pieces = lens.map(|len| slabs.take(len).unwrap());
        for (piece, mark) in pieces.iter_mut().zip(1..) {
            assert!(piece.is_empty() || piece.as_ptr().addr().is_multiple_of(ALIGNMENT));
            assert!(piece[..] == vec![0; piece.len()]);
            piece.fill(mark);
        }
        slabs.finish();
        for ((piece, len), mark) in pieces.iter().zip(lens).zip(1..) {
            assert!(piece[..] == vec![mark; len]);
        }
    }

    #[test]
    fn a_slab_goes_with_its_own_preparation() {
        let mut slabs = Slabs::default();
        let first = slabs.take(UNSHARED_BYTES + 1).unwrap();
        slabs.finish();
        let (_second, slab) = (slabs.take(UNSHARED_BYTES + 1).unwrap(), Arc::downgrade(&first._slab));
        drop(first);
        assert!(slab.upgrade().is_none());
    }
}
