//! Lays blocks out so that those alive together share no byte. The best layout is NP-hard to find; these come close.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use crate::buffer::ALIGNMENT;
use crate::internal::sort_indices;

/// The most pairs of blocks alive together that [`largest_first`] may look at: this many, and so many for each block.
const PAIRS: usize = 1 << 18;
const PAIRS_PER_BLOCK: usize = 32;

/// How often [`largest_first`] tries again with another order, if the pairs allow.
const ATTEMPTS: usize = 24;

/// Bytes that are needed from one step to another, both included.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub(super) bytes: usize,
    pub(super) first: usize,
    pub(super) last: usize,
}

pub(super) struct Layout {
    pub(super) offsets: Vec<usize>,
    pub(super) bytes: usize,
    pub(super) lower_bound_bytes: usize,
}

/// `blocks` are in the order of their first steps. `None` if their sizes add up to more than there are addresses.
pub(super) fn lay_out(blocks: &[Block]) -> Option<Layout> {
    let padded = |block: &Block| Some(Block { bytes: block.bytes.checked_next_multiple_of(ALIGNMENT)?, ..*block });
    let blocks = blocks.iter().map(padded).collect::<Option<Vec<_>>>()?;
    // No offset below exceeds this sum.
    blocks.iter().try_fold(0usize, |sum, block| sum.checked_add(block.bytes))?;

    let (lower_bound_bytes, pairs) = crowding(&blocks);
    let allowance = PAIRS.saturating_add(blocks.len().saturating_mul(PAIRS_PER_BLOCK));
    let offsets = match allowance / pairs.max(1) {
        0 => earliest_first(&blocks),
        attempts => largest_first(&blocks, lower_bound_bytes, attempts.min(ATTEMPTS)),
    };
    Some(Layout { bytes: extent(&blocks, &offsets), offsets, lower_bound_bytes })
}

fn extent(blocks: &[Block], offsets: &[usize]) -> usize {
    blocks.iter().zip(offsets).map(|(block, offset)| offset + block.bytes).max().unwrap_or(0)
}

/// The blocks that are alive as time passes, soonest to die first.
#[derive(Default)]
struct Alive(BinaryHeap<Reverse<(usize, usize)>>);

impl Alive {
    /// Removes one block that is dead by `time`.
    fn pop_dead(&mut self, time: usize) -> Option<usize> {
        let &Reverse((last, block)) = self.0.peek()?;
        (last < time).then(|| self.0.pop())?;
        Some(block)
    }

    fn push(&mut self, index: usize, block: &Block) {
        self.0.push(Reverse((block.last, index)));
    }
}

/// The most bytes alive at one step, and how many pairs of blocks are ever alive together.
fn crowding(blocks: &[Block]) -> (usize, usize) {
    let (mut alive, mut bytes, mut peak, mut pairs) = (Alive::default(), 0, 0, 0usize);
    for (index, block) in blocks.iter().enumerate() {
        while let Some(dead) = alive.pop_dead(block.first) {
            bytes -= blocks[dead].bytes;
        }
        pairs = pairs.saturating_add(alive.0.len());
        alive.push(index, block);
        bytes += block.bytes;
        peak = peak.max(bytes);
    }
    (peak, pairs)
}

/// For each block, those that are alive at some step with it.
fn neighbours(blocks: &[Block]) -> Vec<Vec<usize>> {
    let mut neighbours = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        for later in (index + 1..blocks.len()).take_while(|&later| blocks[later].first <= block.last) {
            neighbours[index].push(later);
            neighbours[later].push(index);
        }
    }
    neighbours
}

