//! Checks and arithmetic on shapes that many operators share.

use rulite_tensor::Shape;

use crate::Result;
use crate::error::invalid;

/// The dimensions of the tensor in this `role`, if it has rank `N`.
pub(crate) fn dims<const N: usize>(role: &str, shape: &[usize]) -> Result<[usize; N]> {
    shape.try_into().map_err(|_| invalid!("the {role} has shape {shape:?}, but must have {N} dimensions"))
}

/// A size, count or stride from a model, which must not be negative.
pub(crate) fn size(role: &str, value: impl Into<i64>) -> Result<usize> {
    match value.into() {
        value @ 0..=0x7FFF_FFFF => Ok(value as usize),
        value => Err(invalid!("the {role} is {value}, but must be between 0 and {}", i32::MAX)),
    }
}

/// The index of an axis that, if negative, counts from the end.
pub(crate) fn resolve_axis(axis: impl Into<i64>, rank: usize) -> Result<usize> {
    let axis = axis.into();
    let index = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(index)
        .ok()
        .filter(|&index| index < rank)
        .ok_or_else(|| invalid!("axis {axis} is out of range for {rank} dimensions"))
}

/// The elements before an axis, along it and after it.
pub(crate) fn around_axis(shape: &[usize], axis: usize) -> (usize, usize, usize) {
    (shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product())
}

/// The shape that both broadcast to, by NumPy's rule.
pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Shape> {
    let rank = a.len().max(b.len());
    let dim = |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |axis| shape[axis]);
    (0..rank)
        .map(|axis| match (dim(a, axis), dim(b, axis)) {
            (1, dim) | (dim, 1) => Ok(dim),
            (first, second) if first == second => Ok(first),
            _ => {
                Err(invalid!("shapes {a:?} and {b:?} do not broadcast: each pair of dimensions must match or hold a 1"))
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broadcasting_follows_numpy() {
        for (why, a, b, expected) in [
            ("ranks align at the end", &[2, 1, 3][..], &[4, 1][..], Some(Shape::from([2, 4, 3]))),
            ("one stretches to zero", &[1], &[0], Some(Shape::from([0]))),
            ("two does not", &[2], &[0], None),
        ] {
            assert_eq!(broadcast_shapes(a, b).ok(), expected, "{why}");
        }
    }

    #[test]
    fn negative_axes_count_from_the_end() {
        assert_eq!([-3, -2, 1, 2].map(|axis| resolve_axis(axis, 2).ok()), [None, Some(0), Some(1), None]);
    }
}
