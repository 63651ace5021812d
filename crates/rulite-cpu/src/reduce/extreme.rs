//! Where along an axis the greatest or least element is.

use rulite_tensor::DType;

use super::Number;
use super::fold::{LANE_INDICES, first_lanes};
use crate::Cpu;
use crate::isa::dispatch;
use crate::simd::{Floats, Ints, Lane, MAX_LANES, Simd};

/// Indices below this are exact as floats.
const EXACT_INDICES: usize = 1 << f32::MANTISSA_DIGITS;

/// Indices below this go in a float beside a byte. Longer rows of bytes are faster to read twice.
const PACKED_INDICES: usize = 256;

/// Rows up to this length, such as the classes of a pixel, are searched several at a time.
const SHORT_ROW: usize = 64;

/// Which end of the order is sought.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    /// The upper.
    Greatest,
    /// The lower.
    Least,
}

/// One axis of a tensor that is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Along {
    /// Its length.
    pub len: usize,
    /// The product of the axes after it.
    pub stride: usize,
}

impl Extreme {
    /// Writes the index of the extreme element on each line along the axis: the first, if they tie. NaN never wins.
    #[expect(private_bounds, reason = "only this crate knows what vectors can load")]
    pub fn find<T: Number + Lane>(self, cpu: &Cpu, along: Along, input: &[T], indices: &mut [i32]) {
        let Along { len, stride } = along;
        let sign = if self == Self::Greatest { 1.0 } else { -1.0 };
        cpu.for_each_chunk(indices, cpu.chunk_len(indices.len(), stride, len / 4), |start, indices| {
            let input = &input[start * len..];
            if const { !matches!(T::DTYPE, DType::I32) } && len <= EXACT_INDICES {
                dispatch!(cpu.isa(), |simd| find_in_lanes(simd, sign, along, input, indices));
            } else {
                self.find_plainly(along, input, indices);
            }
        });
    }

    /// For values or indices that floats cannot hold.
    pub(super) fn find_plainly<T: Number>(self, Along { len, stride }: Along, input: &[T], indices: &mut [i32]) {
        for (line, found) in indices.iter_mut().enumerate() {
            let values = input[line / stride * stride * len + line % stride..].iter().step_by(stride).take(len);
            let mut best = if self == Self::Greatest { T::LEAST } else { T::GREATEST };
            *found = 0;
            for (index, &value) in (0..).zip(values) {
                if if self == Self::Greatest { value > best } else { value < best } {
                    (best, *found) = (value, index);
                }
            }
        }
    }
}

#[inline(always)]
fn find_in_lanes<S: Simd, T: Lane>(simd: S, sign: f32, Along { len, stride }: Along, input: &[T], indices: &mut [i32]) {
    // Rows are read in whole vectors, so the last few are left for the loop after this one.
    let spare_rows = (4 * S::LANES).div_ceil(size_of::<T>() * len);
    let short_rows = if stride == 1 && len <= SHORT_ROW { indices.len().saturating_sub(spare_rows) } else { 0 };
    let together = short_rows - short_rows % S::LANES;
    for first in (0..together).step_by(S::LANES) {
        let rows = bytemuck::cast_slice(&input[first * len..]);
        let found = if size_of::<T>() == 1 {
            in_byte_rows::<S, T>(simd, sign, len, rows)
        } else {
            in_float_rows(simd, sign, len, rows)
        };
        simd.store_int_at(found, indices, first);
    }
    for (matrix, indices) in indices.chunks_exact_mut(stride).enumerate().skip(together) {
        // Loads may run on into the next matrix, which is cheaper than stopping short.
        let input = &input[matrix * len * stride..];
        if stride > 1 {
            for column in (0..stride).step_by(S::LANES) {
                let found = in_columns(simd, sign, Along { len, stride }, &input[column..]);
                simd.store_int_at(found, indices, column);
            }
        } else if size_of::<T>() == 1 && len > PACKED_INDICES {
            indices[0] = in_long_row(flip_for::<T>(sign), bytemuck::cast_slice(&input[..len]));
        } else if size_of::<T>() == 1 {
            indices[0] = in_short_row(simd, sign, len, input);
        } else {
            indices[0] = in_row(simd, sign, len, input);
        }
    }
}

/// Each lane's greatest value so far, and its index.
struct Leaders<S: Simd> {
    values: S::F32,
    indices: S::F32,
}

impl<S: Simd> Leaders<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { values: simd.splat(f32::NEG_INFINITY), indices: simd.splat(0.0) }
    }

    #[inline(always)]
    fn challenge(&mut self, values: S::F32, indices: S::F32) {
        self.indices = S::F32::select(self.values.less_than(values), indices, self.indices);
        self.values = values.max(self.values);
    }
}

#[inline(always)]
fn in_columns<S: Simd, T: Lane>(simd: S, sign: f32, Along { len, stride }: Along, input: &[T]) -> S::I32 {
    let mut leaders = Leaders::new(simd);
    for row in 0..len {
        leaders.challenge(load_scaled(simd, &input[row * stride..], sign), simd.splat(row as i32 as f32));
    }
    leaders.indices.round_to_ints()
}

