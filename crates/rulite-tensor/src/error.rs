use crate::{DType, Shape};

/// The result of an operation on tensors.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a tensor could not be made or read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The elements were asked for as another type than they have.
    #[error("the tensor holds {actual} elements, but {requested} was asked for")]
    WrongType {
        /// The type that they have.
        actual: DType,
        /// The type that was asked for.
        requested: DType,
    },

    /// The data is not as long as the shape needs.
    #[error("a {dtype} tensor of shape {shape} takes {expected} bytes, but {given} were given")]
    WrongSize {
        /// The tensor's type.
        dtype: DType,
        /// The tensor's shape.
        shape: Shape,
        /// The bytes that it takes.
        expected: usize,
        /// The bytes that were given.
        given: usize,
    },

    /// The data's address does not suit the elements.
    #[error("the data is not aligned for {dtype} elements; copy it into a `Tensor`")]
    Misaligned {
        /// The tensor's type.
        dtype: DType,
    },

    /// A shape fails [`Shape::check`], or has more bytes than can be addressed.
    #[error("shape {shape} is too large: a dimension may be at most {}, and the whole must fit in memory", i32::MAX)]
    TooLarge {
        /// The shape.
        shape: Shape,
    },

    /// An allocation failed.
    #[error("could not allocate {bytes} bytes; use smaller inputs or free some memory")]
    OutOfMemory {
        /// Its size.
        bytes: usize,
    },

    /// A constant is not in memory, and its file no longer gives it.
    #[error("{reason}")]
    Gone {
        /// What became of the file.
        reason: String,
    },

    /// The bytes of a string tensor are not laid out as [`Strings`](crate::Strings) describes.
    #[error("the string tensor is malformed: {reason}")]
    BadStrings {
        /// What is wrong with them.
        reason: &'static str,
    },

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
