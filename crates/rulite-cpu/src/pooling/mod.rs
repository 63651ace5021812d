//! Max and average pooling over the height and width of NHWC images.
//!
//! Small windows are read straight from the image. Where they overlap much or have few channels, their rows are first
//! stacked into one row of totals, and their columns are then combined from that while it is in the first-level cache.

#[cfg(test)]
mod tests;
mod windows;

use rulite_tensor::{DType, Error, Result};

use self::windows::{NARROW, Windows};
use crate::math::ROUNDER;
use crate::reduce::fold::fold;
use crate::reduce::{Combine, Max, Number, Reduction, Sum};
use crate::simd::Lane;
use crate::sweep::Sweep;
use crate::{Cpu, Isa, Scratch};

/// Up to this sum, [`TIES_AWAY`] carries a tie, and nothing else, over to the next integer.
const GREATEST_FLOAT_SUM: usize = 1 << 20;

/// A factor that outweighs the rounding of a reciprocal and of the product with it.
const TIES_AWAY: f32 = 1.0 + 2.0 * f32::EPSILON;

/// The geometry of a pooling. Padding takes no part in a maximum or an average.
#[derive(Clone, Debug)]
pub struct Pooling {
    rows: Sweep,
    columns: Sweep,
    channels: usize,
    /// Whether the rows of a window are combined before its columns.
    stacks: bool,
    /// Present if the one window covers the whole image.
    global: Option<Reduction>,
}

#[expect(private_bounds, reason = "only this crate knows what vectors can load")]
impl Pooling {
    /// Takes sweeps without dilation, and counts that are not zero.
    ///
    /// # Errors
    /// If a window lies wholly on padding.
    pub fn new(batches: usize, rows: Sweep, columns: Sweep, channels: usize) -> Result<Self> {
        let has_empty_window = |sweep: Sweep| {
            sweep.output > 0 && [0, sweep.output - 1].into_iter().any(|place| sweep.taps_inside(place).is_empty())
        };
        if has_empty_window(rows) || has_empty_window(columns) {
            return Err(Error::invalid("a pooling window lies wholly on padding; use less padding"));
        }
        let covers_all = |sweep: Sweep| sweep.output == 1 && sweep.span(0..1).len() == sweep.input;
        let global = (covers_all(rows) && covers_all(columns))
            .then(|| Reduction::new([(batches, false), (rows.input * columns.input, true), (channels, false)]));
        // An image of one column is a row as well.
        let is_column = columns.input == 1 && columns.output == 1;
        let (rows, columns) = if is_column { (columns, rows) } else { (rows, columns) };
        let [height, width] = [rows, columns].map(|sweep| sweep.taps.min(sweep.input) as u64);
        let overlaps_much = height * width > 2 * (height * columns.stride as u64 + width);
        let stacks = overlaps_much || (height > 1 && columns.stride > 1 && channels < NARROW);
        Ok(Self { rows, columns, channels, stacks, global })
    }

    /// The scratch that any pooling of elements of type `T` takes.
    pub fn scratch_len<T: Number>(&self, cpu: &Cpu) -> usize {
        if self.has_small_sums::<T>() { self.scratch_for::<i32>(cpu) } else { self.scratch_for::<i64>(cpu) }
    }

    /// The greatest element of each window, within `bounds`.
    pub fn max<T: Number + Lane>(
        &self,
        cpu: &Cpu,
        input: &[T],
        output: &mut [T],
        bounds: [T; 2],
        scratch: Scratch<'_>,
    ) -> Result<()> {
        self.run::<Max, T, T, _>(cpu, input, output, scratch, |_| move |greatest| clamped(greatest, bounds))
    }

    /// The mean of each window, within `bounds`.
    pub fn average(
        &self,
        cpu: &Cpu,
        input: &[f32],
        output: &mut [f32],
        bounds: [f32; 2],
        scratch: Scratch<'_>,
    ) -> Result<()> {
        self.run::<Sum, f32, f32, _>(cpu, input, output, scratch, |count| {
            let reciprocal = (count as f32).recip();
            move |sum| clamped(sum * reciprocal, bounds)
        })
    }

