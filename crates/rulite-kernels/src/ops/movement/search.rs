//! Operators whose output is as long as what they find in their input.

use std::collections::HashMap;

use rulite_graph::Options;
use rulite_graph::options::UniqueOptions;
use rulite_tensor::{Bool, DType, Element, bf16, f16};

use super::elements::{Output, out_of_memory};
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
    eval(with_type!(input.dtype, T in [f32, i8, u8, i16, i32, i64] => Ok(find_distinct::<T> as Search))?)
}

fn find_distinct<T: Element>(node: &mut EvalNode<'_>) -> Result<()> {
    let values = node.input(0)?.data::<T>()?;
    let (mut places, mut distinct) = (HashMap::<&[u8], usize>::new(), Vec::new());
    let reserved = places.try_reserve(values.len()).and(distinct.try_reserve(values.len()));
    reserved.map_err(|_| out_of_memory::<(&[u8], usize, T)>(values.len()))?;

    let zero = &T::default();
    let place_of = |index: usize| {
        let value = &values[index];
        // The two floating-point zeros are one value, and a NaN equals none.
        let place =
            *places.entry(bytemuck::bytes_of(if value == zero { zero } else { value })).or_insert(distinct.len());
        if distinct.get(place) == Some(value) {
            return place as i64;
        }
        distinct.push(*value);
        distinct.len() as i64 - 1
    };
    write_integers(node.output(1)?, (0..values.len()).map(place_of))?;
    node.resize_output(0, [distinct.len()])?.into_data()?.copy_from_slice(&distinct);
    Ok(())
}
