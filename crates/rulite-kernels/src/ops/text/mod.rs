//! The features that on-device text models start from.

mod fingerprint;
mod projection;
mod skip_gram;
#[cfg(test)]
mod tests;

use rulite_graph::Builtin;

use self::projection::Projection;
use self::skip_gram::SkipGram;
use super::{Entry, boxed};

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::LshProjection, |node| boxed(Projection::new(node.options.get())?)),
    Entry::Builtin(Builtin::SkipGram, |node| boxed(SkipGram::new(node.options.get()))),
];
