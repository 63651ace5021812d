//! Copies between strided layouts: the one engine behind slicing, padding, joining and transposing.
//!
//! A copy is simplified once, when it is planned, and checked against its slices once for each run. The loops in
//! [`runs`] and [`transpose`] then work on raw pointers, because their inner runs are often only a few bytes long.

mod runs;
#[cfg(target_arch = "x86_64")]
mod streaming;
#[cfg(test)]
mod tests;
mod transpose;

use std::cmp::Reverse;
use std::ops::Range;

use rulite_tensor::{Error, Result};
use smallvec::SmallVec;

use crate::{Cpu, Isa};

/// What a core copies in about one cycle, from its second-level cache.
const BYTES_PER_CYCLE: usize = 16;

/// Copies that share the rows of a target take turns on this much of it, which stays in the first-level cache.
const BAND_BYTES: usize = 16 << 10;

/// A copy of this size and its source overflow a second-level cache.
#[cfg(target_arch = "x86_64")]
const STREAMED_BYTES: usize = 640 << 10;

/// One dimension of a [`StridedCopy`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyAxis {
    /// The number of steps.
    pub len: usize,
    /// The size of a step in the source. Zero repeats and a negative one reverses.
    pub from: isize,
    /// The size of a step in the target.
    pub to: usize,
}

impl CopyAxis {
    const UNIT: Self = Self { len: 1, from: 0, to: 0 };
}

type Axes = SmallVec<[CopyAxis; 8]>;

/// A planned copy from one strided layout to another.
#[derive(Clone, Debug, Default)]
pub struct StridedCopy {
    /// In bytes, outermost first. No two places on them share a byte of the target.
    axes: Axes,
    /// The contiguous bytes at each place.
    run: usize,
    /// Those at all places.
    bytes: usize,
    kernel: Kernel,
    /// The first place in the source and in the target.
    start: (usize, usize),
    /// The lengths of source and target that hold every place.
    needed: (usize, usize),
}

/// The loop that serves the two innermost axes.
#[derive(Clone, Copy, Debug, Default)]
enum Kernel {
    #[default]
    Move,
    /// The innermost axis repeats one element of 1, 2, 4 or 8 bytes along the target.
    Fill,
    /// The innermost axis is contiguous in the target and the next in the source. Elements have 1, 2 or 4 bytes.
    Transpose,
}

impl StridedCopy {
    /// Plans a copy that starts at `from` in the source and at `to` in the target. These and the `axes`, which may come
    /// in any order, count elements of `size` bytes.
    ///
    /// # Errors
    /// If the copy reaches before the source or past any address, or if its axes interleave in the target.
    pub fn new(size: usize, from: usize, to: usize, axes: &[CopyAxis]) -> Result<Self> {
        if size == 0 || axes.iter().any(|axis| axis.len == 0) {
            return Ok(Self::default());
        }
        let mut copy = Self::merged(size, from, to, axes)
            .ok_or_else(|| Error::invalid(format!("a copy along {axes:?} overlaps itself or leaves its tensors")))?;
        copy.choose_kernel();
        Ok(copy)
    }

    /// The copy in bytes, on as few axes as can describe it, ordered so that the target is written front to back.
    fn merged(size: usize, from: usize, to: usize, axes: &[CopyAxis]) -> Option<Self> {
        let mut sorted: Axes = axes.iter().copied().filter(|axis| axis.len > 1).collect();
        sorted.sort_unstable_by_key(|axis| Reverse(axis.to));

        let start = (from.checked_mul(size)?, to.checked_mul(size)?);
        let (mut lowest, mut source_end, mut extent) = (start.0, start.0.checked_add(size)?, size);
        let (mut run, mut axes) = (size, Axes::new());
        for &CopyAxis { len, from, to } in sorted.iter().rev() {
            let (from, to) = (from.checked_mul(size.try_into().ok()?)?, to.checked_mul(size)?);
            let reach = from.unsigned_abs().checked_mul(len - 1)?;
            match from {
                ..0 => lowest = lowest.checked_sub(reach)?,
                0.. => source_end = source_end.checked_add(reach)?,
            }
            if to < extent {
                return None;
            }
            extent = extent.checked_add(to.checked_mul(len - 1)?)?;

            let continues = |inner: &CopyAxis| {
                inner.to.checked_mul(inner.len) == Some(to) && inner.from.checked_mul(inner.len as isize) == Some(from)
            };
            match axes.first_mut() {
                None if to == run && from == run as isize => run *= len,
                Some(inner) if continues(inner) => inner.len *= len,
                _ => axes.insert(0, CopyAxis { len, from, to }),
            }
        }
        let bytes = axes.iter().fold(run, |bytes, axis| bytes * axis.len);
        Some(Self { axes, run, bytes, kernel: Kernel::Move, start, needed: (source_end, start.1.checked_add(extent)?) })
    }

