//! Expands sparse constants, so that no kernel has to know of them.
//!
//! A sparse tensor is a tree with one level for each dimension, and then one for each dimension of
//! a block. A dense level gives every parent all children; a compressed one lists them. The stored
//! values are the leaves, in order.

use rulite_schema::internal::{SparseDimension, Sparsity};
use rulite_tensor::TensorInfo;
use rulite_tensor::internal::Buffer;

use super::Defect;

struct Level<'a> {
    stored: &'a SparseDimension,
    /// How many children a parent can have.
    extent: usize,
    /// How many elements apart they lie in the dense tensor.
    stride: usize,
}

/// The dense form of `values`, with zero bytes for every element that is not stored.
pub(super) fn densify(info: &TensorInfo, sparsity: &Sparsity, values: &[u8]) -> Result<Buffer, Defect> {
    let size = info.dtype.size().ok_or(Defect::Sparsity("its elements are not whole bytes"))?;
    let mut dense = Buffer::zeroed(info.byte_len()?.unwrap_or(0))?;
    if !dense.is_empty() {
        let levels = levels(info, sparsity).map_err(Defect::Sparsity)?;
        if count_leaves(&levels).map_err(Defect::Sparsity)? > values.len() / size {
            return Err(Defect::Sparsity("it has fewer values than indices"));
        }
        visit_leaves(&levels, 0, 0, &mut |leaf, element| {
            dense[element * size..][..size].copy_from_slice(&values[leaf * size..][..size]);
        });
    }
    Ok(dense)
}

fn levels<'a>(info: &TensorInfo, sparsity: &'a Sparsity) -> Result<Vec<Level<'a>>, &'static str> {
    let Sparsity { traversal_order, block_map, dimensions } = sparsity;
    let (rank, depth) = (info.shape.rank(), traversal_order.len());
    let mut sorted_order = traversal_order.clone();
    sorted_order.sort_unstable();
    if block_map.len() > rank
        || (depth, depth) != (dimensions.len(), rank + block_map.len())
        || !sorted_order.into_iter().eq(0..depth as i32)
        || traversal_order[..rank].iter().any(|&axis| axis as usize >= rank)
    {
        return Err("its traversal order does not list each dimension and then each block dimension");
    }

    // Innermost first: each block dimension takes its share of an axis and leaves the rest.
    let (mut extents, mut strides) = (info.shape.clone(), info.shape.strides());
    let mut levels = Vec::new();
    for (&axis, stored) in traversal_order.iter().zip(dimensions).rev() {
        let axis = axis as usize;
        let Some(block_axis) = axis.checked_sub(rank) else {
            levels.push(Level { stored, extent: extents[axis], stride: strides[axis] });
            continue;
        };
        let axis = usize::try_from(block_map[block_axis]).ok().filter(|&axis| axis < rank);
        let axis = axis.ok_or("its block map names a dimension that it lacks")?;
        let extent = match *stored {
            SparseDimension::Dense(size @ 1..) if extents[axis].is_multiple_of(size as usize) => size as usize,
            _ => return Err("its blocks are not dense, or do not divide its shape"),
        };
        levels.push(Level { stored, extent, stride: strides[axis] });
        extents[axis] /= extent;
        strides[axis] *= extent;
    }
    levels.reverse();
    Ok(levels)
}

