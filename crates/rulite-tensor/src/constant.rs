use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::{Buffer, Error, Result};

/// An owner of immutable bytes, such as a mapped model file.
pub trait Backing: Send + Sync + 'static {
    /// The bytes, which must be the same on every call.
    fn bytes(&self) -> &[u8];

    /// A hint that this range will not be read again soon. It stays readable.
    fn release(&self, _range: Range<usize>) {}
}

impl Backing for Buffer {
    fn bytes(&self) -> &[u8] {
        self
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
    backing: Arc<dyn Backing>,
    range: Range<usize>,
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
    /// A range of `backing`, read in place if it has this `alignment` and copied if not. `None` if it is out of bounds.
    pub fn in_place(backing: Arc<dyn Backing>, range: Range<usize>, alignment: usize) -> Option<Result<Self, Error>> {
        let bytes = backing.bytes().get(range.clone())?;
        Some(if bytes.as_ptr().addr().is_multiple_of(alignment) {
            Ok(Self::new(backing, range))
        } else {
            Buffer::copy_of(bytes).map(Self::from)
        })
    }

    fn new(backing: Arc<dyn Backing>, range: Range<usize>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = ConstantId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        Self(Arc::new(Inner { id, backing, range, observers: Mutex::default() }))
    }

    /// The identity of these bytes.
    pub fn id(&self) -> ConstantId {
        self.0.id
    }

    /// The bytes.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0.backing.bytes()[self.0.range.clone()]
    }

    /// A hint that the bytes will not be read again soon, because they were packed, say. They stay readable.
    pub fn release(&self) {
        self.0.backing.release(self.0.range.clone());
    }

    /// Has `observer` told, once, when the last clone is dropped.
    pub fn observe(&self, observer: Weak<dyn ConstantObserver>) {
        let mut observers = self.0.observers.lock().unwrap_or_else(PoisonError::into_inner);
        observers.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&observer));
        observers.push(observer);
    }
}

impl From<Buffer> for Constant {
    fn from(buffer: Buffer) -> Self {
        let range = 0..buffer.len();
        Self::new(Arc::new(buffer), range)
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Constant({}, {} bytes)", self.0.id.0, self.0.range.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_misaligned_ranges_are_copied() {
        let backing: Arc<dyn Backing> = Arc::new(Buffer::copy_of(&[0, 1, 2, 3, 4, 5, 6, 7, 8]).unwrap());
        let constant = |range| Constant::in_place(backing.clone(), range, 4).map(Result::unwrap);
        let (aligned, misaligned) = (constant(4..8).unwrap(), constant(1..5).unwrap());

        assert_eq!(aligned.bytes().as_ptr(), backing.bytes()[4..].as_ptr());
        assert_eq!((misaligned.bytes(), misaligned.bytes().as_ptr().addr() % 4), (&[1, 2, 3, 4][..], 0));
        assert_ne!(aligned.id(), misaligned.id());
        assert!(constant(8..12).is_none());
    }
}
