//! Layer normalization and RMS normalization.

use crate::isa::dispatch;
use crate::simd::{Floats, Ints, MAX_LANES, Simd};
use crate::{InOut, Isa};

/// Rows that are normalized together stay in L1 from pass to pass.
const GROUP_ELEMENTS: usize = 1024;

/// `(x - mean) / sqrt(variance + epsilon) * scale + offset`, over each row.
#[derive(Clone, Copy, Debug)]
pub struct LayerNorm<'a> {
    /// The elements in a row.
    pub row_len: usize,
    /// Whether the mean is computed. RMS normalization takes it to be zero.
    pub centered: bool,
    /// Keeps the divisor above zero.
    pub epsilon: f32,
    /// A factor for each element of a row.
    pub scale: Option<&'a [f32]>,
    /// A term for each element of a row.
    pub offset: Option<&'a [f32]>,
}

impl LayerNorm<'_> {
    /// Normalizes whole rows, on the calling thread.
    ///
    /// # Panics
    /// If a row has no elements, or if the scale, the offset or a separate input is too short.
    pub fn apply(&self, isa: Isa, rows: InOut<'_, f32>) {
        let (input, output) = rows.split();
        let group_len = self.row_len * (GROUP_ELEMENTS / self.row_len).clamp(1, MAX_LANES);
        dispatch!(isa, |simd| for (index, output) in output.chunks_mut(group_len).enumerate() {
            self.group(simd, input.map(|input| &input[index * group_len..]), output);
        });
    }

    /// Takes a few rows through each pass together. One short row alone would wait for its sums, a root and a division.
    #[inline(always)]
    fn group<S: Simd>(&self, simd: S, input: Option<&[f32]>, output: &mut [f32]) {
        let (len, values) = (self.row_len, input.unwrap_or(output));
        let (count, mut means, mut factors) = (output.len() / len, [0.0; MAX_LANES], [0.0; MAX_LANES]);
        if self.centered {
            for (row, mean) in means[..count].iter_mut().enumerate() {
                *mean = sum_of_powers::<S, false>(simd, &values[row * len..][..len], 0.0) / len as f32;
            }
        }
        // A second pass, as the mean of squares less the squared mean loses every digit when the mean is large.
        for (row, squares) in factors[..count].iter_mut().enumerate() {
            *squares = sum_of_powers::<S, true>(simd, &values[row * len..][..len], means[row]);
        }
        for factor in &mut factors[..count] {
            *factor = 1.0 / (*factor / len as f32 + self.epsilon).sqrt();
        }
        for row in 0..count {
            let (input, output) = (input.map(|input| &input[row * len..][..len]), &mut output[row * len..][..len]);
            self.row(simd, input, output, simd.splat(means[row]), simd.splat(factors[row]));
        }
    }

    #[inline(always)]
    fn row<S: Simd>(&self, simd: S, input: Option<&[f32]>, output: &mut [f32], mean: S::F32, factor: S::F32) {
        let (len, to) = (output.len(), output.as_mut_ptr());
        let from = input.map_or(to.cast_const(), |input| input[..len].as_ptr());
        let (scale, offset) = (self.scale.map(|scale| &scale[..len]), self.offset.map(|offset| &offset[..len]));
        let write = {
            #[inline(always)]
            |at: usize, count: usize| {
                // SAFETY: all four have `len` elements, and both calls below keep to a vector within them.
                unsafe {
                    let mut y = (simd.read(from.add(at), count).as_floats() - mean) * factor;
                    if let Some(scale) = scale {
                        y = y * simd.read(scale.as_ptr().add(at), count).as_floats();
                    }
                    if let Some(offset) = offset {
                        y = y + simd.read(offset.as_ptr().add(at), count).as_floats();
                    }
                    simd.write(y.as_ints(), to.add(at), count);
                }
            }
        };
        for vector in 0..len / S::LANES {
            write(vector * S::LANES, S::LANES);
        }
        if len % S::LANES > 0 {
            write(len - len % S::LANES, len % S::LANES);
        }
    }
}

/// The sum of `values`, or of their squared distances from `center`.
#[inline(always)]
fn sum_of_powers<S: Simd, const SQUARED: bool>(simd: S, values: &[f32], center: f32) -> f32 {
    // Independent sums hide the latency of an addition.
    let mut sums = [simd.splat(0.0); 4];
    let mut groups = values.chunks_exact(sums.len() * S::LANES);
    for group in &mut groups {
        for (sum, vector) in sums.iter_mut().zip(group.chunks_exact(S::LANES)) {
            *sum = add_power::<S, SQUARED>(simd, *sum, vector, center);
        }
    }
    let mut vectors = groups.remainder().chunks_exact(S::LANES);
    for vector in &mut vectors {
        sums[0] = add_power::<S, SQUARED>(simd, sums[0], vector, center);
    }
    let rest = vectors.remainder().iter().map(|&x| if SQUARED { (x - center) * (x - center) } else { x });
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum() + rest.sum::<f32>()
}

#[inline(always)]
fn add_power<S: Simd, const SQUARED: bool>(simd: S, sum: S::F32, vector: &[f32], center: f32) -> S::F32 {
    let x = simd.load(vector);
    let distance = x - simd.splat(center);
    if SQUARED { distance.mul_add(distance, sum) } else { sum + x }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_instruction_set_agrees_with_a_plain_loop(
            columns in prop::collection::vec([-2.0f32..2.0, -2.0..2.0, -2.0..2.0, -2.0..2.0], 1..150),
            rows in 1usize..20,
            shift in prop_oneof![Just(0.0f32), Just(100.0)],
            (centered, scaled, in_place) in any::<(bool, bool, bool)>(),
        ) {
            let [first, second, scale, offset] = [0, 1, 2, 3].map(|at| Vec::from_iter(columns.iter().map(|it| it[at])));
            let input = Vec::from_iter(first.iter().chain(&second).cycle().take(rows * columns.len()).map(|x| x + shift));
            let (row_len, epsilon) = (columns.len(), 0.1);
            let norm = LayerNorm { row_len, centered, epsilon, scale: scaled.then_some(&scale), offset: Some(&offset) };
            for isa in Isa::available() {
                let mut output = if in_place { input.clone() } else { vec![f32::NAN; input.len()] };
                norm.apply(isa, InOut::join((!in_place).then_some(&input), &mut output));
                for (xs, ys) in input.chunks(row_len).zip(output.chunks(row_len)) {
                    let mean_of = |f: &dyn Fn(f64) -> f64| xs.iter().map(|&x| f(x.into())).sum::<f64>() / row_len as f64;
                    let mean = if centered { mean_of(&|x| x) } else { 0.0 };
                    let deviation = (mean_of(&|x| (x - mean).powi(2)) + f64::from(epsilon)).sqrt();
                    for (at, (&x, &y)) in xs.iter().zip(ys).enumerate() {
                        let normalized = ((f64::from(x) - mean) / deviation) as f32;
                        let expected = normalized * if scaled { scale[at] } else { 1.0 } + offset[at];
                        prop_assert!((y - expected).abs() < 5e-4, "{isa}: {y} is not {expected}");
                    }
                }
            }
        }
    }
}