    fn choose_kernel(&mut self) {
        let Some((&inner, outer)) = self.axes.split_last_mut().map(|(inner, outer)| (&*inner, outer)) else { return };
        if inner.to != self.run {
            return;
        }
        if inner.from == 0 && matches!(self.run, 1 | 2 | 4 | 8) {
            self.kernel = Kernel::Fill;
        } else if matches!(self.run, 1 | 2 | 4)
            && let Some(across) = outer.iter().position(|axis| axis.from == self.run as isize)
            && outer[across].len * inner.len >= transpose::FEWEST_ELEMENTS
        {
            outer[across..].rotate_left(1);
            self.kernel = Kernel::Transpose;
        }
    }

    /// Where the copy starts in the source and how long it is, if it is one run of bytes on both sides.
    pub fn contiguous(&self) -> Option<Range<usize>> {
        self.axes.is_empty().then_some(self.start.0..self.needed.0)
    }

    /// Copies, on several threads if that pays.
    ///
    /// # Errors
    /// If a slice is too short.
    #[inline]
    pub fn run(&self, cpu: &Cpu, source: &[u8], target: &mut [u8]) -> Result<()> {
        self.check(source, target)?;
        match parts_for(cpu, self.bytes) {
            1 if self.axes.is_empty() => {
                target[self.start.1..self.needed.1].copy_from_slice(&source[self.start.0..self.needed.0]);
            }
            // SAFETY: `check` found every place inside the slices.
            1 => unsafe { self.walk(cpu.isa(), &self.axes, self.first_place(source, target)) },
            // SAFETY: the slices have passed `check`.
            parts => unsafe { self.run_parts(cpu, parts, source, target) },
        }
        Ok(())
    }

    /// # Safety
    /// The slices have passed [`check`](Self::check).
    unsafe fn run_parts(&self, cpu: &Cpu, parts: usize, source: &[u8], target: &mut [u8]) {
        let Some(longest) = (0..self.axes.len()).max_by_key(|&axis| self.axes[axis].len) else {
            let (source, target) = (&source[self.start.0..self.needed.0], &mut target[self.start.1..self.needed.1]);
            let copy = |start: usize, chunk: &mut [u8]| chunk.copy_from_slice(&source[start..][..chunk.len()]);
            return cpu.for_each_chunk(target, self.run.div_ceil(parts), copy);
        };
        let place = self.first_place(source, target);
        // The further out the cut, the fewer cache lines the threads share.
        let axis = self.axes.iter().position(|axis| axis.len >= 2 * parts).unwrap_or(longest);
        let (len, share) = (self.axes[axis].len, self.axes[axis].len.div_ceil(parts));
        cpu.run_tasks(len.div_ceil(share), &mut [], &|part, _| {
            // SAFETY: `check` found every place inside the slices, and each task has places of its own.
            unsafe { self.walk_part(cpu.isa(), axis, part * share..len.min((part + 1) * share), place) };
        });
    }

    /// Whether copies into a target of this many bytes can gain from [`run_all`](Self::run_all).
    pub fn gain_from_one_pass(target_bytes: usize) -> bool {
        target_bytes > BAND_BYTES
    }

    /// Runs several copies, each with its source, into one target, as if one after the other.
    ///
    /// Where each writes a part of every row, as in joining or padding channels, the target is passed over only once.
    ///
    /// # Errors
    /// If a slice is too short.
    pub fn run_all(cpu: &Cpu, copies: &[(&Self, &[u8])], target: &mut [u8]) -> Result<()> {
        let pitch_of = |copy: &Self| {
            let rows = copy.axes.first().filter(|rows| rows.len.checked_mul(rows.to) == Some(target.len()))?;
            Some(rows.to)
        };
        let pitch = copies.iter().map(|(copy, _)| pitch_of(copy)).reduce(|a, b| a.filter(|_| a == b)).flatten();
        let Some(pitch) = pitch.filter(|&pitch| copies.len() > 1 && pitch < BAND_BYTES) else {
            return copies.iter().try_for_each(|(copy, source)| copy.run(cpu, source, target));
        };
        copies.iter().try_for_each(|(copy, source)| copy.check(source, target))?;

        let band_len = BAND_BYTES / pitch * pitch;
        let chunk_len = target.len().div_ceil(parts_for(cpu, target.len())).next_multiple_of(pitch);
        cpu.for_each_chunk(target, chunk_len, |start, chunk| {
            for (band, start) in chunk.chunks_mut(band_len).zip((start..).step_by(band_len)) {
                for (copy, source) in copies {
                    let mut place = copy.first_place(source, band);
                    place.to = place.to.wrapping_sub(start);
                    // SAFETY: `check` found the copy's last row inside the target's last, so each of its rows lies in
                    // the target's row of that number. These rows are thus in `band`, and their places in `source`.
                    unsafe { copy.walk_part(cpu.isa(), 0, start / pitch..(start + band.len()) / pitch, place) };
                }
            }
        });
        Ok(())
    }

