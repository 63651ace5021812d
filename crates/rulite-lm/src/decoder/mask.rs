//! Which slots of a cache each token of a chunk may see.

use rulite::{Bool, DType, TensorViewMut, f16};

use super::layout::unsupported;
use crate::Result;

/// `len` tokens from position `start` on, padded to `width`.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub(super) start: usize,
    pub(super) len: usize,
    pub(super) width: usize,
}

impl Chunk {
    /// Each token sees all up to itself.
    pub(super) fn causal(self, mask: TensorViewMut<'_>) -> Result<()> {
        self.fill(mask, |row, slot| slot <= self.start + row)
    }

    /// Each token sees a window, in a cache whose slots are used in turn. A mask may have more columns than that: the
    /// cache is then as the chunk finds it, and the chunk's own tokens follow.
    pub(super) fn local(self, mask: TensorViewMut<'_>, ring: usize, window: usize) -> Result<()> {
        let written = if mask.shape().last() > Some(&ring) { self.start } else { self.start + self.len };
        self.fill(mask, |row, slot| {
            let position = match slot.checked_sub(ring) {
                Some(own) => Some(self.start + own),
                None => written.checked_sub(slot + 1).map(|since| slot + since / ring * ring),
            };
            position.and_then(|position| (self.start + row).checked_sub(position)).is_some_and(|age| age < window)
        })
    }

    fn fill(self, mask: TensorViewMut<'_>, is_open: impl Fn(usize, usize) -> bool) -> Result<()> {
        // Padding sees one slot. A row that saw none would have to be computed over all of them.
        let is_open = |row, slot| if row < self.len { is_open(row, slot) } else { slot == 0 };
        let slots = mask.shape().last().map_or(1, |&slots| slots.max(1));
        match mask.dtype() {
            DType::F32 => self.write(mask.into_data()?, slots, [-0.7 * f32::MAX, 0.0], is_open),
            DType::F16 => self.write(mask.into_data()?, slots, [f16::from_f32(-45824.0), f16::ZERO], is_open),
            DType::Bool => self.write(mask.into_data()?, slots, [false, true].map(Bool::from), is_open),
            other => return Err(unsupported(&format!("its mask is {other}"))),
        }
        Ok(())
    }

    fn write<T: Copy>(
        self,
        mask: &mut [T],
        slots: usize,
        [closed, open]: [T; 2],
        is_open: impl Fn(usize, usize) -> bool,
    ) {
        for (values, row) in mask.chunks_mut(slots).zip((0..self.width).cycle()) {
            values
                .iter_mut()
                .enumerate()
                .for_each(|(slot, value)| *value = if is_open(row, slot) { open } else { closed });
        }
    }
}

#[cfg(test)]
mod tests {
    use rulite::Tensor;

    use super::*;

    #[test]
    fn a_local_mask_shows_the_last_three_tokens_of_a_ring_of_four() {
        for (why, start, rows) in [
            ("a first token", 0, &["x..."][..]),
            ("one that has just overwritten slot 1", 5, &["xx.x"]),
            ("a chunk follows the ring", 5, &["x..xx.", "x...xx"]),
            ("which may be nearly empty", 1, &["x...x.", "x...xx"]),
        ] {
            let expected = Vec::from_iter(rows.concat().chars().map(|mark| Bool::from(mark == 'x')));
            let mut mask =
                Tensor::from_slice([rows.len(), rows[0].len()], &vec![Bool::from(true); expected.len()]).unwrap();
            Chunk { start, len: rows.len(), width: rows.len() }.local(mask.view_mut(), 4, 3).unwrap();
            assert_eq!(mask.data::<Bool>().unwrap(), expected, "{why}");
        }
    }
}
