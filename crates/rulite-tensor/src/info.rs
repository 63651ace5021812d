use crate::{DType, Error, Quantization, Result, Shape};

/// All there is to know of a tensor but its elements.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TensorInfo {
    /// The type of the elements.
    pub dtype: DType,
    /// The dimensions.
    pub shape: Shape,
    /// What integer elements stand for.
    pub quantization: Quantization,
}

impl TensorInfo {
    /// A tensor that is not quantized.
    pub fn new(dtype: DType, shape: impl Into<Shape>) -> Self {
        Self { dtype, shape: shape.into(), quantization: Quantization::None }
    }

    /// The same, with this quantization.
    #[must_use]
    pub fn with_quantization(self, quantization: Quantization) -> Self {
        Self { quantization, ..self }
    }

    /// The same, with this shape.
    #[must_use]
    pub fn with_shape(&self, shape: impl Into<Shape>) -> Self {
        Self { dtype: self.dtype, shape: shape.into(), quantization: self.quantization.clone() }
    }

    /// The bytes that the elements take, or `None` for strings and variants, whose size depends on their values.
    #[inline]
    pub fn byte_len(&self) -> Result<Option<usize>> {
        self.shape.check()?;
        let Some(bits) = self.dtype.bits() else { return Ok(None) };
        // The check leaves room for this many bits.
        let bytes = (self.shape.elements() as u64 * bits as u64).div_ceil(8);
        match isize::try_from(bytes) {
            Ok(bytes) => Ok(Some(bytes as usize)),
            Err(_) => Err(self.shape.too_large()),
        }
    }

    /// Checks that `bytes` has the size and alignment of such a tensor.
    pub fn check_bytes(&self, bytes: &[u8]) -> Result<()> {
        let (dtype, given) = (self.dtype, bytes.len());
        match self.byte_len()? {
            Some(expected) if expected != given => {
                Err(Error::WrongSize { dtype, shape: self.shape.clone(), expected, given })
            }
            _ if given > 0 && !bytes.as_ptr().addr().is_multiple_of(dtype.alignment()) => {
                Err(Error::Misaligned { dtype })
            }
            _ => Ok(()),
        }
    }
}

/// A scalar that is not quantized.
impl From<DType> for TensorInfo {
    fn from(dtype: DType) -> Self {
        Self::new(dtype, Shape::scalar())
    }
}
