//! WHILE: runs a body on its own results for as long as a condition holds of them.

use rulite_graph::Node;
use rulite_graph::options::WhileOptions;
use rulite_tensor::{DType, Tensor, TensorView};

use super::callee::{self, ViewList};
use crate::error::ensure;
use crate::internal::Subgraphs;
use crate::operator::Account;
use crate::ops::boxed;
use crate::{EvalNode, Operator, PrepareNode, Result, shapes};

pub(super) fn new(node: &Node) -> Result<Box<dyn Operator>> {
    let WhileOptions { cond_subgraph_index, body_subgraph_index, .. } = node.options.get();
    boxed(While {
        condition: shapes::size("subgraph index", cond_subgraph_index)?,
        body: shapes::size("subgraph index", body_subgraph_index)?,
        carried: [Vec::new(), Vec::new()],
        account: Account::default(),
        inputs: ViewList::default(),
        arguments: ViewList::default(),
    })
}

struct While {
    condition: usize,
    body: usize,
    /// The body reads one list while its results go to the other, so it may return its inputs in any order. `None`
    /// stands for a value that it passes on unchanged, which is never copied.
    carried: [Vec<Option<Tensor>>; 2],
    /// Holds what `carried` takes.
    account: Account,
    inputs: ViewList,
    arguments: ViewList,
}

impl Operator for While {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let (inputs, results) = (callee::arguments(node, 0)?, callee::output_types(node)?);
        let same_types = inputs.iter().map(|input| input.dtype).eq(results.iter().copied());
        ensure!(same_types, "its outputs must match its inputs in number and type");
        callee::check(node, self.condition, &inputs, &[DType::Bool])?;
        callee::check(node, self.body, &inputs, &results)?;

        let body = node.subgraphs().definition(self.body)?;
        let is_variable = |tensor: usize| body.tensors[tensor].is_variable;
        let changes =
            body.inputs.iter().zip(&body.outputs).map(|(&input, &output)| input != output || is_variable(input));
        let slots = inputs
            .iter()
            .zip(changes)
            .map(|(input, changes)| changes.then(|| Tensor::empty(input.dtype, input.quantization.clone())));
        let slots = Vec::from_iter(slots);
        (self.carried, self.account) = ([slots.clone(), slots], node.subgraphs().account());

        node.subgraphs().prepare(self.condition, &inputs)?;
        let next_shapes = node.subgraphs().prepare(self.body, &inputs)?;
        // One shape that changes may change any other in a later round.
        let steady = inputs.iter().zip(&next_shapes).all(|(input, next)| next.as_ref() == Some(&input.shape));
        let fixed = inputs.iter().zip(&self.carried[0]);
        let shapes = fixed.map(|(input, slot)| (steady || slot.is_none()).then(|| input.shape.clone()));
        callee::set_output_shapes(node, shapes.collect())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let inputs = self.inputs.take_inputs(node, 0)?;
        let [mut current, mut next] = self.carried.each_mut();
        let mut has_run = false;
        loop {
            let mut values = self.arguments.take();
            values.extend(inputs.iter().zip(current.iter()).map(|(&input, carried)| match carried {
                Some(carried) if has_run => carried.view(),
                _ => input,
            }));
            if !holds(node.subgraphs(), self.condition, &values)? {
                values.iter().enumerate().try_for_each(|(index, &value)| node.assign_output(index, value))?;
                self.arguments.put_back(values);
                self.inputs.put_back(inputs);
                return Ok(());
            }
            node.subgraphs().call(self.body, &values, &mut |index, value| match next.get_mut(index) {
                Some(Some(slot)) => self.account.assign(slot, value),
                _ => Ok(()),
            })?;
            self.arguments.put_back(values);
            (current, next, has_run) = (next, current, true);
        }
    }
}

fn holds(subgraphs: &mut dyn Subgraphs, condition: usize, values: &[TensorView<'_>]) -> Result<bool> {
    let mut holds = false;
    subgraphs.call(condition, values, &mut |_, result| callee::truth(result).map(|truth| holds = truth))?;
    Ok(holds)
}
