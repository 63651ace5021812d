//! A convolution or fully connected layer, with the padding before it and the maps after it.

use rulite_cpu::Activation;
use rulite_cpu::Arithmetic;
use rulite_cpu::internal::FloatBinary;
use rulite_cpu::internal::QuantizedBinary;
use rulite_cpu::internal::stages::{Function, Stages};
use rulite_graph::internal::fused::Fused;
use rulite_graph::{Builtin, Node};
use rulite_tensor::{DType, Shape, TensorInfo};

use super::axes::Axes;
use super::maps::Maps;
use super::steps::View;
use super::{TensorId, Tensors};
use crate::elementwise::{Binary, Unary, quantized_types};
use crate::ops::linear::{ByteStage, Epilogue, Layer, Layers, Settings};
use crate::types::UNBOUNDED;
use crate::{Operator, Result};

#[derive(Clone)]
pub(super) struct LayerWork<'a> {
    node: &'a Node,
    pub(super) settings: Settings,
    pub(super) input: TensorId,
    /// That of the elements of `input`, as the layer takes them.
    pub(super) input_shape: Shape,
    pub(super) filter: TensorId,
    bias: Option<TensorId>,
    /// What the layer's own output stage adds and multiplies, while the sums are in registers.
    residual: Option<TensorId>,
    slopes: Option<TensorId>,
    /// What is done to a band of floats after that. Its first operand is the band.
    maps: Option<Maps>,
    /// The same for bytes.
    bytes: Vec<ByteStage>,
    own: TensorId,
    /// The result of all that.
    pub(super) output: TensorId,
}

/// The input of a `PAD` of images, and how much it adds before and after each axis.
pub(super) fn zero_padding(node: &Node, tensors: &Tensors<'_>) -> Option<(TensorId, [[usize; 2]; 4])> {
    let (input, amounts) = node.operand(0).zip(node.operand(1)).filter(|_| node.builtin() == Some(Builtin::Pad))?;
    let [from, to] = [input, node.result()?].map(|tensor| tensors.info(tensor));
    (from.quantization == to.quantization && from.shape.rank() == 4).then_some(())?;
    let amounts = tensors.integers(amounts)?.exactly::<8>("amounts").ok()?;
    amounts.iter().all(|&amount| u16::try_from(amount).is_ok()).then_some(())?;
    Some((input, std::array::from_fn(|axis| [amounts[2 * axis] as usize, amounts[2 * axis + 1] as usize])))
}

impl<'a> LayerWork<'a> {
    /// `input` holds the elements of the node's.
    pub(super) fn new(node: &'a Node, input: TensorId, tensors: &Tensors<'_>) -> Option<Self> {
        Some(Self {
            node,
            settings: Settings::of(node).ok()?,
            input,
            input_shape: tensors.info(node.operand(0)?).shape.clone(),
            filter: node.operand(1)?,
            bias: node.operand(2),
            residual: None,
            slopes: None,
            maps: None,
            bytes: Vec::new(),
            own: node.result()?,
            output: node.result()?,
        })
    }

    /// The layer's own result.
    pub(super) fn own<'t>(&self, tensors: &'t Tensors<'_>) -> &'t TensorInfo {
        tensors.info(self.own)
    }

    fn channels(&self, tensors: &Tensors<'_>) -> usize {
        self.own(tensors).shape.last().copied().unwrap_or(1)
    }

    /// Visits the tensors that it reads besides its input.
    pub(super) fn for_each_operand(&self, mut visit: impl FnMut(TensorId)) {
        visit(self.filter);
        [&self.bias, &self.residual, &self.slopes].into_iter().flatten().for_each(|&operand| visit(operand));
        self.maps.iter().for_each(|maps| maps.operands[1..].iter().for_each(|view| visit(view.base)));
        self.bytes.iter().filter_map(ByteStage::operand).for_each(|term| visit(TensorId(term)));
    }

    /// Whether its input is one of those too.
    pub(super) fn reads_input_twice(&self) -> bool {
        let mut found = false;
        self.for_each_operand(|operand| found |= operand == self.input);
        found
    }

    /// Reads `unpadded` in place of its input, which is that with zeros at these sides.
    pub(super) fn take_padding(
        &mut self,
        unpadded: TensorId,
        sides: [[usize; 2]; 4],
        tensors: &Tensors<'_>,
    ) -> Option<()> {
        let [[0, 0], rows, columns, [0, 0]] = sides else { return None };
        // A float input that is quantized by its range would have another zero.
        let is_plain = tensors.info(self.input).shape == self.input_shape
            && tensors.info(self.input).dtype == self.own(tensors).dtype;
        self.settings = self.settings.padded([rows, columns]).filter(|_| is_plain)?;
        (self.input, self.input_shape) = (unpadded, tensors.info(unpadded).shape.clone());
        Some(())
    }

    /// Appends one map of the layer's result. `narrower` gives what a tensor is, if that has only gained channels of zeros.
    pub(super) fn append_map(
        &mut self,
        next: &Maps,
        narrower: impl FnOnce(TensorId) -> Option<TensorId>,
        tensors: &Tensors<'_>,
    ) -> Option<()> {
        let own = View::whole(self.output, tensors);
        let ([(stage, result)], None) = (&next.stages[..], &next.totals) else { return None };
        let is_in_order = next.operands.iter().all(|view| view.base != self.output || *view == own);
        (is_in_order && tensors.info(self.output).dtype == DType::F32).then_some(())?;
        if self.absorb(stage.function, &next.operands, narrower, tensors).is_none() {
            let so_far = self.maps.take().unwrap_or_else(|| Maps { operands: vec![own], ..Maps::default() });
            let mut maps = so_far.then(next);
            maps.stages.iter_mut().for_each(|(stage, own)| stage.is_output = own == result);
            maps.has_loops().then_some(())?;
            self.maps = Some(maps);
        }
        self.output = *result;
        Some(())
    }

