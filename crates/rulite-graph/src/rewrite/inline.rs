//! Replaces composites with their decompositions, which the other passes can then see into.

use std::collections::HashMap;
use std::mem;

use super::Evaluate;
use crate::options::StableHLOCompositeOptions;
use crate::{Builtin, Graph, Node, Subgraph, TensorDef};

/// How many times its own size a model may grow. Nested composites could otherwise double it at each level.
const MOST_GROWTH: usize = 8;

pub(super) struct Inliner<'a> {
    graph: &'a Graph,
    evaluate: &'a dyn Evaluate,
    is_kept: &'a dyn Fn(usize, usize) -> bool,
    sizes: Vec<usize>,
    /// How much more may be looked at and copied, in the units of `sizes`.
    budget: usize,
}

impl<'a> Inliner<'a> {
    pub(super) fn new(graph: &'a Graph, evaluate: &'a dyn Evaluate, is_kept: &'a dyn Fn(usize, usize) -> bool) -> Self {
        let sizes: Vec<_> = graph.subgraphs.iter().map(size).collect();
        Self { graph, evaluate, is_kept, budget: MOST_GROWTH * sizes.iter().sum::<usize>(), sizes }
    }

    pub(super) fn inline(&mut self, caller: &mut Subgraph) {
        let mut pending = mem::take(&mut caller.nodes);
        pending.reverse();
        while let Some(node) = pending.pop() {
            match self.decomposition(&node, &caller.tensors) {
                Some(callee) => pending.extend(splice(&node, callee, &mut caller.tensors).into_iter().rev()),
                None => caller.nodes.push(node),
            }
        }
    }

    /// The subgraph that can stand in for `node`.
    fn decomposition(&mut self, node: &Node, tensors: &[TensorDef]) -> Option<&'a Subgraph> {
        let is_composite =
            |node: &Node| node.builtin() == Some(Builtin::StablehloComposite) && self.evaluate.is_own(node);
        is_composite(node).then_some(())?;
        let index = node.options.get::<StableHLOCompositeOptions>().decomposition_subgraph_index as usize;
        let callee = self.graph.subgraphs.get(index)?;
        self.budget = self.budget.checked_sub(self.sizes[index])?;

        let agree = |outer: Option<usize>, &inner: &usize| {
            let (outer, inner) = (outer.map(|outer| &tensors[outer]), &callee.tensors[inner]);
            let same = |outer: &TensorDef| {
                (outer.info.dtype, &outer.info.quantization) == (inner.info.dtype, &inner.info.quantization)
            };
            outer.is_some_and(|outer| same(outer) && !outer.is_variable)
        };
        let ends_agree = (node.inputs.len(), node.outputs.len()) == (callee.inputs.len(), callee.outputs.len())
            && node.inputs.iter().zip(&callee.inputs).all(|(&outer, inner)| agree(outer, inner))
            && node.outputs.iter().zip(&callee.outputs).all(|(&outer, inner)| agree(Some(outer), inner));
        // State inside a decomposition is shared by all its callers, which copies of it would not be.
        let is_stateless = !callee.tensors.iter().any(|tensor| tensor.is_variable)
            && callee
                .nodes
                .iter()
                .all(|node| is_composite(node) || (node.is_pure(&callee.tensors) && self.evaluate.is_own(node)));
        let is_observed = (0..callee.tensors.len()).any(|tensor| (self.is_kept)(index, tensor));
        (ends_agree && is_stateless && !is_observed && writes_each_output_once(callee)).then_some(callee)
    }
}

fn size(subgraph: &Subgraph) -> usize {
    1 + subgraph.tensors.len() + subgraph.nodes.iter().map(|node| 1 + node.inputs.len()).sum::<usize>()
}

/// False if an output is an input, a constant or another output, and so needs a copy.
fn writes_each_output_once(callee: &Subgraph) -> bool {
    let mut unclaimed = vec![false; callee.tensors.len()];
    callee.nodes.iter().flat_map(|node| &node.outputs).for_each(|&written| unclaimed[written] = true);
    callee.outputs.iter().all(|&output| mem::take(&mut unclaimed[output]))
}

/// The callee's nodes, connected to the call's tensors and to copies of their own.
fn splice(call: &Node, callee: &Subgraph, tensors: &mut Vec<TensorDef>) -> Vec<Node> {
    let inner = callee.inputs.iter().chain(&callee.outputs).copied();
    let mut outer: HashMap<_, _> = inner.zip(call.inputs.iter().flatten().chain(&call.outputs).copied()).collect();
    let mut outer = |inner: usize| {
        *outer.entry(inner).or_insert_with(|| {
            tensors.push(callee.tensors[inner].clone());
            tensors.len() - 1
        })
    };
    callee.nodes.iter().map(|node| Node { sources: call.sources.clone(), ..node.renumbered(&mut outer) }).collect()
}
