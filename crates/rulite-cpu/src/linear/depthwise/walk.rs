//! The micro-kernel for 3x3, 5x5 and float 7x7 windows. It walks along rows with one panel, whose weights stay in
//! registers as far as they fit. Each column of input is loaded once, and added to every window that is open over it.

use std::marker::PhantomData;

use super::Depthwise;
use super::source::{Source, element_bytes};
use crate::linear::geometry::Geometry;
use crate::linear::product::{Product, ProductKind};
use crate::linear::sink::{Columns, Rows, Sink};
use crate::simd::{Ints, Simd, opaque, unrolled};

/// The portable instruction set does without these kernels, which take long to compile.
pub(super) const fn is_compiled<S: Simd>() -> bool {
    S::LANES * S::REGISTERS >= 128 || S::IS_VIRTUAL
}

/// Whether fewer channels than lanes are left to the other kernel. They are common only for bytes in long vectors.
pub(super) const fn needs_whole_vectors(product: ProductKind, lanes: usize) -> bool {
    matches!(product, ProductKind::Single) || lanes < 8
}

/// Whether [`convolve`] handles this window.
pub(super) fn handles(&Geometry { rows, columns, .. }: &Geometry, product: ProductKind) -> bool {
    let steps_evenly = columns.stride == 1 || (columns.stride, columns.dilation) == (2, 1);
    match (rows.taps, columns.taps) {
        // A walk must be long enough to repay its start.
        _ if columns.output <= 1 || (columns.dilation > 1 && columns.output < 6 * columns.dilation) => false,
        (3, 3) | (5, 5) => steps_evenly,
        (7, 7) => columns.stride == 1 && product == ProductKind::Single,
        _ => false,
    }
}

/// Computes a band into a sink.
///
/// # Safety
/// [`handles`] holds, and there is a whole vector of channels if it [is needed](needs_whole_vectors). The source has every
/// row that the band's windows cover, the weights were packed by `plan` with `V` vectors to a panel, and the sink was
/// made for the band.
#[inline(always)]
pub(super) unsafe fn convolve<S: Simd, P: Product, K: Sink, const V: usize>(
    simd: S,
    plan: &Depthwise,
    source: &Source,
    weights: &[i32],
    sink: &K,
) {
    // SAFETY: the constants match each window that `handles` admits.
    unsafe {
        match (source.columns.taps, source.columns.stride) {
            (3, 1) => band::<S, P, K, V, 3, 1>(simd, plan, source, weights, sink),
            (3, _) => band::<S, P, K, V, 3, 2>(simd, plan, source, weights, sink),
            (7, _) if const { V == 1 && matches!(P::KIND, ProductKind::Single) } => {
                band::<S, P, K, V, 7, 1>(simd, plan, source, weights, sink)
            }
            (_, 1) => band::<S, P, K, V, 5, 1>(simd, plan, source, weights, sink),
            _ => band::<S, P, K, V, 5, 2>(simd, plan, source, weights, sink),
        }
    }
}

/// # Safety
/// As for [`convolve`], and the window is `TAPS` square and moves across by `STRIDE`.
#[inline(always)]
unsafe fn band<S: Simd, P: Product, K: Sink, const V: usize, const TAPS: usize, const STRIDE: usize>(
    simd: S,
    plan: &Depthwise,
    source: &Source,
    weights: &[i32],
    sink: &K,
) {
    simd.enter(
        #[inline(always)]
        || {
            let (source, sink, pixel_bytes) = (*source, *sink, plan.channels * element_bytes::<P>());
            let (columns, pitch) = (source.columns, source.columns.dilation);
            // With dilation, outputs that far apart share their inputs: each such set is a row of its own.
            let (shortest, longer) = (columns.output / pitch, columns.output % pitch);
            let count =
                if V > 1 || needs_whole_vectors(P::KIND, S::LANES) { S::LANES } else { plan.channels.min(S::LANES) };
            for (panel, channel) in plan.panel_starts().enumerate() {
                let lanes = Columns { first: opaque(channel), last: count };
                // SAFETY: a panel has `V` vectors of weights for each tier and column. Its channels exist in the source's rows
                // and in the sink, and the sets together have just the row's outputs.
                unsafe {
                    let start = sink.start::<S, V>(simd, lanes);
                    let mut taps = [[start; TAPS]; TAPS];
                    let mut packed = weights.as_ptr().add(panel * plan.panel_lanes);
                    for tier in 0..TAPS.div_ceil(P::KIND.depth()) {
                        for tap in 0..TAPS {
                            for vector in 0..V {
                                taps[tier][tap][vector] = P::operand::<S>(simd.read(packed, S::LANES));
                                // Seen as one copy, they all stay in memory: best only where few would fit in registers.
                                packed =
                                    packed.add(if TAPS * TAPS < S::REGISTERS { opaque(S::LANES) } else { S::LANES });
                            }
                        }
                    }
                    for output in source.outputs[0]..source.outputs[1] {
                        let (output, mut rows) = (opaque(output), [std::ptr::null(); TAPS]);
                        for tap in 0..TAPS {
                            rows[tap] = source.row(output, tap).wrapping_add(lanes.first * element_bytes::<P>());
                        }
                        for set in 0..pitch.min(columns.output) {
                            let set = opaque(set);
                            let mut windows = Windows::<S, P, V, TAPS, STRIDE> {
                                source: &source,
                                weights: &taps,
                                start,
                                open: [start; TAPS],
                                rows,
                                count,
                                at: set.wrapping_sub(columns.before).wrapping_mul(pixel_bytes),
                                step: pitch * pixel_bytes,
                                end: columns.input * pixel_bytes,
                                product: PhantomData,
                            };
                            let outputs = Rows { first: (output - source.outputs[0]) * columns.output + set, pitch };
                            windows.emit(simd, &sink, shortest + usize::from(set < longer), outputs, lanes);
                        }
                    }
                }
            }
        },
    );
}

