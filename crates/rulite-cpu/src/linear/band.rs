//! The unit of work that a layer hands to its kernel.

use std::ops::Range;

/// Some rows of one image's output, and the input that they need.
pub(super) struct Band<'a> {
    pub(super) rows: Range<usize>,
    /// Which of the layer's parts to compute.
    pub(super) parts: Range<usize>,
    /// Whole rows of input, from `first_input_row` on.
    pub(super) input: &'a [u8],
    pub(super) first_input_row: usize,
    /// The index of the band's first pixel in the whole output.
    pub(super) first_pixel: usize,
    /// Memory that will be needed soon, and that may be fetched meanwhile.
    pub(super) upcoming: *const [u8],
}
