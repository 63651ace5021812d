//! Decodes, mixes and resamples a piece at a time, so that only the result is ever whole in memory.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::RangeInclusive;

use anyhow::{Context, Result, anyhow, ensure};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Indexing, Resampler, SincInterpolationParameters};
use symphonia::core::errors::Error;
use symphonia::core::formats::TrackType;
use symphonia::core::formats::well_known::FORMAT_ID_MP3;
use symphonia::core::io::{MediaSource, MediaSourceStream};

use crate::input::Seekable;

pub(super) const RATES: RangeInclusive<i64> = 100..=768_000;

/// Over 18 hours at 16 kHz.
const MOST_SAMPLES: usize = 1 << 30;

/// A program that writes to a pipe cannot go back to the header, and claims about 2 or 4 GiB there.
const UNKNOWN_LENGTH: u64 = 0x7f00_0000;

const CURE: &str = "convert it to WAV, FLAC, MP3 or Ogg Vorbis";

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Format {
    pub(super) rate: u32,
    pub(super) channels: usize,
}

/// The samples in the `wanted` format, channel after channel for each moment, and the file's own format.
pub(super) fn read(mut file: Box<dyn Seekable>, wanted: Format) -> Result<(Vec<f32>, Format)> {
    let len = file.seek(SeekFrom::End(0))?;
    file.rewind()?;
    let stream = MediaSourceStream::new(Box::new(Source { file, len }), Default::default());
    let probed =
        symphonia::default::get_probe().probe(&Default::default(), stream, Default::default(), Default::default());
    let mut reader = probed.map_err(explain)?;
    let track =
        reader.default_track(TrackType::Audio).with_context(|| format!("it has no sound that rulite reads; {CURE}"))?;
    let parameters = track.codec_params.as_ref().and_then(|it| it.audio()).context("it has no sound")?;
    let mut decoder =
        symphonia::default::get_codecs().make_audio_decoder(parameters, &Default::default()).map_err(explain)?;
    let frame_bytes = parameters.channels.as_ref().map_or(1, |it| it.count()) as u64
        * u64::from(parameters.bits_per_coded_sample.or(parameters.bits_per_sample).unwrap_or(8) / 8).max(1);
    // An MP3's length is an estimate, unless its encoder left a note, which has the delay too.
    let is_exact = |&frames: &u64| {
        (reader.format_info().format != FORMAT_ID_MP3 || track.delay.is_some())
            && frames.saturating_mul(frame_bytes) < UNKNOWN_LENGTH
    };
    let (track, stated_frames) = (track.id, track.num_frames.filter(is_exact));

    let (mut converter, mut samples) = (None, Vec::<f32>::new());
    loop {
        let packet = match reader.next_packet() {
            Ok(Some(packet)) if packet.track_id != track => continue,
            Ok(Some(packet)) => packet,
            Ok(None) => break,
            Err(Error::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            Err(error) => return Err(explain(error)),
        };
        let decoded = decoder.decode(&packet).map_err(explain)?;
        let own = Format { rate: decoded.spec().rate(), channels: decoded.num_planes() };
        decoded.copy_to_vec_interleaved(&mut samples);
        let converter = match &mut converter {
            Some(converter) => converter,
            None => converter.insert(Converter::new(own, wanted, stated_frames)?),
        };
        ensure!(own == converter.own, "its rate or its channels change midway; {CURE}");
        converter.push(&samples)?;
    }
    let frames = converter.as_ref().map_or(0, |it| it.frames);
    ensure!(stated_frames.is_none_or(|stated| frames as u64 >= stated), "it is cut short or damaged");
    let converter = converter.filter(|_| frames > 0).context("it has no samples")?;
    let own = converter.own;
    Ok((converter.finish()?, own))
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Unsupported(_) | Error::ResetRequired => {
            anyhow!("it is damaged, or of a kind that rulite does not read; {CURE}")
        }
        other => anyhow!("it is cut short or damaged ({other})"),
    }
}

struct Converter {
    own: Format,
    wanted: Format,
    resampler: Option<Async<f32>>,
    /// How many it has been given.
    frames: usize,
    /// Mixed, and not yet resampled.
    waiting: Vec<f32>,
    done: Vec<f32>,
}

impl Converter {
    fn new(own: Format, wanted: Format, frames: Option<u64>) -> Result<Self> {
        for Format { rate, channels } in [own, wanted] {
            let is_sane = RATES.contains(&rate.into()) && (1..=64).contains(&channels);
            ensure!(is_sane, "{channels} channels at {rate} Hz are not sound; check the file, and --sample-rate");
        }
        let (ratio, filter) = (f64::from(wanted.rate) / f64::from(own.rate), SincInterpolationParameters::default());
        let resampler = (own.rate != wanted.rate)
            .then(|| Async::new_sinc(ratio, 1.0, &filter, 1024, wanted.channels, FixedAsync::Input));
        let converter =
            Self { own, wanted, resampler: resampler.transpose()?, frames: 0, waiting: Vec::new(), done: Vec::new() };
        converter.samples_for(frames.unwrap_or(0) as usize)?;
        Ok(converter)
    }

    /// How many come of this many frames.
    fn samples_for(&self, frames: usize) -> Result<usize> {
        let Format { rate, channels } = self.wanted;
        let samples = (frames as u64 * u64::from(rate)).div_ceil(self.own.rate.into()) * channels as u64;
        ensure!(samples <= MOST_SAMPLES as u64, "it has over {MOST_SAMPLES} samples at {rate} Hz; split it");
        Ok(samples as usize)
    }

    fn push(&mut self, samples: &[f32]) -> Result<()> {
        ensure!(samples.iter().all(|sample| sample.is_finite()), "it is damaged: some samples are no numbers");
        self.frames += samples.len() / self.own.channels;
        self.samples_for(self.frames)?;
        if self.own.channels == self.wanted.channels {
            self.waiting.extend(samples);
        } else {
            let means = samples.chunks_exact(self.own.channels).map(|it| it.iter().sum::<f32>() / it.len() as f32);
            self.waiting.extend(means.flat_map(|mean| std::iter::repeat_n(mean, self.wanted.channels)));
        }
        while self
            .resampler
            .as_ref()
            .is_some_and(|it| self.waiting.len() >= it.input_frames_next() * self.wanted.channels)
        {
            self.resample()?;
        }
        Ok(())
    }

    /// One piece. Silence makes up for what is not yet there.
    fn resample(&mut self) -> Result<()> {
        let (Some(resampler), channels) = (&mut self.resampler, self.wanted.channels) else { return Ok(()) };
        let frames = resampler.input_frames_next().min(self.waiting.len() / channels);
        let piece = InterleavedSlice::new(&self.waiting, channels, frames)?;
        self.done.extend(resampler.process(&piece, Some(&Indexing::new().partial_len(frames)))?.take_data());
        self.waiting.drain(..frames * channels);
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<f32>> {
        let Some(resampler) = &self.resampler else { return Ok(self.waiting) };
        let (delay, len) = (resampler.output_delay() * self.wanted.channels, self.samples_for(self.frames)?);
        while self.done.len() < delay + len {
            self.resample()?;
        }
        self.done.truncate(delay + len);
        self.done.drain(..delay);
        Ok(self.done)
    }
}

struct Source {
    file: Box<dyn Seekable>,
    len: u64,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl Seek for Source {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl MediaSource for Source {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.len)
    }
}
