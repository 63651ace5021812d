//! NumericVerify, which the quantization debugger inserts: the error of a quantized tensor against its float original.

use rulite_graph::Node;
use rulite_tensor::DType;

use crate::elementwise::{Plan, Unary};
use crate::error::{ensure, invalid};
use crate::types::require_type;
use crate::{EvalNode, FlexBuffer, Operator, PrepareNode, Result};

pub(super) struct NumericVerify {
    /// The error, in steps of the quantized tensor, above which the run fails.
    tolerance: Option<f32>,
    dequantize: Option<Plan<1>>,
}

impl NumericVerify {
    pub(super) fn new(node: &Node) -> Result<Self> {
        let options = FlexBuffer::parse(node.options.custom())?;
        let fails = options.get("log_if_failed").and_then(|flag| flag.as_bool()).unwrap_or(false);
        // LiteRT takes a tolerance below a tenth of a step as a request for the errors alone.
        let tolerance =
            options.get("tolerance").and_then(|steps| steps.as_f64()).filter(|&steps| fails && steps >= 0.1);
        Ok(Self { tolerance: tolerance.map(|steps| steps as f32), dequantize: None })
    }
}

impl Operator for NumericVerify {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 1)?;
        let (input, original) = (node.input(0)?, node.input(1)?);
        require_type("original", original.dtype, &[DType::F32])?;
        let (given, needed) = (original.shape.elements(), input.shape.elements());
        ensure!(given == needed, "the original has {given} elements, but the quantized tensor has {needed}");
        self.dequantize = Some(Unary::Dequantize.plan(input, node.output(0)?, node.arithmetic())?);
        node.set_output_shape(0, input.shape.clone())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let dequantize =
            self.dequantize.as_ref().ok_or_else(|| invalid!("the operator must be prepared before it runs"))?;
        let (input, errors) = (node.input(0)?, node.output(0)?.into_data::<f32>()?);
        dequantize.run(node.cpu(), [Some(input.bytes())], bytemuck::cast_slice_mut(errors))?;
        let step = input.quantization().affine().map_or(0.0, |affine| affine.scale);
        let limit = self.tolerance.map_or(f32::INFINITY, |steps| steps * step);
        for (position, (error, original)) in errors.iter_mut().zip(node.input(1)?.data::<f32>()?).enumerate() {
            *error -= original;
            if error.abs() > limit {
                return Err(invalid!(
                    "element {position} is off by {error} from {original}, but may be off by {limit}"
                ));
            }
        }
        Ok(())
    }
}
