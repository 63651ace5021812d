//! Lends parts of an arena to one step: some for writing, and all the rest for reading.
//!
//! The parts are cut off one slice from left to right, so even a wrong plan cannot make two of them alias.

use std::ops::Range;

/// Hands out the ranges that a step writes, in ascending order.
#[derive(Debug)]
pub struct Lender<'list, 'a> {
    /// What lies between the ranges lent so far, each with its offset.
    gaps: &'list mut Vec<(usize, &'a [u8])>,
    rest: &'a mut [u8],
    rest_start: usize,
}

/// The parts of an arena that a step does not write.
#[derive(Debug)]
pub struct Readable<'list, 'a> {
    gaps: &'list [(usize, &'a [u8])],
    rest: &'a [u8],
    rest_start: usize,
}

impl<'list, 'a> Lender<'list, 'a> {
    /// `list` is only there to lend its capacity.
    #[inline]
    pub fn new(arena: &'a mut [u8], list: &'list mut Vec<(usize, &'a [u8])>) -> Self {
        list.clear();
        Self { gaps: list, rest: arena, rest_start: 0 }
    }

    /// `None` if the range is out of bounds, or starts before the end of an earlier one.
    #[inline]
    pub fn write(&mut self, range: &Range<usize>) -> Option<&'a mut [u8]> {
        if range.is_empty() {
            return Some(&mut []);
        }
        let gap = range.start.checked_sub(self.rest_start)?;
        let (gap, bytes) = self.rest.split_off_mut(..range.end - self.rest_start)?.split_at_mut(gap);
        self.gaps.push((self.rest_start, gap));
        self.rest_start = range.end;
        Some(bytes)
    }

    /// Ends the lending for writing.
    #[inline]
    pub fn finish(self) -> Readable<'list, 'a> {
        Readable { gaps: self.gaps, rest: self.rest, rest_start: self.rest_start }
    }
}

impl<'a> Readable<'_, 'a> {
    /// `None` if the range is out of bounds, or meets one that was lent for writing.
    #[inline]
    pub fn read(&self, range: &Range<usize>) -> Option<&'a [u8]> {
        let (start, gap) = if range.start >= self.rest_start {
            (self.rest_start, self.rest)
        } else {
            *self.gaps[..self.gaps.partition_point(|&(start, _)| start <= range.start)].last()?
        };
        gap.get(range.start - start..range.end.checked_sub(start)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_lent_for_writing_cannot_be_had_again() {
        let (mut arena, mut list) = (Vec::from_iter(0..10), Vec::new());
        let mut lender = Lender::new(&mut arena, &mut list);
        assert_eq!(lender.write(&(2..4)).as_deref(), Some(&[2, 3][..]));
        assert_eq!(lender.write(&(3..5)), None, "it overlaps");
        assert_eq!(lender.write(&(9..11)), None, "it is out of bounds");
        assert_eq!(lender.write(&(6..7)).as_deref(), Some(&[6][..]));

        let readable = lender.finish();
        for (why, range, expected) in [
            ("before", 0..2, Some(&[0, 1][..])),
            ("between", 4..6, Some(&[4, 5])),
            ("after", 8..10, Some(&[8, 9])),
            ("into a loan", 1..3, None),
            ("out of a loan", 3..5, None),
            ("across a loan", 5..8, None),
        ] {
            assert_eq!(readable.read(&range), expected, "{why}");
        }
    }
}
