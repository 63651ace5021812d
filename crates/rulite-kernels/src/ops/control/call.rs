//! STABLEHLO_COMPOSITE and CALL_ONCE: calls of one fixed subgraph.

use rulite_graph::Node;
use rulite_graph::options::{CallOnceOptions, StableHLOCompositeOptions};

use super::callee::{self, Call};
use crate::ops::boxed;
use crate::{EvalNode, Operator, PrepareNode, Result, shapes};

pub(super) fn composite(node: &Node) -> Result<Box<dyn Operator>> {
    let index = node.options.get::<StableHLOCompositeOptions>().decomposition_subgraph_index;
    boxed(Composite { decomposition: shapes::size("subgraph index", index)?, call: Call::from_input(0) })
}

pub(super) fn once(node: &Node) -> Result<Box<dyn Operator>> {
    let index = node.options.get::<CallOnceOptions>().init_subgraph_index;
    boxed(CallOnce { initializer: shapes::size("subgraph index", index)? })
}

/// A named operation, run as the subgraph that spells it out.
struct Composite {
    decomposition: usize,
    call: Call,
}

impl Operator for Composite {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let arguments = self.call.check(node, &[self.decomposition])?;
        let shapes = node.subgraphs().prepare(self.decomposition, &arguments, &self.call.updates)?;
        self.call.settle(node, shapes)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        self.call.forward(node, self.decomposition)
    }
}

/// Runs the subgraph that gives resources their first values, unless any node of any signature has done so.
struct CallOnce {
    initializer: usize,
}

impl Operator for CallOnce {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(0..=0, 0)?;
        callee::check(node, self.initializer, &[], &[])
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        if !node.resources().is_initialized(self.initializer) {
            node.forward_to(self.initializer, &mut [], &[])?;
            node.resources().mark_initialized(self.initializer);
            node.subgraphs().release(self.initializer);
        }
        Ok(())
    }
}
