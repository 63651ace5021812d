//! Moves a pointwise convolution in front of the resize that feeds it, where there are fewer pixels to multiply.
//!
//! The convolution mixes the channels of a pixel and the resize mixes the pixels of a channel, so their order is free.

use std::ops::Range;

use rulite_tensor::{DType, Shape, Tensor};

use super::{Editor, NodeId, TensorId};
use crate::options::{Activation, AddOptions, ConcatenationOptions, Conv2DOptions};
use crate::{Builtin, Node, Options};

/// How many nodes are followed back in search of the layer that decides a tensor's channels.
const REACH: usize = 8;

/// A `CONV_2D` with a window of one pixel and constant weights, whose result does not depend on its input's range.
#[derive(Clone, Copy)]
struct Pointwise {
    id: NodeId,
    input: TensorId,
    filter: TensorId,
    bias: Option<TensorId>,
    output: TensorId,
    activation: Activation,
    /// Those of the input and of the output.
    channels: [usize; 2],
}

pub(super) fn convolve_first(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let layer = Pointwise::of(editor, id)?;
    editor.sole_reader(layer.input)?;
    match editor.producer(layer.input)?.1.builtin()? {
        Builtin::Concatenation => layer.split(editor),
        _ => layer.swap(editor),
    }
}

impl Pointwise {
    fn of(editor: &Editor<'_>, id: NodeId) -> Option<Self> {
        let node = editor.node(id).filter(|node| node.builtin() == Some(Builtin::Conv2d) && node.inputs.len() <= 3)?;
        let (input, filter, bias) = (node.operand(0)?, node.operand(1)?, node.operand(2));
        let Conv2DOptions { stride_h, stride_w, fused_activation_function: activation, .. } = node.options.get();
        let (output, &[outputs, 1, 1, inputs]) = (node.result()?, &editor.info(filter).shape[..]) else {
            return None;
        };
        let layer = Self { id, input, filter, bias, output, activation, channels: [inputs, outputs] };
        let is_hybrid = editor.info(input).dtype == DType::F32 && !layer.is_float(editor);
        let keeps_pixels = (stride_h, stride_w) == (1, 1);
        (keeps_pixels && !is_hybrid && editor.is_constant(filter) && editor.is_same_encoding(output, output))
            .then_some(layer)
    }

    fn is_float(self, editor: &Editor<'_>) -> bool {
        [self.input, self.output].iter().all(|&tensor| editor.info(tensor).dtype == DType::F32)
            && matches!(editor.info(self.filter).dtype, DType::F32 | DType::F16)
    }

    /// The resize that makes `tensor`, if it would have no more to do after this layer, and the layer much less.
    fn enlargement(self, editor: &Editor<'_>, tensor: TensorId) -> Option<Node> {
        let (_, node) = editor.sole_reader(tensor).and(editor.producer(tensor))?;
        let bilinear = node.as_builtin(Builtin::ResizeBilinear).filter(|_| self.is_float(editor));
        let ([small, _], _) = bilinear.or_else(|| node.as_builtin(Builtin::ResizeNearestNeighbor))?;
        let shape = &editor.info(small).shape;
        let pays = matches!(shape[..], [_, _, _, channels] if channels >= self.channels[1])
            && shape.elements() <= editor.info(tensor).shape.elements() / 2;
        (pays && editor.is_same_encoding(small, tensor)).then(|| node.clone())
    }

    /// Adds this layer, and returns its result. That has the pixels of the layer's input.
    fn insert(self, editor: &mut Editor<'_>, activation: Activation) -> Option<TensorId> {
        let node = editor.node(self.id)?.clone();
        let options = Conv2DOptions { fused_activation_function: activation, ..node.options.get() }.into();
        let inputs = [Some(self.input), Some(self.filter), self.bias];
        let shape = with_channels(&editor.info(self.input).shape, self.channels[1]);
        let output = editor.info(self.output).with_shape(shape);
        Some(editor.insert(self.id, Node { options, ..node }.reading(inputs), output))
    }

    fn swap(self, editor: &mut Editor<'_>) -> Option<()> {
        let mut resize = self.enlargement(editor, self.input)?;
        // A clamp must come after a blend, but may come before a copy.
        let (early, late) = match (resize.builtin()?, self.activation) {
            (Builtin::ResizeNearestNeighbor, activation) | (_, activation @ Activation::None) => (activation, None),
            (_, Activation::Relu) => (Activation::None, Some(Builtin::Relu)),
            (_, Activation::Relu6) => (Activation::None, Some(Builtin::Relu6)),
            _ => return None,
        };
        resize.set_operand(0, Self { input: resize.operand(0)?, ..self }.insert(editor, early)?);
        if let Some(clamp) = late {
            let resized = editor.insert(self.id, resize, editor.info(self.output).clone());
            resize = Node::new(clamp, Options::None).reading([resized]);
        }
        editor.replace(self.id, resize);
        Some(())
    }

