//! Which outputs Winograd's method may compute.
//!
//! A direct sum errs in proportion to its own terms. The method's error goes with the whole patch of 6×6 pixels, so it
//! drowns a window that is much fainter than its neighbours: one beside a hot pixel, or one of zeros. An output is
//! therefore *trusted* only if its window's *mass*, a low estimate of the sum of its terms' magnitudes, is at least the
//! patch's *noise*, the root of a sum of squares. The error is then about 1e-6 of the terms. NaN is never trusted.
//!
//! What the estimates need to know of the filter is in its [`Survey`], which is packed after the weights.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{SIDE, SPAN};
use crate::Isa;
use crate::isa::dispatch;
use crate::linear::band::Band;
use crate::linear::filter::Filter;
use crate::linear::geometry::Geometry;
use crate::simd::{Floats, Simd};

const TAPS: usize = 9;

/// With fewer input channels, the transforms are never repaid.
const LEAST_INPUTS: usize = 4;

/// No tap counts for more, so a trusted window has nine terms or more that matter: their weights cannot all be small.
const MOST_SHARE: f32 = 1.0 / 3.0;

/// Below this mean share, hardly any window would be trusted.
const LEAST_SHARE: f32 = 0.1;

/// Where more of a channel's weights are zero, all of a window's terms may be.
const MOST_ZEROS: f32 = 0.125;

/// Terms of one sign add up rather than cancel, and their errors with them. But they also make the mass a sure bound.
const COHERENT_NOISE: f32 = 0.25;

/// Channels with smaller weights are dead. Larger ones could overflow in the transforms.
const WEIGHTS: Range<f32> = 1e-30..1e15;

/// The output channels from which the input channels' importance is told.
const SAMPLED_CHANNELS: usize = 32;

/// A patch of this few trusted outputs is cheaper to compute directly.
const LEAST_TRUSTED: u32 = 6;

/// A bit for each of a patch's outputs, row by row.
pub(super) type Outputs = u16;

/// How to survey a filter. The result is a share for each tap, the coherence, and an importance for each input channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::linear) struct Survey {
    isa: Isa,
    filter: Filter,
    inputs: usize,
    outputs: usize,
}

/// What a [`Survey`] found.
#[derive(Clone, Copy)]
pub(super) struct Findings<'a> {
    /// For each tap, the least that any output channel's weights average there, over their root mean square.
    shares: [f32; TAPS],
    /// The same for the most that they average with their signs.
    coherence: f32,
    /// How large each input channel's weights are.
    importance: &'a [f32],
}

impl Survey {
    /// `None` unless the layer is of the method's kind. The image's size has no say, so that a resize packs nothing.
    pub(in crate::linear) fn new(isa: Isa, geometry: &Geometry, filter: Filter) -> Option<Self> {
        let Geometry { rows, columns, input_channels: inputs, output_channels: outputs, groups, .. } = *geometry;
        let is_plain = [rows, columns].iter().all(|sweep| (sweep.taps, sweep.stride, sweep.dilation) == (3, 1, 1));
        (is_plain && groups == 1 && inputs >= LEAST_INPUTS && filter.is_float() && filter.depth_stride == 1)
            .then_some(Self { isa, filter, inputs, outputs })
    }

    pub(in crate::linear) fn bytes(&self) -> usize {
        4 * (TAPS + 1 + self.inputs)
    }

    pub(in crate::linear) fn write(&self, filter: &[u8], findings: &mut [u8]) {
        let (summary, importance) = cast_slice_mut(&mut findings[..self.bytes()]).split_at_mut(TAPS + 1);
        dispatch!(self.isa, |simd| {
            self.weigh_inputs(simd, filter, importance);
            summary.copy_from_slice(&self.summarize(simd, filter, importance).unwrap_or_default());
        });
        importance.iter_mut().for_each(|reciprocal| *reciprocal = reciprocal.recip());
    }

