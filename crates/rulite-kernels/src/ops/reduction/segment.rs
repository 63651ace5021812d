//! `SEGMENT_SUM` and the `UNSORTED_SEGMENT_` operators.

use rulite_tensor::{DType, Shape};

use super::Combiner;
use crate::error::ensure;
use crate::shapes::{dims, size};
use crate::types::{Integers, require_type, with_type};
use crate::{EvalNode, Operator, PrepareNode, Result};

/// Combines the slices of the data that have the same segment id.
pub(super) enum Segments {
    /// The ids go up from zero, and the last one gives the number of segments.
    Sorted,
    /// A third input gives the number of segments. Slices with a negative id are left out.
    Unsorted(Combiner),
}

impl Operator for Segments {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let inputs = if let Self::Sorted = self { 2 } else { 3 };
        node.expect(inputs..=inputs, 1)?;
        let (data, ids) = (node.input(0)?, node.input(1)?);
        require_type("data", data.dtype, &[DType::F32, DType::I32])?;
        require_type("tensor of segment ids", ids.dtype, &[DType::I32])?;
        require_type("output", node.output(0)?.dtype, &[data.dtype])?;
        ensure!(
            data.shape.starts_with(&ids.shape),
            "the segment ids have shape {}, but that must be the start of the data's, {}",
            ids.shape,
            data.shape
        );
        let segments = if let Self::Sorted = self {
            dims::<1>("tensor of segment ids", &ids.shape)?;
            count_sorted(node.value(1)?.data()?)?
        } else {
            size("number of segments", Integers::of(node.value(2)?)?.exactly::<1>("number of segments")?[0])?
        };
        node.set_output_shape(0, Shape::from_iter([segments].iter().chain(&data.shape[ids.shape.rank()..]).copied()))
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let combiner = if let Self::Unsorted(combiner) = *self { combiner } else { Combiner::Sum };
        let (data, ids, output) = (node.input(0)?, node.input(1)?.data::<i32>()?, node.output(0)?);
        let (segments, width) = (output.shape()[0], output.shape()[1..].iter().product());
        with_type!(data.dtype(), T in [f32, i32] => {
            let totals = output.into_data::<T>()?;
            // An empty segment of floats gets the most extreme finite one.
            totals.fill(combiner.identity::<T>().clamp(T::MIN, T::MAX));
            for (slice, &id) in data.data()?.chunks_exact(width).zip(ids) {
                let Ok(id) = usize::try_from(id) else { continue };
                ensure!(id < segments, "a segment id is {id}, but there are only {segments} segments");
                combiner.apply_each(&mut totals[id * width..][..width], slice);
            }
            Ok(())
        })
    }
}

fn count_sorted(ids: &[i32]) -> Result<usize> {
    let mut count = 0;
    for &id in ids {
        let follows = id == count || (id == count - 1 && id >= 0);
        ensure!(follows, "segment id {id} comes after {count} segments, but ids must go up from 0 without gaps");
        count = id + 1;
    }
    Ok(count as usize)
}
