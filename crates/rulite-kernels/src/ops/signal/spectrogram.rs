//! AudioSpectrogram: the magnitudes of a short-time Fourier transform under a periodic Hann window.

use std::f64::consts::TAU;

use rulite_tensor::{Complex32, DType};

use super::fft::{RealFft, check_length};
use crate::error::ensure;
use crate::shapes::dims;
use crate::types::require_type;
use crate::{EvalNode, FlexBuffer, Operator, PrepareNode, Result};

pub(super) struct Spectrogram {
    window_size: usize,
    stride: usize,
    squared: bool,
    /// Like the plan, it is made only once a whole frame of samples is to come.
    window: Vec<f32>,
    fft: Option<RealFft>,
}

impl Spectrogram {
    pub(super) fn new(options: FlexBuffer<'_>) -> Result<Self> {
        let (window_size, stride) = (options.size("window_size")?, options.size("stride")?);
        ensure!(window_size >= 2, "the window_size is {window_size}, but must be at least 2");
        ensure!(stride >= 1, "the stride is 0, but must be at least 1");
        check_length(window_size.next_power_of_two())?;
        Ok(Self { window_size, stride, squared: options.flag("magnitude_squared")?, window: Vec::new(), fft: None })
    }
}

impl Operator for Spectrogram {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 1)?;
        let input = node.input(0)?;
        require_type("input", input.dtype, &[DType::F32])?;
        require_type("output", node.output(0)?.dtype, &[DType::F32])?;
        let [samples, channels] = dims("input", &input.shape)?;
        let frames = samples.checked_sub(self.window_size).map_or(0, |spare| 1 + spare / self.stride);
        let len = self.window_size.next_power_of_two();
        node.set_output_shape(0, [channels, frames, len / 2 + 1])?;

        if frames > 0 && channels > 0 {
            let hann = |index: usize| (0.5 - 0.5 * (TAU * index as f64 / self.window_size as f64).cos()) as f32;
            if self.window.is_empty() {
                self.window = (0..self.window_size).map(hann).collect();
            }
            self.fft = Some(RealFft::prepare(node, len, self.fft.take()));
            node.reserve_scratch::<Complex32>(len / 2 + 1);
        }
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let Some(fft) = &self.fft else { return Ok(()) };
        let (input, output, mut scratch) = (node.input(0)?.data::<f32>()?, node.output(0)?, node.scratch());
        let [channels, frames, bins] = dims("output", output.shape())?;
        let (mut transform, spectrum) = (fft.start(&mut scratch)?, scratch.take::<Complex32>(bins)?);

        for (index, magnitudes) in output.into_data::<f32>()?.chunks_exact_mut(bins).enumerate() {
            let (channel, frame) = (index / frames, index % frames);
            let samples = input[frame * self.stride * channels + channel..].iter().step_by(channels);
            transform.apply(samples.zip(&self.window).map(|(sample, weight)| sample * weight), spectrum)?;
            for (magnitude, bin) in magnitudes.iter_mut().zip(&*spectrum) {
                *magnitude = if self.squared { bin.norm_sqr() } else { bin.norm_sqr().sqrt() };
            }
        }
        Ok(())
    }
}
