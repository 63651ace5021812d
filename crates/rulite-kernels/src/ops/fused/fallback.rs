//! A rewrite must hold for every shape, but a fused kernel is written for the usual ones. For the rest, the nodes that it
//! replaced run one by one. That is rare enough for this to be simple rather than fast: it allocates as it goes.

use std::sync::Arc;

use rulite_graph::TensorDef;
use rulite_graph::internal::Subgraph;
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Tensor, TensorView};

use crate::error::invalid;
use crate::operator::{EvalInput, EvalOutput, Known, NodePlan, PrepareInput};
use crate::{Error, EvalNode, Operator, PrepareNode, Registry, Result};

/// The fused operator must refuse a shape before it declares anything.
pub(super) struct WithFallback {
    fused: Box<dyn Operator>,
    unfused: Arc<Subgraph>,
    /// Present while the shapes are such that `fused` refuses them.
    steps: Option<Steps>,
}

impl WithFallback {
    pub(super) fn new(fused: Box<dyn Operator>, unfused: Arc<Subgraph>) -> Self {
        Self { fused, unfused, steps: None }
    }
}

impl Operator for WithFallback {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        self.steps = match self.fused.prepare(node) {
            Err(Error::Unsupported(_)) => Some(Steps::prepare(&self.unfused, node)?),
            prepared => prepared.map(|()| None)?,
        };
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        match &mut self.steps {
            Some(steps) => steps.eval(&self.unfused, node),
            None => self.fused.eval(node),
        }
    }
}

struct Steps {
    operators: Vec<Box<dyn Operator>>,
    /// The subgraph's, in their present shapes.
    tensors: Vec<TensorDef>,
    scratch: Buffer,
}

impl Steps {
    fn prepare(graph: &Subgraph, outer: &mut PrepareNode<'_>) -> Result<Self> {
        let (mut operators, mut tensors, mut scratch_bytes) = (Vec::new(), graph.tensors.clone(), 0);
        let given = (0..outer.input_count()).filter_map(|index| outer.optional_input(index));
        graph.inputs.iter().zip(given).for_each(|(&input, info)| tensors[input].info = info.clone());
        for node in &graph.nodes {
            let describe = |&index: &Option<usize>| {
                let TensorDef { info, constant, .. } = &tensors[index?];
                Some(PrepareInput { info, known: constant.as_ref().map_or(Known::Nothing, Known::Constant) })
            };
            let inputs = Vec::from_iter(node.inputs.iter().map(describe));
            let outputs = Vec::from_iter(node.outputs.iter().map(|&output| &tensors[output]));
            let (cpu, arithmetic, mut plan) = (outer.cpu(), outer.arithmetic(), NodePlan::default());
            let mut inner = PrepareNode::new(&inputs, &outputs, &[], cpu, arithmetic, outer.subgraphs(), &mut plan);
            let mut operator = Registry::builtin().instantiate(node)?;
            operator.prepare(&mut inner)?;
            for (&output, plan) in node.outputs.iter().zip(plan.outputs) {
                tensors[output].info.shape = plan.shape.ok_or_else(|| invalid!("{} gave no shape", node.op))?;
            }
            scratch_bytes = plan.scratch_bytes.max(scratch_bytes);
            operators.push(operator);
        }
        for (index, &output) in graph.outputs.iter().enumerate() {
            outer.set_output_shape(index, &tensors[output].info.shape)?;
        }
        Ok(Self { operators, tensors, scratch: Buffer::zeroed(scratch_bytes)? })
    }

    fn eval(&mut self, graph: &Subgraph, outer: &mut EvalNode<'_>) -> Result<()> {
        let given = (0..outer.input_count()).filter_map(|index| outer.optional_input(index).transpose());
        let mut known: Vec<Option<TensorView<'_>>> = self.tensors.iter().map(TensorDef::view).collect();
        for (&input, view) in graph.inputs.iter().zip(given) {
            known[input] = Some(view?);
        }
        let mut computed: Vec<Option<Tensor>> = vec![None; known.len()];
        for (node, operator) in graph.nodes.iter().zip(&mut self.operators) {
            let results = node.outputs.iter().map(|&output| Tensor::zeroed(self.tensors[output].info.clone()));
            let mut results = results.collect::<Result<Vec<_>, _>>()?;
            if results.iter().any(|result| result.shape().elements() > 0) {
                let view = |index: usize| known[index].or_else(|| computed[index].as_ref().map(Tensor::view));
                let inputs = node.inputs.iter().map(|input| input.and_then(view));
                let inputs = inputs.map(|view| view.map_or(EvalInput::Omitted, EvalInput::Shared)).collect();
                let outputs = results.iter_mut().map(|result| EvalOutput::Planned(result.view_mut())).collect();
                operator.eval(&mut EvalNode::new(
                    inputs,
                    outputs,
                    &mut self.scratch,
                    outer.cpu(),
                    outer.subgraphs(),
                ))?;
            }
            node.outputs.iter().zip(results).for_each(|(&output, result)| computed[output] = Some(result));
        }
        for (index, result) in graph.outputs.iter().filter_map(|&output| computed[output].as_ref()).enumerate() {
            outer.output(index)?.into_bytes().copy_from_slice(result.view().bytes());
        }
        Ok(())
    }
}
