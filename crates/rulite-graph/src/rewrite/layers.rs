//! Fuses a convolution or fully connected layer with the padding before it and the addition and activation after it,
//! and joins a depthwise convolution with its neighbours so that they can run in bands.

use std::iter;

use rulite_tensor::DType;

use super::{Editor, NodeId};
use crate::fused::{Follower, Fused, FusedLayer, FusedSum};
use crate::options::{Activation, AddOptions, Conv2DOptions, DepthwiseConv2DOptions, Padding};
use crate::{Builtin, Node};

/// A layer with what could be fused around it.
struct Found {
    layer: FusedLayer,
    input: usize,
    /// In the order of [`LayerInput`](crate::fused::LayerInput).
    operands: [Option<usize>; 4],
    last: NodeId,
    output: usize,
}

pub(super) fn fuse(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let mut chain = vec![find(editor, id)?];
    while let Some(next) = successor(editor, &chain) {
        chain.push(next);
    }
    let (first, last) = (&chain[0], chain[chain.len() - 1].last);
    if last == id && first.layer.padding.is_none() {
        return None;
    }
    let inputs = Vec::from_iter(iter::once(Some(first.input)).chain(chain.iter().flat_map(|found| found.operands)));
    editor.fuse(last, Fused::Layers(chain.into_iter().map(|found| found.layer).collect()).node(inputs))
}

/// The next layer of the pattern: any convolution, a depthwise one, a pointwise one. Either end may be missing.
fn successor(editor: &Editor<'_>, chain: &[Found]) -> Option<Found> {
    let previous = chain.last()?;
    let (mut id, reader) = editor.sole_reader(previous.output)?;
    if let Some((_, padded)) = reader.as_builtin::<2>(Builtin::Pad) {
        id = editor.sole_reader(padded)?.0;
    }
    let next = find(editor, id).filter(|next| next.input == previous.output)?;
    let joins = match (previous.layer.op, next.layer.op) {
        (Builtin::Conv2d, Builtin::DepthwiseConv2d) => chain.len() == 1,
        (Builtin::DepthwiseConv2d, Builtin::Conv2d) => matches!(editor.info(next.operands[0]?).shape[..], [_, 1, 1, _]),
        _ => false,
    };
    (joins && !next.operands.contains(&Some(previous.output))).then_some(next)
}

fn find(editor: &Editor<'_>, id: NodeId) -> Option<Found> {
    let node = editor.node(id)?;
    let op @ (Builtin::Conv2d | Builtin::DepthwiseConv2d | Builtin::FullyConnected) = node.builtin()? else {
        return None;
    };
    let (input, &[output]) = (node.input(0)?, &node.outputs[..]) else { return None };
    let dtype = editor.info(output).dtype;
    if node.inputs.len() > 3
        || editor.info(input).dtype != dtype
        || !matches!(dtype, DType::F32 | DType::I8 | DType::U8)
    {
        return None;
    }
    let layer = FusedLayer { output: Some(editor.info(output).clone()), ..FusedLayer::new(op, node.options.clone()) };
    let mut found =
        Found { layer, input, operands: [Some(node.input(1)?), node.input(2), None, None], last: id, output };
    found.take_padding(editor, node);
    found.take_bias(editor);
    found.take_residual(editor);
    found.take_follower(editor);
    Some(found)
}

impl Found {
    fn take_padding(&mut self, editor: &Editor<'_>, node: &Node) -> Option<()> {
        let stored = match self.layer.op {
            Builtin::Conv2d => node.options.get::<Conv2DOptions>().padding,
            Builtin::DepthwiseConv2d => node.options.get::<DepthwiseConv2DOptions>().padding,
            _ => return None,
        };
        let (unpadded, sides) = zero_padding(editor, self.input).filter(|_| stored == Padding::Valid)?;
        let [[0, 0], rows, columns, [0, 0]] = sides[..] else { return None };
        (self.layer.padding, self.input) = (Some([rows, columns]), unpadded);
        Some(())
    }

