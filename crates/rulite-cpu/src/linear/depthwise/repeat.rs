//! A depth multiplier, as a copy of the input that has each channel that many times.

use bytemuck::{Pod, cast_slice_mut, try_cast_slice};

use crate::Isa;
use crate::linear::band::Band;
use crate::linear::geometry::Geometry;

/// The same band, on such a copy in `scratch`. Elements take 1 or 4 bytes, and the scratch is aligned for them.
pub(super) fn channels<'a>(
    isa: Isa,
    geometry: &Geometry,
    band: &Band<'_>,
    element: usize,
    scratch: &'a mut [u8],
) -> Band<'a> {
    let (rows, times) = (geometry.rows.span(band.rows.clone()), geometry.output_channels / geometry.input_channels);
    let row_bytes = geometry.columns.input * geometry.input_channels * element;
    let from = &band.input[(rows.start - band.first_input_row) * row_bytes..][..rows.len() * row_bytes];
    let to = &mut scratch[..times * from.len()];
    match element {
        1 => repeat(isa, from, times, to),
        // Only an empty input can be misaligned.
        _ => repeat::<u32>(isa, try_cast_slice(from).unwrap_or_default(), times, cast_slice_mut(to)),
    }
    Band { rows: band.rows.clone(), parts: band.parts.clone(), input: to, first_input_row: rows.start, ..*band }
}

fn repeat<T: Pod>(isa: Isa, from: &[T], times: usize, to: &mut [T]) {
    #[inline(always)]
    fn each<T: Pod>(from: &[T], times: usize, to: &mut [T]) {
        for (copies, &value) in to.chunks_exact_mut(times).zip(from) {
            for copy in copies {
                *copy = value;
            }
        }
    }
    // With a constant count, the compiler makes shuffles of it.
    isa.vectorize(
        #[inline(always)]
        || match times {
            2 => each(from, 2, to),
            3 => each(from, 3, to),
            4 => each(from, 4, to),
            _ => each(from, times, to),
        },
    );
}