/// The windows that are open at one place in a row.
struct Windows<'a, S: Simd, P, const V: usize, const TAPS: usize, const STRIDE: usize> {
    source: &'a Source,
    /// For each tier of rows, and each column.
    weights: &'a [[[S::I32; V]; TAPS]; TAPS],
    start: [S::I32; V],
    /// The sums of the open windows, the oldest first.
    open: [[S::I32; V]; TAPS],
    rows: [*const u8; TAPS],
    /// The channels in a vector.
    count: usize,
    /// The next pixel's offset in each row. In the padding it is at least `end`, having wrapped if it lies before the row.
    at: usize,
    step: usize,
    end: usize,
    product: PhantomData<P>,
}

impl<S: Simd, P: Product, const V: usize, const TAPS: usize, const STRIDE: usize> Windows<'_, S, P, V, TAPS, STRIDE> {
    /// Walks over `count` outputs. They leave in fours of vectors where that fills one vector of bytes.
    ///
    /// # Safety
    /// As for [`take`](Self::take), and those outputs and `lanes` lie within the sink's.
    #[inline(always)]
    unsafe fn emit<K: Sink>(&mut self, simd: S, sink: &K, mut count: usize, mut outputs: Rows, lanes: Columns) {
        // SAFETY: the rows stay the same, and the sink gets `count` outputs in all.
        unsafe {
            self.take(simd, 0);
            if TAPS - STRIDE > 1 {
                self.take(simd, 1);
            }
            if TAPS - STRIDE > 2 {
                self.take(simd, 2);
            }
            if TAPS - STRIDE > 3 {
                self.take(simd, 3);
            }
            if const { TAPS - STRIDE > 5 } {
                self.take(simd, 4);
                self.take(simd, 5);
            }
            let is_bytes = const { !matches!(P::KIND, ProductKind::Single) };
            while is_bytes && const { V == 1 && TAPS == 3 } && count >= 4 {
                sink.finish(simd, [self.next(simd), self.next(simd), self.next(simd), self.next(simd)], outputs, lanes);
                (count, outputs.first) = (count - 4, opaque(outputs.first + 4 * outputs.pitch));
            }
            while is_bytes && const { V < 4 && (V == 2 || TAPS == 5) } && count >= 2 {
                sink.finish(simd, [self.next(simd), self.next(simd)], outputs, lanes);
                (count, outputs.first) = (count - 2, opaque(outputs.first + 2 * outputs.pitch));
            }
            for _ in 0..count {
                sink.finish(simd, [self.next(simd)], outputs, lanes);
                outputs.first = opaque(outputs.first + outputs.pitch);
            }
        }
    }

    /// Completes the oldest window.
    ///
    /// # Safety
    /// As for [`take`](Self::take).
    #[inline(always)]
    unsafe fn next(&mut self, simd: S) -> [S::I32; V] {
        // SAFETY: the rows stay the same.
        unsafe {
            if STRIDE == 2 {
                self.take(simd, TAPS - 2);
            }
            self.take(simd, TAPS - 1);
        }
        let done = self.open[0];
        for window in 0..TAPS {
            self.open[window] = if (window + 1) * STRIDE < TAPS { self.open[window + 1] } else { self.start };
        }
        done
    }

    /// Adds the next column, which lies under this `tap` of the oldest window, to all that are open over it.
    ///
    /// # Safety
    /// In each of `rows`, the panel's channels are readable at every pixel's offset below `end`.
    #[inline(always)]
    unsafe fn take(&mut self, simd: S, tap: usize) {
        let (depth, is_inside) = (P::KIND.depth(), self.at < self.end);
        if const { matches!(P::KIND, ProductKind::Single) } {
            // Zeros add nothing, and one row at a time leaves more registers to the weights.
            if is_inside {
                for tier in 0..TAPS {
                    // SAFETY: `at` is a pixel's offset below `end`.
                    let inputs =
                        unsafe { self.source.gather::<S, P, V>(simd, &self.rows[tier..=tier], self.at, self.count) };
                    self.add(simd, inputs, tier, tap);
                }
            }
        } else {
            let mut inputs = [[self.source.padding::<S, P>(simd); V]; TAPS];
            if is_inside {
                // Only when unrolled from the start does each tier have a constant count of rows.
                unrolled::<3>(
                    #[inline(always)]
                    |tier| {
                        if tier * depth < TAPS {
                            let rows = &self.rows[tier * depth..TAPS.min((tier + 1) * depth)];
                            // SAFETY: `at` is a pixel's offset below `end`.
                            inputs[tier] = unsafe { self.source.gather::<S, P, V>(simd, rows, self.at, self.count) };
                        }
                    },
                );
            }
            for tier in 0..TAPS.div_ceil(depth) {
                self.add(simd, inputs[tier], tier, tap);
            }
        }
        self.at = opaque(self.at.wrapping_add(self.step));
    }

    #[inline(always)]
    fn add(&mut self, simd: S, inputs: [S::I32; V], tier: usize, tap: usize) {
        for window in 0..tap / STRIDE + 1 {
            for vector in 0..V {
                let weights = self.weights[tier][tap - window * STRIDE][vector];
                let sums = &mut self.open[window][vector];
                *sums = match P::KIND {
                    // The last tier has just one row.
                    ProductKind::Pairs if tier == TAPS / 2 => sums.add_dot_firsts(inputs[vector], weights),
                    _ => P::accumulate(simd, *sums, inputs[vector], weights),
                };
            }
        }
    }
}
