//! The `.tflite` file format: its operators, their [`options`], and why a file may be refused.
//!
//! This is a part of the crate `rulite`, which offers all that is documented here. Depend on that.

mod builtin;
mod bytes;
mod compose;
mod control_edges;
mod error;
mod external;
mod field;
mod file;
mod foreign;
#[rustfmt::skip]
#[allow(warnings, unsafe_code, unsafe_op_in_unsafe_fn, unreachable_pub, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated;
#[cfg(feature = "metadata")]
pub mod metadata;
mod model;
pub mod options;
mod read;
mod structure;
#[cfg(test)]
mod tests;
mod verifier;
mod write;

pub use builtin::Builtin;
pub use error::Error;
pub use file::FilePart;
pub use foreign::ForeignFile;
pub use options::{OptionTable, Options, TensorType};

use crate::internal::*;

/// What the other rulite crates need. It is not offered to users and may change in any release.
///
/// A [`Model`] is a file whose layout has been verified. It hands out its [`Subgraph`]s as plain data, just as the file
/// states them; whether their indices and shapes make sense is for `rulite-graph` to check. A [`ModelWriter`] turns the
/// same data back into a file.
///
/// ```
/// use rulite_schema::internal::{Model, ModelWriter, Subgraph, Tensor};
/// use rulite_schema::{Builtin, Options, TensorType};
///
/// let mut graph = Subgraph::default();
/// let x = graph.input(Tensor::new(TensorType::Float32, &[2]).named("x"));
/// let bias = graph.tensor(Tensor::constant(&[2], &[0.5f32, 1.5]));
/// let sum = graph.apply(Builtin::Add, &[x, bias], Options::None, Tensor::new(TensorType::Float32, &[2]));
/// graph.outputs.push(sum);
///
/// let model = Model::from_bytes(ModelWriter::from(graph).finish())?;
/// assert_eq!(model.subgraphs()?[0].nodes[0].inputs, [x, bias]);
/// # Ok::<(), rulite_schema::Error>(())
/// ```
#[doc(hidden)]
pub mod internal {
    pub use crate::bytes::Bytes;
    pub use crate::compose::Scalar;
    pub use crate::error::Place;
    pub use crate::file::Data;
    pub use crate::model::Model;
    pub use crate::structure::{
        ABSENT, Node, OperatorCode, Quantization, Signature, SparseDimension, Sparsity, Subgraph, Tensor,
    };
    pub use crate::write::ModelWriter;
}
