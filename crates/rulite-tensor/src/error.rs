use crate::{DType, Shape};

/// The result of an operation on tensors.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a tensor could not be made or read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    #[error("the tensor holds {actual} elements, but {requested} was asked for")]
    WrongType { actual: DType, requested: DType },

    #[error("a {dtype} tensor of shape {shape} takes {expected} bytes, but {given} were given")]
    WrongSize { dtype: DType, shape: Shape, expected: usize, given: usize },

    #[error("the data is not aligned for {dtype} elements; copy it into a `Tensor`")]
    Misaligned { dtype: DType },

    #[error("shape {shape} is too large: a dimension may be at most {}, and the whole must fit in memory", i32::MAX)]
    TooLarge { shape: Shape },

    #[error("could not allocate {bytes} bytes; use smaller inputs or free some memory")]
    OutOfMemory { bytes: usize },

    #[error("the string tensor is malformed: {reason}")]
    BadStrings { reason: &'static str },

    /// An argument that makes no sense, such as a stride of zero.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// An [`Error::Invalid`] with this message.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }
}
