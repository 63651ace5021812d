//! From a verified file to a [`Graph`] whose indices, shapes and data flow can be trusted.

mod constants;
mod dataflow;
mod error;
mod quantization;
mod signatures;
mod sparse;
mod tensor;
#[cfg(test)]
mod tests;
mod types;

use rulite_schema::internal::{self as schema, ABSENT, Model, OperatorCode, Place};

use self::constants::Constants;
pub use self::constants::LARGE_TABLE_BYTES;
use self::error::Defect;
pub(crate) use self::tensor::MAX_RANK;
pub use self::tensor::dtype;
use crate::{Graph, Node, OpCode, Subgraph};
use rulite_schema::Error as LoadError;

impl Graph {
    /// Copies a model's structure out of its file, and checks it. In the result:
    ///
    /// - there is a subgraph, and every index of a tensor, node or subgraph is in range;
    /// - each tensor in use has one source: it is an input, a constant, or the output of one node. Only a
    ///   variable may be written by any number of nodes;
    /// - each node comes after the nodes whose outputs it reads, and control edges point forward;
    /// - a signature names only inputs and outputs of its subgraph;
    /// - tensors that share a [`Constant`](rulite_tensor::Constant) have the same type, shape and quantization.
    ///
    /// Whether a node's tensors and options suit its operator is for the operator to check, and so are the values of
    /// scales and zero points. Subgraphs may still call one another in a circle.
    pub fn lower(model: &Model) -> Result<Self, LoadError> {
        let _span = tracing::debug_span!("lower").entered();
        let stored = model.subgraphs()?;
        let count = stored.len();
        if count == 0 {
            let detail = "the model has no subgraph, so there is nothing to run; export it again".into();
            return Err(LoadError::Invalid { detail });
        }
        let mut constants = Constants::new(model.stored_len());
        let mut subgraphs = Vec::with_capacity(count);
        for (index, stored) in stored.into_iter().enumerate() {
            subgraphs.push(subgraph(index, count, stored, &mut constants)?);
        }
        constants.load(&subgraphs)?;
        for (subgraph, edges) in subgraphs.iter_mut().zip(model.control_edges().unwrap_or_default()) {
            subgraph.control_edges = control_edges(&edges, subgraph.nodes.len());
        }
        Ok(Self { signatures: signatures::lower(model.signatures(), &subgraphs), subgraphs, ..Self::default() })
    }
}

fn subgraph(
    subgraph: usize,
    subgraphs: usize,
    mut stored: schema::Subgraph,
    constants: &mut Constants,
) -> Result<Subgraph, LoadError> {
    types::refresh(&mut stored);
    let count = stored.tensors.len();
    let mut tensors = Vec::with_capacity(count);
    for (index, tensor) in stored.tensors.iter().enumerate() {
        let lowered = tensor::lower(tensor, &stored.tensors, constants);
        tensors.push(lowered.map_err(|defect| defect.at(Place::Tensor { subgraph, index }))?);
    }
    let mut nodes = Vec::with_capacity(stored.nodes.len());
    for (index, stored) in stored.nodes.into_iter().enumerate() {
        nodes.push(node(index, stored, count, subgraphs).map_err(|defect| defect.at(Place::Node { subgraph, index }))?);
    }
    let ends = |list| tensor_indices(list, count).map_err(|defect| defect.at(Place::Subgraph(subgraph)));
    let (inputs, outputs) = (ends(&stored.inputs)?, ends(&stored.outputs)?);

    let mut lowered = Subgraph { name: stored.name, tensors, nodes, inputs, outputs, control_edges: None };
    dataflow::settle(subgraph, &mut lowered)?;
    Ok(lowered)
}

fn node(index: usize, stored: schema::Node, tensors: usize, subgraphs: usize) -> Result<Node, Defect> {
    let input = |&input: &i32| (input != ABSENT).then(|| checked_index("tensor", input, tensors)).transpose();
    let node = Node {
        op: match stored.code {
            OperatorCode::Builtin(builtin) => OpCode::Builtin(builtin),
            OperatorCode::Custom(name) => OpCode::Custom(name),
        },
        version: stored.version.try_into().map_err(|_| Defect::Version(stored.version))?,
        options: stored.options,
        inputs: stored.inputs.iter().map(input).collect::<Result<_, _>>()?,
        outputs: tensor_indices(&stored.outputs, tensors)?,
        intermediates: tensor_indices(&stored.intermediates, tensors)?,
        sources: vec![index],
        fused: None,
        spelled_out: Vec::new(),
    };
    for callee in node.callees() {
        checked_index("subgraph", callee, subgraphs)?;
    }
    Ok(node)
}

fn tensor_indices(list: &[i32], count: usize) -> Result<Vec<usize>, Defect> {
    list.iter().map(|&index| checked_index("tensor", index, count)).collect()
}

fn checked_index(what: &'static str, index: i32, count: usize) -> Result<usize, Defect> {
    usize::try_from(index).ok().filter(|&index| index < count).ok_or(Defect::OutOfRange { what, index, count })
}

/// The edges, if they all agree with the order of the nodes. They only restrict reordering, so a model runs without.
fn control_edges(edges: &[(i32, i32)], nodes: usize) -> Option<Vec<(usize, usize)>> {
    let forward = |&(from, to): &(i32, i32)| {
        let to = checked_index("node", to, nodes).ok()?;
        Some((checked_index("node", from, to).ok()?, to))
    };
    edges.iter().map(forward).collect()
}
