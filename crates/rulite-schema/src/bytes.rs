//! Shared, read-only bytes: what was read or mapped, or whatever a caller handed over.

#![expect(unsafe_code, reason = "maps files, and keeps a borrow beside its owner")]

use std::ops::{Deref, Range};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;
use std::{fmt, io};

use memmap2::Mmap;

/// A run of bytes that keeps its owner alive. Cloning and slicing copy nothing.
#[derive(Clone)]
pub struct Bytes {
    /// Borrowed from `owner` just once, so that an `AsRef` with a mind of its own cannot swap the
    /// bytes after they were verified.
    view: NonNull<[u8]>,
    owner: Arc<Owner>,
}

enum Owner {
    Mapping(Mmap),
    Memory(Box<dyn AsRef<[u8]> + Send + Sync>),
}

// SAFETY: `view` stands for a `&[u8]`, and `Owner` is `Send + Sync`.
unsafe impl Send for Bytes {}
// SAFETY: as for `Send`.
unsafe impl Sync for Bytes {}

impl Bytes {
    /// Takes over any owner of bytes, such as a `Vec<u8>` or the result of `include_bytes!`.
    pub fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self::whole(Owner::Memory(Box::new(owner)))
    }

    /// Maps a file.
    ///
    /// # Safety
    /// The file must not change while any part of the result is alive.
    pub(crate) unsafe fn map(path: &Path) -> io::Result<Self> {
        // SAFETY: the mapping is read-only, and the caller keeps others from changing the file.
        let mapping = unsafe { Mmap::map(&crate::file::open_regular(path)?)? };
        Ok(Self::whole(Owner::Mapping(mapping)))
    }

    fn whole(owner: Owner) -> Self {
        let owner = Arc::new(owner);
        let view = NonNull::from(match &*owner {
            Owner::Mapping(mapping) => &mapping[..],
            Owner::Memory(memory) => (**memory).as_ref(),
        });
        Self { view, owner }
    }

    /// The bytes in `range`, or `None` if it is out of bounds.
    pub fn slice(&self, range: Range<usize>) -> Option<Self> {
        Some(Self { view: self.get(range)?.into(), owner: Arc::clone(&self.owner) })
    }

    /// Tells the operating system that these bytes of a mapped file need not stay in memory. They
    /// remain readable, at the cost of a page fault. Does nothing for other owners.
    pub fn release(&self) {
        #[cfg(unix)]
        if let Owner::Mapping(mapping) = &*self.owner {
            let offset = self.as_ptr().addr() - mapping.as_ptr().addr();
            // SAFETY: the range lies in the mapping, which is shared and read-only: a dropped page
            // comes back from the file as it was, so no reference sees a change.
            let advised =
                unsafe { mapping.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, self.len()) };
            if let Err(error) = advised {
                tracing::debug!(%error, "mapped pages were not released");
            }
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `view` was borrowed from `owner`, which is alive, sits still behind its `Arc`
        // and is never borrowed mutably.
        unsafe { self.view.as_ref() }
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.len())
    }
}
