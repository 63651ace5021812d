//! The node that an error is about, and what a resize has to do with it.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;

use rulite_graph::internal::{Graph, Subgraph};
use rulite_graph::{Builtin, Node, OpCode, TensorDef};
use rulite_tensor::{Shape, TensorInfo};

use super::Error;
use crate::EntryPoint;

/// The node that failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeDescription {
    /// The index of its subgraph.
    pub subgraph: usize,
    /// Its index in the file, or those of the nodes that were fused into it.
    pub sources: Vec<usize>,
    /// Its operator.
    pub op: OpCode,
    /// The inputs that it had.
    pub inputs: Vec<TensorInfo>,
    /// If it refused a resize: the names and new shapes of the model's inputs that were not to have their stored ones.
    pub resized: Vec<(String, Shape)>,
    /// Then also the constant that fixes its shapes, in words, if one does.
    pub fixed_by: Option<String>,
}

impl fmt::Display for NodeDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const INPUTS_SHOWN: usize = 4;
        match &self.sources[..] {
            [node] => write!(f, "node {node}")?,
            nodes => write!(f, "nodes {nodes:?}")?,
        }
        if self.subgraph != 0 {
            write!(f, " of subgraph {}", self.subgraph)?;
        }
        write!(f, " ({}", self.op)?;
        for (position, input) in self.inputs.iter().take(INPUTS_SHOWN).enumerate() {
            write!(f, "{} {} {}", if position == 0 { " of" } else { "," }, input.dtype, input.shape)?;
        }
        f.write_str(if self.inputs.len() > INPUTS_SHOWN { ", ...)" } else { ")" })
    }
}

impl Error {
    /// Blames a node's refusal on the shapes that these input tensors were to get. `graph` is the file's.
    #[cold]
    pub(crate) fn after_resize(mut self, graph: &Graph, entry: &EntryPoint, shapes: &[(usize, Shape)]) -> Self {
        if let Self::Node { node, cause: rulite_kernels::Error::Invalid(_) } = &mut self {
            let changed = |(tensor, shape): &(usize, Shape)| {
                let port = entry.inputs().iter().find(|port| port.tensor() == *tensor)?;
                (port.info().shape != *shape).then(|| (port.name().to_owned(), shape.clone()))
            };
            node.resized = shapes.iter().filter_map(changed).collect();
            let subgraph = graph.subgraphs.get(node.subgraph).filter(|_| !node.resized.is_empty());
            node.fixed_by = subgraph.and_then(|subgraph| fixing_constant(subgraph, &node.sources)).map(describe);
        }
        self
    }
}

/// A constant of the nodes themselves, or else the nearest one before them that spells out a shape.
fn fixing_constant<'a>(subgraph: &'a Subgraph, sources: &[usize]) -> Option<&'a TensorDef> {
    let writers: HashMap<usize, &Node> =
        subgraph.nodes.iter().flat_map(|node| node.outputs.iter().map(move |&output| (output, node))).collect();
    let constant = |tensor: usize| {
        let widened =
            writers.get(&tensor).filter(|it| matches!(it.builtin(), Some(Builtin::Dequantize | Builtin::Densify)));
        Some(&subgraph.tensors[widened.and_then(|node| node.input(0)).unwrap_or(tensor)])
            .filter(|it| it.constant.is_some())
    };
    let shape_of = |node: &Node| match node.builtin()? {
        Builtin::Reshape | Builtin::ResizeBilinear | Builtin::ResizeNearestNeighbor | Builtin::BroadcastTo => {
            constant(node.input(1)?)
        }
        Builtin::TransposeConv | Builtin::Fill => constant(node.input(0)?),
        _ => None,
    };
    let failed = subgraph.nodes.iter().filter(|node| node.sources.iter().any(|source| sources.contains(source)));
    let mut pending = VecDeque::from_iter(failed);
    let mut own = pending.iter().flat_map(|node| node.inputs.iter().flatten().filter_map(|&input| constant(input)));
    if let Some(own) =
        pending.iter().copied().find_map(shape_of).or_else(|| own.find(|it| it.info.shape.elements() > 1))
    {
        return Some(own);
    }
    let mut seen = HashSet::new();
    while let Some(node) = pending.pop_front() {
        if let Some(shape) = shape_of(node) {
            return Some(shape);
        }
        pending.extend(node.inputs.iter().flatten().filter(|&&it| seen.insert(it)).filter_map(|it| writers.get(it)));
    }
    None
}

fn describe(constant: &TensorDef) -> String {
    const MOST_SHOWN: usize = 8;

    let (name, shape) = (&constant.name, &constant.info.shape);
    let view = (shape.elements() <= MOST_SHOWN).then(|| constant.view()).flatten();
    match view.and_then(|view| view.data::<i32>().ok()) {
        Some(values) => format!("the constant {name:?}, which is {values:?},"),
        None => format!("the constant {name:?} of shape {shape}"),
    }
}
