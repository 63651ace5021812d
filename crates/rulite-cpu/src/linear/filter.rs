//! Weights as a model stores them.

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use half::f16;
use rulite_tensor::DType;

use crate::Isa;
use crate::elementwise::convert_floats;
use crate::math::without_subnormals;
use crate::simd::Simd;

/// The type and order of unpacked weights: a matrix of output channels by depth, where depth runs over a window's rows,
/// then its columns, then the input channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Filter {
    /// `F32`, `F16`, `I8`, `U8`, `I4` or `I2`.
    pub dtype: DType,
    /// The integer that stands for zero.
    pub zero_point: i32,
    /// The elements from one channel to the next.
    pub channel_stride: usize,
    /// The elements from one depth to the next.
    pub depth_stride: usize,
}

impl Filter {
    /// Each channel's weights lie together, `depth` of them.
    pub fn by_channel(dtype: DType, depth: usize) -> Self {
        Self { dtype, zero_point: 0, channel_stride: depth, depth_stride: 1 }
    }

    /// Each depth's weights lie together, `channels` of them.
    pub fn by_depth(dtype: DType, channels: usize) -> Self {
        Self { channel_stride: 1, depth_stride: channels, ..Self::by_channel(dtype, 0) }
    }

    #[inline]
    pub(super) fn is_float(&self) -> bool {
        matches!(self.dtype, DType::F32 | DType::F16)
    }

    /// The index of a channel's first weight.
    #[inline(always)]
    pub(super) fn start_of(&self, channel: usize) -> usize {
        channel * self.channel_stride
    }

    /// The bytes that hold this many channels of this depth, or `None` if no memory could.
    pub(super) fn bytes_for(&self, channels: usize, depth: usize) -> Option<usize> {
        let (Some(last_channel), Some(last_depth)) = (channels.checked_sub(1), depth.checked_sub(1)) else {
            return Some(0);
        };
        let last =
            last_channel.checked_mul(self.channel_stride)?.checked_add(last_depth.checked_mul(self.depth_stride)?)?;
        Some(last.checked_add(1)?.checked_mul(self.dtype.bits()?)?.div_ceil(8))
    }

    /// The zero point among the values that [`lane_at`](Self::lane_at) gives.
    #[inline]
    pub(super) fn signed_zero_point(&self) -> i32 {
        self.zero_point - if self.dtype == DType::U8 { 128 } else { 0 }
    }

    /// One weight of each of the channels from `first` on, as [`lane_at`](Self::lane_at) gives them.
    pub(super) fn read_across(&self, isa: Isa, bytes: &[u8], first: usize, depth: usize, lanes: &mut [i32]) {
        let (start, count) = (self.start_of(first) + depth * self.depth_stride, lanes.len());
        let run = |size: usize| &bytes[start * size..][..count * size];
        match (self.dtype, self.channel_stride) {
            (DType::F32, 1) => {
                let weights = run(4).as_chunks().0.iter().map(|&bytes| i32::from_ne_bytes(bytes));
                lanes.iter_mut().zip(weights).for_each(|(lane, bits)| *lane = unless_subnormal(bits));
            }
            (DType::F16, 1) => convert_floats::<f16, f32>(isa, cast_slice(run(2)), cast_slice_mut(lanes)),
            (DType::I8, 1) => lanes.iter_mut().zip(run(1)).for_each(|(lane, &byte)| *lane = byte.cast_signed().into()),
            (DType::U8, 1) => lanes.iter_mut().zip(run(1)).for_each(|(lane, &byte)| *lane = i32::from(byte) - 128),
            _ => (0..count).for_each(|index| lanes[index] = self.lane_at(bytes, start + index * self.channel_stride)),
        }
    }

    /// The first vector of some float weights, followed by zeros where they run out.
    #[inline(always)]
    pub(super) fn load_floats<S: Simd>(&self, simd: S, weights: &[u8]) -> S::F32 {
        match self.dtype {
            DType::F16 => simd.load_real::<f16>(bytemuck::try_cast_slice(weights).unwrap_or_default()),
            _ => without_subnormals(simd, simd.load(bytemuck::try_cast_slice(weights).unwrap_or_default())),
        }
    }

    /// One weight: the bits of an `f32`, or an integer in the range of `i8`.
    #[inline(always)]
    pub(super) fn lane_at(&self, bytes: &[u8], index: usize) -> i32 {
        let field =
            |bits: usize| i32::from((bytes[index * bits / 8] << (8 - bits - index * bits % 8)) as i8 >> (8 - bits));
        match self.dtype {
            DType::F32 => unless_subnormal(pod_read_unaligned(&bytes[4 * index..][..4])),
            DType::F16 => pod_read_unaligned::<f16>(&bytes[2 * index..][..2]).to_f32_const().to_bits() as i32,
            DType::U8 => i32::from(bytes[index]) - 128,
            DType::I4 => field(4),
            DType::I2 => field(2),
            _ => field(8),
        }
    }
}

/// The bits of an `f32`, or zero for those of a subnormal one, as LiteRT reads it.
///
/// Weight decay leaves such weights in trained models, and a processor may take a hundred times as long to multiply one.
#[inline(always)]
fn unless_subnormal(bits: i32) -> i32 {
    if bits & f32::INFINITY.to_bits().cast_signed() == 0 { 0 } else { bits }
}
