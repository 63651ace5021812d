//! The exported functions. Their comments go into the header.

mod asynchronous;
mod common;
mod context;
mod delegate;
mod extensions;
mod interpreter;
mod links;
mod model;
mod node;
mod opaque_tensor;
mod operator;
mod options;
mod resolver;
mod signature_runner;
mod tensor;
mod tensor_builder;

pub(crate) use asynchronous::TfLiteAsyncKernel;
pub(crate) use model::TfLiteModel;
pub(crate) use options::TfLiteInterpreterOptions;
