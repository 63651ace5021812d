//! The plain recurrent cell: `state = activation(weights · input + recurrent weights · state + bias)`.

use rulite_graph::options::Activation;
use rulite_tensor::DType;

use super::activation::activate;
use super::layer::{Cell, Feed, Pass, Step, require_input, require_state};
use super::real::{Products, Weights};
use crate::shapes::dims;
use crate::types::require_type;
use crate::{EvalNode, PrepareNode, Result, Scratch};

pub(super) struct Rnn {
    /// Where the node lists the weights, then the recurrent weights, the bias and the state.
    first: usize,
    /// Where it may list weights for an auxiliary input.
    auxiliary: Option<usize>,
    activation: Activation,
    asymmetric: bool,
    /// The most rows and columns of any matrix.
    extent: [usize; 2],
}

impl Rnn {
    pub(super) fn new(first: usize, auxiliary: Option<usize>, activation: Activation, asymmetric: bool) -> Self {
        Self { first, auxiliary, activation, asymmetric, extent: [0; 2] }
    }
}

impl Cell for Rnn {
    fn takes_auxiliary(&self, node: &PrepareNode<'_>) -> bool {
        self.auxiliary.is_some_and(|slot| node.optional_input(slot).is_some())
    }

    fn prepare(&mut self, node: &mut PrepareNode<'_>, feed: Feed<'_>) -> Result<usize> {
        require_type("input", feed.input.dtype, &[DType::F32])?;
        let [units, _] = dims("weight matrix", &node.input(self.first)?.shape)?;
        Weights::check(node, "weight matrix", self.first, &[units, feed.features])?;
        Weights::check(node, "recurrent weight matrix", self.first + 1, &[units, units])?;
        require_input(node, "bias", self.first + 2, DType::F32, &[units])?;
        require_state(node, self.first + 3, DType::F32, feed.batch, units)?;
        if let Some((slot, features)) = self.auxiliary.zip(feed.auxiliary_features) {
            Weights::check(node, "auxiliary weight matrix", slot, &[units, features])?;
        }
        self.extent = [units, units.max(feed.widest())];
        Products::reserve(node, self.extent);
        Ok(units)
    }

    fn run<'a>(&self, node: &mut EvalNode<'a>, scratch: &mut Scratch<'a>, pass: Pass<'_>) -> Result<()> {
        let isa = node.cpu().isa();
        let (weights, recurrent) = (Weights::of(node.input(self.first)?)?, Weights::of(node.input(self.first + 1)?)?);
        let auxiliary =
            self.auxiliary.map_or(Ok(None), |slot| node.optional_input(slot))?.map(Weights::of).transpose()?;
        let bias = node.input(self.first + 2)?.data::<f32>()?;
        let states = node.variable(self.first + 3)?.into_data::<f32>()?;
        let mut products = Products::new(isa, scratch, self.extent, self.asymmetric)?;

        pass.for_each_step(&mut |step: Step<'_, f32>| {
            let state = &mut states[step.sequence * bias.len()..][..bias.len()];
            step.output.copy_from_slice(bias);
            products.accumulate(weights, step.input, step.output);
            if let Some(weights) = auxiliary {
                products.accumulate(weights, step.auxiliary, step.output);
            }
            products.accumulate(recurrent, state, step.output);
            activate(isa, self.activation, step.output);
            state.copy_from_slice(step.output);
        })
    }
}
