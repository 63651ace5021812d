//! Decides which tensors use the same bytes.

use smallvec::SmallVec;

use super::offsets::{self, Block, Layout};
use super::{Role, Sharing, StepLayout, StepRequest, TensorRequest};
use crate::internal::sort_indices;

/// The memory at the end of a chain of aliases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Root {
    Block(usize),
    Borrowed(usize),
    Empty,
}

/// A root, and an offset into it.
type Member = (Root, usize);

/// What is known of a block besides its size and life.
#[derive(Clone, Copy, Default)]
struct Notes {
    /// How many inputs of the current step lie in it.
    readers: usize,
    /// The greatest among its members'.
    alignment: usize,
    has_parts: bool,
    /// The block that it has become a part of, and where in that. Parts have no parts of their own.
    moved_to: Option<(usize, usize)>,
}

/// The blocks that the steps so far need. A block lives as long as the last of its members.
pub(super) struct Blocks<'a> {
    tensors: &'a [TensorRequest],
    last_uses: Vec<usize>,
    list: Vec<Block>,
    /// One for each block.
    notes: Vec<Notes>,
    /// For each tensor, where it was put.
    members: Vec<Option<Member>>,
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
        Self { tensors, last_uses, list: Vec::new(), notes: Vec::new(), members }
    }

    /// Where a tensor lies.
    pub(super) fn member(&self, tensor: usize) -> Option<Member> {
        match self.members[tensor]? {
            (Root::Block(block), offset) => {
                let (whole, start) = self.notes[block].moved_to.unwrap_or((block, 0));
                Some((Root::Block(whole), start + offset))
            }
            member => Some(member),
        }
    }

    /// Gives an offset to each block that is not a part of another. `None` if there are not addresses enough.
    pub(super) fn lay_out(&self) -> Option<Layout> {
        let mut order = Vec::from_iter((0..self.list.len()).filter(|&block| self.notes[block].moved_to.is_none()));
        sort_indices(&mut order, |block| self.list[block].first);
        let layout = offsets::lay_out(&Vec::from_iter(order.iter().map(|&block| self.list[block])))?;
        let mut offsets = vec![0; self.list.len()];
        order.into_iter().zip(layout.offsets).for_each(|(block, offset)| offsets[block] = offset);
        Some(Layout { offsets, ..layout })
    }

    /// Finds room for a step's outputs. Returns how it is to run, and the block of its scratch.
    pub(super) fn add_step(&mut self, time: usize, step: &StepRequest<'_>) -> (StepLayout, Option<usize>) {
        if let Some(members) = self.views(step).or_else(|| Some([self.gather_parts(step)?][..].into())) {
            step.outputs.iter().zip(members).for_each(|(&output, member)| self.join(output, member));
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
                Sharing::InPlace(_) | Sharing::Joined => None,
            })
        };
        step.outputs.iter().enumerate().map(place).collect()
    }

    fn view(&self, input: usize, offset: usize, output: usize, viewed_bytes: usize) -> Option<Member> {
        let (root, start) = self.member(input)?;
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

    /// Moves the blocks of a step's inputs into one, if that makes its output.
    fn gather_parts(&mut self, step: &StepRequest<'_>) -> Option<Member> {
        let &[output] = step.outputs else { return None };
        (self.in_arena(output) && step.sharing.contains(&(0, Sharing::Joined))).then_some(())?;
        self.count_readers(step, |readers| readers + 1);
        let parts = self.parts(step, self.tensors[output].bytes);
        self.count_readers(step, |_| 0);

        let (parts, bytes) = (parts?, self.tensors[output].bytes);
        let earliest = self.list[parts.iter().map(|&(block, _)| block).min()?];
        // A small part must not call up a large block early.
        let whole = (earliest.bytes >= bytes / 4).then(|| self.add_block(bytes, earliest.first))??;
        self.notes[whole].has_parts = true;
        for (block, start) in parts {
            self.list[whole].last = self.list[whole].last.max(self.list[block].last);
            self.notes[block].moved_to = Some((whole, start));
        }
        Some((Root::Block(whole), 0))
    }

    /// The block of each input, and where it would start, if each fills one of its own and together they are `bytes` long.
    fn parts(&self, step: &StepRequest<'_>, bytes: usize) -> Option<Vec<(usize, usize)>> {
        let (mut parts, mut end) = (Vec::new(), 0usize);
        for &input in step.inputs.iter().flatten().filter(|&&input| self.tensors[input].bytes > 0) {
            let (Root::Block(block), _) = self.member(input)? else { return None };
            let (Notes { readers, alignment, has_parts, .. }, len) = (self.notes[block], self.list[block].bytes);
            (readers == 1 && !has_parts && len == self.tensors[input].bytes && end.is_multiple_of(alignment))
                .then(|| parts.push((block, end)))?;
            end = end.checked_add(len)?;
        }
        (end == bytes).then_some(parts)
    }

    /// Lets outputs take over the blocks that nothing needs after this step, and that it reads through one input only.
    fn work_in_place(&mut self, time: usize, step: &StepRequest<'_>) -> SmallVec<[(usize, usize); 1]> {
        let mut in_place = SmallVec::new();
        self.count_readers(step, |readers| readers + 1);
        for &(position, sharing) in step.sharing {
            if let Sharing::InPlace(input_position) = sharing
                && let Some(&Some(input)) = step.inputs.get(input_position)
                && let Some(&output) = step.outputs.get(position)
                && let Some((Root::Block(block), _)) = self.member(input)
                && self.in_arena(output)
                && self.members[output].is_none()
                && (self.list[block].last, self.notes[block].readers) == (time, 1)
                && [input, output].iter().all(|&tensor| self.tensors[tensor].bytes == self.list[block].bytes)
            {
                self.notes[block].readers = 0;
                self.join(output, (Root::Block(block), 0));
                in_place.push((input_position, position));
            }
        }
        self.count_readers(step, |_| 0);
        in_place
    }

    fn count_readers(&mut self, step: &StepRequest<'_>, update: fn(usize) -> usize) {
        for &input in step.inputs.iter().flatten() {
            if let Some((Root::Block(block), _)) = self.member(input) {
                self.notes[block].readers = update(self.notes[block].readers);
            }
        }
    }

    fn in_arena(&self, tensor: usize) -> bool {
        matches!(self.tensors[tensor].role, Role::Temporary | Role::Kept)
    }

    fn add_block(&mut self, bytes: usize, time: usize) -> Option<usize> {
        (bytes > 0).then(|| {
            self.list.push(Block { bytes, first: time, last: time });
            self.notes.push(Notes::default());
            self.list.len() - 1
        })
    }

    fn join(&mut self, tensor: usize, member: Member) {
        if let (Root::Block(block), _) = member {
            self.list[block].last = self.list[block].last.max(self.last_uses[tensor]);
            self.notes[block].alignment = self.notes[block].alignment.max(self.tensors[tensor].alignment);
        }
        self.members[tensor] = Some(member);
    }
}
