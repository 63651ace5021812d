//! Functions that compute each element from the elements at the same place, after broadcasting as NumPy does.
//!
//! Quantized tensors are taken as the real numbers that they stand for, wherever LiteRT takes them so.
//!
//! ```
//! use rulite_kernels::elementwise::{self, BinaryFunction};
//! use rulite_kernels::tensor::{DType, Tensor, TensorInfo};
//! use rulite_kernels::{Arithmetic, Cpu};
//!
//! let pixels = Tensor::from_slice([2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
//! let gains = Tensor::from_slice([2], &[10.0f32, 100.0])?;
//! let mut result = Tensor::zeroed(TensorInfo::new(DType::F32, [2, 2]))?;
//! let inputs = [pixels.view(), gains.view()];
//! elementwise::binary(&Cpu::default(), Arithmetic::Fast, BinaryFunction::Mul, inputs, result.view_mut())?;
//! assert_eq!(result.data::<f32>()?, [10.0, 200.0, 30.0, 400.0]);
//! # Ok::<(), rulite_kernels::Error>(())
//! ```

mod binary;
mod broadcast;
mod cast;
mod compare;
mod kernel;
mod plan;
mod quantize;
mod quantized_binary;
mod quantized_unary;
mod select;
#[cfg(test)]
mod tests;
mod unary;

use rulite_cpu::{Arithmetic, Cpu};
use rulite_tensor::{TensorView, TensorViewMut};

pub(crate) use binary::Scaling;
pub use binary::{Binary, BinaryFunction};
pub(crate) use broadcast::Broadcast;
pub use compare::Comparison;
pub(crate) use plan::Plan;
pub(crate) use quantized_binary::quantized_types;
pub use rulite_cpu::Activation;
pub(crate) use select::plan_select;
pub use unary::Unary;

use crate::Result;

/// Applies a function to each element. The output must have the input's shape.
pub fn unary(
    cpu: &Cpu,
    arithmetic: Arithmetic,
    function: &Unary,
    input: TensorView<'_>,
    output: TensorViewMut<'_>,
) -> Result<()> {
    function.plan(input.info(), output.info(), arithmetic)?.run_on(cpu, [input], output)
}

/// Applies a function to each pair of elements. The output must have the shape that the inputs broadcast to.
pub fn binary(
    cpu: &Cpu,
    arithmetic: Arithmetic,
    function: impl Into<Binary>,
    inputs: [TensorView<'_>; 2],
    output: TensorViewMut<'_>,
) -> Result<()> {
    function.into().plan(inputs.map(|input| input.info()), output.info(), arithmetic)?.run_on(cpu, inputs, output)
}

/// Takes elements from the first of `choices` where the condition is true, and from the second elsewhere.
pub fn select(
    cpu: &Cpu,
    condition: TensorView<'_>,
    choices: [TensorView<'_>; 2],
    output: TensorViewMut<'_>,
) -> Result<()> {
    let inputs = [condition, choices[0], choices[1]];
    plan_select(inputs.map(|input| input.info()), output.info())?.run_on(cpu, inputs, output)
}
