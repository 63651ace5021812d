use rulite_cpu::{Arithmetic, Cpu};
use rulite_graph::internal::Evaluate;
use rulite_graph::{Node, TensorDef};
use rulite_tensor::Tensor;

use super::subgraphs::Inert;
use super::{Known, NodePlan, PrepareInput, PrepareNode, Standalone};
use crate::Registry;

/// Runs nodes for graph rewrites, with the kernels that would otherwise run them later.
pub struct Evaluator<'a> {
    registry: &'a Registry,
    cpu: &'a Cpu,
    arithmetic: Arithmetic,
}

impl<'a> Evaluator<'a> {
    /// Takes what the rewritten graph will run with.
    pub fn new(registry: &'a Registry, cpu: &'a Cpu, arithmetic: Arithmetic) -> Self {
        Self { registry, cpu, arithmetic }
    }
}

impl Evaluate for Evaluator<'_> {
    fn is_own(&self, node: &Node) -> bool {
        self.registry.is_own(node)
    }

    fn is_exact(&self) -> bool {
        self.arithmetic == Arithmetic::Exact
    }

    fn accepts(&self, node: &Node, tensors: &[TensorDef]) -> bool {
        let describe =
            |&index: &Option<usize>| Some(PrepareInput { info: &tensors[index?].info, known: Known::Nothing });
        let inputs = Vec::from_iter(node.inputs.iter().map(describe));
        let outputs = Vec::from_iter(node.outputs.iter().map(|&output| &tensors[output]));
        let (subgraphs, plan) = (&mut Inert::default(), &mut NodePlan::default());
        let mut prepared = PrepareNode::new(&inputs, &outputs, &[], self.cpu, self.arithmetic, subgraphs, plan);
        self.registry.instantiate(node).is_ok_and(|mut operator| prepared.prepare(&mut *operator).is_ok())
    }

    fn evaluate(&self, node: &Node, tensors: &[TensorDef], byte_limit: usize) -> Option<Vec<Tensor>> {
        let operator = self.registry.instantiate(node).ok()?;
        let mut standalone = Standalone::boxed(operator).cpu(self.cpu.clone()).arithmetic(self.arithmetic);
        for input in &node.inputs {
            standalone = match input.map(|input| &tensors[input]) {
                Some(input) => standalone.shared_constant(input.info.clone(), input.constant.as_ref()?.fetch().ok()?),
                None => standalone.omitted(),
            };
        }
        let info = |&tensor: &usize| tensors[tensor].info.clone();
        standalone = node.outputs.iter().map(info).fold(standalone, Standalone::output);
        standalone = node.intermediates.iter().map(info).fold(standalone, Standalone::intermediate);

        let subgraphs = &mut Inert::default();
        let plan = standalone.prepare(subgraphs).ok()?;
        let mut left = byte_limit;
        for (declared, output) in node.outputs.iter().map(info).zip(&plan.outputs) {
            left = left.checked_sub(declared.with_shape(output.shape.as_ref()?).byte_len().ok()??)?;
        }
        standalone.eval(&plan, subgraphs).ok()
    }
}
