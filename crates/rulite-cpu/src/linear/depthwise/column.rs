//! The micro-kernel for windows that are one pixel wide: one pixel by a few vectors of channels, down the window.
//!
//! Windows along time, and windows that cover their whole image, are restated as such.

use super::Depthwise;
use super::source::{Source, element_bytes};
use crate::linear::product::Product;
use crate::linear::sink::{Columns, Rows, Sink};
use crate::simd::{Simd, opaque};
use crate::sweep::Sweep;

/// Whether [`convolve`] handles windows that go across the image in this way.
pub(super) fn handles(columns: &Sweep) -> bool {
    columns.taps == 1 && !columns.is_padded()
}

/// Computes a band into a sink.
///
/// # Safety
/// [`handles`] holds. The source has every row that the band's windows cover, the weights were packed by `plan` for `P`
/// with one vector to a panel, and the sink was made for the band.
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
            let (columns, whole) = (source.columns, plan.channels / S::LANES);
            for output in source.outputs[0]..source.outputs[1] {
                for column in 0..columns.output {
                    let pixel = Pixel {
                        output,
                        at: column * columns.stride * plan.channels * element_bytes::<P>(),
                        row: (output - source.outputs[0]) * columns.output + column,
                    };
                    let mut panel = 0;
                    // SAFETY: the pixel is the band's. Tiles of several panels take only whole ones, which lie side by side.
                    unsafe {
                        while panel + 4 <= whole {
                            tile::<S, P, K, 4>(simd, plan, source, weights, sink, pixel, panel);
                            panel = opaque(panel + 4);
                        }
                        if panel + 2 <= whole {
                            tile::<S, P, K, 2>(simd, plan, source, weights, sink, pixel, panel);
                            panel += 2;
                        }
                        while panel < plan.panels {
                            tile::<S, P, K, 1>(simd, plan, source, weights, sink, pixel, panel);
                            panel = opaque(panel + 1);
                        }
                    }
                }
            }
        },
    );
}

#[derive(Clone, Copy)]
struct Pixel {
    /// Its row of the output.
    output: usize,
    /// The offset of its window in each row of input.
    at: usize,
    /// Its row in the sink.
    row: usize,
}

/// Computes `V` panels of one pixel, from `panel` on.
///
/// # Safety
/// As for [`convolve`], and the pixel is the band's. The panels exist and, if there are several, none has stepped back.
#[inline(always)]
unsafe fn tile<S: Simd, P: Product, K: Sink, const V: usize>(
    simd: S,
    plan: &Depthwise,
    source: &Source,
    weights: &[i32],
    sink: &K,
    pixel: Pixel,
    panel: usize,
) {
    let (depth, taps) = (P::KIND.depth(), source.rows.taps);
    let lanes =
        Columns { first: plan.panel_start(panel), last: if V > 1 { S::LANES } else { plan.channels.min(S::LANES) } };
    let at = pixel.at + lanes.first * element_bytes::<P>();
    let mut packed = weights.as_ptr().wrapping_add(panel * plan.panel_lanes);
    // SAFETY: each row is one of the window's or stands in for one, and has the panels' channels at `at`. Each panel has a
    // vector of weights for each tier.
    unsafe {
        let mut sums = sink.start::<S, V>(simd, lanes);
        let mut add = {
            #[inline(always)]
            |rows: [*const u8; 4]| {
                let inputs = source.gather_any::<S, P, V>(simd, &rows[..depth], at, lanes.last);
                for vector in 0..V {
                    let weights = P::operand::<S>(simd.read(packed.add(vector * plan.panel_lanes), S::LANES));
                    sums[vector] = P::accumulate(simd, sums[vector], inputs[vector], weights);
                }
                packed = packed.wrapping_add(S::LANES);
            }
        };
        let mut tap = 0;
        if let Some((mut row, step)) = source.even_rows(pixel.output) {
            while tap + depth <= taps {
                add([
                    row,
                    row.wrapping_add(step),
                    row.wrapping_add(step.wrapping_mul(2)),
                    row.wrapping_add(step.wrapping_mul(3)),
                ]);
                (tap, row) = (opaque(tap + depth), row.wrapping_add(step.wrapping_mul(depth)));
            }
        }
        while tap < taps {
            let mut rows = [std::ptr::null(); 4];
            for row in 0..depth {
                // Rows past the window have zero weights.
                rows[row] = source.row(pixel.output, (tap + row).min(taps - 1));
            }
            add(rows);
            tap = opaque(tap + depth);
        }
        sink.finish(simd, [sums], Rows { first: pixel.row, pitch: 1 }, lanes);
    }
}
