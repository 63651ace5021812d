//! Reads and writes the elements of a tensor of any real type, one by one.

use std::fmt;

use anyhow::{Result, anyhow};
use bytemuck::{Pod, pod_read_unaligned};
use rulite::{DType, Quantization, Tensor, TensorInfo, TensorView, bf16, f16};

/// An element as it is stored, without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) if value == 0.0 || (1e-3..1e5).contains(&value.abs()) => write!(f, "{value:.4}"),
            Self::Float(value) => write!(f, "{value:.3e}"),
        }
    }
}

pub(crate) fn is_float(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64)
}

/// The least and greatest value of an integer or boolean type.
pub(crate) fn bounds(dtype: DType) -> Option<[i128; 2]> {
    let values = 1i128 << dtype.bits()?.min(64);
    match dtype {
        DType::Bool => Some([0, 1]),
        DType::I2 | DType::I4 | DType::I8 | DType::I16 | DType::I32 | DType::I64 => Some([-values / 2, values / 2 - 1]),
        DType::U4 | DType::U8 | DType::U16 | DType::U32 | DType::U64 => Some([0, values - 1]),
        _ => None,
    }
}

/// Whether this module handles the type.
pub(crate) fn is_real(dtype: DType) -> bool {
    is_float(dtype) || bounds(dtype).is_some()
}

/// The elements as they are stored, or `None` if they are not [real](is_real).
pub(crate) fn numbers(tensor: TensorView<'_>) -> Option<impl Iterator<Item = Number> + Clone> {
    let (dtype, bytes) = (tensor.dtype(), tensor.bytes());
    let bits = dtype.bits().filter(|_| is_real(dtype))?;
    Some((0..tensor.shape().elements()).map(move |index| {
        let (first, shift) = position(index, bits);
        load(dtype, bits, &bytes[first..][..bits.div_ceil(8)], shift)
    }))
}

/// What the elements stand for: quantized ones are scaled.
pub(crate) fn reals(tensor: TensorView<'_>) -> Option<impl Iterator<Item = f64> + Clone> {
    let (channels, run) = match tensor.quantization() {
        _ if is_float(tensor.dtype()) => (&[][..], 1),
        Quantization::PerTensor(affine) => (std::slice::from_ref(affine), 1),
        Quantization::PerChannel(each) => (&each.channels[..], *tensor.shape().strides().get(each.axis)?),
        _ => (&[][..], 1),
    };
    Some(numbers(tensor)?.enumerate().map(move |(index, number)| match (index / run).checked_rem(channels.len()) {
        Some(channel) => {
            f64::from(channels[channel].scale) * (number.to_f64() - f64::from(channels[channel].zero_point))
        }
        None => number.to_f64(),
    }))
}

/// A tensor that stores `numbers`. Floats are rounded; any other change of value is an error.
pub(crate) fn from_numbers(info: TensorInfo, numbers: &mut dyn Iterator<Item = Number>) -> Result<Tensor> {
    let (dtype, count) = (info.dtype, info.shape.elements());
    let bits = dtype.bits().filter(|_| is_real(dtype)).ok_or_else(|| anyhow!("numbers cannot be stored as {dtype}"))?;
    let mut tensor = Tensor::zeroed(info)?;
    let bytes = tensor.view_mut().into_bytes();
    for (index, number) in numbers.take(count).enumerate() {
        let pattern = encode(dtype, bits, number)
            .ok_or_else(|| anyhow!("element {index} is {number}, which {dtype} cannot hold"))?;
        let (first, shift) = position(index, bits);
        bytes[first..]
            .iter_mut()
            .zip(&(pattern << shift).to_le_bytes()[..bits.div_ceil(8)])
            .for_each(|(to, from)| *to |= from);
    }
    Ok(tensor)
}

/// A tensor whose elements stand for `reals` as nearly as its type and scale allow.
pub(crate) fn from_reals(info: TensorInfo, reals: &mut dyn Iterator<Item = f64>) -> Result<Tensor> {
    let (bounds, affine) = (bounds(info.dtype), info.quantization.affine());
    let (scale, zero_point) = affine.map_or((1.0, 0), |affine| (affine.scale.into(), affine.zero_point));
    let nearest = |real: f64| match bounds {
        Some([least, most]) => {
            Number::Integer((((real / scale).round() + f64::from(zero_point)) as i128).clamp(least, most))
        }
        None => Number::Float(real),
    };
    from_numbers(info, &mut reals.map(nearest))
}

/// The byte where an element starts, and the bit within that byte.
fn position(index: usize, bits: usize) -> (usize, usize) {
    if bits < 8 { (index / (8 / bits), index % (8 / bits) * bits) } else { (index * (bits / 8), 0) }
}

