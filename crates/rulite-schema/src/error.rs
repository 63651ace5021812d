//! Why a file could not be loaded.

use std::path::PathBuf;
use std::{fmt, io};

use crate::ForeignFile;

/// Why a file could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model, or one of its weight files, cannot be read.
    #[error("cannot read {path:?}: {reason}")]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        reason: io::Error,
    },
    /// The model's file, or one of its weight files, no longer holds bytes that are needed and are not in memory.
    #[error(
        "{path:?} has changed since it was opened, and bytes that are needed from it are gone; load the model again \
         once the file is complete, and replace files by renaming a new one into place"
    )]
    FileChanged {
        /// The file.
        path: PathBuf,
    },
    /// The file is something else.
    #[error("{0}")]
    NotAModel(ForeignFile),
    /// The model refers to bytes past its end.
    #[error("the model is truncated or damaged: it has {len} bytes but refers to more; download or export it again")]
    Truncated {
        /// The bytes that it has.
        len: usize,
    },
    /// The file is not a well-formed FlatBuffer.
    #[error("the model is damaged ({detail}); download or export it again")]
    Damaged {
        /// What the verifier found.
        detail: String,
    },
    /// The model describes more than its bytes can hold.
    #[error(
        "the model describes more than a file of {len} bytes can hold, or has over {} tables; it is damaged or hostile",
        crate::model::MAX_TABLES
    )]
    Oversized {
        /// The bytes that it has.
        len: usize,
    },
    /// The model has this version of the format, which is not 3.
    #[error("the model has format version {0}, but only version 3 is in use; convert it again")]
    Version(u32),
    /// A model that was loaded from bytes names a weight file.
    #[error("the model keeps weights in the file {name:?}; load it from its path, so that they can be found")]
    ExternalWithoutFolder {
        /// The weight file.
        name: String,
    },
    /// The model names a weight file outside its own folder.
    #[error(
        "the model names the weight file {name:?}, which is outside its folder; keep weights, or the file that \
         a link leads to, beside the model"
    )]
    ExternalOutsideFolder {
        /// The weight file.
        name: String,
    },
    /// The file is well formed, but one of its tensors, nodes or other parts makes no sense.
    #[error("{detail}")]
    Invalid {
        /// Which part, what is wrong with it, and what to do.
        detail: String,
    },
}

/// A part of a model, by its indices in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// A subgraph.
    Subgraph(usize),
    /// A tensor.
    Tensor {
        /// Its subgraph's index.
        subgraph: usize,
        /// Its index.
        index: usize,
    },
    /// A node.
    Node {
        /// Its subgraph's index.
        subgraph: usize,
        /// Its index.
        index: usize,
    },
    /// A signature.
    Signature(usize),
    /// A metadata entry.
    Metadata(usize),
    /// A buffer in a weight file.
    ExternalBuffer(usize),
}

impl Place {
    /// The error that blames this part.
    pub fn invalid(self, why: impl fmt::Display) -> Error {
        Error::Invalid { detail: format!("{self}: {why}") }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subgraph(index) => write!(f, "subgraph {index}"),
            Self::Tensor { subgraph, index } => write!(f, "tensor {index} of subgraph {subgraph}"),
            Self::Node { subgraph, index } => write!(f, "node {index} of subgraph {subgraph}"),
            Self::Signature(index) => write!(f, "signature {index}"),
            Self::Metadata(index) => write!(f, "metadata entry {index}"),
            Self::ExternalBuffer(index) => write!(f, "external buffer {index}"),
        }
    }
}

/// What is wrong with one part of a well-formed file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{value} is no {of} that this version of rulite knows; the model is damaged or needs a newer rulite")]
    Unknown { of: &'static str, value: i64 },
    #[error("it refers to {what} {index}, which the model lacks; the model is damaged")]
    Dangling { what: &'static str, index: i64 },
    #[error("it has no {0}; the model is damaged")]
    Missing(&'static str),
    #[error(
        "it needs {len} bytes at offset {offset} of a file that has {file_len}; the file is truncated, so download it again"
    )]
    PastTheEnd { offset: u64, len: u64, file_len: usize },
    #[error("it has both data of its own and an external buffer; the model is damaged")]
    TwoBuffers,
    #[error("the custom options so far are larger than the whole file; the model is damaged")]
    OverlappingOptions,
    #[error("{0}")]
    Unreadable(String),
}

impl Fault {
    pub(crate) fn at(self, place: Place) -> Error {
        place.invalid(self)
    }
}
