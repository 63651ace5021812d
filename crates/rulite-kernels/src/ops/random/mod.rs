//! Random numbers. With the same seeds, the streams are TensorFlow's.

mod bits;
mod distributions;
mod generators;
#[cfg(test)]
mod tests;

use rulite_graph::Builtin;

use self::bits::BitGenerator;
use self::distributions::{Fill, Multinomial};
use super::{Entry, boxed};

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::Multinomial, |node| boxed(Multinomial::new(node.options.get()))),
    Entry::Builtin(Builtin::RandomStandardNormal, |node| boxed(Fill::normal(node.options.get()))),
    Entry::Builtin(Builtin::RandomUniform, |node| boxed(Fill::uniform(node.options.get()))),
    Entry::Builtin(Builtin::StablehloRngBitGenerator, |node| boxed(BitGenerator(node.options.get()))),
];
