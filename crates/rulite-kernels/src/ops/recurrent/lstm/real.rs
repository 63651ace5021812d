//! The LSTM cell on floats, with float or quantized weights.

use rulite_cpu::Isa;
use rulite_graph::options::Activation;
use smallvec::SmallVec;

use super::super::activation::{activate, sigmoid};
use super::super::layer::{Pass, Step};
use super::super::real::{Products, Weights};
use super::Settings;
use super::ahead::Ahead;
use super::wiring::{GateSlots, Role, States, Wiring, optional_data};
use crate::{EvalNode, PrepareNode, Result, Scratch};

#[derive(Default)]
pub(super) struct RealCell {
    pub(super) ahead: Option<Ahead>,
}

impl RealCell {
    pub(super) fn prepare(node: &mut PrepareNode<'_>, wiring: &Wiring) -> Self {
        Products::reserve(node, wiring.extent);
        node.reserve_scratch::<f32>(wiring.cells.saturating_mul(4));
        Self::default()
    }

    pub(super) fn run<'a>(
        &self,
        wiring: &Wiring,
        settings: Settings,
        node: &mut EvalNode<'a>,
        scratch: &mut Scratch<'a>,
        pass: Pass<'_>,
    ) -> Result<()> {
        let isa = node.cpu().isa();
        let gates: SmallVec<[_; 4]> = wiring.gates.iter().map(|slots| Gate::of(node, slots)).collect::<Result<_>>()?;
        let projection = optional_weights(node, wiring.projection)?;
        let projection_bias = optional_data::<f32>(node, wiring.projection_bias)?;
        let mut states = States::<f32, f32>::of(node, wiring)?;
        let mut products = Products::new(isa, scratch, wiring.extent, settings.asymmetric)?;
        let mut values = wiring.split(scratch.take::<f32>(4 * wiring.cells)?);
        let ahead = self.ahead.as_ref().map(|ahead| ahead.run(wiring, pass.input, node, scratch)).transpose()?;

        pass.for_each_step(&mut |step: Step<'_, f32>| {
            let (output_state, cell_state) = states.of_sequence(step.sequence);
            weigh_inputs(&gates, &mut products, &step, ahead, output_state, &mut values);

            for gate in &gates {
                // Only the output gate's peephole sees the new cell state.
                if gate.role == Role::Output {
                    update(&mut values, wiring.has_input_gate(), cell_state);
                    clip(cell_state, settings.cell_clip);
                }
                gate.open(isa, settings.activation, cell_state, values[gate.role as usize]);
            }
            let [_, _, hidden, output] = &mut values;
            hidden.copy_from_slice(cell_state);
            activate(isa, settings.activation, hidden);
            hidden.iter_mut().zip(&**output).for_each(|(hidden, gate)| *hidden *= gate);
            if let Some(projection) = projection {
                start_from(projection_bias, output_state);
                products.accumulate(projection, hidden, output_state);
                clip(output_state, settings.proj_clip);
            } else {
                output_state.copy_from_slice(hidden);
            }
            step.output.copy_from_slice(output_state);
        })
    }
}

struct Gate<'a> {
    role: Role,
    weights: Weights<'a>,
    auxiliary: Option<Weights<'a>>,
    recurrent: Weights<'a>,
    diagonal: bool,
    peephole: Option<Weights<'a>>,
    norm: Option<&'a [f32]>,
    bias: &'a [f32],
}

impl<'a> Gate<'a> {
    fn of(node: &mut EvalNode<'a>, slots: &GateSlots) -> Result<Self> {
        Ok(Self {
            role: slots.role,
            weights: Weights::of(node.input(slots.weights)?)?,
            auxiliary: optional_weights(node, slots.auxiliary)?,
            recurrent: Weights::of(node.input(slots.recurrent)?)?,
            diagonal: slots.diagonal,
            peephole: optional_weights(node, slots.peephole)?,
            norm: optional_data(node, slots.norm)?,
            bias: node.input(slots.bias)?.data()?,
        })
    }

    /// Turns the weighted sums of the gate's inputs into its values.
    fn open(&self, isa: Isa, activation: Activation, cell_state: &[f32], values: &mut [f32]) {
        if let Some(peephole) = self.peephole {
            peephole.accumulate_elementwise(cell_state, values);
        }
        if let Some(gains) = self.norm {
            let count = values.len() as f32;
            let mean = values.iter().sum::<f32>() / count;
            let variance = values.iter().map(|value| (value - mean) * (value - mean)).sum::<f32>() / count;
            let inverse_deviation = 1.0 / (variance + 1e-8).sqrt();
            for ((value, gain), bias) in values.iter_mut().zip(gains).zip(self.bias) {
                *value = (*value - mean) * inverse_deviation * gain + bias;
            }
        }
        if self.role == Role::Cell { activate(isa, activation, values) } else { sigmoid(isa, values) }
    }
}

/// Gives each gate the weighted sum of the step's inputs and the last output.
fn weigh_inputs(
    gates: &[Gate<'_>],
    products: &mut Products<'_>,
    step: &Step<'_, f32>,
    ahead: Option<&[f32]>,
    last_output: &[f32],
    sums: &mut [&mut [f32]; 4],
) {
    let mut input = products.by(step.input);
    for (index, gate) in gates.iter().enumerate() {
        let sums = &mut *sums[gate.role as usize];
        // Normalization would cancel a bias, which therefore comes after it.
        start_from(gate.norm.is_none().then_some(gate.bias), sums);
        match ahead {
            Some(ahead) => {
                let terms = &ahead[index * (ahead.len() / gates.len()) + step.row * sums.len()..];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
            None => input.accumulate(gate.weights, sums),
        }
    }
    let mut auxiliary = products.by(step.auxiliary);
    for (weights, role) in gates.iter().filter_map(|gate| Some((gate.auxiliary?, gate.role))) {
        auxiliary.accumulate(weights, sums[role as usize]);
    }
    let mut recurrent = products.by(last_output);
    for gate in gates {
        if gate.diagonal {
            gate.recurrent.accumulate_elementwise(last_output, sums[gate.role as usize]);
        } else {
            recurrent.accumulate(gate.recurrent, sums[gate.role as usize]);
        }
    }
}

/// Forgets part of `state` and adds part of the candidate.
fn update([input, forget, candidate, _]: &mut [&mut [f32]; 4], has_input_gate: bool, state: &mut [f32]) {
    if !has_input_gate {
        input.iter_mut().zip(&**forget).for_each(|(input, forget)| *input = 1.0 - forget);
    }
    for (((state, input), forget), new) in state.iter_mut().zip(&**input).zip(&**forget).zip(&**candidate) {
        *state = *state * forget + input * new;
    }
}

fn optional_weights<'a>(node: &mut EvalNode<'a>, slot: Option<usize>) -> Result<Option<Weights<'a>>> {
    slot.map(|slot| Weights::of(node.input(slot)?)).transpose()
}

fn start_from(bias: Option<&[f32]>, sums: &mut [f32]) {
    match bias {
        Some(bias) => sums.copy_from_slice(bias),
        None => sums.fill(0.0),
    }
}

fn clip(values: &mut [f32], limit: f32) {
    if limit > 0.0 {
        values.iter_mut().for_each(|value| *value = value.clamp(-limit, limit));
    }
}
