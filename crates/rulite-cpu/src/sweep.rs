//! The geometry of a window that slides along one axis, shared by convolutions and pooling.

use std::ops::Range;

use rulite_tensor::{Error, Result};

/// How far a window may hang over the ends of its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Padding {
    /// Not at all.
    #[default]
    Valid,
    /// So far that the output is the input's length over the stride, rounded up. An odd element goes at the end.
    Same,
    /// By this many elements before the input and this many after it.
    Explicit(usize, usize),
}

/// A window's way along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sweep {
    pub(crate) input: usize,
    pub(crate) output: usize,
    pub(crate) taps: usize,
    pub(crate) stride: usize,
    pub(crate) dilation: usize,
    pub(crate) before: usize,
}

impl Sweep {
    /// A window of `taps` elements, `dilation` apart, that moves by `stride` over `input` elements.
    pub fn new(input: usize, taps: usize, stride: usize, dilation: usize, padding: Padding) -> Result<Self> {
        const MOST: usize = i32::MAX as usize;
        if taps == 0 || stride == 0 || dilation == 0 {
            return Err(Error::invalid(format!(
                "a window's size ({taps}), stride ({stride}) and dilation ({dilation}) must each be at least 1"
            )));
        }
        let extent = (taps - 1).saturating_mul(dilation).saturating_add(1);
        let (before, after) = if let Padding::Explicit(before, after) = padding { (before, after) } else { (0, 0) };
        let padded = input.saturating_add(before).saturating_add(after);
        if padded.saturating_add(extent).saturating_add(stride) > MOST {
            return Err(Error::invalid(format!(
                "a window of extent {extent} with stride {stride} over {padded} elements reaches past the limit of {MOST}"
            )));
        }
        let sweep = |output, before| Self { input, output, taps, stride, dilation, before };
        if padding == Padding::Same {
            let output = input.div_ceil(stride);
            return Ok(sweep(output, (output.saturating_sub(1) * stride + extent).saturating_sub(input) / 2));
        }
        if extent >= padded.saturating_add(stride.saturating_mul(2)) {
            return Err(Error::invalid(format!(
                "a window of extent {extent} does not fit in {padded} elements; use a larger input"
            )));
        }
        Ok(sweep((padded + stride).saturating_sub(extent) / stride, before))
    }

    /// The input's length.
    pub fn input(&self) -> usize {
        self.input
    }

    /// How many places the window takes.
    pub fn output(&self) -> usize {
        self.output
    }

    /// The elements in the window.
    pub fn taps(&self) -> usize {
        self.taps
    }

    /// The padding before the input.
    pub fn before(&self) -> usize {
        self.before
    }

    /// The taps of the window at place `output` that fall on the input, not on padding.
    #[inline(always)]
    pub fn taps_inside(&self, output: usize) -> Range<usize> {
        let start = output * self.stride;
        let taps_before = |end: usize| match self.dilation {
            1 => end.saturating_sub(start).min(self.taps),
            dilation => end.saturating_sub(start).div_ceil(dilation).min(self.taps),
        };
        taps_before(self.before)..taps_before(self.before + self.input)
    }

    /// The input element under one of [`taps_inside`](Self::taps_inside).
    #[inline(always)]
    pub fn input_at(&self, output: usize, tap: usize) -> usize {
        output * self.stride + tap * self.dilation - self.before
    }

    /// The distance from the window's first tap to its last, both included.
    #[inline(always)]
    pub(crate) fn extent(&self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }

    /// What the windows at these places cover, counted from the start of the padding.
    #[inline(always)]
    pub(crate) fn padded_span(&self, outputs: Range<usize>) -> Range<usize> {
        let start = outputs.start * self.stride;
        start..if outputs.is_empty() { start } else { (outputs.end - 1) * self.stride + self.extent() }
    }

    /// What the windows at these places cover of the input.
    #[inline(always)]
    pub(crate) fn span(&self, outputs: Range<usize>) -> Range<usize> {
        let padded = self.padded_span(outputs);
        let unpadded = |at: usize| at.saturating_sub(self.before).min(self.input);
        unpadded(padded.start)..unpadded(padded.end)
    }

    /// The places at which the window lies wholly on the input.
    pub(crate) fn places_inside(&self) -> Range<usize> {
        let end = (self.before + self.input + self.stride).saturating_sub(self.extent()) / self.stride;
        self.before.div_ceil(self.stride)..end.min(self.output)
    }

    /// Whether any window hangs over an end.
    pub(crate) fn is_padded(&self) -> bool {
        self.before > 0 || self.padded_span(0..self.output).end > self.input
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_decides_the_output_length() {
        for (why, (input, taps, stride, dilation, padding), expected) in [
            ("an odd element goes at the end", (4, 3, 2, 1, Padding::Same), Some((2, 0))),
            ("even padding is split", (5, 3, 2, 1, Padding::Same), Some((3, 1))),
            ("dilation widens the window", (7, 3, 1, 2, Padding::Valid), Some((3, 0))),
            ("explicit padding", (4, 3, 1, 1, Padding::Explicit(2, 0)), Some((4, 2))),
            ("a window just too wide has no place", (2, 3, 1, 1, Padding::Valid), Some((0, 0))),
            ("one far too wide is a mistake", (2, 5, 1, 1, Padding::Valid), None),
            ("a stride of zero", (4, 3, 0, 1, Padding::Same), None),
            ("an extent that overflows", (4, 3, 1, usize::MAX, Padding::Same), None),
        ] {
            let sweep = Sweep::new(input, taps, stride, dilation, padding).ok();
            assert_eq!(sweep.map(|sweep| (sweep.output, sweep.before)), expected, "{why}");
        }
    }

    #[test]
    fn taps_on_padding_are_left_out() {
        let sweep = Sweep::new(5, 3, 1, 2, Padding::Same).unwrap();
        assert_eq!([0, 1, 2, 3, 4].map(|place| sweep.taps_inside(place)), [1..3, 1..3, 0..3, 0..2, 0..2]);
        assert_eq!(sweep.input_at(1, 1), 1);
    }
}
