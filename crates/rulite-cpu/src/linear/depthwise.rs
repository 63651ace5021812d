//! Depthwise convolution: each channel has a filter of its own.
//!
//! Floats are read where they are. Bytes are first gathered into *planes*: rows of lanes that each hold one channel of
//! two or four pixels, one above the other, so that a dot-product instruction takes that many taps at once. Moving down
//! a row shifts one new byte into each lane.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::depthwise_tile::{Line, convolve, vector_starts};
use super::layer::Band;
use super::product::{Pairs, Product, ProductKind, Quads, Single};
use super::sink::{AnySink, FloatSink, IntegerSink};
use super::{Filter, Geometry, IntegerStage, Operands, Stage, lanes};
use crate::isa::dispatch;
use crate::simd::{Ints, MAX_LANES, Simd};
use crate::{Isa, Sweep};

/// The planes of a strip of columns should stay in the L1 cache.
const STRIP_BYTES: usize = 20 << 10;

/// Everything that decides the packed bytes, but for the weights themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Depthwise {
    isa: Isa,
    lanes: usize,
    product: ProductKind,
    filter: Filter,
    channels: usize,
    taps: [usize; 2],
}

impl Depthwise {
    pub(super) fn new(isa: Isa, geometry: &Geometry, filter: Filter) -> Self {
        let product = match filter.signed_zero_point() {
            _ if filter.is_float() => ProductKind::Single,
            0 => ProductKind::for_bytes(isa),
            // Less their zero point, the weights need nine bits.
            _ => ProductKind::Pairs,
        };
        let taps = [geometry.rows.taps, geometry.columns.taps];
        Self { isa, lanes: lanes(isa), product, filter, channels: geometry.input_channels, taps }
    }

    fn planes(&self) -> usize {
        self.taps[0].div_ceil(self.product.depth())
    }

    /// The window's rows that a plane holds.
    fn plane_taps(&self, plane: usize) -> Range<usize> {
        plane * self.product.depth()..self.taps[0].min((plane + 1) * self.product.depth())
    }

    /// The packed lanes of one vector of channels.
    fn weight_stride(&self) -> usize {
        self.planes() * self.taps[1] * self.lanes
    }

    /// The packed lanes before the channels' sums.
    fn weight_lanes(&self) -> usize {
        self.channels.div_ceil(self.lanes) * self.weight_stride()
    }

    pub(super) fn packed_bytes(&self) -> usize {
        4 * (self.weight_lanes() + self.channels)
    }

    pub(super) fn pack(&self, filter: &[u8], packed: &mut [u8]) {
        let (weights, sums) =
            cast_slice_mut::<_, i32>(&mut packed[..self.packed_bytes()]).split_at_mut(self.weight_lanes());
        let bits = 8 * self.product.activation_bytes() as u32;
        weights.fill(0);
        for (first, weights) in vector_starts(self.channels, self.lanes).zip(weights.chunks_mut(self.weight_stride())) {
            let sums = &mut sums[first..self.channels.min(first + self.lanes)];
            sums.fill(0);
            for (index, lanes) in weights.chunks_mut(self.lanes).enumerate() {
                for row in self.plane_taps(index / self.taps[1]) {
                    let depth = (row * self.taps[1] + index % self.taps[1]) * self.filter.depth_stride;
                    for (channel, (lane, sum)) in (first..).zip(lanes.iter_mut().zip(sums.iter_mut())) {
                        let weight = self.filter.lane_at(filter, self.filter.start_of(channel) + depth)
                            - self.filter.signed_zero_point();
                        *lane = lane.unbounded_shl(bits) | weight & (u32::MAX >> (32 - bits)) as i32;
                        *sum = sum.wrapping_add(weight);
                    }
                }
            }
        }
    }

    /// The outputs in a strip: as many as fit, in whole tiles, and about as many in each strip.
    fn strip_width(&self, columns: Sweep) -> usize {
        let most = (STRIP_BYTES / (4 * self.planes() * self.channels) / columns.stride).max(16);
        columns.output.div_ceil(columns.output.div_ceil(most).max(1)).next_multiple_of(8)
    }

