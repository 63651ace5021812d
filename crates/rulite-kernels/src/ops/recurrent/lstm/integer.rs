//! The LSTM cell on int8, with 16-bit gates and cell state. It rounds as LiteRT does in both arithmetic modes.

use rulite_cpu::Isa;
use rulite_cpu::internal::{Multiplier, gemv_i8, rounding_shift_right};
use rulite_tensor::DType;

use super::super::activation::{GATE_INTEGER_BITS, fixed_sigmoid, fixed_tanh};
use super::super::integer::{centered, saturate_i8, saturate_i16, symmetric_scale};
use super::super::layer::{Feed, Order, Pass, Step};
use super::Settings;
use super::state::{CellState, OutputState, intermediate};
use super::tensors::{GateTensors, Tensors};
use super::wiring::{GateSlots, Role, Wiring};
use crate::quant::affine_of;
use crate::quant::fixed_point::inverse_sqrt;
use crate::{EvalNode, PrepareNode, Result, Scratch};

/// The intermediate tensor that quantizes the gated cell state. One for each gate comes before it.
const HIDDEN: usize = 4;

pub(super) struct IntegerCell {
    gates: Vec<GateScales>,
    input_zero_point: i32,
    cell_state: CellState,
    output_state: OutputState,
    to_hidden: Multiplier,
    hidden_zero_point: i32,
    projection: Multiplier,
    /// How many sequences LiteRT advances at once, which shows in its peepholes.
    abreast: usize,
}

/// What brings each term of a gate to the scale of their sum.
#[derive(Clone, Copy, Default)]
struct GateScales {
    input: Multiplier,
    recurrent: Multiplier,
    peephole: Multiplier,
    norm: Multiplier,
    /// What normalization takes for a variance of zero.
    least_variance: i32,
}

impl IntegerCell {
    pub(super) fn prepare(
        node: &mut PrepareNode<'_>,
        wiring: &Wiring,
        settings: Settings,
        feed: Feed<'_>,
    ) -> Result<Self> {
        let (input, hidden) = (affine_of("input", feed.input)?, intermediate(node, HIDDEN, DType::I8)?);
        let cell_state = CellState::of(node.input(wiring.cell_state)?, settings.cell_clip)?;
        let output_state = OutputState::of(node, wiring, settings.proj_clip)?;
        let scale_of = |slot| symmetric_scale("weight tensor", node.input(slot)?);
        let multiplier = |factor: f32| Multiplier::new(factor.into());

        let scales_of = |gate: &GateSlots| {
            let mut scales = GateScales::default();
            let mut sum = 1.0 / 4096.0;
            if let Some(slot) = gate.norm {
                let gain = scale_of(slot)?;
                (scales.norm, scales.least_variance) = (multiplier(gain), ((10_000.0 * gain) as i32).max(1));
                scales.norm.shift += 15 - GATE_INTEGER_BITS as i32;
                sum = intermediate(node, gate.role as usize, DType::I16)?.scale;
            }
            if let Some(slot) = gate.peephole {
                scales.peephole = multiplier(cell_state.scale() * scale_of(slot)? / sum);
            }
            scales.input = multiplier(scale_of(gate.weights)? * input.scale / sum);
            scales.recurrent = multiplier(scale_of(gate.recurrent)? * output_state.affine.scale / sum);
            Ok(scales)
        };
        let projection = wiring.projection.map_or(Ok(0.0), scale_of)?;
        let cell = Self {
            gates: wiring.gates.iter().map(scales_of).collect::<Result<_>>()?,
            input_zero_point: input.zero_point,
            cell_state,
            output_state,
            to_hidden: multiplier(2f32.powi(-30) / hidden.scale),
            hidden_zero_point: hidden.zero_point,
            projection: multiplier(projection * hidden.scale / output_state.affine.scale),
            abreast: if feed.order == Order::BatchMajor { 1 } else { feed.batch },
        };
        node.reserve_scratch::<i32>(wiring.extent[0]);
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
        let (isa, cells, outputs) = (node.cpu().isa(), wiring.cells, wiring.outputs);
        let Tensors { gates, projection, projection_bias, mut states } = Tensors::of(node, wiring)?;
        let (dots, buffer) = (scratch.take::<i32>(wiring.extent[0])?, scratch.take::<i16>(wiring.extent[1])?);
        let mut values = wiring.split(scratch.take::<i16>(4 * cells)?);

        pass.for_each_step(&mut |step: Step<'_, i8>| {
            let (output_state, cell_state) = states.of_sequence(step.sequence);
            let input = centered(step.input, self.input_zero_point, buffer);
            for (gate, scales) in gates.iter().zip(&self.gates) {
                let sums = &mut *values[gate.role as usize];
                sums.fill(0);
                dot(isa, gate.weights, input, gate.norm.is_none().then_some(gate.bias), &mut dots[..cells]);
                accumulate(isa, dots, scales.input, sums);
            }
            let last_output = centered(output_state, self.output_state.affine.zero_point, buffer);
            for (gate, scales) in gates.iter().zip(&self.gates) {
                dot(isa, gate.recurrent, last_output, None, &mut dots[..cells]);
                accumulate(isa, dots, scales.recurrent, values[gate.role as usize]);
            }

            let peephole_rows = PeepholeRows::new(wiring, step.sequence, self.abreast);
            for (gate, scales) in gates.iter().zip(&self.gates) {
                // Only the output gate's peephole sees the new cell state.
                if gate.role == Role::Output {
                    self.cell_state.update(isa, &mut values, wiring.has_input_gate(), cell_state);
                }
                scales.open(isa, gate, cell_state, peephole_rows, values[gate.role as usize]);
            }
            let [_, _, hidden, output] = &mut values;
            hidden.copy_from_slice(cell_state);
            fixed_tanh(isa, self.cell_state.integer_bits, hidden);

            let gated = |squashed: i16, gate: i16| self.to_hidden.apply(i32::from(squashed) * i32::from(gate));
            let zero_point = self.hidden_zero_point;
            if let Some(projection) = projection {
                // On this path LiteRT subtracts the zero point, which decides where the hidden value saturates.
                for (hidden, &gate) in hidden.iter_mut().zip(&**output) {
                    *hidden = gated(*hidden, gate).clamp(zero_point - 128, zero_point + 127) as i16;
                }
                dot(isa, projection, hidden, projection_bias, &mut dots[..outputs]);
                for (state, &dot) in output_state.iter_mut().zip(&*dots) {
                    *state = self.output_state.of_projection(self.projection.apply(dot));
                }
            } else {
                for ((state, &hidden), &gate) in output_state.iter_mut().zip(&**hidden).zip(&**output) {
                    *state = saturate_i8(gated(hidden, gate).saturating_add(zero_point));
                }
            }
            step.output.copy_from_slice(output_state);
        })
    }
}

