//! The basic LSTM: one matrix for all four gates, with the states as both inputs and outputs.

use rulite_cpu::Isa;
use rulite_cpu::internal::{Multiplier, gemv_f32, rounding_shift_right};
use rulite_graph::options::Activation;
use rulite_tensor::{DType, Element};

use super::super::activation::{GATE_INTEGER_BITS, activate, sigmoid};
use super::super::integer::{saturate_i8, saturate_i16, symmetric_scale};
use super::super::layer::require_input;
use super::Settings;
use super::state::CellState;
use crate::error::{ensure, unsupported};
use crate::quant::affine_of;
use crate::quant::fixed_point::Fixed16;
use crate::shapes::dims;
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

const LAST_OUTPUT: usize = 1;
const WEIGHTS: usize = 2;
const BIAS: usize = 3;
const LAST_STATE: usize = 4;

/// The bits before the point in the quantized cell state.
const STATE_INTEGER_BITS: u32 = 4;

#[derive(Default)]
pub(crate) struct BasicLstm {
    features: usize,
    cells: usize,
    /// Whether the last output and the last state are variables, which then take the new ones.
    carried: [bool; 2],
    /// For uint8: the weights' zero point, and the way from a dot product to a gate's input.
    quantized: Option<(i32, Multiplier)>,
}

/// One sequence's share of the tensors. Gates come in the order input, cell, forget, output.
struct Row<'a, Value, State> {
    /// The input, then the last output.
    joined: &'a [Value],
    sums: &'a mut [State],
    /// Holds the last state at first.
    state: &'a mut [State],
    output: &'a mut [Value],
}

impl BasicLstm {
    pub(crate) fn new(settings: Settings) -> Result<Self> {
        if settings.activation != Activation::Tanh || settings.cell_clip != 0.0 || settings.proj_clip != 0.0 {
            return Err(unsupported!("a basic LSTM with a clip, or with an activation other than tanh,"));
        }
        Ok(Self::default())
    }

    fn for_each_row<Value: Element, State: Element>(
        &self,
        node: &mut EvalNode<'_>,
        mut compute: impl FnMut(Row<'_, Value, State>),
    ) -> Result<()> {
        let Self { features, cells, .. } = *self;
        let (outputs, states) = (node.output(0)?.into_data::<Value>()?, node.output(1)?.into_data::<State>()?);
        let (joined, sums) = (node.output(2)?.into_data::<Value>()?, node.output(3)?.into_data::<State>()?);
        let inputs = node.input(0)?.data::<Value>()?;
        let carry_output = start_from(node, LAST_OUTPUT, self.carried[0], outputs)?;
        let carry_state = start_from(node, LAST_STATE, self.carried[1], states)?;

        for (row, joined) in joined.chunks_exact_mut(features + cells).enumerate() {
            let (output, state) = (&mut outputs[row * cells..][..cells], &mut states[row * cells..][..cells]);
            joined[..features].copy_from_slice(&inputs[row * features..][..features]);
            joined[features..].copy_from_slice(output);
            compute(Row { joined, sums: &mut sums[row * 4 * cells..][..4 * cells], state, output });
        }
        carry_output.into_iter().for_each(|variable| variable.copy_from_slice(outputs));
        carry_state.into_iter().for_each(|variable| variable.copy_from_slice(states));
        Ok(())
    }
}

impl Operator for BasicLstm {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(5..=5, 4)?;
        let input = node.input(0)?;
        require_type("input", input.dtype, &[DType::F32, DType::U8])?;
        let [value, state, bias] =
            if input.dtype == DType::U8 { [DType::U8, DType::I16, DType::I32] } else { [DType::F32; 3] };
        let ([batch, features], [_, cells]) =
            (dims("input", &input.shape)?, dims("state", &node.input(LAST_STATE)?.shape)?);
        ensure!(cells > 0, "the state has no columns, but needs at least one");
        let (joined, sums) = (features + cells, cells.saturating_mul(4));
        require_input(node, "last output", LAST_OUTPUT, value, &[batch, cells])?;
        require_input(node, "weight matrix", WEIGHTS, value, &[sums, joined])?;
        require_input(node, "bias", BIAS, bias, &[sums])?;
        require_input(node, "state", LAST_STATE, state, &[batch, cells])?;
        for (index, (dtype, width)) in
            [(value, cells), (state, cells), (value, joined), (state, sums)].into_iter().enumerate()
        {
            require_type("output", node.output(index)?.dtype, &[dtype])?;
            node.set_output_shape(index, [batch, width])?;
        }

