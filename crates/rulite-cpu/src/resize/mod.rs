//! Bilinear resizing of NHWC images.
//!
//! Each source row is stretched to the new width once. An output row is then a blend of two stretched rows: a long
//! contiguous loop whatever the number of channels.

#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use rulite_tensor::{DType, Element, Result};

use crate::isa::dispatch;
use crate::math::ROUNDER;
use crate::simd::{Floats, Ints, Lane, MAX_LANES, Simd};
use crate::{Cpu, Scratch};

/// The fraction bits in the weights of integer images: as many as two blends of a byte leave room for.
const WEIGHT_BITS: i32 = 11;

/// Where an output row or column falls between two of the input's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Tap {
    /// The one before it.
    pub lower: u32,
    /// The one after it.
    pub upper: u32,
    /// How far it is from `lower` to `upper`.
    pub weight: f32,
}

// SAFETY: the fields are plain numbers, for which zero is valid.
unsafe impl Zeroable for Tap {}
// SAFETY: the fields are plain numbers of one size, so there is no padding.
unsafe impl Pod for Tap {}

impl Tap {
    #[inline(always)]
    fn fixed_weight(self) -> i32 {
        (self.weight * (1 << WEIGHT_BITS) as f32 + ROUNDER).to_lane().wrapping_sub(ROUNDER.to_lane())
    }
}

/// An element of an image that can be resized. Integers are rounded with ties away from zero.
#[expect(private_bounds, reason = "only this crate knows what vectors can load")]
pub trait Blend: Element + Lane {
    /// Blends elements of two stretched rows: the bits of floats, or integers with a weight's fraction bits.
    fn blend(top: i32, bottom: i32, tap: Tap) -> Self;
}

impl Blend for f32 {
    #[inline(always)]
    fn blend(top: i32, bottom: i32, tap: Tap) -> Self {
        let (top, bottom) = (Self::from_lane(top), Self::from_lane(bottom));
        top + (bottom - top) * tap.weight
    }
}

macro_rules! integer_blends {
    ($($element:ty => $wide:ty),*) => {$(
        impl Blend for $element {
            #[inline(always)]
            fn blend(top: i32, bottom: i32, tap: Tap) -> Self {
                let (top, bottom, weight) = (top as $wide, bottom as $wide, tap.fixed_weight() as $wide);
                let blend = (top << WEIGHT_BITS).wrapping_add((bottom - top).wrapping_mul(weight));
                let half = (1 << (2 * WEIGHT_BITS - 1)) - <$wide>::from(Self::SIGNED && blend < 0);
                (blend.wrapping_add(half) >> (2 * WEIGHT_BITS)) as Self
            }
        }
    )*};
}

integer_blends!(i8 => i32, u8 => i32, i16 => i64);

/// The geometry of a resize of images that are not empty.
#[derive(Clone, Copy, Debug)]
pub struct Bilinear<'a> {
    /// The input's height, width and channels.
    pub input: [usize; 3],
    /// One tap for each output row.
    pub rows: &'a [Tap],
    /// One tap for each output column.
    pub columns: &'a [Tap],
}

