use std::collections::HashMap;
use std::sync::Arc;

use rulite_tensor::{Constant, Tensor, TensorInfo, TensorView};

use crate::Node;
use crate::rewrite::Folded;

/// A whole model, with its structure copied out of the file and its weights left in place.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Graph {
    /// The first is the main one; control flow and signatures name the others by index.
    pub subgraphs: Vec<Subgraph>,
    /// The named entry points.
    pub signatures: Vec<Signature>,
    pub(crate) folded: Folded,
}

impl Graph {
    /// The size of the constants, counting once those that several tensors share.
    pub fn constant_bytes(&self) -> usize {
        let tensors = self.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors);
        let constants = tensors.flat_map(|tensor| &tensor.constant);
        let sizes: HashMap<_, _> = constants.map(|constant| (constant.id(), constant.byte_len())).collect();
        sizes.into_values().fold(0, usize::saturating_add)
    }
}

/// Tensors, and the nodes that compute them. Tensors are named by their index, which is the file's.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Subgraph {
    /// The name in the file, often empty.
    pub name: String,
    /// Every tensor. Rewrites append to these and remove none.
    pub tensors: Vec<TensorDef>,
    /// The nodes, in an order in which they can run.
    pub nodes: Vec<Node>,
    /// The tensors that the caller supplies.
    pub inputs: Vec<usize>,
    /// The tensors that the caller reads.
    pub outputs: Vec<usize>,
    /// Pairs of nodes that must keep their order, if the model states them.
    pub control_edges: Option<Vec<(usize, usize)>>,
}

/// A tensor as the model declares it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TensorDef {
    /// The name in the file, which may be empty or repeated.
    pub name: Arc<str>,
    /// The type, quantization and stored shape. Only a constant or a variable is sure to keep that shape.
    pub info: TensorInfo,
    /// The shape, with `None` for each dimension that is meant to vary; `None` altogether if even the rank is unknown.
    pub shape_signature: Option<Vec<Option<usize>>>,
    /// Whether this is state that nodes update in place and that lasts from one run to the next.
    pub is_variable: bool,
    /// The elements of a constant: dense, aligned, and exactly as long as `info` needs.
    pub constant: Option<Constant>,
}

impl TensorDef {
    /// A tensor of fixed shape that a node computes or the caller supplies.
    pub fn new(name: impl Into<Arc<str>>, info: TensorInfo) -> Self {
        let shape_signature = Some(info.shape.iter().copied().map(Some).collect());
        Self { name: name.into(), info, shape_signature, is_variable: false, constant: None }
    }

    /// The elements, if this is a constant.
    pub fn view(&self) -> Option<TensorView<'_>> {
        self.try_view().ok()?
    }

    /// [`view`](Self::view), or why a constant's elements cannot be had.
    #[doc(hidden)]
    pub fn try_view(&self) -> rulite_tensor::Result<Option<TensorView<'_>>> {
        self.constant.as_ref().map(|constant| TensorView::from_bytes(&self.info, constant.keep()?)).transpose()
    }
}

impl From<Tensor> for TensorDef {
    /// A constant without a name.
    fn from(value: Tensor) -> Self {
        let (info, constant) = value.into_constant();
        Self { constant: Some(constant), ..Self::new("", info) }
    }
}

/// A named entry point: a subgraph, with names for its inputs and outputs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Signature {
    /// The signature's name, such as `serving_default`.
    pub key: String,
    /// The subgraph that it runs.
    pub subgraph: usize,
    /// Names and tensors, sorted by name.
    pub inputs: Vec<(String, usize)>,
    /// Names and tensors, sorted by name.
    pub outputs: Vec<(String, usize)>,
}
