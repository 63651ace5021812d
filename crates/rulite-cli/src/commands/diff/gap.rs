//! How far apart two tensors are.

use rulite::TensorView;

use crate::number;

/// In real values, so that a quantized tensor compares with a float one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Gap {
    /// The root mean square of the differences, over that of the first tensor.
    pub(super) relative: f64,
    /// The largest difference.
    pub(super) largest: f64,
}

impl Gap {
    const NONE: Self = Self { relative: 0.0, largest: 0.0 };
    const TOTAL: Self = Self { relative: f64::INFINITY, largest: f64::INFINITY };

    pub(super) fn between(first: TensorView<'_>, second: TensorView<'_>) -> Self {
        let pairs = number::reals(first).zip(number::reals(second)).map(|(first, second)| first.zip(second));
        let (mut signal, mut noise, mut largest) = (0.0, 0.0, 0.0f64);
        match pairs {
            _ if first.shape().elements() != second.shape().elements() => return Self::TOTAL,
            None => return if first.bytes() == second.bytes() { Self::NONE } else { Self::TOTAL },
            Some(pairs) => {
                for (a, b) in pairs {
                    if a.is_finite() && b.is_finite() {
                        (signal, noise, largest) =
                            (signal + a * a, noise + (a - b).powi(2), largest.max((a - b).abs()));
                    } else if a != b && !(a.is_nan() && b.is_nan()) {
                        return Self::TOTAL;
                    }
                }
            }
        }
        if largest == 0.0 { Self::NONE } else { Self { relative: f64::sqrt(noise / signal), largest } }
    }
}

#[cfg(test)]
mod tests {
    use rulite::{Quantization, Tensor};

    use super::*;

    #[test]
    fn gaps_are_in_real_values() {
        let floats = |values: &[f32]| Tensor::from_slice([values.len()], values).unwrap();
        let halves = Tensor::from_slice([2], &[7i8, 7]).unwrap().with_quantization(Quantization::per_tensor(0.5, 1));
        for (why, first, second, expected) in [
            ("quantized against float", floats(&[3.0, 4.0]), halves, Gap { relative: 0.2, largest: 1.0 }),
            ("zeros agree", floats(&[0.0]), floats(&[-0.0]), Gap::NONE),
            ("so do NaNs", floats(&[f32::NAN]), floats(&[f32::NAN]), Gap::NONE),
            ("a NaN on one side hides nothing", floats(&[1.0]), floats(&[f32::NAN]), Gap::TOTAL),
            ("sizes differ", floats(&[1.0]), floats(&[1.0, 1.0]), Gap::TOTAL),
        ] {
            assert_eq!(Gap::between(first.view(), second.view()), expected, "{why}");
        }
    }
}
