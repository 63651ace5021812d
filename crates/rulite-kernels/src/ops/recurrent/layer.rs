//! The walk over a batch of sequences that all recurrent operators share.

use std::ops::{Range, RangeInclusive};

use rulite_tensor::{DType, Element, TensorInfo, TensorView, TensorViewMut};

use crate::error::ensure;
use crate::shapes::dims;
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result, Scratch};

/// The computation of one time step, with its weights and state among the node's inputs.
pub(super) trait Cell: Send {
    /// Whether the node gives this cell weights for an auxiliary input.
    fn takes_auxiliary(&self, _node: &PrepareNode<'_>) -> bool {
        false
    }

    /// Checks the weights and state, reserves scratch, and returns how many values each step puts out.
    fn prepare(&mut self, node: &mut PrepareNode<'_>, feed: Feed<'_>) -> Result<usize>;

    /// Packs weights, for this sequence as the input.
    fn commit(&mut self, _node: &mut PrepareNode<'_>, _input: &TensorInfo) -> Result<()> {
        Ok(())
    }

    fn run<'a>(&self, node: &mut EvalNode<'a>, scratch: &mut Scratch<'a>, pass: Pass<'_>) -> Result<()>;
}

/// What a cell will be fed.
#[derive(Clone, Copy)]
pub(super) struct Feed<'a> {
    pub(super) input: &'a TensorInfo,
    pub(super) order: Order,
    pub(super) batch: usize,
    /// The values in each step of the input: at least one.
    pub(super) features: usize,
    /// The same for the auxiliary input, if the cell takes one.
    pub(super) auxiliary_features: Option<usize>,
}

impl Feed<'_> {
    /// The most features of either input.
    pub(super) fn widest(&self) -> usize {
        self.features.max(self.auxiliary_features.unwrap_or(0))
    }
}

/// The axes of the input and output that come before their features.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    OneStep,
    TimeMajor,
    BatchMajor,
}

impl Order {
    pub(super) fn of(time_major: bool) -> Self {
        if time_major { Self::TimeMajor } else { Self::BatchMajor }
    }

    /// The batch, the steps and the features.
    fn sizes(self, role: &str, shape: &[usize]) -> Result<[usize; 3]> {
        match self {
            Self::OneStep => dims(role, shape).map(|[batch, features]| [batch, 1, features]),
            Self::TimeMajor => dims(role, shape).map(|[steps, batch, features]| [batch, steps, features]),
            Self::BatchMajor => dims(role, shape),
        }
    }
}

/// One cell that goes forward in time, and perhaps one that goes backward.
pub(super) struct Layer {
    order: Order,
    input_count: RangeInclusive<usize>,
    ways: Ways,
    directions: Vec<Direction>,
}

/// How the two directions of a layer share their inputs and outputs.
#[derive(Clone, Copy)]
pub(super) struct Ways {
    /// Where the node may list a second sequence, which feeds each cell that has weights for it.
    pub(super) second_input: Option<usize>,
    /// Whether that sequence is otherwise the backward cell's only input.
    pub(super) stacked: bool,
    /// Whether both write one output, side by side.
    pub(super) merged: bool,
}

impl Ways {
    const ONE: Self = Self { second_input: None, stacked: false, merged: true };
}

struct Direction {
    cell: Box<dyn Cell>,
    input: usize,
    auxiliary: Option<usize>,
    width: usize,
}

impl Direction {
    fn new(cell: impl Cell + 'static) -> Self {
        Self { cell: Box::new(cell), input: 0, auxiliary: None, width: 0 }
    }
}

impl Layer {
    pub(super) fn forward(order: Order, input_count: RangeInclusive<usize>, cell: impl Cell + 'static) -> Self {
        Self { order, input_count, ways: Ways::ONE, directions: vec![Direction::new(cell)] }
    }

    pub(super) fn bidirectional(order: Order, input_count: usize, ways: Ways, cells: [impl Cell + 'static; 2]) -> Self {
        Self { order, input_count: input_count..=input_count, ways, directions: cells.map(Direction::new).into() }
    }
}

impl Operator for Layer {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let Ways { second_input, stacked, merged } = self.ways;
        node.expect(self.input_count.clone(), if merged { 1 } else { 2 })?;
        let (order, first) = (self.order, node.input(0)?);
        let [batch, steps, _] = order.sizes("input", &first.shape)?;
        let features_of = |role, info: &TensorInfo| {
            require_type(role, info.dtype, &[first.dtype])?;
            let [its_batch, its_steps, features] = order.sizes(role, &info.shape)?;
            let shape = &info.shape;
            ensure!([its_batch, its_steps] == [batch, steps], "the {role} is {shape}, but the input {}", first.shape);
            ensure!(features > 0, "the {role} has shape {shape}, but needs at least one feature");
            Ok(features)
        };