    #[inline]
    fn check(&self, source: &[u8], target: &[u8]) -> Result<()> {
        let (needed, given) = (self.needed, (source.len(), target.len()));
        if needed.0 > given.0 || needed.1 > given.1 {
            return Err(too_short(needed, given));
        }
        Ok(())
    }

    #[inline]
    fn first_place(&self, source: &[u8], target: &mut [u8]) -> Place {
        Place { from: source.as_ptr().wrapping_add(self.start.0), to: target.as_mut_ptr().wrapping_add(self.start.1) }
    }

    /// [`walk`](Self::walk), over only these `steps` of one `axis`.
    ///
    /// # Safety
    /// As for `walk`, but only for the places at those steps.
    unsafe fn walk_part(&self, isa: Isa, axis: usize, steps: Range<usize>, place: Place) {
        let mut axes = Axes::from_slice(&self.axes);
        axes[axis].len = steps.len();
        // SAFETY: the shortened axis leads to just the places at those steps.
        unsafe { self.walk(isa, &axes, place.along(axes[axis], steps.start)) };
    }

    /// Copies the run at each place that `axes`, the innermost of this copy's, lead to from `place`.
    ///
    /// # Safety
    /// No axis is empty. Each such run is readable in the source and writable, by this thread alone, in the target.
    unsafe fn walk(&self, isa: Isa, axes: &[CopyAxis], place: Place) {
        let (rows, columns) = match *axes {
            [] => (CopyAxis::UNIT, CopyAxis::UNIT),
            [columns] => (CopyAxis::UNIT, columns),
            [rows, columns] => (rows, columns),
            [outer, ref inner @ ..] => {
                // SAFETY: these are the caller's places.
                return (0..outer.len).for_each(|step| unsafe { self.walk(isa, inner, place.along(outer, step)) });
            }
        };
        let plane = Plane { place, rows, columns };
        // SAFETY: these are the caller's places, and `choose_kernel` found the layout that the kernel needs.
        unsafe {
            match self.kernel {
                Kernel::Move => runs::copy(isa, plane, self.run),
                Kernel::Fill => runs::fill(isa, plane, self.run),
                Kernel::Transpose => transpose::copy(isa, plane, self.run),
            }
        }
    }
}

/// Copies state that goes from one run to the next, such as a key/value cache, and so is seldom in the CPU's caches.
///
/// # Panics
/// If the source is shorter than the target.
pub fn copy_cold(cpu: &Cpu, source: &[u8], target: &mut [u8]) {
    let copy: fn(&[u8], &mut [u8]) = match target.len() {
        #[cfg(target_arch = "x86_64")]
        STREAMED_BYTES.. => streaming::copy,
        _ => |source, target| target.copy_from_slice(source),
    };
    let chunk_len = target.len().div_ceil(parts_for(cpu, target.len()));
    cpu.for_each_chunk(target, chunk_len, |start, chunk| copy(&source[start..][..chunk.len()], chunk));
}

#[cold]
fn too_short(needed: (usize, usize), given: (usize, usize)) -> Error {
    Error::invalid(format!("a copy needs {needed:?} bytes of source and target, but has {given:?}"))
}

/// Into how many tasks to cut a copy of this many bytes.
#[inline]
fn parts_for(cpu: &Cpu, bytes: usize) -> usize {
    let cycles = bytes / BYTES_PER_CYCLE;
    if cpu.threads() == 1 || bytes <= BAND_BYTES { 1 } else { cycles.div_ceil(cpu.chunk_len(cycles, 1, 1)).max(1) }
}

/// An address in the source, and its counterpart in the target.
#[derive(Clone, Copy)]
struct Place {
    from: *const u8,
    to: *mut u8,
}

// SAFETY: a place is two addresses. The unsafe code that uses them answers for keeping threads apart.
unsafe impl Sync for Place {}

impl Place {
    #[inline(always)]
    fn along(self, axis: CopyAxis, steps: usize) -> Self {
        Self { from: self.from.wrapping_offset(axis.from * steps as isize), to: self.to.wrapping_add(axis.to * steps) }
    }
}

/// The places on the two innermost axes.
#[derive(Clone, Copy)]
struct Plane {
    place: Place,
    rows: CopyAxis,
    columns: CopyAxis,
}

impl Plane {
    #[inline(always)]
    fn at(self, row: usize, column: usize) -> Place {
        self.place.along(self.rows, row).along(self.columns, column)
    }
}
