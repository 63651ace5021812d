//! Puts one node in the place of each subset that a delegate takes.

use std::fmt;
use std::sync::Arc;

use rulite_graph::internal::Subgraph;
use rulite_graph::{Node, NodeSubset, OpCode, Options};

use crate::Delegate;

/// A subgraph, as a delegate's claims change it.
#[derive(Default)]
pub struct Plan {
    /// Its nodes, with a stand-in for each subset that has been taken.
    pub subgraph: Subgraph,
    /// The subsets that this delegate has taken.
    pub claims: Vec<Claim>,
    /// How many were taken before, in any subgraph.
    pub earlier_claims: usize,
    /// Which of the model's subgraphs it is.
    pub index: usize,
    /// For each tensor, whether the options keep it.
    pub is_kept: Vec<bool>,
    /// Whether nodes may move, to make fewer subsets.
    pub clustering: bool,
}

/// A subset that has been taken.
#[derive(Clone)]
pub struct Claim {
    /// What runs it.
    pub delegate: Arc<dyn Delegate>,
    /// The subgraph that it was cut from.
    pub subgraph: usize,
    /// Its nodes as a subgraph, and the index that each of its tensors had.
    pub extracted: (Subgraph, Vec<usize>),
    /// The node in its place.
    pub stand_in: Node,
}

impl Plan {
    /// How the nodes would be grouped, if those at some positions were claimed.
    pub fn partition(&self, is_claimed: impl Fn(usize) -> bool) -> Vec<NodeSubset> {
        self.subgraph.partition(is_claimed, self.clustering)
    }

    /// Gives each claimed subset of a [`partition`](Self::partition) to the next of `delegates`. The nodes are then in the
    /// order of the subsets.
    pub fn replace(&mut self, subsets: &[NodeSubset], mut delegates: impl FnMut() -> Arc<dyn Delegate>) {
        self.subgraph.replace_delegated(subsets, |subgraph, subset| {
            let (delegate, nodes) = (delegates(), || subset.nodes.iter().map(|&node| &subgraph.nodes[node]));
            let is_needed = |tensor: &usize| {
                subset.output_tensors.binary_search(tensor).is_ok()
                    || (self.is_kept[*tensor] && !delegate.flags().as_stored())
            };
            let varies = |&tensor: &usize| subgraph.tensors[tensor].constant.is_none();
            let inputs = Vec::from_iter(subset.input_tensors.iter().copied().filter(varies));

            let op = OpCode::Delegate { name: delegate.name().into(), subset: self.earlier_claims + self.claims.len() };
            let mut node = Node::new(op, Options::None);
            node.inputs = inputs.iter().copied().map(Some).collect();
            node.outputs = nodes().flat_map(|node| node.outputs.iter().copied()).filter(is_needed).collect();
            node.sources = nodes().flat_map(|node| node.sources.iter().copied()).collect();
            node.sources.sort_unstable();

            let extracted = subgraph.extract(&subset.nodes, &inputs, &node.outputs);
            self.claims.push(Claim { delegate, subgraph: self.index, extracted, stand_in: node.clone() });
            node
        });
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("subgraph", &self.index)
            .field("claims", &self.claims.len())
            .finish_non_exhaustive()
    }
}
