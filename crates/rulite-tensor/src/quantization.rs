use std::sync::Arc;

use crate::{Shape, Tensor};

/// How a tensor's integers stand for real numbers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Quantization {
    /// The elements mean themselves.
    #[default]
    None,
    /// One scale and zero point for the whole tensor.
    PerTensor(Affine),
    /// A scale and zero point for each index along one axis.
    PerChannel(Arc<PerChannel>),
    /// A scale and zero point for each block of neighbouring elements.
    Blockwise(Arc<Blockwise>),
}

impl Quantization {
    /// One scale and zero point for the whole tensor.
    pub fn per_tensor(scale: f32, zero_point: i32) -> Self {
        Self::PerTensor(Affine { scale, zero_point })
    }

    /// A scale and zero point for each index along `axis`.
    pub fn per_channel(axis: usize, channels: impl IntoIterator<Item = Affine>) -> Self {
        Self::PerChannel(Arc::new(PerChannel { axis, channels: channels.into_iter().collect() }))
    }

    /// A scale and zero point for each block of this extent. [`Blockwise`] describes the arguments.
    pub fn blockwise(block: impl Into<Shape>, scales: Tensor, zero_points: Option<Tensor>) -> Self {
        Self::Blockwise(Arc::new(Blockwise { block: block.into(), scales, zero_points }))
    }

    /// The scale and zero point, if all elements share them.
    pub fn affine(&self) -> Option<Affine> {
        match self {
            Self::PerTensor(affine) => Some(*affine),
            _ => None,
        }
    }

    /// Whether the elements mean themselves.
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }
}

/// The map `real = scale * (quantized - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Affine {
    /// The real size of one step.
    pub scale: f32,
    /// The integer that stands for zero.
    pub zero_point: i32,
}

#[doc(hidden)]
#[allow(unsafe_code)]
// SAFETY: both fields may be zero.
unsafe impl bytemuck::Zeroable for Affine {}
#[doc(hidden)]
#[allow(unsafe_code)]
// SAFETY: two 32-bit numbers in C's layout leave no padding, and any bits are valid for them.
unsafe impl bytemuck::Pod for Affine {}

/// Quantization that varies along one axis.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PerChannel {
    /// The axis along which it varies.
    pub axis: usize,
    /// One entry for each index along that axis.
    pub channels: Vec<Affine>,
}

/// Quantization that varies from block to block.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Blockwise {
    /// The extent of a block along each axis of the tensor.
    pub block: Shape,
    /// One scale for each block, in row-major order of the blocks, in a floating-point type.
    pub scales: Tensor,
    /// One zero point for each block, in an integer type, or `None` if all are zero.
    pub zero_points: Option<Tensor>,
}
