//! Counts each thread's allocations, so that tests can run side by side.

#![expect(unsafe_code, reason = "an allocator cannot be written without")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) allocations: usize,
    pub(crate) peak_bytes: isize,
    bytes: isize,
}

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(Usage { allocations: 0, peak_bytes: 0, bytes: 0 }) };
}

/// What `work` allocates on this thread.
pub(crate) fn measure(work: impl FnOnce()) -> Usage {
    USAGE.take();
    work();
    USAGE.take()
}

fn count(allocations: usize, change: isize) {
    USAGE.with(|usage| {
        let before = usage.get();
        let bytes = before.bytes + change;
        usage.set(Usage {
            allocations: before.allocations + allocations,
            peak_bytes: before.peak_bytes.max(bytes),
            bytes,
        });
    });
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size().cast_signed());
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, -layout.size().cast_signed());
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}
