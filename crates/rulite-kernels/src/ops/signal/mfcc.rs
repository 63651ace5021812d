//! Mfcc: from a power spectrogram, through triangular filters on the mel scale and a logarithm, to a cosine transform.

use std::f64::consts::PI;

use rulite_tensor::DType;

use crate::error::ensure;
use crate::shapes::dims;
use crate::types::{Integers, require_type};
use crate::{EvalNode, FlexBuffer, Operator, PrepareNode, Result};

/// Bounds the table of cosines. Speech models use at most a few hundred.
const MOST_FILTERS: usize = 2048;
/// Keeps the logarithm of silence finite.
const LEAST_ENERGY: f64 = 1e-12;

pub(super) struct Mfcc {
    /// The band that the filters cover, in hertz.
    band: [f64; 2],
    filters: usize,
    /// A row of `filters` for each coefficient.
    cosines: Vec<f64>,
    /// The sample rate that `shares` was made for.
    rate: Option<i64>,
    first_bin: usize,
    /// One for each bin in the band.
    shares: Vec<Share>,
}

/// How a bin is divided between the filters that peak below and above it. The ends of the band count as filters.
#[derive(Clone, Copy)]
struct Share {
    below: usize,
    weight_below: f64,
}

fn mel(hertz: f64) -> f64 {
    1127.0 * (hertz / 700.0).ln_1p()
}

impl Mfcc {
    pub(super) fn new(options: FlexBuffer<'_>) -> Result<Self> {
        // LiteRT reads the limits as integers.
        let limit = |key| options.real(key).map(|hertz| f64::from(hertz.trunc()));
        let (lower, upper) = (limit("lower_frequency_limit")?, limit("upper_frequency_limit")?);
        ensure!(
            0.0 <= lower && lower < upper,
            "the frequency limits are {lower} and {upper}, but must rise from 0 or more"
        );
        let (filters, coefficients) =
            (options.size("filterbank_channel_count")?, options.size("dct_coefficient_count")?);
        ensure!(
            filters <= MOST_FILTERS,
            "the filterbank_channel_count is {filters}, but may be at most {MOST_FILTERS}"
        );
        ensure!(
            (1..=filters).contains(&coefficients),
            "the dct_coefficient_count is {coefficients}, but must be between 1 and the {filters} filters"
        );

        let cosine = |index: usize| {
            let (coefficient, filter) = ((index / filters) as f64, (index % filters) as f64);
            (2.0 / filters as f64).sqrt() * (coefficient * PI / filters as f64 * (filter + 0.5)).cos()
        };
        let cosines = (0..coefficients * filters).map(cosine).collect();
        Ok(Self { band: [lower, upper], filters, cosines, rate: None, first_bin: 0, shares: Vec::new() })
    }

    /// Lays the filters over the bins. The rate is an input, but seldom changes.
    fn lay_filters(&mut self, rate: i64, bins: usize) -> Result<()> {
        let ([lower, upper], bin_width) = (self.band, 0.5 * rate as f64 / (bins - 1) as f64);
        let (first, last) = ((1.5 + lower / bin_width) as usize, (upper / bin_width) as usize);
        ensure!(
            rate > 0 && last < bins,
            "the sample rate is {rate}, but must be at least twice the upper limit, {upper}"
        );

        let spacing = (mel(upper) - mel(lower)) / (self.filters + 1) as f64;
        self.shares.clear();
        self.shares.extend((first..=last).map(|bin| {
            let position = (mel(bin as f64 * bin_width) - mel(lower)) / spacing;
            let below = (position as usize).min(self.filters);
            Share { below, weight_below: (below + 1) as f64 - position }
        }));
        (self.rate, self.first_bin) = (Some(rate), first);
        Ok(())
    }
}

impl Operator for Mfcc {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 1)?;
        let input = node.input(0)?;
        require_type("spectrogram", input.dtype, &[DType::F32])?;
        require_type("output", node.output(0)?.dtype, &[DType::F32])?;
        let [channels, frames, bins] = dims("spectrogram", &input.shape)?;
        ensure!(bins >= 2, "the spectrogram has {bins} bins, but needs at least 2");
        self.rate = None;
        crate::memory::make_room(&mut self.shares, bins)?;
        node.reserve_scratch::<f64>(self.filters + 2);
        node.set_output_shape(0, [channels, frames, self.cosines.len() / self.filters])
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (input, [rate]) = (node.input(0)?, Integers::of(node.input(1)?)?.exactly("sample rate")?);
        let [_, _, bins] = dims("spectrogram", input.shape())?;
        if self.rate != Some(rate) {
            self.lay_filters(rate, bins)?;
        }
        let outputs = node.output(0)?.into_data::<f32>()?.chunks_exact_mut(self.cosines.len() / self.filters);
        let energies = node.scratch().take::<f64>(self.filters + 2)?;

        for (powers, coefficients) in input.data::<f32>()?.chunks_exact(bins).zip(outputs) {
            energies.fill(0.0);
            for (&power, share) in powers.iter().skip(self.first_bin).zip(&self.shares) {
                let magnitude = f64::from(power).sqrt();
                energies[share.below] += magnitude * share.weight_below;
                energies[share.below + 1] += magnitude * (1.0 - share.weight_below);
            }
            let levels = &mut energies[1..=self.filters];
            levels.iter_mut().for_each(|level| *level = level.clamp(LEAST_ENERGY, f64::INFINITY).ln());
            for (coefficient, cosines) in coefficients.iter_mut().zip(self.cosines.chunks_exact(self.filters)) {
                *coefficient = cosines.iter().zip(&*levels).map(|(cosine, level)| cosine * level).sum::<f64>() as f32;
            }
        }
        Ok(())
    }
}
