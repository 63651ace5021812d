//! Waiting for another thread: spin while the answer is likely to be near, then sleep.

use std::sync::atomic::{AtomicUsize, Ordering, fence};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, thread};

use super::lock;

/// Polls between two offers of the core to another thread: a few microseconds' worth.
const POLLS_PER_YIELD: u32 = 256;

/// Waking a sleeper takes tens of microseconds, which is a small part of any wait longer than this.
const SPIN_TIME: Duration = Duration::from_micros(500);

/// Polls `ready` for a short while, and says whether it came true.
pub(super) fn spin_until(ready: impl Fn() -> bool) -> bool {
    let mut started = None;
    loop {
        for _ in 0..POLLS_PER_YIELD {
            if ready() {
                return true;
            }
            hint::spin_loop();
        }
        if started.get_or_insert_with(Instant::now).elapsed() > SPIN_TIME {
            return false;
        }
        // On a busy machine the thread we wait for may be queued on this very core.
        thread::yield_now();
    }
}

/// Lets threads sleep until a condition on atomics holds. Notifying takes no lock while nobody sleeps.
#[derive(Default)]
pub(super) struct Signal {
    sleepers: AtomicUsize,
    mutex: Mutex<()>,
    condvar: Condvar,
}

impl Signal {
    pub(super) fn sleep_until(&self, ready: impl Fn() -> bool) {
        let guard = lock(&self.mutex);
        self.sleepers.fetch_add(1, Ordering::Relaxed);
        // With the fence in `notify`: either the notifier sees this sleeper, or `ready` sees the notifier's change.
        fence(Ordering::SeqCst);
        let _guard = self.condvar.wait_while(guard, |()| !ready()).unwrap_or_else(PoisonError::into_inner);
        self.sleepers.fetch_sub(1, Ordering::Relaxed);
    }

    /// Wakes the sleepers. Call it after changing what they wait for.
    pub(super) fn notify(&self) {
        fence(Ordering::SeqCst);
        if self.sleepers.load(Ordering::Relaxed) > 0 {
            drop(lock(&self.mutex));
            self.condvar.notify_all();
        }
    }
}
