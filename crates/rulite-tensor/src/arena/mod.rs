//! One allocation for all the tensors of a graph whose sizes are known, and the plan that lets them share it.
//!
//! [`plan`] works in two parts. `blocks` decides which tensors use the very same bytes, as views, as parts or by working
//! in place; `offsets` then lays the resulting blocks out so that those alive together do not meet.

mod blocks;
mod loans;
mod offsets;
#[cfg(test)]
mod tests;

use std::ops::Range;

use smallvec::SmallVec;

use self::blocks::{Blocks, Root};
pub use self::loans::{Lender, Readable};
use crate::{Error, Result};

/// A way for an output to use an input's memory. It is a permission, which the planner may leave unused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// The output may overwrite this input, if they are of one size.
    InPlace(usize),
    /// The output is a run of an input's bytes.
    View {
        /// Which input.
        input: usize,
        /// Where in its bytes the run starts.
        offset: usize,
    },
    /// The output is the bytes of all the inputs, end to end, so that those may be written straight into it.
    Joined,
}

/// What the planner needs to know of a tensor.
#[derive(Clone, Copy, Debug)]
pub struct TensorRequest {
    /// Its size.
    pub bytes: usize,
    /// What its address must be a multiple of, at most [`ALIGNMENT`](crate::buffer::ALIGNMENT).
    pub alignment: usize,
    /// Who stores it, and for how long.
    pub role: Role,
}

/// Who stores a tensor, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The arena, from the step that writes it to the last one that reads it.
    Temporary,
    /// The arena, from the step that writes it until after the last step.
    Kept,
    /// The caller, who leaves it unchanged while the steps run. Temporaries may be views of it.
    Borrowed,
    /// Somebody else. Nothing shares its memory.
    Elsewhere,
}

/// What the planner needs to know of a step. Tensors are named by their index in the list of requests.
#[derive(Clone, Copy, Debug)]
pub struct StepRequest<'a> {
    /// The tensors that it reads.
    pub inputs: &'a [Option<usize>],
    /// The tensors that it writes. No other step writes them.
    pub outputs: &'a [usize],
    /// Positions among the outputs, in ascending order, each with a way to share memory; the better ways come first.
    pub sharing: &'a [(usize, Sharing)],
    /// The working memory that it needs while it runs.
    pub scratch_bytes: usize,
}

/// Where a tensor's bytes are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In this range of the arena.
    Arena(Range<usize>),
    /// In this range of that [`Role::Borrowed`] tensor.
    Within(usize, Range<usize>),
}

/// How a step is to run.
#[derive(Clone, Debug, Default)]
pub struct StepLayout {
    /// Whether its outputs are views or were written in parts, so that it must not run at all.
    pub elided: bool,
    /// Positions among its inputs, each with the position of the output that has taken over its bytes.
    pub in_place: SmallVec<[(usize, usize); 1]>,
    /// Its working memory in the arena.
    pub scratch: Range<usize>,
}

/// Where everything goes.
#[derive(Clone, Debug)]
pub struct Plan {
    /// For each tensor, its place, if it is temporary or kept and a step writes it.
    pub tensors: Vec<Option<Placement>>,
    /// One for each step.
    pub steps: Vec<StepLayout>,
    /// The size of the arena.
    pub bytes: usize,
    /// The most bytes that are alive at one step. No layout of the same blocks is smaller.
    pub lower_bound_bytes: usize,
}

/// Places the tensors and working memory of `steps`, which run in order, in near-linear time.
pub fn plan(tensors: &[TensorRequest], steps: &[StepRequest<'_>]) -> Result<Plan> {
    let mut blocks = Blocks::new(tensors, steps);
    let layouts: Vec<_> = steps.iter().enumerate().map(|(time, step)| blocks.add_step(time, step)).collect();
    let layout = blocks.lay_out().ok_or(Error::OutOfMemory { bytes: usize::MAX })?;

    let range = |start: usize, bytes: usize| start..start + bytes;
    let placements = tensors.iter().enumerate().map(|(index, tensor)| match (blocks.member(index)?, tensor.role) {
        (_, Role::Borrowed) => None,
        ((Root::Block(block), offset), _) => {
            Some(Placement::Arena(range(layout.offsets[block] + offset, tensor.bytes)))
        }
        ((Root::Borrowed(root), offset), _) => Some(Placement::Within(root, range(offset, tensor.bytes))),
        ((Root::Empty, _), _) => Some(Placement::Arena(0..0)),
    });
    let steps = layouts.into_iter().zip(steps).map(|((step, scratch), request)| StepLayout {
        scratch: scratch.map_or(0..0, |block| range(layout.offsets[block], request.scratch_bytes)),
        ..step
    });
    Ok(Plan {
        tensors: placements.collect(),
        steps: steps.collect(),
        bytes: layout.bytes,
        lower_bound_bytes: layout.lower_bound_bytes,
    })
}
