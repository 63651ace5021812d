//! Moves a pointwise convolution in front of the resize that feeds it, where there are fewer pixels to multiply.
//!
//! The convolution mixes the channels of a pixel and the resize mixes the pixels of a channel, so their order is free.

use std::ops::Range;

use rulite_tensor::{DType, Shape, Tensor};

use super::{Editor, NodeId};
use crate::options::{Activation, AddOptions, ConcatenationOptions, Conv2DOptions};
use crate::{Builtin, Node, Options};

/// How many nodes are followed back in search of the layer that decides a tensor's channels.
const REACH: usize = 8;

/// A `CONV_2D` with a window of one pixel and constant weights, whose result does not depend on its input's range.
#[derive(Clone, Copy)]
struct Pointwise {
    id: NodeId,
    input: usize,
    filter: usize,
    bias: Option<usize>,
    output: usize,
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
        let (input, filter, bias) = (node.input(0)?, node.input(1)?, node.input(2));
        let Conv2DOptions { stride_h, stride_w, fused_activation_function: activation, .. } = node.options.get();
        let (&[output], &[outputs, 1, 1, inputs]) = (&node.outputs[..], &editor.info(filter).shape[..]) else {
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
    fn enlargement(self, editor: &Editor<'_>, tensor: usize) -> Option<Node> {
        let (_, node) = editor.sole_reader(tensor).and(editor.producer(tensor))?;
        let bilinear = node.as_builtin(Builtin::ResizeBilinear).filter(|_| self.is_float(editor));
        let ([small, _], _) = bilinear.or_else(|| node.as_builtin(Builtin::ResizeNearestNeighbor))?;
        let shape = &editor.info(small).shape;
        let pays = matches!(shape[..], [_, _, _, channels] if channels >= self.channels[1])
            && shape.elements() <= editor.info(tensor).shape.elements() / 2;
        (pays && editor.is_same_encoding(small, tensor)).then(|| node.clone())
    }

    /// Adds this layer, and returns its result. That has the pixels of the layer's input.
    fn insert(self, editor: &mut Editor<'_>, activation: Activation) -> Option<usize> {
        let node = editor.node(self.id)?.clone();
        let options = Conv2DOptions { fused_activation_function: activation, ..node.options.get() }.into();
        let inputs = vec![Some(self.input), Some(self.filter), self.bias];
        let shape = with_channels(&editor.info(self.input).shape, self.channels[1]);
        let output = editor.info(self.output).with_shape(shape);
        Some(editor.insert(self.id, Node { inputs, options, ..node }, output))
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
        resize.inputs[0] = Some(Self { input: resize.input(0)?, ..self }.insert(editor, early)?);
        if let Some(clamp) = late {
            let resized = editor.insert(self.id, resize, editor.info(self.output).clone());
            resize = Node { inputs: vec![Some(resized)], ..Node::new(clamp, Options::None) };
        }
        editor.replace(self.id, resize);
        Some(())
    }

    /// A layer over joined channels is the sum of a layer over the resized part and one over the rest.
    fn split(self, editor: &mut Editor<'_>) -> Option<()> {
        let join = editor.producer(self.input)?.1.clone();
        let ConcatenationOptions { axis, fused_activation_function, .. } = join.options.get();
        let is_plain = matches!(axis, 3 | -1) && fused_activation_function == Activation::None;
        (is_plain && self.is_float(editor) && join.inputs.len() > 1).then_some(())?;
        let parts = join.inputs.iter().map(|&part| part.zip(settled_channels(editor, part?, REACH)));
        let mut parts = parts.collect::<Option<Vec<_>>>()?;
        let total = self.channels[0];
        (parts.iter().try_fold(0usize, |sum, &(_, channels)| sum.checked_add(channels))? == total).then_some(())?;

        let mut ends = [0, parts.len() - 1].into_iter();
        let (position, mut resize) = ends.find_map(|at| Some((at, self.enlargement(editor, parts[at].0)?)))?;
        let (_, width) = parts.remove(position);
        let [own, others] =
            if position == 0 { [0..width, width..total] } else { [total - width..total, 0..total - width] };
        let rest = match parts[..] {
            [(only, _)] => only,
            _ => {
                let joined = editor.info(self.input);
                let joined = joined.with_shape(with_channels(&joined.shape, others.len()));
                editor.insert(self.id, Node { inputs: parts.iter().map(|part| Some(part.0)).collect(), ..join }, joined)
            }
        };
        let small = Self { input: resize.input(0)?, filter: self.filter_for(editor, own)?, ..self };
        resize.inputs[0] = Some(small.insert(editor, Activation::None)?);
        let resized = editor.insert(self.id, resize, editor.info(self.output).clone());
        let large = Self { input: rest, filter: self.filter_for(editor, others)?, bias: None, ..self };
        let inputs = vec![Some(large.insert(editor, Activation::None)?), Some(resized)];
        let sum = AddOptions { fused_activation_function: self.activation, ..Default::default() };
        editor.replace(self.id, Node { inputs, ..Node::new(Builtin::Add, sum) });
        Some(())
    }

    /// The weights for some of the input's channels, as a node for constant folding to compute.
    fn filter_for(self, editor: &mut Editor<'_>, channels: Range<usize>) -> Option<usize> {
        let (mut inputs, shape) = (vec![Some(self.filter)], [self.channels[1], 1, 1, channels.len()]);
        for list in [[0, 0, 0, channels.start], shape] {
            inputs.push(Some(editor.add_constant(Tensor::from_slice([4], &list.map(|size| size as i64)).ok()?)));
        }
        let slice = Node { inputs, ..Node::new(Builtin::Slice, Options::None) };
        Some(editor.insert(self.id, slice, editor.info(self.filter).with_shape(shape)))
    }
}

fn with_channels(image: &[usize], channels: usize) -> Shape {
    image.iter().take(3).copied().chain([channels]).collect()
}

/// The channels of a float32 image, if a convolution's weights decide them and so no resize of the model can.
fn settled_channels(editor: &Editor<'_>, tensor: usize, reach: usize) -> Option<usize> {
    use Builtin::*;
    let (_, node) = editor.producer(tensor).filter(|_| editor.info(tensor).dtype == DType::F32)?;
    let filter = || node.input(1).filter(|&filter| editor.is_constant(filter)).map(|filter| &editor.info(filter).shape);
    let of_input = |position| settled_channels(editor, node.input(position)?, reach.checked_sub(1)?);
    match node.builtin()? {
        Conv2d => filter()?.first().copied(),
        DepthwiseConv2d => filter()?.last().copied(),
        AveragePool2d | MaxPool2d | ResizeBilinear | ResizeNearestNeighbor => of_input(0),
        Elu | Gelu | HardSwish | LeakyRelu | Logistic | Relu | Relu6 | Tanh => of_input(0),
        // Broadcasting could stretch only a single channel.
        Add | Mul | Prelu => of_input(0).or_else(|| of_input(1)).filter(|&channels| channels > 1),
        _ => None,
    }
}
