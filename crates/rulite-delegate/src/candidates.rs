use std::collections::BTreeMap;
use std::fmt::Display;

use rulite_graph::internal::Subgraph;
use rulite_graph::{Node, NodeSubset, TensorDef};
use rulite_tensor::Shape;

use crate::plan::Plan;

/// The nodes of one subgraph that a delegate may claim.
///
/// Left out are the nodes that an earlier delegate took, and control flow and users of resources, which need the
/// interpreter (the bodies of loops and branches are offered as subgraphs of their own). A constant behind `DEQUANTIZE`
/// or `DENSIFY` appears as a plain constant, unless the options keep that tensor.
#[derive(Debug)]
pub struct Candidates<'a> {
    subgraph: &'a Subgraph,
    offered: &'a [bool],
    shapes: &'a [Option<Shape>],
    plan: Plan,
    reasons: BTreeMap<usize, String>,
}

impl<'a> Candidates<'a> {
    /// `plan` starts as a copy of `subgraph`.
    #[doc(hidden)]
    pub fn new(subgraph: &'a Subgraph, offered: &'a [bool], shapes: &'a [Option<Shape>], plan: Plan) -> Self {
        Self { subgraph, offered, shapes, plan, reasons: BTreeMap::new() }
    }

    /// For a delegate that takes subsets one call after another, and then claims nothing more.
    #[doc(hidden)]
    pub fn plan(&mut self) -> &mut Plan {
        &mut self.plan
    }

    /// The plan, and the declined nodes with their reasons.
    #[doc(hidden)]
    pub fn finish(self) -> (Plan, BTreeMap<usize, String>) {
        (self.plan, self.reasons)
    }

    /// Which of the model's subgraphs this is.
    pub fn subgraph(&self) -> usize {
        self.plan.index
    }

    /// The nodes on offer, in order, each with the index to claim it by. Its index in the file is in [`Node::sources`].
    pub fn nodes(&self) -> impl Iterator<Item = (usize, &'a Node)> + use<'a> {
        let offered = self.offered;
        self.subgraph.nodes.iter().enumerate().filter(move |&(index, _)| offered[index])
    }

    /// The subgraph's tensors, by the indices that nodes use, which are the file's.
    pub fn tensors(&self) -> &'a [TensorDef] {
        &self.subgraph.tensors
    }

    /// A tensor's shape at the start, or `None` if it depends on data.
    ///
    /// It is the shape stored in the model unless shapes are [propagated](crate::DelegateFlags::propagated_shapes), the
    /// subgraph is the one the interpreter is built for, and the CPU could run all of it.
    pub fn shape(&self, tensor: usize) -> Option<&'a Shape> {
        self.shapes.get(tensor)?.as_ref()
    }

    /// How the subgraph would be split if these nodes were claimed. Indices that are not on offer are ignored.
    pub fn preview(&self, claimed: &[usize]) -> Vec<NodeSubset> {
        let mut is_claimed = vec![false; self.offered.len()];
        claimed.iter().filter(|&&node| self.is_offered(node)).for_each(|&node| is_claimed[node] = true);
        self.subgraph.partition(|node| is_claimed[node], self.plan.clustering)
    }

    /// Tells the user, through the interpreter's `delegate_failures`, why a node is not claimed. Nodes with one reason
    /// are listed together. It has no effect on a node that is claimed after all, or is not on offer.
    pub fn decline(&mut self, node: usize, reason: impl Display) {
        if self.is_offered(node) {
            self.reasons.insert(node, reason.to_string());
        }
    }

    /// Whether the node with this index may be claimed.
    pub fn is_offered(&self, node: usize) -> bool {
        self.offered.get(node) == Some(&true)
    }
}
