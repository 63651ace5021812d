//! Copying a band's input into the form that GEMM tiles read: padded, and in the product's own type.
//!
//! Each element is copied once, however many windows it falls in.

use bytemuck::{Pod, cast_slice_mut, try_cast_slice};

use super::band::Band;
use super::geometry::Geometry;
use super::operands::Stage;
use super::product::ProductKind;
use crate::Isa;

/// Writes the padded rows that the band's windows cover to the start of `staged`.
pub(super) fn stage(
    isa: Isa,
    product: ProductKind,
    geometry: &Geometry,
    band: &Band<'_>,
    stage: &Stage<'_>,
    staged: &mut [u8],
) {
    let Stage::Integer(stage) = stage else {
        // Only an empty input can be misaligned.
        let input = try_cast_slice(band.input).unwrap_or_default();
        return pad(geometry, band, input, cast_slice_mut(staged), 0f32, |x| x);
    };
    let offset = product.input_offset(isa);
    let (flip, zero) = (stage.flip() ^ offset, stage.unsigned_zero_point() ^ offset);
    isa.vectorize(
        #[inline(always)]
        || match product {
            ProductKind::Quads => pad(geometry, band, band.input, staged, zero, |x| x ^ flip),
            _ => pad(geometry, band, band.input, cast_slice_mut(staged), i16::from(zero), |x| (x ^ flip).into()),
        },
    );
}

#[inline(always)]
fn pad<T: Pod, U: Pod>(
    geometry: &Geometry,
    band: &Band<'_>,
    input: &[T],
    staged: &mut [U],
    zero: U,
    convert: impl Fn(T) -> U,
) {
    let Geometry { rows, columns, input_channels, .. } = *geometry;
    let (row_len, staged_len) = (columns.input * input_channels, geometry.padded_width() * input_channels);
    let (padded, real) = (rows.padded_span(band.rows.clone()), rows.span(band.rows.clone()));
    let input = &input[(real.start - band.first_input_row) * row_len..][..real.len() * row_len];

    let above = (real.start + rows.before).saturating_sub(padded.start).min(padded.len());
    let (top, rest) = staged[..padded.len() * staged_len].split_at_mut(above * staged_len);
    let (middle, bottom) = rest.split_at_mut(real.len() * staged_len);
    top.fill(zero);
    bottom.fill(zero);

    // Rows without padding are one long row.
    let (row_len, staged_len) = if row_len == staged_len { (input.len(), input.len()) } else { (row_len, staged_len) };
    for (index, staged) in middle.chunks_exact_mut(staged_len.max(1)).enumerate() {
        let (left, rest) = staged.split_at_mut(columns.before * input_channels);
        let (inside, right) = rest.split_at_mut(row_len);
        left.fill(zero);
        inside.iter_mut().zip(&input[index * row_len..]).for_each(|(to, &from)| *to = convert(from));
        right.fill(zero);
    }
}
