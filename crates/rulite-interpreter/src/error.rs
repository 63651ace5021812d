use std::fmt;

use rulite_delegate::DelegateError;
use rulite_graph::OpCode;
use rulite_tensor::TensorInfo;

use crate::Unclaimed;

/// The result of loading, preparing or running a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be loaded, prepared or run. An interpreter stays usable after any of these.
///
/// The text names the cause and the cure, and includes that of any error inside. Its wording may change; match on
/// variants.
///
/// ```no_run
/// # use rulite_interpreter as rulite;
/// # let model = rulite::Model::from_file("model.tflite")?;
/// match rulite::Interpreter::new(&model) {
///     Err(rulite::Error::Unclaimed(missing)) => missing.iter().for_each(|one| eprintln!("{one}: {}", one.cure())),
///     Err(other) => eprintln!("{other}"),
///     Ok(mut interpreter) => interpreter.invoke()?,
/// }
/// # Ok::<(), rulite::Error>(())
/// ```
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be read, or is no usable model.
    #[error(transparent)]
    Load(#[from] rulite_schema::Error),

    /// A thread count cannot be had.
    #[error(transparent)]
    Context(#[from] rulite_cpu::ContextError),

    /// A tensor cannot be made or read.
    #[error(transparent)]
    Tensor(#[from] rulite_tensor::Error),

    /// Every operator of the model that there is no kernel for.
    #[error("{}", Unclaimed::summary(.0))]
    Unclaimed(Vec<Unclaimed>),

    /// An operator refused its node, or failed while it ran.
    #[error("{node}: {cause}")]
    Node {
        /// The node.
        node: Box<NodeDescription>,
        /// What the operator said.
        cause: rulite_kernels::Error,
    },

    /// The model does not prepare with the input shapes that it stores. Give it others with
    /// [`InterpreterBuilder::input_shape`](crate::InterpreterBuilder::input_shape).
    #[error("{0}; the model's stored input shapes may be mere placeholders, so give the builder real ones")]
    StoredShapes(Box<Error>),

    /// An input or output was asked for as another type than it has.
    #[error("{end} {name:?}: {cause}")]
    Port {
        /// `"input"` or `"output"`.
        end: &'static str,
        /// Its name.
        name: String,
        /// The two types.
        cause: Box<rulite_tensor::Error>,
    },

    /// No input or output has this position or name.
    #[error("there is no {end} {key}; the {end}s are {names:?}")]
    NoSuchPort {
        /// `"input"` or `"output"`.
        end: &'static str,
        /// The position, or the name in quotes.
        key: String,
        /// The names that there are, in order.
        names: Vec<String>,
    },

    /// No signature has this key.
    #[error("there is no signature {key:?}; the model's are {keys:?}")]
    NoSuchSignature {
        /// The key.
        key: String,
        /// The keys that there are.
        keys: Vec<String>,
    },

    /// No tensor has this index.
    #[error("there is no tensor {index}; the subgraph has {count}")]
    NoSuchTensor {
        /// The index.
        index: usize,
        /// How many tensors the subgraph has.
        count: usize,
    },

    /// The tensor of this index is an intermediate result, whose memory has been reused.
    #[error("tensor {0} was not kept; keep it with `InterpreterOptions::with_kept_tensors`, if any node computes it")]
    NotKept(usize),

    /// A result was read before a run, or after one that failed.
    #[error("there are no results to read; they last from a successful `invoke` to the next resize or `invoke`")]
    NoResults,

    /// The tensor of this index cannot be written.
    #[error("tensor {0} cannot be written: it is a constant, or is computed only once")]
    ReadOnly(usize),

    /// The tensor of this index has no fixed address.
    #[error("tensor {0} has no fixed place, because its size depends on data or its signature is not prepared")]
    NotPlaced(usize),

    /// An output cannot be [linked](crate::Interpreter::link) to an input, or no longer fits it.
    #[error("the link from output {output:?} to input {input:?}: {reason}")]
    Link {
        /// The output's name.
        output: String,
        /// The input's name.
        input: String,
        /// What is wrong, and the cure.
        reason: String,
    },

    /// The model asks for more than [`Limits::with_memory`](crate::Limits::with_memory) allows.
    #[error("tensors would take {needed} bytes, but the memory limit is {limit}; raise it with `Limits::with_memory`")]
    MemoryLimit {
        /// The bytes that tensors would take.
        needed: usize,
        /// The limit.
        limit: usize,
    },

    /// A step asks for more than [`Limits::with_growth`](crate::Limits::with_growth) allows.
    #[error(
        "{node} would write {needed} bytes, but the growth limit is {limit} times the {given} bytes of weights and inputs; \
         unless the model is damaged, raise it with `Limits::with_growth`"
    )]
    GrowthLimit {
        /// Its node.
        node: Box<NodeDescription>,
        /// The bytes that it would write.
        needed: usize,
        /// The bytes of the model's weights and inputs.
        given: usize,
        /// The limit, as a multiple of those.
        limit: usize,
    },

    /// A tensor has more dimensions than [`Limits::with_rank`](crate::Limits::with_rank) allows.
    #[error("tensor {tensor} has {rank} dimensions, but the rank limit is {limit}; raise it with `Limits::with_rank`")]
    RankLimit {
        /// Its index.
        tensor: usize,
        /// Its dimensions.
        rank: usize,
        /// The limit.
        limit: usize,
    },

    /// Subgraphs call one another deeper than [`Limits::with_nesting`](crate::Limits::with_nesting) allows.
    #[error("subgraph {subgraph} is called past the nesting limit of {limit}; raise it with `Limits::with_nesting`")]
    NestingLimit {
        /// The index of the one that was called last.
        subgraph: usize,
        /// The limit.
        limit: usize,
    },

    /// A delegate's buffer cannot be bound, read or written.
    #[error("the buffer for tensor {tensor}: {cause}")]
    Buffer {
        /// The index of its tensor.
        tensor: usize,
        /// Why.
        cause: DelegateError,
    },

    /// An [`AsyncRunner`](crate::AsyncRunner) cannot be made, or refuses a buffer.
    #[error("cannot run asynchronously: {0}")]
    Asynchronous(DelegateError),

    /// A [`Canceller`](crate::Canceller), or the test given to [`invoke_while`](crate::Interpreter::invoke_while), stopped
    /// the run.
    #[error("the run was cancelled")]
    Cancelled,

    /// The deadline given to [`invoke_until`](crate::Interpreter::invoke_until) passed.
    #[error("the run did not finish by its deadline")]
    DeadlineExceeded,
}

