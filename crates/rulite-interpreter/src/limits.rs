use std::sync::OnceLock;

use rulite_graph::internal::Graph;
use rulite_tensor::{Shape, TensorInfo};

use crate::{Error, Result};

/// A step of this size is within any growth limit.
const FREE_GROWTH_BYTES: usize = 128 << 20;

/// Weights and inputs count as at least this much, since a few pixels may rightly be enlarged to fill a screen.
const LEAST_GIVEN_BYTES: usize = 64 << 10;

/// How much a model may ask of an interpreter. The defaults are well above what real models need.
///
/// Give them to [`InterpreterBuilder::limits`](crate::InterpreterBuilder::limits).
///
/// ```
/// # use rulite_interpreter as rulite;
/// let limits = rulite::Limits::default().with_memory(512 << 20).with_nesting(4);
/// assert_eq!((limits.memory(), limits.nesting()), (512 << 20, 4));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    memory: usize,
    growth: usize,
    rank: usize,
    nesting: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: usize::try_from(16u64 << 30).unwrap_or(usize::MAX), growth: 20_000, rank: 32, nesting: 32 }
    }
}

impl Limits {
    /// The most bytes for one interpreter's inputs, arenas, dynamic tensors, variables and tables: 16 GiB by default.
    /// Weights do not count.
    #[must_use]
    pub fn with_memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// How many times larger than the model's weights and inputs together one step's outputs and working memory may be:
    /// 20,000 by default, which admits the distances between as many points. Weights and inputs count as at least 64 KiB,
    /// and a step of up to 128 MiB always passes.
    ///
    /// This is what refuses a file of a few hundred bytes that pads, tiles or resizes its input to gigabytes.
    #[must_use]
    pub fn with_growth(self, factor: usize) -> Self {
        Self { growth: factor, ..self }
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

    /// See [`with_growth`](Self::with_growth).
    pub fn growth(&self) -> usize {
        self.growth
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

    /// Whether a step may write this many bytes.
    pub(crate) fn admits_step(&self, bytes: usize, given: &Given, graph: &Graph) -> bool {
        bytes <= FREE_GROWTH_BYTES || bytes <= given.bytes(graph).saturating_mul(self.growth)
    }
}

/// The data that an interpreter was given, which the growth limit is a multiple of.
#[derive(Default)]
pub(crate) struct Given {
    /// Summed only if a step is large enough for it to matter.
    weights: OnceLock<usize>,
    /// The most that any entry point has had, because one may leave its inputs in a variable for another.
    inputs: usize,
}

impl Given {
    pub(crate) fn note_inputs<'i>(&mut self, inputs: impl Iterator<Item = &'i TensorInfo>) {
        let bytes = inputs.filter_map(|input| input.byte_len().ok()?).fold(0, usize::saturating_add);
        self.inputs = self.inputs.max(bytes);
    }

    pub(crate) fn bytes(&self, graph: &Graph) -> usize {
        self.weights.get_or_init(|| graph.constant_bytes()).saturating_add(self.inputs).max(LEAST_GIVEN_BYTES)
    }
}
