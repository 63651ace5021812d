//! Max and average pooling over the height and width of NHWC images.
//!
//! A window is separable. Its rows are first stacked into one row of totals, a long contiguous loop whatever the number
//! of channels, and the window's columns are then combined from that row while it is in the first-level cache.

mod small;
#[cfg(test)]
mod tests;

use rulite_tensor::{DType, Error, Result};

use crate::isa::dispatch;
use crate::reduce::fold::stack_rows;
use crate::reduce::{Combine, Max, Number, Reduction, Sum};
use crate::simd::{Floats, Ints, Lane, MAX_LANES, Simd};
use crate::sweep::Sweep;
use crate::{Cpu, Isa, Padding, Scratch};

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
    /// Present if the one window covers the whole image.
    global: Option<Reduction>,
}

/// Totals over some rows of an image, and the windows that go across them.
struct Band<'a, U> {
    totals: &'a [U],
    height: usize,
    columns: &'a Sweep,
    channels: usize,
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
        Ok(Self { rows, columns, channels, global })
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
        if self.rows.taps.max(self.columns.taps) <= small::MOST_TAPS && self.channels >= small::fewest_channels::<T>() {
            self.for_each_row(cpu, input, output, &mut [], |rows, output, _| {
                small::max(cpu.isa(), rows, &self.columns, bounds, output);
            });
            return Ok(());
        }
        self.run::<Max, T, T>(cpu, input, output, scratch, &|isa, band, output| {
            dispatch!(isa, |simd| across::<_, Max, T, T, false>(simd, band, bounds, output));
        })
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
        self.run::<Sum, f32, f32>(cpu, input, output, scratch, &|isa, band, output| {
            dispatch!(isa, |simd| across::<_, Sum, f32, f32, true>(simd, band, bounds, output));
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
        if !self.has_small_sums::<T>() {
            return self.run::<Sum, T, i64>(cpu, input, output, scratch, &|_, band, out| divide(band, bounds, out));
        }
        self.run::<Sum, T, i32>(cpu, input, output, scratch, &|isa, band, output| {
            dispatch!(isa, |simd| across::<_, Sum, T, i32, true>(simd, band, bounds, output));
        })
    }

    fn has_small_sums<T: Number>(&self) -> bool {
        let window = self.rows.taps.min(self.rows.input).saturating_mul(self.columns.taps.min(self.columns.input));
        T::DTYPE == DType::F32 || window <= GREATEST_FLOAT_SUM.unbounded_shr(8 * size_of::<T>() as u32)
    }

    /// The totals of a row, and a vector more so that every load is a whole one.
    fn totals_len(&self) -> usize {
        self.columns.input * self.channels + MAX_LANES
    }

    fn scratch_for<U>(&self, cpu: &Cpu) -> usize {
        match &self.global {
            Some(reduction) => reduction.scratch_len::<U>(cpu),
            None => cpu.scratch_len(Scratch::bytes_for::<U>(self.totals_len())),
        }
    }

    fn run<C: Combine, T: Number, U: Number + From<T>>(
        &self,
        cpu: &Cpu,
        input: &[T],
        output: &mut [T],
        mut scratch: Scratch<'_>,
        finish: &(impl Fn(Isa, &Band<'_, U>, &mut [T]) + Sync),
    ) -> Result<()> {
        let Self { columns, channels, .. } = self;
        if let Some(reduction) = &self.global {
            let totals = reduction.run::<C, T, U>(cpu, input, &mut scratch)?;
            let columns = &Sweep::new(1, 1, 1, 1, Padding::Valid)?;
            finish(cpu.isa(), &Band { totals, height: reduction.terms(), columns, channels: totals.len() }, output);
            return Ok(());
        }
        let (scratch, input_row) = (scratch.take(self.scratch_for::<U>(cpu))?, columns.input * channels);
        self.for_each_row(cpu, input, output, scratch, |rows, output, scratch| {
            let totals = &mut bytemuck::cast_slice_mut::<u8, U>(scratch)[..self.totals_len()];
            totals.fill(C::identity());
            stack_rows::<C, T, U>(cpu.isa(), rows, &mut totals[..input_row]);
            finish(cpu.isa(), &Band { totals, height: rows.len() / input_row, columns, channels: *channels }, output);
        });
        Ok(())
    }

    /// Calls `task`, in parallel, on each row of the output with the rows of the input that its windows cover.
    fn for_each_row<T: Number>(
        &self,
        cpu: &Cpu,
        input: &[T],
        output: &mut [T],
        scratch: &mut [u8],
        task: impl Fn(&[T], &mut [T], &mut [u8]) + Sync,
    ) {
        let Self { rows, columns, channels, .. } = self;
        let (input_row, output_row) = (columns.input * channels, columns.output * channels);
        let chunk_len = cpu.chunk_len(output.len(), output_row, rows.taps.saturating_mul(columns.stride) / 4);
        cpu.for_each_chunk_with(output, chunk_len, scratch, |start, output, scratch| {
            for (row, output) in (start / output_row..).zip(output.chunks_exact_mut(output_row)) {
                let (image, place) = (row / rows.output, row % rows.output);
                let span = rows.span(place..place + 1);
                task(
                    &input[(image * rows.input + span.start) * input_row..][..span.len() * input_row],
                    output,
                    scratch,
                );
            }
        });
    }
}

/// Combines the totals under each window. A pixel's last vector spills into the next pixel, which then overwrites it.
#[inline(always)]
fn across<S: Simd, C: Combine, T: Lane, U: Number + Lane, const AVERAGE: bool>(
    simd: S,
    &Band { totals, height, columns, channels }: &Band<'_, U>,
    [min, max]: [T; 2],
    output: &mut [T],
) {
    let is_float = U::DTYPE == DType::F32;
    let (min, max) = (simd.splat_int(min.to_lane()), simd.splat_int(max.to_lane()));
    let (columns, numerator) = (*columns, if is_float { 1.0 } else { TIES_AWAY });
    for place in 0..columns.output {
        let start = place * columns.stride;
        let first = start.saturating_sub(columns.before);
        let width = (start + columns.taps - columns.before).min(columns.input) - first;
        let reciprocal = simd.splat(numerator / (height * width) as i64 as f32);
        let mut channel = 0;
        while channel < channels {
            let mut at = first * channels + channel;
            let mut total = simd.load_int_at(totals, at);
            for _ in 1..width {
                at += channels;
                let next = simd.load_int_at(totals, at);
                total = if is_float {
                    C::floats(total.as_floats(), next.as_floats()).as_ints()
                } else {
                    C::ints(total, next)
                };
            }
            let result = if is_float {
                let result = if AVERAGE { total.as_floats() * reciprocal } else { total.as_floats() };
                result.clamp(min.as_floats(), max.as_floats()).as_ints()
            } else {
                (if AVERAGE { (total.to_floats() * reciprocal).round_to_ints() } else { total }).max(min).min(max)
            };
            simd.store_int_at(result, output, place * channels + channel);
            channel += S::LANES;
        }
    }
}

/// [`across`] for averages of sums that floats cannot divide exactly.
fn divide<T: Lane>(&Band { totals, height, columns, channels }: &Band<'_, i64>, bounds: [T; 2], output: &mut [T]) {
    let [min, max] = bounds.map(Lane::to_lane);
    for (place, pixel) in output.chunks_exact_mut(channels).enumerate() {
        let span = columns.span(place..place + 1);
        let count = (height * span.len()) as i64;
        for (channel, result) in pixel.iter_mut().enumerate() {
            let sum: i64 = span.clone().map(|column| totals[column * channels + channel]).sum();
            *result = T::from_lane((((sum + sum.signum() * (count / 2)) / count) as i32).max(min).min(max));
        }
    }
}
