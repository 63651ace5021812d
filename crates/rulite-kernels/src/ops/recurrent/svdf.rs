//! SVDF: filters over the features whose last few answers are remembered, filtered over time, and summed in groups.

use rulite_cpu::internal::{Multiplier, gemv_i8};
use rulite_graph::options::{Activation, SVDFOptions};
use rulite_tensor::DType;

use super::activation::activate;
use super::integer::{centered, saturate_i8, saturate_i16, symmetric_scale};
use super::layer::{Cell, Feed, Pass, Step, require_input, require_state};
use super::real::{Products, Weights};
use crate::error::{ensure, unsupported};
use crate::quant::affine_of;
use crate::shapes::{dims, size};
use crate::types::require_type;
use crate::{EvalNode, PrepareNode, Result, Scratch};

const FEATURE_WEIGHTS: usize = 1;
const TIME_WEIGHTS: usize = 2;
const BIAS: usize = 3;
const STATE: usize = 4;

pub(super) struct Svdf {
    /// The filters that are summed into one output.
    rank: usize,
    activation: Activation,
    asymmetric: bool,
    filters: usize,
    features: usize,
    /// The steps that each filter remembers.
    memory: usize,
    integer: Option<Requantization>,
}

#[derive(Clone, Copy)]
struct Requantization {
    input_zero_point: i32,
    to_state: Multiplier,
    to_output: Multiplier,
    output_zero_point: i32,
}

impl Svdf {
    pub(super) fn new(options: SVDFOptions) -> Result<Self> {
        let (activation, asymmetric) = (options.fused_activation_function, options.asymmetric_quantize_inputs);
        let rank = size("rank", options.rank)?;
        Ok(Self { rank, activation, asymmetric, filters: 0, features: 0, memory: 0, integer: None })
    }

    fn requantization(&self, node: &PrepareNode<'_>) -> Result<Requantization> {
        // LiteRT demands RELU here and leaves it to the output's range, which a converter starts at zero.
        if !matches!(self.activation, Activation::Relu | Activation::None) {
            return Err(unsupported!("the activation {:?} on integers", self.activation));
        }
        let (input, output) = (affine_of("input", node.input(0)?)?, affine_of("output", node.output(0)?)?);
        let feature = symmetric_scale("feature weight matrix", node.input(FEATURE_WEIGHTS)?)?;
        let time = symmetric_scale("time weight matrix", node.input(TIME_WEIGHTS)?)?;
        let state = symmetric_scale("state", node.input(STATE)?)?;
        let rescaling = |a: f32, b: f32, to: f32| Multiplier::new(f64::from(a) * f64::from(b) / f64::from(to));
        Ok(Requantization {
            input_zero_point: input.zero_point,
            to_state: rescaling(input.scale, feature, state),
            to_output: rescaling(state, time, output.scale),
            output_zero_point: output.zero_point,
        })
    }

