use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::Buffer;

/// An owner of immutable bytes, such as a mapped model file.
pub trait Backing: Send + Sync + 'static {
    /// The bytes, which must be the same on every call.
    fn bytes(&self) -> &[u8];

    /// A hint that the bytes will not be read again soon. They stay readable.
    fn release(&self) {}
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
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.0.backing.bytes()
    }

    /// A hint that the bytes will not be read again soon, because they were packed, say. They stay readable.
    #[doc(hidden)]
    pub fn release(&self) {
        self.0.backing.release();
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
        write!(f, "Constant({}, {} bytes)", self.0.id.0, self.bytes().len())
    }
}
