//! ADD_N: the sum of any number of tensors of one shape.

use rulite_tensor::{DType, Element};

use crate::error::ensure;
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) struct AddN;

impl Operator for AddN {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=usize::MAX, 1)?;
        let (shape, dtype) = (&node.input(0)?.shape, node.output(0)?.dtype);
        require_type("output", dtype, &[DType::F32, DType::I32])?;
        for index in 0..node.input_count() {
            let input = node.input(index)?;
            require_type("input", input.dtype, &[dtype])?;
            ensure!(input.shape == *shape, "input {index} has shape {:?}, but input 0 has {shape:?}", input.shape);
        }
        node.set_output_shape(0, shape.clone())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        match node.input_info(0)?.dtype {
            DType::F32 => sum(node, |a: f32, b| a + b),
            _ => sum(node, i32::wrapping_add),
        }
    }
}

fn sum<T: Element>(node: &mut EvalNode<'_>, add: impl Fn(T, T) -> T) -> Result<()> {
    let sums = node.output(0)?.into_data()?;
    sums.copy_from_slice(node.input(0)?.data()?);
    for index in 1..node.input_count() {
        sums.iter_mut().zip(node.input(index)?.data()?).for_each(|(sum, &x)| *sum = add(*sum, x));
    }
    Ok(())
}
