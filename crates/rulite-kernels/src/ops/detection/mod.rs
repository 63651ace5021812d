//! Choosing among overlapping boxes.

mod boxes;
mod post_process;
mod ranking;
mod suppression;
mod table;
#[cfg(test)]
mod tests;

use rulite_graph::Builtin;

use self::post_process::PostProcess;
use self::suppression::Suppression;
use super::{Entry, boxed};
use crate::FlexBuffer;

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::NonMaxSuppressionV4, |_| boxed(Suppression::new(false))),
    Entry::Builtin(Builtin::NonMaxSuppressionV5, |_| boxed(Suppression::new(true))),
    Entry::Custom("TFLite_Detection_PostProcess", |node| {
        boxed(PostProcess::new(FlexBuffer::parse(node.options.custom())?)?)
    }),
];
