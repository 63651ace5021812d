//! Strided windows on a tensor's elements, in which every rearrangement is stated.

use rulite_cpu::internal::CopyAxis;
use rulite_tensor::Shape;
use smallvec::SmallVec;

/// Some of a tensor's elements, arranged as a tensor themselves: what NumPy calls a view.
///
/// Its arithmetic wraps. That is exact for a window inside a tensor, and an empty window is never read.
#[derive(Clone, Debug)]
pub(super) struct Window {
    start: usize,
    /// The length and stride of each axis.
    axes: SmallVec<[(usize, isize); 6]>,
}

impl Window {
    /// All of a tensor of this shape.
    pub(super) fn whole(shape: &[usize]) -> Self {
        let strides = Shape::from(shape).strides();
        Self { start: 0, axes: shape.iter().zip(&*strides).map(|(&len, &stride)| (len, stride as isize)).collect() }
    }

    /// The first element, repeated to this shape.
    pub(super) fn repeated(shape: &[usize]) -> Self {
        Self { start: 0, axes: shape.iter().map(|&len| (len, 0)).collect() }
    }

    /// The index in the tensor of the window's first element.
    pub(super) fn start(&self) -> usize {
        self.start
    }

    /// The index in the tensor of the element at these coordinates.
    pub(super) fn index_of(&self, coordinates: impl Iterator<Item = usize>) -> usize {
        let offsets = self.axes.iter().zip(coordinates).map(|(&(_, stride), at)| stride.wrapping_mul(at as isize));
        offsets.fold(self.start, usize::wrapping_add_signed)
    }

    pub(super) fn shape(&self) -> Shape {
        self.axes.iter().map(|&(len, _)| len).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.axes.iter().any(|&(len, _)| len == 0)
    }

    /// Keeps `len` neighbours along `axis`, from `first` on.
    pub(super) fn narrow(self, axis: usize, first: usize, len: usize) -> Self {
        self.pick(axis, first, len, 1)
    }

    /// Keeps `len` elements along `axis`, from `first` on and `step` apart.
    pub(super) fn pick(mut self, axis: usize, first: usize, len: usize, step: isize) -> Self {
        let (_, stride) = self.axes[axis];
        self.start = self.start.wrapping_add_signed(stride.wrapping_mul(first as isize));
        self.axes[axis] = (len, stride.wrapping_mul(step));
        self
    }

    /// Inserts an axis at `axis`, of `len` copies that are `step` elements of the next axis apart.
    pub(super) fn insert(mut self, axis: usize, len: usize, step: usize) -> Self {
        let stride = self.axes.get(axis).map_or(0, |&(_, stride)| stride.wrapping_mul(step as isize));
        self.axes.insert(axis, (len, stride));
        self
    }

    /// Keeps these axes, in this order. Of any other, only the first element stays.
    pub(super) fn select(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        Self { start: self.start, axes: axes.into_iter().map(|axis| self.axes[axis]).collect() }
    }

    /// The axes of a copy to `target`, which has this shape and no negative stride. Those of length 1 are left out.
    pub(super) fn axes_to(&self, target: &Self) -> SmallVec<[CopyAxis; 6]> {
        let pairs = self.axes.iter().zip(&target.axes).filter(|((len, _), _)| *len != 1);
        pairs.map(|(&(len, from), &(_, to))| CopyAxis { len, from, to: to as usize }).collect()
    }
}

/// Visits the pairs of indices that `axes` lead to from `from` and `to`, in row-major order, until `visit` fails.
pub(super) fn walk(
    axes: &[CopyAxis],
    from: usize,
    to: usize,
    visit: &mut dyn FnMut(usize, usize) -> crate::Result<()>,
) -> crate::Result<()> {
    let Some((outer, inner)) = axes.split_first() else { return visit(from, to) };
    (0..outer.len).try_for_each(|step| {
        walk(inner, from.wrapping_add_signed(outer.from * step as isize), to + outer.to * step, visit)
    })
}
