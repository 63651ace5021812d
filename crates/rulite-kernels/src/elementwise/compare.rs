//! Comparisons.

use bytemuck::Pod;
use rulite_cpu::internal::{Multiplier, Quantized};
use rulite_tensor::{Bool, DType, TensorInfo, bf16, f16};

use super::kernel::Kernel;
use crate::Result;
use crate::quant::affine_of;
use crate::types::with_type;

/// A relation between `a` and `b`. Only `NotEqual` holds if either is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `a == b`.
    Equal,
    /// `a != b`.
    NotEqual,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
    /// `a > b`.
    Greater,
    /// `a >= b`.
    GreaterEqual,
}

impl Comparison {
    pub(super) fn kernel(self, inputs: [&TensorInfo; 2]) -> Result<Kernel<2>> {
        let (dtype, relation) = (inputs[0].dtype, Relation::new(self));
        match dtype {
            _ if Quantized::of(dtype).is_some() && inputs.iter().any(|input| !input.quantization.is_none()) => {
                with_type!(dtype, T in [i8, u8, i16] => self.quantized::<T>(inputs))
            }
            DType::F32 => Ok(self.vectorized::<f32>()),
            DType::I32 => Ok(self.vectorized::<i32>()),
            DType::I64 => Ok(self.vectorized::<i64>()),
            DType::Bool => Ok(Kernel::pairs(move |a: Bool, b: Bool| relation.holds(a.get(), b.get()))),
            _ => with_type!(dtype, T in [f16, bf16, f64, i8, i16, u8, u16, u32, u64] => {
                Ok(Kernel::pairs(move |a: T, b: T| relation.holds(a, b)))
            }),
        }
    }

    /// For the common types, each relation has a loop of its own.
    fn vectorized<T: Pod + PartialOrd>(self) -> Kernel<2> {
        match self {
            Self::Equal => Kernel::pairs_vectorized(|a: T, b| Bool::from(a == b)),
            Self::NotEqual => Kernel::pairs_vectorized(|a: T, b| Bool::from(a != b)),
            Self::Less => Kernel::pairs_vectorized(|a: T, b| Bool::from(a < b)),
            Self::LessEqual => Kernel::pairs_vectorized(|a: T, b| Bool::from(a <= b)),
            Self::Greater => Kernel::pairs_vectorized(|a: T, b| Bool::from(a > b)),
            Self::GreaterEqual => Kernel::pairs_vectorized(|a: T, b| Bool::from(a >= b)),
        }
    }

    fn quantized<T: Pod + Into<i32>>(self, inputs: [&TensorInfo; 2]) -> Result<Kernel<2>> {
        let (affines, relation) =
            ([affine_of("input", inputs[0])?, affine_of("input", inputs[1])?], Relation::new(self));
        let centered = move |x: T, input: usize| x.into() - affines[input].zero_point;
        if size_of::<T>() == 2 && !matches!(self, Self::Equal | Self::NotEqual) {
            let real = move |x, input| f64::from(centered(x, input)) * f64::from(affines[input].scale);
            return Ok(Kernel::pairs(move |a, b| relation.holds(real(a, 0), real(b, 1))));
        }
        // LiteRT compares the real values after rounding them to 256ths.
        let scales = affines.map(|affine| Multiplier::new(affine.scale.into()));
        Ok(Kernel::pairs_vectorized(
            #[inline(always)]
            move |a, b| relation.holds(scales[0].apply(centered(a, 0) << 8), scales[1].apply(centered(b, 1) << 8)),
        ))
    }
}

/// A comparison as data, so that one loop without branches serves all six.
#[derive(Clone, Copy)]
struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    negated: bool,
}

impl Relation {
    fn new(comparison: Comparison) -> Self {
        use Comparison::*;
        Self {
            less: matches!(comparison, Less | LessEqual),
            equal: !matches!(comparison, Less | Greater),
            greater: matches!(comparison, Greater | GreaterEqual),
            negated: comparison == NotEqual,
        }
    }

    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> Bool {
        (((self.less & (a < b)) | (self.equal & (a == b)) | (self.greater & (a > b))) ^ self.negated).into()
    }
}
