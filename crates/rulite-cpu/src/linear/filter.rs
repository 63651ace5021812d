//! Weights as a model stores them.

use bytemuck::pod_read_unaligned;
use half::f16;
use rulite_tensor::DType;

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
    pub(super) fn signed_zero_point(&self) -> i32 {
        self.zero_point - if self.dtype == DType::U8 { 128 } else { 0 }
    }

    /// One weight: the bits of an `f32`, or an integer in the range of `i8`.
    #[inline(always)]
    pub(super) fn lane_at(&self, bytes: &[u8], index: usize) -> i32 {
        let field =
            |bits: usize| i32::from((bytes[index * bits / 8] << (8 - bits - index * bits % 8)) as i8 >> (8 - bits));
        match self.dtype {
            DType::F32 => pod_read_unaligned(&bytes[4 * index..][..4]),
            DType::F16 => pod_read_unaligned::<f16>(&bytes[2 * index..][..2]).to_f32_const().to_bits() as i32,
            DType::U8 => i32::from(bytes[index]) - 128,
            DType::I4 => field(4),
            DType::I2 => field(2),
            _ => field(8),
        }
    }
}
