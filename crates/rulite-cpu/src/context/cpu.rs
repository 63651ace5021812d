//! What a kernel may use of the machine: an instruction set, threads and the weight cache.

use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, slice};

use rulite_tensor::Result;
use rulite_tensor::internal::ALIGNMENT;

use super::team::{Team, ThreadHold};
use super::{CpuContext, PackRequest, PackedWeights, WeightKey};
use crate::{InOut, Isa};

/// Work of fewer cycles is not worth a hand-off and the cache misses that follow it.
const MIN_CHUNK_CYCLES: usize = 8_000;

/// More than one, so that a thread that falls behind can be relieved.
const CHUNKS_PER_THREAD: usize = 4;

/// One user's view of a [`CpuContext`], with a fixed number of threads. Kernels take it as `&Cpu`.
///
/// Clones share their helper threads: while one is running tasks, another runs its own on the calling thread alone.
#[derive(Clone)]
pub struct Cpu {
    context: CpuContext,
    isa: Isa,
    /// `None` for one thread.
    team: Option<Arc<Team>>,
}

impl Cpu {
    pub(super) fn new(context: CpuContext, threads: usize) -> Self {
        Self { isa: context.isa(), context, team: (threads > 1).then(|| Arc::new(Team::new(threads))) }
    }

    /// One thread and the given instruction set, on a context of its own.
    pub fn with_isa(isa: Isa) -> Self {
        CpuContext::with_isa(isa).cpu(1)
    }

    /// The context whose threads and cache this uses.
    pub fn context(&self) -> &CpuContext {
        &self.context
    }

    /// The instruction set that kernels are to use.
    #[inline]
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The most threads that run tasks at once, the caller included. It never changes.
    #[inline]
    pub fn threads(&self) -> usize {
        self.team.as_ref().map_or(1, |team| team.seats())
    }

    /// Until the guard is dropped, helper threads wait for this `Cpu`'s next tasks (spinning briefly, then asleep)
    /// instead of going back to the pool. Hold it across a series of steps. No thread is woken before there are tasks.
    #[doc(hidden)]
    pub fn hold_threads(&self) -> ThreadHold {
        self.team.as_ref().map_or(ThreadHold::NONE, Team::hold)
    }

