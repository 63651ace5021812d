//! Smooth functions of an int16, as LiteRT's reference kernels tabulate them.

use num_traits::{AsPrimitive, Float};

use super::power_of_two;

const SEGMENTS: usize = 512;

/// A function's values at the ends of 512 equal segments, between which it is taken to be straight.
#[derive(Clone, Debug)]
pub(crate) struct InterpolatedTable([i16; SEGMENTS + 1]);

impl InterpolatedTable {
    /// Tabulates `function` for an input of this scale and zero point, and an output whose zero point is zero.
    ///
    /// The entries depend on the precision `F`: LiteRT uses `f64` for softmax, and `f32` elsewhere.
    pub(crate) fn new<F>(input_scale: F, input_zero_point: i16, output_scale: F, function: impl Fn(F) -> F) -> Self
    where
        F: Float + AsPrimitive<i16>,
        i32: AsPrimitive<F>,
    {
        let real = |integer: i32| -> F { integer.as_() };
        let [first, last] = [-32768, 32767].map(|end| input_scale * real(end - i32::from(input_zero_point)));
        let (step, two) = ((last - first) / real(SEGMENTS as i32), real(2));
        let steps_per_unit = real(65536) / (output_scale * real(32767) - output_scale * real(-32768));
        let steps = |x: F| function(x) * steps_per_unit;
        Self(std::array::from_fn(|index| {
            if index == SEGMENTS {
                return steps(last).round().as_();
            }
            // Shifting the start by half the error at the middle spreads that error over the segment.
            let [start, end] = [index, index + 1].map(|index| first + real(index as i32) * step);
            let at_start = steps(start).round();
            let error = ((steps(end) + at_start) / two).round() - steps(start + step / two).round();
            (at_start - (error / two).round()).as_()
        }))
    }

    #[inline(always)]
    pub(crate) fn at(&self, x: i16) -> i16 {
        let segment = ((x >> 7) + 256) as usize;
        let (start, end) = (self.0[segment], self.0[segment + 1]);
        start.wrapping_add(((i32::from(end.wrapping_sub(start)) * i32::from(x & 127) + 64) >> 7) as i16)
    }
}

/// The sigmoid in steps of 1/24, from which both it and the hyperbolic tangent are interpolated as 16-bit fractions.
pub(crate) struct SigmoidTable {
    /// At each step, the sigmoid and, in the upper half, its rise to the next.
    entries: [i32; 256],
    /// Times this, and shifted right, an input counts 512ths of a step.
    multiplier: i32,
    /// Inputs beyond this are off the table anyway, and would overflow.
    reach: i32,
    shift: u32,
}

impl SigmoidTable {
    pub(crate) const BATCH: usize = 128;

    /// A scale that is nearly two to one of the `exact_powers` is taken to be that.
    pub(crate) fn new(input_scale: f32, exact_powers: &[i32]) -> Self {
        let power = power_of_two(input_scale).filter(|power| exact_powers.contains(power));
        let (mut multiplier, mut shift) =
            (24.0 * 512.0 * power.map_or(input_scale.into(), |power| 2f64.powi(power)), 0);
        while multiplier <= 32767.0 / 2.0 && shift <= 30 {
            (multiplier, shift) = (multiplier * 2.0, shift + 1);
        }
        let sigmoid = |step: f64| 65536.0 / (1.0 + libm::exp(-step / 24.0));
        let mut entries: [u16; 256] = std::array::from_fn(|step| {
            // As in an `InterpolatedTable`, each entry is off by half the error at the middle of its segment.
            let [start, middle, end] = [0.0, 0.5, 1.0].map(|part| sigmoid(step as f64 + part));
            (start + (middle - (start + end) / 2.0) / 2.0).round() as u16
        });
        entries[255] = u16::MAX;
        let entries = std::array::from_fn(|step| {
            i32::from(entries[step]) | i32::from(entries[255.min(step + 1)] - entries[step]) << 16
        });
        let multiplier = (multiplier as i32).min(1 << 20);
        let reach = if shift > 0 { i32::MAX } else { (1 << 30) / multiplier };
        Self { entries, multiplier, reach, shift }
    }

    /// Replaces each input, of at most [`Self::BATCH`], by its sigmoid.
    #[inline(always)]
    pub(crate) fn sigmoid(&self, values: &mut [i32]) {
        self.each(
            values,
            9,
            0x7FFF << 10,
            #[inline(always)]
            |sign, upper| ((((upper + (1 << 9)) >> 10) ^ sign) - sign) + (sign & 1 << 15),
        );
    }

    /// Likewise `2 sigmoid(2x) - 1`.
    #[inline(always)]
    pub(crate) fn tanh(&self, values: &mut [i32]) {
        self.each(
            values,
            8,
            0xFFFF << 8,
            #[inline(always)]
            |sign, upper| (((upper - (1 << 23) + (1 << 7)) >> 8) ^ sign) - sign,
        );
    }

    /// `finish` takes -1 if the input is negative and else 0, and the entry for its magnitude with `bits` more bits, or
    /// `beyond` the table. Looking up apart from the arithmetic leaves that to vectors.
    #[inline(always)]
    fn each(&self, values: &mut [i32], bits: u32, beyond: i32, finish: impl Fn(i32, i32) -> i32) {
        let Self { multiplier, reach, shift, .. } = *self;
        let (mut steps, mut entries) = ([0; Self::BATCH], [0; Self::BATCH]);
        for (x, step) in values.iter_mut().zip(&mut steps) {
            // Shifting in two steps rounds without adding to a product that has no bit to spare.
            let (product, last) = ((*x).max(-reach).min(reach) * multiplier, shift.min(1));
            *x = ((product >> (shift - last)) + last as i32) >> last;
            *step = (x.unsigned_abs() >> bits).min(255) as u8;
        }
        for (entry, step) in entries.iter_mut().zip(steps) {
            *entry = self.entries[usize::from(step)];
        }
        for (x, entry) in values.iter_mut().zip(entries) {
            let (start, rise, part) = (entry & 0xFFFF, entry >> 16, x.abs() & ((1 << bits) - 1));
            *x = finish(*x >> 31, if x.abs() >> bits < 255 { (start << bits) + part * rise } else { beyond });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_follows_its_function_to_a_few_steps() {
        let table = InterpolatedTable::new(1.0 / 32768.0, 0, 1.0 / 32768.0, f64::tanh);
        for x in (i16::MIN..=i16::MAX).step_by(85) {
            assert!((f64::from(table.at(x)) - 32768.0 * (f64::from(x) / 32768.0).tanh()).abs() < 2.0, "{x}");
        }
    }
}
