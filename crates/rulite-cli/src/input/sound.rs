//! Turns a sound file into the windows of samples that an input expects.

mod decode;

use anyhow::{Context, Result, bail, ensure};
use rulite::metadata::Content;
use rulite::{Affine, DType, Port, Quantization};

use self::decode::Format;
use super::Seekable;
use super::series::{Part, Series};
use crate::number;
use crate::terminal::note;

#[derive(Clone, clap::Args)]
pub(super) struct Sampling {
    /// The rate at which the model takes sound [default: from the model's metadata]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(decode::RATES))]
    pub(super) sample_rate: Option<u32>,
}

/// A file that is decoded once the model's rate is known.
pub(super) struct Clip(pub(super) Box<dyn Seekable>);

impl Clip {
    /// A model with state must hear each sample once, so its windows never overlap.
    pub(super) fn fit(
        self,
        port: &Port,
        flags: &Sampling,
        content: Option<Content>,
        has_state: bool,
    ) -> Result<Series<f32>> {
        let (stated_rate, channels) = match content {
            Some(Content::Audio { sample_rate, channels }) => {
                (Some(sample_rate).filter(|&it| it > 0), channels.max(1) as usize)
            }
            _ => (None, 1),
        };
        let mut info = port.info().clone();
        let free_axis = time_axis(port, channels)?;
        let rate = flags.sample_rate.or(stated_rate).context(
            "the model does not say that it takes sound, or at which rate; if it takes samples, pass --sample-rate",
        )?;
        if info.quantization.is_none() && !number::is_float(info.dtype) {
            ensure!(info.dtype == DType::I16, "it is {}, which holds no samples; pass an .npy array", info.dtype);
            info.quantization = Quantization::PerTensor(Affine { scale: 1.0 / 32768.0, zero_point: 0 });
        }
        let (reals, own) = decode::read(self.0, Format { rate, channels })?;
        let frames = reals.len() / channels;
        if let Some(axis) = free_axis {
            info.shape[axis] = reals.len() / info.shape.elements().max(1);
        }

        let window = info.shape.elements() / channels;
        let seconds = |frame: usize| frame as f64 / f64::from(rate);
        // The silence that would fill the last window would be heard as well.
        let last_start = if has_state { usize::MAX } else { frames.saturating_sub(window) };
        let starts = (0..frames).step_by(window.max(1)).map(|start| start.min(last_start));
        let part = |start| (Part::Window([start, frames.min(start + window)].map(seconds)), start * channels);
        let parts = Vec::from_iter(starts.map(part));

        let steps = [
            Some(format!("{:.2} s", seconds(frames))),
            (own.channels != channels).then(|| format!("mixed from {} channels to {channels}", own.channels)),
            (own.rate != rate).then(|| format!("resampled from {} to {rate} Hz", own.rate)),
            (frames < window).then(|| format!("followed by silence up to {:.2} s", seconds(window))),
            (frames > window).then(|| format!("in {} windows of {} s", parts.len(), seconds(window))),
        ];
        note(format_args!("sound: {}", Vec::from_iter(steps.into_iter().flatten()).join("; ")));
        Ok(Series { info, reals, parts })
    }
}

/// Checks that the input is one run of samples. Returns its axis if that takes a clip of any length.
fn time_axis(port: &Port, channels: usize) -> Result<Option<usize>> {
    let shape = &port.info().shape;
    let is_free = |&axis: &usize| port.shape_signature().is_some_and(|dims| dims.get(axis) == Some(&None));
    let has_channel_axis = channels > 1 && shape.last() == Some(&channels);
    let axes = 0..shape.rank() - usize::from(has_channel_axis);
    match (&Vec::from_iter(axes.clone().filter(|&axis| shape[axis] != 1))[..], axes.rev().find(is_free)) {
        (&[axis], _) if shape[axis] > 0 && shape.elements().is_multiple_of(channels) => Ok(None),
        ([], Some(axis)) => Ok(Some(axis)),
        _ => bail!(
            "the file is sound, but this shape is not that of samples, such as [1, 16000]; if the model takes a \
             spectrogram, compute that and pass it as an .npy array"
        ),
    }
}
