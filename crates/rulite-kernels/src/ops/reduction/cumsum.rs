//! `CUMSUM`.

use rulite_cpu::internal::Number;
use rulite_graph::options::CumsumOptions;
use rulite_tensor::DType;

use crate::shapes::{around_axis, resolve_axis};
use crate::types::{Integers, require_type, with_type};
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) struct Cumsum(pub(super) CumsumOptions);

impl Operator for Cumsum {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 1)?;
        let input = node.input(0)?;
        require_type("input", input.dtype, &[DType::F32, DType::I32, DType::I64])?;
        require_type("axis", node.input(1)?.dtype, &[DType::I32, DType::I64])?;
        require_type("output", node.output(0)?.dtype, &[input.dtype])?;
        node.set_output_shape(0, &input.shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (input, [axis]) = (node.input(0)?, Integers::of(node.input(1)?)?.exactly("axis")?);
        let (_, len, width) = around_axis(input.shape(), resolve_axis(axis, input.shape().rank())?);
        with_type!(input.dtype(), T in [f32, i32, i64] => {
            let sums = node.output(0)?.into_data::<T>()?.chunks_exact_mut(len * width);
            for (input, sums) in input.data()?.chunks_exact(len * width).zip(sums) {
                match (width, self.0.reverse) {
                    (1, false) => self.along(input.iter().zip(sums)),
                    (1, true) => self.along(input.iter().zip(sums).rev()),
                    (_, false) => self.accumulate(input.chunks_exact(width), sums.chunks_exact_mut(width)),
                    (_, true) => self.accumulate(input.rchunks_exact(width), sums.rchunks_exact_mut(width)),
                }
            }
            Ok(())
        })
    }
}

impl Cumsum {
    /// [`accumulate`](Self::accumulate) for rows of one element, whose sum stays in a register.
    fn along<'a, T: Number>(&self, mut pairs: impl Iterator<Item = (&'a T, &'a mut T)>) {
        let Some((&(mut total), first)) = pairs.next() else { return };
        *first = if self.0.exclusive { T::ZERO } else { total };
        for (&value, sum) in pairs {
            let before = total;
            total = total.plus(value);
            *sum = if self.0.exclusive { before } else { total };
        }
    }

    fn accumulate<'a, T: Number>(
        &self,
        mut rows: impl Iterator<Item = &'a [T]>,
        mut sums: impl Iterator<Item = &'a mut [T]>,
    ) {
        let Some(mut before) = sums.next() else { return };
        match if self.0.exclusive { None } else { rows.next() } {
            Some(first) => before.copy_from_slice(first),
            None => before.fill(T::ZERO),
        }
        for (sums, row) in sums.zip(rows) {
            sums.iter_mut().zip(before.iter().zip(row)).for_each(|(sum, (before, &value))| *sum = before.plus(value));
            before = sums;
        }
    }
}
