//! `TOPK_V2`.

use bytemuck::Pod;
use rulite_tensor::DType;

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
        node.reserve_scratch::<u64>(candidates_len(*width).saturating_mul(2));
        node.set_output_shape(0, &shape)?;
        node.set_output_shape(1, shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (input, values, indices) = (node.input(0)?, node.output(0)?, node.output(1)?);
        let [width, k] = [input.shape(), values.shape()].map(|shape| shape[shape.rank() - 1]);
        let mut scratch = node.scratch();
        with_type!(input.dtype(), T in [f32, i8, u8, i16, i32, i64] => with_type!(indices.dtype(), I in [i16, i32] => {
            let (values, indices) = (values.into_data::<T>()?, indices.into_data::<I>()?);
            let candidates = scratch.take_plain(candidates_len(k))?;
            for (start, row) in (0..).step_by(k).zip(input.data::<T>()?.chunks_exact(width)) {
                for ((value, slot), &key) in values[start..].iter_mut().zip(&mut indices[start..]).zip(select(row, k, candidates)) {
                    (*value, *slot) = (row[T::index(key) as usize], T::index(key) as I);
                }
            }
            Ok(())
        }))
    }
}

fn candidates_len(k: usize) -> usize {
    k.saturating_mul(2).max(32)
}

/// An element that makes one integer with its index. The least comes first: great values, with ties in their order and
/// NaN last.
trait Ranked: Copy {
    type Key: Pod + Ord;

    fn key(self, index: u32) -> Self::Key;
    fn index(key: Self::Key) -> u32;
}

macro_rules! ranked {
    ($($element:ty => $key:ty, |$value:ident| $ascending:expr;)*) => {$(
        impl Ranked for $element {
            type Key = $key;

            fn key(self, index: u32) -> $key {
                let $value = self;
                !<$key>::from($ascending) << 32 | <$key>::from(index)
            }

            fn index(key: $key) -> u32 {
                key as u32
            }
        }
    )*};
}

ranked! {
    i8 => i64, |value| value;
    u8 => i64, |value| value;
    i16 => i64, |value| value;
    i32 => i64, |value| value;
    i64 => i128, |value| value;
    f32 => i64, |value| {
        let (magnitude, sign) = (value.abs().to_bits().cast_signed(), value.to_bits().cast_signed() >> 31);
        if value.is_nan() { i32::MIN } else { (magnitude ^ sign) - sign }
    };
}

/// The keys of the `k` greatest elements, in order.
///
/// Whenever the candidates fill up, all but `k` are dropped, and the worst of those sets the bar for newcomers.
fn select<'a, T: Ranked>(row: &[T], k: usize, candidates: &'a mut [T::Key]) -> &'a [T::Key] {
    let (mut count, mut bar) = (0, None);
    for (index, value) in (0..).zip(row) {
        let key = value.key(index);
        if bar.is_some_and(|bar| key > bar) {
            continue;
        }
        candidates[count] = key;
        count += 1;
        if count == candidates.len() {
            (count, bar) = (k, Some(*candidates.select_nth_unstable(k - 1).1));
        }
    }
    sort_first(&mut candidates[..count], k)
}

/// The least `k` keys, in order.
fn sort_first<K: Ord + Copy>(keys: &mut [K], k: usize) -> &[K] {
    if keys.len() * k > 128 {
        keys.sort_unstable();
        return &keys[..k];
    }
    // Sorting so few would go mostly to mispredicted branches.
    for place in 0..k {
        let mut least = keys[place];
        for key in &mut keys[place + 1..] {
            (least, *key) = std::hint::select_unpredictable(*key < least, (*key, least), (least, *key));
        }
        keys[place] = least;
    }
    &keys[..k]
}
