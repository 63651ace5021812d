//! Maps that run in one pass, and the operator that runs them.

use rulite_cpu::internal::stages::{Function, Source, Stage, Stages, Totals, Walk};
use rulite_tensor::Shape;
use smallvec::SmallVec;

use super::axes::{self, Axes, Numbers};
use super::steps::View;
use super::{TensorId, Tensors};
use crate::error::invalid;
use crate::types::elements;
use crate::{EvalNode, Operator, PrepareNode, Result};

/// Where operands repeat or lie apart, shorter rows would leave lanes idle.
const SHORTEST_ROW: usize = 8;

/// With this few places, the rows' length does not matter.
const FEW_PLACES: usize = 64;

/// Stages over the same places.
#[derive(Clone, Default)]
pub(super) struct Maps {
    /// Their loops are in the order in which the places are visited, which is that of the results' elements.
    pub(super) operands: Vec<View>,
    /// Each with the tensor of its result.
    pub(super) stages: Vec<(Stage, TensorId)>,
    pub(super) totals: Option<Sums>,
}

/// Sums of one of the values of [`Maps`].
#[derive(Clone)]
pub(super) struct Sums {
    pub(super) source: Source,
    /// Which element of `output` each place adds to.
    pub(super) axes: Axes,
    pub(super) divisor: f32,
    pub(super) output: TensorId,
}

impl Maps {
    /// One function of one or two operands.
    pub(super) fn of(function: Function, operands: &[View], output: TensorId) -> Self {
        let mut maps = Self::default();
        let sources = [0, operands.len() - 1].map(|side| maps.operand(&operands[side]));
        maps.stages.push((Stage { function, sources, is_output: true }, output));
        maps
    }

    fn operand(&mut self, view: &View) -> Source {
        Source::Operand(self.operands.iter().position(|known| known == view).unwrap_or_else(|| {
            self.operands.push(view.clone());
            self.operands.len() - 1
        }))
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = TensorId> {
        let results = self.stages.iter().filter(|(stage, _)| stage.is_output).map(|&(_, tensor)| tensor);
        results.chain(self.totals.as_ref().map(|totals| totals.output))
    }

    /// These stages and then `next`'s, which must read their results only place for place.
    pub(super) fn then(mut self, next: &Self) -> Self {
        let own = self.stages.len();
        let operands = next.operands.iter().map(|view| {
            let stage = self.stages.iter().position(|&(_, result)| result == view.base);
            stage.map_or_else(|| self.operand(view), Source::Stage)
        });
        let operands = SmallVec::<[_; 4]>::from_iter(operands);
        let moved = |source| match source {
            Source::Operand(index) => operands[index],
            Source::Stage(index) => Source::Stage(own + index),
        };
        let stages =
            next.stages.iter().map(|&(stage, result)| (Stage { sources: stage.sources.map(moved), ..stage }, result));
        self.stages.extend(stages);
        self.totals = next.totals.clone().map(|totals| Sums { source: moved(totals.source), ..totals });
        self
    }

    /// Whether a pass can follow their loops well.
    pub(super) fn has_loops(&self) -> bool {
        let is_dense = self.totals.is_none() && self.operands.iter().all(|view| view.axes.is_dense());
        if is_dense { self.fits_a_pass() } else { self.loops().is_some() }
    }

    fn fits_a_pass(&self) -> bool {
        self.stages.len() <= Stages::MOST_STAGES && self.operands.len() <= Stages::MOST_OPERANDS
    }

    /// The loops' lengths, with the strides of each operand and then of the totals, if a pass can follow them well.
    fn loops(&self) -> Option<(Numbers, Vec<Numbers>)> {
        self.fits_a_pass().then_some(())?;
        let lists = self.operands.iter().map(|view| &view.axes).chain(self.totals.as_ref().map(|totals| &totals.axes));
        axes::common(lists).filter(|(lens, strides)| {
            let has_long_rows =
                lens.len() == 1 || lens[lens.len() - 1] >= SHORTEST_ROW || lens.iter().product::<usize>() <= FEW_PLACES;
            has_long_rows
                && lens.len() <= Stages::MOST_DIMS
                && strides.iter().all(|strides| strides[lens.len() - 1] <= 1)
        })
    }

    pub(super) fn kernel(&self) -> Result<Stages> {
        let (lens, mut strides) = self.loops().ok_or_else(|| invalid!("the maps have no loops in common"))?;
        let totals = self.totals.as_ref().map(|&Sums { source, divisor, .. }| Totals {
            source,
            walk: Walk { start: 0, strides: strides.pop().unwrap_or_default() },
            divisor,
        });
        let walks = self.operands.iter().zip(strides).map(|(view, strides)| Walk { start: view.start, strides });
        let stages = SmallVec::<[_; 8]>::from_iter(self.stages.iter().map(|&(stage, _)| stage));
        Ok(Stages::new(&lens, walks.collect(), &stages, totals)?)
    }

    /// The inputs of a node for these maps, and its operator.
    pub(super) fn into_operator(self, tensors: &Tensors<'_>) -> Result<(Vec<TensorId>, impl Operator + use<>)> {
        // The last stage may overwrite what no stage needs after it.
        let is_last_output = self.totals.is_none() && self.stages.last().is_some_and(|(stage, _)| stage.is_output);
        let overwritable =
            (0..self.operands.len()).filter(|&index| is_last_output && self.operands[index].is_whole(tensors));
        let operator = Pass {
            kernel: self.kernel()?,
            overwritable: overwritable.collect(),
            shapes: self.outputs().map(|output| tensors.info(output).shape.clone()).collect(),
        };
        Ok((self.operands.iter().map(|view| view.base).collect(), operator))
    }
}

struct Pass {
    kernel: Stages,
    overwritable: Vec<usize>,
    shapes: Vec<Shape>,
}

impl Operator for Pass {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        self.overwritable.iter().try_for_each(|&input| node.allow_in_place(self.shapes.len() - 1, input))?;
        node.reserve_scratch::<f32>(self.kernel.scratch_len());
        self.shapes.iter().enumerate().try_for_each(|(output, shape)| node.set_output_shape(output, shape))
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (mut operands, count) = ([None; Stages::MOST_OPERANDS], node.input_count());
        for (index, operand) in operands.iter_mut().enumerate().take(count) {
            if !node.in_place(index) {
                *operand = Some(elements(node.input(index)?.bytes()));
            }
        }
        let mut outputs = SmallVec::<[&mut [f32]; Stages::MOST_STAGES + 1]>::new();
        for index in 0..self.shapes.len() {
            outputs.push(bytemuck::cast_slice_mut(node.output(index)?.into_bytes()));
        }
        let scratch = match self.kernel.scratch_len() {
            0 => &mut [],
            len => node.scratch().take(len)?,
        };
        Ok(self.kernel.run(node.cpu(), &operands[..count], &mut outputs, scratch)?)
    }
}
