//! The state that interpreters can share: one thread pool and one cache of packed weights.

mod cache;
mod cpu;
mod pool;
mod signal;
mod slab;
mod subnormals;
mod team;
#[cfg(test)]
mod tests;
mod weight_key;

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, thread};

use self::cache::Cache;
pub use self::cache::{CachePolicy, CacheStatistics, PackRequest, PackedWeights};
pub use self::cpu::Cpu;
use self::pool::Pool;
pub use self::subnormals::Subnormals;
pub use self::team::ThreadHold;
pub use self::weight_key::WeightKey;
use crate::Isa;

/// A thread pool and a cache of packed weights, which any number of interpreters can share, even while they run.
///
/// Clones are handles to the same context. Threads start when there is first work for them and sleep when there is
/// none; with the default of one thread, none is ever started.
///
/// ```
/// # use rulite_cpu::{CachePolicy, CpuContext};
/// let context = CpuContext::builder().threads(4).cache_policy(CachePolicy::Narrow).build()?;
/// let cpu = context.cpu(2);
/// let mut squares = vec![0; 1000];
/// cpu.for_each_chunk(&mut squares, 100, |start, chunk| {
///     chunk.iter_mut().zip(start..).for_each(|(square, n)| *square = n * n);
/// });
/// assert_eq!(squares[999], 998_001);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct CpuContext(Arc<Shared>);

struct Shared {
    isa: Isa,
    threads: AtomicUsize,
    pool: Pool,
    cache: Arc<Cache>,
}

/// A setting that a [`CpuContext`] cannot have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContextError {
    /// A thread count of zero.
    #[error("the thread count is 0; it includes the calling thread, so use 1 or more")]
    NoThreads,
}

/// The settings of a new [`CpuContext`].
#[derive(Clone, Debug)]
#[must_use]
pub struct CpuContextBuilder {
    threads: usize,
    isa: Isa,
    cache_policy: CachePolicy,
    cache_budget: Option<usize>,
}

impl CpuContextBuilder {
    /// The most threads that one call uses, its own included. The default is 1.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Forces an instruction set. The default is the best that the processor has.
    pub fn isa(self, isa: Isa) -> Self {
        Self { isa, ..self }
    }

    /// When packed weights are kept. The default is [`CachePolicy::Always`].
    pub fn cache_policy(self, cache_policy: CachePolicy) -> Self {
        Self { cache_policy, ..self }
    }

    /// The most bytes of packed weights to keep; by default there is no limit. To stay within it, the least recently
    /// used weights that no prepared step needs are evicted. Weights that still do not fit are packed on every run.
    pub fn cache_budget(self, bytes: usize) -> Self {
        Self { cache_budget: Some(bytes), ..self }
    }

    /// Makes the context.
    ///
    /// # Errors
    /// If the thread count is zero.
    pub fn build(self) -> Result<CpuContext, ContextError> {
        let context = CpuContext::single_threaded(self.isa, Cache::new(self.cache_policy, self.cache_budget));
        context.set_threads(self.threads)?;
        Ok(context)
    }
}

impl CpuContext {
    /// Starts from the defaults: one thread, the best instruction set, all weights kept.
    pub fn builder() -> CpuContextBuilder {
        CpuContextBuilder { threads: 1, isa: Isa::detect(), cache_policy: CachePolicy::default(), cache_budget: None }
    }

    fn single_threaded(isa: Isa, cache: Arc<Cache>) -> Self {
        Self(Arc::new(Shared { isa, threads: AtomicUsize::new(1), pool: Pool::default(), cache }))
    }

    fn with_isa(isa: Isa) -> Self {
        Self::single_threaded(isa, Cache::new(CachePolicy::default(), None))
    }

    /// A context with this one's instruction set and cache, and a pool of its own.
    #[doc(hidden)]
    pub fn with_own_threads(&self, threads: usize) -> Result<Self, ContextError> {
        let context = Self::single_threaded(self.isa(), Arc::clone(self.cache()));
        context.set_threads(threads).map(|()| context)
    }

    /// The instruction set that kernels use.
    pub fn isa(&self) -> Isa {
        self.0.isa
    }

    /// The thread count that was asked for.
    pub fn threads(&self) -> usize {
        self.0.threads.load(Ordering::Relaxed)
    }

    /// Changes the thread count. Interpreters follow from their next invoke on.
    ///
    /// # Errors
    /// If `threads` is zero.
    pub fn set_threads(&self, threads: usize) -> Result<(), ContextError> {
        let usable = match threads {
            0 => return Err(ContextError::NoThreads),
            1 => 1,
            // Threads beyond the cores would only take turns, and hold each other up.
            _ => thread::available_parallelism().map_or(1, NonZero::get).min(threads),
        };
        self.0.threads.store(threads, Ordering::Relaxed);
        self.0.pool.resize(usable - 1);
        Ok(())
    }

    /// How many threads a caller with that limit gets now: at least one, and no more than the limit, the context's
    /// count or the cores that the process may use.
    pub fn usable_threads(&self, thread_limit: usize) -> usize {
        thread_limit.clamp(1, self.0.pool.size() + 1)
    }

    /// How many worker threads have been started: at most one fewer than the thread count, as callers work too.
    pub fn workers(&self) -> usize {
        self.0.pool.started()
    }

    /// A handle for kernels, with [`usable_threads(thread_limit)`](Self::usable_threads) threads. Give each concurrent
    /// user its own; make a new one to follow a change of the count.
    pub fn cpu(&self, thread_limit: usize) -> Cpu {
        Cpu::new(self.clone(), self.usable_threads(thread_limit))
    }

    /// When packed weights are kept.
    pub fn cache_policy(&self) -> CachePolicy {
        self.0.cache.policy
    }

    /// The most bytes of packed weights that are kept, if there is a limit.
    pub fn cache_budget(&self) -> Option<usize> {
        self.0.cache.budget
    }

    /// What the weight cache holds and has done.
    pub fn cache_statistics(&self) -> CacheStatistics {
        self.0.cache.statistics()
    }

    /// Frees the packed weights that no prepared step uses. A model's weights are freed anyway with its last user.
    pub fn clear_cache(&self) {
        self.0.cache.clear();
    }

    fn pool(&self) -> &Pool {
        &self.0.pool
    }

    fn cache(&self) -> &Arc<Cache> {
        &self.0.cache
    }
}

/// Says that a model has been prepared: weights packed from now on share no memory with its own.
pub fn finish_packing(context: &CpuContext) {
    context.cache().finish_packing();
}

impl Default for CpuContext {
    fn default() -> Self {
        Self::with_isa(Isa::detect())
    }
}

impl fmt::Debug for CpuContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CpuContext")
            .field("isa", &self.isa())
            .field("threads", &self.threads())
            .field("cache_policy", &self.cache_policy())
            .field("cache_budget", &self.cache_budget())
            .finish_non_exhaustive()
    }
}

/// No lock here is held across code that can panic, so poisoning means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
