//! The operators, by family. Each family lists its own in `OPERATORS`.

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
mod signal;
mod text;
mod transformer;
mod volume;

pub use self::control::updates;
use rulite_graph::options::Activation;
use rulite_graph::{Builtin, Node};

use crate::error::unsupported;
use crate::{Operator, Result};

pub(crate) const FAMILIES: &[&[Entry]] = &[
    control::OPERATORS,
    detection::OPERATORS,
    elementwise::OPERATORS,
    flex::OPERATORS,
    linear::OPERATORS,
    movement::OPERATORS,
    random::OPERATORS,
    recurrent::OPERATORS,
    reduction::OPERATORS,
    signal::OPERATORS,
    text::OPERATORS,
    transformer::OPERATORS,
    volume::OPERATORS,
];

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