impl GateScales {
    /// Turns the weighted sums of the gate's inputs into its values.
    fn open(&self, isa: Isa, gate: &GateTensors<'_>, cell_state: &[i16], rows: PeepholeRows, values: &mut [i16]) {
        if let Some(peephole) = gate.peephole {
            for ((value, &state), &weight) in values.iter_mut().zip(cell_state).zip(rows.weights(peephole)) {
                let term = self.peephole.apply(i32::from(weight) * i32::from(state));
                *value = saturate_i16(term.saturating_add((*value).into()));
            }
        }
        if let Some(gains) = gate.norm {
            self.normalize(gains, gate.bias, values);
        }
        if gate.role == Role::Cell { fixed_tanh(isa, GATE_INTEGER_BITS, values) } else { fixed_sigmoid(isa, values) }
    }

    /// Layer normalization, with ten extra bits after the point until the gain and bias are applied.
    fn normalize(&self, gains: &[i16], biases: &[i32], values: &mut [i16]) {
        let (count, wide) = (values.len() as i64, values.iter().map(|&value| i64::from(value)));
        let mean = (wide.clone().sum::<i64>() << 10) / count;
        let mean_square = wide.map(|value| value * value).sum::<i64>() * ((1 << 20) / count);
        let variance = ((mean_square - mean * mean) >> 20) as i32;
        let inverse_deviation = inverse_sqrt(if variance < 1 { self.least_variance } else { variance });
        for ((value, &gain), &bias) in values.iter_mut().zip(gains).zip(biases) {
            let normalized = inverse_deviation.apply((i32::from(*value) << 10) - mean as i32);
            let weighted = normalized.wrapping_mul(gain.into()).wrapping_add(bias);
            *value = saturate_i16(self.norm.apply(rounding_shift_right(weighted, 10)));
        }
    }
}

/// Which peephole weight each cell of one sequence meets.
///
/// LiteRT takes the cell states of a batch for rows as long as the *output*. Behind a narrowing projection, the weights
/// therefore repeat early and the last cells get none. Its answers depend on that, so ours follow.
#[derive(Clone, Copy)]
struct PeepholeRows {
    period: usize,
    first: usize,
    end: usize,
}

impl PeepholeRows {
    fn new(wiring: &Wiring, sequence: usize, abreast: usize) -> Self {
        let period = wiring.outputs.min(wiring.cells);
        Self { period, first: sequence % abreast * wiring.cells, end: abreast * period }
    }

    fn weights(self, peephole: &[i16]) -> impl Iterator<Item = &i16> {
        peephole[..self.period].iter().cycle().skip(self.first % self.period).take(self.end.saturating_sub(self.first))
    }
}

fn dot(isa: Isa, weights: &[i8], x: &[i16], bias: Option<&[i32]>, dots: &mut [i32]) {
    gemv_i8(isa, weights, x, dots);
    dots.iter_mut().zip(bias.unwrap_or_default()).for_each(|(dot, &bias)| *dot = dot.wrapping_add(bias));
}

fn accumulate(isa: Isa, terms: &[i32], multiplier: Multiplier, sums: &mut [i16]) {
    isa.vectorize(
        #[inline(always)]
        || {
            for (sum, &term) in sums.iter_mut().zip(terms) {
                // Clamping first keeps the addition from overflowing, and changes no result.
                *sum = saturate_i16(multiplier.apply(term).clamp(-1 << 16, 1 << 16) + i32::from(*sum));
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peepholes_repeat_early_behind_a_narrowing_projection() {
        for (why, outputs, abreast, expected) in [
            ("as wide as the cell", 4, 2, &[1, 2, 3, 4][..]),
            ("wider", 9, 2, &[1, 2, 3, 4]),
            ("narrower, one sequence at a time", 3, 1, &[1, 2, 3]),
            ("narrower, where the first sequence took four of six", 3, 2, &[2, 3]),
        ] {
            let second = PeepholeRows::new(&Wiring { cells: 4, outputs, ..Wiring::default() }, 1, abreast);
            assert_eq!(second.weights(&[1, 2, 3, 4]).copied().collect::<Vec<_>>(), expected, "{why}");
        }
    }
}
