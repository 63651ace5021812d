//! The operators, by family. Each family lists its own in `OPERATORS`.
//!
//! One that a build leaves out is still checked, but nothing reaches it, so no code is made of it.

#![cfg_attr(not(feature = "operators"), allow(dead_code))]

mod control;
mod detection;
mod elementwise;
mod flex;
pub(crate) mod fused;
pub(crate) mod linear;
mod movement;
mod random;
mod recurrent;
mod reduction;
#[cfg(feature = "signal")]
mod signal;
mod text;
mod transformer;
mod volume;

pub use self::control::updates;
use rulite_graph::options::Activation;
use rulite_graph::{Builtin, Node, OpCode};

use crate::error::unsupported;
use crate::{Operator, Result};

/// Those in this build, each with the feature that it needs.
pub(crate) const FAMILIES: &[(Option<&str>, &[Entry])] = &[
    (None, elementwise::OPERATORS),
    (None, linear::OPERATORS),
    (None, movement::OPERATORS),
    (None, reduction::OPERATORS),
    #[cfg(feature = "control")]
    (Some("control"), control::OPERATORS),
    #[cfg(feature = "detection")]
    (Some("detection"), detection::OPERATORS),
    #[cfg(feature = "flex")]
    (Some("flex"), flex::OPERATORS),
    #[cfg(feature = "random")]
    (Some("random"), random::OPERATORS),
    #[cfg(feature = "recurrent")]
    (Some("recurrent"), recurrent::OPERATORS),
    #[cfg(feature = "signal")]
    (Some("signal"), signal::OPERATORS),
    #[cfg(feature = "text")]
    (Some("text"), text::OPERATORS),
    #[cfg(feature = "transformer")]
    (Some("transformer"), transformer::OPERATORS),
    #[cfg(feature = "volume")]
    (Some("volume"), volume::OPERATORS),
];

/// The feature that brings an operator, if it needs one and this build has that.
pub fn feature_for(op: &OpCode) -> Option<&'static str> {
    let is_it = |entry: &Entry| match (*entry, op) {
        (Entry::Builtin(own, _), OpCode::Builtin(other)) => own == *other,
        (Entry::Custom(own, _), OpCode::Custom(other)) => own == &**other,
        _ => false,
    };
    FAMILIES.iter().find(|(_, entries)| entries.iter().any(is_it))?.0
}

/// Whether this build has every family.
pub const HAS_ALL_FAMILIES: bool = cfg!(feature = "operators");

/// One line of the registry.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Builtin(Builtin, Factory),
    Custom(&'static str, Factory),
}

type Factory = fn(&Node) -> Result<Box<dyn Operator>>;

/// What a factory returns.
fn boxed(operator: impl Operator + 'static) -> Result<Box<dyn Operator>> {
    Ok(Box::new(operator))
}

/// The real bounds that a fused activation clamps to.
fn activation_bounds(activation: Activation) -> Result<[f32; 2]> {
    match activation {
        Activation::None => Ok([f32::NEG_INFINITY, f32::INFINITY]),
        Activation::Relu => Ok([0.0, f32::INFINITY]),
        Activation::ReluN1To1 => Ok([-1.0, 1.0]),
        Activation::Relu6 => Ok([0.0, 6.0]),
        Activation::Tanh | Activation::SignBit => Err(unsupported!("the fused activation {activation:?}")),
    }
}

/// A sliding window's padding, as the kernels name it.
pub(crate) fn padding(padding: rulite_graph::options::Padding) -> crate::Padding {
    match padding {
        rulite_graph::options::Padding::Same => crate::Padding::Same,
        rulite_graph::options::Padding::Valid => crate::Padding::Valid,
    }
}