impl Bilinear<'_> {
    /// The scratch that [`run`](Self::run) takes for output rows of this many elements.
    pub fn scratch_len(cpu: &Cpu, output_row: usize) -> usize {
        cpu.scratch_len(Scratch::bytes_for::<[i32; 2]>(stretched_len(output_row)))
    }

    /// Resizes each image of `input`.
    pub fn run<T: Blend>(self, cpu: &Cpu, input: &[T], output: &mut [T], mut scratch: Scratch<'_>) -> Result<()> {
        let output_row = self.output_row();
        let scratch = scratch.take(Self::scratch_len(cpu, output_row))?;
        let chunk_len = cpu.chunk_len(output.len().div_ceil(4), output_row, 1).saturating_mul(4);
        cpu.for_each_chunk_with(output, chunk_len, scratch, |start, output, scratch| {
            let stretched = &mut bytemuck::cast_slice_mut(scratch)[..2 * stretched_len(output_row)];
            dispatch!(cpu.isa(), |simd| self.blend_rows(simd, input, start / output_row, output, stretched));
        });
        Ok(())
    }

    /// Resizes as LiteRT's reference kernel does: four products in floats, each rounded, then summed in a fixed order.
    pub fn run_in_floats(self, cpu: &Cpu, input: &[u8], output: &mut [u8]) {
        let output_row = self.output_row();
        cpu.for_each_chunk(output, cpu.chunk_len(output.len(), output_row, 1), |start, output| {
            for (row, output) in (start / output_row..).zip(output.chunks_exact_mut(output_row)) {
                dispatch!(cpu.isa(), |simd| self.sum_corners(simd, input, row, output));
            }
        });
    }

    fn output_row(self) -> usize {
        self.columns.len() * self.input[2]
    }

    /// The tap of a row of the output, and where its two source rows start in the input.
    #[inline(always)]
    fn sources(self, row: usize) -> (Tap, [usize; 2]) {
        let (image, tap, [height, width, channels]) =
            (row / self.rows.len(), self.rows[row % self.rows.len()], self.input);
        (tap, [tap.lower, tap.upper].map(|row| (image * height + row as usize) * width * channels))
    }

    #[inline(always)]
    fn blend_rows<S: Simd, T: Blend>(
        self,
        simd: S,
        input: &[T],
        first: usize,
        output: &mut [T],
        stretched: &mut [i32],
    ) {
        let (top, bottom) = stretched.split_at_mut(stretched.len() / 2);
        let mut held = [(None, top), (None, bottom)];
        for (row, output) in (first..).zip(output.chunks_exact_mut(self.output_row())) {
            let (tap, sources) = self.sources(row);
            if held[0].0 != Some(sources[0]) {
                held.swap(0, 1);
            }
            let distinct = if sources[0] == sources[1] { 1 } else { 2 };
            for ((start, stretched), &source) in held.iter_mut().zip(&sources[..distinct]) {
                if start.replace(source) != Some(source) {
                    self.stretch(simd, &input[source..], stretched);
                }
            }
            for (result, (&top, &bottom)) in output.iter_mut().zip(held[0].1.iter().zip(&*held[distinct - 1].1)) {
                *result = T::blend(top, bottom, tap);
            }
        }
    }

    /// Resizes the row at the start of `input`. A pixel's last vector spills into the next, which then overwrites it.
    #[inline(always)]
    fn stretch<S: Simd, T: Blend>(self, simd: S, input: &[T], stretched: &mut [i32]) {
        let [_, width, channels] = self.input;
        let whole = channels.next_multiple_of(S::LANES);
        assert!(self.output_row() - channels + whole <= stretched.len(), "there is room for the spill");
        let (from, to) = (input.as_ptr(), stretched.as_mut_ptr());
        // Only in the last row can a pixel's whole vectors reach past the input.
        let is_safe = (width - 1) * channels + whole <= input.len();
        let stretch_with = {
            #[inline(always)]
            |vectors: usize, is_safe: bool| {
                for (column, &tap) in self.columns.iter().enumerate() {
                    let [left, right] = [tap.lower, tap.upper].map(|pixel| (pixel as usize).min(width - 1) * channels);
                    for at in (0..vectors).map(|vector| vector * S::LANES) {
                        // SAFETY: the pixels are within the row, whose vectors were checked above, as was the spill.
                        unsafe {
                            let ends = match is_safe {
                                true => [
                                    simd.read(from.add(left + at), S::LANES),
                                    simd.read(from.add(right + at), S::LANES),
                                ],
                                false => [simd.load_int(&input[left + at..]), simd.load_int(&input[right + at..])],
                            };
                            simd.write(between::<S, T>(simd, ends, tap), to.add(column * channels + at), S::LANES);
                        }
                    }
                }
            }
        };
        match (whole / S::LANES, is_safe) {
            (1, true) => stretch_with(1, true),
            (vectors, _) => stretch_with(vectors, is_safe),
        }
    }

    #[inline(always)]
    fn sum_corners<S: Simd>(self, simd: S, input: &[u8], row: usize, output: &mut [u8]) {
        let ((tap, [top, bottom]), channels) = (self.sources(row), self.input[2]);
        let (up, down) = (simd.splat(1.0 - tap.weight), simd.splat(tap.weight));
        for (column, tap) in self.columns.iter().enumerate() {
            let sides = [(tap.lower, 1.0 - tap.weight), (tap.upper, tap.weight)];
            for channel in (0..channels).step_by(S::LANES) {
                let mut sum = simd.splat(0.0);
                for &(side, weight) in &sides {
                    let (at, weight) = (side as usize * channels + channel, simd.splat(weight));
                    sum = sum + simd.load_int_at(input, top + at).to_floats() * up * weight;
                    sum = sum + simd.load_int_at(input, bottom + at).to_floats() * down * weight;
                }
                let (raised, rounder) = (sum + simd.splat(0.5), simd.splat(ROUNDER));
                let nearest = raised + rounder;
                let floor = S::F32::select(raised.less_than(nearest - rounder), nearest - simd.splat(1.0), nearest);
                let result = floor.clamp(rounder, rounder + simd.splat(255.0)).as_ints() - rounder.as_ints();
                simd.store_int_at(result, output, column * channels + channel);
            }
        }
    }
}

/// The lanes of a stretched row, between those of two pixels.
#[inline(always)]
fn between<S: Simd, T: Blend>(simd: S, [left, right]: [S::I32; 2], tap: Tap) -> S::I32 {
    if T::DTYPE == DType::F32 {
        return (right.as_floats() - left.as_floats()).mul_add(simd.splat(tap.weight), left.as_floats()).as_ints();
    }
    let (start, weight) = (left.shift_left(simd.splat_int(WEIGHT_BITS)), simd.splat_int(tap.fixed_weight()));
    start + (right - left) * weight
}

/// Room for a row and the spill of its last pixel, in whole vectors.
fn stretched_len(output_row: usize) -> usize {
    output_row.next_multiple_of(MAX_LANES) + MAX_LANES
}
