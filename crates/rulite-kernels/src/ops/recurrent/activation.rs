//! The functions that recurrent cells apply to whole vectors, in place.

use rulite_cpu::{InOut, Isa};
use rulite_graph::options::Activation;

use crate::quant::fixed_point::Fixed16;

pub(super) fn activate(isa: Isa, activation: Activation, values: &mut [f32]) {
    let function = match activation {
        Activation::None => return,
        Activation::SignBit => return values.iter_mut().for_each(|value| *value = value.is_sign_negative().into()),
        Activation::Relu => rulite_cpu::Activation::Clamp(0.0, f32::INFINITY),
        Activation::ReluN1To1 => rulite_cpu::Activation::Clamp(-1.0, 1.0),
        Activation::Relu6 => rulite_cpu::Activation::Clamp(0.0, 6.0),
        Activation::Tanh => rulite_cpu::Activation::Tanh,
    };
    function.apply(isa, InOut::join(None, values));
}

pub(super) fn sigmoid(isa: Isa, values: &mut [f32]) {
    rulite_cpu::Activation::Sigmoid.apply(isa, InOut::join(None, values));
}

/// The bits before the point in what an integer cell's gates are given.
pub(super) const GATE_INTEGER_BITS: u32 = 3;

/// From [`GATE_INTEGER_BITS`] before the point to none.
pub(super) fn fixed_sigmoid(isa: Isa, values: &mut [i16]) {
    isa.vectorize(
        #[inline(always)]
        || {
            for value in values {
                *value = Fixed16::logistic((*value).into(), GATE_INTEGER_BITS) as i16;
            }
        },
    );
}

/// From `integer_bits` before the point to none.
pub(super) fn fixed_tanh(isa: Isa, integer_bits: u32, values: &mut [i16]) {
    isa.vectorize(
        #[inline(always)]
        || {
            for value in values {
                *value = Fixed16::tanh((*value).into(), integer_bits) as i16;
            }
        },
    );
}
