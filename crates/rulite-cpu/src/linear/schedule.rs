//! Cutting work into tasks for threads.

use std::ops::Range;

use crate::Cpu;

/// Less work than this is not worth handing to another thread.
pub(super) const LEAST_TASK_CYCLES: usize = 6_000;

/// A thread's share is cut further once its tasks would be this long, so that a slow thread can be relieved.
const LONG_TASK_CYCLES: usize = 300_000;

/// The output, of which each task writes its own part.
#[derive(Clone, Copy)]
pub(super) struct SharedOutput(*mut u8);

// SAFETY: it is only an address; whoever writes through it shows that the parts do not overlap.
unsafe impl Sync for SharedOutput {}

impl SharedOutput {
    pub(super) fn new(output: &mut [u8]) -> Self {
        Self(output.as_mut_ptr())
    }

    pub(super) fn at(self, offset: usize) -> *mut u8 {
        self.0.wrapping_add(offset)
    }
}

/// How many tasks work of this many cycles should become.
pub(super) fn task_count(cpu: &Cpu, cycles: usize) -> usize {
    match cpu.threads().min(cycles / LEAST_TASK_CYCLES) {
        0 | 1 => 1,
        threads => threads * (cycles / threads / LONG_TASK_CYCLES).clamp(1, 4),
    }
}

/// One of `count` nearly equal pieces of `0..len`, which start at multiples of `granule`.
pub(super) fn piece(len: usize, granule: usize, index: usize, count: usize) -> Range<usize> {
    let [start, end] = [index, index + 1].map(|index| (len.div_ceil(granule) * index / count * granule).min(len));
    start..end
}