/// The first words of a row for each lane, transposed. That costs less than going across the lanes of each row.
#[inline(always)]
fn words_of_rows<S: Simd>(simd: S, rows: &[u8], pitch: usize) -> [S::I32; MAX_LANES] {
    let mut square = [simd.splat_int(0); MAX_LANES];
    for (row, lanes) in square[..S::LANES].iter_mut().enumerate() {
        let mut words = [0i32; MAX_LANES];
        bytemuck::cast_slice_mut(&mut words[..S::LANES]).copy_from_slice(&rows[row * pitch..][..4 * S::LANES]);
        *lanes = simd.load_int(&words);
    }
    simd.transpose(&mut square);
    square
}

#[inline(always)]
fn in_float_rows<S: Simd>(simd: S, sign: f32, len: usize, rows: &[u8]) -> S::I32 {
    let (mut leaders, mut index) = (Leaders::new(simd), simd.splat(0.0));
    for first in (0..len).step_by(S::LANES) {
        for words in &words_of_rows(simd, &rows[4 * first..], 4 * len)[..S::LANES.min(len - first)] {
            leaders.challenge(words.as_floats() * simd.splat(sign), index);
            index = index + simd.splat(1.0);
        }
    }
    leaders.indices.round_to_ints()
}

/// A byte goes at the top of a lane and its index, counted from the end, below it: one maximum then finds both.
#[inline(always)]
fn in_byte_rows<S: Simd, T: Lane>(simd: S, sign: f32, len: usize, rows: &[u8]) -> S::I32 {
    let flip = i32::from(flip_for::<T>(sign) ^ 0x80);
    let (mut best, mut rank) = (simd.splat_int(i32::MIN), simd.splat_int(flip << 24 | 0xFF));
    for first in (0..len).step_by(4 * S::LANES) {
        let (square, count) = (words_of_rows(simd, &rows[first..], len), (4 * S::LANES).min(len - first));
        for (word, &words) in square[..count.div_ceil(4)].iter().enumerate() {
            for byte in 0..4 {
                if 4 * word + byte < count {
                    let top = words.shift_left(simd.splat_int(24 - 8 * byte as i32)) & simd.splat_int(0xFF << 24);
                    (best, rank) = (best.max(top ^ rank), rank - simd.splat_int(1));
                }
            }
        }
    }
    (best & simd.splat_int(0xFF)) ^ simd.splat_int(0xFF)
}

#[inline(always)]
fn in_row<S: Simd, T: Lane>(simd: S, sign: f32, len: usize, input: &[T]) -> i32 {
    let (mut leaders, mut indices, least) =
        (Leaders::new(simd), simd.load(&LANE_INDICES), simd.splat(f32::NEG_INFINITY));
    let whole = len - len % S::LANES;
    for vector in input[..whole].chunks_exact(S::LANES) {
        leaders.challenge(load_scaled(simd, vector, sign), indices);
        indices = indices + simd.splat(S::LANES as f32);
    }
    leaders.challenge(first_lanes(simd, len - whole, load_scaled(simd, &input[whole..], sign), least), indices);
    let is_beaten = leaders.values.less_than(simd.splat(leaders.values.greatest()));
    -S::F32::select(is_beaten, least, simd.splat(0.0) - leaders.indices).greatest() as i32
}

/// A byte goes in the high digits of a float and its index, negated, in the low ones: one maximum then finds both.
#[inline(always)]
fn in_short_row<S: Simd, T: Lane>(simd: S, sign: f32, len: usize, input: &[T]) -> i32 {
    let (scale, whole) = (sign * PACKED_INDICES as f32, len - len % S::LANES);
    let (mut best, mut indices) = (simd.splat(f32::NEG_INFINITY), simd.load(&LANE_INDICES));
    for vector in input[..whole].chunks_exact(S::LANES) {
        best = best.max(load_scaled(simd, vector, scale) - indices);
        indices = indices + simd.splat(S::LANES as f32);
    }
    best = best.max(first_lanes(simd, len - whole, load_scaled(simd, &input[whole..], scale) - indices, best));
    -(best.greatest() as i32) & (PACKED_INDICES as i32 - 1)
}

/// What turns a byte into an unsigned one that is greater the more extreme it is.
#[inline(always)]
fn flip_for<T: Lane>(sign: f32) -> u8 {
    (if T::SIGNED { 0x80 } else { 0 }) ^ if sign < 0.0 { 0xFF } else { 0 }
}

/// Finds the first stretch with the extreme byte, and then that byte in it.
#[inline(always)]
fn in_long_row(flip: u8, row: &[u8]) -> i32 {
    const STRETCH: usize = 512;
    let (mut best, mut start) = (0, 0);
    for (index, stretch) in row.chunks(STRETCH).enumerate() {
        let mut greatest = 0;
        for byte in stretch {
            greatest = greatest.max(byte ^ flip);
        }
        if greatest > best {
            (best, start) = (greatest, index * STRETCH);
        }
    }
    (start + row[start..].iter().position(|byte| byte ^ flip == best).unwrap_or(0)) as i32
}

/// Loads floats or bytes, as floats.
#[inline(always)]
fn load_scaled<S: Simd, T: Lane>(simd: S, values: &[T], scale: f32) -> S::F32 {
    let lanes = simd.load_int_at(values, 0);
    simd.splat(scale) * if size_of::<T>() == 4 { lanes.as_floats() } else { lanes.to_floats() }
}
