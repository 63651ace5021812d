//! A convolution or fully connected layer with its neighbours.

use std::sync::Arc;

use rulite_tensor::TensorInfo;

use super::Function;
use crate::options::{Activation, Conv2DOptions, DepthwiseConv2DOptions, FullyConnectedOptions};
use crate::{Builtin, Options};

/// Padding, the layer, an addition and an activation, in that order. All but the layer are optional.
#[derive(Clone, Debug, PartialEq)]
pub struct FusedLayer {
    /// `CONV_2D`, `DEPTHWISE_CONV_2D` or `FULLY_CONNECTED`.
    pub op: Builtin,
    /// Its options.
    pub options: Options,
    /// The zeros before and after the input's rows, and before and after its columns.
    pub padding: Option<[[usize; 2]; 2]>,
    /// The type and quantization of the layer's own result, if that is not simply the node's output.
    pub output: Option<TensorInfo>,
    /// The addition of [`LayerInput::Residual`].
    pub residual: Option<FusedSum>,
    /// The activation, and the type and quantization of its result.
    pub follower: Option<(Follower, TensorInfo)>,
}

/// An `ADD` after a layer.
#[derive(Clone, Debug, PartialEq)]
pub struct FusedSum {
    /// Its own clamp.
    pub activation: Activation,
    /// Whether the residual is the first operand.
    pub is_first: bool,
    /// The channels of zeros that are appended to the residual first.
    pub padded_channels: usize,
    /// The type and quantization of the sum.
    pub output: TensorInfo,
}

/// A function of each element, after a layer.
#[derive(Clone, Debug, PartialEq)]
pub enum Follower {
    /// An operator of one input.
    Builtin(Builtin, Options),
    /// One that was spelled out in several nodes.
    Function(Function),
    /// A byte for each byte.
    Table(Arc<[u8; 256]>),
    /// `PRELU`, with [`LayerInput::Slopes`].
    Prelu,
}

/// The inputs that each layer has, after the node's first.
#[derive(Clone, Copy, Debug)]
pub enum LayerInput {
    /// The weights.
    Filter,
    /// A term for each channel.
    Bias,
    /// A tensor that is added to the result.
    Residual,
    /// `PRELU`'s factors for negative values.
    Slopes,
}

impl LayerInput {
    /// The place among the node's inputs, for the layer at this index.
    pub fn position(self, layer: usize) -> usize {
        1 + 4 * layer + self as usize
    }
}

impl FusedLayer {
    /// The most layers in one node.
    pub const MOST: usize = 3;

    /// A layer by itself.
    pub fn new(op: Builtin, options: Options) -> Self {
        Self { op, options, padding: None, output: None, residual: None, follower: None }
    }

    /// The layer's own clamp.
    pub fn activation(&self) -> Activation {
        match self.op {
            Builtin::Conv2d => self.options.get::<Conv2DOptions>().fused_activation_function,
            Builtin::DepthwiseConv2d => self.options.get::<DepthwiseConv2DOptions>().fused_activation_function,
            _ => self.options.get::<FullyConnectedOptions>().fused_activation_function,
        }
    }

    /// Whether neither the layer nor the addition clamps.
    pub fn is_unclamped(&self) -> bool {
        self.activation() == Activation::None
            && self.residual.as_ref().is_none_or(|sum| sum.activation == Activation::None)
    }

    /// The type and quantization of the last result, if anything follows the layer.
    pub fn final_output(&self) -> Option<&TensorInfo> {
        self.follower.as_ref().map(|(_, output)| output).or(self.residual.as_ref().map(|sum| &sum.output))
    }
}
