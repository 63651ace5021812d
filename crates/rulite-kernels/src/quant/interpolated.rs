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
    entries: [u16; 256],
    /// Times this, and shifted right, an input counts 512ths of a step.
    multiplier: i64,
    shift: u32,
}

impl SigmoidTable {
    /// A scale that is nearly two to one of the `exact_powers` is taken to be that.
    pub(crate) fn new(input_scale: f32, exact_powers: &[i32]) -> Self {
        let power = power_of_two(input_scale).filter(|power| exact_powers.contains(power));
        let (mut multiplier, mut shift) =
            (24.0 * 512.0 * power.map_or(input_scale.into(), |power| 2f64.powi(power)), 0);
        while multiplier <= 32767.0 / 2.0 && shift <= 30 {
            (multiplier, shift) = (multiplier * 2.0, shift + 1);
        }
        let sigmoid = |step: f64| 65536.0 / (1.0 + libm::exp(-step / 24.0));
        let mut entries = std::array::from_fn(|step| {
            // As in an `InterpolatedTable`, each entry is off by half the error at the middle of its segment.
            let [start, middle, end] = [0.0, 0.5, 1.0].map(|part| sigmoid(step as f64 + part));
            (start + (middle - (start + end) / 2.0) / 2.0).round() as u16
        });
        entries[255] = u16::MAX;
        Self { entries, multiplier: (multiplier as i32).into(), shift }
    }

    #[inline(always)]
    pub(crate) fn sigmoid(&self, x: i32) -> i32 {
        let (negative, upper) = self.upper_half(x, 9);
        let upper = (upper.unwrap_or(0x7FFF << 10) + (1 << 9)) >> 10;
        if negative { (1 << 15) - upper } else { upper }
    }

    /// `2 sigmoid(2x) - 1`.
    #[inline(always)]
    pub(crate) fn tanh(&self, x: i32) -> i32 {
        let (negative, upper) = self.upper_half(x, 8);
        let upper = (upper.unwrap_or(0xFFFF << 8) - (1 << 23) + (1 << 7)) >> 8;
        if negative { -upper } else { upper }
    }

    /// Whether `x` is negative, and the entry for its magnitude with `bits` more bits, unless that is past the table.
    #[inline(always)]
    fn upper_half(&self, x: i32, bits: u32) -> (bool, Option<i32>) {
        let scaled = (i64::from(x) * self.multiplier + (1 << self.shift >> 1)) >> self.shift;
        let (step, part) = ((scaled.abs() >> bits).min(255) as usize, (scaled.abs() % (1 << bits)) as i32);
        let start = i32::from(self.entries[step]);
        (scaled < 0, self.entries.get(step + 1).map(|&end| (start << bits) + part * (i32::from(end) - start)))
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
