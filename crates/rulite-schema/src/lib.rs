//! The .tflite file format: verified loading and a small model writer.

mod builtin;
#[rustfmt::skip]
#[allow(warnings, unsafe_code, unsafe_op_in_unsafe_fn, unreachable_pub, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated;
pub mod options;

pub use builtin::Builtin;
pub use options::{OptionTable, Options, TensorType};
