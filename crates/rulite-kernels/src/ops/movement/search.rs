//! Operators whose output is as long as what they find in their input.

use std::hash::{BuildHasher, RandomState};

use rulite_graph::Options;
use rulite_graph::options::UniqueOptions;
use rulite_tensor::{Bool, DType, Element, bf16, f16};

use super::elements::Output;
use super::generate::write_integers;
use super::{Eval, eval};
use crate::shapes::dims;
use crate::types::{require_type, with_type};
use crate::{EvalNode, PrepareNode, Result};

type Search = fn(&mut EvalNode<'_>) -> Result<()>;

/// The coordinates of the elements that are not zero.
pub(super) fn where_true(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    require_type("output", node.output(0)?.dtype, &[DType::I64])?;
    let dtype = node.input(0)?.dtype;
    eval(with_type!(dtype, T in [Bool, f32, f16, bf16, i8, u8, i16, i32, u32, i64] => Ok(find_true::<T> as Search))?)
}

fn find_true<T: Element>(node: &mut EvalNode<'_>) -> Result<()> {
    let input = node.input(0)?;
    let found = input.data::<T>()?.iter().enumerate().filter(|&(_, &value)| value != T::default());
    let out = node.resize_output(0, [found.clone().count(), input.shape().rank()])?.into_data::<i64>()?;
    for (coordinates, (mut position, _)) in out.chunks_exact_mut(input.shape().rank().max(1)).zip(found) {
        for (coordinate, dim) in coordinates.iter_mut().zip(input.shape().iter()).rev() {
            (*coordinate, position) = ((position % dim) as i64, position / dim);
        }
    }
    Ok(())
}

/// The distinct elements in the order in which they first appear, and the place of each element among them.
pub(super) fn unique(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(1..=1, 2)?;
    let (input, index_type) =
        (node.input(0)?, rulite_graph::internal::dtype(options.get::<UniqueOptions>().idx_out_type));
    require_type("first output", node.output(0)?.dtype, &[input.dtype])?;
    require_type("second output", index_type, &[DType::I32, DType::I64])?;
    Output::declare(node, 1, index_type, dims::<1>("input", &input.shape)?)?;
    node.reserve_scratch::<u32>(table_len(input.shape.elements()));
    node.reserve_scratch::<u32>(input.shape.elements());
    eval(with_type!(input.dtype, T in [f32, i8, u8, i16, i32, i64] => Ok(find_distinct::<T> as Search))?)
}

/// A hash table for this many values is at most half full.
fn table_len(values: usize) -> usize {
    values.saturating_mul(2).max(1)
}

fn find_distinct<T: Element>(node: &mut EvalNode<'_>) -> Result<()> {
    const VACANT: u32 = u32::MAX;
    let (values, mut scratch) = (node.input(0)?.data::<T>()?, node.scratch());
    // The table holds places among the distinct values, and `firsts` says where each of those first appears.
    let (table, firsts) = (scratch.take::<u32>(table_len(values.len()))?, scratch.take::<u32>(values.len())?);
    table.fill(VACANT);
    let (zero, hasher, mut count) = (&T::default(), RandomState::new(), 0);
    let place_of = |index: usize| {
        let value = &values[index];
        // The two floating-point zeros are one value, and a NaN equals none.
        if value.eq(value) {
            let mut at =
                hasher.hash_one(bytemuck::bytes_of(if value == zero { zero } else { value })) as usize % table.len();
            while table[at] != VACANT {
                if values[firsts[table[at] as usize] as usize] == *value {
                    return table[at].into();
                }
                at = (at + 1) % table.len();
            }
            table[at] = count as u32;
        }
        (firsts[count], count) = (index as u32, count + 1);
        count as i64 - 1
    };
    write_integers(node.output(1)?, (0..values.len()).map(place_of))?;
    let distinct = node.resize_output(0, [count])?.into_data::<T>()?;
    distinct.iter_mut().zip(firsts).for_each(|(value, first)| *value = values[*first as usize]);
    Ok(())
}
