//! Sharing the tasks of one step between the calling thread and helpers from the pool.
//!
//! The caller sits in seat 0 and deals every seat a contiguous run of tasks. Each thread works through its own run
//! from the front, so that it meets the data it wrote in the step before, and then steals from the back of the others.
//! The step is over when every *task* is done. It never waits for a helper to arrive, so it cannot deadlock, however
//! many teams share the pool.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::{mem, process, ptr};

use super::pool::{Backlog, Pool};
use super::signal::{Signal, spin_until};
use super::{Subnormals, lock};

/// Runs one task, given its index and the seat of the thread that took it.
pub(super) type Job<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Keeps a value on cache lines of its own (two, as neighbours are fetched in pairs).
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// The tasks dealt to one seat that nobody has taken: the first in the low half, the end in the high half.
#[derive(Default)]
struct Run(AtomicU64);

impl Run {
    const END: u64 = 1 << 32;

    fn deal(&self, first: u64, end: u64) {
        self.0.store(end * Self::END + first, Release);
    }

    fn holds_tasks(bits: u64) -> bool {
        bits % Self::END < bits / Self::END
    }

    fn is_empty(&self) -> bool {
        !Self::holds_tasks(self.0.load(Relaxed))
    }

    fn take_first(&self) -> Option<usize> {
        let bits = self.0.fetch_update(Acquire, Relaxed, |bits| Self::holds_tasks(bits).then(|| bits + 1)).ok()?;
        Some((bits % Self::END) as usize)
    }

    fn take_last(&self) -> Option<usize> {
        let shorten = |bits| Self::holds_tasks(bits).then(|| bits - Self::END);
        let bits = self.0.fetch_update(Acquire, Relaxed, shorten).ok()?;
        Some((bits / Self::END - 1) as usize)
    }
}

#[derive(Default)]
struct Step {
    /// Points to a [`Job`] on the caller's stack.
    job: AtomicPtr<()>,
    /// Tasks not yet reported done.
    remaining: AtomicUsize,
    failed: AtomicBool,
    /// The caller's mode, which helpers adopt.
    flushes_subnormals: AtomicBool,
}

pub(super) struct Team {
    runs: Box<[Padded<Run>]>,
    step: Padded<Step>,
    /// Set while a caller has seat 0.
    busy: Padded<AtomicBool>,
    /// Whether a helper is in each seat from 1 on, or on its way there.
    seated: Box<[AtomicBool]>,
    /// The process those helpers belong to.
    process: AtomicU32,
    /// While this is not zero, idle helpers sleep in their seats instead of going back to the pool.
    holds: AtomicUsize,
    dealt: Signal,
    finished: Signal,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Keeps helper threads at hand between steps. See [`Cpu::hold_threads`](super::Cpu::hold_threads).
#[must_use = "the threads are let go when this is dropped"]
pub struct ThreadHold(Option<Arc<Team>>);

impl ThreadHold {
    pub(super) const NONE: Self = Self(None);
}

impl Drop for ThreadHold {
    fn drop(&mut self) {
        if let Some(team) = &self.0 {
            team.holds.fetch_sub(1, Relaxed);
            team.dealt.notify();
        }
    }
}

impl Team {
    pub(super) fn new(seats: usize) -> Self {
        Self {
            runs: (0..seats).map(|_| Padded::default()).collect(),
            step: Padded::default(),
            busy: Padded::default(),
            seated: (1..seats).map(|_| AtomicBool::new(false)).collect(),
            process: AtomicU32::new(process::id()),
            holds: AtomicUsize::new(0),
            dealt: Signal::default(),
            finished: Signal::default(),
            panic: Mutex::new(None),
        }
    }

    pub(super) fn seats(&self) -> usize {
        self.runs.len()
    }

    pub(super) fn hold(self: &Arc<Self>) -> ThreadHold {
        let process = process::id();
        if self.process.swap(process, Relaxed) != process {
            // A fork left the helpers behind.
            self.seated.iter().for_each(|seated| seated.store(false, Relaxed));
        }
        self.holds.fetch_add(1, Relaxed);
        ThreadHold(Some(Arc::clone(self)))
    }

