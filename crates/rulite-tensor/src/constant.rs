use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::{Buffer, Result};

/// An owner of immutable bytes. Those of a model's file may be out of memory for a time; the defaults are for all others.
pub trait Backing: Send + Sync + 'static {
    /// The bytes, if they are in memory for good.
    fn kept(&self) -> Option<&[u8]>;

    /// How many there are.
    fn byte_len(&self) -> usize {
        self.kept().map_or(0, <[u8]>::len)
    }

    /// The bytes, which are in memory for good from now on.
    fn keep(&self) -> Result<&[u8]> {
        Ok(self.kept().unwrap_or_default())
    }

    /// A constant that holds the bytes in memory for as long as it lives.
    fn fetch(&self) -> Result<Constant> {
        Ok(Buffer::copy_of(self.keep()?)?.into())
    }

    /// Fills `part` with the bytes from `offset` on, of which there must be enough.
    fn copy_to(&self, offset: usize, part: &mut [u8]) -> Result<()> {
        self.keep().map(|bytes| part.copy_from_slice(&bytes[offset..][..part.len()]))
    }

    /// Frees what memory it can, unless the bytes were asked to be kept.
    fn release(&self) {}

    /// Whether the model stores them in a sparse form.
    fn is_sparse_in_file(&self) -> bool {
        false
    }
}

impl Backing for Buffer {
    fn kept(&self) -> Option<&[u8]> {
        Some(self)
    }
}

/// Names one [`Constant`] and its clones. An id is never used again, so it can key what is derived from the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConstantId(u64);

/// Immutable bytes with an identity, cheap to clone: a model's weights, or something computed from them once.
#[derive(Clone)]
pub struct Constant(Arc<Inner>);

struct Inner {
    id: ConstantId,
    backing: Box<dyn Backing>,
    observers: Mutex<Vec<Weak<dyn ConstantObserver>>>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        let observers = self.observers.get_mut().unwrap_or_else(PoisonError::into_inner);
        observers.iter().filter_map(Weak::upgrade).for_each(|observer| observer.constant_dropped(self.id));
    }
}

/// Keeps something derived from constants, and so needs to know when one is gone.
pub trait ConstantObserver: Send + Sync {
    /// The last clone of that constant has been dropped.
    fn constant_dropped(&self, constant: ConstantId);
}

impl Constant {
    /// The bytes of `backing`, read in place.
    #[doc(hidden)]
    pub fn backed_by(backing: impl Backing) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = ConstantId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        Self(Arc::new(Inner { id, backing: Box::new(backing), observers: Mutex::default() }))
    }

    /// The identity of these bytes.
    pub fn id(&self) -> ConstantId {
        self.0.id
    }

    /// The bytes.
    ///
    /// An operator or a delegate's kernel is only given constants that have them. Elsewhere, weights that were packed
    /// are read from the model's file again, and are empty if that has changed.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.keep().unwrap_or_default()
    }

    /// How many bytes there are, wherever they are.
    #[doc(hidden)]
    pub fn byte_len(&self) -> usize {
        self.0.backing.byte_len()
    }

    /// The bytes, if they are in memory for good.
    #[doc(hidden)]
    #[inline]
    pub fn kept(&self) -> Option<&[u8]> {
        self.0.backing.kept()
    }

    /// The bytes, which are in memory for good from now on.
    #[doc(hidden)]
    #[inline]
    pub fn keep(&self) -> Result<&[u8]> {
        self.0.backing.keep()
    }

    /// The same bytes, held in memory only for as long as the result lives. It may have another identity.
    #[doc(hidden)]
    pub fn fetch(&self) -> Result<Self> {
        if self.kept().is_some() { Ok(self.clone()) } else { self.0.backing.fetch() }
    }

    /// Fills `part` with the bytes from `offset` on, and brings little more than those into memory.
    ///
    /// # Panics
    /// If there are not that many.
    #[doc(hidden)]
    #[inline]
    pub fn copy_to(&self, offset: usize, part: &mut [u8]) -> Result<()> {
        self.0.backing.copy_to(offset, part)
    }

    /// Frees the bytes' memory, because they were packed, say. Those that are kept stay.
    #[doc(hidden)]
    pub fn release(&self) {
        self.0.backing.release();
    }

    /// Whether the model stores the bytes in a sparse form.
    #[doc(hidden)]
    pub fn is_sparse_in_file(&self) -> bool {
        self.0.backing.is_sparse_in_file()
    }

    /// Has `observer` told, once, when the last clone is dropped.
    #[doc(hidden)]
    pub fn observe(&self, observer: Weak<dyn ConstantObserver>) {
        let mut observers = self.0.observers.lock().unwrap_or_else(PoisonError::into_inner);
        observers.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&observer));
        observers.push(observer);
    }
}

#[doc(hidden)]
impl From<Buffer> for Constant {
    fn from(buffer: Buffer) -> Self {
        Self::backed_by(buffer)
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Constant({}, {} bytes)", self.0.id.0, self.byte_len())
    }
}
