use rulite_schema::Error as LoadError;
use rulite_schema::internal::Place;
use rulite_tensor::{DType, Shape};

const DAMAGED: &str = "the model is damaged, so download or export it again";

/// What is wrong with one tensor, node or subgraph.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Defect {
    #[error("it refers to {what} {index}, but there are {count}; {DAMAGED}")]
    OutOfRange { what: &'static str, index: i32, count: usize },

    #[error("it asks for version {0} of its operator; {DAMAGED}")]
    Version(i32),

    #[error("it has {0} dimensions, and rulite allows {most}", most = super::tensor::MAX_RANK)]
    Rank(usize),

    #[error("its shape has the dimension {0}; {DAMAGED}")]
    NegativeDimension(i32),

    #[error("a {dtype} constant of shape {shape} takes {needed} bytes, but its buffer has {stored}; {DAMAGED}")]
    ShortBuffer { dtype: DType, shape: Shape, needed: usize, stored: usize },

    #[error("a variable can have neither stored data nor elements of varying size; {DAMAGED}")]
    Variable,

    #[error("it has {scales} scales but {zero_points} zero points; {DAMAGED}")]
    ZeroPointCount { scales: usize, zero_points: usize },

    #[error("its zero point {0} does not fit 32 bits; quantize the model again")]
    ZeroPoint(i64),

    #[error("it has {scales} scales along dimension {axis} of shape {shape}; {DAMAGED}")]
    ScaleCount { scales: usize, axis: i32, shape: Shape },

    #[error("its blocks of quantization do not suit its shape {0}; {DAMAGED}")]
    Block(Shape),

    #[error("its {what} must be a constant of {count} {kind} values, but tensor {index} is not; {DAMAGED}")]
    BlockParameters { what: &'static str, kind: &'static str, count: usize, index: i32 },

    #[error("it is sparse, but {0}; {DAMAGED}")]
    Sparsity(&'static str),

    #[error("sparse and copied constants would take over {limit} bytes, the most that a file of this size may ask for")]
    Expansion { limit: usize },

    #[error("it reads tensor {0}, which is no input or constant and which no earlier node writes; {DAMAGED}")]
    NoSource(usize),

    #[error("it supplies tensor {tensor}, which is already {source_kind}; {DAMAGED}")]
    SecondSource { tensor: usize, source_kind: &'static str },

    #[error(transparent)]
    Tensor(#[from] rulite_tensor::Error),
}

impl Defect {
    pub(super) fn at(self, place: Place) -> LoadError {
        place.invalid(self)
    }
}
