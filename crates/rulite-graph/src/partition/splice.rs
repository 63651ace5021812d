//! Taking claimed subsets out of a subgraph.

use std::collections::HashMap;

use super::NodeSubset;
use crate::{Node, Subgraph};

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

    /// These nodes as a subgraph of their own, with those inputs and outputs and only the tensors it needs. Also returns
    /// the index that each of its tensors has here.
    pub fn extract(&self, nodes: &[usize], inputs: &[usize], outputs: &[usize]) -> (Self, Vec<usize>) {
        let (mut new_indices, mut old_indices) = (HashMap::new(), Vec::new());
        let mut renumber = |tensor: &mut usize| {
            *tensor = *new_indices.entry(*tensor).or_insert_with(|| {
                old_indices.push(*tensor);
                old_indices.len() - 1
            });
        };
        let mut part = Self { inputs: inputs.to_vec(), outputs: outputs.to_vec(), ..Self::default() };
        part.nodes = nodes.iter().map(|&node| self.nodes[node].clone()).collect();
        part.inputs.iter_mut().chain(&mut part.outputs).for_each(&mut renumber);
        for Node { inputs, outputs, intermediates, .. } in &mut part.nodes {
            inputs.iter_mut().flatten().chain(outputs).chain(intermediates).for_each(&mut renumber);
        }
        part.tensors = old_indices.iter().map(|&tensor| self.tensors[tensor].clone()).collect();
        (part, old_indices)
    }
}