    /// `None` if the filter does not suit the method at all.
    pub(super) fn read<'a>(&self, findings: &'a [u8]) -> Option<Findings<'a>> {
        let (&[shares @ .., coherence], importance) =
            cast_slice(&findings[..self.bytes()]).split_first_chunk::<{ TAPS + 1 }>()?;
        (shares.iter().sum::<f32>() >= LEAST_SHARE * TAPS as f32).then_some(Findings { shares, coherence, importance })
    }

    /// One vector of an output channel's weights at a tap, from input channel `first` on.
    #[inline(always)]
    fn weights<S: Simd>(&self, simd: S, filter: &[u8], [channel, tap, first]: [usize; 3]) -> S::F32 {
        let (start, size) = (self.filter.start_of(channel) + tap * self.inputs, self.filter.dtype.size().unwrap_or(1));
        self.filter.load_floats(simd, &filter[(start + first) * size..(start + self.inputs) * size])
    }

    /// The mean magnitude of an output channel's weights.
    #[inline(always)]
    fn magnitude<S: Simd>(&self, simd: S, filter: &[u8], channel: usize) -> f32 {
        let mut sums = [simd.splat(0.0); TAPS];
        for first in (0..self.inputs).step_by(S::LANES) {
            for tap in 0..TAPS {
                sums[tap] = sums[tap] + self.weights(simd, filter, [channel, tap, first]).abs();
            }
        }
        for tap in 1..TAPS {
            sums[0] = sums[0] + sums[tap];
        }
        sums[0].sum() / (TAPS * self.inputs) as f32
    }

    /// Writes one over each input channel's importance.
    #[inline(always)]
    fn weigh_inputs<S: Simd>(&self, simd: S, filter: &[u8], importance: &mut [f32]) {
        importance.fill(0.0);
        for channel in (0..self.outputs).step_by(self.outputs.div_ceil(SAMPLED_CHANNELS).max(1)) {
            let magnitude = self.magnitude(simd, filter, channel);
            let factor = simd.splat(if WEIGHTS.contains(&magnitude) { magnitude.recip() } else { 0.0 });
            for (index, sums) in importance.chunks_mut(S::LANES).enumerate() {
                let mut sum = simd.load(sums);
                for tap in 0..TAPS {
                    sum = self.weights(simd, filter, [channel, tap, index * S::LANES]).abs().mul_add(factor, sum);
                }
                simd.store(sum, sums);
            }
        }
        let mean = importance.iter().sum::<f32>() / self.inputs as f32;
        importance.iter_mut().for_each(|sum| *sum = (*sum / mean).max(1e-3).recip());
    }

    /// The shares and the coherence, of weights that are evened out by `factors` for their input channels.
    #[inline(always)]
    fn summarize<S: Simd>(&self, simd: S, filter: &[u8], factors: &[f32]) -> Option<[f32; TAPS + 1]> {
        let (mut summary, inputs) = ([MOST_SHARE; TAPS + 1], self.inputs as f32);
        summary[TAPS] = 0.0;
        let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
        for channel in 0..self.outputs {
            let magnitude = self.magnitude(simd, filter, channel);
            if magnitude < WEIGHTS.start {
                continue;
            }
            WEIGHTS.contains(&magnitude).then_some(())?;
            let (scale, mut sums) = (simd.splat(magnitude.recip()), [[0.0; 2]; TAPS]);
            let (mut squares, mut nonzero) = (zero, zero);
            for tap in 0..TAPS {
                let (mut sizes, mut signed) = (zero, zero);
                for (index, factors) in factors.chunks(S::LANES).enumerate() {
                    let weights =
                        self.weights(simd, filter, [channel, tap, index * S::LANES]) * scale * simd.load(factors);
                    (sizes, signed, squares) =
                        (sizes + weights.abs(), signed + weights, weights.mul_add(weights, squares));
                    nonzero = nonzero + S::F32::select(simd.splat(1e-4).less_than(weights.abs()), one, zero);
                }
                sums[tap] = [sizes.sum(), signed.sum().abs()];
            }
            (nonzero.sum() >= (1.0 - MOST_ZEROS) * TAPS as f32 * inputs).then_some(())?;
            let typical = (squares.sum() / (TAPS as f32 * inputs)).sqrt() * inputs;
            for (tap, [size, signed]) in sums.into_iter().enumerate() {
                (summary[tap], summary[TAPS]) = (summary[tap].min(size / typical), summary[TAPS].max(signed / typical));
            }
        }
        Some(summary)
    }
}

/// The floats that [`Findings::judge`] works in, for this many rows of patches and patches in a row.
pub(super) fn working_len([down, across]: [usize; 2]) -> usize {
    (2 * (SIDE * down + 2) + 1).saturating_mul(SIDE * across + 2)
}

