//! Edits a subgraph in place.

use std::collections::BTreeSet;
use std::{iter, mem};

use rulite_tensor::{Tensor, TensorInfo};

use super::{Evaluate, NodeId, TensorId};
use crate::{Node, Subgraph, TensorDef};

/// Looks up who writes and reads a tensor, and keeps that true through edits, each in logarithmic time.
///
/// It shows only pure nodes, and removes them as soon as nothing needs their outputs. So a pass replaces the last node
/// of its pattern, and the rest goes by itself.
pub(super) struct Editor<'a> {
    graph: &'a mut Subgraph,
    evaluate: &'a dyn Evaluate,
    nodes: Vec<Slot>,
    producers: Vec<Option<NodeId>>,
    reads: BTreeSet<Read>,
    uses: Vec<Use>,
    /// For each node, how many reads and other uses its outputs have.
    demand: Vec<usize>,
    /// New nodes, each with the one that it runs before, in order.
    inserted: Vec<(NodeId, Node)>,
}

/// A tensor, a pure node that reads it, and at which position among its inputs.
type Read = (TensorId, NodeId, usize);

enum Slot {
    Pure(Node),
    Opaque(Node),
    Removed,
}

/// Who reads a tensor besides pure nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Nobody,
    OpaqueNode,
    Caller,
}

impl<'a> Editor<'a> {
    /// Takes the nodes out of `graph` until [`finish`](Self::finish), and drops those that serve nothing.
    pub(super) fn new(graph: &'a mut Subgraph, evaluate: &'a dyn Evaluate, is_kept: impl Fn(usize) -> bool) -> Self {
        let (count, nodes) = (graph.tensors.len(), mem::take(&mut graph.nodes));
        let (mut uses, mut producers, mut reads) = (vec![Use::Nobody; count], vec![None; count], Vec::new());
        let mut slots = Vec::with_capacity(nodes.len());
        for (id, node) in (0..).map(NodeId).zip(nodes) {
            node.results().for_each(|output| producers[output] = Some(id));
            if node.is_pure(&graph.tensors) && evaluate.is_own(&node) {
                reads.extend(reads_of(id, &node));
                slots.push(Slot::Pure(node));
            } else {
                node.operands().for_each(|input| uses[input] = Use::OpaqueNode);
                slots.push(Slot::Opaque(node));
            }
        }
        for tensor in (0..count).filter(|&tensor| is_kept(tensor)).chain(graph.outputs.iter().copied()) {
            uses[tensor] = Use::Caller;
        }
        let mut demand = vec![0; slots.len()];
        let needed = (0..count)
            .map(TensorId)
            .filter(|&tensor| uses[tensor] != Use::Nobody)
            .chain(reads.iter().map(|read| read.0));
        needed.filter_map(|tensor| producers[tensor]).for_each(|producer| demand[producer] += 1);

        let reads = reads.into_iter().collect();
        let mut editor = Self { graph, evaluate, nodes: slots, producers, reads, uses, demand, inserted: Vec::new() };
        editor.sweep((0..count).map(TensorId).collect());
        editor
    }

    /// Shows `pass` each pure node in order.
    pub(super) fn apply(&mut self, mut pass: impl FnMut(&mut Self, NodeId) -> Option<()>) {
        for id in (0..self.nodes.len()).map(NodeId) {
            if self.node(id).is_some() {
                pass(self, id);
            }
        }
    }

    /// [`apply`](Self::apply) for a pass that [inserts](Self::insert) nodes. Later passes see those too.
    pub(super) fn apply_growing(mut self, pass: impl FnMut(&mut Self, NodeId) -> Option<()>) -> Self {
        self.apply(pass);
        if self.inserted.is_empty() {
            return self;
        }
        self.put_back();
        Self::new(self.graph, self.evaluate, |tensor| self.uses[tensor] == Use::Caller)
    }

    /// Puts the nodes back, in their old order.
    pub(super) fn finish(mut self) {
        self.put_back();
    }

