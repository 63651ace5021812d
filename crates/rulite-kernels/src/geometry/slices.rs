//! The ranges of slices.

use rulite_graph::options::StridedSliceOptions;
use rulite_tensor::Shape;

use crate::Result;
use crate::error::{ensure, invalid};
use crate::shapes::size;

/// The indices that a slice takes along one axis. All are within it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The first.
    pub first: usize,
    /// How many there are.
    pub len: usize,
    /// From one to the next.
    pub step: isize,
}

impl Range {
    fn whole(&dim: &usize) -> Self {
        Self { first: 0, len: dim, step: 1 }
    }
}

/// A range for each axis of a `SLICE`'s input, given its start and size for each.
pub fn slice(input: &[usize], entries: impl IntoIterator<Item = (i64, i64)>) -> Result<Vec<Range>> {
    let range = |(&dim, (first, len)): (&usize, (i64, i64))| {
        let rest = || Ok(dim.saturating_sub(size("start of the slice", first)?));
        let len = if len == -1 { rest() } else { size("size of the slice", len) }?;
        Ok(Range { first: start_within(first, len, dim)?, len, step: 1 })
    };
    input.iter().zip(entries).map(range).collect()
}

pub(crate) fn start_within(first: i64, len: usize, dim: usize) -> Result<usize> {
    let start = usize::try_from(first).ok().filter(|&first| first.saturating_add(len) <= dim);
    start.ok_or_else(|| invalid!("a slice of {len} from index {first} does not fit in a dimension of size {dim}"))
}

/// A range for each axis of a `STRIDED_SLICE`'s input, and the output's shape, given each entry's start, end and stride.
///
/// As in NumPy, an entry is a range, one index, a new axis or the ellipsis.
pub fn strided_slice(
    options: &StridedSliceOptions,
    input: &[usize],
    entries: impl ExactSizeIterator<Item = [i64; 3]>,
) -> Result<(Vec<Range>, Shape)> {
    let (count, has) = (entries.len(), |mask: i32, entry: usize| mask >> entry & 1 == 1);
    ensure!(count <= 32, "the slice has {count} entries, but its masks hold only 32");
    let ellipses = (0..count).filter(|&entry| has(options.ellipsis_mask, entry)).count();
    ensure!(ellipses <= 1, "the slice has {ellipses} ellipses, but may have only one");

    let (mut ranges, mut shape) = (Vec::with_capacity(input.len()), Shape::scalar());
    for (entry, [begin, end, step]) in entries.enumerate() {
        let axis = ranges.len();
        if has(options.ellipsis_mask, entry) {
            let indexed_later = (entry + 1..count).filter(|&later| !has(options.new_axis_mask, later)).count();
            let skipped = &input[axis..input.len().saturating_sub(indexed_later).max(axis)];
            shape.extend(skipped.iter().copied());
            ranges.extend(skipped.iter().map(Range::whole));
        } else if has(options.new_axis_mask, entry) {
            shape.push(1);
        } else if let Some(&dim) = input.get(axis) {
            let way = Stride { dim: dim as i64, step };
            ensure!(step != 0, "the stride of axis {axis} is zero");
            let first = if has(options.begin_mask, entry) { way.first() } else { way.bound(begin) };
            if has(options.shrink_axis_mask, entry) {
                ensure!((0..way.dim).contains(&first), "index {first} is outside a dimension of size {dim}");
                ranges.push(Range { first: first as usize, len: 1, step: 1 });
                continue;
            }
            let end = match end {
                _ if has(options.end_mask, entry) => way.end(),
                distance if options.offset => way.clamp(first.saturating_add(distance)),
                end => way.bound(end),
            };
            ranges.push(Range { first: first.max(0) as usize, len: way.count(first, end), step: step as isize });
            shape.push(ranges[axis].len);
        }
    }
    let rest = &input[ranges.len()..];
    shape.extend(rest.iter().copied());
    ranges.extend(rest.iter().map(Range::whole));
    Ok((ranges, shape))
}

/// A way along one dimension, forwards or backwards. It may end just outside.
struct Stride {
    dim: i64,
    step: i64,
}

impl Stride {
    fn first(&self) -> i64 {
        if self.step > 0 { 0 } else { self.dim - 1 }
    }

    fn end(&self) -> i64 {
        if self.step > 0 { self.dim } else { -1 }
    }

    fn clamp(&self, index: i64) -> i64 {
        index.clamp(self.first().min(self.end()), self.first().max(self.end()))
    }

    /// Where an index leads that, if negative, counts from the end.
    fn bound(&self, index: i64) -> i64 {
        self.clamp(if index < 0 { index + self.dim } else { index })
    }

    fn count(&self, first: i64, end: i64) -> usize {
        let distance = (end - first) * self.step.signum();
        distance.max(0).unsigned_abs().div_ceil(self.step.unsigned_abs()) as usize
    }
}
