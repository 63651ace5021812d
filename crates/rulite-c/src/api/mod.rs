//! The exported functions. Their comments go into the header.

mod asynchronous;
mod common;
mod context;
mod delegate;
mod extensions;
mod external;
mod interpreter;
mod links;
mod model;
mod node;
mod opaque_tensor;
mod operator;
mod options;
mod owned_tensor;
mod resolver;
mod signature_runner;
mod tensor;
mod tensor_builder;

pub(crate) use options::TfLiteInterpreterOptions;
