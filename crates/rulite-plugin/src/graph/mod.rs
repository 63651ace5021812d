//! Subgraphs and nodes as kernels in C see them, and those kernels as rulite's operators and delegates.
//!
//! A `host` owns the contexts of one interpreter. An `adapter` is a delegate in C as a [`rulite::delegate::Delegate`]: while
//! it claims, C's calls edit the interpreter's own plan, through `offer`. A `bridge` runs one node's kernel.

mod adapter;
mod bridge;
mod classic;
mod context;
mod delegate;
mod host;
mod model;
mod node;
mod offer;
mod operator;
mod shelf;

pub use adapter::Adapter;
pub use context::{Contexts, TfLiteOpaqueContext};
pub use host::Host;
pub use model::TfLiteModel;
pub use node::TfLiteOpaqueNode;
pub use operator::*;
pub(crate) use shelf::Shelf;
