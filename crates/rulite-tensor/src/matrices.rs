//! Tensors as `faer`'s matrices, and back.

use faer::{Mat, MatMut, MatRef};

use crate::{AsTensor, Element, Result, Shape, TensorRef, TensorView, TensorViewMut};

impl<T: Element> AsTensor for MatRef<'_, T> {
    fn as_tensor(&self) -> Result<TensorRef<'_>> {
        tensor_of(*self)
    }
}

impl<T: Element> AsTensor for Mat<T> {
    fn as_tensor(&self) -> Result<TensorRef<'_>> {
        tensor_of(self.as_ref())
    }
}

fn tensor_of<T: Element>(matrix: MatRef<'_, T>) -> Result<TensorRef<'_>> {
    let (rows, columns) = matrix.shape();
    match row_major(matrix) {
        Some(elements) => TensorRef::new([rows, columns], elements),
        None => TensorRef::gather([rows, columns], (0..rows * columns).map(|at| matrix[(at / columns, at % columns)])),
    }
}

/// How many elements a matrix has, if it has any and they follow one another row by row.
fn dense_len<T>(matrix: MatRef<'_, T>) -> Option<usize> {
    let (rows, columns) = matrix.shape();
    let is_dense =
        (columns == 1 || matrix.col_stride() == 1) && (rows == 1 || matrix.row_stride() == columns.cast_signed());
    rows.checked_mul(columns).filter(|&len| is_dense && len > 0)
}

/// A matrix's elements, if they follow one another row by row.
#[expect(unsafe_code, reason = "faer lends only single rows as slices")]
pub fn row_major<T>(matrix: MatRef<'_, T>) -> Option<&[T]> {
    // SAFETY: with these strides the matrix's elements are exactly the `len` from its first, and it borrows them all.
    dense_len(matrix).map(|len| unsafe { std::slice::from_raw_parts(matrix.as_ptr(), len) })
}

/// [`row_major`], for writing.
#[expect(unsafe_code, reason = "faer lends only single rows as slices")]
pub fn row_major_mut<'a, T>(matrix: &'a mut MatMut<'_, T>) -> Option<&'a mut [T]> {
    // SAFETY: as in `row_major`, and the matrix stays borrowed exclusively.
    dense_len(matrix.as_ref()).map(|len| unsafe { std::slice::from_raw_parts_mut(matrix.as_ptr_mut(), len) })
}

/// The last dimension gives the columns, and all others the rows.
fn rows_and_columns(shape: &Shape) -> (usize, usize) {
    shape.split_last().map_or((1, 1), |(&columns, outer)| (outer.iter().product(), columns))
}

impl<'a> TensorView<'a> {
    /// The same memory as a matrix, with a column for each index of the last dimension.
    ///
    /// ```
    /// # use rulite_tensor::Tensor;
    /// let tensor = Tensor::from_slice([1, 2, 3], &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    /// let matrix = tensor.view().matrix::<f32>()?;
    /// assert_eq!((matrix.shape(), matrix[(1, 0)]), ((2, 3), 4.0));
    /// # Ok::<(), rulite_tensor::Error>(())
    /// ```
    pub fn matrix<T: Element>(&self) -> Result<MatRef<'a, T>> {
        let (rows, columns) = rows_and_columns(self.shape());
        Ok(MatRef::from_row_major_slice(self.data()?, rows, columns))
    }
}

impl<'a> TensorViewMut<'a> {
    /// The same memory as a matrix, for writing.
    pub fn into_matrix<T: Element>(self) -> Result<MatMut<'a, T>> {
        let (rows, columns) = rows_and_columns(self.shape());
        Ok(MatMut::from_row_major_slice_mut(self.into_data()?, rows, columns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tensor;

    #[test]
    fn a_matrix_is_copied_only_if_it_lies_in_another_order() {
        let elements = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
        let matrix = MatRef::from_row_major_slice(&elements, 2, 3);
        assert_eq!(matrix.as_tensor().unwrap().view().data::<f32>().unwrap().as_ptr(), elements.as_ptr());
        for (why, other, shape, expected) in [
            ("by columns", matrix.transpose(), [3, 2], &[1.0f32, 4.0, 2.0, 5.0, 3.0, 6.0][..]),
            ("with gaps", matrix.subcols(1, 2), [2, 2], &[2.0, 3.0, 5.0, 6.0]),
            ("one column with gaps", matrix.subcols(1, 1), [2, 1], &[2.0, 5.0]),
            ("backwards", matrix.reverse_rows(), [2, 3], &[4.0, 5.0, 6.0, 1.0, 2.0, 3.0]),
        ] {
            let tensor = other.as_tensor().unwrap().view().to_tensor().unwrap();
            assert_eq!(tensor, Tensor::from_slice(shape, expected).unwrap(), "{why}");
        }
    }

    #[test]
    fn a_matrix_writes_the_tensor() {
        let mut tensor = Tensor::from_slice([2, 2], &[0.0f32; 4]).unwrap();
        tensor.view_mut().into_matrix::<f32>().unwrap()[(1, 0)] = 7.0;
        assert_eq!(tensor.data::<f32>().unwrap(), [0.0, 0.0, 7.0, 0.0]);
    }
}
