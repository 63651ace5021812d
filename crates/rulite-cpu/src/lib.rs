//! The CPU backend of rulite: threads, packed weights, GEMM and SIMD micro-kernels.
//!
//! This crate knows neither the file format nor the graph. Its kernels work on slices, and are written once over the
//! vectors of every instruction set; an [`Isa`] chooses among them at run time.

#![allow(unsafe_code)]

mod context;
mod isa;
mod simd;

pub use context::{
    CachePolicy, CacheStatistics, ContextError, Cpu, CpuContext, CpuContextBuilder, PackRequest, PackedWeights,
    ThreadHold, WeightKey,
};
pub use isa::Isa;

/// What the other rulite crates need. It is not offered to users and may change in any release.
#[doc(hidden)]
pub mod internal {}