    /// Gives a map to the output stage, which does a bias, a residual, slopes and a clamp, in that order.
    fn absorb(
        &mut self,
        function: Function,
        operands: &[View],
        narrower: impl FnOnce(TensorId) -> Option<TensorId>,
        tensors: &Tensors<'_>,
    ) -> Option<()> {
        (self.maps.is_none() && self.settings.bounds == UNBOUNDED).then_some(())?;
        let (len, channels) = (tensors.len(self.output), self.channels(tensors));
        let is_per_channel = |view: &View| {
            tensors.len(view.base) == channels && view.axes == Axes::new(&[len / channels, channels], &[0, 1])
        };
        self.settings.bounds = match (function, operands) {
            (Function::Unary(Activation::Clamp(min, max)), _) => [min, max],
            (Function::Binary(FloatBinary::Prelu, bounds), [own, slopes])
                if own.base == self.output && is_per_channel(slopes) =>
            {
                self.slopes.is_none().then(|| self.slopes = Some(slopes.base))?;
                bounds
            }
            (Function::Binary(FloatBinary::Add, bounds), [first, second]) if self.slopes.is_none() => {
                let term = if first.base == self.output { second } else { first };
                if self.bias.is_none() && is_per_channel(term) && tensors.is_constant(term.base) {
                    self.bias = Some(term.base);
                } else {
                    (self.residual.is_none() && term.is_whole(tensors)).then_some(())?;
                    let is_image = tensors.info(term.base).shape == self.own(tensors).shape;
                    self.residual = is_image.then(|| narrower(term.base)).flatten().or(Some(term.base));
                }
                bounds
            }
            _ => return None,
        };
        Some(())
    }

    /// Appends a node that makes a byte of each of the layer's, or adds another tensor's to them.
    pub(super) fn append_bytes(&mut self, node: &Node, arithmetic: Arithmetic, tensors: &Tensors<'_>) -> Option<()> {
        let (output, current) = (node.result()?, tensors.info(self.output));
        let is_like = |tensor| {
            matches!(tensors.info(tensor).dtype, DType::I8 | DType::U8)
                && tensors.len(tensor) == current.shape.elements()
        };
        node.operands().chain([output]).all(is_like).then_some(())?;
        let stage = match (&node.fused, node.operand(0)?, node.operand(1)) {
            (Some(Fused::Table { entries, .. }), ..) => ByteStage::Table(Box::new(**entries)),
            (.., None) => ByteStage::Table(Box::new(Unary::of(node)?.table(current, tensors.info(output)).ok()??)),
            (_, first, Some(second)) if node.builtin() == Some(Builtin::Add) && first != second => {
                let infos = [first, second].map(|term| tensors.info(term));
                let types = quantized_types(infos, tensors.info(output), Binary::of(node).ok()??.bounds).ok()?;
                let is_first = second == self.output;
                ByteStage::Add {
                    kernel: QuantizedBinary::add(&types, arithmetic),
                    term: if is_first { first.0 } else { second.0 },
                    is_first,
                }
            }
            _ => return None,
        };
        match (self.bytes.last_mut(), stage) {
            (Some(ByteStage::Table(earlier)), ByteStage::Table(later)) => {
                **earlier = earlier.map(|byte| later[usize::from(byte)])
            }
            (_, stage) => (self.bytes.len() < Stages::MOST_OPERANDS).then(|| self.bytes.push(stage))?,
        }
        self.output = output;
        Some(())
    }
}

/// What profiles call these layers.
pub(super) fn name(layers: &[LayerWork<'_>]) -> &'static str {
    match layers {
        [only] if only.node.builtin() == Some(Builtin::Conv2d) => "conv",
        [only] if only.node.builtin() == Some(Builtin::DepthwiseConv2d) => "depthwise",
        [_] => "fully_connected",
        _ => "chain",
    }
}

/// The inputs of a node for these layers, and its operator.
pub(super) fn into_operator(
    list: Vec<LayerWork<'_>>,
    tensors: &Tensors<'_>,
) -> Result<(Vec<TensorId>, impl Operator + use<>)> {
    let (mut inputs, shape) =
        (Vec::with_capacity(1 + 3 * list.len()), tensors.info(list[list.len() - 1].output).shape.clone());
    inputs.push(list[0].input);
    let mut position = |tensor: TensorId| {
        inputs.push(tensor);
        inputs.len() - 1
    };
    let mut layers = Vec::with_capacity(list.len());
    for work in list {
        let (input, output) = (tensors.info(work.input).with_shape(&work.input_shape), work.own(tensors).clone());
        let (filter, bias) = (position(work.filter), work.bias.map(&mut position));
        let maps = work.maps.map(|maps| {
            maps.kernel().map(|kernel| (kernel, maps.operands[1..].iter().map(|view| position(view.base)).collect()))
        });
        let epilogue = Epilogue {
            maps: maps.transpose()?,
            residual: work.residual.map(&mut position),
            slopes: work.slopes.map(&mut position),
            bytes: work.bytes.into_iter().map(|stage| stage.renumbered(|tensor| position(TensorId(tensor)))).collect(),
        };
        layers.push(Layer { settings: work.settings, input, output, filter, bias, epilogue });
    }
    Ok((inputs, Layers::new(layers, shape)))
}
