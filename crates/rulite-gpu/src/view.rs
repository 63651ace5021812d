//! Walks over a dense tensor's elements: transposed, sliced, reversed or repeated.

use std::borrow::Cow;

/// A walk in row-major order over `axes`, starting at element `offset`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub(crate) offset: usize,
    pub(crate) axes: Vec<Axis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub(crate) len: usize,
    pub(crate) stride: isize,
}

/// The product of `dims`, or `usize::MAX`, which no device takes.
pub(crate) fn count(dims: &[usize]) -> usize {
    dims.iter().fold(1, |product, &dim| product.saturating_mul(dim))
}

impl View {
    /// Every element of a tensor of this shape, in order.
    pub(crate) fn dense(shape: &[usize]) -> Self {
        let axis = |axis: usize| Axis { len: shape[axis], stride: count(&shape[axis + 1..]) as isize };
        Self { offset: 0, axes: (0..shape.len()).map(axis).collect() }
    }

    /// A tensor of one shape, repeated to fill another, if it can be.
    pub(crate) fn broadcast(shape: &[usize], to: &[usize]) -> Option<Self> {
        let (added, own) = to.split_at(to.len().checked_sub(shape.len())?);
        let repeated = |&len: &usize| Some(Axis { len, stride: 0 });
        let fitted = |(axis, len): (Axis, &usize)| match axis.len {
            same if same == *len => Some(axis),
            1 => repeated(len),
            _ => None,
        };
        let axes = added.iter().map(repeated).chain(Self::dense(shape).axes.into_iter().zip(own).map(fitted));
        Some(Self { offset: 0, axes: axes.collect::<Option<_>>()? })
    }

    /// Only these axes, in this order.
    pub(crate) fn select(&self, order: impl IntoIterator<Item = usize>) -> Self {
        Self { offset: self.offset, axes: order.into_iter().map(|axis| self.axes[axis]).collect() }
    }

    /// `len` places along an axis, `step` apart from `first` on, if it has them all.
    pub(crate) fn pick(mut self, axis: usize, first: i64, len: usize, step: i64) -> Option<Self> {
        let axis = self.axes.get_mut(axis)?;
        let step = if len == 1 { 1 } else { step };
        let last = step.checked_mul(i64::try_from(len.checked_sub(1)?).ok()?)?.checked_add(first)?;
        if [first, last].iter().any(|&place| !(0..axis.len as i64).contains(&place)) {
            return None;
        }
        self.offset = self.offset.checked_add_signed(first as isize * axis.stride)?;
        *axis = Axis { len, stride: axis.stride * step as isize };
        Some(self)
    }

    pub(crate) fn len(&self) -> usize {
        self.axes.iter().fold(1, |product, axis| product.saturating_mul(axis.len))
    }

    /// The same walk over as few axes as can be.
    pub(crate) fn simplified(&self) -> Self {
        let mut axes = Vec::<Axis>::new();
        for &axis in self.axes.iter().filter(|axis| axis.len != 1) {
            match axes.last_mut() {
                Some(outer) if axis.stride.checked_mul(axis.len as isize) == Some(outer.stride) => {
                    *outer = Axis { len: outer.len.saturating_mul(axis.len), ..axis };
                }
                _ => axes.push(axis),
            }
        }
        Self { offset: self.offset, axes }
    }

    /// Whether it takes elements 0, 1, 2 and so on.
    pub(crate) fn is_in_order(&self) -> bool {
        self.offset == 0 && matches!(self.simplified().axes[..], [] | [Axis { stride: 1, .. }])
    }

    /// The same walk over vectors of `width` elements, if it takes whole ones.
    pub(crate) fn over_vectors(&self, width: usize) -> Option<Self> {
        let Self { offset, mut axes } = self.simplified();
        let inner = axes.pop().filter(|inner| inner.stride == 1 && inner.len.is_multiple_of(width))?;
        for Axis { stride, .. } in &mut axes {
            *stride = stride.unsigned_abs().is_multiple_of(width).then(|| *stride / width as isize)?;
        }
        axes.push(Axis { len: inner.len / width, stride: 1 });
        offset.is_multiple_of(width).then_some(Self { offset: offset / width, axes })
    }

    /// The walk that takes once what this one takes `width` times running, if it does so throughout.
    pub(crate) fn without_repeats(&self, width: usize) -> Option<Self> {
        let mut view = self.simplified();
        view.axes.last_mut().filter(|inner| inner.stride == 0 && inner.len.is_multiple_of(width))?.len /= width;
        Some(view)
    }

    /// The elements that it takes from `source`, unless it leaves that.
    pub(crate) fn gather<'a, T: Copy>(&self, source: &'a [T]) -> Option<Cow<'a, [T]>> {
        fn walk<T: Copy>(source: &[T], start: usize, axes: &[Axis], taken: &mut Vec<T>) -> Option<()> {
            let (Axis { len, stride }, inner) = axes.split_first()?;
            for place in (0..*len).map(|step| start.wrapping_add_signed(step as isize * stride)) {
                match inner {
                    [] => taken.push(*source.get(place)?),
                    _ => walk(source, place, inner, taken)?,
                }
            }
            Some(())
        }
        let Self { offset, axes } = self.simplified();
        if matches!(axes[..], [] | [Axis { stride: 1, .. }]) {
            return source.get(offset..)?.get(..self.len()).map(Cow::Borrowed);
        }
        let mut taken = Vec::new();
        taken.try_reserve_exact(self.len()).ok()?;
        walk(source, offset, &axes, &mut taken).map(|()| Cow::Owned(taken))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(view: &View) -> Vec<usize> {
        view.gather(&Vec::from_iter(0..64)).unwrap().into_owned()
    }

    #[test]
    fn views_transpose_reverse_and_repeat() {
        assert_eq!(places(&View::dense(&[2, 3]).select([1, 0])), [0, 3, 1, 4, 2, 5]);
        assert_eq!(places(&View::dense(&[2, 5]).pick(1, 4, 3, -2).unwrap()), [4, 2, 0, 9, 7, 5]);
        assert_eq!(places(&View::broadcast(&[2, 1], &[2, 2, 2]).unwrap()), [0, 0, 1, 1, 0, 0, 1, 1]);
        assert_eq!(View::broadcast(&[3], &[3, 2]), None);
        assert_eq!(View::dense(&[5]).pick(0, 1, 3, 2), None);
    }

    #[test]
    fn only_aligned_runs_are_read_as_vectors() {
        let columns = |first, len| View::dense(&[2, 12]).pick(1, first, len, 1).unwrap().over_vectors(4);
        assert_eq!(places(&columns(4, 8).unwrap()), [1, 2, 4, 5]);
        assert_eq!((columns(2, 8), columns(4, 6)), (None, None));
        assert_eq!(View::dense(&[2, 6]).pick(1, 0, 4, 1).unwrap().over_vectors(4), None);
    }
}
