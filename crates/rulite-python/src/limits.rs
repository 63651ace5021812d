//! `rulite.Limits`, to and from Rust.

use pyo3::prelude::*;

/// The attributes of a `rulite.Limits`.
#[derive(FromPyObject)]
pub(crate) struct Limits {
    memory: usize,
    growth: usize,
    rank: usize,
    nesting: usize,
}

impl From<Limits> for rulite::Limits {
    fn from(Limits { memory, growth, rank, nesting }: Limits) -> Self {
        Self::default().with_memory(memory).with_growth(growth).with_rank(rank).with_nesting(nesting)
    }
}

/// For memory, growth, rank and nesting.
#[pyfunction]
pub(crate) fn default_limits() -> (usize, usize, usize, usize) {
    let limits = rulite::Limits::default();
    (limits.memory(), limits.growth(), limits.rank(), limits.nesting())
}
