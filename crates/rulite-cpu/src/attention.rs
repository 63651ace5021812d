//! Attention, one head and one block of queries at a time, so that the scores never leave the cache.

use std::ops::Range;
use std::slice;
use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_tensor::{DType, Error, Result};

use crate::isa::dispatch;
use crate::linear::{Filter, FloatStage, Geometry, Layer, Operands, Residual, Stage};
use crate::simd::Simd;
use crate::softmax::exponentiate_row;
use crate::{Cpu, InOut, Scratch};

/// The queries whose scores are held at once: whole tiles, and enough to repay reading the keys and values.
const BLOCK_ROWS: usize = 48;

/// For this few queries, packing the keys and values would take longer than multiplying them.
const FEW_ROWS: usize = 4;

/// One matrix for each head, within a slice.
#[derive(Clone, Debug)]
pub struct Matrices {
    /// Where each head's starts.
    pub starts: Vec<usize>,
    /// Their rows and columns.
    pub shape: [usize; 2],
    /// The elements from one row to the next, and from one column to the next.
    pub strides: [usize; 2],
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
    pub mask: Option<Matrices>,
    /// The output holds a row from each of this many heads before their next rows. It must divide the number of heads.
    pub interleaved_heads: usize,
    /// What multiplies the scores before the mask is added.
    pub scale: f32,
    /// What multiplies them after that.
    pub beta: f32,
}

/// Attention of one size, planned for one instruction set.
#[derive(Debug)]
pub struct Attention {
    layout: AttentionLayout,
    /// The two products for a whole block of queries, and for a head's last block. Both pack alike.
    blocks: [[Layer; 2]; 2],
    /// Threads take whole blocks, not parts of a product.
    one_thread: Cpu,
}

/// One thread's working memory.
struct Workspace<'a> {
    packed: [&'a mut [u8]; 2],
    queries: &'a mut [f32],
    scores: &'a mut [f32],
    results: &'a mut [f32],
    products: &'a mut [u8],
}

/// The output, of which each task writes its own rows.
struct Output(*mut f32);

// SAFETY: it is only an address; `Attention::run` shows that no two tasks write the same row.
unsafe impl Sync for Output {}

impl Attention {
    /// `None` if the layout breaks one of its own rules, or has no elements.
    pub fn new(cpu: &Cpu, layout: AttentionLayout) -> Option<Self> {
        let AttentionLayout { queries, keys, values, mask, interleaved_heads, .. } = &layout;
        let (heads, [rows, depth], [positions, width]) = (queries.starts.len(), queries.shape, values.shape);
        let mask_fits = |mask: &Matrices| {
            (mask.starts.len(), mask.strides) == (heads, [positions, 1])
                && [[1, positions], [rows, positions]].contains(&mask.shape)
        };
        let fits = [heads, rows, depth, positions, width].iter().all(|&size| size > 0)
            && [keys, values].iter().all(|matrices| matrices.starts.len() == heads && matrices.strides.contains(&1))
            && (keys.shape, queries.strides[1]) == ([positions, depth], 1)
            && mask.iter().all(mask_fits)
            && heads.is_multiple_of(*interleaved_heads);
        heads.checked_mul(rows)?.checked_mul(width).filter(|_| fits)?;

        let layer = |block_rows, depth, channels, [channel_stride, depth_stride]: [usize; 2]| {
            let filter = Filter { dtype: DType::F32, zero_point: 0, channel_stride, depth_stride };
            let plan = if rows <= FEW_ROWS { Layer::unpacked } else { Layer::new };
            plan(cpu.isa(), Geometry::matrix(block_rows, depth, channels).ok()?, filter).ok()
        };
        let block = |rows| {
            let across = [values.strides[1], values.strides[0]];
            Some([layer(rows, depth, positions, keys.strides)?, layer(rows, positions, width, across)?])
        };
        let blocks = [block(rows.min(BLOCK_ROWS))?, block((rows - 1) % BLOCK_ROWS + 1)?];
        Some(Self { layout, blocks, one_thread: cpu.context().cpu(1) })
    }

    /// The multiply-adds of one run.
    pub fn multiply_adds(&self) -> usize {
        let AttentionLayout { queries, values, .. } = &self.layout;
        let factors = [queries.starts.len(), queries.shape[0], values.shape[0], queries.shape[1] + values.shape[1]];
        factors.into_iter().fold(1, usize::saturating_mul)
    }

