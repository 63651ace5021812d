//! Made-up inputs, for a first look at a model and for timing it.

use std::iter::repeat_with;

use anyhow::Result;
use fastrand::Rng;
use rulite::{Port, Tensor, TensorInfo};

use crate::number::{self, Number};

pub(super) fn inputs(ports: &[Port], seed: u64) -> Result<Vec<Tensor>> {
    let mut rng = Rng::with_seed(seed);
    ports.iter().map(|port| tensor(port.info().clone(), &mut rng)).collect()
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