    fn plane_lanes(&self, columns: Sweep) -> usize {
        let pixels = columns.padded_span(0..self.strip_width(columns).min(columns.output)).len();
        pixels.saturating_mul(self.channels).saturating_add(2 * MAX_LANES) / MAX_LANES * MAX_LANES
    }

    /// The planes, and a row of zero points that stands in for the padding above and below.
    pub(super) fn scratch_bytes(&self, geometry: &Geometry) -> usize {
        if self.filter.is_float() {
            0
        } else {
            self.plane_lanes(geometry.columns).saturating_mul(4 * self.planes() + 1)
        }
    }

    /// # Safety
    /// As for [`Layer::compute`](super::Layer::compute).
    pub(super) unsafe fn compute(
        &self,
        geometry: &Geometry,
        band: &Band<'_>,
        operands: &Operands<'_>,
        sink: AnySink<'_>,
        scratch: &mut [u8],
    ) {
        let (weights, sums) =
            cast_slice::<_, i32>(&operands.weights[..self.packed_bytes()]).split_at(self.weight_lanes());
        let line = Line {
            input: std::ptr::null(),
            rows: 0,
            row_stride: 0,
            columns: geometry.columns,
            channels: self.channels,
            weights: weights.as_ptr(),
            weight_stride: self.weight_stride(),
            first_row: 0,
        };
        // SAFETY: the weights were packed for this product, and the caller vouches for the rest.
        dispatch!(self.isa, |simd| unsafe {
            match (sink, &operands.stage) {
                (AnySink::Integer(mut sink), Stage::Integer(stage)) => {
                    sink.weight_sums = sums;
                    self.integers(simd, geometry, band, (line, stage, &sink), scratch);
                }
                (AnySink::Float(sink), _) => self.floats(simd, geometry, band, line, &sink),
                _ => {}
            }
        });
    }

    #[inline(always)]
    unsafe fn floats<S: Simd>(&self, simd: S, geometry: &Geometry, band: &Band<'_>, line: Line, sink: &FloatSink<'_>) {
        let Geometry { rows, columns, .. } = *geometry;
        let row_lanes = columns.input * self.channels;
        for output in band.rows.clone() {
            let taps = rows.taps_inside(output);
            let first = if taps.is_empty() { 0 } else { rows.input_at(output, taps.start) - band.first_input_row };
            let line = Line {
                input: band.input.as_ptr().cast::<i32>().wrapping_add(first * row_lanes),
                rows: taps.len(),
                row_stride: rows.dilation * row_lanes,
                weights: line.weights.wrapping_add(taps.start * columns.taps * S::LANES),
                first_row: (output - band.rows.start) * columns.output,
                ..line
            };
            // SAFETY: the band's input has every row inside a window, and each such row has its weights.
            unsafe { convolve::<S, Single, _>(simd, &line, sink) };
        }
    }

    #[inline(always)]
    unsafe fn integers<S: Simd>(
        &self,
        simd: S,
        geometry: &Geometry,
        band: &Band<'_>,
        work: (Line, &IntegerStage<'_>, &IntegerSink<'_>),
        scratch: &mut [u8],
    ) {
        for first in (0..geometry.columns.output).step_by(self.strip_width(geometry.columns)) {
            let outputs = first..geometry.columns.output.min(first + self.strip_width(geometry.columns));
            // SAFETY: the caller's promise is each callee's.
            unsafe {
                if const { S::HAS_BYTE_DOT } && self.product == ProductKind::Quads {
                    self.strip::<S, Quads>(simd, geometry, band, outputs, work, scratch);
                } else {
                    self.strip::<S, Pairs>(simd, geometry, band, outputs, work, scratch);
                }
            }
        }
    }

