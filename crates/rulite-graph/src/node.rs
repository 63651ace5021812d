use std::fmt;
use std::sync::Arc;

use rulite_schema::options::{
    CallOnceOptions, IfOptions, StableHLOCompositeOptions, StablehloCaseOptions, StablehloReduceWindowOptions,
    StablehloScatterOptions, WhileOptions,
};
use rulite_schema::{Builtin, Options};
use rulite_tensor::DType;

use crate::TensorDef;
use crate::fused::Fused;
use crate::ids::TensorId;

/// The format has no error function, so converters borrow TensorFlow's.
pub(crate) const ERF: &str = "FlexErf";

/// Which operator a node applies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OpCode {
    /// One of the format's own.
    Builtin(Builtin),
    /// One that goes by a name.
    Custom(Arc<str>),
    /// One that a rewrite made, by the name that profiles show.
    #[doc(hidden)]
    Fused(&'static str),
    /// One that stands for a subset on the delegate of this name. Subsets are numbered across the graph.
    #[doc(hidden)]
    Delegate { name: Arc<str>, subset: usize },
}

impl From<Builtin> for OpCode {
    fn from(builtin: Builtin) -> Self {
        Self::Builtin(builtin)
    }
}

impl From<&str> for OpCode {
    fn from(name: &str) -> Self {
        Self::Custom(name.into())
    }
}

impl fmt::Display for OpCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(builtin) => f.pad(builtin.name()),
            Self::Fused(name) => f.pad(name),
            Self::Delegate { name, .. } => f.pad(&format!("delegate {name}")),
            Self::Custom(name) => f.pad(&name.escape_debug().to_string()),
        }
    }
}

/// One use of an operator.
///
/// ```
/// # use rulite_graph::options::SoftmaxOptions;
/// # use rulite_graph::{Builtin, Node};
/// let node = Node::new(Builtin::Softmax, SoftmaxOptions { beta: 2.0, ..Default::default() });
/// assert_eq!(node.builtin(), Some(Builtin::Softmax));
/// assert_eq!(node.options.get::<SoftmaxOptions>().beta, 2.0);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// The operator.
    pub op: OpCode,
    /// The version of the operator that the model asks for.
    pub version: u32,
    /// The operator's options.
    pub options: Options,
    /// The tensors that it reads, with `None` for an optional one that is left out.
    pub inputs: Vec<Option<usize>>,
    /// The tensors that it writes.
    pub outputs: Vec<usize>,
    /// Tensors without data that carry the quantization of values inside the operator.
    pub intermediates: Vec<usize>,
    /// The file's nodes that this one stands for: just one, until rewrites fuse some.
    pub sources: Vec<usize>,
    /// What a fused node computes.
    #[doc(hidden)]
    pub fused: Option<Fused>,
    /// The nodes that a fused node replaced, if its kernel may refuse some shapes as unsupported. They are then steps
    /// like any other.
    #[doc(hidden)]
    pub spelled_out: Vec<Node>,
}

impl Node {
    /// A node of version 1 that is connected to nothing.
    pub fn new(op: impl Into<OpCode>, options: impl Into<Options>) -> Self {
        Self {
            op: op.into(),
            version: 1,
            options: options.into(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            intermediates: Vec::new(),
            sources: Vec::new(),
            fused: None,
            spelled_out: Vec::new(),
        }
    }

    /// The operator, if it is one of the format's own and nothing has been fused into it.
    pub fn builtin(&self) -> Option<Builtin> {
        if let (OpCode::Builtin(builtin), None) = (&self.op, &self.fused) { Some(*builtin) } else { None }
    }

    /// Whether the operator, as LiteRT defines it, computes its outputs from its inputs and does nothing else.
    /// `tensors` are those of the node's subgraph.
    #[doc(hidden)]
    pub fn is_pure(&self, tensors: &[TensorDef]) -> bool {
        let is_function = match &self.op {
            OpCode::Builtin(_) => !self.is_random() && self.callees().is_empty(),
            OpCode::Custom(name) => &**name == ERF,
            _ => self.fused.is_some(),
        };
        let is_state = |&tensor: &usize| {
            tensors[tensor].is_variable || matches!(tensors[tensor].info.dtype, DType::Resource | DType::Variant)
        };
        is_function && !self.outputs.is_empty() && !self.inputs.iter().flatten().chain(&self.outputs).any(is_state)
    }

    /// Whether the operator draws random numbers.
    #[doc(hidden)]
    pub fn is_random(&self) -> bool {
        matches!(self.builtin(), Some(Builtin::RandomUniform | Builtin::RandomStandardNormal | Builtin::Multinomial))
    }

    /// The tensor at this position among the inputs, unless it is left out.
    pub fn input(&self, position: usize) -> Option<usize> {
        *self.inputs.get(position)?
    }

    /// The inputs and the output, if this is a `builtin` with exactly `N` of the one and one of the other.
    pub(crate) fn as_builtin<const N: usize>(&self, builtin: Builtin) -> Option<([TensorId; N], TensorId)> {
        let inputs: [_; N] = self.inputs[..].try_into().ok().filter(|_| self.builtin() == Some(builtin))?;
        inputs
            .iter()
            .all(Option::is_some)
            .then(|| inputs.map(|input| TensorId(input.unwrap_or_default())))
            .zip(self.result())
    }

    /// A copy for another subgraph, in which `index` finds each tensor.
    pub(crate) fn renumbered(&self, mut index: impl FnMut(usize) -> usize) -> Self {
        let mut copy = self.clone();
        let tensors = copy.inputs.iter_mut().flatten().chain(&mut copy.outputs).chain(&mut copy.intermediates);
        tensors.for_each(|tensor| *tensor = index(*tensor));
        copy
    }

    /// The subgraphs that the node runs, as its options number them.
    #[doc(hidden)]
    pub fn callees(&self) -> Vec<i32> {
        let OpCode::Builtin(builtin) = self.op else { return Vec::new() };
        let options = &self.options;
        match builtin {
            Builtin::If => {
                let IfOptions { then_subgraph_index, else_subgraph_index, .. } = options.get();
                vec![then_subgraph_index, else_subgraph_index]
            }
            Builtin::While => {
                let WhileOptions { cond_subgraph_index, body_subgraph_index, .. } = options.get();
                vec![cond_subgraph_index, body_subgraph_index]
            }
            Builtin::CallOnce => vec![options.get::<CallOnceOptions>().init_subgraph_index],
            Builtin::StablehloCase => options.get::<StablehloCaseOptions>().branch_subgraph_indices,
            Builtin::StablehloComposite => {
                vec![options.get::<StableHLOCompositeOptions>().decomposition_subgraph_index]
            }
            Builtin::StablehloReduceWindow => vec![options.get::<StablehloReduceWindowOptions>().body_subgraph_index],
            Builtin::StablehloScatter => {
                vec![options.get::<StablehloScatterOptions>().update_computation_subgraph_index]
            }
            _ => Vec::new(),
        }
    }
}
