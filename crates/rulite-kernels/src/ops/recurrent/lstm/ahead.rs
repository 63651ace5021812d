//! The products of the gates' weights and a whole batch of sequences. They depend on no state, so they can be made
//! ahead of the steps, as matrix products.

use rulite_tensor::{DType, TensorInfo, TensorView};

use super::wiring::Wiring;
use crate::linear::{Extras, FullyConnectedParams, Inputs, Linear, Tensors};
use crate::{Arithmetic, EvalNode, PrepareNode, Result, Scratch};

/// Fewer steps, over all sequences, do not repay packing the weights.
const LEAST_ROWS: usize = 8;

pub(super) struct Ahead {
    /// One for each gate.
    layers: Vec<Linear>,
    /// The products of one gate.
    len: usize,
    scratch_bytes: usize,
}

impl Ahead {
    /// None where each step is better off making its own.
    pub(super) fn new(
        node: &mut PrepareNode<'_>,
        wiring: &Wiring,
        input: &TensorInfo,
        asymmetric: bool,
    ) -> Result<Option<Self>> {
        let rows = input.shape.iter().rev().skip(1).product::<usize>();
        if rows < LEAST_ROWS {
            return Ok(None);
        }
        let params = FullyConnectedParams { asymmetric_inputs: asymmetric, ..Default::default() };
        let output = &TensorInfo::from(DType::F32);
        let layer_of = |slot| {
            let tensors =
                Tensors { input, filter: node.input(slot)?, constant: node.constant(slot), bias: None, output };
            // The input is quantized as the options say, like that of the steps' own products.
            Linear::new(node.cpu(), Arithmetic::Exact, &params.problem(tensors)?)
        };
        let layers: Vec<_> = wiring.gates.iter().map(|gate| layer_of(gate.weights)).collect::<Result<_>>()?;
        let (len, scratch_bytes) =
            (rows.saturating_mul(wiring.cells), layers.iter().map(Linear::scratch_bytes).fold(0, usize::max));
        node.reserve_scratch::<f32>(len.saturating_mul(layers.len()));
        node.reserve_scratch::<u8>(scratch_bytes);
        Ok(Some(Self { layers, len, scratch_bytes }))
    }

    /// The products, gate after gate, each with a row for each of the input's.
    pub(super) fn run<'a>(
        &self,
        wiring: &Wiring,
        input: TensorView<'_>,
        node: &mut EvalNode<'_>,
        scratch: &mut Scratch<'a>,
    ) -> Result<&'a [f32]> {
        let (products, work) = (scratch.take::<f32>(self.len * self.layers.len())?, scratch.take(self.scratch_bytes)?);
        for ((layer, gate), products) in self.layers.iter().zip(&wiring.gates).zip(products.chunks_exact_mut(self.len))
        {
            let inputs = Inputs::new(input.bytes(), node.input(gate.weights)?.bytes(), None);
            layer.run(node.cpu(), inputs, Extras::default(), bytemuck::cast_slice_mut(products), work)?;
        }
        Ok(products)
    }
}
