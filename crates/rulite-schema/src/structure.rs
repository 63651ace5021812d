//! A model's structure as plain data, just as a file states it. Nothing here has been checked.

use std::sync::Arc;

use crate::{Builtin, Data, Options, TensorType};

/// The tensor index that stands for an optional tensor that was left out.
pub const ABSENT: i32 = -1;

/// A list of nodes with the tensors between them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subgraph {
    /// May be empty.
    pub name: String,
    /// What every tensor index in this subgraph counts in.
    pub tensors: Vec<Tensor>,
    /// The tensors that the caller fills.
    pub inputs: Vec<i32>,
    /// The tensors that the caller reads.
    pub outputs: Vec<i32>,
    /// In the order in which they run.
    pub nodes: Vec<Node>,
}

/// An input, output, constant, variable or intermediate result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tensor {
    /// May be empty, and need not be unique.
    pub name: String,
    /// The type of the elements.
    pub kind: TensorType,
    /// The shape at conversion, with 1 for each free dimension.
    pub shape: Vec<i32>,
    /// `shape` with -1 for each free dimension. Empty if there is none.
    pub shape_signature: Vec<i32>,
    /// Tells a scalar from a tensor of unknown rank; older converters never set it.
    pub has_rank: bool,
    /// Whether the tensor keeps its value from one run to the next.
    pub is_variable: bool,
    /// How integers stand for real numbers.
    pub quantization: Option<Quantization>,
    /// How `data` is compressed.
    pub sparsity: Option<Sparsity>,
    /// A constant's elements, little-endian.
    pub data: Option<Data>,
}

/// How integers stand for real numbers: `real = scale * (integer - zero_point)`.
#[derive(Clone, Debug, PartialEq)]
pub enum Quantization {
    /// One pair of parameters, or one for each index along `dimension`.
    Affine {
        /// Never empty in a file that was read.
        scales: Vec<f32>,
        /// As many as `scales`.
        zero_points: Vec<i64>,
        /// Matters only with several scales.
        dimension: i32,
    },
    /// One pair of parameters for each block of elements.
    Blockwise {
        /// The tensor that holds the scales.
        scales: i32,
        /// The tensor that holds the zero points, or [`ABSENT`] if they are all zero.
        zero_points: i32,
        /// A block's length along the last dimension.
        block_size: i32,
        /// A block's extent in every dimension, in newer files; otherwise empty.
        block_shape: Vec<i32>,
    },
    /// One pair of parameters for each combination of indices along `dimensions`, and each block.
    MultiAxis {
        /// The tensor that holds the scales.
        scales: i32,
        /// The tensor that holds the zero points, or [`ABSENT`] if they are all zero.
        zero_points: i32,
        /// Zero if there are no blocks.
        block_size: i32,
        /// The dimensions along which the parameters vary.
        dimensions: Vec<i32>,
    },
}

/// The layout of a sparse constant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sparsity {
    /// The dimensions from outermost to innermost; those of a block count on from the rank.
    pub traversal_order: Vec<i32>,
    /// For each dimension of a block, the tensor's dimension that it divides.
    pub block_map: Vec<i32>,
    /// One for each entry of `traversal_order`.
    pub dimensions: Vec<SparseDimension>,
}

/// How one dimension of a sparse constant is stored.
#[derive(Clone, Debug, PartialEq)]
pub enum SparseDimension {
    /// Every index up to this size is stored.
    Dense(i32),
    /// Only some indices are stored.
    Compressed {
        /// Where each parent's run of `indices` starts, and where the last one ends.
        segments: Vec<i32>,
        /// The indices that are stored.
        indices: Vec<i32>,
    },
}

/// Which operator a node runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OperatorCode {
    /// One that the format defines.
    Builtin(Builtin),
    /// One known only by its name.
    Custom(Arc<str>),
}

impl From<Builtin> for OperatorCode {
    fn from(builtin: Builtin) -> Self {
        Self::Builtin(builtin)
    }
}

impl From<&str> for OperatorCode {
    fn from(name: &str) -> Self {
        Self::Custom(name.into())
    }
}

/// One use of an operator.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The operator.
    pub code: OperatorCode,
    /// The operator's version, which rises when it gains a type or an option.
    pub version: i32,
    /// May hold [`ABSENT`].
    pub inputs: Vec<i32>,
    /// The tensors that the node writes.
    pub outputs: Vec<i32>,
    /// Tensors that only lend their quantization to steps inside an integer LSTM.
    pub intermediates: Vec<i32>,
    /// The operator's settings.
    pub options: Options,
}

/// A named entry point: a subgraph, with names for its inputs and outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// The entry point's name.
    pub key: String,
    /// The subgraph that it runs.
    pub subgraph: u32,
    /// Names and tensor indices.
    pub inputs: Vec<(String, u32)>,
    /// Names and tensor indices.
    pub outputs: Vec<(String, u32)>,
}
