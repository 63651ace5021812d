mod node;
mod text;

use rulite_delegate::DelegateError;

pub use self::node::NodeDescription;
use crate::{Cure, Unclaimed};

/// The result of loading, preparing or running a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be loaded, prepared or run. An interpreter stays usable after any of these.
///
/// The text names the cause and the cure, and includes that of any error inside. Its wording may change; match on
/// variants, or on the [`Cure`].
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
#[non_exhaustive]
pub enum Error {
    /// The file cannot be read, or is no usable model.
    Load(rulite_schema::Error),

    /// A bundle, the model's metadata or an attached file cannot be read.
    #[cfg(feature = "metadata")]
    Metadata(rulite_schema::metadata::MetadataError),

    /// A bundle has no model of this name, or several and none was named.
    NoSuchMember {
        /// The name.
        name: Option<String>,
        /// Those of its models.
        names: Vec<String>,
    },

    /// A thread count cannot be had.
    Context(rulite_cpu::ContextError),

    /// A tensor cannot be made or read.
    Tensor(rulite_tensor::Error),

    /// Every operator of the model that there is no kernel for.
    Unclaimed(Vec<Unclaimed>),

    /// An operator refused its node, or failed while it ran.
    Node {
        /// The node.
        node: Box<NodeDescription>,
        /// What the operator said.
        cause: rulite_kernels::Error,
    },

    /// The model does not prepare with the input shapes that it stores. Give it others with
    /// [`InterpreterBuilder::input_shape`](crate::InterpreterBuilder::input_shape).
    StoredShapes(Box<Error>),

    /// An input or output was asked for as another type than it has.
    Port {
        /// `"input"` or `"output"`.
        end: &'static str,
        /// Its name.
        name: String,
        /// The two types.
        cause: Box<rulite_tensor::Error>,
    },

    /// No input or output has this position or name.
    NoSuchPort {
        /// `"input"` or `"output"`.
        end: &'static str,
        /// The position, or the name in quotes.
        key: String,
        /// The names that there are, in order.
        names: Vec<String>,
    },

    /// A run was not given one value for each input.
    Inputs {
        /// What is wrong.
        reason: String,
        /// The names of the inputs, in order.
        names: Vec<String>,
    },

    /// A saved [`State`](crate::State) does not suit the interpreter, for this reason.
    State(String),

    /// No signature has this key.
    NoSuchSignature {
        /// The key.
        key: String,
        /// The keys that there are.
        keys: Vec<String>,
    },

    /// No tensor has this index.
    NoSuchTensor {
        /// The index.
        index: usize,
        /// How many tensors the subgraph has.
        count: usize,
    },

    /// The tensor of this index is an intermediate result, whose memory has been reused.
    NotKept(usize),

    /// A result was read before a run, or after one that failed.
    NoResults,

    /// The tensor of this index cannot be written.
    ReadOnly(usize),

    /// The tensor of this index has no fixed address.
    NotPlaced(usize),

    /// An output cannot be [linked](crate::Interpreter::link) to an input, or no longer fits it.
    Link {
        /// The output's name.
        output: String,
        /// The input's name.
        input: String,
        /// What is wrong, and the cure.
        reason: String,
    },

    /// The model asks for more than [`Limits::with_memory`](crate::Limits::with_memory) allows.
    MemoryLimit {
        /// The bytes that tensors would take.
        needed: usize,
        /// The limit.
        limit: usize,
    },

    /// A step asks for more than [`Limits::with_growth`](crate::Limits::with_growth) allows.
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
    RankLimit {
        /// Its index.
        tensor: usize,
        /// Its dimensions.
        rank: usize,
        /// The limit.
        limit: usize,
    },

    /// Subgraphs call one another deeper than [`Limits::with_nesting`](crate::Limits::with_nesting) allows.
    NestingLimit {
        /// The index of the one that was called last.
        subgraph: usize,
        /// The limit.
        limit: usize,
    },

    /// A delegate cannot run some nodes that it claimed, and neither can the CPU.
    Delegate {
        /// What the delegate said.
        cause: DelegateError,
        /// Why the CPU cannot.
        on_cpu: Box<Error>,
    },

    /// A delegate's buffer cannot be bound, read or written.
    Buffer {
        /// The index of its tensor.
        tensor: usize,
        /// Why.
        cause: DelegateError,
    },

    /// An [`AsyncRunner`](crate::AsyncRunner) cannot be made, or refuses a buffer.
    Asynchronous(DelegateError),

    /// A [`Canceller`](crate::Canceller), or the test given to [`invoke_while`](crate::Interpreter::invoke_while), stopped
    /// the run.
    Cancelled,

    /// The deadline given to [`invoke_until`](crate::Interpreter::invoke_until) passed.
    DeadlineExceeded,
}

impl Error {
    /// What would put it right, if that is up to the caller's settings or calls. Of several, it is the first.
    pub fn cure(&self) -> Option<Cure> {
        Some(match self {
            Self::Unclaimed(list) => list.first()?.typed_cure(),
            Self::Node { node, .. } if !node.resized.is_empty() => Cure::KeepInputShapes,
            Self::StoredShapes(_) => Cure::GiveInputShapes,
            Self::NoSuchMember { names, .. } if !names.is_empty() => Cure::ChooseMember,
            Self::NotKept(_) => Cure::KeepTensor,
            Self::NoResults => Cure::Run,
            Self::MemoryLimit { .. } => Cure::RaiseMemoryLimit,
            Self::GrowthLimit { .. } => Cure::RaiseGrowthLimit,
            Self::RankLimit { .. } => Cure::RaiseRankLimit,
            Self::NestingLimit { .. } => Cure::RaiseNestingLimit,
            Self::Delegate { on_cpu, .. } => on_cpu.cure()?,
            _ => return None,
        })
    }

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

impl From<rulite_schema::Error> for Error {
    fn from(error: rulite_schema::Error) -> Self {
        Self::Load(error)
    }
}

impl From<rulite_cpu::ContextError> for Error {
    fn from(error: rulite_cpu::ContextError) -> Self {
        Self::Context(error)
    }
}

impl From<rulite_tensor::Error> for Error {
    fn from(error: rulite_tensor::Error) -> Self {
        Self::Tensor(error)
    }
}

#[cfg(feature = "metadata")]
impl From<rulite_schema::metadata::MetadataError> for Error {
    fn from(error: rulite_schema::metadata::MetadataError) -> Self {
        Self::Metadata(error)
    }
}

impl std::error::Error for Error {}
