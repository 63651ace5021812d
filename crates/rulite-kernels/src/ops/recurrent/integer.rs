//! What the cells with integer activations share.

use rulite_tensor::TensorInfo;

use crate::Result;
use crate::error::unsupported;
use crate::quant::affine_of;

/// The one scale of the tensor in this `role`, whose zero point must be zero.
pub(super) fn symmetric_scale(role: &str, info: &TensorInfo) -> Result<f32> {
    let affine = affine_of(role, info)?;
    match affine.zero_point {
        0 => Ok(affine.scale),
        zero_point => Err(unsupported!("a zero point of {zero_point} on the {role}")),
    }
}

/// `values` less their zero point, in the start of `buffer`: the form that `gemv_i8` takes.
#[inline(always)]
pub(super) fn centered<'a, T: Copy + Into<i16>>(values: &[T], zero_point: i32, buffer: &'a mut [i16]) -> &'a [i16] {
    let buffer = &mut buffer[..values.len()];
    buffer.iter_mut().zip(values).for_each(|(centered, &value)| *centered = value.into() - zero_point as i16);
    buffer
}

#[inline(always)]
pub(super) fn saturate_i16(value: i32) -> i16 {
    value.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

#[inline(always)]
pub(super) fn saturate_i8(value: i32) -> i8 {
    value.clamp(i8::MIN.into(), i8::MAX.into()) as i8
}
