//! The order in which a tensor's elements lie in memory, whatever its shape.

use std::cmp::Reverse;

use smallvec::SmallVec;

/// `len` places that lie `stride` elements apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub(super) len: usize,
    pub(super) stride: usize,
}

/// Nested loops that visit elements in row-major order, from the outermost in. None has a length of 1 or 0, and none
/// could be joined with its neighbour. They say nothing of dimensions, so a reshape leaves them as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Axes(SmallVec<[Axis; 4]>);

impl FromIterator<Axis> for Axes {
    fn from_iter<I: IntoIterator<Item = Axis>>(axes: I) -> Self {
        let mut joined = SmallVec::<[Axis; 4]>::new();
        for axis in axes.into_iter().filter(|axis| axis.len != 1) {
            match joined.last_mut() {
                Some(outer) if outer.stride == axis.len * axis.stride => {
                    *outer = Axis { len: outer.len * axis.len, ..axis }
                }
                _ => joined.push(axis),
            }
        }
        Self(joined)
    }
}

impl std::ops::Deref for Axes {
    type Target = [Axis];

    fn deref(&self) -> &[Axis] {
        &self.0
    }
}

/// For each of some dimensions, the loops that it is made of.
pub(super) type ByDimension = SmallVec<[Axes; 6]>;

/// Lengths or strides, one for each loop.
pub(super) type Numbers = SmallVec<[usize; 4]>;

impl Axes {
    /// Elements that follow one another.
    pub(super) fn dense(len: usize) -> Self {
        Self::from_iter([Axis { len, stride: 1 }])
    }

    pub(super) fn new(lens: &[usize], strides: &[usize]) -> Self {
        lens.iter().zip(strides).map(|(&len, &stride)| Axis { len, stride }).collect()
    }

    pub(super) fn joined<'a>(dimensions: impl IntoIterator<Item = &'a Self>) -> Self {
        dimensions.into_iter().flat_map(|axes| axes.iter().copied()).collect()
    }

    pub(super) fn is_dense(&self) -> bool {
        matches!(self[..], [] | [Axis { stride: 1, .. }])
    }

    /// How many places there are.
    pub(super) fn places(&self) -> usize {
        self.iter().map(|axis| axis.len).product()
    }

    /// Whether they visit each of the first [`places`](Self::places) elements once.
    pub(super) fn is_permutation(&self) -> bool {
        let mut sorted = self.0.clone();
        sorted.sort_by_key(|axis| Reverse(axis.stride));
        Self::from_iter(sorted).is_dense()
    }

    /// `None` if the dimensions cut across the loops, as 6×4 does across 4×6.
    pub(super) fn by_dimension(&self, shape: &[usize]) -> Option<ByDimension> {
        let (mut rest, mut dimensions) = (self.0.clone(), ByDimension::new());
        for &dim in shape.iter().rev() {
            let (mut left, mut own) = (dim, SmallVec::<[Axis; 4]>::new());
            while left > 1 {
                let inner = rest.pop()?;
                let len = inner.len.min(left);
                (inner.len.is_multiple_of(len) && left.is_multiple_of(len)).then_some(())?;
                rest.extend((inner.len > len).then(|| Axis { len: inner.len / len, stride: inner.stride * len }));
                own.insert(0, Axis { len, ..inner });
                left /= len;
            }
            dimensions.push(Self(own));
        }
        dimensions.reverse();
        Some(dimensions)
    }

    /// The loops over `shape` for a tensor of shape `own` that broadcasts to it.
    pub(super) fn broadcast(&self, own: &[usize], shape: &[usize]) -> Option<Self> {
        if self.places() == shape.iter().product() {
            return Some(self.clone());
        }
        let (dimensions, missing) = (self.by_dimension(own)?, shape.len().checked_sub(own.len())?);
        let stretched = shape.iter().enumerate().flat_map(|(axis, &len)| match axis.checked_sub(missing) {
            Some(axis) if own[axis] == len => dimensions[axis].0.clone(),
            _ => [Axis { len, stride: 0 }][..].into(),
        });
        Some(stretched.collect())
    }
}

/// Loops that all of `lists` can be cut into, which must have equally many places: their lengths, and each list's strides.
pub(super) fn common<'a>(lists: impl Iterator<Item = &'a Axes> + Clone) -> Option<(Numbers, Vec<Numbers>)> {
    if lists.clone().all(|list| list.len() == 1) {
        let len = lists.clone().next()?[0].len;
        return Some(([len][..].into(), lists.map(|list| [list[0].stride][..].into()).collect()));
    }
    let mut ends = Numbers::new();
    for list in lists.clone() {
        ends.extend(list.iter().rev().scan(1, |inner, axis| {
            *inner *= axis.len;
            Some(*inner)
        }));
    }
    ends.sort_unstable();
    ends.dedup();
    let inner = [1].into_iter().chain(ends.iter().copied());
    let lens = ends.iter().zip(inner).map(|(&end, inner)| end.is_multiple_of(inner).then(|| end / inner));
    let mut lens: Numbers = lens.collect::<Option<_>>()?;
    lens.reverse();
    lens.extend(lens.is_empty().then_some(1));
    let strides = |list: &Axes| {
        Some(list.by_dimension(&lens)?.iter().map(|own| own.first().map_or(1, |axis| axis.stride)).collect())
    };
    let strides = lists.map(strides).collect::<Option<_>>()?;
    Some((lens, strides))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dimensions_must_not_cut_across_loops() {
        let transposed = Axes::new(&[4, 6], &[1, 4]);
        for (why, shape, expected) in [
            ("as it is", &[4, 6][..], Some(vec![vec![1], vec![4]])),
            ("a loop is cut in two", &[4, 1, 2, 3], Some(vec![vec![1], vec![], vec![12], vec![4]])),
            ("a dimension spans two loops", &[8, 3], Some(vec![vec![1, 12], vec![4]])),
            ("across", &[6, 4], None),
        ] {
            let strides = |dimensions: ByDimension| {
                dimensions.iter().map(|own| own.iter().map(|it| it.stride).collect()).collect()
            };
            assert_eq!(transposed.by_dimension(shape).map(strides), expected, "{why}");
        }
    }

    #[test]
    fn operands_share_the_finest_loops() {
        let rows = Axes::dense(5).broadcast(&[5, 1], &[2, 5, 3]).unwrap();
        let (lens, strides) = common([&Axes::dense(30), &rows].into_iter()).unwrap();
        assert_eq!([&lens[..], &strides[0], &strides[1]], [[2, 5, 3], [15, 3, 1], [0, 1, 0]]);
    }
}
