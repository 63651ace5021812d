//! A float layer with very few output channels, such as a mask's or an image's last.
//!
//! Lanes across the channels would stand idle, so they run along each row of the window, and are added up at the end.

use bytemuck::{cast_slice, cast_slice_mut};

use super::band::Band;
use super::filter::Filter;
use super::geometry::Geometry;
use super::operands::Operands;
use super::product::ProductKind;
use super::sink::{AnySink, Columns, FloatSink, Rows, Sink};
use super::staging::stage;
use crate::Isa;
use crate::isa::{dispatch, lanes};
use crate::simd::{Floats, Ints, MAX_LANES, Simd, opaque};

/// Adding up one sum's lanes takes about as long as this many multiply-adds.
const FOLDING_COST: usize = 12;

/// Everything that decides the packed bytes, but for the weights themselves.
///
/// They hold, for each vector along each of the window's rows, one vector of weights for each of the `slots`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Thin {
    isa: Isa,
    filter: Filter,
    channels: usize,
    /// The channels, made up to a number that divides the lanes.
    slots: usize,
    /// The window's rows, and the elements in each.
    window: [usize; 2],
}

impl Thin {
    /// `None` unless the layer is of the right kind, and would be faster than on tiles.
    pub(super) fn new(isa: Isa, geometry: &Geometry, filter: Filter) -> Option<Self> {
        let Geometry { rows, columns, input_channels, output_channels: channels, groups, .. } = *geometry;
        if !filter.is_float() || groups != 1 || columns.dilation != 1 || !(1..=4).contains(&channels) {
            return None;
        }
        let (slots, window) = (channels.next_power_of_two(), [rows.taps, columns.taps * input_channels]);
        let cost = (slots + 1) * window[0] * window[1].div_ceil(lanes(isa)) + slots * FOLDING_COST;
        (cost < geometry.depth()).then_some(Self { isa, filter, channels, slots, window })
    }

    pub(super) fn packed_bytes(&self) -> usize {
        4 * self.window[0] * self.window[1].next_multiple_of(lanes(self.isa)) * self.slots
    }

    pub(super) fn pack(&self, filter: &[u8], packed: &mut [u8]) {
        let (lanes, len) = (lanes(self.isa), self.window[1]);
        let (packed, vectors) = (cast_slice_mut::<_, i32>(&mut packed[..self.packed_bytes()]), len.div_ceil(lanes));
        for (index, weights) in packed.chunks_exact_mut(lanes).enumerate() {
            let (vector, channel) = (index / self.slots, index % self.slots);
            let (row, first) = (vector / vectors, vector % vectors * lanes);
            weights.fill(0);
            for (weight, at) in weights.iter_mut().zip(first..len).filter(|_| channel < self.channels) {
                let index = self.filter.start_of(channel) + (row * len + at) * self.filter.depth_stride;
                *weight = self.filter.lane_at(filter, index);
            }
        }
    }

    /// The padded copy of a band's input, if one is needed.
    pub(super) fn scratch_bytes(&self, geometry: &Geometry, rows: usize) -> usize {
        let rows = if geometry.is_padded() { geometry.rows.padded_span(0..rows).len() } else { 0 };
        rows.saturating_mul(4 * geometry.padded_width() * geometry.input_channels)
    }

    /// # Safety
    /// As for [`Layer::compute`](super::Layer::compute), and `sink` was made for the band.
    pub(super) unsafe fn compute(
        &self,
        geometry: &Geometry,
        band: &Band<'_>,
        operands: &Operands<'_>,
        sink: AnySink<'_>,
        scratch: &mut [u8],
    ) {
        let (Geometry { rows, columns, input_channels, .. }, sink) = (*geometry, sink.into_float());
        let row_len = geometry.padded_width() * input_channels;
        let input: &[f32] = cast_slice(if geometry.is_padded() {
            stage(self.isa, ProductKind::Single, geometry, band, &operands.stage, scratch);
            scratch
        } else {
            &band.input[4 * (band.rows.start * rows.stride - band.first_input_row) * row_len..]
                [..4 * rows.padded_span(band.rows.clone()).len() * row_len]
        });
        let windows = Windows {
            input: input.as_ptr(),
            size: [band.rows.len(), columns.output],
            steps: [rows.stride * row_len, columns.stride * input_channels],
            tap_step: rows.dilation * row_len,
        };
        let weights = cast_slice(&operands.weights[..self.packed_bytes()]);
        // SAFETY: `input` has the rows of all the band's windows, and the sink was made for the band.
        dispatch!(self.isa, |simd| unsafe {
            match self.slots {
                1 => self.convolve::<_, 1>(simd, windows, weights, sink),
                2 => self.convolve::<_, 2>(simd, windows, weights, sink),
                _ => self.convolve::<_, 4>(simd, windows, weights, sink),
            }
        });
    }