    /// The bytes of scratch to plan so that every thread's share is at least `per_thread` bytes.
    pub fn scratch_len(&self, per_thread: usize) -> usize {
        per_thread.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT).saturating_mul(self.threads())
    }

    /// A chunk length for [`for_each_chunk`](Self::for_each_chunk) over `len` elements that each cost about
    /// `cycles_per_element`: a non-zero multiple of `granule`. Work too small to share gets a single chunk.
    #[inline(never)]
    pub fn chunk_len(&self, len: usize, granule: usize, cycles_per_element: usize) -> usize {
        let (threads, granule) = (self.threads(), granule.max(1));
        let affordable = len.saturating_mul(cycles_per_element.max(1)) / MIN_CHUNK_CYCLES;
        let chunks = match affordable / threads {
            _ if threads == 1 => 1,
            0 => affordable.max(1),
            each => each.min(CHUNKS_PER_THREAD) * threads,
        };
        len.div_ceil(granule).div_ceil(chunks).max(1).saturating_mul(granule)
    }

    /// Calls `task(index, share)` once for each index below `count`, in parallel, and returns when all are done.
    ///
    /// `scratch` is cut into [`threads`](Self::threads) equal shares, aligned to 64 bytes if it is, and a task gets
    /// that of the thread it runs on: size it with [`scratch_len`](Self::scratch_len). Neighbouring indices tend to run
    /// on the same thread, the same one from call to call. A panic in a task resumes on the caller.
    pub fn run_tasks(&self, count: usize, scratch: &mut [u8], task: &(dyn Fn(usize, &mut [u8]) + Sync)) {
        let Some(team) = &self.team else {
            return (0..count).for_each(|index| task(index, scratch));
        };
        let share_len = scratch.len() / team.seats() / ALIGNMENT * ALIGNMENT;
        let shares = Chunks::new(scratch, share_len);
        team.run(self.context.pool(), count, &|index, seat| {
            // SAFETY: calls that overlap in time have different seats, the share does not outlive this call, and
            // `seat * share_len` is within `scratch` because `seat` is below `seats()`.
            task(index, unsafe { shares.get(seat) });
        });
    }

    /// Calls `task(start, chunk)` for each `chunk_len` elements of `out` (the last chunk may be shorter), in parallel.
    #[inline]
    pub fn for_each_chunk<T: Send>(&self, out: &mut [T], chunk_len: usize, task: impl Fn(usize, &mut [T]) + Sync) {
        self.for_each_chunk_with(out, chunk_len, &mut [], |start, chunk, _| task(start, chunk));
    }

    /// Calls `task` on pieces of `values`, in parallel. They are cut as by [`chunk_len`](Self::chunk_len).
    #[doc(hidden)]
    pub fn for_each_piece<T: bytemuck::Pod + Send + Sync>(
        &self,
        values: InOut<'_, T>,
        granule: usize,
        cycles_per_element: usize,
        task: impl Fn(InOut<'_, T>) + Sync,
    ) {
        let (input, output) = values.split();
        self.for_each_chunk(output, self.chunk_len(output.len(), granule, cycles_per_element), |start, chunk| {
            task(InOut::join(input.map(|input| &input[start..][..chunk.len()]), chunk));
        });
    }

    /// [`for_each_chunk`](Self::for_each_chunk), with a share of `scratch` as in [`run_tasks`](Self::run_tasks).
    pub fn for_each_chunk_with<T: Send>(
        &self,
        out: &mut [T],
        chunk_len: usize,
        scratch: &mut [u8],
        task: impl Fn(usize, &mut [T], &mut [u8]) + Sync,
    ) {
        let chunk_len = chunk_len.max(1);
        let count = out.len().div_ceil(chunk_len);
        let chunks = Chunks::new(out, chunk_len);
        self.run_tasks(count, scratch, &|index, share| {
            // SAFETY: `run_tasks` passes each index below `count` exactly once.
            task(index * chunk_len, unsafe { chunks.get(index) }, share);
        });
    }

    /// The weights stored under `key`. If they are not in the cache, `pack` writes them into zeroed memory.
    ///
    /// `None` means that the policy or the budget does not allow keeping them: pack into scratch for each run.
    ///
    /// # Errors
    /// If the memory cannot be allocated, or `pack` fails. Nothing is kept then.
    #[doc(hidden)]
    pub fn packed(
        &self,
        key: WeightKey,
        request: PackRequest,
        pack: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Option<PackedWeights>> {
        let mut pack = Some(pack);
        self.context.cache().get_or_pack(key, request, &mut |bytes| pack.take().map_or(Ok(()), |pack| pack(bytes)))
    }

    /// Whether the cache has these weights now.
    #[doc(hidden)]
    pub fn has_packed(&self, key: &WeightKey) -> bool {
        self.context.cache().has(key)
    }
}

impl Default for Cpu {
    /// One thread and the best instruction set, on a context of its own.
    fn default() -> Self {
        Self::with_isa(Isa::detect())
    }
}

impl fmt::Debug for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cpu").field("isa", &self.isa).field("threads", &self.threads()).finish_non_exhaustive()
    }
}

/// A mutable slice whose chunks go to different threads.
struct Chunks<'a, T> {
    start: *mut T,
    len: usize,
    chunk_len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the only access is `get`, which in effect sends one `&mut [T]` to the thread that calls it.
unsafe impl<T: Send> Sync for Chunks<'_, T> {}

impl<'a, T> Chunks<'a, T> {
    fn new(slice: &'a mut [T], chunk_len: usize) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), chunk_len, borrow: PhantomData }
    }

    /// # Safety
    /// `index * chunk_len` is at most the slice's length, and no other reference to this chunk is alive.
    unsafe fn get(&self, index: usize) -> &'a mut [T] {
        let offset = index * self.chunk_len;
        // SAFETY: the range lies in the borrowed slice, chunks do not overlap, and the caller has this one to itself.
        unsafe { slice::from_raw_parts_mut(self.start.add(offset), self.chunk_len.min(self.len - offset)) }
    }
}