    fn put_back(&mut self) {
        let mut inserted = self.inserted.drain(..).peekable();
        for (id, slot) in (0..).map(NodeId).zip(self.nodes.drain(..)) {
            self.graph.nodes.extend(iter::from_fn(|| Some(inserted.next_if(|&(before, _)| before == id)?.1)));
            if let Slot::Pure(node) | Slot::Opaque(node) = slot {
                self.graph.nodes.push(node);
            }
        }
        for node in &mut self.graph.nodes {
            node.sources.sort_unstable();
            node.sources.dedup();
        }
        // They count nodes by position, and the order that they protected is now final.
        self.graph.control_edges = None;
    }

    pub(super) fn evaluator(&self) -> &'a dyn Evaluate {
        self.evaluate
    }

    pub(super) fn tensors(&self) -> &[TensorDef] {
        &self.graph.tensors
    }

    pub(super) fn info(&self, tensor: TensorId) -> &TensorInfo {
        &self.graph.tensors[tensor].info
    }

    pub(super) fn is_constant(&self, tensor: TensorId) -> bool {
        self.graph.tensors[tensor].constant.is_some()
    }

    /// Whether the same bytes mean the same numbers in both tensors, however they are arranged.
    pub(super) fn is_same_encoding(&self, a: TensorId, b: TensorId) -> bool {
        let (a, b) = (self.info(a), self.info(b));
        (a.quantization.is_none() || a.quantization.affine().is_some())
            && (a.dtype, &a.quantization) == (b.dtype, &b.quantization)
    }

    /// The node, if it is pure and still there.
    pub(super) fn node(&self, id: NodeId) -> Option<&Node> {
        if let Slot::Pure(node) = &self.nodes[id] { Some(node) } else { None }
    }

    /// The pure node that writes `tensor`, unless the caller reads that.
    pub(super) fn producer(&self, tensor: TensorId) -> Option<(NodeId, &Node)> {
        self.definition(tensor).filter(|_| !self.is_kept(tensor))
    }

    /// The pure node that writes `tensor`, whoever reads that: to learn what it holds, not to replace the node.
    pub(super) fn definition(&self, tensor: TensorId) -> Option<(NodeId, &Node)> {
        let id = self.producers[tensor]?;
        Some((id, self.node(id)?))
    }

    /// The pure nodes that read `tensor`, in order, each once.
    pub(super) fn readers(&self, tensor: TensorId) -> impl Iterator<Item = NodeId> {
        let first_from = move |id| self.first_read(tensor, id).map(|(_, reader, _)| reader);
        iter::successors(first_from(NodeId(0)), move |reader| first_from(NodeId(reader.0 + 1)))
    }

    /// The pure node that reads `tensor`, if nothing else does.
    pub(super) fn sole_reader(&self, tensor: TensorId) -> Option<(NodeId, &Node)> {
        let mut readers = self.readers(tensor);
        let id = readers.next().filter(|_| readers.next().is_none() && self.is_private(tensor))?;
        Some((id, self.node(id)?))
    }

    /// Whether [`readers`](Self::readers) lists all who read `tensor`.
    pub(super) fn is_private(&self, tensor: TensorId) -> bool {
        self.uses[tensor] == Use::Nobody
    }

    /// Whether the caller reads `tensor`.
    pub(super) fn is_kept(&self, tensor: TensorId) -> bool {
        self.uses[tensor] == Use::Caller
    }

    /// Adds a constant and returns its index.
    pub(super) fn add_constant(&mut self, value: Tensor) -> TensorId {
        self.add_tensor(value.into())
    }

    /// Has `node` run just before the pure node `id`, on whose behalf it works. Returns its output, a new tensor.
    pub(super) fn insert(&mut self, id: NodeId, node: Node, output: TensorInfo) -> TensorId {
        for input in node.operands() {
            if self.is_private(input) {
                self.uses[input] = Use::OpaqueNode;
                if let Some(producer) = self.producers[input] {
                    self.demand[producer] += 1;
                }
            }
        }
        let output = self.add_tensor(TensorDef { shape_signature: None, ..TensorDef::new("", output) });
        let sources = self.node(id).map(|node| node.sources.clone()).unwrap_or_default();
        self.inserted.push((id, Node { outputs: vec![output.0], sources, ..node }));
        output
    }

    fn add_tensor(&mut self, tensor: TensorDef) -> TensorId {
        self.graph.tensors.push(tensor);
        self.producers.push(None);
        self.uses.push(Use::Nobody);
        TensorId(self.graph.tensors.len() - 1)
    }

    /// A tensor's declaration, for a pass that changes both its producer and all its readers.
    pub(super) fn tensor_mut(&mut self, tensor: TensorId) -> &mut TensorDef {
        &mut self.graph.tensors[tensor]
    }

    /// Puts `node` in the place of a pure node, with that one's outputs. Its inputs must be written by then.
    ///
    /// It comes to stand for the old node, and for all the nodes that are no longer needed.
    pub(super) fn replace(&mut self, id: NodeId, mut node: Node) {
        let Some(old) = self.take(id) else { return };
        reads_of(id, &node).for_each(|read| self.add_read(read));
        (node.outputs, node.sources) = (old.outputs, old.sources);
        for mut sources in self.sweep(old.inputs.into_iter().flatten().map(TensorId).collect()) {
            // The shorter list moves, or a long chain would take quadratic time.
            if sources.len() > node.sources.len() {
                mem::swap(&mut sources, &mut node.sources);
            }
            node.sources.append(&mut sources);
        }
        self.nodes[id] = Slot::Pure(node);
    }

    /// Makes the readers of `tensor` read `equal` instead, which must be written before any of them runs.
    pub(super) fn redirect(&mut self, tensor: TensorId, equal: TensorId) -> Option<()> {
        (self.is_private(tensor) && tensor != equal).then_some(())?;
        while let Some(read @ (_, reader, position)) = self.first_read(tensor, NodeId(0)) {
            if let Slot::Pure(node) = &mut self.nodes[reader] {
                node.set_operand(position, equal);
            }
            self.remove_read(read);
            self.add_read((equal, reader, position));
        }
        self.sweep(vec![tensor]);
        Some(())
    }

    /// Removes a pure node, whose outputs become these constants.
    pub(super) fn set_results(&mut self, id: NodeId, results: &[TensorDef]) {
        let Some(node) = self.take(id) else { return };
        for (&output, result) in node.outputs.iter().zip(results) {
            let tensor = &mut self.graph.tensors[output];
            *tensor = TensorDef { name: tensor.name.clone(), ..result.clone() };
            self.producers[output] = None;
        }
    }

    fn first_read(&self, tensor: TensorId, from: NodeId) -> Option<Read> {
        self.reads.range((tensor, from, 0)..(tensor, NodeId(usize::MAX), 0)).next().copied()
    }

    fn add_read(&mut self, read: Read) {
        self.reads.insert(read);
        if let Some(producer) = self.producers[read.0] {
            self.demand[producer] += 1;
        }
    }

    fn remove_read(&mut self, read: Read) {
        self.reads.remove(&read);
        if let Some(producer) = self.producers[read.0] {
            self.demand[producer] -= 1;
        }
    }

    fn take(&mut self, id: NodeId) -> Option<Node> {
        self.node(id)?;
        let Slot::Pure(node) = mem::replace(&mut self.nodes[id], Slot::Removed) else { return None };
        reads_of(id, &node).for_each(|read| self.remove_read(read));
        Some(node)
    }

    /// Removes the producers of these tensors if nothing needs them, and so on upstream. Returns their sources.
    fn sweep(&mut self, mut suspects: Vec<TensorId>) -> Vec<Vec<usize>> {
        let mut removed = Vec::new();
        while let Some(tensor) = suspects.pop() {
            if let Some(id) = self.producers[tensor].filter(|&id| self.demand[id] == 0)
                && let Some(node) = self.take(id)
            {
                suspects.extend(node.operands());
                removed.push(node.sources);
            }
        }
        removed
    }
}

fn reads_of(id: NodeId, node: &Node) -> impl Iterator<Item = Read> {
    node.inputs.iter().enumerate().filter_map(move |(position, &input)| Some((TensorId(input?), id, position)))
}
