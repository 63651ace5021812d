//! Decides which tensors use the same bytes.

use smallvec::SmallVec;

use super::offsets::Block;
use super::{Role, Sharing, StepLayout, StepRequest, TensorRequest};

/// The memory at the end of a chain of aliases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Root {
    Block(usize),
    Borrowed(usize),
    Empty,
}

/// A root, and an offset into it.
type Member = (Root, usize);

/// The blocks that the steps so far need. A block lives as long as the last of its members.
pub(super) struct Blocks<'a> {
    tensors: &'a [TensorRequest],
    last_uses: Vec<usize>,
    /// For each block, how many inputs of the current step lie in it.
    readers: Vec<usize>,
    pub(super) list: Vec<Block>,
    /// For each tensor, where it lies.
    pub(super) members: Vec<Option<Member>>,
}

impl<'a> Blocks<'a> {
    pub(super) fn new(tensors: &'a [TensorRequest], steps: &[StepRequest<'_>]) -> Self {
        let mut last_uses: Vec<_> =
            tensors.iter().map(|tensor| if tensor.role == Role::Kept { steps.len() } else { 0 }).collect();
        for (time, step) in steps.iter().enumerate() {
            for &tensor in step.inputs.iter().flatten().chain(step.outputs) {
                last_uses[tensor] = last_uses[tensor].max(time);
            }
        }
        let borrowed = |(index, tensor): (usize, &TensorRequest)| {
            (tensor.role == Role::Borrowed).then_some((Root::Borrowed(index), 0))
        };
        let members = tensors.iter().enumerate().map(borrowed).collect();
        Self { tensors, last_uses, readers: Vec::new(), list: Vec::new(), members }
    }

    /// Finds room for a step's outputs. Returns how it is to run, and the block of its scratch.
    pub(super) fn add_step(&mut self, time: usize, step: &StepRequest<'_>) -> (StepLayout, Option<usize>) {
        if let Some(views) = self.views(step) {
            step.outputs.iter().zip(views).for_each(|(&output, member)| self.join(output, member));
            return (StepLayout { elided: true, ..StepLayout::default() }, None);
        }
        let in_place = self.work_in_place(time, step);
        for &output in step.outputs {
            if self.in_arena(output) && self.members[output].is_none() {
                let root = self.add_block(self.tensors[output].bytes, time).map_or(Root::Empty, Root::Block);
                self.join(output, (root, 0));
            }
        }
        (StepLayout { in_place, ..StepLayout::default() }, self.add_block(step.scratch_bytes, time))
    }

    /// Where each output would lie, if all of them can be views and that is worth it.
    fn views(&self, step: &StepRequest<'_>) -> Option<SmallVec<[Member; 2]>> {
        step.sharing.first()?;
        let viewed = step.outputs.iter().fold(0usize, |sum, &output| sum.saturating_add(self.tensors[output].bytes));
        let mut ways = step.sharing;
        let place = |(position, &output): (usize, &usize)| {
            let own = ways.split_off(..ways.partition_point(|&(other, _)| other <= position))?;
            if !self.in_arena(output) {
                return None;
            }
            if self.tensors[output].bytes == 0 {
                return Some((Root::Empty, 0));
            }
            own.iter().find_map(|&(_, sharing)| match sharing {
                Sharing::View { input, offset } => self.view((*step.inputs.get(input)?)?, offset, output, viewed),
                Sharing::InPlace(_) => None,
            })
        };
        step.outputs.iter().enumerate().map(place).collect()
    }

    fn view(&self, input: usize, offset: usize, output: usize, viewed_bytes: usize) -> Option<Member> {
        let (root, start) = self.members[input]?;
        let wanted = self.tensors[output];
        let fits = offset.checked_add(wanted.bytes)? <= self.tensors[input].bytes
            && (start + offset).is_multiple_of(wanted.alignment);
        let suits = match root {
            // A small part must not keep a large block alive.
            Root::Block(block) => {
                viewed_bytes >= self.list[block].bytes / 2 || self.last_uses[output] <= self.list[block].last
            }
            // A kept tensor must outlast the caller's next write.
            Root::Borrowed(_) => wanted.role != Role::Kept,
            Root::Empty => false,
        };
        (fits && suits).then(|| (root, start + offset))
    }

    /// Lets outputs take over the blocks that nothing needs after this step, and that it reads through one input only.
    fn work_in_place(&mut self, time: usize, step: &StepRequest<'_>) -> SmallVec<[(usize, usize); 1]> {
        let mut in_place = SmallVec::new();
        self.count_readers(step, |readers| readers + 1);
        for &(position, sharing) in step.sharing {
            if let Sharing::InPlace(input_position) = sharing
                && let Some(&Some(input)) = step.inputs.get(input_position)
                && let Some(&output) = step.outputs.get(position)
                && let Some((Root::Block(block), _)) = self.members[input]
                && self.in_arena(output)
                && self.members[output].is_none()
                && (self.list[block].last, self.readers[block]) == (time, 1)
                && [input, output].iter().all(|&tensor| self.tensors[tensor].bytes == self.list[block].bytes)
            {
                self.readers[block] = 0;
                self.join(output, (Root::Block(block), 0));
                in_place.push((input_position, position));
            }
        }
        self.count_readers(step, |_| 0);
        in_place
    }

    fn count_readers(&mut self, step: &StepRequest<'_>, update: fn(usize) -> usize) {
        for &input in step.inputs.iter().flatten() {
            if let Some((Root::Block(block), _)) = self.members[input] {
                self.readers[block] = update(self.readers[block]);
            }
        }
    }

    fn in_arena(&self, tensor: usize) -> bool {
        matches!(self.tensors[tensor].role, Role::Temporary | Role::Kept)
    }

    fn add_block(&mut self, bytes: usize, time: usize) -> Option<usize> {
        (bytes > 0).then(|| {
            self.list.push(Block { bytes, first: time, last: time });
            self.readers.push(0);
            self.list.len() - 1
        })
    }

    fn join(&mut self, tensor: usize, member: Member) {
        if let (Root::Block(block), _) = member {
            self.list[block].last = self.list[block].last.max(self.last_uses[tensor]);
        }
        self.members[tensor] = Some(member);
    }
}
