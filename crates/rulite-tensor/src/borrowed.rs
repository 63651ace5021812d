//! Whatever can be given where a tensor is read.

use std::borrow::Cow;

use crate::{Element, Result, Shape, Tensor, TensorInfo, TensorView};

/// A slice of your own with a shape, as a tensor. Unlike a [`TensorView`], it holds its own description.
///
/// ```
/// # use rulite_tensor::TensorRef;
/// let pixels = [0u8; 6];
/// let image = TensorRef::new([2, 3], &pixels)?;
/// assert_eq!(image.view().bytes().as_ptr(), pixels.as_ptr());
/// assert!(TensorRef::new([2, 4], &pixels).is_err());
/// # Ok::<(), rulite_tensor::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TensorRef<'a>(Elements<'a>);

#[derive(Clone, Debug)]
enum Elements<'a> {
    Borrowed(Cow<'a, TensorInfo>, &'a [u8]),
    /// A copy, of elements that do not lie in row-major order.
    Gathered(Tensor),
}

impl<'a> TensorRef<'a> {
    /// Borrows `data`, which must fill the shape.
    pub fn new<T: Element>(shape: impl Into<Shape>, data: &'a [T]) -> Result<Self> {
        let (info, bytes) = (TensorInfo::new(T::DTYPE, shape), bytemuck::cast_slice(data));
        info.check_bytes(bytes)?;
        Ok(Self(Elements::Borrowed(Cow::Owned(info), bytes)))
    }

    /// Copies elements in the order in which they come. Any that are missing are zero.
    #[doc(hidden)]
    pub fn gather<T: Element>(shape: impl Into<Shape>, values: impl Iterator<Item = T>) -> Result<Self> {
        let mut tensor = Tensor::zeroed(TensorInfo::new(T::DTYPE, shape))?;
        tensor.data_mut()?.iter_mut().zip(values).for_each(|(element, value)| *element = value);
        Ok(Self(Elements::Gathered(tensor)))
    }

    /// The tensor, as kernels take it.
    #[inline]
    pub fn view(&self) -> TensorView<'_> {
        match &self.0 {
            Elements::Borrowed(info, bytes) => TensorView { info, bytes },
            Elements::Gathered(tensor) => tensor.view(),
        }
    }
}

impl<'a> From<TensorView<'a>> for TensorRef<'a> {
    #[inline]
    fn from(view: TensorView<'a>) -> Self {
        Self(Elements::Borrowed(Cow::Borrowed(view.info), view.bytes))
    }
}

/// A value for an input: a [`Tensor`], a [`TensorView`], a [`TensorRef`], or a reference to one. With the features of
/// their names, also an `ndarray` array or a `faer` matrix, which is copied only if it is not in row-major order.
pub trait AsTensor {
    /// The type, shape and elements.
    fn as_tensor(&self) -> Result<TensorRef<'_>>;
}

impl AsTensor for Tensor {
    #[inline]
    fn as_tensor(&self) -> Result<TensorRef<'_>> {
        Ok(self.view().into())
    }
}

impl AsTensor for TensorView<'_> {
    #[inline]
    fn as_tensor(&self) -> Result<TensorRef<'_>> {
        Ok((*self).into())
    }
}

impl AsTensor for TensorRef<'_> {
    #[inline]
    fn as_tensor(&self) -> Result<TensorRef<'_>> {
        Ok(self.view().into())
    }
}

impl<T: AsTensor + ?Sized> AsTensor for &T {
    #[inline]
    fn as_tensor(&self) -> Result<TensorRef<'_>> {
        T::as_tensor(self)
    }
}
