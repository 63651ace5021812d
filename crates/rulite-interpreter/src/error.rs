use std::fmt;

use rulite_delegate::DelegateError;
use rulite_graph::OpCode;
use rulite_tensor::TensorInfo;

use crate::Unclaimed;

/// The result of loading, preparing or running a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be loaded, prepared or run. An interpreter stays usable after any of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains it")]
pub enum Error {
    #[error(transparent)]
    Load(#[from] rulite_schema::Error),

    #[error(transparent)]
    Lower(#[from] rulite_graph::LowerError),

    #[error(transparent)]
    Context(#[from] rulite_cpu::ContextError),

    #[error(transparent)]
    Tensor(#[from] rulite_tensor::Error),

    /// Every operator of the model that there is no kernel for.
    #[error("{}", Unclaimed::summary(.0))]
    Unclaimed(Vec<Unclaimed>),

    #[error("{node}: {cause}")]
    Node { node: Box<NodeDescription>, cause: rulite_kernels::Error },

    #[error("{0}; the model's stored input shapes may be mere placeholders, so give the builder real ones")]
    StoredShapes(Box<Error>),

    #[error("{end} {name:?}: {cause}")]
    Port { end: &'static str, name: String, cause: Box<rulite_tensor::Error> },

    #[error("there is no {end} {key}; the {end}s are {names:?}")]
    NoSuchPort { end: &'static str, key: String, names: Vec<String> },

    #[error("there is no signature {key:?}; the model's are {keys:?}")]
    NoSuchSignature { key: String, keys: Vec<String> },

    #[error("there is no tensor {index}; the subgraph has {count}")]
    NoSuchTensor { index: usize, count: usize },

    #[error("tensor {0} was not kept; keep it with `InterpreterOptions::with_kept_tensors`, if any node computes it")]
    NotKept(usize),

    #[error("there are no results to read; they last from a successful `invoke` to the next resize or `invoke`")]
    NoResults,

    #[error("tensor {0} cannot be written: it is a constant, or is computed only once")]
    ReadOnly(usize),

    #[error("tensor {0} has no fixed place, because its size depends on data or its signature is not prepared")]
    NotPlaced(usize),

    #[error("tensors would take {needed} bytes, but the memory limit is {limit}; raise it with `Limits::with_memory`")]
    MemoryLimit { needed: usize, limit: usize },

    #[error(
        "{node} would write {needed} bytes, but the growth limit is {limit} times the {given} bytes of weights and inputs; \
         unless the model is damaged, raise it with `Limits::with_growth`"
    )]
    GrowthLimit { node: Box<NodeDescription>, needed: usize, given: usize, limit: usize },

    #[error("tensor {tensor} has {rank} dimensions, but the rank limit is {limit}; raise it with `Limits::with_rank`")]
    RankLimit { tensor: usize, rank: usize, limit: usize },

    #[error("subgraph {subgraph} is called past the nesting limit of {limit}; raise it with `Limits::with_nesting`")]
    NestingLimit { subgraph: usize, limit: usize },

    #[error("the buffer for tensor {tensor}: {cause}")]
    Buffer { tensor: usize, cause: DelegateError },

    #[error("cannot run asynchronously: {0}")]
    Asynchronous(DelegateError),

    #[error("the run was cancelled")]
    Cancelled,

    #[error("the run did not finish by its deadline")]
    DeadlineExceeded,
}

impl Error {
    /// What an operator's failure means to the caller. One that only passes a subgraph's failure on adds nothing.
    pub(crate) fn of_node(node: NodeDescription, cause: rulite_kernels::Error) -> Self {
        let cause = match cause {
            rulite_kernels::Error::MemoryLimit { needed, limit } => return Self::MemoryLimit { needed, limit },
            rulite_kernels::Error::Other(other) => match other.downcast() {
                Ok(nested) => return *nested,
                Err(other) => rulite_kernels::Error::Other(other),
            },
            cause => cause,
        };
        Self::Node { node: Box::new(node), cause }
    }

    /// The inverse of [`of_node`](Self::of_node), for the way through an operator.
    pub(crate) fn nested(self) -> rulite_kernels::Error {
        rulite_kernels::Error::Other(Box::new(self))
    }
}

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