fn load(dtype: DType, bits: usize, bytes: &[u8], shift: usize) -> Number {
    fn float<T: Pod + Into<f64>>(bytes: &[u8]) -> Number {
        Number::Float(pod_read_unaligned::<T>(bytes).into())
    }
    let pattern = bytes.iter().rev().fold(0, |pattern, &byte| pattern << 8 | u64::from(byte));
    let topmost = pattern >> shift << (64 - bits);
    match dtype {
        DType::F16 => float::<f16>(bytes),
        DType::BF16 => float::<bf16>(bytes),
        DType::F32 => float::<f32>(bytes),
        DType::F64 => float::<f64>(bytes),
        DType::Bool => Number::Integer((pattern != 0).into()),
        DType::U4 | DType::U8 | DType::U16 | DType::U32 | DType::U64 => {
            Number::Integer((topmost >> (64 - bits)).into())
        }
        _ => Number::Integer((topmost.cast_signed() >> (64 - bits)).into()),
    }
}

/// The element's bits, or `None` if the type cannot hold the number.
fn encode(dtype: DType, bits: usize, number: Number) -> Option<u64> {
    let real = number.to_f64();
    if let Some([least, most]) = bounds(dtype) {
        let integer = match number {
            Number::Integer(integer) => integer,
            Number::Float(_) => (real.fract() == 0.0).then_some(real as i128)?,
        };
        return (least..=most).contains(&integer).then_some(integer as u64 & u64::MAX >> (64 - bits));
    }
    let (pattern, stored) = match dtype {
        DType::F16 => (f16::from_f64(real).to_bits().into(), f16::from_f64(real).into()),
        DType::BF16 => (bf16::from_f64(real).to_bits().into(), bf16::from_f64(real).into()),
        DType::F32 => ((real as f32).to_bits().into(), (real as f32).into()),
        _ => (real.to_bits(), real),
    };
    let kept = match number {
        Number::Integer(integer) => stored as i128 == integer,
        Number::Float(_) => stored.is_finite() == real.is_finite(),
    };
    kept.then_some(pattern)
}

#[cfg(test)]
mod tests {
    use super::Number::{Float, Integer};
    use super::*;

    fn stored(dtype: DType, values: &[Number]) -> Option<Tensor> {
        from_numbers(TensorInfo::new(dtype, [values.len()]), &mut values.iter().copied()).ok()
    }

    #[test]
    fn every_integer_type_holds_its_bounds_and_no_more() {
        use DType::*;
        for dtype in [Bool, I2, I4, I8, I16, I32, I64, U4, U8, U16, U32, U64] {
            let [least, most] = bounds(dtype).unwrap();
            let values = [most, least, 0, 1, least].map(Integer);
            assert!(numbers(stored(dtype, &values).unwrap().view()).unwrap().eq(values), "{dtype}");
            assert_eq!(
                (stored(dtype, &[Integer(least - 1)]), stored(dtype, &[Integer(most + 1)])),
                (None, None),
                "{dtype}"
            );
        }
    }

    #[test]
    fn nibbles_are_packed_lowest_first() {
        assert_eq!(stored(DType::I4, &[1, -2, 7].map(Integer)).unwrap().view().bytes(), [0xe1, 0x07]);
    }

    #[test]
    fn only_floats_may_be_rounded() {
        for (why, dtype, number, accepted) in [
            ("a float rounds", DType::F32, Float(0.1), true),
            ("but not to infinity", DType::F16, Float(1e5), false),
            ("infinity stays", DType::F32, Float(f64::INFINITY), true),
            ("a whole float is an integer", DType::I32, Float(-3.0), true),
            ("a fraction is not", DType::I32, Float(0.5), false),
            ("nor is NaN", DType::I32, Float(f64::NAN), false),
            ("an integer must be kept exactly", DType::F32, Integer((1 << 24) + 1), false),
        ] {
            assert_eq!(stored(dtype, &[number]).is_some(), accepted, "{why}");
        }
    }

    #[test]
    fn reals_are_rounded_and_clamped_to_the_quantized_range() {
        let info = TensorInfo::new(DType::I8, [3]).with_quantization(Quantization::per_tensor(0.5, -1));
        let tensor = from_reals(info, &mut [1.2, -100.0, 0.0].into_iter()).unwrap();
        assert_eq!(tensor.data::<i8>().unwrap(), [1, -128, -1]);
        assert!(reals(tensor.view()).unwrap().eq([1.0, -63.5, 0.0]));
    }
}
