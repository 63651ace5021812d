//! The micro-kernel for any window: a few neighbouring pixels by one vector of channels, a tap at a time.

use super::Depthwise;
use super::source::{Source, element_bytes};
use crate::linear::product::Product;
use crate::linear::sink::{Columns, Rows, Sink};
use crate::simd::{Simd, opaque};

const PIXELS: usize = 4;

/// Computes a band into a sink.
///
/// # Safety
/// The source has every row that the band's windows cover, the weights were packed by `plan` with one vector to a panel,
/// and the sink was made for the band.
#[inline(always)]
pub(super) unsafe fn convolve<S: Simd, P: Product, K: Sink>(
    simd: S,
    plan: &Depthwise,
    source: &Source,
    weights: &[i32],
    sink: &K,
) {
    simd.enter(
        #[inline(always)]
        || {
            let (source, sink, tiles) = (*source, *sink, source.columns.output / PIXELS);
            for output in source.outputs[0]..source.outputs[1] {
                // SAFETY: the tiles lie within this row of the band.
                unsafe {
                    for index in 0..tiles {
                        tile::<S, P, K, PIXELS>(simd, plan, &source, weights, &sink, [output, opaque(index * PIXELS)]);
                    }
                    for first in tiles * PIXELS..source.columns.output {
                        tile::<S, P, K, 1>(simd, plan, &source, weights, &sink, [output, opaque(first)]);
                    }
                }
            }
        },
    );
}

/// Computes all channels of `N` outputs in one row, from column `first` on.
///
/// # Safety
/// As for [`convolve`], and those outputs are the band's.
#[inline(always)]
unsafe fn tile<S: Simd, P: Product, K: Sink, const N: usize>(
    simd: S,
    plan: &Depthwise,
    source: &Source,
    weights: &[i32],
    sink: &K,
    [output, first]: [usize; 2],
) {
    let (columns, pixel_bytes) = (source.columns, plan.channels * element_bytes::<P>());
    let mut packed = weights.as_ptr();
    for channel in plan.panel_starts() {
        let lanes = Columns { first: opaque(channel), last: plan.channels.min(S::LANES) };
        // SAFETY: each panel has a vector of weights for each tier and column, and its channels exist. Pixels before a row
        // wrap around to lie past its end, and none of those is read.
        unsafe {
            let mut sums = [sink.start::<S, 1>(simd, lanes); N];
            for tier in 0..source.rows.taps.div_ceil(P::KIND.depth()) {
                let mut rows = [std::ptr::null(); 4];
                for row in 0..P::KIND.depth() {
                    // Rows past the window have zero weights.
                    let tap = (tier * P::KIND.depth() + row).min(source.rows.taps - 1);
                    rows[row] = source.row(output, tap).wrapping_add(lanes.first * element_bytes::<P>());
                }
                for tap in 0..columns.taps {
                    let weights = P::operand::<S>(simd.read(packed, S::LANES));
                    let mut pixel =
                        opaque((first * columns.stride + tap * columns.dilation).wrapping_sub(columns.before));
                    for [sum] in &mut sums {
                        let [input] = match pixel < columns.input {
                            true => source.gather::<S, P, 1>(
                                simd,
                                &rows[..P::KIND.depth()],
                                pixel * pixel_bytes,
                                lanes.last,
                            ),
                            false => [source.padding::<S, P>(simd)],
                        };
                        *sum = P::accumulate(simd, *sum, input, weights);
                        pixel = pixel.wrapping_add(columns.stride);
                    }
                    packed = packed.add(S::LANES);
                }
            }
            sink.finish(
                simd,
                sums,
                Rows { first: (output - source.outputs[0]) * columns.output + first, pitch: 1 },
                lanes,
            );
        }
    }
}
