//! The LSTM cell on int8 that narrows each product to eight bits, as some accelerators do.
//!
//! It always has a projection and layer normalization, and never an input gate or peepholes.

use rulite_cpu::internal::{Multiplier, gemv_i8, rounding_shift_right};
use rulite_tensor::DType;

use super::super::integer::{centered, saturate_i16, symmetric_scale};
use super::super::layer::{Feed, Pass, Step};
use super::Settings;
use super::state::{CellState, OutputState, intermediate};
use super::tensors::Tensors;
use super::wiring::{GateSlots, Role, Wiring};
use crate::error::{ensure, unsupported};
use crate::quant::{affine_of, real};
use crate::{EvalNode, PrepareNode, Result, Scratch};

pub(super) struct NarrowCell {
    gates: Vec<Gate>,
    input_zero_point: i32,
    cell_state: CellState,
    output_state: OutputState,
    projection: Multiplier,
}

struct Gate {
    /// For the input, then for the last output.
    products: [Narrowing; 2],
    gain_scale: f32,
}

/// The way from a dot product, through int8, to a term of a gate's sum.
#[derive(Clone, Copy)]
struct Narrowing {
    to_narrow: Multiplier,
    zero_point: i32,
    to_sum: Multiplier,
}

impl Narrowing {
    fn apply(self, dot: i32) -> i32 {
        self.to_sum.apply(self.to_narrow.apply(dot).clamp(-128 - self.zero_point, 127 - self.zero_point))
    }
}

impl NarrowCell {
    pub(super) fn prepare(
        node: &mut PrepareNode<'_>,
        wiring: &Wiring,
        settings: Settings,
        feed: Feed<'_>,
    ) -> Result<Self> {
        let other_form = || unsupported!("an LSTM with 12 intermediates that is not normalized, projected and coupled");
        let input = affine_of("input", feed.input)?;
        let cell_state = CellState::of(node.input(wiring.cell_state)?, settings.cell_clip)?;
        ensure!(cell_state.integer_bits == 0, "the cell state's scale is {}, but must be 2^-15", cell_state.scale());
        let output_state = OutputState::of(node, wiring, settings.proj_clip)?;
        let scale_of = |slot| symmetric_scale("weight tensor", node.input(slot)?);

        let gate_of = |slots: &GateSlots| {
            let norm =
                slots.norm.filter(|_| slots.role != Role::Input && slots.peephole.is_none()).ok_or_else(other_form)?;
            // Each gate has three intermediates: its sum, and its two products.
            let first = 3 * slots.role as usize;
            let sum = intermediate(node, first, DType::I16)?;
            let narrowing = |index, weights, vector_scale: f32| -> Result<_> {
                let narrow = intermediate(node, first + index, DType::I8)?;
                Ok(Narrowing {
                    to_narrow: Multiplier::new((scale_of(weights)? * vector_scale / narrow.scale).into()),
                    zero_point: narrow.zero_point,
                    to_sum: Multiplier::new((narrow.scale / sum.scale).into()),
                })
            };
            let products =
                [narrowing(1, slots.weights, input.scale)?, narrowing(2, slots.recurrent, output_state.affine.scale)?];
            Ok(Gate { products, gain_scale: scale_of(norm)? })
        };
        let projection = scale_of(wiring.projection.ok_or_else(other_form)?)? / 32768.0 / output_state.affine.scale;
        let cell = Self {
            gates: wiring.gates.iter().map(gate_of).collect::<Result<_>>()?,
            input_zero_point: input.zero_point,
            cell_state,
            output_state,
            projection: Multiplier::new(projection.into()),
        };
        node.reserve_scratch::<i32>(wiring.cells.saturating_mul(2));
        node.reserve_scratch::<i16>(wiring.extent[1]);
        node.reserve_scratch::<i16>(wiring.cells.saturating_mul(4));
        Ok(cell)
    }

    pub(super) fn run<'a>(
        &self,
        wiring: &Wiring,
        node: &mut EvalNode<'a>,
        scratch: &mut Scratch<'a>,
        pass: Pass<'_>,
    ) -> Result<()> {
        let (isa, cells) = (node.cpu().isa(), wiring.cells);
        let Tensors { gates, projection, projection_bias, mut states } = Tensors::of(node, wiring)?;
        let (input_dots, recurrent_dots) = scratch.take::<i32>(2 * cells)?.split_at_mut(cells);
        let buffer = scratch.take::<i16>(wiring.extent[1])?;
        let mut values = wiring.split(scratch.take::<i16>(4 * cells)?);

        pass.for_each_step(&mut |step: Step<'_, i8>| {
            let (output_state, cell_state) = states.of_sequence(step.sequence);
            for (tensors, gate) in gates.iter().zip(&self.gates) {
                let (values, zero_point) = (&mut *values[tensors.role as usize], self.output_state.affine.zero_point);
                gemv_i8(isa, tensors.weights, centered(step.input, self.input_zero_point, buffer), input_dots);
                gemv_i8(isa, tensors.recurrent, centered(output_state, zero_point, buffer), recurrent_dots);
                for ((value, &first), &second) in values.iter_mut().zip(&*input_dots).zip(&*recurrent_dots) {
                    *value = saturate_i16(gate.products[0].apply(first).saturating_add(gate.products[1].apply(second)));
                }
                normalize(values, tensors.norm.unwrap_or_default(), gate.gain_scale, tensors.bias);
                for value in values {
                    let x = f32::from(*value) / 4096.0;
                    *value = fraction(if tensors.role == Role::Cell { real::tanh(x) } else { real::sigmoid(x) });
                }
            }
            self.cell_state.update(isa, &mut values, false, cell_state);

            let hidden = &mut *values[Role::Output as usize];
            for (hidden, &state) in hidden.iter_mut().zip(&*cell_state) {
                let squashed = fraction(real::tanh(f32::from(state) / 32768.0));
                *hidden = rounding_shift_right(i32::from(*hidden) * i32::from(squashed), 15) as i16;
            }
            for (row, (state, weights)) in
                output_state.iter_mut().zip(projection.unwrap_or_default().chunks_exact(cells)).enumerate()
            {
                let dot: i64 = weights.iter().zip(&*hidden).map(|(&weight, &x)| i64::from(weight) * i64::from(x)).sum();
                let bias = projection_bias.map_or(0, |bias| i64::from(bias[row]));
                *state = self.output_state.of_projection(self.projection.apply_wide(dot + bias));
            }
            step.output.copy_from_slice(output_state);
        })
    }
}

/// Layer normalization through floats, to twelve bits after the point.
fn normalize(values: &mut [i16], gains: &[i16], gain_scale: f32, biases: &[i32]) {
    let (count, reals) = (values.len() as f32, values.iter().map(|&value| f32::from(value)));
    let mean = reals.clone().sum::<f32>() / count;
    let variance = reals.map(|value| value * value).sum::<f32>() / count - mean * mean;
    let inverse_deviation = 1.0 / if variance == 0.0 { 1e-8 } else { variance }.sqrt();
    for ((value, &gain), &bias) in values.iter_mut().zip(gains).zip(biases) {
        let weighted = (f32::from(*value) - mean) * inverse_deviation * f32::from(gain) * gain_scale;
        *value = ((weighted + bias as f32 * (gain_scale / 1024.0)) * 4096.0).round() as i16;
    }
}

/// Truncates to fifteen bits after the point.
fn fraction(real: f32) -> i16 {
    (real * 32768.0) as i16
}
