//! `MEAN`, `SUM` and the `REDUCE_` operators.

use rulite_cpu::internal::{Combine, Max, Min, Number, Product, Reduction, Sum, convert_floats};
use rulite_cpu::{Cpu, InOut, Isa};
use rulite_graph::Node;
use rulite_graph::options::ReducerOptions;
use rulite_tensor::{DType, Element, Shape, TensorInfo, f16};

use super::{quantized, unary};
use crate::error::unsupported;
use crate::prepared::Prepared;
use crate::shapes::resolve_axis;
use crate::types::{Integers, require_type, with_type};
use crate::{Operator, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reducer {
    Mean,
    Sum,
    Product,
    Max,
    Min,
    Any,
    All,
}

pub(super) fn operator(node: &Node, reducer: Reducer) -> Result<Box<dyn Operator>> {
    let ReducerOptions { keep_dims, .. } = node.options.get();
    unary(2, move |node| {
        let (input, output) = (node.input(0)?, node.output(0)?);
        require_type("output", output.dtype, &[input.dtype])?;
        let (axes, rank) = (Integers::of(node.value(1)?)?, input.shape.rank());
        let mut combined = vec![false; rank];
        // A scalar is its own total, whatever the axes.
        for axis in axes.iter().filter(|_| rank > 0) {
            combined[resolve_axis(axis, rank)?] = true;
        }
        let axes = input.shape.iter().copied().zip(combined);
        let shape =
            axes.clone().filter_map(|(len, combined)| if combined { keep_dims.then_some(1) } else { Some(len) });
        Totals { cpu: node.cpu(), input, output, shape: shape.collect(), reduction: Reduction::new(axes) }.by(reducer)
    })
}

/// A reduction whose axes are settled.
pub(super) struct Totals<'a> {
    cpu: &'a Cpu,
    pub(super) input: &'a TensorInfo,
    pub(super) output: &'a TensorInfo,
    pub(super) shape: Shape,
    pub(super) reduction: Reduction,
}

impl Totals<'_> {
    fn by(self, reducer: Reducer) -> Result<Prepared> {
        let (input, terms) = (self.input, self.reduction.terms());
        let is_narrow = matches!(input.dtype, DType::I8 | DType::U8 | DType::I16);
        match (reducer, input.dtype) {
            (Reducer::Any | Reducer::Max | Reducer::Sum, DType::Bool) => Ok(self.of::<Max, u8, u8>(0, |x| x.min(1))),
            (Reducer::All | Reducer::Min | Reducer::Product, DType::Bool) => {
                Ok(self.of::<Min, u8, u8>(1, |x| x.min(1)))
            }
            (Reducer::Any | Reducer::All, other) => Err(unsupported!("a logical reduction of {other}")),
            (_, DType::F32) => {
                Ok(self.of_floats::<f32>(reducer, |x| x, |_, totals, output| output.copy_from_slice(totals)))
            }
            (_, DType::F16) => Ok(self.of_floats(reducer, f16::from_f32, convert_floats)),
            // As in pooling, the integer is passed on whatever the output's scale.
            (Reducer::Max | Reducer::Min, dtype) => {
                with_type!(dtype, T in [i8, u8, i16, i32, i64] => Ok(match reducer {
                    Reducer::Max => self.of::<Max, T, T>(T::MIN, |max| max),
                    _ => self.of::<Min, T, T>(T::MAX, |min| min),
                }))
            }
            (Reducer::Product, dtype) if is_narrow && !input.quantization.is_none() => {
                with_type!(dtype, T in [i8, u8, i16] => quantized::product::<T>(self))
            }
            (Reducer::Product, dtype) => {
                with_type!(dtype, T in [i8, u8, i16, i32, i64] => Ok(self.of::<Product, T, T>(1, |product| product)))
            }
            (_, dtype) if is_narrow => {
                with_type!(dtype, T in [i8, u8, i16] => quantized::sum::<T>(self, reducer == Reducer::Mean))
            }
            (Reducer::Sum, DType::I32) => Ok(self.of::<Sum, i32, i32>(0, |sum| sum)),
            (_, dtype) => {
                let divisor = if reducer == Reducer::Mean { terms as i64 } else { 1 };
                with_type!(dtype, T in [i32, i64] => Ok(self.of::<Sum, T, i64>(0, move |sum| (sum / divisor) as T)))
            }
        }
    }

    /// `one` and `all` convert totals to the output's type.
    fn of_floats<T: Element>(self, reducer: Reducer, one: fn(f32) -> T, all: fn(Isa, &[f32], &mut [T])) -> Prepared
    where
        f32: From<T>,
    {
        let divisor = if reducer == Reducer::Mean { self.reduction.terms() as f32 } else { 1.0 };
        let finish = move |isa: Isa, totals: &mut [f32], output: &mut [T]| {
            if divisor != 1.0 {
                isa.vectorize(
                    #[inline(always)]
                    || InOut::InPlace(totals).map(|sum| sum / divisor),
                );
            }
            all(isa, totals, output);
        };
        match reducer {
            Reducer::Max => self.finished_by::<Max, T, f32>(one(f32::MIN), finish),
            Reducer::Min => self.finished_by::<Min, T, f32>(one(f32::MAX), finish),
            Reducer::Product => self.finished_by::<Product, T, f32>(one(1.0), finish),
            _ => self.finished_by::<Sum, T, f32>(one(0.0 / divisor), finish),
        }
    }

    /// Combines elements into totals of type `U` and finishes each. With no elements to combine, the result is `empty`.
    pub(super) fn of<C: Combine, T: Number, U: Number + From<T>>(
        self,
        empty: T,
        finish: impl Fn(U) -> T + Send + 'static,
    ) -> Prepared {
        self.finished_by::<C, T, U>(empty, move |_, totals, output| {
            output.iter_mut().zip(totals).for_each(|(result, total)| *result = finish(*total));
        })
    }

    /// [`of`](Self::of), with all the totals finished at once.
    pub(super) fn finished_by<C: Combine, T: Element, U: Number + From<T>>(
        self,
        empty: T,
        finish: impl Fn(Isa, &mut [U], &mut [T]) + Send + 'static,
    ) -> Prepared {
        let Self { cpu, shape, reduction, .. } = self;
        Prepared::new(shape, reduction.scratch_len::<U>(cpu), move |cpu, input: &[T], output, mut scratch| {
            if input.is_empty() {
                output.fill(empty);
            } else {
                finish(cpu.isa(), reduction.run::<C, T, U>(cpu, input, &mut scratch)?, output);
            }
            Ok(())
        })
    }
}