    /// The mean of each window, with ties rounded away from zero, within `bounds`.
    pub fn rounded_average<T: Number + Lane>(
        &self,
        cpu: &Cpu,
        input: &[T],
        output: &mut [T],
        bounds: [T; 2],
        scratch: Scratch<'_>,
    ) -> Result<()>
    where
        i32: From<T>,
        i64: From<T>,
    {
        let bounds = bounds.map(Lane::to_lane);
        if !self.has_small_sums::<T>() {
            return self.run::<Sum, T, i64, _>(cpu, input, output, scratch, |count| {
                move |sum: i64| T::from_lane(clamped(((sum + sum.signum() * (count / 2)) / count) as i32, bounds))
            });
        }
        self.run::<Sum, T, i32, _>(cpu, input, output, scratch, |count| {
            let reciprocal = TIES_AWAY / count as f32;
            move |sum| T::from_lane(clamped((sum as f32 * reciprocal + ROUNDER).to_lane() - ROUNDER.to_lane(), bounds))
        })
    }

    fn has_small_sums<T: Number>(&self) -> bool {
        let window = self.rows.taps.min(self.rows.input).saturating_mul(self.columns.taps.min(self.columns.input));
        T::DTYPE == DType::F32 || window <= GREATEST_FLOAT_SUM.unbounded_shr(8 * size_of::<T>() as u32)
    }

    fn scratch_for<U>(&self, cpu: &Cpu) -> usize {
        match &self.global {
            Some(reduction) => reduction.scratch_len::<U>(cpu),
            None if self.stacks => cpu.scratch_len(Scratch::bytes_for::<U>(self.columns.input * self.channels)),
            None => 0,
        }
    }

    /// `finisher` takes the number of elements in a window, and gives what turns their total into output.
    fn run<C: Combine, T: Number, U: Number + From<T>, F: Fn(U) -> T + Copy>(
        &self,
        cpu: &Cpu,
        input: &[T],
        output: &mut [T],
        mut scratch: Scratch<'_>,
        finisher: impl Fn(i64) -> F + Sync,
    ) -> Result<()> {
        let (Self { rows, columns, channels, .. }, isa) = (self, cpu.isa());
        if let Some(reduction) = &self.global {
            let totals = reduction.run::<C, T, U>(cpu, input, &mut scratch)?;
            let all = Windows { places: [1, 0], rows: [1, 0], columns: [1, 0], len: totals.len() };
            all.pool::<C, U, U, T>(isa, totals, output, finisher(reduction.terms() as i64));
            return Ok(());
        }
        let (input_row, output_row) = (columns.input * channels, columns.output * channels);
        let chunk_len = cpu.chunk_len(output.len(), output_row, rows.taps.saturating_mul(columns.stride) / 4);
        cpu.for_each_chunk_with(
            output,
            chunk_len,
            scratch.take(self.scratch_for::<U>(cpu))?,
            |start, output, scratch| {
                for (row, output) in (start / output_row..).zip(output.chunks_exact_mut(output_row)) {
                    let (image, place) = (row / rows.output, row % rows.output);
                    let span = rows.span(place..place + 1);
                    let (height, covered) = (span.len(), &input[(image * rows.input + span.start) * input_row..]);
                    let finisher = |width: usize| finisher((height * width) as i64);
                    if self.stacks {
                        let totals = &mut bytemuck::cast_slice_mut::<u8, U>(scratch)[..input_row];
                        fold::<C, T, U>(isa, &covered[..height * input_row], [height, input_row], totals);
                        self.across::<C, U, U, T, F>(isa, totals, 1, output, finisher);
                    } else {
                        self.across::<C, T, U, T, F>(isa, covered, height, output, finisher);
                    }
                }
            },
        );
        Ok(())
    }

    /// Makes a row of output from `height` rows of input. `finisher` takes a window's width.
    fn across<C: Combine, T: Copy, U: Number + From<T>, V, F: Fn(U) -> V + Copy>(
        &self,
        isa: Isa,
        input: &[T],
        height: usize,
        output: &mut [V],
        finisher: impl Fn(usize) -> F,
    ) {
        let (Self { columns, channels, .. }, mut place) = (self, 0);
        while place < columns.output {
            // Whole windows go together, and each that an edge cuts short goes by itself.
            let span = columns.span(place..place + 1);
            let count = if span.len() == columns.taps { columns.places_inside().end - place } else { 1 };
            let windows = Windows {
                places: [count, columns.stride.saturating_mul(*channels)],
                rows: [height, columns.input * channels],
                columns: [span.len(), *channels],
                len: *channels,
            };
            let (input, output) = (&input[span.start * channels..], &mut output[place * channels..]);
            windows.pool::<C, T, U, V>(isa, input, output, finisher(span.len()));
            place += count;
        }
    }
}

/// NaN stays NaN.
#[inline(always)]
fn clamped<N: PartialOrd>(value: N, [min, max]: [N; 2]) -> N {
    let value = if value < min { min } else { value };
    if value > max { max } else { value }
}
