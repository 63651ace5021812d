use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::{Error, Result};

/// The alignment of every [`Buffer`] and of every tensor in an arena: a cache line, and the widest vector.
pub const ALIGNMENT: usize = 64;

/// The usual size of a huge page. It is supplied twice as fast as its small pages, and spreads evenly over the caches.
const HUGE_PAGE: usize = 2 << 20;

/// Bytes on the heap, aligned to [`ALIGNMENT`] and allocated fallibly.
#[derive(Default)]
pub struct Buffer {
    storage: Storage,
    start: usize,
    len: usize,
}

enum Storage {
    /// Over-allocated and entered at `start`: an aligned allocation would be zeroed by hand, touching every page.
    Own(Vec<u8>),
    /// A caller's, aligned only for the elements of the tensor that it was checked for.
    Supplied(Box<dyn SuppliedMemory>),
}

/// Any owner of writable bytes.
pub trait SuppliedMemory: AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static {}

impl<T: AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static> SuppliedMemory for T {}

impl Default for Storage {
    fn default() -> Self {
        Self::Own(Vec::new())
    }
}

impl Storage {
    #[inline]
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Supplied(memory) => (**memory).as_ref(),
        }
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Supplied(memory) => (**memory).as_mut(),
        }
    }
}

impl Buffer {
    /// `len` zero bytes.
    pub fn zeroed(len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Self::default());
        }
        let alignment = if cfg!(target_os = "linux") && len >= HUGE_PAGE { HUGE_PAGE } else { ALIGNMENT };
        let mut storage = bytemuck::allocation::try_zeroed_vec::<u8>(len.saturating_add(alignment - 1))
            .map_err(|()| Error::OutOfMemory { bytes: len })?;
        let start = storage.as_ptr().addr().wrapping_neg() % alignment;
        storage.truncate(start + len);
        #[cfg(target_os = "linux")]
        prefer_huge_pages(&mut storage[start..][..len / HUGE_PAGE * HUGE_PAGE]);
        Ok(Self { storage: Storage::Own(storage), start, len })
    }

    /// The first `len` bytes of `memory`, or as many as it has.
    pub(crate) fn supplied(memory: Box<dyn SuppliedMemory>, len: usize) -> Self {
        let storage = Storage::Supplied(memory);
        Self { len: len.min(storage.bytes().len()), storage, start: 0 }
    }

    pub(crate) fn is_supplied(&self) -> bool {
        matches!(self.storage, Storage::Supplied(_))
    }

    /// A copy of `bytes`.
    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::zeroed(bytes.len())?;
        buffer.copy_from_slice(bytes);
        Ok(buffer)
    }

    /// Changes the length, allocating only to grow past the largest length so far. Only that loses the contents.
    #[inline]
    pub fn reuse(&mut self, len: usize) -> Result<()> {
        if len > self.capacity() {
            *self = Self::zeroed(len)?;
        }
        self.len = len;
        Ok(())
    }

    /// Makes the length zero and keeps the memory.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// The length up to which [`reuse`](Self::reuse) allocates nothing.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.storage.bytes().len() - self.start
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library has no way to give advice on memory")]
fn prefer_huge_pages(pages: &mut [u8]) {
    if !pages.is_empty() {
        // SAFETY: the range is ours, and this advice changes no byte. A kernel's refusal does no harm.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_HUGEPAGE) };
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.storage.bytes()[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage.bytes_mut()[self.start..][..self.len]
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let mut storage = vec![0; self.len + ALIGNMENT - 1];
        let start = storage.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        storage.truncate(start + self.len);
        storage[start..].copy_from_slice(self);
        Self { storage: Storage::Own(storage), start, len: self.len }
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        self[..] == other[..]
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_and_their_clones_are_aligned_and_have_no_room_to_spare() {
        for len in [1, 63, 64, 1000, HUGE_PAGE + 1] {
            let buffer = Buffer::copy_of(&vec![7; len]).unwrap();
            for each in [&buffer, &buffer.clone()] {
                assert_eq!((each.as_ptr().addr() % ALIGNMENT, &each[..]), (0, &vec![7; len][..]));
                assert_eq!(each.capacity(), len);
            }
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert_eq!(Buffer::zeroed(usize::MAX), Err(Error::OutOfMemory { bytes: usize::MAX }));
    }
}
