//! Made-up inputs, for a first look at a model and for timing it.

use std::iter::repeat_with;

use anyhow::{Result, ensure};
use fastrand::Rng;
use rulite::{Limits, Model, Port, Tensor, TensorInfo};

use crate::number::{self, Number};
use crate::terminal::size;

/// Inputs of this size are made up for any model. Larger ones must be in proportion to it, as its steps must.
const FREE_BYTES: usize = 128 << 20;

pub(super) fn inputs(model: &Model, ports: &[Port], seed: u64) -> Result<Vec<Tensor>> {
    let bytes = ports.iter().map(|port| size_of_zeroed(port.info())).fold(0, usize::saturating_add);
    let (limits, weights) = (Limits::default(), || rulite::internal::lowered(model).constant_bytes());
    ensure!(
        bytes <= FREE_BYTES || bytes <= weights().saturating_mul(limits.growth()).min(limits.memory()),
        "the model's inputs take {}, which is too much to make up; unless it is damaged, pass --input",
        size(bytes)
    );
    let mut rng = Rng::with_seed(seed);
    ports.iter().map(|port| tensor(port.info().clone(), &mut rng)).collect()
}

/// An empty string takes its 32-bit offset.
fn size_of_zeroed(info: &TensorInfo) -> usize {
    info.shape.elements().saturating_mul(info.dtype.bits().unwrap_or(32)) / 8
}

fn tensor(info: TensorInfo, rng: &mut Rng) -> Result<Tensor> {
    match number::bounds(info.dtype) {
        Some([least, most]) if info.dtype.bits() <= Some(8) || !info.quantization.is_none() => {
            number::from_numbers(info, &mut repeat_with(|| Number::Integer(rng.i128(least..=most))))
        }
        None if number::is_float(info.dtype) => number::from_reals(info, &mut repeat_with(|| rng.f64() * 2.0 - 1.0)),
        // Wider integers are usually indices, of which only zero is sure to be in range.
        _ => Ok(Tensor::zeroed(info)?),
    }
}
