//! Which of a node's many inputs play which part in an LSTM cell.

use rulite_tensor::{DType, Element};

use super::super::layer::{Feed, require_input, require_state};
use super::super::real::Weights;
use crate::error::ensure;
use crate::shapes::dims;
use crate::{EvalNode, PrepareNode, Result};

/// Where each run of a cell's tensors starts in the node's inputs. A run for the gates follows [`Role`]'s order.
#[derive(Clone, Copy)]
pub(crate) struct Slots {
    /// Four input matrices, four recurrent ones, three peepholes, four biases, the projection and its bias.
    weights: usize,
    /// The output state, then the cell state.
    states: usize,
    norms: Option<usize>,
    auxiliary: Option<usize>,
}

impl Slots {
    pub(crate) const ONLY: Self = Self { weights: 1, states: 18, norms: Some(20), auxiliary: None };
    pub(crate) const FORWARD: Self = Self { weights: 1, states: 35, norms: None, auxiliary: Some(40) };
    pub(crate) const BACKWARD: Self = Self { weights: 18, states: 37, norms: None, auxiliary: Some(44) };

    pub(super) fn has_auxiliary_weights(&self, node: &PrepareNode<'_>) -> bool {
        self.auxiliary.is_some_and(|first| (first..first + 4).any(|slot| node.optional_input(slot).is_some()))
    }
}

/// What a gate does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Input,
    Forget,
    Cell,
    Output,
}

/// The inputs that belong to one gate.
#[derive(Clone, Copy)]
pub(super) struct GateSlots {
    pub(super) role: Role,
    pub(super) weights: usize,
    pub(super) auxiliary: Option<usize>,
    pub(super) recurrent: usize,
    /// Whether the recurrent weights are just the diagonal of their matrix.
    pub(super) diagonal: bool,
    pub(super) peephole: Option<usize>,
    pub(super) norm: Option<usize>,
    pub(super) bias: usize,
}

/// The checked inputs of a cell, and its sizes.
#[derive(Default)]
pub(super) struct Wiring {
    /// In [`Role`]'s order. If the input gate is left out, it is one minus the forget gate.
    pub(super) gates: Vec<GateSlots>,
    pub(super) projection: Option<usize>,
    pub(super) projection_bias: Option<usize>,
    pub(super) output_state: usize,
    pub(super) cell_state: usize,
    pub(super) cells: usize,
    pub(super) outputs: usize,
    /// The most rows and columns of any matrix.
    pub(super) extent: [usize; 2],
}

impl Wiring {
    pub(super) fn check(node: &PrepareNode<'_>, slots: Slots, feed: Feed<'_>) -> Result<Self> {
        let first = slots.weights;
        let given = |slot: usize| node.optional_input(slot).map(|_| slot);
        let [cells, _] = dims("weight matrix", &node.input(first + 3)?.shape)?;
        ensure!(cells > 0, "the weights have no rows, but need at least one");
        let (projection, projection_bias) = (given(first + 15), given(first + 16));
        let [outputs, _] = projection.map_or(Ok([cells; 2]), |slot| dims("projection", &node.input(slot)?.shape))?;
        ensure!(projection.is_some() || projection_bias.is_none(), "it has a projection bias, but no projection");

        let has_input_gate = [first, first + 4, first + 11].into_iter().any(|slot| given(slot).is_some());
        let roles = [(Role::Input, Some(8)), (Role::Forget, Some(9)), (Role::Cell, None), (Role::Output, Some(10))];
        let gates = roles.into_iter().skip(usize::from(!has_input_gate)).map(|(role, peephole)| {
            let index = role as usize;
            GateSlots {
                role,
                weights: first + index,
                auxiliary: slots.auxiliary.filter(|_| feed.auxiliary_features.is_some()).map(|slot| slot + index),
                recurrent: first + 4 + index,
                diagonal: node.optional_input(first + 4 + index).is_some_and(|info| info.shape.rank() == 1),
                peephole: peephole.and_then(|offset| given(first + offset)),
                norm: slots.norms.and_then(|slot| given(slot + index)),
                bias: first + 11 + index,
            }
        });
        let wiring = Self {
            gates: gates.collect(),
            projection,
            projection_bias,
            output_state: slots.states,
            cell_state: slots.states + 1,
            cells,
            outputs,
            extent: [cells.max(outputs), cells.max(outputs).max(feed.widest())],
        };
        wiring.check_tensors(node, feed)?;
        Ok(wiring)
    }

