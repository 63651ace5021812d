//! The inner loop of pooling: a row of windows, each a few vectors of channels at a time.

#![allow(clippy::needless_range_loop, reason = "iterator adapters are not reliably inlined")]

use crate::Isa;
use crate::reduce::{Combine, Number};
use crate::simd::opaque;

/// The fewest elements that are worth a vector.
pub(super) const NARROW: usize = 8;

/// Windows of one size at even distances. Each pair is a count, and the elements from one to the next.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub(super) places: [usize; 2],
    pub(super) rows: [usize; 2],
    pub(super) columns: [usize; 2],
    /// The adjacent elements at each tap, which give as many of the output.
    pub(super) len: usize,
}

impl Windows {
    /// Writes `finish` of each total. The first window is at the start of `input`.
    #[inline(never)]
    pub(super) fn pool<C: Combine, T: Copy, U: Number + From<T>, V>(
        mut self,
        isa: Isa,
        input: &[T],
        output: &mut [V],
        finish: impl Fn(U) -> V + Copy,
    ) {
        if self.places[1] == self.len {
            (self.len, self.places[0]) = (self.len * self.places[0], 1);
        }
        let ([places, step], len) = (self.places, self.len);
        let span = (self.rows[0] - 1) * self.rows[1] + (self.columns[0] - 1) * self.columns[1];
        assert!((places - 1) * step + span + len <= input.len() && places * len <= output.len(), "the windows fit");
        // A narrow pixel spills into the next ones, which then overwrite it. The last few have nowhere to spill.
        let room = |all: usize, each: usize| all.checked_sub(NARROW).map_or(0, |last| last / each.max(1) + 1);
        let spilling = if len < NARROW { room(input.len() - span, step).min(room(places * len, len)) } else { 0 };
        let (from, to) = (input.as_ptr(), output.as_mut_ptr());
        vectorize_for::<U>(
            isa,
            #[inline(always)]
            // SAFETY: `len` elements at each tap and in the output were checked above, and so were those that spill.
            move || unsafe {
                for place in 0..spilling {
                    self.group::<C, T, U, V, NARROW>(from.add(place * step), to.add(place * len), finish);
                }
                for place in spilling..places {
                    let (from, to) = (from.add(place * step), to.add(place * len));
                    match len {
                        64.. if size_of::<U>() == 1 => self.groups::<C, T, U, V, 64>(from, to, finish),
                        32.. => self.groups::<C, T, U, V, 32>(from, to, finish),
                        NARROW.. => self.groups::<C, T, U, V, NARROW>(from, to, finish),
                        _ => self.groups::<C, T, U, V, 1>(from, to, finish),
                    }
                }
            },
        );
    }

    /// Covers one place with groups, of which the last overlaps its neighbour.
    ///
    /// # Safety
    /// `len` is at least `N`. That many elements are readable at each tap, and writable at `to`.
    #[inline(always)]
    unsafe fn groups<C: Combine, T: Copy, U: Number + From<T>, V, const N: usize>(
        self,
        from: *const T,
        to: *mut V,
        finish: impl Fn(U) -> V + Copy,
    ) {
        let mut at = 0;
        while at < self.len {
            at = opaque(at.min(self.len - N));
            // SAFETY: the group ends within `len`.
            unsafe { self.group::<C, T, U, V, N>(from.add(at), to.add(at), finish) };
            at += N;
        }
    }

    /// # Safety
    /// `N` elements are readable at each tap, and writable at `to`.
    #[inline(always)]
    unsafe fn group<C: Combine, T: Copy, U: Number + From<T>, V, const N: usize>(
        self,
        from: *const T,
        to: *mut V,
        finish: impl Fn(U) -> V,
    ) {
        let mut totals = [C::identity::<U>(); N];
        for row in 0..self.rows[0] {
            for column in 0..self.columns[0] {
                let tap = opaque(row * self.rows[1] + column * self.columns[1]);
                // SAFETY: it is one of the taps.
                let values = unsafe { from.add(tap).cast::<[T; N]>().read() };
                for lane in 0..N {
                    totals[lane] = C::apply::<U>(totals[lane], values[lane].into());
                }
            }
        }
        for lane in 0..N {
            // SAFETY: `lane` is below `N`.
            unsafe { to.add(lane).write(finish(totals[lane])) };
        }
    }
}

/// Only huge windows have totals of 64 bits, so those are compiled just once.
#[inline(always)]
fn vectorize_for<U>(isa: Isa, work: impl FnOnce()) {
    if const { size_of::<U>() > 4 } { work() } else { isa.vectorize(work) }
}
