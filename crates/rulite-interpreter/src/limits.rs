use rulite_tensor::Shape;

use crate::{Error, Result};

/// How much a model may ask of an interpreter. The defaults are well above what real models need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    memory: usize,
    rank: usize,
    nesting: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: usize::try_from(16u64 << 30).unwrap_or(usize::MAX), rank: 32, nesting: 32 }
    }
}

impl Limits {
    /// The most bytes for one interpreter's inputs, arenas, variables and dynamic tensors: 16 GiB by default. Resource
    /// variables and tables may take as much again. Weights do not count.
    #[must_use]
    pub fn with_memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// The most dimensions of a tensor: 32 by default.
    #[must_use]
    pub fn with_rank(self, rank: usize) -> Self {
        Self { rank, ..self }
    }

    /// How deep subgraphs may call others, or themselves: 32 by default. Each level takes some of the thread's stack.
    #[must_use]
    pub fn with_nesting(self, depth: usize) -> Self {
        Self { nesting: depth, ..self }
    }

    /// See [`with_memory`](Self::with_memory).
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// See [`with_rank`](Self::with_rank).
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// See [`with_nesting`](Self::with_nesting).
    pub fn nesting(&self) -> usize {
        self.nesting
    }

    pub(crate) fn check_rank(&self, tensor: usize, shape: &Shape) -> Result<()> {
        let (rank, limit) = (shape.rank(), self.rank);
        if rank <= limit { Ok(()) } else { Err(Error::RankLimit { tensor, rank, limit }) }
    }
}