        for (index, direction) in self.directions.iter_mut().enumerate() {
            direction.auxiliary = second_input.filter(|_| direction.cell.takes_auxiliary(node));
            let is_stacked = stacked && index == 1 && direction.auxiliary.is_none();
            direction.input =
                second_input.filter(|&slot| is_stacked && node.optional_input(slot).is_some()).unwrap_or(0);

            let input = node.input(direction.input)?;
            let features = features_of("input", input)?;
            let auxiliary_features =
                direction.auxiliary.map(|slot| features_of("auxiliary input", node.input(slot)?)).transpose()?;
            direction.width =
                direction.cell.prepare(node, Feed { input, order, batch, features, auxiliary_features })?;
            ensure!(direction.width > 0, "the weights have no rows, but need at least one");
        }

        for (index, writers) in self.directions.chunks(if merged { 2 } else { 1 }).enumerate() {
            require_type("output", node.output(index)?.dtype, &[first.dtype])?;
            let mut shape = first.shape.clone();
            shape[first.shape.rank() - 1] = writers.iter().map(|direction| direction.width).sum();
            node.set_output_shape(index, shape)?;
        }
        let matrices = (1..node.input_count())
            .filter(|&slot| !node.is_variable(slot))
            .filter_map(|slot| node.optional_input(slot));
        let weights = matrices
            .filter(|info| info.shape.rank() == 2)
            .map(|info| info.shape.elements())
            .fold(0, usize::saturating_add);
        node.declare_multiply_adds(weights.saturating_mul(batch * steps));
        Ok(())
    }

    fn commit(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        self.directions.iter_mut().try_for_each(|direction| direction.cell.commit(node, node.input(direction.input)?))
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let mut scratch = node.scratch();
        let (mut output, mut offset) = (node.output(0)?, 0);
        for (index, direction) in self.directions.iter().enumerate() {
            let backward = index == 1;
            if backward && !self.ways.merged {
                (output, offset) = (node.output(1)?, 0);
            }
            let pass = Pass {
                input: node.input(direction.input)?,
                auxiliary: direction.auxiliary.map(|slot| node.input(slot)).transpose()?,
                output: output.reborrow(),
                columns: offset..offset + direction.width,
                order: self.order,
                backward,
            };
            direction.cell.run(node, &mut scratch, pass)?;
            offset += direction.width;
        }
        Ok(())
    }
}

/// One cell's way through the sequences.
pub(super) struct Pass<'a> {
    pub(super) input: TensorView<'a>,
    auxiliary: Option<TensorView<'a>>,
    output: TensorViewMut<'a>,
    columns: Range<usize>,
    order: Order,
    backward: bool,
}

/// One time step of one sequence.
pub(super) struct Step<'a, T> {
    /// Which sequence of the batch it is, and so which row of the state.
    pub(super) sequence: usize,
    /// Which row of the input and of the output it is.
    pub(super) row: usize,
    pub(super) input: &'a [T],
    /// Empty if there is none.
    pub(super) auxiliary: &'a [T],
    pub(super) output: &'a mut [T],
}

impl Pass<'_> {
    pub(super) fn for_each_step<T: Element>(self, compute: &mut dyn FnMut(Step<'_, T>)) -> Result<()> {
        let [batch, steps, features] = self.order.sizes("input", self.input.shape())?;
        let input = self.input.data::<T>()?;
        let auxiliary = self.auxiliary.map_or(Ok(&[][..]), |auxiliary| auxiliary.data())?;
        let output = self.output.into_data::<T>()?;
        let rows = (batch * steps).max(1);
        let (auxiliary_features, width) = (auxiliary.len() / rows, output.len() / rows);

        for sequence in 0..batch {
            for step in 0..steps {
                let time = if self.backward { steps - 1 - step } else { step };
                let row =
                    if self.order == Order::TimeMajor { time * batch + sequence } else { sequence * steps + time };
                compute(Step {
                    sequence,
                    row,
                    input: &input[row * features..][..features],
                    auxiliary: &auxiliary[row * auxiliary_features..][..auxiliary_features],
                    output: &mut output[row * width..][self.columns.clone()],
                });
            }
        }
        Ok(())
    }
}

/// Checks the type and shape of the input in this `role`.
pub(super) fn require_input(
    node: &PrepareNode<'_>,
    role: &str,
    slot: usize,
    dtype: DType,
    shape: &[usize],
) -> Result<()> {
    let info = node.input(slot)?;
    let matches = info.dtype == dtype && *info.shape == *shape;
    ensure!(matches, "input {slot}, the {role}, is {} {}, but must be {dtype} {shape:?}", info.dtype, info.shape);
    Ok(())
}

/// Checks that an input is a variable with `width` values for each sequence of the batch.
pub(super) fn require_state(
    node: &PrepareNode<'_>,
    slot: usize,
    dtype: DType,
    batch: usize,
    width: usize,
) -> Result<()> {
    let state = node.input(slot)?;
    require_type("state", state.dtype, &[dtype])?;
    ensure!(node.is_variable(slot), "input {slot} holds state, so it must be a variable tensor");
    ensure!(
        batch.checked_mul(width) == Some(state.shape.elements()),
        "the state in input {slot} has shape {}, but a batch of {batch} needs [{batch}, {width}]; \
         export the model for that batch size",
        state.shape
    );
    Ok(())
}
