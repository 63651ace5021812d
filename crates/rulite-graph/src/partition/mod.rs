//! Splitting a subgraph between a delegate and the CPU.

mod splice;
#[cfg(test)]
mod tests;

use rulite_schema::Builtin;
use rulite_tensor::DType;

use crate::{Node, OpCode, Subgraph};

/// Nodes that run together, with nothing else in between: all of them on the delegate, or none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeSubset {
    /// Whether these are claimed nodes.
    pub delegated: bool,
    /// The nodes' indices, ascending, which is an order in which they can run.
    pub nodes: Vec<usize>,
    /// The tensors that they read and do not compute, constants and variables included. Ascending.
    pub input_tensors: Vec<usize>,
    /// The tensors that they compute and that a later subset or the subgraph's caller reads. Ascending.
    pub output_tensors: Vec<usize>,
}

impl Subgraph {
    /// Splits the nodes into subsets, alternately claimed and not, that can run in the order given. It takes time about
    /// linear in the size of the subgraph.
    ///
    /// With `clustering`, each node joins the earliest subset it can, so that there are few; nodes with side effects,
    /// nodes that share a variable and the ends of control edges still keep their order. Without it, no node moves.
    pub fn partition(&self, is_claimed: impl Fn(usize) -> bool, clustering: bool) -> Vec<NodeSubset> {
        let claimed: Vec<bool> = (0..self.nodes.len()).map(is_claimed).collect();
        let producers = self.producer_of_each_tensor();
        let order = if clustering { self.order_edges() } else { (1..claimed.len()).map(|to| (to - 1, to)).collect() };
        let places = self.earliest_subsets(&claimed, &producers, &order);

        let mut subsets = vec![NodeSubset::default(); places.iter().max().map_or(0, |last| last + 1)];
        let mut leaves_its_subset = vec![false; self.tensors.len()];
        for (index, (node, &place)) in self.nodes.iter().zip(&places).enumerate() {
            let subset = &mut subsets[place];
            subset.delegated = claimed[index];
            subset.nodes.push(index);
            for &input in node.inputs.iter().flatten() {
                if producers[input].is_none_or(|producer| places[producer] != place) {
                    subset.input_tensors.push(input);
                    leaves_its_subset[input] = true;
                }
            }
        }
        self.outputs.iter().for_each(|&output| leaves_its_subset[output] = true);
        for (tensor, producer) in producers.into_iter().enumerate() {
            if let Some(producer) = producer.filter(|_| leaves_its_subset[tensor]) {
                subsets[places[producer]].output_tensors.push(tensor);
            }
        }
        for subset in &mut subsets {
            subset.input_tensors.sort_unstable();
            subset.input_tensors.dedup();
        }
        subsets
    }

    /// Whether a node's place in the order matters beyond its tensors: it writes a variable, uses a resource, or is
    /// control flow, which may.
    pub fn has_side_effects(&self, node: &Node) -> bool {
        use Builtin::{CallOnce, If, StablehloCase, StablehloWhile, While};
        let mut tensors = node.inputs.iter().flatten().chain(&node.outputs);
        matches!(node.op, OpCode::Builtin(If | While | CallOnce | StablehloCase | StablehloWhile))
            || node.outputs.iter().any(|&output| self.tensors[output].is_variable)
            || tensors.any(|&tensor| self.tensors[tensor].info.dtype == DType::Resource)
    }

    /// The number of the first subset that each node can be in. Subsets alternate, starting with the first node's kind,
    /// so that is the latest of its predecessors', or the one after. One pass thus finds what LiteRT finds by sweeping
    /// the graph over and over.
    fn earliest_subsets(&self, claimed: &[bool], producers: &[Option<usize>], order: &[(usize, usize)]) -> Vec<usize> {
        let mut places: Vec<usize> = Vec::with_capacity(claimed.len());
        let mut order = order.iter().peekable();
        for (index, node) in self.nodes.iter().enumerate() {
            let by_data = node.inputs.iter().flatten().filter_map(|&input| producers[input]);
            let by_order = std::iter::from_fn(|| order.next_if(|(_, to)| *to == index)).map(|&(from, _)| from);
            let earliest = by_data.chain(by_order).map(|predecessor| places[predecessor]).max().unwrap_or(0);
            let its_kind = claimed[0] ^ (earliest % 2 == 1);
            places.push(earliest + usize::from(its_kind != claimed[index]));
        }
        places
    }

    fn producer_of_each_tensor(&self) -> Vec<Option<usize>> {
        let mut producers = vec![None; self.tensors.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let computed = node.outputs.iter().filter(|&&output| !self.tensors[output].is_variable);
            computed.for_each(|&output| producers[output] = Some(index));
        }
        producers
    }

    /// The pairs of nodes that must keep their order though no tensor may flow between them, sorted by the later node.
    fn order_edges(&self) -> Vec<(usize, usize)> {
        let mut edges = self.control_edges.clone().unwrap_or_default();
        let mut last_effect = None;
        let mut last_users = vec![None; self.tensors.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let mut follow = |last: &mut Option<usize>| edges.extend(last.replace(index).map(|from| (from, index)));
            if self.has_side_effects(node) {
                follow(&mut last_effect);
            }
            let variables =
                node.inputs.iter().flatten().chain(&node.outputs).filter(|&&it| self.tensors[it].is_variable);
            variables.for_each(|&variable| follow(&mut last_users[variable]));
        }
        // A node that lists a variable twice follows itself.
        edges.retain(|(from, to)| from < to);
        edges.sort_unstable_by_key(|&(_, to)| to);
        edges
    }
}