        let quantized = if value == DType::U8 {
            let format = CellState::of(node.output(1)?, 0.0)?;
            ensure!(
                format.integer_bits == STATE_INTEGER_BITS,
                "the state's scale is {}, but must be 2^-11",
                format.scale()
            );
            let to_gate = Multiplier::new((4096.0 * symmetric_scale("bias", node.input(BIAS)?)?).into());
            Some((affine_of("weight matrix", node.input(WEIGHTS)?)?.zero_point, to_gate))
        } else {
            node.reserve_scratch::<f32>(sums);
            None
        };
        *self =
            Self { features, cells, carried: [LAST_OUTPUT, LAST_STATE].map(|slot| node.is_variable(slot)), quantized };
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (isa, weights, bias) = (node.cpu().isa(), node.input(WEIGHTS)?, node.input(BIAS)?);
        if let Some(quantization) = self.quantized {
            let (weights, bias) = (weights.data()?, bias.data()?);
            return self.for_each_row(node, |row| quantized_step(weights, bias, quantization, row));
        }
        let (weights, bias, gates) = (weights.data()?, bias.data()?, node.scratch().take(4 * self.cells)?);
        self.for_each_row(node, |row| float_step(isa, weights, bias, gates, row))
    }
}

/// Copies an input to `values`, and returns the input if it is a variable.
fn start_from<'a, T: Element>(
    node: &mut EvalNode<'a>,
    slot: usize,
    is_variable: bool,
    values: &mut [T],
) -> Result<Option<&'a mut [T]>> {
    if !is_variable {
        values.copy_from_slice(node.input(slot)?.data()?);
        return Ok(None);
    }
    let variable = node.variable(slot)?.into_data()?;
    values.copy_from_slice(variable);
    Ok(Some(variable))
}

fn float_step(isa: Isa, weights: &[f32], bias: &[f32], gates: &mut [f32], row: Row<'_, f32, f32>) {
    let cells = row.state.len();
    gemv_f32(isa, weights, row.joined, row.sums);
    row.sums.iter_mut().zip(bias).for_each(|(sum, bias)| *sum += bias);
    gates.copy_from_slice(row.sums);
    sigmoid(isa, &mut gates[..cells]);
    activate(isa, Activation::Tanh, &mut gates[cells..2 * cells]);
    sigmoid(isa, &mut gates[2 * cells..]);
    for (cell, state) in row.state.iter_mut().enumerate() {
        *state = gates[cell] * gates[cells + cell] + gates[2 * cells + cell] * *state;
    }
    row.output.copy_from_slice(row.state);
    activate(isa, Activation::Tanh, row.output);
    row.output.iter_mut().zip(&gates[3 * cells..]).for_each(|(output, gate)| *output *= gate);
}

/// Inputs and outputs are fractions: 128 stands for zero, and a step for 1/128.
fn quantized_step(weights: &[u8], bias: &[i32], (zero_point, to_gate): (i32, Multiplier), row: Row<'_, u8, i16>) {
    for ((sum, weights), &bias) in row.sums.iter_mut().zip(weights.chunks_exact(row.joined.len())).zip(bias) {
        let terms = weights.iter().zip(row.joined).map(|(&w, &x)| (i32::from(w) - zero_point) * (i32::from(x) - 128));
        *sum = saturate_i16(rescale(terms.fold(bias, i32::wrapping_add), to_gate));
    }
    let cells = row.state.len();
    for (cell, (state, output)) in row.state.iter_mut().zip(row.output).enumerate() {
        let sum = |gate: usize| i32::from(row.sums[gate * cells + cell]);
        let [input, forget, exit] = [0, 2, 3].map(|gate| Fixed16::logistic(sum(gate), GATE_INTEGER_BITS));
        let added = Fixed16::mul(input, Fixed16::tanh(sum(1), GATE_INTEGER_BITS));
        *state = saturate_i16(rounding_shift_right(added, STATE_INTEGER_BITS) + Fixed16::mul(forget, (*state).into()));
        let rescaled = Fixed16::scale((*state).into(), (STATE_INTEGER_BITS - GATE_INTEGER_BITS) as i32);
        let hidden = Fixed16::mul(exit, Fixed16::tanh(rescaled, GATE_INTEGER_BITS));
        *output = 128u8.wrapping_add_signed(saturate_i8(rounding_shift_right(hidden, 8)));
    }
}

/// Rounds twice with ties up. Even LiteRT's reference build takes this product from ruy, which does so on x86.
fn rescale(sum: i32, Multiplier { mantissa, shift }: Multiplier) -> i32 {
    let (product, right) = (Multiplier { mantissa, shift: shift.max(0) }.apply(sum), -shift.min(0));
    ((i64::from(product) + (1 << right >> 1)) >> right) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rescaling_takes_negative_ties_up() {
        assert_eq!([-10, -6, -2, 1, 2, 5, 10].map(|sum| rescale(sum, Multiplier::new(0.25))), [-2, -1, 0, 1, 1, 2, 3]);
    }
}
