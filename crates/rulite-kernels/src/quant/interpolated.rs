//! Smooth functions of an int16, as LiteRT's reference kernels tabulate them.

use num_traits::{AsPrimitive, Float};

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
