//! Attention, one head and one block of queries at a time, so that the scores never leave the cache.

mod careful;
mod few;
mod many;
mod open;
mod starts;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::slice;
use std::sync::OnceLock;

use bytemuck::cast_slice_mut;
use rulite_tensor::{Error, Result};

use self::few::FewQueries;
use self::many::ManyQueries;
pub use self::starts::Starts;
use super::schedule::SharedOutput;
use crate::Cpu;

/// One matrix for each head, within a slice.
#[derive(Clone, Debug)]
pub struct Matrices {
    /// Where each head's starts.
    pub starts: Starts,
    /// Their rows and columns.
    pub shape: [usize; 2],
    /// The elements from one row to the next, and from one column to the next.
    pub strides: [usize; 2],
}

impl Matrices {
    fn row_start(&self, head: usize, row: usize) -> usize {
        self.starts.of(head) + row * self.strides[0]
    }
}

/// What a mask does to the scores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Masking {
    /// Its floats are added.
    Add,
    /// Its booleans choose between each score and a number.
    Select {
        /// The value at which a score is discarded.
        closed: bool,
        /// What takes its place.
        filler: f32,
    },
}

/// The sizes and layouts of `softmax((queries × keysᵀ × scale + mask) × beta) × values`.
#[derive(Clone, Debug)]
pub struct AttentionLayout {
    /// A row for each query; the columns must be contiguous.
    pub queries: Matrices,
    /// A row for each key, as long as a query.
    pub keys: Matrices,
    /// A row for each key.
    pub values: Matrices,
    /// A column for each key, and one row for all queries or one for each. It must be contiguous.
    pub mask: Option<(Matrices, Masking)>,
    /// The output holds a row from each of this many heads before their next rows. It must divide the number of heads.
    pub interleaved_heads: usize,
    /// What multiplies the scores before the mask is added.
    pub scale: f32,
    /// What multiplies them after that. It must be positive.
    pub beta: f32,
}

/// Attention of one size, planned for one instruction set.
#[derive(Debug)]
pub struct Attention {
    layout: AttentionLayout,
    method: Method,
}

#[derive(Debug)]
enum Method {
    Few(FewQueries),
    Many(Box<ManyQueries>),
}

#[derive(Clone, Copy)]
struct Inputs<'a> {
    queries: &'a [f32],
    keys: &'a [f32],
    values: &'a [f32],
    mask: &'a [u8],
}

impl<'a> Inputs<'a> {
    fn addends(&self) -> &'a [f32] {
        bytemuck::try_cast_slice(self.mask).unwrap_or_default()
    }
}

/// Some rows of one head's output, which belong to one task.
struct BlockOutput<'a> {
    layout: &'a AttentionLayout,
    /// The whole output, whose size has been checked against the layout.
    shared: SharedOutput,
    head: usize,
    rows: Range<usize>,
    /// The element at which its first row starts.
    start: usize,
}

impl<'a> BlockOutput<'a> {
    fn new(layout: &'a AttentionLayout, shared: SharedOutput, head: usize, rows: Range<usize>) -> Self {
        let AttentionLayout { queries, values, interleaved_heads: group, .. } = layout;
        let start = ((head / group * queries.shape[0] + rows.start) * group + head % group) * values.shape[1];
        Self { layout, shared, head, rows, start }
    }

    /// # Panics
    /// If the block has no more than `index` rows.
    #[inline(always)]
    fn row(&mut self, index: usize) -> &mut [f32] {
        assert!(index < self.rows.len(), "a task writes only its own rows");
        let (width, group) = (self.layout.values.shape[1], self.layout.interleaved_heads);
        let start = self.start + index * group * width;
        // SAFETY: as `group` divides the heads, each row of each head has its own `width` elements of the output.
        // `Attention::run` makes one value for each block, the row is this block's, and `&mut self` lends one at a time.
        unsafe { slice::from_raw_parts_mut(self.shared.at(4 * start).cast(), width) }
    }

