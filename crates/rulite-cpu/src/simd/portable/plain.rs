//! The primitives of quantized kernels, lane by lane.

use std::array::from_fn;

use bytemuck::cast;

use super::Array;

#[inline(always)]
pub(super) fn add_dot_i16(sums: Array<i32>, a: Array<i32>, b: Array<i32>) -> Array<i32> {
    sums + a.zip(b, |a, b| (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a >> 16) * (b >> 16)))
}

#[inline(always)]
pub(super) fn byte_pairs(bytes: [i8; 8]) -> Array<i32> {
    Array(cast(bytes.map(i16::from)))
}

#[inline(always)]
pub(super) fn columns_of_two([upper, lower]: [[u8; 8]; 2]) -> [Array<i32>; 2] {
    [0, 4].map(|first| Array(from_fn(|lane| i32::from(upper[first + lane]) | i32::from(lower[first + lane]) << 16)))
}

#[inline(always)]
pub(super) fn narrow_to_bytes(lanes: [Array<i32>; 4], zero_point: i32, [min, max]: [i32; 2]) -> Array<i32> {
    let narrow =
        |lanes: Array<i32>| lanes.map(|x| (x.max(min - zero_point).min(max - zero_point) + zero_point) as i8).0;
    Array(cast(lanes.map(narrow)))
}

#[inline(always)]
pub(super) fn round_to_ints(values: Array<f32>) -> Array<i32> {
    // `round_ties_even` would be a library call on targets without an instruction for it.
    const NO_FRACTION: f32 = (1 << 23) as f32;
    values.map(|x| {
        let shift = if x.abs() < NO_FRACTION { NO_FRACTION.copysign(x) } else { 0.0 };
        if x < i32::MAX as f32 { (x + shift - shift) as i32 } else { i32::MIN }
    })
}
