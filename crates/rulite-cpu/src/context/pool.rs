//! The worker threads of a context: a rayon pool that starts when first needed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{mem, process};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::lock;

#[derive(Default)]
pub(super) struct Pool {
    size: AtomicUsize,
    running: Mutex<Option<Workers>>,
}

struct Workers {
    threads: Option<ThreadPool>,
    backlog: Backlog,
    /// The process that started the threads. A forked child inherits this struct, but not them.
    process: u32,
}

/// How many jobs wait for a free worker.
#[derive(Clone, Default)]
pub(super) struct Backlog(Arc<AtomicUsize>);

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }
}

impl Pool {
    pub(super) fn size(&self) -> usize {
        self.size.load(Ordering::Relaxed)
    }

    /// Sets the number of workers. Those already running end once their jobs do.
    pub(super) fn resize(&self, size: usize) {
        let mut running = lock(&self.running);
        if self.size.swap(size, Ordering::Relaxed) != size {
            *running = None;
        }
    }

    /// The number of workers that have been started.
    pub(super) fn started(&self) -> usize {
        let running = lock(&self.running);
        running.as_ref().and_then(|workers| workers.threads.as_ref()).map_or(0, ThreadPool::current_num_threads)
    }

    /// Queues `job` for the next free worker, or drops it if there are no workers: nothing may depend on it running.
    pub(super) fn spawn(&self, job: impl FnOnce(&Backlog) + Send + 'static) {
        let mut running = lock(&self.running);
        running.take_if(|workers| workers.process != process::id());
        let workers = running.get_or_insert_with(|| Workers::start(self.size()));
        let Some(threads) = &workers.threads else { return };
        let backlog = workers.backlog.clone();
        backlog.0.fetch_add(1, Ordering::Relaxed);
        threads.spawn(move || {
            backlog.0.fetch_sub(1, Ordering::Relaxed);
            job(&backlog);
        });
    }
}

impl Workers {
    fn start(size: usize) -> Self {
        let builder = ThreadPoolBuilder::new().num_threads(size).thread_name(|index| format!("rulite-{index}"));
        // If the system has no threads to give, callers do all the work themselves.
        let threads = (size > 0).then(|| builder.build().ok()).flatten();
        Self { threads, backlog: Backlog::default(), process: process::id() }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if self.process != process::id() {
            // Shutting down takes locks that the parent's threads may have held at the fork.
            mem::forget(self.threads.take());
        }
    }
}
