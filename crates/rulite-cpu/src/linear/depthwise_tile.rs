//! The depthwise micro-kernel: a few neighbouring pixels by one vector of channels. Each input vector is loaded once
//! and serves every window in the tile that it falls in.

use super::product::{Product, ProductKind};
use super::sink::{Columns, Sink};
use crate::Sweep;
use crate::simd::Simd;

/// One row of output, and the rows of 32-bit lanes that its windows cover.
#[derive(Clone, Copy)]
pub(super) struct Line {
    /// The first of `rows` rows, each `row_stride` lanes after the last and `columns.input` pixels long.
    pub(super) input: *const i32,
    pub(super) rows: usize,
    pub(super) row_stride: usize,
    pub(super) columns: Sweep,
    pub(super) channels: usize,
    /// A vector for each tap of those rows; the next vector of channels has its own, `weight_stride` lanes on.
    pub(super) weights: *const i32,
    pub(super) weight_stride: usize,
    /// The sink's row for the first output.
    pub(super) first_row: usize,
}

/// The first channel of each vector. The last vector steps back to be whole, where there are enough channels.
#[inline(always)]
pub(super) fn vector_starts(channels: usize, lanes: usize) -> impl Iterator<Item = usize> {
    (0..channels.div_ceil(lanes)).map(move |vector| (vector * lanes).min(channels.saturating_sub(lanes)))
}

/// Computes a line into a sink.
///
/// # Safety
/// The line's rows and weights are readable, and its outputs lie within the sink's. Integer rows must need no padding,
/// and have a vector's length to spare at their end.
#[inline(always)]
pub(super) unsafe fn convolve<S: Simd, P: Product, K: Sink>(simd: S, line: &Line, sink: &K) {
    let Sweep { taps, stride, dilation, output, .. } = line.columns;
    // SAFETY: the caller's promise is each callee's, and the constants match the sweep.
    unsafe {
        if const { S::LANES < 8 } {
            return tiles::<S, P, K, 1, 0>(simd, line, sink);
        }
        match (taps, stride) {
            _ if dilation > 1 || output < 4 => tiles::<S, P, K, 1, 0>(simd, line, sink),
            (3, 1) => tiles::<S, P, K, 3, 1>(simd, line, sink),
            (3, 2) => tiles::<S, P, K, 3, 2>(simd, line, sink),
            (5, 1) => tiles::<S, P, K, 5, 1>(simd, line, sink),
            (5, 2) => tiles::<S, P, K, 5, 2>(simd, line, sink),
            _ => tiles::<S, P, K, 1, 0>(simd, line, sink),
        }
    }
}

/// Covers a line with tiles that take `TAPS` adjacent taps at a time. A `STRIDE` of zero stands for any.
/// The last tile steps back to be whole.
#[inline(always)]
unsafe fn tiles<S: Simd, P: Product, K: Sink, const TAPS: usize, const STRIDE: usize>(simd: S, line: &Line, sink: &K) {
    let (columns, mut done) = (line.columns, 0);
    let is_float = const { matches!(P::KIND, ProductKind::Single) };
    while done < columns.output {
        let size = match columns.output {
            8.. if columns.output - done > 4 => 8,
            4.. => 4,
            _ => 1,
        };
        let first = done.min(columns.output - size);
        // SAFETY: the tile lies within the line, and only checked tiles reach padding or lack a whole vector.
        unsafe {
            if size == 8 {
                let span = columns.padded_span(first..first + size);
                if is_float
                    && (span.start < columns.before
                        || span.end > columns.before + columns.input
                        || line.channels < S::LANES)
                {
                    tile::<S, P, K, TAPS, STRIDE, 8, true>(simd, line, sink, first);
                } else {
                    tile::<S, P, K, TAPS, STRIDE, 8, false>(simd, line, sink, first);
                }
            } else if size == 4 {
                tile::<S, P, K, TAPS, STRIDE, 4, true>(simd, line, sink, first);
            } else {
                tile::<S, P, K, 1, 0, 1, true>(simd, line, sink, first);
            }
        }
        done = first + size;
    }
}

