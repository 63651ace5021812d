//! The options of `CONV_2D`, `DEPTHWISE_CONV_2D` and `FULLY_CONNECTED`, in the kernels' terms.

use rulite_graph::options::{Conv2DOptions, DepthwiseConv2DOptions, FullyConnectedOptions, TensorType, WeightsFormat};
use rulite_graph::{Builtin, Node};

use crate::error::unsupported;
use crate::linear::{Problem, Tensors};
use crate::ops::{activation_bounds, padding};
use crate::shapes::size;
use crate::{ConvParams, FullyConnectedParams, Padding, Result};

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    kind: Kind,
    /// The least and greatest result.
    pub(crate) bounds: [f32; 2],
}

#[derive(Clone, Copy)]
enum Kind {
    Convolution(ConvParams),
    Depthwise(ConvParams),
    FullyConnected(FullyConnectedParams),
}

impl Settings {
    pub(crate) fn of(node: &Node) -> Result<Self> {
        let window = |stride: [i32; 2], dilation: [i32; 2], stored| -> Result<_> {
            Ok(ConvParams {
                stride: [size("stride", stride[0])?, size("stride", stride[1])?],
                dilation: [size("dilation", dilation[0])?, size("dilation", dilation[1])?],
                padding: [padding(stored); 2],
                ..ConvParams::default()
            })
        };
        let (kind, activation) = match node.builtin() {
            Some(Builtin::Conv2d) => {
                let it: Conv2DOptions = node.options.get();
                let params =
                    window([it.stride_h, it.stride_w], [it.dilation_h_factor, it.dilation_w_factor], it.padding)?;
                let narrow_sums = it.quantized_bias_type == TensorType::Int32;
                (Kind::Convolution(ConvParams { narrow_sums, ..params }), it.fused_activation_function)
            }
            Some(Builtin::DepthwiseConv2d) => {
                // The depth multiplier follows from the shapes; old converters stored a wrong one.
                let it: DepthwiseConv2DOptions = node.options.get();
                let params =
                    window([it.stride_h, it.stride_w], [it.dilation_h_factor, it.dilation_w_factor], it.padding)?;
                (Kind::Depthwise(params), it.fused_activation_function)
            }
            _ => {
                let it: FullyConnectedOptions = node.options.get();
                if !it.quant_spec.is_empty() {
                    return Err(unsupported!("the option quant_spec"));
                }
                let params = FullyConnectedParams {
                    asymmetric_inputs: it.asymmetric_quantize_inputs,
                    keep_dims: it.keep_num_dims,
                    shuffled: it.weights_format == WeightsFormat::Shuffled4x16Int8,
                    ..FullyConnectedParams::default()
                };
                (Kind::FullyConnected(params), it.fused_activation_function)
            }
        };
        Ok(Self { kind, bounds: activation_bounds(activation)? })
    }

    /// With zeros before and after the rows, and before and after the columns. `None` if it has padding, or no window.
    pub(crate) fn padded(mut self, sides: [[usize; 2]; 2]) -> Option<Self> {
        let (Kind::Convolution(params) | Kind::Depthwise(params)) = &mut self.kind else { return None };
        (params.padding == [Padding::Valid; 2]).then_some(())?;
        params.padding = sides.map(|[before, after]| Padding::Explicit(before, after));
        Some(self)
    }

    /// The rows of input in a window of this filter, and from one window to the next. `None` if it has no window.
    pub(crate) fn rows(&self, filter: &[usize]) -> Option<[usize; 2]> {
        let (Kind::Convolution(params) | Kind::Depthwise(params)) = self.kind else { return None };
        Some([(filter.get(1)?.checked_sub(1)?).saturating_mul(params.dilation[0]).saturating_add(1), params.stride[0]])
    }

    /// With shuffled weights, LiteRT keeps its workspace in a second output.
    pub(super) fn has_workspace(&self) -> bool {
        matches!(self.kind, Kind::FullyConnected(FullyConnectedParams { shuffled: true, .. }))
    }

    pub(super) fn problem<'a>(&self, tensors: Tensors<'a>) -> Result<Problem<'a>> {
        let bounds = self.bounds;
        match self.kind {
            Kind::Convolution(params) => ConvParams { bounds, ..params }.convolution(tensors),
            Kind::Depthwise(params) => ConvParams { bounds, ..params }.depthwise(tensors),
            Kind::FullyConnected(params) => FullyConnectedParams { bounds, ..params }.problem(tensors),
        }
    }
}
