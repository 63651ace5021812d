//! The real numbers that a tensor's elements stand for.

use crate::{Affine, DType, Element, Error, Quantization, Result, Tensor, TensorInfo, TensorView, TensorViewMut};
use crate::{bf16, f16};

/// A type whose values are real numbers.
trait Real: Element {
    fn real(self, affine: Affine) -> f32;

    /// Integers round as LiteRT's `QUANTIZE` does, ties away from zero, and saturate.
    fn nearest(real: f32, affine: Affine) -> Self;
}

macro_rules! reals {
    (floats { $($float:ty => $widen:expr, $narrow:expr;)* } integers { $($integer:ty),* }) => {
        $(impl Real for $float {
            fn real(self, _: Affine) -> f32 {
                $widen(self)
            }

            fn nearest(real: f32, _: Affine) -> Self {
                $narrow(real)
            }
        })*
        $(impl Real for $integer {
            fn real(self, Affine { scale, zero_point }: Affine) -> f32 {
                (f64::from(scale) * (self as f64 - f64::from(zero_point))) as f32
            }

            fn nearest(real: f32, Affine { scale, zero_point }: Affine) -> Self {
                let steps = (real / scale).round();
                (if steps.is_nan() { 0.0 } else { f64::from(steps) } + f64::from(zero_point)) as Self
            }
        })*

        /// Evaluates `$body` with `T` as the type of a tensor's elements.
        macro_rules! with_real {
            ($dtype:expr, |$T:ident| $body:expr) => {
                match $dtype {
                    $(dtype if dtype == <$float>::DTYPE => { type $T = $float; $body })*
                    $(dtype if dtype == <$integer>::DTYPE => { type $T = $integer; $body })*
                    other => Err(not_real(other)),
                }
            };
        }
    };
}

reals! {
    floats {
        f32 => |x| x, |x| x;
        f64 => |x| x as f32, f64::from;
        f16 => f16::to_f32, f16::from_f32;
        bf16 => bf16::to_f32, bf16::from_f32;
    }
    integers { i8, i16, i32, i64, u8, u16, u32, u64 }
}

fn not_real(dtype: DType) -> Error {
    Error::invalid(format!("{dtype} elements do not convert to or from real numbers; use them as they are stored"))
}

/// How many neighbouring elements share a scale and a zero point, and those in turn, to be repeated.
fn runs(info: &TensorInfo) -> Result<(usize, &[Affine])> {
    match &info.quantization {
        Quantization::None => Ok((usize::MAX, &[Affine { scale: 1.0, zero_point: 0 }])),
        Quantization::PerTensor(affine) => Ok((usize::MAX, std::slice::from_ref(affine))),
        Quantization::PerChannel(each) if info.shape.get(each.axis) == Some(&each.channels.len()) => {
            Ok((info.shape[each.axis + 1..].iter().product::<usize>().max(1), &each.channels))
        }
        _ => Err(Error::invalid("the tensor has no scale for all of it, or for each channel; run `DEQUANTIZE` on it")),
    }
}

impl TensorView<'_> {
    /// The real numbers that the elements stand for: dequantized, if they are quantized.
    pub fn to_reals(&self) -> Result<Vec<f32>> {
        let ((len, affines), mut reals) = (runs(self.info)?, Vec::new());
        with_real!(self.dtype(), |T| {
            let elements = self.data::<T>()?;
            reals.try_reserve_exact(elements.len()).map_err(|_| Error::OutOfMemory { bytes: 4 * elements.len() })?;
            for (run, &affine) in elements.chunks(len).zip(affines.iter().cycle()) {
                reals.extend(run.iter().map(|element| element.real(affine)));
            }
            Ok(reals)
        })
    }
}

impl TensorViewMut<'_> {
    /// Sets each element to the nearest that it can get to a real number: quantized, if the tensor is.
    pub fn set_reals(self, reals: &[f32]) -> Result<()> {
        let ((len, affines), shape) = (runs(self.info)?, self.shape());
        if reals.len() != shape.elements() {
            let (expected, given) = (shape.elements(), reals.len());
            return Err(Error::invalid(format!("shape {shape} takes {expected} values, but {given} were given")));
        }
        with_real!(self.dtype(), |T| {
            let pairs = self.into_data::<T>()?.chunks_mut(len).zip(reals.chunks(len));
            for ((run, reals), &affine) in pairs.zip(affines.iter().cycle()) {
                run.iter_mut().zip(reals).for_each(|(element, &real)| *element = T::nearest(real, affine));
            }
            Ok(())
        })
    }
}

impl Tensor {
    /// The tensor that `info` describes, as near as it gets to these real numbers.
    ///
    /// ```
    /// # use rulite_tensor::{DType, Quantization, Tensor, TensorInfo};
    /// let info = TensorInfo::new(DType::U8, [3]).with_quantization(Quantization::per_tensor(0.5, 10));
    /// let tensor = Tensor::from_reals(info, &[1.1, -2.0, 1000.0])?;
    /// assert_eq!(tensor.data::<u8>()?, [12, 6, 255]);
    /// assert_eq!(tensor.view().to_reals()?, [1.0, -2.0, 122.5]);
    /// # Ok::<(), rulite_tensor::Error>(())
    /// ```
    pub fn from_reals(info: TensorInfo, reals: &[f32]) -> Result<Self> {
        let mut tensor = Self::zeroed(info)?;
        tensor.view_mut().set_reals(reals).map(|()| tensor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_round_away_from_zero_before_the_zero_point_is_added() {
        let info = TensorInfo::new(DType::I8, [5]).with_quantization(Quantization::per_tensor(2.0, 100));
        let tensor = Tensor::from_reals(info, &[1.0, -1.0, f32::NAN, f32::INFINITY, -1e9]).unwrap();
        assert_eq!(tensor.data::<i8>().unwrap(), [101, 99, 100, 127, -128]);
    }

    #[test]
    fn each_channel_has_its_own_scale() {
        let channels = [1.0, 0.5].map(|scale| Affine { scale, zero_point: 0 });
        let info = TensorInfo::new(DType::I16, [2, 2, 2]).with_quantization(Quantization::per_channel(1, channels));
        let tensor = Tensor::from_reals(info, &[3.0; 8]).unwrap();
        assert_eq!(tensor.data::<i16>().unwrap(), [3, 3, 6, 6, 3, 3, 6, 6]);
        assert_eq!(tensor.view().to_reals().unwrap(), [3.0; 8]);
    }

    #[test]
    fn a_wrong_count_or_type_is_refused() {
        let error = |dtype, len| Tensor::from_reals(TensorInfo::new(dtype, [2]), &vec![0.0; len]).unwrap_err();
        assert!(error(DType::F32, 3).to_string().contains("takes 2 values"));
        assert!(error(DType::Bool, 2).to_string().contains("bool"));
    }
}
