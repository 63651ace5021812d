//! The delegate API of rulite: running parts of a model somewhere other than on rulite's own kernels.
//!
//! A [`Delegate`] looks at the [`Candidates`] of each subgraph and claims the nodes it can run. They are grouped into
//! as few [`Subset`]s as possible, and the delegate makes one [`DelegateKernel`] for each. Data can stay on the
//! delegate's side behind a [`BufferHandle`], and an [`AsyncKernel`] keeps several runs in flight.

#![forbid(unsafe_code)]

mod asynchronous;
mod buffer;
mod candidates;
mod delegate;
mod invocation;
mod plan;
mod subset;

pub use asynchronous::{AsyncKernel, Job, Task, TaskError};
pub use buffer::{BufferHandle, DeviceBuffer};
pub use candidates::Candidates;
pub use delegate::{Delegate, DelegateFlags, DelegateKernel};
pub use invocation::Invocation;
pub use rulite_graph::{NodeSubset, TensorDef};
pub use rulite_kernels::geometry;
pub use subset::Subset;

/// Whatever went wrong on a delegate's side. `?` converts any error into it, and `.into()` a message.
pub type DelegateError = Box<dyn std::error::Error + Send + Sync>;

/// The result of a call into a delegate.
pub type DelegateResult<T = ()> = Result<T, DelegateError>;

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::invocation::{InputPlace, OutputPlace};
    pub use crate::plan::{Claim, Plan};
    pub use crate::subset::Cutout;
}
