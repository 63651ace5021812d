//! Scored indices that order as integers do.

/// An index with a score. The higher score is the greater, and between equal scores the lower index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ranked(i64);

impl Ranked {
    /// `index` is one along a dimension, so it fits 32 bits.
    pub(super) fn new(score: f32, index: usize) -> Self {
        // Adding zero makes both zeros one.
        Self(i64::from(flip_negative((score + 0.0).to_bits() as i32)) << 32 | i64::from(!(index as u32)))
    }

    pub(super) fn score(self) -> f32 {
        f32::from_bits(flip_negative((self.0 >> 32) as i32) as u32)
    }

    pub(super) fn index(self) -> usize {
        !(self.0 as u32) as usize
    }
}

/// Turns a float's sign and magnitude into an integer of the same order, and back.
fn flip_negative(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}