    /// Computes some columns of the band, top to bottom.
    #[inline(always)]
    unsafe fn strip<S: Simd, P: Product>(
        &self,
        simd: S,
        geometry: &Geometry,
        band: &Band<'_>,
        outputs: Range<usize>,
        (line, stage, sink): (Line, &IntegerStage<'_>, &IntegerSink<'_>),
        scratch: &mut [u8],
    ) {
        let (Geometry { rows, columns, .. }, channels) = (*geometry, self.channels);
        let (padded, real) = (columns.padded_span(outputs.clone()), columns.span(outputs.clone()));
        let left = (real.start + columns.before).saturating_sub(padded.start).min(padded.len());
        let inside = left * channels..(left + real.len()) * channels;

        let plane_lanes = self.plane_lanes(columns);
        let (planes, zeros) = scratch.split_at_mut(4 * self.planes() * plane_lanes);
        let (planes, zeros) = (cast_slice_mut::<_, i32>(planes), &mut zeros[..inside.len()]);
        let zero = stage.unsigned_zero_point();
        zeros.fill(zero ^ stage.flip());
        for plane in planes.chunks_exact_mut(plane_lanes) {
            let padding =
                i32::from_le_bytes(if P::KIND == ProductKind::Quads { [zero; 4] } else { [zero, 0, zero, 0] });
            plane[..inside.start].fill(padding);
            plane[inside.end..padded.len() * channels].fill(padding);
        }
        let input_row = |padded_row: usize| match padded_row.checked_sub(rows.before).filter(|&row| row < rows.input) {
            Some(row) => {
                &band.input[((row - band.first_input_row) * columns.input + real.start) * channels..][..inside.len()]
            }
            None => &*zeros,
        };

        // Outputs this far apart share all but their last `advance` taps.
        let (period, advance) = (rows.dilation, rows.stride);
        let columns_here = Sweep { input: padded.len(), output: outputs.len(), before: 0, ..columns };
        for top in band.rows.clone().take(period) {
            for output in (top..band.rows.end).step_by(period) {
                for (index, plane) in planes.chunks_exact_mut(plane_lanes).enumerate() {
                    let taps = self.plane_taps(index);
                    let mut tap =
                        if output == top { taps.start } else { taps.end.saturating_sub(advance).max(taps.start) };
                    let row = |tap: usize| input_row(output * rows.stride + tap * rows.dilation);
                    while tap < taps.end {
                        if tap + 2 <= taps.end {
                            shift_in::<S, P, 2>(
                                simd,
                                &mut plane[inside.clone()],
                                [row(tap), row(tap + 1)],
                                stage.flip(),
                            );
                        } else {
                            shift_in::<S, P, 1>(simd, &mut plane[inside.clone()], [row(tap)], stage.flip());
                        }
                        tap += 2;
                    }
                }
                let first_row = (output - band.rows.start) * columns.output + outputs.start;
                let (input, rows) = (planes.as_ptr(), self.planes());
                let line = Line { input, rows, row_stride: plane_lanes, columns: columns_here, first_row, ..line };
                // SAFETY: each plane holds the strip's padded pixels and a vector more, and has its weights.
                unsafe { convolve::<S, P, _>(simd, &line, sink) };
            }
        }
    }
}

/// Shifts a byte of each of `rows`, made unsigned by `flip`, into each lane of the plane.
#[inline(always)]
fn shift_in<S: Simd, P: Product, const N: usize>(simd: S, plane: &mut [i32], rows: [&[u8]; N], flip: u8) {
    #[inline(always)]
    unsafe fn vector<S: Simd, P: Product, const N: usize>(
        simd: S,
        plane: *mut i32,
        rows: [&[u8]; N],
        at: usize,
        count: usize,
        flip: u8,
    ) {
        // SAFETY: the caller vouches for `count` elements from `at` on, in the plane and in each row.
        unsafe {
            let mut lanes = if N == P::KIND.depth() { simd.splat_int(0) } else { simd.read(plane.add(at), count) };
            for row in rows {
                let shifted = lanes.shift_left(simd.splat_int(8 * P::KIND.activation_bytes() as i32));
                lanes = (shifted | simd.read(row.as_ptr().add(at), count)) ^ simd.splat_int(flip.into());
            }
            simd.write(lanes, plane.add(at), count);
        }
    }
    let (len, rows) = (plane.len(), rows.map(|row| &row[..plane.len()]));
    let whole = len / S::LANES * S::LANES;
    // SAFETY: each vector ends at or before `len`, the length of the plane and of each row.
    unsafe {
        for at in (0..whole).step_by(S::LANES) {
            vector::<S, P, N>(simd, plane.as_mut_ptr(), rows, at, S::LANES, flip);
        }
        if whole < len {
            vector::<S, P, N>(simd, plane.as_mut_ptr(), rows, whole, len - whole, flip);
        }
    }
}