/// Computes all channels of `PIXELS` outputs, from `first` on. A `CHECKED` float tile skips what lies outside the input.
#[inline(always)]
unsafe fn tile<
    S: Simd,
    P: Product,
    K: Sink,
    const TAPS: usize,
    const STRIDE: usize,
    const PIXELS: usize,
    const CHECKED: bool,
>(
    simd: S,
    line: &Line,
    sink: &K,
    first: usize,
) {
    if const { CHECKED && !matches!(P::KIND, ProductKind::Single) } {
        // SAFETY: integer rows have no outside.
        return unsafe { tile::<S, P, K, TAPS, STRIDE, PIXELS, false>(simd, line, sink, first) };
    }
    simd.enter(
        #[inline(always)]
        || {
            let Line { columns, channels, .. } = *line;
            let start = (first * columns.stride).wrapping_sub(columns.before);
            for (vector, channel) in vector_starts(channels, S::LANES).enumerate() {
                let lanes = Columns { first: channel, last: channels.min(S::LANES) };
                let mut weights = line.weights.wrapping_add(vector * line.weight_stride);
                // SAFETY: the caller vouches for the rows, for a vector of weights at each tap, and for the sink.
                unsafe {
                    let mut sums = [sink.start::<S, 1>(simd, lanes); PIXELS];
                    for row in 0..line.rows {
                        let row = line.input.wrapping_add(row * line.row_stride + channel);
                        for tap in 0..if TAPS == 1 { columns.taps } else { 1 } {
                            let start = start.wrapping_add(tap * columns.dilation);
                            accumulate::<S, P, TAPS, STRIDE, PIXELS, CHECKED>(
                                simd, line, row, start, weights, &mut sums,
                            );
                            weights = weights.wrapping_add(TAPS * S::LANES);
                        }
                    }
                    sink.finish(simd, sums, line.first_row + first, lanes);
                }
            }
        },
    );
}

/// Adds `TAPS` taps of one row, whose first window begins at pixel `start`. That wraps where it lies in the padding.
#[inline(always)]
unsafe fn accumulate<
    S: Simd,
    P: Product,
    const TAPS: usize,
    const STRIDE: usize,
    const PIXELS: usize,
    const CHECKED: bool,
>(
    simd: S,
    line: &Line,
    row: *const i32,
    start: usize,
    packed: *const i32,
    sums: &mut [[S::I32; 1]; PIXELS],
) {
    let mut weights = [simd.splat_int(0); TAPS];
    for (tap, weights) in weights.iter_mut().enumerate() {
        // SAFETY: the caller vouches for `TAPS` vectors.
        *weights = unsafe { simd.read(packed.add(tap * S::LANES), S::LANES) };
    }
    let (stride, spacing) = if STRIDE == 0 { (1, line.columns.stride) } else { (STRIDE, 1) };
    let count = if CHECKED { line.channels.min(S::LANES) } else { S::LANES };
    let mut input = row.wrapping_add(start.wrapping_mul(line.channels));
    for place in 0..(PIXELS - 1) * stride + TAPS {
        if !CHECKED || start.wrapping_add(place * spacing) < line.columns.input {
            // SAFETY: the pixel lies within the row, and `count` channels are readable there.
            let lanes = unsafe { simd.read(input, count) };
            for (tap, &weights) in weights.iter().enumerate() {
                let from_window = place.wrapping_sub(tap);
                if from_window.is_multiple_of(stride) && from_window / stride < PIXELS {
                    let [sums] = &mut sums[from_window / stride];
                    *sums = P::accumulate::<S>(*sums, lanes, weights);
                }
            }
        }
        input = input.wrapping_add(spacing * line.channels);
    }
}
