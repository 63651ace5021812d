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
use crate::reduce::fold::LANE_INDICES;
use crate::simd::{Floats, Ints, MAX_LANES, Simd, opaque};

/// Adding up one sum's lanes takes about as long as this many multiply-adds.
const FOLDING_COST: usize = 4;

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

    /// Takes as many pixels abreast as make a vector of sums, and adds up all their lanes at once.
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
        let (columns, [height, width]) =
            (Columns { first: 0, last: if SLOTS < 4 { SLOTS } else { self.channels } }, windows.size);
        // SAFETY: the columns are the layer's.
        let [bias] = unsafe { sink.start(simd, columns) };
        let slots = simd.load(&LANE_INDICES).round_in_range() & simd.splat_int(SLOTS as i32 - 1);
        let (bias, abreast) = (simd.permute(bias, slots).as_floats(), S::LANES / SLOTS);
        for row in 0..height {
            for column in (0..width.div_ceil(abreast)).map(|group| group * abreast) {
                let (count, mut starts) = (abreast.min(width - column), [windows.input; MAX_LANES]);
                for pixel in 0..abreast {
                    // Spare pixels repeat the last.
                    let offset = row * windows.steps[0] + (column + pixel.min(count - 1)) * windows.steps[1];
                    starts[pixel] = windows.input.wrapping_add(offset);
                }
                // SAFETY: the windows and the rows are those of the band's pixels.
                unsafe {
                    let totals =
                        simd.sum_each(&self.multiply::<S, SLOTS>(simd, &starts, windows.tap_step, weights)) + bias;
                    let first = row * width + column;
                    if let Some(flat) = sink.side_by_side(first, self.channels).filter(|_| self.channels == SLOTS) {
                        let all = Columns { first: 0, last: count * SLOTS };
                        flat.finish(simd, [[totals.as_ints()]], Rows { first: 0, pitch: 1 }, all);
                        continue;
                    }
                    for pixel in 0..count {
                        let sums = simd.permute(totals.as_ints(), slots + simd.splat_int((pixel * SLOTS) as i32));
                        sink.finish(simd, [[sums]], Rows { first: first + pixel, pitch: 1 }, columns);
                    }
                }
            }
        }
    }

    /// The products of `LANES / SLOTS` windows with each slot, summed lane by lane.
    ///
    /// # Safety
    /// Each window's rows are readable from its start on, and the weights were packed by `self`.
    #[inline(always)]
    unsafe fn multiply<S: Simd, const SLOTS: usize>(
        &self,
        simd: S,
        starts: &[*const f32; MAX_LANES],
        tap_step: usize,
        weights: &[f32],
    ) -> [S::F32; MAX_LANES] {
        let ([rows, len], mut packed, mut sums) = (self.window, weights.as_ptr(), [simd.splat(0.0); MAX_LANES]);
        let mut add = {
            #[inline(always)]
            |at: usize, count: usize| {
                // SAFETY: the elements lie within a row, and each of its vectors has weights for each slot.
                unsafe {
                    for pixel in 0..S::LANES / SLOTS {
                        let inputs = simd.read(starts[pixel].add(at), count).as_floats();
                        for slot in 0..SLOTS {
                            let weights = simd.read(packed.add(slot * S::LANES), S::LANES).as_floats();
                            sums[pixel * SLOTS + slot] = inputs.mul_add(weights, sums[pixel * SLOTS + slot]);
                        }
                    }
                    packed = packed.add(SLOTS * S::LANES);
                }
            }
        };
        for row in 0..rows {
            for vector in 0..len / S::LANES {
                add(opaque(row * tap_step + vector * S::LANES), S::LANES);
            }
            if len % S::LANES > 0 {
                add(opaque(row * tap_step + len - len % S::LANES), len % S::LANES);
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
