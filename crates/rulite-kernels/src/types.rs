//! From an element type known at run time to code that is generic over it.

use rulite_tensor::{DType, TensorView};

use crate::Result;
use crate::error::{ensure, invalid};

/// `with_type!(dtype, T in [f32, i32] => expression)` evaluates the expression, a `Result`, with `T` as the Rust type of
/// `dtype`. A type that is not listed is unsupported.
macro_rules! with_type {
    ($dtype:expr, $name:ident in [$($element:ty),+ $(,)?] => $body:expr) => {
        match $dtype {
            $(<$element as rulite_tensor::Element>::DTYPE => {
                type $name = $element;
                $body
            })+
            other => Err($crate::error::unsupported!("the element type {other}")),
        }
    };
}
pub(crate) use with_type;

/// The bounds that clamp nothing.
pub(crate) const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

/// A tensor's bytes as its elements. Only an empty tensor's can be misaligned.
#[inline(always)]
pub(crate) fn elements<T: bytemuck::Pod>(bytes: &[u8]) -> &[T] {
    bytemuck::try_cast_slice(bytes).unwrap_or_default()
}

/// Checks that the tensor in this `role` has one of the `allowed` types.
#[inline(never)]
pub(crate) fn require_type(role: &str, dtype: DType, allowed: &[DType]) -> Result<()> {
    let names = || allowed.iter().map(|dtype| dtype.name()).collect::<Vec<_>>().join(" or ");
    ensure!(allowed.contains(&dtype), "the {role} is {dtype}, but must be {}", names());
    Ok(())
}

/// The elements of a tensor of indices, axes or sizes, whatever their width.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Integers<'a> {
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
}

impl<'a> Integers<'a> {
    pub(crate) fn of(tensor: TensorView<'a>) -> Result<Self> {
        match tensor.dtype() {
            DType::I16 => Ok(Self::I16(tensor.data()?)),
            DType::I32 => Ok(Self::I32(tensor.data()?)),
            DType::I64 => Ok(Self::I64(tensor.data()?)),
            other => Err(invalid!("indices, axes and sizes must be int16, int32 or int64, not {other}")),
        }
    }

    pub(crate) fn len(self) -> usize {
        match self {
            Self::I16(values) => values.len(),
            Self::I32(values) => values.len(),
            Self::I64(values) => values.len(),
        }
    }

    /// The element at `index`, which must be below [`len`](Self::len).
    #[inline]
    pub(crate) fn at(self, index: usize) -> i64 {
        match self {
            Self::I16(values) => values[index].into(),
            Self::I32(values) => values[index].into(),
            Self::I64(values) => values[index],
        }
    }

    pub(crate) fn iter(self) -> impl ExactSizeIterator<Item = i64> + DoubleEndedIterator + Clone + use<'a> {
        (0..self.len()).map(move |index| self.at(index))
    }

    /// The elements, if there are exactly `N`.
    pub(crate) fn exactly<const N: usize>(self, role: &str) -> Result<[i64; N]> {
        ensure!(self.len() == N, "the {role} has {} elements, but must have {N}", self.len());
        Ok(std::array::from_fn(|index| self.at(index)))
    }
}
