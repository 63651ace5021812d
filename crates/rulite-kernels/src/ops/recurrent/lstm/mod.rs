//! The long short-term memory cell, in each arithmetic.

mod ahead;
mod basic;
mod integer;
mod narrow;
mod real;
mod state;
mod tensors;
mod wiring;

use rulite_graph::options::Activation;
use rulite_tensor::DType;

pub(super) use self::basic::BasicLstm;
use self::integer::IntegerCell;
use self::narrow::NarrowCell;
use self::real::RealCell;
pub(super) use self::wiring::Slots;
use self::wiring::Wiring;
use super::layer::{Cell, Feed, Pass};
use crate::error::{ensure, invalid, unsupported};
use crate::types::require_type;
use crate::{EvalNode, PrepareNode, Result, Scratch};

/// The options that every LSTM operator has.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    /// Applied to the cell gate, and to the cell state on its way out.
    pub(super) activation: Activation,
    /// The largest magnitude of the cell state, or zero for no limit.
    pub(super) cell_clip: f32,
    /// The same for a projection's result.
    pub(super) proj_clip: f32,
    /// Whether a hybrid cell quantizes its vectors with a zero point.
    pub(super) asymmetric: bool,
}

pub(super) struct Lstm {
    slots: Slots,
    settings: Settings,
    wiring: Wiring,
    kernel: Kernel,
}

enum Kernel {
    Real(RealCell),
    Integer(IntegerCell),
    Narrow(NarrowCell),
}

impl Lstm {
    pub(super) fn new(slots: Slots, settings: Settings) -> Result<Self> {
        let Settings { cell_clip, proj_clip, .. } = settings;
        ensure!(
            cell_clip >= 0.0 && proj_clip >= 0.0,
            "the clips are {cell_clip} and {proj_clip}, but must not be negative"
        );
        Ok(Self { slots, settings, wiring: Wiring::default(), kernel: Kernel::Real(RealCell::default()) })
    }
}

impl Cell for Lstm {
    fn takes_auxiliary(&self, node: &PrepareNode<'_>) -> bool {
        self.slots.has_auxiliary_weights(node)
    }

    fn prepare(&mut self, node: &mut PrepareNode<'_>, feed: Feed<'_>) -> Result<usize> {
        require_type("input", feed.input.dtype, &[DType::F32, DType::I8])?;
        self.wiring = Wiring::check(node, self.slots, feed)?;
        let (wiring, settings) = (&self.wiring, self.settings);
        self.kernel = match (feed.input.dtype, node.intermediates().len()) {
            (DType::F32, _) => Kernel::Real(RealCell::prepare(node, wiring)),
            _ if settings.activation != Activation::Tanh => {
                return Err(unsupported!("the activation {:?} on integers", settings.activation));
            }
            _ if feed.auxiliary_features.is_some() => return Err(unsupported!("an auxiliary input of integers")),
            (_, 5) => Kernel::Integer(IntegerCell::prepare(node, wiring, settings, feed)?),
            (_, 12) => Kernel::Narrow(NarrowCell::prepare(node, wiring, settings, feed)?),
            (_, count) => return Err(invalid!("an int8 LSTM needs 5 or 12 intermediate tensors, but has {count}")),
        };
        Ok(wiring.outputs)
    }

    fn commit(&mut self, node: &mut PrepareNode<'_>, input: &rulite_tensor::TensorInfo) -> Result<()> {
        if let Kernel::Real(cell) = &mut self.kernel {
            cell.ahead = ahead::Ahead::new(node, &self.wiring, input, self.settings.asymmetric)?;
        }
        Ok(())
    }

    fn run<'a>(&self, node: &mut EvalNode<'a>, scratch: &mut Scratch<'a>, pass: Pass<'_>) -> Result<()> {
        match &self.kernel {
            Kernel::Real(cell) => cell.run(&self.wiring, self.settings, node, scratch, pass),
            Kernel::Integer(cell) => cell.run(&self.wiring, node, scratch, pass),
            Kernel::Narrow(cell) => cell.run(&self.wiring, node, scratch, pass),
        }
    }
}