    /// Drops the oldest answer of each of a sequence's filters for the newest, and returns their memories.
    fn remember<'a, T: Copy>(&self, states: &'a mut [T], sequence: usize, newest: impl Iterator<Item = T>) -> &'a [T] {
        let len = self.filters * self.memory;
        let state = &mut states[sequence * len..][..len];
        state.copy_within(1.., 0);
        state.chunks_exact_mut(self.memory).zip(newest).for_each(|(memory, answer)| memory[self.memory - 1] = answer);
        state
    }

    fn run_real<'a>(&self, node: &mut EvalNode<'a>, scratch: &mut Scratch<'a>, pass: Pass<'_>) -> Result<()> {
        let isa = node.cpu().isa();
        let (feature, time) = (Weights::of(node.input(FEATURE_WEIGHTS)?)?, Weights::of(node.input(TIME_WEIGHTS)?)?);
        let bias = node.optional_input(BIAS)?.map(|bias| bias.data::<f32>()).transpose()?;
        let states = node.variable(STATE)?.into_data::<f32>()?;
        let mut products = Products::new(isa, scratch, [self.filters, self.features], self.asymmetric)?;
        let answers = scratch.take::<f32>(self.filters)?;

        pass.for_each_step(&mut |step: Step<'_, f32>| {
            answers.fill(0.0);
            products.accumulate(feature, step.input, answers);
            let state = self.remember(states, step.sequence, answers.iter().copied());
            let units = step.output.iter_mut().zip(state.chunks_exact(self.rank * self.memory));
            for (unit, (output, memories)) in units.enumerate() {
                *output = time.dot_row(unit, memories) + bias.map_or(0.0, |bias| bias[unit]);
            }
            activate(isa, self.activation, step.output);
        })
    }

    fn run_integer<'a>(
        &self,
        scales: Requantization,
        node: &mut EvalNode<'a>,
        scratch: &mut Scratch<'a>,
        pass: Pass<'_>,
    ) -> Result<()> {
        let isa = node.cpu().isa();
        let (feature, time) = (node.input(FEATURE_WEIGHTS)?.data::<i8>()?, node.input(TIME_WEIGHTS)?.data::<i16>()?);
        let bias = node.optional_input(BIAS)?.map(|bias| bias.data::<i32>()).transpose()?;
        let states = node.variable(STATE)?.into_data::<i16>()?;
        let (buffer, dots) = (scratch.take::<i16>(self.features)?, scratch.take::<i32>(self.filters)?);

        pass.for_each_step(&mut |step: Step<'_, i8>| {
            gemv_i8(isa, feature, centered(step.input, scales.input_zero_point, buffer), dots);
            let answers = dots.iter().map(|&dot| saturate_i16(scales.to_state.apply(dot)));
            let state = self.remember(states, step.sequence, answers);
            let len = self.rank * self.memory;
            for (unit, (weights, memories)) in time.chunks_exact(len).zip(state.chunks_exact(len)).enumerate() {
                let terms = weights.iter().zip(memories).map(|(&weight, &past)| i32::from(weight) * i32::from(past));
                let sum = terms.fold(bias.map_or(0, |bias| bias[unit]), i32::wrapping_add);
                step.output[unit] = saturate_i8(scales.to_output.apply(sum).saturating_add(scales.output_zero_point));
            }
        })
    }
}

impl Cell for Svdf {
    fn prepare(&mut self, node: &mut PrepareNode<'_>, feed: Feed<'_>) -> Result<usize> {
        require_type("input", feed.input.dtype, &[DType::F32, DType::I8])?;
        let [filters, memory] = dims("time weight matrix", &node.input(TIME_WEIGHTS)?.shape)?;
        let (rank, features) = (self.rank, feed.features);
        ensure!(rank > 0 && filters.is_multiple_of(rank), "a rank of {rank} does not divide the {filters} filters");
        ensure!(memory > 0, "the time weight matrix has no columns, but needs at least one");
        (self.filters, self.features, self.memory, self.integer) = (filters, features, memory, None);

        let (bias_type, state_type) = if feed.input.dtype == DType::I8 {
            require_input(node, "feature weight matrix", FEATURE_WEIGHTS, DType::I8, &[filters, features])?;
            require_input(node, "time weight matrix", TIME_WEIGHTS, DType::I16, &[filters, memory])?;
            self.integer = Some(self.requantization(node)?);
            node.reserve_scratch::<i16>(features);
            node.reserve_scratch::<i32>(filters);
            (DType::I32, DType::I16)
        } else {
            Weights::check(node, "feature weight matrix", FEATURE_WEIGHTS, &[filters, features])?;
            Weights::check(node, "time weight matrix", TIME_WEIGHTS, &[filters, memory])?;
            Products::reserve(node, [filters, features]);
            node.reserve_scratch::<f32>(filters);
            (DType::F32, DType::F32)
        };
        if node.optional_input(BIAS).is_some() {
            require_input(node, "bias", BIAS, bias_type, &[filters / rank])?;
        }
        require_state(node, STATE, state_type, feed.batch, filters * memory)?;
        Ok(filters / rank)
    }

    fn run<'a>(&self, node: &mut EvalNode<'a>, scratch: &mut Scratch<'a>, pass: Pass<'_>) -> Result<()> {
        match self.integer {
            Some(scales) => self.run_integer(scales, node, scratch, pass),
            None => self.run_real(node, scratch, pass),
        }
    }
}
