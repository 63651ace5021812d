//! IF and STABLEHLO_CASE: input 0 chooses a subgraph, which runs on the other inputs.

use rulite_graph::Node;
use rulite_tensor::{DType, Shape};

use super::callee::{self, Call};
use crate::error::ensure;
use crate::ops::boxed;
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) fn if_else(node: &Node) -> Result<Box<dyn Operator>> {
    Branch::boxed(node, DType::Bool)
}

pub(super) fn case(node: &Node) -> Result<Box<dyn Operator>> {
    Branch::boxed(node, DType::I32)
}

struct Branch {
    selector: DType,
    /// Never empty.
    branches: Vec<usize>,
    call: Call,
}

impl Branch {
    fn boxed(node: &Node, selector: DType) -> Result<Box<dyn Operator>> {
        let branches = callee::callees(node)?;
        ensure!(!branches.is_empty(), "it has no branches, but needs at least one");
        boxed(Self { selector, branches, call: Call::from_input(1) })
    }

    #[inline(never)]
    fn check_selector(&self, node: &PrepareNode<'_>) -> Result<()> {
        let selector = node.input(0)?;
        require_type("condition", selector.dtype, &[self.selector])?;
        ensure!(
            selector.shape.elements() == 1,
            "the condition has shape {}, but must have one element",
            selector.shape
        );
        Ok(())
    }

    /// Fixes the shapes on which the branches agree.
    #[inline(never)]
    fn settle(&mut self, node: &mut PrepareNode<'_>, mut outcomes: Vec<Result<Vec<Option<Shape>>>>) -> Result<()> {
        // The condition may be there to keep a branch from shapes that it cannot take, so one that prepares is enough.
        let mut shapes = outcomes.swap_remove(outcomes.iter().position(Result::is_ok).unwrap_or(0))?;
        for others in outcomes.into_iter().map(Result::unwrap_or_default) {
            for (index, shape) in shapes.iter_mut().enumerate() {
                if others.get(index) != Some(shape) {
                    *shape = None;
                }
            }
        }
        self.call.settle(node, shapes)
    }

    #[inline(never)]
    fn choose(&self, node: &mut EvalNode<'_>) -> Result<usize> {
        let selector = node.input(0)?;
        let chosen = match self.selector {
            DType::Bool => Some(usize::from(!callee::truth(selector)?)),
            _ => selector.data::<i32>()?.first().and_then(|&index| index.try_into().ok()),
        };
        // An index out of range chooses the last branch.
        let last = self.branches.len() - 1;
        Ok(self.branches[chosen.unwrap_or(last).min(last)])
    }
}

impl Operator for Branch {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        self.check_selector(node)?;
        let arguments = self.call.check(node, &self.branches)?;
        let mut outcomes = Vec::new();
        for &branch in &self.branches {
            outcomes.push(node.subgraphs().prepare(branch, &arguments, &self.call.updates));
        }
        self.settle(node, outcomes)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let branch = self.choose(node)?;
        self.call.forward(node, branch)
    }
}
