//! What a node is, to the scheduler.

use rulite_cpu::internal::stages::Function;
use rulite_graph::internal::fused::Fused;
use rulite_graph::options::{ConcatenationOptions, UnpackOptions};
use rulite_graph::{Builtin, Node};
use rulite_tensor::{DType, Quantization, Shape, TensorInfo};

use super::Tensors;
use crate::elementwise::{Binary, Unary};
use crate::ops::fused::activation;
use crate::shapes::resolve_axis;

#[derive(Clone, PartialEq)]
pub(super) enum Role {
    /// A float32 function of the elements at the same place.
    Map(Function),
    /// Any other function of the one input's elements.
    Pointwise,
    /// A float32 sum along the axes where this shape has ones, and what it is divided by.
    Sum(Shape, f32),
    /// A convolution or a fully connected layer.
    Layer,
    Reshape,
    /// For each axis of the output, the input's.
    Transpose(Shape),
    /// Each output is a box of the input at this position: its corner and its size.
    Boxes(usize, Vec<[Shape; 2]>),
    /// A concatenation along this axis, which is free to be another.
    Join(usize),
    /// A padding, by a table with a row for each axis.
    Pad,
    Opaque,
}

impl Role {
    /// The node has been prepared, so its tensors suit it.
    pub(super) fn of(node: &Node, tensors: &Tensors<'_>) -> Self {
        let has_elements = node.operands().chain(node.results()).all(|tensor| tensors.len(tensor) > 0);
        has_elements.then(|| Self::special(node, tensors)).flatten().unwrap_or(Self::Opaque)
    }

    fn special(node: &Node, tensors: &Tensors<'_>) -> Option<Self> {
        use Builtin::{
            Concatenation, Conv2d, DepthwiseConv2d, ExpandDims, FullyConnected, Mean, MirrorPad, Pad, Padv2, Reshape,
            Slice, Split, SplitV, Squeeze, Sum, Transpose, Unpack,
        };
        let (input, output) = (tensors.info(node.operand(0)?), tensors.info(node.results().next()?));
        let is_float = |info: &TensorInfo| info.dtype == DType::F32;
        let integers = |position| tensors.integers(node.operand(position)?);
        let moves = |from: &TensorInfo| node.results().all(|to| is_same_encoding(from, tensors.info(to)));
        let pointwise = || (is_uniform(input) && is_uniform(output)).then_some(Self::Pointwise);
        match (&node.fused, node.builtin()) {
            (&Some(Fused::Activation { function, .. }), _) => Some(Self::Map(Function::Unary(activation(function)))),
            (Some(Fused::Table { .. }), _) => pointwise(),
            (_, Some(Conv2d | DepthwiseConv2d | FullyConnected)) => (node.outputs.len() == 1).then_some(Self::Layer),
            (_, Some(Reshape | Squeeze | ExpandDims)) => moves(input).then_some(Self::Reshape),
            (_, Some(Transpose)) if moves(input) => Some(Self::Transpose(
                integers(1)?.iter().map(|axis| resolve_axis(axis, input.shape.rank()).ok()).collect::<Option<_>>()?,
            )),
            (_, Some(Slice)) if moves(input) => {
                let corner: Shape = integers(1)?.iter().map(|first| first.try_into().ok()).collect::<Option<_>>()?;
                let fits =
                    (0..corner.rank()).all(|axis| corner[axis].saturating_add(output.shape[axis]) <= input.shape[axis]);
                fits.then(|| Self::Boxes(0, vec![[corner, output.shape.clone()]]))
            }
            (_, Some(op @ (Split | SplitV | Unpack))) => {
                let (position, axis) = match op {
                    Split => (1, integers(0)?.iter().next()?),
                    SplitV => (0, integers(2)?.iter().next()?),
                    _ => (0, node.options.get::<UnpackOptions>().axis.into()),
                };
                let whole = Some(tensors.info(node.operand(position)?)).filter(|whole| moves(whole))?;
                let (axis, mut next) = (resolve_axis(axis, whole.shape.rank()).ok()?, 0);
                let parts = node.results().map(|part| {
                    let (mut corner, mut size) = (Shape::from_iter(whole.shape.iter().map(|_| 0)), whole.shape.clone());
                    (corner[axis], size[axis]) = (next, if op == Unpack { 1 } else { tensors.info(part).shape[axis] });
                    next += size[axis];
                    [corner, size]
                });
                Some(Self::Boxes(position, parts.collect()))
            }
            (_, Some(Concatenation)) if node.operands().all(|part| moves(tensors.info(part))) => {
                resolve_axis(node.options.get::<ConcatenationOptions>().axis, output.shape.rank()).ok().map(Self::Join)
            }
            (_, Some(Pad | Padv2 | MirrorPad)) if moves(input) => {
                (integers(1)?.len() == 2 * input.shape.rank()).then_some(Self::Pad)
            }
            (_, Some(op @ (Sum | Mean))) if is_float(input) => {
                let mut kept = input.shape.clone();
                for axis in integers(1)?.iter() {
                    kept[resolve_axis(axis, input.shape.rank()).ok()?] = 1;
                }
                let divisor = if op == Mean { (input.shape.elements() / kept.elements()) as f32 } else { 1.0 };
                Some(Self::Sum(kept, divisor))
            }
            _ => match Unary::of(node) {
                Some(unary) => match unary.activation() {
                    Some(function) if is_float(input) => Some(Self::Map(Function::Unary(function))),
                    _ => pointwise(),
                },
                None => {
                    let binary = Binary::of(node).ok()?.filter(|_| is_float(input) && is_float(output))?;
                    let function = binary
                        .float_binary()
                        .filter(|_| node.operand(1).is_some_and(|it| is_float(tensors.info(it))))?;
                    Some(Self::Map(Function::Binary(function, binary.bounds)))
                }
            },
        }
    }
}

/// Whether a tensor's elements are whole bytes that mean the same wherever they lie.
fn is_uniform(info: &TensorInfo) -> bool {
    info.dtype.size().is_some() && matches!(info.quantization, Quantization::None | Quantization::PerTensor(_))
}

fn is_same_encoding(a: &TensorInfo, b: &TensorInfo) -> bool {
    is_uniform(a) && (a.dtype, &a.quantization) == (b.dtype, &b.quantization)
}