impl Error {
    /// What an operator's failure means to the caller. One that only passes a subgraph's failure on adds nothing.
    pub(crate) fn of_node(node: NodeDescription, cause: rulite_kernels::Error) -> Self {
        Self::unwrapped(cause, |cause| Self::Node { node: Box::new(node), cause })
    }

    /// The same, for a failure at the end of a subgraph that no node called.
    pub(crate) fn of_call(cause: rulite_kernels::Error) -> Self {
        Self::unwrapped(cause, |cause| rulite_tensor::Error::invalid(cause.to_string()).into())
    }

    fn unwrapped(cause: rulite_kernels::Error, otherwise: impl FnOnce(rulite_kernels::Error) -> Self) -> Self {
        match cause {
            rulite_kernels::Error::MemoryLimit { needed, limit } => Self::MemoryLimit { needed, limit },
            rulite_kernels::Error::Other(other) => {
                other.downcast().map_or_else(|other| otherwise(rulite_kernels::Error::Other(other)), |nested| *nested)
            }
            cause => otherwise(cause),
        }
    }

    /// The inverse of [`of_node`](Self::of_node), for the way through an operator.
    #[cold]
    #[inline(never)]
    pub(crate) fn nested(self) -> rulite_kernels::Error {
        rulite_kernels::Error::Other(Box::new(self))
    }
}

/// The same text as `Display`, so that `unwrap` and a `?` in `main` show the cure too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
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
