//! Four lanes, in what every processor of the target has: SSE2 on x86-64, and arrays elsewhere.

#[cfg(not(target_arch = "x86_64"))]
mod arrays;
#[cfg(target_arch = "x86_64")]
mod sse2;

use super::Lane;

const LANES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Portable;

// Short vectors have many branches, and every kernel has several places for them. They are therefore never inlined.

/// Reads `count` elements, and fills up with zeros.
///
/// # Safety
/// `count` is at most `LANES`, and that many elements are readable at `from`.
#[inline(never)]
unsafe fn read_short<T: Lane>(from: *const T, count: usize) -> [T; LANES] {
    // SAFETY: the element is one of the `count` readable ones.
    std::array::from_fn(|lane| if lane < count { unsafe { from.add(lane).read_unaligned() } } else { T::zeroed() })
}

/// Writes the first `count` elements.
///
/// # Safety
/// `count` is at most `LANES`, and that many elements are writable at `to`.
#[inline(never)]
unsafe fn write_short<T: Lane>(elements: [T; LANES], to: *mut T, count: usize) {
    for lane in 0..LANES {
        if lane < count {
            // SAFETY: the element is one of the `count` writable ones.
            unsafe { to.add(lane).write_unaligned(elements[lane]) };
        }
    }
}

/// [`read_short`], or a plain load for a whole vector.
///
/// # Safety
/// As for `read_short`.
#[inline(always)]
unsafe fn read_elements<T: Lane>(from: *const T, count: usize) -> [T; LANES] {
    // SAFETY: either reads `count` elements.
    unsafe { if count == LANES { from.cast::<[T; LANES]>().read_unaligned() } else { read_short(from, count) } }
}

/// [`write_short`], or a plain store for a whole vector.
///
/// # Safety
/// As for `write_short`.
#[inline(always)]
pub(super) unsafe fn write_elements<T: Lane>(elements: [T; LANES], to: *mut T, count: usize) {
    // SAFETY: either writes `count` elements.
    unsafe {
        if count == LANES {
            to.cast::<[T; LANES]>().write_unaligned(elements)
        } else {
            write_short(elements, to, count)
        }
    }
}