    /// A layer over joined channels is the sum of a layer over each resized part and one over each run of the others.
    fn split(self, editor: &mut Editor<'_>) -> Option<()> {
        let join = editor.producer(self.input)?.1.clone();
        let ConcatenationOptions { axis, fused_activation_function, .. } = join.options.get();
        let is_plain = matches!(axis, 3 | -1) && fused_activation_function == Activation::None;
        (is_plain && self.is_float(editor) && join.inputs.len() > 1).then_some(())?;
        let parts = join.operands().map(|part| Some((part, settled_length(editor, part, 3, REACH)?)));
        let parts = parts.collect::<Option<Vec<_>>>()?;
        let total = self.channels[0];
        (parts.iter().try_fold(0usize, |sum, &(_, channels)| sum.checked_add(channels))? == total).then_some(())?;

        let resizes = Vec::from_iter(parts.iter().map(|&(part, _)| self.enlargement(editor, part)));
        resizes.iter().any(Option::is_some).then_some(())?;

        let (mut parts, mut end) = (parts.into_iter().zip(resizes).peekable(), 0);
        let (mut terms, mut bias) = ([Vec::new(), Vec::new()], self.bias);
        while let Some(((first, width), resize)) = parts.next() {
            let (start, mut plain) = (end, vec![first]);
            end += width;
            while let Some(((next, width), _)) = parts.next_if(|(_, next)| resize.is_none() && next.is_none()) {
                plain.push(next);
                end += width;
            }
            let layer = Self { input: first, filter: self.filter_for(editor, start..end)?, bias: bias.take(), ..self };
            match resize {
                Some(mut resize) => {
                    resize
                        .set_operand(0, Self { input: resize.operand(0)?, ..layer }.insert(editor, Activation::None)?);
                    terms[1].push(editor.insert(self.id, resize, editor.info(self.output).clone()));
                }
                None if plain.len() == 1 => terms[0].push(layer.insert(editor, Activation::None)?),
                None => {
                    let joined = editor.info(self.input);
                    let joined = joined.with_shape(with_channels(&joined.shape, end - start));
                    let input = editor.insert(self.id, join.clone().reading(plain), joined);
                    terms[0].push(Self { input, ..layer }.insert(editor, Activation::None)?);
                }
            }
        }
        // The layers come last, so that their output stages can do the adding and the clamp.
        let mut terms = terms.into_iter().rev().flatten();
        let (first, last) = (terms.next()?, terms.next_back()?);
        let add = |terms: [TensorId; 2], fused_activation_function| {
            Node::new(Builtin::Add, AddOptions { fused_activation_function, ..Default::default() }).reading(terms)
        };
        let sum = terms.fold(first, |sum, term| {
            editor.insert(self.id, add([term, sum], Activation::None), editor.info(self.output).clone())
        });
        editor.replace(self.id, add([last, sum], self.activation));
        Some(())
    }

    /// The weights for some of the input's channels, as a node for constant folding to compute.
    fn filter_for(self, editor: &mut Editor<'_>, channels: Range<usize>) -> Option<TensorId> {
        let (mut inputs, shape) = (vec![Some(self.filter)], [self.channels[1], 1, 1, channels.len()]);
        for list in [[0, 0, 0, channels.start], shape] {
            inputs.push(Some(editor.add_constant(Tensor::from_slice([4], &list.map(|size| size as i64)).ok()?)));
        }
        let slice = Node::new(Builtin::Slice, Options::None).reading(inputs);
        Some(editor.insert(self.id, slice, editor.info(self.filter).with_shape(shape)))
    }
}

fn with_channels(image: &[usize], channels: usize) -> Shape {
    image.iter().take(3).copied().chain([channels]).collect()
}

/// The length of one of the four axes of a float32 tensor, if constants decide it and so no resize of the model can.
fn settled_length(editor: &Editor<'_>, tensor: TensorId, axis: usize, reach: usize) -> Option<usize> {
    use Builtin::*;
    let (_, node) = editor.producer(tensor).filter(|_| editor.info(tensor).dtype == DType::F32)?;
    let constant = || node.operand(1).filter(|&constant| editor.is_constant(constant));
    let listed = || usize::try_from(editor.integers(constant()?).filter(|list| list.len() == 4)?[axis]).ok();
    let of_input = |position, axis| settled_length(editor, node.operand(position)?, axis, reach.checked_sub(1)?);
    match (node.builtin()?, axis) {
        (Conv2d, 3) => editor.info(constant()?).shape.first().copied(),
        (DepthwiseConv2d, 3) => editor.info(constant()?).shape.last().copied(),
        (AveragePool2d | MaxPool2d | ResizeBilinear | ResizeNearestNeighbor, 3) => of_input(0, axis),
        (Reshape, _) => listed().filter(|&length| length > 0),
        (Transpose, _) => of_input(0, listed().filter(|&axis| axis < 4)?),
        (Elu | Gelu | HardSwish | LeakyRelu | Logistic | Relu | Relu6 | Tanh, _) => of_input(0, axis),
        // Broadcasting could stretch only a single channel.
        (Add | Mul | Prelu, 3) => of_input(0, axis).or_else(|| of_input(1, axis)).filter(|&channels| channels > 1),
        _ => None,
    }
}
