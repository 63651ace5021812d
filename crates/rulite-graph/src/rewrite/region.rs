//! The nodes that one fused node is to replace.

use std::collections::BTreeSet;

use super::{Editor, NodeId, TensorId};
use crate::fused::Fused;
use crate::{Node, Subgraph};

/// Bounds the work for each attempt, and so keeps every pass linear.
pub(super) const MOST_NODES: usize = 32;

/// Pure nodes that compute one last node's outputs from some inputs and from constants, and serve nothing else.
pub(super) struct Region {
    nodes: BTreeSet<NodeId>,
    inputs: Vec<TensorId>,
}

impl Region {
    /// The nodes from `inputs` up to and including `last`, if they make a region.
    pub(super) fn between(editor: &Editor<'_>, inputs: &[TensorId], last: NodeId) -> Option<Self> {
        let (mut nodes, mut pending) = (BTreeSet::from([last]), vec![last]);
        while let Some(id) = pending.pop() {
            for tensor in editor.node(id)?.operands() {
                if !inputs.contains(&tensor) && !editor.is_constant(tensor) {
                    let (producer, _) = editor.producer(tensor).filter(|_| nodes.len() <= MOST_NODES)?;
                    pending.extend(nodes.insert(producer).then_some(producer));
                }
            }
        }
        let stays_inside = |tensor: TensorId| {
            !inputs.contains(&tensor)
                && editor.is_private(tensor)
                && editor.readers(tensor).all(|id| nodes.contains(&id))
        };
        let mut inner_outputs = nodes.range(..last).filter_map(|&id| editor.node(id)).flat_map(Node::results);
        inner_outputs.all(stays_inside).then(|| Self { nodes: nodes.clone(), inputs: inputs.to_vec() })
    }

    /// The rank that broadcasting with the region's constants gives its result, at least.
    pub(super) fn least_rank(&self, editor: &Editor<'_>) -> usize {
        let ranks = self.nodes.iter().filter_map(|&id| editor.node(id)).map(|node| match node.fused {
            Some(Fused::Table { least_rank, .. } | Fused::Activation { least_rank, .. }) => least_rank,
            _ => {
                let constants = node.operands().filter(|&tensor| editor.is_constant(tensor));
                constants.map(|tensor| editor.info(tensor).shape.rank()).max().unwrap_or(0)
            }
        });
        ranks.max().unwrap_or(0)
    }

    /// A copy of the region that stands alone.
    pub(super) fn extract(&self, editor: &Editor<'_>) -> Subgraph {
        let nodes = self.nodes.iter().filter_map(|&id| editor.node(id));
        let outputs = nodes.clone().next_back().map_or(&[][..], |last| &last.outputs);
        Subgraph::cut_out(editor.tensors(), nodes, &Vec::from_iter(self.inputs.iter().map(|input| input.0)), outputs).0
    }
}

impl Editor<'_> {
    /// Replaces the region between `node`'s inputs and `last` with `node`, if there is such a region.
    ///
    /// The node keeps the region's nodes, which run for any shapes that its kernel refuses as unsupported.
    pub(super) fn fuse(&mut self, last: NodeId, node: Node) -> Option<()> {
        let region = Region::between(self, &Vec::from_iter(node.operands()), last)?;
        let spelled_out = region.nodes.iter().filter_map(|&id| self.node(id).cloned()).collect();
        self.replace(last, Node { spelled_out, ..node });
        Some(())
    }
}
