use std::fmt;

/// The result of preparing or running an operator.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operator could not be prepared or run. An interpreter adds which node it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The shapes, types, options or values make no sense for the operator.
    #[error("{0}")]
    Invalid(String),

    /// They make sense, but the kernel does not implement them.
    #[error("{0} is not supported")]
    Unsupported(String),

    /// A tensor could not be read or allocated.
    #[error(transparent)]
    Tensor(#[from] rulite_tensor::Error),

    /// Preparation needs this input's values, which exist only once the graph runs. Pass it on: it is tried again then.
    #[error("the values of input {0} are not known yet")]
    NeedsValue(usize),

    /// Tensors would take more memory than the interpreter's limit allows.
    #[error("tensors would take {needed} bytes, but the memory limit is {limit}")]
    MemoryLimit {
        /// The total that would be reached.
        needed: usize,
        /// The limit.
        limit: usize,
    },

    /// Whatever else went wrong, in a custom operator, say.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// An [`Error::Invalid`] with this message.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    /// An [`Error::Unsupported`] that names this thing, such as `"a float64 input"`.
    pub fn unsupported(thing: impl Into<String>) -> Self {
        Self::Unsupported(thing.into())
    }

    /// An [`Error::Other`] that carries this error, or this message.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into())
    }
}

/// Marks the way to an error as cold, so that the compiler spends no code on its speed.
#[cold]
#[inline(never)]
pub(crate) fn formatted(kind: fn(String) -> Error, message: fmt::Arguments<'_>) -> Error {
    kind(fmt::format(message))
}

/// Makes an [`Error::Invalid`] from a format string.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::formatted($crate::Error::Invalid, format_args!($($message)*)) };
}

/// Makes an [`Error::Unsupported`] from a format string that names the thing, such as `"{dtype} input"`.
macro_rules! unsupported {
    ($($thing:tt)*) => { $crate::error::formatted($crate::Error::Unsupported, format_args!($($thing)*)) };
}

/// Returns an [`Error::Invalid`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)*));
        }
    };
}

pub(crate) use {ensure, invalid, unsupported};