    /// Fills a square with the sums of a few pixels, and transposes it to add up all their lanes at once.
    ///
    /// # Safety
    /// The windows are readable, `self` packed the weights with `SLOTS` slots, and the sink has a row for each window.
    #[inline(always)]
    unsafe fn convolve<S: Simd, const SLOTS: usize>(
        &self,
        simd: S,
        windows: Windows,
        weights: &[f32],
        sink: FloatSink<'_>,
    ) {
        let (columns, [height, width]) = (Columns { first: 0, last: self.channels }, windows.size);
        let (mut square, mut row, mut column) = ([simd.splat_int(0); MAX_LANES], 0, 0);
        for first in (0..height * width).step_by(S::LANES / SLOTS) {
            let count = (S::LANES / SLOTS).min(height * width - first);
            for pixel in 0..count {
                let start = windows.input.wrapping_add(row * windows.steps[0] + column * windows.steps[1]);
                // SAFETY: it is the window of one of the band's pixels.
                let sums = unsafe { self.multiply::<S, SLOTS>(simd, start, windows.tap_step, weights) };
                square[pixel * SLOTS..][..SLOTS].copy_from_slice(&sums);
                (row, column) = if column + 1 < width { (row, column + 1) } else { (row + 1, 0) };
            }
            let (mut lanes, mut totals) = (square, [0.0; 2 * MAX_LANES]);
            simd.transpose(&mut lanes);
            let mut total = lanes[0].as_floats();
            for lane in 1..S::LANES {
                total = total + lanes[lane].as_floats();
            }
            simd.store(total, &mut totals);
            // SAFETY: the pixels are below `height * width`, so they are the band's, and the columns are the layer's.
            unsafe {
                let [bias] = sink.start(simd, columns);
                for pixel in 0..count {
                    let sums = simd.load(&totals[pixel * SLOTS..][..S::LANES]) + bias.as_floats();
                    sink.finish(simd, [[sums.as_ints()]], Rows { first: first + pixel, pitch: 1 }, columns);
                }
            }
        }
    }

    /// One window's products, summed lane by lane.
    ///
    /// # Safety
    /// The window's rows are readable from `start` on, and the weights were packed by `self`.
    #[inline(always)]
    unsafe fn multiply<S: Simd, const SLOTS: usize>(
        &self,
        simd: S,
        start: *const f32,
        tap_step: usize,
        weights: &[f32],
    ) -> [S::I32; SLOTS] {
        let ([rows, len], mut packed, mut sums) = (self.window, weights.as_ptr(), [simd.splat_int(0); SLOTS]);
        for row in 0..rows {
            let start = start.wrapping_add(row * tap_step);
            let mut add = {
                #[inline(always)]
                |at: usize, count: usize| {
                    // SAFETY: the elements lie within the row, and each of its vectors has weights for each slot.
                    unsafe {
                        let inputs = simd.read(start.add(at), count).as_floats();
                        for slot in 0..SLOTS {
                            let weights = simd.read(packed, S::LANES).as_floats();
                            sums[slot] = inputs.mul_add(weights, sums[slot].as_floats()).as_ints();
                            packed = packed.add(S::LANES);
                        }
                    }
                }
            };
            for vector in 0..len / S::LANES {
                add(opaque(vector * S::LANES), S::LANES);
            }
            if len % S::LANES > 0 {
                add(len - len % S::LANES, len % S::LANES);
            }
        }
        sums
    }
}

/// Where a band's windows lie. Pairs are height first, and distances are in elements.
#[derive(Clone, Copy)]
struct Windows {
    input: *const f32,
    size: [usize; 2],
    /// From one window to the next.
    steps: [usize; 2],
    /// From one of a window's rows to the next.
    tap_step: usize,
}
