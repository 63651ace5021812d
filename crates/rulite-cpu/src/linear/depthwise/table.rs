//! The micro-kernel for any window: a few pixels by a few vectors of channels, through a table of the taps' addresses.
//!
//! Windows that have padding under the same taps share a table, whose entries for those point into a row of zeros.

use super::Depthwise;
use super::source::{Source, element_bytes};
use crate::linear::product::{Product, ProductKind};
use crate::linear::sink::{Columns, Rows, Sink};
use crate::simd::{Simd, opaque};

/// The pixels that meet one panel after another span about this much of each row, which stays in L1 meanwhile.
const BLOCK_BYTES: usize = 4096;

/// Some consecutive pixels of the band, and what they read.
#[derive(Clone, Copy)]
struct Stretch<'a> {
    /// The address under each of the first pixel's taps. Tiers of four are made whole.
    table: &'a [*const u8],
    /// The bytes from one pixel's window to the next one's.
    step: usize,
    first: usize,
    count: usize,
}

/// Computes a band into a sink.
///
/// # Safety
/// The source has every row that the band's windows cover, `plan` packed the weights for `P` and this kernel, and the sink
/// was made for the band. `table` has the plan's length.
#[inline(always)]
pub(super) unsafe fn convolve<S: Simd, P: Product, K: Sink>(
    simd: S,
    plan: &Depthwise,
    source: &Source,
    (weights, table): (&[i32], &mut [*const u8]),
    sink: &K,
) {
    let (Source { rows, columns, outputs: [top, bottom], .. }, pixel_bytes) =
        (*source, plan.channels * element_bytes::<P>());
    let (rows_inside, columns_inside) = (rows.places_inside(), columns.places_inside());
    let most = (BLOCK_BYTES / pixel_bytes).next_multiple_of(4).max(16);
    let (mut row, mut column) = (top, 0);
    while row < bottom {
        let across = source.point_at_taps([row, column], pixel_bytes, table);
        // An image of one column, as along time, is taken downward.
        let (count, step) = match columns.output == 1 && columns_inside.contains(&0) && rows_inside.contains(&row) {
            true => (rows_inside.end.min(bottom) - row, rows.stride.wrapping_mul(columns.input * pixel_bytes)),
            false => (across, columns.stride.wrapping_mul(pixel_bytes)),
        };
        let stretch = Stretch { table, step, first: (row - top) * columns.output + column, count: count.min(most) };
        simd.enter(
            #[inline(always)]
            // SAFETY: the stretch's pixels are the band's, and have padding under the same taps as the first.
            || unsafe { panels::<S, P, K>(simd, plan, source, weights, sink, stretch) },
        );
        (row, column) = match columns.output {
            1 => (row + stretch.count, 0),
            width if column + stretch.count < width => (row, column + stretch.count),
            _ => (row + 1, 0),
        };
    }
}

/// # Safety
/// As for [`convolve`]. Each pixel's channels are readable at each of its taps.
#[inline(always)]
unsafe fn panels<S: Simd, P: Product, K: Sink>(
    simd: S,
    plan: &Depthwise,
    source: &Source,
    weights: &[i32],
    sink: &K,
    stretch: Stretch<'_>,
) {
    let (whole, mut panel) = (plan.channels / S::LANES, 0);
    let is_float = const { matches!(P::KIND, ProductKind::Single) };
    // SAFETY: tiles of several panels take only whole ones.
    unsafe {
        while panel < plan.panels {
            panel = opaque(
                panel
                    + match whole.saturating_sub(panel) {
                        4.. if !is_float || stretch.count < 2 => {
                            tiles::<S, P, K, 1, 4>(simd, plan, source, weights, sink, stretch, panel)
                        }
                        4.. => tiles::<S, P, K, 2, 4>(simd, plan, source, weights, sink, stretch, panel),
                        2.. if is_float => tiles::<S, P, K, 4, 2>(simd, plan, source, weights, sink, stretch, panel),
                        2.. => tiles::<S, P, K, 2, 2>(simd, plan, source, weights, sink, stretch, panel),
                        _ => tiles::<S, P, K, 4, 1>(simd, plan, source, weights, sink, stretch, panel),
                    },
            );
        }
    }
}

/// Computes `V` panels from `panel` on, `N` pixels at a time, and returns `V`.
///
/// # Safety
/// As for [`panels`]. The panels exist and, if there are several, none has stepped back.
#[inline(always)]
unsafe fn tiles<S: Simd, P: Product, K: Sink, const N: usize, const V: usize>(
    simd: S,
    plan: &Depthwise,
    source: &Source,
    weights: &[i32],
    sink: &K,
    stretch: Stretch<'_>,
    panel: usize,
) -> usize {
    let lanes =
        Columns { first: plan.panel_start(panel), last: if V > 1 { S::LANES } else { plan.channels.min(S::LANES) } };
    let (source, sink, weights) =
        (*source, *sink, (weights.as_ptr().wrapping_add(panel * plan.panel_lanes), plan.panel_lanes));
    // SAFETY: the tiles together have just the stretch's pixels.
    unsafe {
        let (start, mut done) = (sink.start::<S, V>(simd, lanes), 0);
        while done + N <= stretch.count {
            let sums = tile::<S, P, N, V>(simd, &source, weights, stretch, (done, lanes), start);
            sink.finish(simd, sums, Rows { first: stretch.first + done, pitch: 1 }, lanes);
            done = opaque(done + N);
        }
        while N > 1 && done < stretch.count {
            let sums = tile::<S, P, 1, V>(simd, &source, weights, stretch, (done, lanes), start);
            sink.finish(simd, sums, Rows { first: stretch.first + done, pitch: 1 }, lanes);
            done = opaque(done + 1);
        }
    }
    V
}

/// The sums of `N` of the stretch's pixels. The weights come as their start and the lanes from one panel to the next.
///
/// # Safety
/// Those pixels' channels are readable at each tap, and each of `V` panels has a vector of weights for each tier.
#[inline(always)]
unsafe fn tile<S: Simd, P: Product, const N: usize, const V: usize>(
    simd: S,
    source: &Source,
    (weights, panel_lanes): (*const i32, usize),
    stretch: Stretch<'_>,
    (first, lanes): (usize, Columns),
    start: [S::I32; V],
) -> [[S::I32; V]; N] {
    let (depth, mut sums, mut offsets) = (P::KIND.depth(), [start; N], [0; N]);
    for pixel in 0..N {
        offsets[pixel] = (first + pixel) * stretch.step + lanes.first * element_bytes::<P>();
    }
    let mut add = {
        #[inline(always)]
        |tier: usize, taps: &[*const u8]| {
            let mut factors = start;
            // SAFETY: the tier is one of the panels', and the pixels are the caller's.
            unsafe {
                for vector in 0..V {
                    factors[vector] =
                        P::operand::<S>(simd.read(weights.add(vector * panel_lanes + tier * S::LANES), S::LANES));
                }
                for pixel in 0..N {
                    let inputs = source.gather_any::<S, P, V>(simd, taps, offsets[pixel], lanes.last);
                    for vector in 0..V {
                        sums[pixel][vector] = P::accumulate(simd, sums[pixel][vector], inputs[vector], factors[vector]);
                    }
                }
            }
        }
    };
    let whole = stretch.table.len() / depth;
    for tier in 0..whole {
        add(tier, &stretch.table[tier * depth..][..depth]);
    }
    if let (2, [last]) = (depth, &stretch.table[whole * depth..]) {
        add(whole, &[*last]);
    }
    sums
}
