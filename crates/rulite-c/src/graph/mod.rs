//! Subgraphs and nodes as kernels in C see them, and those kernels as rulite's operators.
//!
//! LiteRT lets a delegate edit the plan at once, with the file's numbers for nodes and tensors. So a context keeps a
//! `plan` of its own, and an interpreter is built from that, with a `bridge` operator for each node that C runs.

mod bridge;
mod context;
mod delegate;
mod node;
mod operator;
mod plan;
mod shelf;

pub(crate) use bridge::builder;
pub(crate) use context::{Contexts, TfLiteOpaqueContext};
pub(crate) use node::TfLiteOpaqueNode;
pub(crate) use operator::*;
