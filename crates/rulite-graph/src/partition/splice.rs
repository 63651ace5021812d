//! Taking claimed subsets out of a subgraph.

use std::collections::{BTreeSet, HashMap};

use super::NodeSubset;
use crate::{Graph, Node, Subgraph, TensorDef};

impl Graph {
    /// A graph of `main` and the subgraphs that it calls, which keep their indices and must call none themselves.
    #[must_use]
    pub fn with_main(&self, main: Subgraph) -> Self {
        let callees: BTreeSet<_> = main.nodes.iter().flat_map(Node::callees).map(|callee| callee as usize).collect();
        let mut subgraphs = vec![main];
        for &callee in callees.range(1..) {
            subgraphs.resize_with(callee, Subgraph::default);
            subgraphs.push(self.subgraphs[callee].clone());
        }
        Self { subgraphs, signatures: Vec::new(), folded: self.folded.clone() }
    }
}

impl Subgraph {
    /// Puts the nodes in the order of `subsets`, a [`partition`](Self::partition) of this subgraph, with the node that
    /// `stand_in` gives in place of each claimed subset. What had to keep its order still has to.
    pub fn replace_delegated(&mut self, subsets: &[NodeSubset], mut stand_in: impl FnMut(&Self, &NodeSubset) -> Node) {
        let mut nodes = Vec::new();
        let mut new_indices = vec![0; self.nodes.len()];
        for subset in subsets {
            if subset.delegated {
                subset.nodes.iter().for_each(|&old| new_indices[old] = nodes.len());
                nodes.push(stand_in(self, subset));
            } else {
                for &old in &subset.nodes {
                    new_indices[old] = nodes.len();
                    nodes.push(self.nodes[old].clone());
                }
            }
        }
        let edges = self.order_edges().into_iter().map(|(from, to)| (new_indices[from], new_indices[to]));
        self.control_edges = Some(edges.filter(|(from, to)| from != to).collect());
        self.nodes = nodes;
    }

    /// These nodes as a subgraph of their own, with those inputs and outputs and only the tensors it needs. Also
    /// returns the index that each of its tensors has here.
    pub fn extract(&self, nodes: &[usize], inputs: &[usize], outputs: &[usize]) -> (Self, Vec<usize>) {
        Self::cut_out(&self.tensors, nodes.iter().map(|&node| &self.nodes[node]), inputs, outputs)
    }

    pub(crate) fn cut_out<'a>(
        tensors: &[TensorDef],
        nodes: impl Iterator<Item = &'a Node>,
        inputs: &[usize],
        outputs: &[usize],
    ) -> (Self, Vec<usize>) {
        let (mut new_indices, mut old_indices) = (HashMap::new(), Vec::new());
        let mut renumber = |tensor: usize| {
            *new_indices.entry(tensor).or_insert_with(|| {
                old_indices.push(tensor);
                old_indices.len() - 1
            })
        };
        let [inputs, outputs] = [inputs, outputs].map(|list| list.iter().copied().map(&mut renumber).collect());
        let nodes = nodes.map(|node| node.renumbered(&mut renumber)).collect();
        let tensors = old_indices.iter().map(|&tensor| tensors[tensor].clone()).collect();
        (Self { tensors, nodes, inputs, outputs, ..Self::default() }, old_indices)
    }
}
