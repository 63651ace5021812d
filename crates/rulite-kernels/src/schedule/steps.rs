//! Steps in the making.

use std::borrow::Cow;

use rulite_cpu::internal::{CopyAxis, StridedCopy};
use rulite_graph::{Node, OpCode, Options};
use rulite_tensor::Shape;
use smallvec::SmallVec;

use super::axes::Axes;
use super::layers::{self, LayerWork};
use super::maps::Maps;
use super::{Scheduled, Task, TensorId, Tensors};
use crate::{EvalNode, Operator, PrepareNode, Registry, Result};

/// Elements of the tensor `base`, from `start` on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct View {
    pub(super) base: TensorId,
    pub(super) start: usize,
    pub(super) axes: Axes,
}

impl View {
    pub(super) fn whole(base: TensorId, tensors: &Tensors<'_>) -> Self {
        Self { base, start: 0, axes: Axes::dense(tensors.len(base)) }
    }

    /// Whether it is all of its base's elements, as they lie.
    pub(super) fn is_whole(&self, tensors: &Tensors<'_>) -> bool {
        self.axes.is_dense() && self.axes.places() == tensors.len(self.base)
    }
}

/// The file's nodes that a step stands for.
pub(super) type Sources = SmallVec<[usize; 4]>;

pub(super) type TensorList = SmallVec<[TensorId; 6]>;

pub(super) struct Step<'a> {
    pub(super) work: Work<'a>,
    /// The candidate that does just this work, if there is one.
    pub(super) candidate: Option<usize>,
    pub(super) sources: Sources,
    /// Why it has not joined an earlier step.
    pub(super) reason: &'static str,
}

pub(super) enum Work<'a> {
    /// A node, and whether other steps may take it over.
    Node(Cow<'a, Node>, bool),
    /// Writes out a view as this tensor.
    Copy(View, TensorId),
    Maps(Maps),
    /// Each takes the result of the one before.
    Layers(Vec<LayerWork<'a>>),
}

impl Step<'_> {
    /// The tensors that it reads, each once.
    pub(super) fn inputs(&self) -> TensorList {
        let mut inputs = TensorList::new();
        let mut add = |input| inputs.push(input);
        match &self.work {
            Work::Node(node, _) => node.operands().for_each(add),
            Work::Copy(view, _) => add(view.base),
            Work::Maps(maps) => maps.operands.iter().for_each(|view| add(view.base)),
            Work::Layers(layers) => {
                add(layers[0].input);
                layers.iter().for_each(|layer| layer.for_each_operand(&mut add));
            }
        }
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    pub(super) fn outputs(&self) -> TensorList {
        match &self.work {
            Work::Node(node, _) => node.results().collect(),
            &Work::Copy(_, output) => [output][..].into(),
            Work::Maps(maps) => maps.outputs().collect(),
            Work::Layers(layers) => layers.last().map(|last| last.output).into_iter().collect(),
        }
    }

    /// Notes that it now does the work of `other` too.
    pub(super) fn absorb(&mut self, other: Sources) {
        self.candidate = None;
        self.sources.extend(other);
    }

    pub(super) fn finish(mut self, tensors: &Tensors<'_>) -> Result<Scheduled> {
        if let Some(candidate) = self.candidate {
            return Ok(Scheduled { task: Task::Alone(candidate), reason: self.reason });
        }
        let outputs = self.outputs().iter().map(|output| output.0).collect();
        let made = |name, inputs: Vec<TensorId>, operator: Box<dyn Operator>| {
            (Node::new(OpCode::Fused(name), Options::None).reading(inputs), operator)
        };
        let (mut node, operator) = match self.work {
            Work::Node(node, _) => {
                let operator = Registry::builtin().instantiate(&node)?;
                (node.into_owned(), operator)
            }
            Work::Copy(view, output) => {
                let name = if view.axes.is_dense() { "view" } else { "rearrange" };
                made(name, vec![view.base], Box::new(Rearrange::new(&view, output, tensors)?))
            }
            Work::Maps(maps) => {
                let name = if maps.totals.is_some() { "sum" } else { "maps" };
                let (inputs, operator) = maps.into_operator(tensors)?;
                made(name, inputs, Box::new(operator))
            }
            Work::Layers(list) => {
                let name = layers::name(&list);
                let (inputs, operator) = layers::into_operator(list, tensors)?;
                made(name, inputs, Box::new(operator))
            }
        };
        self.sources.sort_unstable();
        self.sources.dedup();
        (node.outputs, node.sources) = (outputs, self.sources.into_vec());
        Ok(Scheduled { task: Task::Made(Box::new(node), operator), reason: self.reason })
    }
}

/// Copies a view's elements in their order.
struct Rearrange {
    copy: StridedCopy,
    /// Where the bytes start, if they lie as they must.
    offset: Option<usize>,
    shape: Shape,
}

impl Rearrange {
    fn new(view: &View, output: TensorId, tensors: &Tensors<'_>) -> Result<Self> {
        let (info, mut inner) = (tensors.info(output), view.axes.places());
        let axes = view.axes.iter().map(|axis| {
            inner /= axis.len;
            CopyAxis { len: axis.len, from: axis.stride as isize, to: inner }
        });
        let size = info.dtype.size().unwrap_or(1);
        let copy = StridedCopy::new(size, view.start, 0, &Vec::from_iter(axes))?;
        Ok(Self { copy, offset: view.axes.is_dense().then_some(view.start * size), shape: info.shape.clone() })
    }
}

impl Operator for Rearrange {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        self.offset.map_or(Ok(()), |offset| node.allow_view(0, 0, offset))?;
        node.set_output_shape(0, &self.shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        Ok(self.copy.run(node.cpu(), node.input(0)?.bytes(), node.output(0)?.into_bytes())?)
    }
}
