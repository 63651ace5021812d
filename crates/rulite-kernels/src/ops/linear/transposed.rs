//! `TRANSPOSE_CONV`, and MediaPipe's custom form of it.

use rulite_cpu::internal::Sweep;
use rulite_graph::Node;
use rulite_graph::options::{TensorType, TransposeConvOptions};

use super::prepared;
use crate::error::{ensure, invalid};
use crate::linear::{Inputs, Tensors, TransposedConv};
use crate::ops::{activation_bounds, boxed, padding};
use crate::shapes::{dims, size};
use crate::types::Integers;
use crate::{ConvParams, EvalNode, Operator, Padding, PrepareNode, Result};

const FILTER: usize = 1;

struct TransposeConv {
    params: ConvParams,
    /// With the padding that the shapes imply.
    resolved: ConvParams,
    /// Whether input 0 is the output's shape. If not, the shape follows from the input's.
    has_shape: bool,
    plan: Option<TransposedConv>,
}

pub(super) fn builtin(node: &Node) -> Result<Box<dyn Operator>> {
    let options: TransposeConvOptions = node.options.get();
    let params = ConvParams {
        stride: [size("stride", options.stride_h)?, size("stride", options.stride_w)?],
        padding: [padding(options.padding); 2],
        bounds: activation_bounds(options.fused_activation_function)?,
        narrow_sums: options.quantized_bias_type == TensorType::Int32,
        ..ConvParams::default()
    };
    boxed(TransposeConv { params, resolved: params, has_shape: true, plan: None })
}

/// Its options are the bytes of a C struct: the padding, then the strides across and down.
pub(super) fn mediapipe(node: &Node) -> Result<Box<dyn Operator>> {
    let words =
        node.options.custom().as_chunks().0.first_chunk().ok_or_else(|| invalid!("its options must hold 12 bytes"))?;
    let [padding, across, down] = words.map(i32::from_le_bytes);
    let padding = match padding {
        1 => Padding::Same,
        0 | 2 => Padding::Valid,
        other => return Err(invalid!("its padding is {other}, but must be 1 (same) or 2 (valid)")),
    };
    let params = ConvParams::default().stride([size("stride", down)?, size("stride", across)?]).padding([padding; 2]);
    boxed(TransposeConv { params, resolved: params, has_shape: false, plan: None })
}

impl TransposeConv {
    /// The places of the input and the bias.
    fn slots(&self) -> (usize, usize) {
        if self.has_shape { (2, 3) } else { (0, 2) }
    }

    /// The output's length along one axis, given the one that the model states for an input of perhaps another length.
    ///
    /// Each further pixel of input adds a stride, which leaves the padding and the margin at the end as they were.
    fn resized_axis(&self, axis: usize, input: usize, taps: usize, stated: usize) -> Result<usize> {
        let stride = self.params.stride[axis];
        let stated_input = Sweep::new(stated, taps, stride, 1, self.params.padding[axis])?.output();
        Ok(match (stated_input, input) {
            (0, _) | (_, 0) => stated,
            // Such a stride is damage, and would be found out only after weights for all its phases had been packed.
            _ if stride > stated.max(taps) => stated,
            _ => (stated - (stated_input - 1) * stride).saturating_add((input - 1).saturating_mul(stride)),
        })
    }

    /// MediaPipe's output length and padding along one axis. As in XNNPACK, the length that is `stored` with the output
    /// tensor settles them, unless it is a mere placeholder.
    fn implied_axis(&self, axis: usize, input: usize, taps: usize, stored: usize) -> Result<(usize, Padding)> {
        let (stride, padding) = (self.params.stride[axis], self.params.padding[axis]);
        if stored > 1 && if padding == Padding::Same { taps >= stride } else { stored >= taps } {
            return Ok((self.resized_axis(axis, input, taps, stored)?, padding));
        }
        ensure!(input > 0 && stride > 0, "the input's length ({input}) and the stride ({stride}) must be at least 1");
        let cropped = if padding == Padding::Same { taps.saturating_sub((input - 1) % stride + 1) } else { 0 };
        let output = stride.saturating_mul(input - 1).saturating_add(taps - cropped);
        Ok((output, Padding::Explicit(cropped / 2, cropped - cropped / 2)))
    }
}

impl Operator for TransposeConv {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let (input, bias) = self.slots();
        node.expect(bias..=bias + 1, 1)?;
        let (input, filter, output) = (node.input(input)?, node.input(FILTER)?, node.output(0)?);
        let ([batch, height, width, _], [channels, rows, columns, _]) =
            (dims("input", &input.shape)?, dims("filter", &filter.shape)?);

        let mut params = self.params.arithmetic(node.arithmetic());
        let size = if self.has_shape {
            let stated @ [images, down, across, depth] = Integers::of(node.value(0)?)?.exactly("output shape")?;
            // A constant shape was written for one size of input, and follows a resize. A computed one must be right.
            let follows = node.constant(0).is_some();
            let fits = depth == channels as i64 && (follows || images == batch as i64);
            ensure!(
                fits,
                "the output shape is {stated:?}, but there are {batch} images and {channels} output channels"
            );
            let [down, across] = [size("output's height", down)?, size("output's width", across)?];
            if follows {
                [self.resized_axis(0, height, rows, down)?, self.resized_axis(1, width, columns, across)?]
            } else {
                [down, across]
            }
        } else {
            let [_, down, across, _] = dims("output", &output.shape).unwrap_or_default();
            let axes = [self.implied_axis(0, height, rows, down)?, self.implied_axis(1, width, columns, across)?];
            params.padding = axes.map(|(_, padding)| padding);
            axes.map(|(length, _)| length)
        };
        self.resolved = params;
        node.set_output_shape(0, [batch, size[0], size[1], channels])
    }

    fn commit(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let ((input, bias), [_, down, across, _]) = (self.slots(), dims("output", node.output_shape(0)?)?);
        let (input, filter, bias, output) =
            (node.input(input)?, node.input(FILTER)?, node.optional_input(bias), node.output(0)?);
        let tensors = Tensors { input, filter, constant: node.weights(FILTER), bias, output };
        let plan = self.plan.insert(TransposedConv::new(node.cpu(), &self.resolved, tensors, [down, across])?);
        node.reserve_scratch::<u8>(plan.scratch_bytes());
        node.declare_multiply_adds(plan.multiply_adds());
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (input, bias) = self.slots();
        let inputs = Inputs::new(node.input(input)?.bytes(), node.weights(FILTER)?, node.optional_input(bias)?);
        prepared(&self.plan)?.run(node.cpu(), inputs, node.output(0)?.into_bytes(), node.scratch())
    }
}
