//! Attention whose scores pass through a soft cap, which the fused kernel lacks: two products for each block of rows.

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_cpu::internal::{
    AttentionLayout, Filter, FloatStage, Geometry, Layer, Operands, RowFunction, Stage, normalize_rows,
};
use rulite_cpu::{Activation, Cpu, InOut, Scratch};
use rulite_tensor::DType;

use crate::Result;

/// The most queries whose scores exist at once.
const MOST_ROWS: usize = 96;

pub(super) struct Capped {
    layout: AttentionLayout,
    cap: f32,
    block_rows: usize,
    /// The products with the keys and with the values.
    layers: [Layer; 2],
}

impl Capped {
    pub(super) fn new(cpu: &Cpu, layout: AttentionLayout, cap: f32) -> Result<Self> {
        let AttentionLayout { queries, keys, values, .. } = &layout;
        let ([rows, depth], [positions, width]) = (queries.shape, values.shape);
        let block_rows = rows.div_ceil(rows.div_ceil(MOST_ROWS));
        let layer = |depth, channels, [channel_stride, depth_stride]: [usize; 2]| {
            let filter = Filter { dtype: DType::F32, zero_point: 0, channel_stride, depth_stride };
            Layer::new(cpu.isa(), Geometry::matrix(block_rows, depth, channels)?, filter)
        };
        let layers = [layer(depth, positions, keys.strides)?, layer(positions, width, [1, values.strides[0]])?];
        Ok(Self { layout, cap, block_rows, layers })
    }

    fn packed_bytes(&self) -> [usize; 2] {
        self.layers.each_ref().map(|layer| layer.packed_bytes().unwrap_or(0))
    }

    /// The elements in a block's queries, scores and results.
    fn lens(&self) -> [usize; 3] {
        let [scores, results] = self.layers.each_ref().map(Layer::geometry);
        [scores.inputs(), scores.outputs(), results.outputs()]
    }

    pub(super) fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        let packed = self.packed_bytes().map(Scratch::bytes_for::<u8>).into_iter();
        let products = self.layers.iter().map(|layer| layer.scratch_bytes(cpu)).max();
        packed.chain(self.lens().map(Scratch::bytes_for::<f32>)).chain(products).fold(0, usize::saturating_add)
    }

    /// Computes the output from the queries, keys, values and mask.
    pub(super) fn run(
        &self,
        cpu: &Cpu,
        inputs: [&[f32]; 3],
        mask: &[f32],
        output: &mut [f32],
        mut scratch: Scratch<'_>,
    ) -> Result<()> {
        let (layout, [all_queries, all_keys, all_values]) = (&self.layout, inputs);
        let ([rows, depth], [positions, width]) = (layout.queries.shape, layout.values.shape);
        let [keys, values] = self.packed_bytes().map(|bytes| scratch.take::<u8>(bytes));
        let [queries, scores, results] = self.lens().map(|len| scratch.take::<f32>(len));
        let (keys, values, queries, scores, results) = (keys?, values?, queries?, scores?, results?);
        let (scratch, stage, mut packed_from) = (scratch.rest(), Stage::Float(FloatStage::default()), None);
        let cap = |_, bytes: &mut [u8]| {
            let scores: &mut [f32] = cast_slice_mut(bytes);
            scores.iter_mut().for_each(|score| *score /= self.cap);
            Activation::Tanh.apply(cpu.isa(), InOut::InPlace(scores));
            scores.iter_mut().for_each(|score| *score *= self.cap);
        };

        for head in 0..layout.queries.starts.count() {
            let start = layout.queries.starts.of(head);
            // Several heads of queries may share their keys and values.
            let starts = [layout.keys.starts.of(head), layout.values.starts.of(head)];
            if packed_from.replace(starts) != Some(starts) {
                self.layers[0].pack(cast_slice(&all_keys[starts[0]..]), keys)?;
                self.layers[1].pack(cast_slice(&all_values[starts[1]..]), values)?;
            }
            // The last block overlaps the one before, so that all have one size.
            for first in (0..rows).step_by(self.block_rows).map(|first| first.min(rows - self.block_rows)) {
                for (row, scaled) in (first..).zip(queries.chunks_exact_mut(depth)) {
                    let query = &all_queries[start + row * layout.queries.strides[0]..];
                    scaled.iter_mut().zip(query).for_each(|(scaled, x)| *scaled = x * layout.scale);
                }
                let operands = Operands { weights: keys, stage, tail: Some(&cap) };
                self.layers[0].run(cpu, &operands, cast_slice(queries), cast_slice_mut(scores), scratch)?;
                if let Some((masks, _)) = &layout.mask {
                    for (row, scores) in (first..).zip(scores.chunks_exact_mut(positions)) {
                        let terms = &mask[masks.starts.of(head) + row % masks.shape[0] * positions..];
                        scores.iter_mut().zip(terms).for_each(|(score, term)| *score += term);
                    }
                }
                normalize_rows(cpu, RowFunction::Softmax(layout.beta), positions, InOut::InPlace(scores));
                let operands = Operands { weights: values, stage, tail: None };
                self.layers[1].run(cpu, &operands, cast_slice(scores), cast_slice_mut(results), scratch)?;

                let group = layout.interleaved_heads;
                for (row, result) in (first..).zip(results.chunks_exact(width)) {
                    output[((head / group * rows + row) * group + head % group) * width..][..width]
                        .copy_from_slice(result);
                }
            }
        }
        Ok(())
    }
}