impl Findings<'_> {
    /// Marks, for each of a band's patches, the outputs that are trusted. There are `across` patches in a row.
    #[inline(always)]
    pub(super) fn judge<S: Simd>(
        &self,
        simd: S,
        geometry: &Geometry,
        band: &Band<'_>,
        across: usize,
        working: &mut [f32],
        trusted: &mut [Outputs],
    ) {
        let (pitch, height) = (SIDE * across + 2, trusted.len() / across * SIDE + 2);
        let (sizes, rest) = working.split_at_mut(pitch * height);
        let (energies, line) = rest.split_at_mut(pitch * height);
        let line = &mut line[..pitch];
        self.measure(simd, geometry, band, pitch, [sizes, energies]);

        for (patch_row, trusted) in trusted.chunks_exact_mut(across).enumerate() {
            let (top, energies) = (patch_row * SIDE, &mut energies[patch_row * SIDE * pitch..][..SPAN * pitch]);
            // The next patches do not need this row, so it can hold the columns' sums.
            let (columns, below) = energies.split_at_mut(pitch);
            for row in below.chunks_exact(pitch) {
                columns.iter_mut().zip(row).for_each(|(sum, energy)| *sum += energy);
            }
            trusted.fill(0);
            for row in 0..SIDE.min(band.rows.len() - top) {
                line.fill(0.0);
                for (tap, share) in self.shares.into_iter().enumerate() {
                    let sizes = &sizes[(top + row + tap / 3) * pitch + tap % 3..][..pitch - 2];
                    line.iter_mut().zip(sizes).for_each(|(mass, size)| *mass += share * size);
                }
                for (patch, (trusted, masses)) in trusted.iter_mut().zip(line.as_chunks::<SIDE>().0).enumerate() {
                    let energy: f32 = columns[patch * SIDE..][..SPAN].iter().sum();
                    for column in 0..SIDE.min(geometry.columns.output - patch * SIDE) {
                        let holds = masses[column] * masses[column] >= energy && energy < f32::INFINITY;
                        *trusted |= Outputs::from(holds) << (row * SIDE + column);
                    }
                }
            }
            for (patch, trusted) in trusted.iter_mut().enumerate() {
                let outputs = SIDE.min(band.rows.len() - top) * SIDE.min(geometry.columns.output - patch * SIDE);
                if trusted.count_ones() < LEAST_TRUSTED.min(outputs as u32) {
                    *trusted = 0;
                }
            }
        }
    }

    /// Gives each pixel of the band's padded input its size, and its part in the square of a patch's noise.
    #[inline(always)]
    fn measure<S: Simd>(
        &self,
        simd: S,
        geometry: &Geometry,
        band: &Band<'_>,
        pitch: usize,
        [sizes, energies]: [&mut [f32]; 2],
    ) {
        let Geometry { rows, columns, input_channels: channels, .. } = *geometry;
        let input: &[f32] = bytemuck::try_cast_slice(band.input).unwrap_or_default();
        sizes.fill(0.0);
        energies.fill(0.0);
        for row in rows.span(band.rows.clone()) {
            let pixels = input[(row - band.first_input_row) * columns.input * channels..].chunks_exact(channels);
            let start = (row + rows.before - band.rows.start) * pitch + columns.before;
            for (at, pixel) in (start..).zip(pixels.take(columns.input)) {
                let (mut sum, mut squares) = (simd.splat(0.0), simd.splat(0.0));
                let (whole, importance) = (pixel.chunks_exact(S::LANES), self.importance.chunks_exact(S::LANES));
                let rest = [whole.remainder(), importance.remainder()];
                for (values, importance) in whole.zip(importance) {
                    let values = simd.load(values).abs() * simd.load(importance);
                    (sum, squares) = (sum + values, values.mul_add(values, squares));
                }
                if !rest[0].is_empty() {
                    let values = simd.load(rest[0]).abs() * simd.load(rest[1]);
                    (sum, squares) = (sum + values, values.mul_add(values, squares));
                }
                let size = sum.sum();
                let coherent = COHERENT_NOISE * self.coherence * size;
                // Squares that underflow must not pass for silence.
                let floor = if size == 0.0 { 0.0 } else { 1e-35 };
                (sizes[at], energies[at]) = (size, squares.sum() + coherent * coherent + floor);
            }
        }
    }
}
