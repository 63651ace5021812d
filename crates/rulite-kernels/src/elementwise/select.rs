//! The choice between two elements.

use bytemuck::Pod;
use rulite_tensor::{Bool, DType, TensorInfo};

use super::Plan;
use super::kernel::{Cost, Kernel, elements_mut};
use crate::Result;
use crate::error::unsupported;
use crate::types::require_type;

/// The inputs are the condition, the values for true and those for false. Quantized values are copied as they are.
pub(crate) fn plan_select(inputs: [&TensorInfo; 3], output: &TensorInfo) -> Result<Plan<3>> {
    let dtype = inputs[1].dtype;
    require_type("condition", inputs[0].dtype, &[DType::Bool])?;
    require_type("second choice", inputs[2].dtype, &[dtype])?;
    require_type("output", output.dtype, &[dtype])?;
    let kernel = match (dtype.size(), dtype.alignment()) {
        (Some(1), _) => kernel::<u8>(),
        (Some(2), _) => kernel::<u16>(),
        (Some(4), _) => kernel::<u32>(),
        (Some(8), 8) => kernel::<u64>(),
        (Some(8), _) => kernel::<[u32; 2]>(),
        _ => return Err(unsupported!("the element type {dtype}")),
    };
    Plan::new(kernel, inputs, dtype)
}

fn kernel<T: Pod>() -> Kernel<3> {
    Kernel::new(Cost::Light, |run| {
        let inputs = run.input::<Bool>(0).iter().zip(run.input::<T>(1).iter().zip(run.input(2)));
        run.isa.vectorize(
            #[inline(always)]
            || {
                for ((condition, (&a, &b)), y) in inputs.zip(elements_mut(run.output)) {
                    *y = std::hint::select_unpredictable(condition.get(), a, b);
                }
            },
        );
    })
}