    fn check_tensors(&self, node: &PrepareNode<'_>, feed: Feed<'_>) -> Result<()> {
        let (cells, outputs, integer) = (self.cells, self.outputs, feed.input.dtype == DType::I8);
        let weights = |role, slot, integer_type, shape: &[usize]| match slot {
            Some(slot) if integer => require_input(node, role, slot, integer_type, shape),
            Some(slot) => Weights::check(node, role, slot, shape),
            None => Ok(()),
        };
        let or_float = |integer_type| if integer { integer_type } else { DType::F32 };
        let vector = |role, slot: Option<usize>, integer_type, len| {
            slot.map_or(Ok(()), |slot| require_input(node, role, slot, or_float(integer_type), &[len]))
        };

        for gate in &self.gates {
            let diagonal = gate.diagonal && !integer && outputs == cells;
            let recurrent_shape = if diagonal { &[cells][..] } else { &[cells, outputs] };
            let auxiliary_shape = [cells, feed.auxiliary_features.unwrap_or(0)];
            weights("weight matrix", Some(gate.weights), DType::I8, &[cells, feed.features])?;
            weights("auxiliary weight matrix", gate.auxiliary, DType::I8, &auxiliary_shape)?;
            weights("recurrent weight matrix", Some(gate.recurrent), DType::I8, recurrent_shape)?;
            weights("peephole", gate.peephole, DType::I16, &[cells])?;
            vector("layer normalization", gate.norm, DType::I16, cells)?;
            vector("bias", Some(gate.bias), DType::I32, cells)?;
        }
        weights("projection", self.projection, DType::I8, &[outputs, cells])?;
        vector("projection bias", self.projection_bias, DType::I32, outputs)?;
        require_state(node, self.output_state, or_float(DType::I8), feed.batch, outputs)?;
        require_state(node, self.cell_state, or_float(DType::I16), feed.batch, cells)
    }

    pub(super) fn has_input_gate(&self) -> bool {
        self.gates.len() == 4
    }

    /// Splits values for all four gates, given in [`Role`]'s order.
    pub(super) fn split<'a, T>(&self, values: &'a mut [T]) -> [&'a mut [T]; 4] {
        let (first, second) = values.split_at_mut(2 * self.cells);
        let ((input, forget), (cell, output)) = (first.split_at_mut(self.cells), second.split_at_mut(self.cells));
        [input, forget, cell, output]
    }
}

/// The output states and cell states of a batch.
pub(super) struct States<'a, Output, Cell> {
    outputs: &'a mut [Output],
    cells: &'a mut [Cell],
    widths: [usize; 2],
}

impl<'a, Output: Element, Cell: Element> States<'a, Output, Cell> {
    pub(super) fn of(node: &mut EvalNode<'a>, wiring: &Wiring) -> Result<Self> {
        let outputs = node.variable(wiring.output_state)?.into_data()?;
        Ok(Self {
            outputs,
            cells: node.variable(wiring.cell_state)?.into_data()?,
            widths: [wiring.outputs, wiring.cells],
        })
    }

    pub(super) fn of_sequence(&mut self, sequence: usize) -> (&mut [Output], &mut [Cell]) {
        let [outputs, cells] = self.widths;
        (&mut self.outputs[sequence * outputs..][..outputs], &mut self.cells[sequence * cells..][..cells])
    }
}

/// The elements of an input that may be left out.
pub(super) fn optional_data<'a, T: Element>(node: &mut EvalNode<'a>, slot: Option<usize>) -> Result<Option<&'a [T]>> {
    slot.map(|slot| Ok(node.input(slot)?.data()?)).transpose()
}
