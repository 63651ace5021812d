//! The tensors of an integer LSTM cell, for one run.

use smallvec::SmallVec;

use super::wiring::{GateSlots, Role, States, Wiring, optional_data};
use crate::{EvalNode, Result};

pub(super) struct Tensors<'a> {
    pub(super) gates: SmallVec<[GateTensors<'a>; 4]>,
    pub(super) projection: Option<&'a [i8]>,
    pub(super) projection_bias: Option<&'a [i32]>,
    pub(super) states: States<'a, i8, i16>,
}

impl<'a> Tensors<'a> {
    pub(super) fn of(node: &mut EvalNode<'a>, wiring: &Wiring) -> Result<Self> {
        Ok(Self {
            gates: wiring.gates.iter().map(|slots| GateTensors::of(node, slots)).collect::<Result<_>>()?,
            projection: optional_data(node, wiring.projection)?,
            projection_bias: optional_data(node, wiring.projection_bias)?,
            states: States::of(node, wiring)?,
        })
    }
}

/// The constants of one gate of an integer cell.
pub(super) struct GateTensors<'a> {
    pub(super) role: Role,
    pub(super) weights: &'a [i8],
    pub(super) recurrent: &'a [i8],
    pub(super) peephole: Option<&'a [i16]>,
    pub(super) norm: Option<&'a [i16]>,
    pub(super) bias: &'a [i32],
}

impl<'a> GateTensors<'a> {
    fn of(node: &mut EvalNode<'a>, slots: &GateSlots) -> Result<Self> {
        Ok(Self {
            role: slots.role,
            weights: node.input(slots.weights)?.data()?,
            recurrent: node.input(slots.recurrent)?.data()?,
            peephole: optional_data(node, slots.peephole)?,
            norm: optional_data(node, slots.norm)?,
            bias: node.input(slots.bias)?.data()?,
        })
    }
}