    /// Computes the rows again that did not come out finite.
    fn mend(&mut self, inputs: Inputs<'_>) {
        let (layout, head) = (self.layout, self.head);
        for (index, row) in self.rows.clone().enumerate() {
            if !self.row(index).iter().fold(true, |all, value| all & value.is_finite()) {
                careful::attend(layout, inputs, [head, row], self.row(index));
            }
        }
    }
}

impl Attention {
    /// `None` if the layout breaks one of its own rules, or has no elements.
    pub fn new(cpu: &Cpu, layout: AttentionLayout) -> Option<Self> {
        let AttentionLayout { queries, keys, values, mask, interleaved_heads, .. } = &layout;
        let (heads, [rows, depth], [positions, width]) = (queries.starts.count(), queries.shape, values.shape);
        let mask_fits = |(mask, _): &(Matrices, Masking)| {
            (mask.starts.count(), mask.strides) == (heads, [positions, 1])
                && [[1, positions], [rows, positions]].contains(&mask.shape)
        };
        let fits = [heads, rows, depth, positions, width].iter().all(|&size| size > 0)
            && [keys, values].iter().all(|matrices| matrices.starts.count() == heads && matrices.strides.contains(&1))
            && (keys.shape, queries.strides[1]) == ([positions, depth], 1)
            && layout.beta > 0.0
            && mask.iter().all(mask_fits)
            && heads.is_multiple_of(*interleaved_heads);
        heads.checked_mul(rows)?.checked_mul(width).filter(|_| fits)?;

        let method = match few::is_faster(rows, positions) {
            true => Method::Few(FewQueries::new(cpu.isa(), &layout)),
            false => Method::Many(ManyQueries::new(cpu.isa(), &layout)?.into()),
        };
        Some(Self { layout, method })
    }

    /// The multiply-adds of one run.
    pub fn multiply_adds(&self) -> usize {
        let AttentionLayout { queries, values, .. } = &self.layout;
        let factors = [queries.starts.count(), queries.shape[0], values.shape[0], queries.shape[1] + values.shape[1]];
        factors.into_iter().fold(1, usize::saturating_mul)
    }

    /// The scratch that [`run`](Self::run) needs.
    pub fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        cpu.scratch_len(match &self.method {
            Method::Few(few) => few.scratch_bytes(),
            Method::Many(many) => many.scratch_bytes(),
        })
    }

    /// Computes the output from the queries, keys, values and mask. `scratch` must be aligned to 64 bytes.
    ///
    /// # Panics
    /// If an input is shorter than its layout says.
    pub fn run(
        &self,
        cpu: &Cpu,
        inputs: [&[f32]; 3],
        mask: &[u8],
        output: &mut [f32],
        scratch: &mut [u8],
    ) -> Result<()> {
        let (layout, [queries, keys, values]) = (&self.layout, inputs);
        let (heads, rows, width) = (layout.queries.starts.count(), layout.queries.shape[0], layout.values.shape[1]);
        if output.len() != heads * rows * width {
            let given = output.len();
            return Err(Error::invalid(format!("attention gives {heads}x{rows}x{width} elements, not {given}")));
        }
        let (inputs, shared) = (Inputs { queries, keys, values, mask }, SharedOutput::new(cast_slice_mut(output)));
        let block_rows = if let Method::Many(many) = &self.method { many.block_rows } else { rows };
        let head_blocks = rows.div_ceil(block_rows);
        let (blocks, failure) = (heads * head_blocks, OnceLock::new());
        let chunk = cpu.chunk_len(blocks, 1, self.multiply_adds() / blocks / 8);
        cpu.run_tasks(blocks.div_ceil(chunk), scratch, &|task, scratch| {
            let blocks = (task * chunk..blocks.min((task + 1) * chunk)).map(|block| {
                let first = block % head_blocks * block_rows;
                BlockOutput::new(layout, shared, block / head_blocks, first..rows.min(first + block_rows))
            });
            let done = match &self.method {
                Method::Few(few) => few.run(layout, blocks, inputs, scratch),
                Method::Many(many) => many.run(layout, blocks, inputs, scratch),
            };
            if let Err(error) = done {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}
