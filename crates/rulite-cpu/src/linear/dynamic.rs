//! Quantizing floats to bytes by their own range, for layers with float input and integer weights.

use rulite_tensor::Affine;

use super::schedule::SharedOutput;
use crate::isa::dispatch;
use crate::simd::{Floats, MAX_LANES, Simd};
use crate::{Cpu, Isa};

/// Which bytes the range of the values is mapped to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DynamicRange {
    /// 127 steps to either side of zero.
    Symmetric,
    /// All 255 steps, from the least value or zero to the greatest or zero.
    Asymmetric,
}

/// Quantizes `values` to `u8` on the grid that LiteRT would choose for them, and returns that grid.
pub fn quantize_dynamically(isa: Isa, range: DynamicRange, values: &[f32], out: &mut [u8]) -> Affine {
    dispatch!(isa, |simd| {
        let (affine, inverse) = grid(range, extremes(simd, values));
        quantize(simd, values, inverse, affine.zero_point - 128, out);
        affine
    })
}

/// Cuts `values` into as many rows as there are `grids`, and quantizes each by its own range.
pub fn quantize_rows(cpu: &Cpu, range: DynamicRange, values: &[f32], out: &mut [u8], grids: &mut [Affine]) {
    if let [grid] = grids {
        let len = values.len().min(out.len());
        *grid = quantize_dynamically(cpu.isa(), range, &values[..len], &mut out[..len]);
        return;
    }
    let len = values.len().min(out.len()) / grids.len().max(1);
    let (out, rows) = (SharedOutput::new(out), cpu.chunk_len(grids.len(), 1, len / 4));
    cpu.for_each_chunk(grids, rows, |first, grids| {
        for (row, grid) in (first..).zip(grids) {
            // SAFETY: the rows lie within the output, and each belongs to the one task that has its grid.
            let out = unsafe { std::slice::from_raw_parts_mut(out.at(row * len), len) };
            *grid = quantize_dynamically(cpu.isa(), range, &values[row * len..][..len], out);
        }
    });
}

/// The grid, and the factor that takes a value onto it.
#[inline(always)]
fn grid(range: DynamicRange, [min, max]: [f32; 2]) -> (Affine, f32) {
    match range {
        _ if min == max => (Affine { scale: 1.0, zero_point: 128 }, 1.0),
        DynamicRange::Symmetric => {
            let reach = max.max(-min);
            (Affine { scale: reach / 127.0, zero_point: 128 }, 127.0 / reach)
        }
        DynamicRange::Asymmetric => {
            let scale = (f64::from(max) - f64::from(min)) / 255.0;
            let signed_zero_point = (-128.0 - f64::from(min) / scale).round() as i8;
            (Affine { scale: scale as f32, zero_point: i32::from(signed_zero_point) + 128 }, 1.0 / scale as f32)
        }
    }
}

/// The least and greatest of the values and zero.
#[inline(always)]
fn extremes<S: Simd>(simd: S, values: &[f32]) -> [f32; 2] {
    let (mut least, mut greatest) = ([simd.splat(0.0); 2], [simd.splat(0.0); 2]);
    let mut pairs = values.chunks_exact(2 * S::LANES);
    for pair in &mut pairs {
        for half in 0..2 {
            let lanes = simd.load(&pair[half * S::LANES..]);
            (least[half], greatest[half]) = (lanes.min(least[half]), lanes.max(greatest[half]));
        }
    }
    for rest in pairs.remainder().chunks(S::LANES) {
        (least[0], greatest[0]) = (simd.load(rest).min(least[0]), simd.load(rest).max(greatest[0]));
    }
    [-(simd.splat(0.0) - least[0].min(least[1])).greatest(), greatest[0].max(greatest[1]).greatest()]
}

#[inline(always)]
fn quantize<S: Simd>(simd: S, values: &[f32], inverse: f32, signed_zero_point: i32, out: &mut [u8]) {
    let (len, group) = (values.len().min(out.len()), 4 * S::LANES);
    let whole = len - len % group;
    for (values, out) in values.chunks_exact(group).zip(out[..whole].chunks_exact_mut(group)) {
        quantize_group(simd, values, inverse, signed_zero_point, out);
    }
    if whole < len {
        quantize_group(simd, &values[whole..len], inverse, signed_zero_point, &mut out[whole..len]);
    }
}

/// Up to four vectors of values, which make one of bytes.
#[inline(always)]
fn quantize_group<S: Simd>(simd: S, values: &[f32], inverse: f32, signed_zero_point: i32, out: &mut [u8]) {
    let mut lanes = [simd.splat_int(0); 4];
    for (quarter, lanes) in lanes.iter_mut().enumerate() {
        // A masked load from an empty slice's address takes a hundred cycles.
        if quarter * S::LANES < values.len() {
            *lanes = (simd.load(&values[quarter * S::LANES..]) * simd.splat(inverse)).round_to_ints();
        }
    }
    let bytes = simd.narrow_to_bytes(lanes, signed_zero_point, [-128, 127]) ^ simd.splat_int(0x8080_8080_u32 as i32);
    let mut words = [0; MAX_LANES];
    simd.store_int::<i32>(bytes, &mut words);
    out.copy_from_slice(&bytemuck::cast_slice(&words)[..out.len()]);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_grid_always_holds_zero() {
        for (why, range, values, scale, bytes) in [
            ("all zeros", DynamicRange::Asymmetric, [0.0, 0.0], 1.0, [128, 128]),
            ("all positive", DynamicRange::Asymmetric, [10.0, 255.0], 1.0, [10, 255]),
            ("all negative", DynamicRange::Asymmetric, [-510.0, -2.0], 2.0, [0, 254]),
            ("symmetric", DynamicRange::Symmetric, [-254.0, 2.0], 2.0, [1, 129]),
        ] {
            let mut out = [0; 2];
            let affine = quantize_dynamically(Isa::detect(), range, &values, &mut out);
            assert_eq!((affine.scale, out), (scale, bytes), "{why}");
        }
    }

    proptest! {
        #[test]
        fn each_value_lands_within_a_step(values in prop::collection::vec(-50f32..90.0, 0..200)) {
            for isa in Isa::available() {
                let mut out = vec![0; values.len()];
                let Affine { scale, zero_point } = quantize_dynamically(isa, DynamicRange::Asymmetric, &values, &mut out);
                for (&value, byte) in values.iter().zip(out) {
                    prop_assert!((value - scale * (i32::from(byte) - zero_point) as f32).abs() <= 0.501 * scale);
                }
            }
        }
    }
}
