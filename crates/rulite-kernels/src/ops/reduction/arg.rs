//! `ARG_MAX` and `ARG_MIN`.

use rulite_cpu::internal::{Along, Extreme};
use rulite_cpu::{Cpu, Scratch};
use rulite_graph::Node;
use rulite_graph::options::{ArgMaxOptions, ArgMinOptions};
use rulite_tensor::{DType, Element, Shape};

use super::unary;
use crate::error::ensure;
use crate::prepared::Prepared;
use crate::shapes::{around_axis, resolve_axis};
use crate::types::{Integers, require_type, with_type};
use crate::{Operator, Result};

pub(super) fn operator(node: &Node, extreme: Extreme) -> Result<Box<dyn Operator>> {
    let index_type = rulite_graph::internal::dtype(match extreme {
        Extreme::Greatest => node.options.get::<ArgMaxOptions>().output_type,
        Extreme::Least => node.options.get::<ArgMinOptions>().output_type,
    });
    require_type("option `output_type`", index_type, &[DType::I32, DType::I64])?;
    unary(2, move |node| {
        let input = node.input(0)?;
        require_type("output", node.output(0)?.dtype, &[index_type])?;
        let [axis] = Integers::of(node.value(1)?)?.exactly("axis")?;
        let axis = resolve_axis(axis, input.shape.rank())?;
        let (_, len, stride) = around_axis(&input.shape, axis);
        ensure!(len > 0, "the input has shape {}, so there is no element to choose along axis {axis}", input.shape);
        let shape = input.shape[..axis].iter().chain(&input.shape[axis + 1..]).copied().collect();
        with_type!(if input.dtype == DType::Bool { DType::U8 } else { input.dtype }, T in [f32, i8, u8, i32] => {
            Ok(finding(shape, index_type, move |cpu, input: &[T], indices| {
                extreme.find(cpu, Along { len, stride }, input, indices);
            }))
        })
    })
}

fn finding<T: Element>(
    shape: Shape,
    index_type: DType,
    find: impl Fn(&Cpu, &[T], &mut [i32]) + Send + 'static,
) -> Prepared {
    if index_type == DType::I32 {
        return Prepared::new(shape, 0, move |cpu, input, indices, _| {
            find(cpu, input, indices);
            Ok(())
        });
    }
    let scratch_len = Scratch::bytes_for::<i32>(shape.elements());
    Prepared::new(shape, scratch_len, move |cpu, input, indices: &mut [i64], mut scratch| {
        let narrow = scratch.take(indices.len())?;
        find(cpu, input, narrow);
        indices.iter_mut().zip(narrow).for_each(|(index, narrow)| *index = (*narrow).into());
        Ok(())
    })
}