    /// Takes the addition of a constant vector as the bias of a float layer that has none.
    fn take_bias(&mut self, editor: &Editor<'_>) -> Option<()> {
        let (id, node) = editor.sole_reader(self.output)?;
        let ([first, second], output) = node.as_builtin(Builtin::Add)?;
        let bias = if first == self.output { second } else { first };
        let is_float = [self.output, bias, output].iter().all(|&tensor| editor.info(tensor).dtype == DType::F32);
        let filter = &editor.info(self.operands[0]?).shape;
        let channels = if self.layer.op == Builtin::DepthwiseConv2d { filter.last() } else { filter.first() };
        let fits = is_float
            && self.operands[1].is_none()
            && self.layer.is_unclamped()
            && node.options.get::<AddOptions>().fused_activation_function == Activation::None
            && [self.operands[0]?, bias].iter().all(|&tensor| editor.is_constant(tensor))
            && editor.info(bias).shape[..] == [*channels?];
        fits.then(|| (self.operands[1], self.last, self.output) = (Some(bias), id, output))
    }

    fn take_residual(&mut self, editor: &Editor<'_>) -> Option<()> {
        let (id, node) = editor.sole_reader(self.output)?;
        let ([first, second], output) = node.as_builtin(Builtin::Add)?;
        let mut residual = if first == self.output { second } else { first };
        let (own, other) = (editor.info(self.output), editor.info(residual));
        let is_float = own.dtype == DType::F32;
        let fits =
            first != second && own.shape == other.shape && [other.dtype, editor.info(output).dtype] == [own.dtype; 2];
        // A float layer has one clamp, and it comes after the addition.
        if !fits || (is_float && !self.layer.is_unclamped()) {
            return None;
        }
        let mut padded_channels = 0;
        if let Some((narrower, sides)) = zero_padding(editor, residual).filter(|_| is_float)
            && let [[0, 0], [0, 0], [0, 0], [0, after]] = sides[..]
        {
            (residual, padded_channels) = (narrower, after);
        }
        let activation = node.options.get::<AddOptions>().fused_activation_function;
        let sum = FusedSum {
            activation,
            is_first: second == self.output,
            padded_channels,
            output: editor.info(output).clone(),
        };
        (self.layer.residual, self.operands[2], self.last, self.output) = (Some(sum), Some(residual), id, output);
        Some(())
    }

    fn take_follower(&mut self, editor: &Editor<'_>) -> Option<()> {
        use Builtin::{Elu, Gelu, HardSwish, LeakyRelu, Logistic, Prelu, Relu, Relu0To1, Relu6, ReluN1To1, Tanh};
        let (id, node) = editor.sole_reader(self.output)?;
        let (own, &[output]) = (editor.info(self.output), &node.outputs[..]) else { return None };
        let (is_float, keeps_type) = (own.dtype == DType::F32, editor.info(output).dtype == own.dtype);
        let follower = match (&node.fused, node.builtin(), &node.inputs[..]) {
            (&Some(Fused::Activation { function, least_rank }), ..) if self.has_rank(least_rank) => {
                Follower::Function(function)
            }
            (Some(Fused::Table { entries, least_rank }), ..) if self.has_rank(*least_rank) => {
                Follower::Table(entries.clone())
            }
            (
                _,
                Some(op @ (Elu | Gelu | HardSwish | LeakyRelu | Logistic | Relu | Relu0To1 | Relu6 | ReluN1To1 | Tanh)),
                [_],
            ) if keeps_type => Follower::Builtin(op, node.options.clone()),
            (_, Some(Prelu), &[_, Some(slopes)]) if is_float && keeps_type && self.layer.is_unclamped() => {
                let info = editor.info(slopes);
                let is_per_channel =
                    info.shape.last() == own.shape.last() && info.shape.last() == Some(&info.shape.elements());
                (is_per_channel && info.dtype == DType::F32 && editor.is_constant(slopes)).then_some(())?;
                self.operands[3] = Some(slopes);
                Follower::Prelu
            }
            _ => return None,
        };
        (self.layer.follower, self.last, self.output) = (Some((follower, editor.info(output).clone())), id, output);
        Some(())
    }

    /// Whether the layer's output has at least this rank, whatever its input.
    fn has_rank(&self, rank: usize) -> bool {
        rank <= if self.layer.op == Builtin::FullyConnected { 1 } else { 4 }
    }
}

/// The input of a `PAD` that makes `tensor` for one reader, and how much it adds before and after each axis.
fn zero_padding(editor: &Editor<'_>, tensor: usize) -> Option<(usize, [[usize; 2]; 4])> {
    let (_, pad) = editor.sole_reader(tensor).and(editor.producer(tensor))?;
    editor.padding(pad).filter(|_| pad.inputs.len() == 2)
}