/// Places blocks from the largest down, each as low as it fits. While the result is over 1% above the bound, the block
/// that ends highest is moved to the front for another attempt.
fn largest_first(blocks: &[Block], lower_bound: usize, attempts: usize) -> Vec<usize> {
    let neighbours = neighbours(blocks);
    let mut order = Vec::from_iter(0..blocks.len());
    sort_indices(&mut order, |index| Reverse(blocks[index].bytes));

    let mut best: Option<(usize, Vec<usize>)> = None;
    for _ in 0..attempts {
        let offsets = lowest_fit(blocks, &neighbours, &order);
        let bytes = extent(blocks, &offsets);
        if bytes - lower_bound <= lower_bound / 100 {
            return offsets;
        }
        if let Some(highest) = order.iter().position(|&index| offsets[index] + blocks[index].bytes == bytes) {
            order[..=highest].rotate_right(1);
        }
        if best.as_ref().is_none_or(|&(least, _)| bytes < least) {
            best = Some((bytes, offsets));
        }
    }
    best.unwrap_or_default().1
}

fn lowest_fit(blocks: &[Block], neighbours: &[Vec<usize>], order: &[usize]) -> Vec<usize> {
    let mut offsets = vec![None; blocks.len()];
    let mut taken = Vec::new();
    for &index in order {
        taken.clear();
        taken.extend(neighbours[index].iter().filter_map(|&other| Some((offsets[other]?, blocks[other].bytes))));
        taken.sort_unstable();
        let mut offset = 0;
        for &(start, bytes) in &taken {
            if offset + blocks[index].bytes <= start {
                break;
            }
            offset = offset.max(start + bytes);
        }
        offsets[index] = Some(offset);
    }
    offsets.into_iter().flatten().collect()
}

/// Places blocks as an allocator would meet them, in the tightest gap. Its time does not grow with the crowding.
fn earliest_first(blocks: &[Block]) -> Vec<usize> {
    let (mut alive, mut gaps, mut offsets) = (Alive::default(), Gaps::default(), Vec::with_capacity(blocks.len()));
    for (index, block) in blocks.iter().enumerate() {
        while let Some(dead) = alive.pop_dead(block.first) {
            gaps.free(offsets[dead], blocks[dead].bytes);
        }
        offsets.push(gaps.take(block.bytes));
        alive.push(index, block);
    }
    offsets
}

/// The free ranges below `top`. None touches another, or the top.
#[derive(Default)]
struct Gaps {
    by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
    top: usize,
}

impl Gaps {
    fn take(&mut self, bytes: usize) -> usize {
        let Some(&(size, start)) = self.by_size.range((bytes, 0)..).next() else {
            self.top += bytes;
            return self.top - bytes;
        };
        self.remove(start);
        if size > bytes {
            self.insert(start + bytes, size - bytes);
        }
        start
    }

    fn free(&mut self, mut start: usize, bytes: usize) {
        let end = start + bytes + self.remove(start + bytes);
        if let Some((&below, &size)) = self.by_start.range(..start).next_back()
            && below + size == start
        {
            start -= self.remove(below);
        }
        if end == self.top {
            self.top = start;
        } else {
            self.insert(start, end - start);
        }
    }

    fn insert(&mut self, start: usize, size: usize) {
        self.by_start.insert(start, size);
        self.by_size.insert((size, start));
    }

    /// Returns the size of the gap that started there, or zero.
    fn remove(&mut self, start: usize) -> usize {
        let size = self.by_start.remove(&start).unwrap_or(0);
        self.by_size.remove(&(size, start));
        size
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn blocks_alive_together_share_no_byte(lives in prop::collection::vec((1..9usize, 0..3usize, 0..9usize), 0..40)) {
            let mut first = 0;
            let blocks = Vec::from_iter(lives.into_iter().map(|(lines, pause, span)| {
                first += pause;
                Block { bytes: lines * ALIGNMENT, first, last: first + span }
            }));
            let (bound, _) = crowding(&blocks);
            for offsets in [earliest_first(&blocks), largest_first(&blocks, bound, ATTEMPTS)] {
                prop_assert!(extent(&blocks, &offsets) >= bound);
                for (later, b) in blocks.iter().enumerate() {
                    for (earlier, a) in blocks[..later].iter().enumerate().filter(|(_, a)| a.last >= b.first) {
                        let (x, y) = (offsets[earlier], offsets[later]);
                        prop_assert!(x + a.bytes <= y || y + b.bytes <= x, "{a:?} at {x}, {b:?} at {y}");
                    }
                }
            }
        }
    }
}
