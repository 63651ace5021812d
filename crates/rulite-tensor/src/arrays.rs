//! Tensors as `ndarray`'s arrays, and back.

use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Data, Dimension};

use crate::{AsTensor, Element, Error, Result, Shape, TensorRef, TensorView, TensorViewMut};

impl<T: Element, S: Data<Elem = T>, D: Dimension> AsTensor for ArrayBase<S, D> {
    fn as_tensor(&self) -> Result<TensorRef<'_>> {
        match self.as_slice() {
            Some(elements) => TensorRef::new(self.shape(), elements),
            None => TensorRef::gather(self.shape(), self.iter().copied()),
        }
    }
}

impl<'a> TensorView<'a> {
    /// The same memory as an array, of a fixed number of dimensions or of any.
    ///
    /// ```
    /// # use rulite_tensor::Tensor;
    /// let tensor = Tensor::from_slice([2, 3], &[1, 2, 3, 4, 5, 6])?;
    /// let array: ndarray::ArrayView2<i32> = tensor.view().array()?;
    /// assert_eq!(array[[1, 0]], 4);
    /// # Ok::<(), rulite_tensor::Error>(())
    /// ```
    pub fn array<T: Element, D: Dimension>(&self) -> Result<ArrayView<'a, T, D>> {
        let array = ArrayView::from_shape(&self.shape()[..], self.data()?);
        array.and_then(ArrayView::into_dimensionality).map_err(|_| other_rank::<D>(self.shape()))
    }
}

impl<'a> TensorViewMut<'a> {
    /// The same memory as an array, for writing.
    pub fn into_array<T: Element, D: Dimension>(self) -> Result<ArrayViewMut<'a, T, D>> {
        let shape = self.shape();
        let array = ArrayViewMut::from_shape(&shape[..], self.into_data()?);
        array.and_then(ArrayViewMut::into_dimensionality).map_err(|_| other_rank::<D>(shape))
    }
}

fn other_rank<D: Dimension>(shape: &Shape) -> Error {
    let (asked, rank) = (D::NDIM.unwrap_or_default(), shape.rank());
    Error::invalid(format!("the tensor has shape {shape}, not {asked} dimensions; ask for `Ix{rank}` or `IxDyn`"))
}

#[cfg(test)]
mod tests {
    use ndarray::{Ix2, Ix3, array};

    use super::*;
    use crate::Tensor;

    #[test]
    fn an_array_is_copied_only_if_it_lies_in_another_order() {
        let rows = array![[1, 2, 3], [4, 5, 6]];
        assert_eq!(rows.as_tensor().unwrap().view().data::<i32>().unwrap().as_ptr(), rows.as_ptr());
        let columns = rows.t().as_tensor().unwrap().view().to_tensor().unwrap();
        assert_eq!(columns, Tensor::from_slice([3, 2], &[1, 4, 2, 5, 3, 6]).unwrap());
    }

    #[test]
    fn an_array_writes_the_tensor_and_must_have_its_rank() {
        let mut tensor = Tensor::from_slice([2, 2], &[0; 4]).unwrap();
        tensor.view_mut().into_array::<i32, Ix2>().unwrap().column_mut(1).fill(7);
        assert_eq!(tensor.data::<i32>().unwrap(), [0, 7, 0, 7]);
        assert!(tensor.view().array::<i32, Ix3>().unwrap_err().to_string().contains("`Ix2`"));
    }
}