    /// The scratch that [`run`](Self::run) needs.
    pub fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        let bytes = self.packed_bytes().map(Scratch::bytes_for::<u8>).into_iter();
        let floats = self.block_lens().map(Scratch::bytes_for::<f32>);
        let products = self.blocks.as_flattened().iter().map(|layer| layer.scratch_bytes(&self.one_thread)).max();
        cpu.scratch_len(bytes.chain(floats).chain(products).fold(0, usize::saturating_add))
    }

    fn packed_bytes(&self) -> [usize; 2] {
        self.blocks[0].each_ref().map(|layer| layer.packed_bytes().unwrap_or(0))
    }

    /// The elements in a block's queries, scores and results.
    fn block_lens(&self) -> [usize; 3] {
        let ([rows, depth], [positions, width]) = (self.layout.queries.shape, self.layout.values.shape);
        [depth, positions, width].map(|columns| columns.saturating_mul(rows.min(BLOCK_ROWS)))
    }

    /// Computes the output from the queries, keys, values and mask. `scratch` must be aligned to 64 bytes.
    ///
    /// # Panics
    /// If an input is shorter than its layout says.
    pub fn run(&self, cpu: &Cpu, inputs: [&[f32]; 4], output: &mut [f32], scratch: &mut [u8]) -> Result<()> {
        let AttentionLayout { queries, values, interleaved_heads: group, .. } = &self.layout;
        let (heads, rows, width) = (queries.starts.len(), queries.shape[0], values.shape[1]);
        if output.len() != heads * rows * width {
            return Err(Error::invalid(format!(
                "attention gives {heads}x{rows}x{width} elements, not {}",
                output.len()
            )));
        }
        let (output, failure) = (&Output(output.as_mut_ptr()), OnceLock::new());
        let blocks = heads * rows.div_ceil(BLOCK_ROWS);
        let chunk = cpu.chunk_len(blocks, 1, self.multiply_adds() / blocks / 8);
        cpu.run_tasks(blocks.div_ceil(chunk), scratch, &|task, scratch| {
            let blocks = task * chunk..blocks.min((task + 1) * chunk);
            let done = self.run_blocks(blocks, inputs, scratch, |head, row, sums, factor| {
                let start = ((head / group * rows + row) * group + head % group) * width;
                // SAFETY: as `group` divides `heads`, that gives each row of each head its own `width` elements of the
                // output, whose length was checked. Each block goes to one task, which visits each of its rows once.
                let output = unsafe { slice::from_raw_parts_mut(output.0.add(start), width) };
                dispatch!(self.one_thread.isa(), |simd| multiply(simd, sums, factor, output));
            });
            if let Err(error) = done {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Shows `emit` the head and row of each result, its weighted sums, and the factor that normalizes them.
    fn run_blocks(
        &self,
        blocks: Range<usize>,
        [queries, keys, values, mask]: [&[f32]; 4],
        scratch: &mut [u8],
        mut emit: impl FnMut(usize, usize, &[f32], f32),
    ) -> Result<()> {
        let (layout, cpu) = (&self.layout, &self.one_thread);
        let ([all_rows, depth], [positions, width]) = (layout.queries.shape, layout.values.shape);
        let (head_blocks, mut work) = (all_rows.div_ceil(BLOCK_ROWS), self.workspace(scratch)?);
        // Several heads of queries may share their keys and values.
        let mut packed_from = None;
        for (head, block) in blocks.map(|block| (block / head_blocks, block % head_blocks)) {
            let rows = block * BLOCK_ROWS..all_rows.min((block + 1) * BLOCK_ROWS);
            let layers = &self.blocks[usize::from(rows.end == all_rows)];
            let starts = [layout.keys.starts[head], layout.values.starts[head]];
            let mut weights: [&[u8]; 2] = [cast_slice(&keys[starts[0]..]), cast_slice(&values[starts[1]..])];
            for ((layer, packed), weights) in layers.iter().zip(&mut work.packed).zip(&mut weights) {
                if layer.packed_bytes().is_some() {
                    if packed_from != Some(starts) {
                        layer.pack(weights, packed)?;
                    }
                    *weights = packed;
                }
            }
            packed_from = Some(starts);

            for (row, gathered) in rows.clone().zip(work.queries.chunks_exact_mut(depth)) {
                let start = layout.queries.starts[head] + row * layout.queries.strides[0];
                dispatch!(cpu.isa(), |simd| multiply(simd, &queries[start..][..depth], layout.scale, gathered));
            }
            let (scores, stage) = (&mut work.scores[..rows.len() * positions], self.masking(mask, head, &rows));
            let operands = Operands { weights: weights[0], stage: Stage::Float(stage), tail: None };
            layers[0].run(cpu, &operands, cast_slice(work.queries), cast_slice_mut(scores), work.products)?;

            // Dividing the few results by the total costs less than dividing the many scores.
            let mut totals = [0.0; BLOCK_ROWS];
            dispatch!(cpu.isa(), |simd| for (row, scores) in scores.chunks_exact_mut(positions).enumerate() {
                totals[row] = exponentiate_row(simd, InOut::InPlace(scores), layout.beta);
            });
            let operands = Operands { weights: weights[1], stage: Stage::Float(FloatStage::default()), tail: None };
            layers[1].run(cpu, &operands, cast_slice(scores), cast_slice_mut(work.results), work.products)?;
            for ((row, sums), total) in rows.zip(work.results.chunks_exact(width)).zip(totals) {
                emit(head, row, sums, total.recip());
            }
        }
        Ok(())
    }

    fn workspace<'a>(&self, scratch: &'a mut [u8]) -> Result<Workspace<'a>> {
        let mut scratch = Scratch::new(scratch);
        let ([keys, values], [queries, scores, results]) = (self.packed_bytes(), self.block_lens());
        Ok(Workspace {
            packed: [scratch.take(keys)?, scratch.take(values)?],
            queries: scratch.take(queries)?,
            scores: scratch.take(scores)?,
            results: scratch.take(results)?,
            products: scratch.rest(),
        })
    }

    /// Has the first product add the mask while its tiles are in registers.
    fn masking<'a>(&self, mask: &'a [f32], head: usize, rows: &Range<usize>) -> FloatStage<'a> {
        let Some(Matrices { starts, shape: [mask_rows, channels], .. }) = &self.layout.mask else {
            return FloatStage::default();
        };
        let (mask, channels) = (&mask[starts[head]..], *channels);
        if *mask_rows == 1 {
            return FloatStage { bias: &mask[..channels], ..FloatStage::default() };
        }
        let values = &mask[rows.start * channels..rows.end * channels];
        FloatStage { residual: Residual::Tensor { values, channels }, ..FloatStage::default() }
    }
}

#[inline(always)]
fn multiply<S: Simd>(simd: S, values: &[f32], factor: f32, products: &mut [f32]) {
    for at in (0..products.len()).step_by(S::LANES) {
        simd.store(simd.load(&values[at..]) * simd.splat(factor), &mut products[at..]);
    }
}
