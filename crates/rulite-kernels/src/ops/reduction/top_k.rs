//! `TOPK_V2`.

use std::cmp::Ordering;

use rulite_tensor::{DType, Element};

use crate::error::{ensure, invalid};
use crate::types::{Integers, require_type, with_type};
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) struct TopK;

impl Operator for TopK {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 2)?;
        let (input, index_type) = (node.input(0)?, node.output(1)?.dtype);
        require_type("input", input.dtype, &[DType::F32, DType::I8, DType::U8, DType::I16, DType::I32, DType::I64])?;
        require_type("output of values", node.output(0)?.dtype, &[input.dtype])?;
        require_type("output of indices", index_type, &[DType::I16, DType::I32])?;
        let [k] = Integers::of(node.value(1)?)?.exactly("count k")?;
        let mut shape = input.shape.clone();
        let width = shape.last_mut().ok_or_else(|| invalid!("the input is a scalar, but must have a dimension"))?;
        ensure!(k <= *width as i64, "k is {k}, but the input's last dimension is only {width}");
        ensure!(index_type == DType::I32 || *width <= 1 << 15, "indices up to {width} do not fit in int16; use int32");
        *width = k.max(0) as usize;
        node.reserve_scratch::<u32>(candidates_len(*width));
        node.set_output_shape(0, &shape)?;
        node.set_output_shape(1, shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (input, values, mut indices) = (node.input(0)?, node.output(0)?, node.output(1)?);
        let [width, k] = [input.shape(), values.shape()].map(|shape| shape[shape.rank() - 1]);
        let candidates = node.scratch().take(candidates_len(k))?;
        with_type!(input.dtype(), T in [f32, i8, u8, i16, i32, i64] => {
            let rows = input.data::<T>()?.chunks_exact(width).zip(values.into_data()?.chunks_exact_mut(k));
            for (start, (row, values)) in (0..).step_by(k).zip(rows) {
                let best = select(row, k, candidates);
                values.iter_mut().zip(best).for_each(|(value, &index)| *value = row[index as usize]);
                with_type!(indices.dtype(), I in [i16, i32] => {
                    let indices = &mut indices.reborrow().into_data::<I>()?[start..];
                    indices.iter_mut().zip(best).for_each(|(slot, &index)| *slot = index as I);
                    Ok(())
                })?;
            }
            Ok(())
        })
    }
}

fn candidates_len(k: usize) -> usize {
    k.saturating_mul(2).max(32)
}

/// The indices of the `k` greatest elements, greatest first, with ties in their order and NaN last.
///
/// Whenever the candidates fill up, all but `k` are dropped, and the worst of those sets the bar for newcomers.
fn select<'a, T: Element + PartialOrd>(row: &[T], k: usize, candidates: &'a mut [u32]) -> &'a [u32] {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    let order = |&a: &u32, &b: &u32| {
        let (first, second) = (&row[a as usize], &row[b as usize]);
        second.partial_cmp(first).unwrap_or_else(|| is_nan(first).cmp(&is_nan(second))).then(a.cmp(&b))
    };
    // Sorting is a lot of code, and this way all element types share it.
    let order: &dyn Fn(&u32, &u32) -> Ordering = &order;
    let (mut count, mut bar) = (0, None);
    for (index, value) in (0..).zip(row) {
        if bar.is_some_and(|bar| value <= bar) {
            continue;
        }
        candidates[count] = index;
        count += 1;
        if count == candidates.len() {
            (count, bar) = (k, Some(&row[*candidates.select_nth_unstable_by(k - 1, order).1 as usize]));
        }
    }
    candidates[..count].sort_unstable_by(order);
    &candidates[..k]
}
