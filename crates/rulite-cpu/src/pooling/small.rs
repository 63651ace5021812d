//! The maximum of windows of up to three by three pixels, taken straight from the image.
//!
//! Taking an element twice changes no maximum. So a window that is smaller, or cut short by an edge, repeats its last row
//! and column, and a pixel's last group of channels overlaps the one before.

use crate::Isa;
use crate::reduce::{Combine, Max, Number};
use crate::sweep::Sweep;

/// The most taps along either axis.
pub(super) const MOST_TAPS: usize = 3;

/// The fewest channels of `T` in a pixel.
pub(super) const fn fewest_channels<T>() -> usize {
    if size_of::<T>() == 1 { 16 } else { 4 }
}

/// Makes a row of the output from the rows of the input that its windows cover.
pub(super) fn max<T: Number>(isa: Isa, rows: &[T], columns: &Sweep, bounds: [T; 2], output: &mut [T]) {
    let channels = output.len() / columns.output;
    match (size_of::<T>(), channels) {
        (1, 64..) => in_groups::<T, 64>(isa, rows, columns, bounds, output),
        (_, 16..) => in_groups::<T, 16>(isa, rows, columns, bounds, output),
        (2.., _) => in_groups::<T, 4>(isa, rows, columns, bounds, output),
        _ => unreachable!("a pixel has at least the fewest channels"),
    }
}

fn in_groups<T: Number, const GROUP: usize>(isa: Isa, rows: &[T], columns: &Sweep, bounds: [T; 2], output: &mut [T]) {
    let channels = output.len() / columns.output;
    let height = rows.len() / (columns.input * channels);
    isa.vectorize(
        #[inline(always)]
        || match height.max(columns.taps) {
            ..=2 => in_windows::<T, GROUP, 2>(rows, *columns, channels, bounds, output),
            _ => in_windows::<T, GROUP, MOST_TAPS>(rows, *columns, channels, bounds, output),
        },
    );
}

#[inline(always)]
fn in_windows<T: Number, const GROUP: usize, const TAPS: usize>(
    covered: &[T],
    columns: Sweep,
    channels: usize,
    [min, max]: [T; 2],
    output: &mut [T],
) {
    let (row_len, mut rows) = (columns.input * channels, [covered; TAPS]);
    for (tap, row) in rows.iter_mut().enumerate() {
        *row = &covered[(tap * row_len).min(covered.len() - row_len)..][..row_len];
    }
    for (place, pixel) in output.chunks_exact_mut(channels).enumerate() {
        let (span, mut channel) = (columns.span(place..place + 1), 0);
        while channel < channels {
            channel = channel.min(channels - GROUP);
            let mut greatest = [min; GROUP];
            for tap in 0..TAPS {
                let start = (span.start + tap).min(span.end - 1) * channels + channel;
                for row in rows {
                    let values = &row[start..][..GROUP];
                    for lane in 0..GROUP {
                        greatest[lane] = Max::apply(greatest[lane], values[lane]);
                    }
                }
            }
            for value in &mut greatest {
                *value = if *value < max { *value } else { max };
            }
            pixel[channel..][..GROUP].copy_from_slice(&greatest);
            channel += GROUP;
        }
    }
}
