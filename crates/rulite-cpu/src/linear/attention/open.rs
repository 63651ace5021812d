//! Which keys a mask leaves open, so that the others need be neither read nor computed.
//!
//! A closed key has a weight of exactly zero, provided that the row's peak is far above its score. A selection says what
//! that score is. An addend does not, so the key's own product is taken to be a number below half the addend's size.
//! The kernels check the peak, and leave a row that fails to `careful`.

use std::ops::Range;

use super::{AttentionLayout, Inputs, Masking};
use crate::Isa;
use crate::isa::dispatch;

/// An addend closes its key from here down. It is the mildest that exporters use for infinity.
const CLOSING_ADDEND: f32 = -1e9;

/// A filler does so from here down: the exponential of half of it is zero.
const CLOSING_FILLER: f32 = -256.0;

/// A gap between open keys is skipped if it holds this many closed ones, from a multiple of that on.
const GRAIN: usize = 16;

/// Closed keys are looked at in batches of this many.
const BATCH: usize = 64;

/// The rows of a mask that some queries see.
#[derive(Clone, Copy)]
pub(super) struct MaskRows<'a> {
    entries: Entries<'a>,
    /// In the whole mask. Heads with the same start and count have the same rows.
    start: usize,
    count: usize,
    positions: usize,
    /// A row whose greatest open score is above this gives its closed keys no weight.
    pub(super) least_peak: f32,
}

#[derive(Clone, Copy)]
enum Entries<'a> {
    /// With the greatest that closes.
    Addends(&'a [f32], f32),
    /// With the value that closes.
    Flags(&'a [u8], bool),
}

impl<'a> MaskRows<'a> {
    /// `None` unless there is a mask that can close keys, and more than a batch of them: skipping fewer saves little.
    pub(super) fn of(layout: &AttentionLayout, inputs: Inputs<'a>, head: usize, rows: &Range<usize>) -> Option<Self> {
        let (mask, kind) = layout.mask.as_ref().filter(|(mask, _)| mask.shape[1] > BATCH)?;
        let damping = layout.beta.min(1.0);
        let (entries, level) = match *kind {
            Masking::Add => {
                (Entries::Addends(inputs.addends(), CLOSING_ADDEND / damping), CLOSING_ADDEND / damping / 2.0)
            }
            Masking::Select { closed, filler } => {
                (filler * damping <= CLOSING_FILLER).then_some((Entries::Flags(inputs.mask, closed), filler))?
            }
        };
        let (first, count) = if mask.shape[0] == 1 { (0, 1) } else { (rows.start, rows.len()) };
        Some(Self {
            entries,
            start: mask.row_start(head, first),
            count,
            positions: mask.shape[1],
            least_peak: level / 2.0,
        })
    }

    /// The first of `keys` that is open in a row.
    #[inline(always)]
    pub(super) fn first_open(&self, row: usize, keys: Range<usize>) -> Option<usize> {
        let start = self.start + row * self.positions;
        let entries = start + keys.start..start + keys.end;
        let offset = match self.entries {
            Entries::Addends(addends, level) => first_other(&addends[entries], |addend| addend <= level),
            Entries::Flags(flags, closed) => first_other(&flags[entries], |flag| (flag != 0) == closed),
        };
        Some(keys.start + offset?)
    }

    /// The first of `keys` that is open in any row.
    #[inline(always)]
    fn first_open_in_any(&self, keys: Range<usize>) -> Option<usize> {
        let mut first = None;
        for row in (0..self.count).rev() {
            first = self.first_open(row, keys.start..first.unwrap_or(keys.end)).or(first);
            if first == Some(keys.start) {
                break;
            }
        }
        first
    }

    /// Fills the start of `runs`, and returns how many there are.
    #[inline(always)]
    fn find_runs(&self, runs: &mut [[usize; 2]]) -> usize {
        let (positions, mut count, mut end) = (self.positions, 0, 0);
        for row in 0..self.count {
            // In a row that is all closed, as padding is, every key has a weight.
            if self.first_open(row, 0..positions).is_none() {
                runs[0] = [0, positions];
                return 1;
            }
        }
        while let Some(start) = self.first_open_in_any(end..positions) {
            end = positions.min((start + 1).next_multiple_of(GRAIN));
            while self.first_open_in_any(end..positions.min(end + GRAIN)).is_some() {
                end = positions.min(end + GRAIN);
            }
            let mut last = end - 1;
            while self.first_open_in_any(last..last + 1).is_none() {
                last -= 1;
            }
            (runs[count], count) = ([start, last + 1], count + 1);
        }
        count
    }
}

#[inline(always)]
fn first_other<T: Copy>(entries: &[T], is_closed: impl Fn(T) -> bool) -> Option<usize> {
    let mut skipped = 0;
    if is_closed(*entries.first()?) {
        for batch in entries.as_chunks::<BATCH>().0 {
            let mut closed = 0u32;
            for &entry in batch {
                closed += u32::from(is_closed(entry));
            }
            if closed != BATCH as u32 {
                break;
            }
            skipped += BATCH;
        }
    }
    Some(skipped + entries[skipped..].iter().position(|&entry| !is_closed(entry))?)
}

/// The runs of keys that a block of queries attends to. It remembers them, since heads usually share their mask.
pub(super) struct OpenKeys<'a> {
    runs: &'a mut [[usize; 2]],
    count: usize,
    found_for: Option<(usize, usize)>,
    least_peak: Option<f32>,
}

impl<'a> OpenKeys<'a> {
    /// The length of the list that [`new`](Self::new) needs.
    pub(super) fn most_runs(positions: usize) -> usize {
        positions.div_ceil(2 * GRAIN)
    }

    pub(super) fn new(runs: &'a mut [[usize; 2]], positions: usize) -> Self {
        runs[0] = [0, positions];
        Self { runs, count: 1, found_for: None, least_peak: None }
    }

    pub(super) fn find(&mut self, isa: Isa, mask: Option<MaskRows<'_>>) {
        let Some(mask) = mask else { return };
        if self.found_for.replace((mask.start, mask.count)) != Some((mask.start, mask.count)) {
            self.count = dispatch!(isa, |_simd| mask.find_runs(self.runs));
            self.least_peak = (self.runs[0] != [0, mask.positions]).then_some(mask.least_peak);
        }
    }

    /// In ascending order; there is at least one, and none is empty.
    pub(super) fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.runs[..self.count].iter().map(|&[start, end]| start..end)
    }

    /// From the first open key to the last.
    pub(super) fn hull(&self) -> Range<usize> {
        self.runs[0][0]..self.runs[self.count - 1][1]
    }

    /// If keys are left out, what each row's peak must exceed for that to be right.
    pub(super) fn least_peak(&self) -> Option<f32> {
        self.least_peak
    }
}
