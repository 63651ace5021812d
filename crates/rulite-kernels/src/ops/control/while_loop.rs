//! WHILE: runs a body on its own results for as long as a condition holds of them.
//!
//! The carried values lie in the node's outputs from the start, and each round updates them there.

use rulite_graph::Node;
use rulite_graph::options::WhileOptions;
use rulite_tensor::internal::capacity;
use rulite_tensor::{DType, Shape, TensorInfo};

use super::callee::{self, Call};
use crate::error::ensure;
use crate::operator::{Account, Argument, Subgraphs, Update};
use crate::ops::boxed;
use crate::{EvalNode, Operator, PrepareNode, Result, shapes};

pub(super) fn new(node: &Node) -> Result<Box<dyn Operator>> {
    let WhileOptions { cond_subgraph_index, body_subgraph_index, .. } = node.options.get();
    boxed(While {
        condition: shapes::size("subgraph index", cond_subgraph_index)?,
        body: shapes::size("subgraph index", body_subgraph_index)?,
        call: Call::from_input(0),
        account: Account::default(),
    })
}

struct While {
    condition: usize,
    body: usize,
    call: Call,
    /// Holds what the outputs grow by, until the loop ends and their owner sees it.
    account: Account,
}

impl While {
    #[inline(never)]
    fn check<'a>(&mut self, node: &mut PrepareNode<'a>) -> Result<Vec<&'a TensorInfo>> {
        let (inputs, results) = (callee::arguments(node, 0)?, callee::output_types(node)?);
        let same_types = inputs.iter().map(|input| input.dtype).eq(results.iter().copied());
        ensure!(same_types, "its outputs must match its inputs in number and type");
        callee::check(node, self.condition, &inputs, &[DType::Bool])?;
        callee::check(node, self.body, &inputs, &results)?;
        self.call.updates = (0..inputs.len()).map(|position| Update { argument: position, result: position }).collect();
        self.account = node.subgraphs().account();
        Ok(inputs)
    }

    #[inline(never)]
    fn settle(&mut self, node: &mut PrepareNode<'_>, inputs: &[&TensorInfo], next: &[Option<Shape>]) -> Result<()> {
        // One shape that changes may change any other in a later round.
        let steady = inputs.iter().zip(next).all(|(input, next)| next.as_ref() == Some(&input.shape));
        let body = node.subgraphs().definition(self.body)?;
        let stays =
            body.inputs.iter().zip(&body.outputs).map(|(&old, &new)| old == new && !body.tensors[old].is_variable);
        let shapes = inputs.iter().zip(stays).map(|(input, stays)| (steady || stays).then(|| input.shape.clone()));
        let shapes = shapes.collect();
        self.call.settle(node, shapes)
    }

    #[inline]
    fn repeat(&mut self, subgraphs: &mut dyn Subgraphs, values: &mut [Argument<'_>]) -> Result<()> {
        let at_first = growing_bytes(values);
        loop {
            let mut holds = false;
            subgraphs.call(self.condition, values, &[], &mut |_, it| callee::truth(it).map(|truth| holds = truth))?;
            if !holds {
                return Ok(());
            }
            subgraphs.call(self.body, values, &self.call.updates, &mut |_, _| Ok(()))?;
            self.account.hold(growing_bytes(values).saturating_sub(at_first));
            self.account.admit(0)?;
        }
    }
}

impl Operator for While {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let inputs = self.check(node)?;
        node.subgraphs().prepare(self.condition, &inputs, &[])?;
        let next_shapes = node.subgraphs().prepare(self.body, &inputs, &self.call.updates)?;
        self.settle(node, &inputs, &next_shapes)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let mut values = self.call.arguments(node)?;
        let result = self.repeat(node.subgraphs(), &mut values);
        self.account.hold(0);
        self.call.put_back(values);
        result
    }
}

fn growing_bytes(values: &[Argument<'_>]) -> usize {
    values.iter().map(|value| if let Argument::Growing(tensor) = value { capacity(tensor) } else { 0 }).sum()
}
