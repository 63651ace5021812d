use crate::{DType, Element, Error, Quantization, Result, Shape, Strings, Tensor, TensorInfo};

/// A tensor whose description and elements are borrowed.
///
/// ```
/// # use rulite_tensor::{DType, TensorInfo, TensorView};
/// let (info, pixels) = (TensorInfo::new(DType::U8, [2, 3]), [0u8; 6]);
/// assert_eq!(TensorView::new(&info, &pixels)?.shape()[..], [2, 3]);
/// assert!(TensorView::new(&info, &pixels[1..]).is_err());
/// # Ok::<(), rulite_tensor::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TensorView<'a> {
    pub(crate) info: &'a TensorInfo,
    pub(crate) bytes: &'a [u8],
}

impl<'a> TensorView<'a> {
    /// Views `data` as the tensor that `info` describes.
    pub fn new<T: Element>(info: &'a TensorInfo, data: &'a [T]) -> Result<Self> {
        require(info.dtype, T::DTYPE)?;
        Self::from_bytes(info, bytemuck::cast_slice(data))
    }

    /// Views `bytes`, which must have the right size and alignment, as the tensor that `info` describes.
    pub fn from_bytes(info: &'a TensorInfo, bytes: &'a [u8]) -> Result<Self> {
        info.check_bytes(bytes)?;
        Ok(Self { info, bytes })
    }

    /// The type, shape and quantization.
    #[inline]
    pub fn info(&self) -> &'a TensorInfo {
        self.info
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.info.dtype
    }

    /// The dimensions.
    #[inline]
    pub fn shape(&self) -> &'a Shape {
        &self.info.shape
    }

    /// What integer elements stand for.
    #[inline]
    pub fn quantization(&self) -> &'a Quantization {
        &self.info.quantization
    }

    /// The elements as they are stored.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The elements, if they are of type `T`.
    #[inline]
    pub fn data<T: Element>(&self) -> Result<&'a [T]> {
        require(self.dtype(), T::DTYPE)?;
        // Only an empty slice can be misaligned.
        Ok(bytemuck::try_cast_slice(self.bytes).unwrap_or_default())
    }

    /// The elements of a string tensor.
    pub fn strings(&self) -> Result<Strings<'a>> {
        require(self.dtype(), DType::String)?;
        Strings::parse(self.bytes, self.shape().elements())
    }

    /// A copy that owns its elements.
    pub fn to_tensor(&self) -> Result<Tensor> {
        Tensor::from_bytes(self.info.clone(), self.bytes)
    }
}

/// A tensor whose elements are borrowed for writing.
#[derive(Debug)]
pub struct TensorViewMut<'a> {
    pub(crate) info: &'a TensorInfo,
    pub(crate) bytes: &'a mut [u8],
}

impl<'a> TensorViewMut<'a> {
    /// Views `data` as the tensor that `info` describes.
    pub fn new<T: Element>(info: &'a TensorInfo, data: &'a mut [T]) -> Result<Self> {
        require(info.dtype, T::DTYPE)?;
        Self::from_bytes(info, bytemuck::cast_slice_mut(data))
    }

    /// Views `bytes`, which must have the right size and alignment, as the tensor that `info` describes.
    pub fn from_bytes(info: &'a TensorInfo, bytes: &'a mut [u8]) -> Result<Self> {
        info.check_bytes(bytes)?;
        Ok(Self { info, bytes })
    }

    /// The type, shape and quantization.
    #[inline]
    pub fn info(&self) -> &'a TensorInfo {
        self.info
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.info.dtype
    }

    /// The dimensions.
    #[inline]
    pub fn shape(&self) -> &'a Shape {
        &self.info.shape
    }

    /// What integer elements stand for.
    #[inline]
    pub fn quantization(&self) -> &'a Quantization {
        &self.info.quantization
    }

    /// The same tensor, for reading.
    #[inline]
    pub fn view(&self) -> TensorView<'_> {
        TensorView { info: self.info, bytes: self.bytes }
    }

    /// The same tensor, for reading from now on.
    #[inline]
    pub fn into_view(self) -> TensorView<'a> {
        TensorView { info: self.info, bytes: self.bytes }
    }

    /// The same tensor, borrowed for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> TensorViewMut<'_> {
        TensorViewMut { info: self.info, bytes: self.bytes }
    }

    /// The elements as they are stored.
    #[inline]
    pub fn into_bytes(self) -> &'a mut [u8] {
        self.bytes
    }

    /// The elements, if they are of type `T`.
    #[inline]
    pub fn into_data<T: Element>(self) -> Result<&'a mut [T]> {
        require(self.dtype(), T::DTYPE)?;
        // Only an empty slice can be misaligned.
        Ok(bytemuck::try_cast_slice_mut(self.bytes).unwrap_or_default())
    }
}

#[inline]
fn require(actual: DType, requested: DType) -> Result<()> {
    if actual == requested { Ok(()) } else { Err(Error::WrongType { actual, requested }) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Buffer;

    #[test]
    fn a_view_checks_type_size_and_alignment() {
        let (info, bytes) = (TensorInfo::new(DType::I32, [2]), Buffer::zeroed(9).unwrap());
        let view = TensorView::from_bytes(&info, &bytes[..8]).unwrap();

        assert_eq!(view.data::<i32>(), Ok(&[0, 0][..]));
        assert!(matches!(view.data::<f32>(), Err(Error::WrongType { .. })));
        assert!(matches!(TensorView::from_bytes(&info, &bytes), Err(Error::WrongSize { expected: 8, given: 9, .. })));
        assert!(matches!(TensorView::from_bytes(&info, &bytes[1..]), Err(Error::Misaligned { .. })));
    }

    #[test]
    fn packed_elements_round_up_to_a_byte() {
        assert_eq!(TensorInfo::new(DType::I4, [3]).byte_len(), Ok(Some(2)));
        assert_eq!(TensorInfo::new(DType::I2, [5]).byte_len(), Ok(Some(2)));
    }
}
