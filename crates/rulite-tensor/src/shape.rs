use std::fmt;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::{Error, Result};

/// Leaves room to multiply any count of elements by the bytes of the widest element.
const MOST_ELEMENTS: usize = if usize::BITS >= 64 { usize::MAX >> 8 } else { usize::MAX >> 4 };

/// A tensor's dimensions, outermost first. A scalar has none.
///
/// It dereferences to a slice of the dimensions.
// Every operator handles shapes, so the methods with loops are kept out of line.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Shape(SmallVec<[usize; 6]>);

/// `SmallVec`'s own goes element by element.
impl Clone for Shape {
    #[inline(never)]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Shape {
    /// The shape of a scalar.
    pub fn scalar() -> Self {
        Self::default()
    }

    /// The number of dimensions.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// The number of elements, saturating for a shape that fails [`check`](Self::check).
    #[inline(never)]
    pub fn elements(&self) -> usize {
        self.0.iter().fold(1, |count, &dim| count.saturating_mul(dim))
    }

    /// Checks that each dimension fits an `i32` and that no product of some of them overflows, even if another is zero.
    #[inline(never)]
    pub fn check(&self) -> Result<()> {
        let grown = |count: usize, &dim: &usize| count.checked_mul(dim.max(1)).filter(|_| dim <= i32::MAX as usize);
        match self.0.iter().try_fold(1, grown) {
            Some(..=MOST_ELEMENTS) => Ok(()),
            _ => Err(self.too_large()),
        }
    }

    #[cold]
    pub(crate) fn too_large(&self) -> Error {
        Error::TooLarge { shape: self.clone() }
    }

    /// How many elements apart neighbours lie along each dimension.
    pub fn strides(&self) -> Shape {
        let mut strides = self.clone();
        let mut stride = 1usize;
        for dim in strides.iter_mut().rev() {
            stride = stride.saturating_mul(std::mem::replace(dim, stride));
        }
        strides
    }

    /// Appends an innermost dimension.
    #[inline(never)]
    pub fn push(&mut self, dim: usize) {
        self.0.push(dim);
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl DerefMut for Shape {
    #[inline]
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.0
    }
}

impl From<&[usize]> for Shape {
    #[inline(never)]
    fn from(dims: &[usize]) -> Self {
        Self(SmallVec::from_slice(dims))
    }
}

impl From<&Shape> for Shape {
    fn from(shape: &Shape) -> Self {
        shape.clone()
    }
}

impl<const RANK: usize> From<[usize; RANK]> for Shape {
    fn from(dims: [usize; RANK]) -> Self {
        Self::from(&dims[..])
    }
}

impl From<Vec<usize>> for Shape {
    fn from(dims: Vec<usize>) -> Self {
        Self::from(&dims[..])
    }
}

impl FromIterator<usize> for Shape {
    fn from_iter<I: IntoIterator<Item = usize>>(dims: I) -> Self {
        let mut shape = Self::scalar();
        shape.extend(dims);
        shape
    }
}

impl Extend<usize> for Shape {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, dims: I) {
        dims.into_iter().for_each(|dim| self.push(dim));
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &self[..])
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strides_are_row_major() {
        assert_eq!(Shape::from([2, 3, 4]).strides(), Shape::from([12, 4, 1]));
    }

    #[test]
    fn check_refuses_shapes_whose_products_could_overflow() {
        let most = i32::MAX as usize;
        for (why, shape, accepted) in [
            ("a scalar", Shape::scalar(), true),
            ("the longest vector", Shape::from([most]), true),
            ("a dimension past i32", Shape::from([most + 1]), false),
            ("too many elements", Shape::from([most, most, most]), false),
            ("a zero hides nothing", Shape::from([0, most, most, most]), false),
        ] {
            assert_eq!(shape.check().is_ok(), accepted, "{why}");
        }
    }
}
