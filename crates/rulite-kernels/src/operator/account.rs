use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rulite_tensor::internal::capacity;
use rulite_tensor::{Tensor, TensorView};

use crate::{Error, Result};

/// One owner's share of an interpreter's memory. What it holds counts towards the total until it is dropped.
#[derive(Debug)]
pub struct Account {
    total: Arc<AtomicUsize>,
    limit: usize,
    held: usize,
}

impl Account {
    /// The first account of a total that may reach `limit` bytes.
    pub fn with_limit(limit: usize) -> Self {
        Self { total: Arc::default(), limit, held: 0 }
    }

    /// The same limit and total, for another owner.
    #[must_use]
    pub fn share(&self) -> Self {
        Self { total: Arc::clone(&self.total), limit: self.limit, held: 0 }
    }

    /// The bytes that all owners hold.
    #[inline]
    pub fn total(&self) -> usize {
        self.total.load(Relaxed)
    }

    pub(crate) fn held(&self) -> usize {
        self.held
    }

    /// The most that they may hold.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Checks that there is room for `more` bytes.
    pub fn admit(&self, more: usize) -> Result<()> {
        let (needed, limit) = (self.total().saturating_add(more), self.limit);
        if needed <= limit { Ok(()) } else { Err(Error::MemoryLimit { needed, limit }) }
    }

    /// Notes that something which took `old` bytes now takes `new`.
    #[inline]
    pub fn note(&mut self, old: usize, new: usize) {
        if old != new {
            self.held = self.held - old + new;
            self.total.fetch_add(new.wrapping_sub(old), Relaxed);
        }
    }

    /// Notes that all that this owner holds now takes `bytes`.
    pub(crate) fn hold(&mut self, bytes: usize) {
        self.note(self.held, bytes);
    }

    /// [`Tensor::assign`], to a tensor that this account holds.
    #[inline]
    pub fn assign(&mut self, tensor: &mut Tensor, value: TensorView<'_>) -> Result<()> {
        let before = capacity(tensor);
        if value.bytes().len() > before {
            self.admit(value.bytes().len() - before)?;
        }
        tensor.assign(value)?;
        self.note(before, capacity(tensor));
        Ok(())
    }
}

impl Default for Account {
    fn default() -> Self {
        Self::with_limit(usize::MAX)
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.hold(0);
    }
}
