//! What quantized operators share: checked parameters and LiteRT's fixed-point arithmetic.

pub(crate) mod fixed_point;
pub(crate) mod interpolated;
pub(crate) mod real;

use rulite_tensor::{Affine, DType, Quantization, TensorInfo};

use crate::Result;
use crate::error::{ensure, invalid, unsupported};

/// The least and greatest value of a type that quantized tensors use.
pub(crate) fn range_of(dtype: DType) -> Result<[i32; 2]> {
    match dtype {
        DType::I2 => Ok([-2, 1]),
        DType::I4 => Ok([-8, 7]),
        DType::U4 => Ok([0, 15]),
        DType::I8 => Ok([-128, 127]),
        DType::U8 => Ok([0, 255]),
        DType::I16 => Ok([-32768, 32767]),
        DType::U16 => Ok([0, 65535]),
        DType::I32 => Ok([i32::MIN, i32::MAX]),
        other => Err(unsupported!("quantization to {other}")),
    }
}

/// The one scale and zero point of the tensor in this `role`: a finite, positive scale and a zero point in range.
pub(crate) fn affine_of(role: &str, info: &TensorInfo) -> Result<Affine> {
    let affine = match &info.quantization {
        Quantization::PerTensor(affine) => *affine,
        Quantization::None => return Err(invalid!("the {role} is {} but has no scale and zero point", info.dtype)),
        _ => return Err(unsupported!("more than one scale on the {role}")),
    };
    let (Affine { scale, zero_point }, [min, max]) = (affine, range_of(info.dtype)?);
    ensure!(scale.is_finite() && scale > 0.0, "the {role}'s scale is {scale}, but must be positive and finite");
    ensure!((min..=max).contains(&zero_point), "the {role}'s zero point is {zero_point}, outside {}", info.dtype);
    Ok(affine)
}

/// The integers of `dtype` that stand for the real bounds `[min, max]`, which may be infinite.
pub(crate) fn quantized_bounds([min, max]: [f32; 2], affine: Affine, dtype: DType) -> Result<[i32; 2]> {
    let [least, greatest] = range_of(dtype)?;
    let quantize = |real: f32| affine.zero_point.saturating_add((real / affine.scale).round() as i32);
    let bound = |real: f32, unbounded| if real.is_finite() { quantize(real).clamp(least, greatest) } else { unbounded };
    Ok([bound(min, least), bound(max, greatest)])
}

/// The exponent of a scale that is a power of two, or as near to one as LiteRT asks.
pub(crate) fn power_of_two(scale: f32) -> Option<i32> {
    let exponent = scale.log2();
    ((exponent - exponent.round()).abs() < 1e-3).then_some(exponent.round() as i32)
}
