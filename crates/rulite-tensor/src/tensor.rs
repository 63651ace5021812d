use crate::{
    Buffer, Constant, DType, Element, Error, Quantization, Result, Shape, Strings, TensorInfo, TensorView,
    TensorViewMut,
};

/// A tensor that owns its elements.
///
/// ```
/// # use rulite_tensor::{DType, Quantization, Tensor, TensorInfo};
/// let info = TensorInfo::new(DType::I8, [2, 2]).with_quantization(Quantization::per_tensor(0.5, -1));
/// let mut tensor = Tensor::zeroed(info)?;
/// tensor.data_mut::<i8>()?[3] = 7;
/// assert_eq!(tensor.data::<i8>()?, [0, 0, 0, 7]);
/// assert_eq!(tensor.quantization().affine().map(|affine| affine.scale), Some(0.5));
/// assert!(tensor.data::<f32>().is_err());
/// # Ok::<(), rulite_tensor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub(crate) info: TensorInfo,
    pub(crate) buffer: Buffer,
}

impl Tensor {
    /// A tensor of zero bytes, or of empty strings.
    pub fn zeroed(info: TensorInfo) -> Result<Self> {
        let mut tensor = Self { buffer: Buffer::zeroed(info.byte_len()?.unwrap_or(0))?, info };
        if tensor.dtype() == DType::String {
            Strings::write(std::iter::repeat_n(b"", tensor.shape().elements()), &mut tensor.buffer)?;
        }
        Ok(tensor)
    }

    /// A tensor of this type and quantization that holds nothing yet. It allocates nothing.
    pub fn empty(dtype: DType, quantization: Quantization) -> Self {
        Self { info: TensorInfo::new(dtype, [0]).with_quantization(quantization), buffer: Buffer::default() }
    }

    /// A copy of `data`, in this shape.
    pub fn from_slice<T: Element>(shape: impl Into<Shape>, data: &[T]) -> Result<Self> {
        Self::from_bytes(TensorInfo::new(T::DTYPE, shape), bytemuck::cast_slice(data))
    }

    /// A copy of `bytes`, which may have any alignment, as the tensor that `info` describes.
    pub fn from_bytes(info: TensorInfo, bytes: &[u8]) -> Result<Self> {
        let buffer = Buffer::copy_of(bytes)?;
        info.check_bytes(&buffer)?;
        Ok(Self { info, buffer })
    }

    /// A string tensor.
    pub fn from_strings<S: AsRef<[u8]>>(shape: impl Into<Shape>, strings: &[S]) -> Result<Self> {
        let mut tensor = Self::empty(DType::String, Quantization::None);
        tensor.set_strings(shape, strings.iter())?;
        Ok(tensor)
    }

    /// The same elements, with this quantization.
    #[must_use]
    pub fn with_quantization(mut self, quantization: Quantization) -> Self {
        self.info.quantization = quantization;
        self
    }

    /// The type, shape and quantization.
    #[inline]
    pub fn info(&self) -> &TensorInfo {
        &self.info
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.info.dtype
    }

    /// The dimensions.
    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.info.shape
    }

    /// What integer elements stand for.
    #[inline]
    pub fn quantization(&self) -> &Quantization {
        &self.info.quantization
    }

    /// The elements, if they are of type `T`.
    pub fn data<T: Element>(&self) -> Result<&[T]> {
        self.view().data()
    }

    /// The elements, for writing, if they are of type `T`.
    pub fn data_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        self.view_mut().into_data()
    }

    /// The tensor, for reading.
    #[inline]
    pub fn view(&self) -> TensorView<'_> {
        TensorView { info: &self.info, bytes: &self.buffer }
    }

    /// The tensor, for writing.
    #[inline]
    pub fn view_mut(&mut self) -> TensorViewMut<'_> {
        TensorViewMut { info: &self.info, bytes: &mut self.buffer }
    }

    /// Changes the shape, reusing the memory where it suffices. The elements are then unspecified.
    pub fn resize(&mut self, shape: impl Into<Shape>) -> Result<()> {
        let info = self.info.with_shape(shape);
        self.buffer.reuse(info.byte_len()?.unwrap_or(0))?;
        self.info = info;
        Ok(())
    }

    /// Takes the shape and elements of `source`, which must be of the same type, reusing the memory where it suffices.
    #[inline]
    pub fn assign(&mut self, source: TensorView<'_>) -> Result<()> {
        if source.dtype() != self.dtype() {
            return Err(Error::WrongType { actual: source.dtype(), requested: self.dtype() });
        }
        self.buffer.reuse(source.bytes.len())?;
        self.buffer.copy_from_slice(source.bytes);
        if self.info.shape != *source.shape() {
            self.info.shape.clone_from(source.shape());
        }
        Ok(())
    }

    /// Replaces the shape and elements of a string tensor. If that fails, the tensor is left empty.
    pub fn set_strings<S: AsRef<[u8]>>(
        &mut self,
        shape: impl Into<Shape>,
        strings: impl Iterator<Item = S> + Clone,
    ) -> Result<()> {
        if self.dtype() != DType::String {
            return Err(Error::WrongType { actual: self.dtype(), requested: DType::String });
        }
        let shape = shape.into();
        shape.check()?;
        self.info.shape = [0].into();
        if Strings::write(strings, &mut self.buffer)? != shape.elements() {
            return Err(Error::BadStrings { reason: "its count does not match its shape" });
        }
        self.info.shape = shape;
        Ok(())
    }

    /// Makes a variant tensor one opaque value of `len` bytes, and returns those. They stay as they were if the memory
    /// suffices.
    #[doc(hidden)]
    pub fn resize_variant(&mut self, len: usize) -> Result<&mut [u8]> {
        if self.dtype() != DType::Variant {
            return Err(Error::WrongType { actual: self.dtype(), requested: DType::Variant });
        }
        self.buffer.reuse(len)?;
        self.info.shape = Shape::scalar();
        Ok(&mut self.buffer)
    }

    /// Freezes the elements.
    pub fn into_constant(self) -> (TensorInfo, Constant) {
        (self.info, self.buffer.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shrinking_and_growing_back_keeps_the_address() {
        let mut tensor = Tensor::from_slice([4], &[1, 2, 3, 4]).unwrap();
        let address = tensor.view().bytes().as_ptr();
        tensor.resize([1]).unwrap();
        tensor.assign(Tensor::from_slice([2, 2], &[5, 6, 7, 8]).unwrap().view()).unwrap();

        assert_eq!(tensor.view().bytes().as_ptr(), address);
        assert_eq!(tensor, Tensor::from_slice([2, 2], &[5, 6, 7, 8]).unwrap());
    }

    #[test]
    fn a_zeroed_string_tensor_holds_empty_strings() {
        let tensor = Tensor::zeroed(TensorInfo::new(DType::String, [2])).unwrap();
        assert_eq!(tensor.view().strings().unwrap().iter().collect::<Vec<_>>(), [b"", b""]);
    }
}
