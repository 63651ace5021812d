use rulite_graph::Node;
use rulite_graph::options::BatchMatMulOptions;

use super::prepared;
use crate::linear::{MatMul, Tensors};
use crate::ops::boxed;
use crate::{EvalNode, MatMulParams, Operator, PrepareNode, Result};

struct BatchMatMul {
    params: MatMulParams,
    plan: Option<MatMul>,
}

pub(super) fn batch_matmul(node: &Node) -> Result<Box<dyn Operator>> {
    let BatchMatMulOptions { adj_x, adj_y, asymmetric_quantize_inputs: asymmetric_inputs, .. } = node.options.get();
    boxed(BatchMatMul {
        params: MatMulParams { transposed: [adj_x, adj_y], asymmetric_inputs, ..Default::default() },
        plan: None,
    })
}

impl Operator for BatchMatMul {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 1)?;
        node.set_output_shape(0, self.params.output_shape(&node.input(0)?.shape, &node.input(1)?.shape)?)
    }

    fn commit(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let (input, filter, output) = (node.input(0)?, node.input(1)?, node.output(0)?);
        let tensors = Tensors { input, filter, constant: node.weights(1), bias: None, output };
        let plan = self.plan.insert(MatMul::new(node.cpu(), &self.params.arithmetic(node.arithmetic()), tensors)?);
        node.reserve_scratch::<u8>(plan.scratch_bytes(node.cpu()));
        node.declare_multiply_adds(plan.multiply_adds());
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (left, right) = (node.input(0)?.bytes(), node.weights(1)?);
        prepared(&self.plan)?.run(node.cpu(), left, right, node.output(0)?.into_bytes(), node.scratch())
    }
}
