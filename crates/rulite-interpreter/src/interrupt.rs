//! Stopping a run between two steps.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::{Error, Result};

/// Stops an interpreter's run from any thread. Clones stop the same interpreter.
#[derive(Clone, Debug)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// Makes the run in progress fail with [`Error::Cancelled`] before its next step. Later runs are not affected.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct Interrupt {
    cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

impl Interrupt {
    pub(crate) fn canceller(&self) -> Canceller {
        Canceller(Arc::clone(&self.cancelled))
    }

    /// Forgets earlier requests.
    pub(crate) fn start_run(&mut self, deadline: Option<Instant>) {
        self.cancelled.store(false, Ordering::Relaxed);
        self.deadline = deadline;
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            Err(Error::Cancelled)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Error::DeadlineExceeded)
        } else {
            Ok(())
        }
    }
}
