//! A layer of a few rows whose weights are read where the model keeps them.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_tensor::DType;

use super::band::Band;
use super::filter::Filter;
use super::geometry::Geometry;
use super::operands::Operands;
use super::schedule::piece;
use super::sink::{AnySink, IntegerSink};
use crate::Isa;
use crate::caches::Caches;
use crate::gemv::{gemv_f16, gemv_fields, gemv_flushed, gemv_i8, gevm_f32, planes_len};
use crate::isa::dispatch;

/// Threads take multiples of this many channels.
pub(super) const PART_CHANNELS: usize = 64;

/// The most channels that are computed together, for one row after another.
const MOST_CHANNELS: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct InPlace {
    isa: Isa,
    dtype: DType,
    depth: usize,
    channels: usize,
    /// If there are several rows, the weights that are multiplied together stay in L2 meanwhile: this many bytes.
    shared_bytes: usize,
    /// The elements from one depth to the next, if it is the channels that lie side by side.
    depth_stride: Option<usize>,
}

impl InPlace {
    /// `None` unless the weights lie as the matrix-by-vector kernels read them.
    pub(super) fn new(isa: Isa, geometry: &Geometry, filter: Filter) -> Option<Self> {
        let (dtype, depth) = (filter.dtype, geometry.input_channels);
        let is_readable = match dtype {
            DType::F32 | DType::F16 => true,
            // A second row would find the multipliers busy, and tiles share more of their work.
            DType::I8 => geometry.pixels() == 1,
            DType::I4 | DType::I2 => depth.is_multiple_of(32 / dtype.bits()?),
            _ => false,
        };
        let by_channel = filter == Filter::by_channel(dtype, depth);
        let by_depth = filter == Filter::by_depth(DType::F32, filter.depth_stride);
        let (channels, depth_stride) = (geometry.output_channels, (!by_channel).then_some(filter.depth_stride));
        (is_readable && depth > 0 && geometry.is_matrix() && (by_channel || by_depth)).then_some(Self {
            isa,
            dtype,
            depth,
            channels,
            shared_bytes: Caches::detect().l2_share(8, 256 << 10),
            depth_stride,
        })
    }

    /// A row of integers, as its kernel takes it and as unsigned bytes.
    pub(super) fn scratch_bytes(&self) -> usize {
        4 * planes_len(self.depth) + self.depth
    }

    pub(super) fn channels(&self, parts: &Range<usize>) -> Range<usize> {
        parts.start * PART_CHANNELS..self.channels.min(parts.end * PART_CHANNELS)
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
        let Self { isa, dtype, depth, .. } = *self;
        let (width, pixel_bytes) = (geometry.columns.output, depth * operands.stage.input_bytes());
        let input = &band.input[(band.rows.start - band.first_input_row) * width * pixel_bytes..];
        let pixels = input.chunks_exact(pixel_bytes).take(band.rows.len() * width);
        let row_bytes = depth * dtype.bits().unwrap_or(8) / 8;
        let most = if pixels.len() > 1 {
            (self.shared_bytes / row_bytes).clamp(PART_CHANNELS, MOST_CHANNELS)
        } else {
            MOST_CHANNELS
        };
        let (groups, mut sums) = (band.parts.len().div_ceil(most / PART_CHANNELS), [0; MOST_CHANNELS]);
        for parts in (0..groups).map(|group| piece(band.parts.len(), 1, group, groups)) {
            let channels = self.channels(&(band.parts.start + parts.start..band.parts.start + parts.end));
            let weights = match self.depth_stride {
                Some(_) => &operands.weights[4 * channels.start..operands.weights.len() / 4 * 4],
                None => &operands.weights[channels.start * row_bytes..channels.end * row_bytes],
            };
            for (row, pixel) in pixels.clone().enumerate() {
                let sums = &mut sums[..channels.len()];
                match (dtype, self.depth_stride) {
                    (_, Some(stride)) => {
                        gevm_f32(isa, cast_slice(pixel), cast_slice(weights), stride, cast_slice_mut(sums))
                    }
                    (DType::F32, _) => gemv_flushed(isa, cast_slice(weights), cast_slice(pixel), cast_slice_mut(sums)),
                    (DType::F16, _) => gemv_f16(isa, cast_slice(weights), cast_slice(pixel), cast_slice_mut(sums)),
                    _ => self.integers(weights, pixel, (&sink.into_integer(), row), scratch, sums),
                }
                // SAFETY: the row is one of the band's pixels, and the channels are some of its parts'.
                dispatch!(isa, |simd| unsafe { sink.finish_row(simd, sums, row, channels.start) });
            }
        }
    }

    /// Sets `sums` to the products of integer weights and the sink's `row`.
    fn integers(
        &self,
        weights: &[u8],
        bytes: &[u8],
        (sink, row): (&IntegerSink<'_>, usize),
        scratch: &mut [u8],
        sums: &mut [i32],
    ) {
        let (isa, flip, zero_point) = (self.isa, sink.flip(), sink.input(row).zero_point as u8);
        let (planes, unsigned) = scratch[..self.scratch_bytes()].split_at_mut(4 * planes_len(self.depth));
        if self.dtype == DType::I8 {
            let widened = &mut cast_slice_mut::<_, i16>(planes)[..self.depth];
            widened
                .iter_mut()
                .zip(bytes)
                .for_each(|(wide, byte)| *wide = i16::from(byte ^ flip) - i16::from(zero_point));
            return gemv_i8(isa, cast_slice(weights), widened, sums);
        }
        unsigned.iter_mut().zip(bytes).for_each(|(unsigned, byte)| *unsigned = byte ^ flip);
        let multiply = if self.dtype == DType::I4 { gemv_fields::<4> } else { gemv_fields::<2> };
        multiply(isa, weights, (unsigned, zero_point), cast_slice_mut(planes), sums);
    }
}
