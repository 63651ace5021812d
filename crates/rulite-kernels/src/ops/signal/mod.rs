//! Fourier transforms and the audio features built on them.

mod fft;
mod hadamard;
mod mfcc;
mod rfft2d;
mod spectrogram;
#[cfg(test)]
mod tests;

use rulite_graph::Builtin;

use super::{Entry, boxed};
use crate::FlexBuffer;

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::Rfft2d, |_| boxed(rfft2d::Rfft2d::default())),
    Entry::Custom("AudioSpectrogram", |node| {
        boxed(spectrogram::Spectrogram::new(FlexBuffer::parse(node.options.custom())?)?)
    }),
    Entry::Custom("Mfcc", |node| boxed(mfcc::Mfcc::new(FlexBuffer::parse(node.options.custom())?)?)),
    Entry::Custom("aeq.hadamard_rotation", |node| {
        boxed(hadamard::Hadamard::new(FlexBuffer::parse(node.options.custom())?)?)
    }),
];
