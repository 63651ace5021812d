//! int16 activations on the byte kernels.
//!
//! An int16 is `256 * high + low`, with a signed high byte and an unsigned low one. So a product of int16s is a sum of two
//! products of bytes, or of four if the filter is int16 too, each exact in 32 bits; they are combined in 64.

use rulite_cpu::internal::{Finish, IntegerStage, Multiplier, Stage};
use rulite_cpu::{Cpu, Scratch};
use rulite_tensor::{Affine, DType};

use super::weights::WeightedLayer;
use super::{Dialect, Inputs, Problem, Reorder, elements};
use crate::Result;
use crate::error::unsupported;
use crate::quant::{affine_of, quantized_bounds};

pub(super) struct Wide {
    input: (DType, i32),
    factors: Factors,
    zero_point: i32,
    bounds: [i32; 2],
}

enum Factors {
    Double(Vec<f64>),
    /// For sums that LiteRT keeps in 32 bits.
    Narrow(Vec<Multiplier>),
    Wide(Vec<Multiplier>),
}

impl Wide {
    pub(super) fn new(problem: &Problem<'_>, factors: Vec<f64>) -> Result<Self> {
        let super::Tensors { input, filter, bias, output, .. } = problem.tensors;
        let (depth, deepest) = (problem.geometry.depth(), if filter.dtype == DType::I16 { 1 << 15 } else { 1 << 16 });
        if depth > deepest && input.dtype == DType::I16 {
            return Err(unsupported!("summing {depth} int16 products, more than {deepest},"));
        }
        let multipliers = || factors.iter().copied().map(Multiplier::new).collect();
        let factors = match problem.dialect {
            _ if problem.reorder == Reorder::Unshuffle => Factors::Narrow(multipliers()),
            Dialect::FullyConnected { .. } if filter.dtype != DType::I16 => Factors::Double(factors),
            Dialect::FullyConnected { .. } if bias.is_some_and(|bias| bias.dtype == DType::I32) => {
                Factors::Narrow(multipliers())
            }
            Dialect::Convolution { narrow_sums: true, .. } => Factors::Narrow(multipliers()),
            _ => Factors::Wide(multipliers()),
        };
        let affine = affine_of("output", output)?;
        let bounds = quantized_bounds(problem.bounds, affine, DType::I16)?;
        Ok(Self {
            input: (input.dtype, affine_of("input", input)?.zero_point),
            factors,
            zero_point: affine.zero_point,
            bounds,
        })
    }

    /// The scratch that `run` takes for itself.
    pub(super) fn scratch_bytes(inputs: usize, outputs: usize) -> [usize; 3] {
        [inputs, outputs.saturating_mul(4), outputs.saturating_mul(8)]
    }

    /// `layers` has one for each byte of the filter's elements, the highest first.
    pub(super) fn run(
        &self,
        cpu: &Cpu,
        layers: &[WeightedLayer],
        inputs: Inputs<'_>,
        output: &mut [i16],
        mut scratch: Scratch<'_>,
    ) -> Result<()> {
        let (dtype, zero_point) = self.input;
        let width = dtype.size().unwrap_or(1);
        let plane = scratch.take::<u8>(inputs.input.len() / width)?;
        let (sums, totals) = (scratch.take::<i32>(output.len())?, scratch.take::<i64>(output.len())?);
        let scratch = scratch.rest();
        let channels = layers[0].layer.geometry().output_channels;
        start_from_bias(inputs, totals, channels);

        for byte in 0..width {
            match width {
                1 => plane.copy_from_slice(inputs.input),
                _ => plane
                    .iter_mut()
                    .zip(elements::<i16>(inputs.input))
                    .for_each(|(to, from)| *to = (from >> (8 * byte)) as u8),
            }
            let signed = dtype != DType::U8 && byte + 1 == width;
            let grid = [Affine { scale: 1.0, zero_point: zero_point >> (8 * byte) }];
            let stage = Stage::Integer(IntegerStage { signed, inputs: &grid, bias: &[], finish: Finish::Sums });
            for (filter_byte, layer) in layers.iter().rev().enumerate() {
                layer.run(cpu, (inputs.filter, stage, None), plane, bytemuck::cast_slice_mut(sums), scratch)?;
                let shift = 8 * (byte + filter_byte);
                totals
                    .iter_mut()
                    .zip(&*sums)
                    .for_each(|(total, &sum)| *total = total.wrapping_add(i64::from(sum) << shift));
            }
        }

        self.finish(totals, output);
        Ok(())
    }

    pub(super) fn input_zero_point(&self) -> i16 {
        self.input.1 as i16
    }

    /// Requantizes rows of totals.
    pub(super) fn finish(&self, totals: &[i64], output: &mut [i16]) {
        match &self.factors {
            Factors::Double(factors) => {
                self.scale(totals, factors, output, |factor, total| (total as f64 * factor).round() as i32)
            }
            Factors::Narrow(factors) => self.scale(totals, factors, output, |factor, total| factor.apply(total as i32)),
            Factors::Wide(factors) => self.scale(totals, factors, output, Multiplier::apply_wide),
        }
    }

    fn scale<F: Copy>(&self, totals: &[i64], factors: &[F], output: &mut [i16], scale: impl Fn(F, i64) -> i32) {
        let [min, max] = self.bounds;
        for (totals, output) in totals.chunks(factors.len()).zip(output.chunks_mut(factors.len())) {
            for ((out, &total), &factor) in output.iter_mut().zip(totals).zip(factors) {
                *out = scale(factor, total).saturating_add(self.zero_point).max(min).min(max) as i16;
            }
        }
    }
}

fn start_from_bias(inputs: Inputs<'_>, totals: &mut [i64], channels: usize) {
    let (first, others) = totals.split_at_mut(channels);
    match inputs.bias {
        None => first.fill(0),
        Some((DType::I32, bias)) => {
            first.iter_mut().zip(elements::<i32>(bias)).for_each(|(to, &from)| *to = from.into())
        }
        Some((_, bias)) => first.copy_from_slice(elements(bias)),
    }
    others.chunks_mut(channels).for_each(|totals| totals.copy_from_slice(first));
}