/// Checks that each level fits the one above it and stays inside the tensor.
fn count_leaves(levels: &[Level<'_>]) -> Result<usize, &'static str> {
    levels.iter().try_fold(1, |parents: usize, level| match level.stored {
        SparseDimension::Dense(size) if usize::try_from(*size) == Ok(level.extent) => {
            Ok(parents.saturating_mul(level.extent))
        }
        SparseDimension::Dense(_) => Err("a dense dimension has another size than in its shape"),
        SparseDimension::Compressed { segments, indices } => {
            let segments = segments.get(..=parents).filter(|segments| segments[0] == 0 && segments.is_sorted());
            let indices = segments.and_then(|segments| indices.get(..segments[parents] as usize));
            let indices = indices.ok_or("its segments do not divide its indices")?;
            let inside = |&index: &i32| usize::try_from(index).is_ok_and(|index| index < level.extent);
            if indices.iter().all(inside) { Ok(indices.len()) } else { Err("an index lies outside its shape") }
        }
    })
}

/// Calls `visit` with the number of each leaf below `parent` and its place in the dense tensor.
fn visit_leaves(levels: &[Level<'_>], parent: usize, element: usize, visit: &mut impl FnMut(usize, usize)) {
    let Some((level, below)) = levels.split_first() else { return visit(parent, element) };
    match level.stored {
        SparseDimension::Dense(_) => {
            for index in 0..level.extent {
                visit_leaves(below, parent * level.extent + index, element + index * level.stride, visit);
            }
        }
        SparseDimension::Compressed { segments, indices } => {
            let (first, end) = (segments[parent] as usize, segments[parent + 1] as usize);
            for (child, &index) in (first..).zip(&indices[first..end]) {
                visit_leaves(below, child, element + index as usize * level.stride, visit);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rulite_tensor::DType;

    use super::*;
    use SparseDimension::Dense;

    fn compressed(segments: &[i32], indices: &[i32]) -> SparseDimension {
        SparseDimension::Compressed { segments: segments.to_vec(), indices: indices.to_vec() }
    }

    /// Expands the values 1 to 4 into two rows of four.
    fn expand(order: &[i32], block_map: &[i32], dimensions: Vec<SparseDimension>) -> Option<Vec<u8>> {
        let sparsity = Sparsity { traversal_order: order.to_vec(), block_map: block_map.to_vec(), dimensions };
        densify(&TensorInfo::new(DType::U8, [2, 4]), &sparsity, &[1, 2, 3, 4]).ok().map(|dense| dense.to_vec())
    }

    #[test]
    fn values_land_where_their_indices_say() {
        for (why, order, block_map, dimensions, expected) in [
            (
                "by rows",
                &[0, 1][..],
                &[][..],
                vec![Dense(2), compressed(&[0, 1, 3], &[2, 0, 3])],
                [0, 0, 1, 0, 2, 0, 0, 3],
            ),
            ("by columns", &[1, 0], &[], vec![compressed(&[0, 2], &[0, 3]), Dense(2)], [1, 0, 0, 3, 2, 0, 0, 4]),
            (
                "1x2 blocks",
                &[0, 1, 2],
                &[1],
                vec![Dense(2), compressed(&[0, 1, 2], &[1, 0]), Dense(2)],
                [0, 0, 1, 2, 3, 4, 0, 0],
            ),
            (
                "2x2 blocks, stored by columns",
                &[0, 1, 3, 2],
                &[0, 1],
                vec![Dense(1), compressed(&[0, 1], &[1]), Dense(2), Dense(2)],
                [0, 0, 1, 3, 0, 0, 2, 4],
            ),
        ] {
            assert_eq!(expand(order, block_map, dimensions).unwrap(), expected, "{why}");
        }
    }

    #[test]
    fn layouts_that_do_not_fit_are_refused() {
        for (why, order, block_map, dimensions) in [
            ("too few values", &[0, 1][..], &[][..], vec![Dense(2), Dense(4)]),
            ("a repeated dimension", &[0, 0], &[], vec![Dense(2), Dense(2)]),
            ("an index past the row", &[0, 1], &[], vec![Dense(2), compressed(&[0, 1, 1], &[4])]),
            ("segments that go back", &[0, 1], &[], vec![Dense(2), compressed(&[0, 2, 1], &[0, 1])]),
            ("a block of three", &[0, 1, 2], &[1], vec![Dense(2), compressed(&[0, 0, 0], &[]), Dense(3)]),
        ] {
            assert_eq!(expand(order, block_map, dimensions), None, "{why}");
        }
    }

    proptest! {
        #[test]
        fn a_damaged_layout_never_panics(damage in prop::collection::vec((0..11usize, -1..5), 1..4)) {
            let mut n = [0, 1, 2, 1, 2, 0, 1, 2, 1, 0, 2];
            damage.into_iter().for_each(|(at, number)| n[at] = number);
            expand(&n[..3], &n[3..4], vec![Dense(n[4]), compressed(&n[5..8], &n[8..10]), Dense(n[10])]);
        }
    }
}