    /// Calls `job` exactly once for each task below `count`. Calls that overlap in time get different seats, all below
    /// [`seats`](Self::seats). If the team is already at work (the call is nested, or another thread's), the caller
    /// does it all.
    pub(super) fn run(self: &Arc<Self>, pool: &Pool, count: usize, job: Job<'_>) {
        if count < 2 || u32::try_from(count).is_err() || self.busy.0.swap(true, Acquire) {
            return (0..count).for_each(|task| job(task, 0));
        }
        let _hold = (self.holds.load(Relaxed) == 0).then(|| self.hold());
        self.recruit(pool);

        let step = &self.step.0;
        step.job.store(ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        step.remaining.store(count, Relaxed);
        step.flushes_subnormals.store(Subnormals::are_flushed(), Relaxed);
        let boundary = |seat: usize| (count as u64 * seat as u64).div_ceil(self.seats() as u64);
        for (seat, run) in self.runs.iter().enumerate() {
            run.0.deal(boundary(seat), boundary(seat + 1));
        }
        self.dealt.notify();

        self.work(0);
        let finished = || step.remaining.load(Acquire) == 0;
        if !spin_until(finished) {
            self.finished.sleep_until(finished);
        }

        let panic = step.failed.load(Relaxed).then(|| self.take_panic()).flatten();
        self.busy.0.store(false, Release);
        if let Some(payload) = panic {
            panic::resume_unwind(payload);
        }
    }

    fn take_panic(&self) -> Option<Box<dyn Any + Send>> {
        self.step.0.failed.store(false, Relaxed);
        lock(&self.panic).take()
    }

    /// Asks the pool for a helper for each empty seat.
    fn recruit(self: &Arc<Self>, pool: &Pool) {
        for (seated, seat) in self.seated.iter().zip(1..) {
            if !seated.load(Acquire) {
                seated.store(true, Relaxed);
                let (team, _inherited) = (Arc::clone(self), Subnormals::kept());
                pool.spawn(move |backlog| team.help(seat, backlog));
            }
        }
    }

    /// A helper's stay in its seat. It lingers after the last hold, so that back-to-back invokes find it awake, unless
    /// another team is waiting for a worker.
    fn help(&self, seat: usize, backlog: &Backlog) {
        let has_work = || !self.runs[seat].0.is_empty();
        let released = || self.holds.load(Relaxed) == 0;
        loop {
            if self.work(seat) {
                self.finished.notify();
            }
            if !spin_until(|| has_work() || (released() && !backlog.is_empty())) {
                self.dealt.sleep_until(|| has_work() || released());
            }
            if released() && (!has_work() || !backlog.is_empty()) {
                return self.seated[seat - 1].store(false, Release);
            }
        }
    }

    /// Runs tasks until none is left to take, and says whether that finished the step.
    fn work(&self, seat: usize) -> bool {
        let mut done = 0;
        while let Some(task) = self.runs[seat].0.take_first() {
            self.run_task(task, seat);
            done += 1;
        }
        for other in self.runs[seat + 1..].iter().chain(&self.runs[..seat]) {
            while let Some(task) = other.0.take_last() {
                self.run_task(task, seat);
                done += 1;
            }
        }
        done > 0 && self.step.0.remaining.fetch_sub(done, Release) == done
    }

    fn run_task(&self, task: usize, seat: usize) {
        let step = &self.step.0;
        // SAFETY: `run` stored the pointer before it dealt the task that this thread has just taken (a release and
        // acquire pair), and neither returns nor unwinds until `work` has reported that task done. So the pointer is
        // the current step's, and the job and all it borrows are alive. The job is `Sync`.
        let job = unsafe { *step.job.load(Relaxed).cast::<Job<'_>>() };
        let _mode = Subnormals::new(step.flushes_subnormals.load(Relaxed));
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| job(task, seat))) {
            // Payloads after the first are leaked: a destructor that panicked here would break the promise above.
            let mut first = lock(&self.panic);
            match *first {
                None => *first = Some(payload),
                Some(_) => mem::forget(payload),
            }
            step.failed.store(true, Relaxed);
        }
    }
}
