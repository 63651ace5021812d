//! Why a file could not be loaded.

use std::path::PathBuf;
use std::{fmt, io};

use crate::ForeignFile;

/// Why a file could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains it")]
pub enum Error {
    #[error("cannot read {path:?}: {reason}")]
    Io { path: PathBuf, reason: io::Error },
    #[error("{0}")]
    NotAModel(ForeignFile),
    #[error("the model is truncated or damaged: it has {len} bytes but refers to more; download or export it again")]
    Truncated { len: usize },
    #[error("the model is damaged ({detail}); download or export it again")]
    Damaged { detail: String },
    #[error(
        "the model describes more than a file of {len} bytes can hold, or has over {} tables; it is damaged or hostile",
        crate::model::MAX_TABLES
    )]
    Oversized { len: usize },
    #[error("the model has format version {0}, but only version 3 is in use; convert it again")]
    Version(u32),
    #[error("the model keeps weights in the file {name:?}; load it from its path, so that they can be found")]
    ExternalWithoutFolder { name: String },
    #[error("the model names the weight file {name:?}, which is outside its folder; keep weights beside the model")]
    ExternalOutsideFolder { name: String },
    #[error("{place}: {fault}")]
    Invalid { place: Place, fault: Fault },
}

/// A part of a model, by its indices in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Place {
    Subgraph(usize),
    Tensor { subgraph: usize, index: usize },
    Node { subgraph: usize, index: usize },
    Signature(usize),
    Metadata(usize),
    ExternalBuffer(usize),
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
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains it")]
pub enum Fault {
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
}

impl Fault {
    pub(crate) fn at(self, place: Place) -> Error {
        Error::Invalid { place, fault: self }
    }
}
