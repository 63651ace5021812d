//! Stopping a run between two steps.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rulite_cpu::internal::Subnormals;

use crate::{Error, Result};

/// Stops an interpreter's run from any thread. Clones stop the same interpreter.
///
/// ```no_run
/// # use rulite_interpreter as rulite;
/// # let model = rulite::Model::from_file("model.tflite")?;
/// # let mut interpreter = rulite::Interpreter::new(&model)?;
/// let canceller = interpreter.canceller();
/// let run = std::thread::spawn(move || interpreter.invoke());
/// // Later:
/// canceller.cancel();
/// # Ok::<(), rulite::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// Makes the run in progress fail with [`Error::Cancelled`] before its next step. Later runs are not affected.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A caller's own test of whether a run may go on.
pub(crate) type Watch<'a> = &'a mut dyn FnMut() -> Result<()>;

#[derive(Default)]
pub(crate) struct Interrupt {
    cancelled: Arc<AtomicBool>,
}

impl Interrupt {
    pub(crate) fn canceller(&self) -> Canceller {
        Canceller(Arc::clone(&self.cancelled))
    }

    /// Forgets earlier requests.
    pub(crate) fn start_run(&self) {
        self.cancelled.store(false, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn check(&self, watch: &mut Option<Watch<'_>>) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        watch.as_mut().map_or(Ok(()), |watch| {
            let _mode = Subnormals::kept();
            watch()
        })
    }
}
