//! Attention for a few queries, as in decoding: two narrow products, which read the keys and values in place if they can.

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_tensor::{DType, Result};

use super::{AttentionLayout, BlockOutput, Inputs, Masking};
use crate::isa::dispatch;
use crate::linear::{Filter, FloatStage, Geometry, Layer, Operands, Residual, Stage};
use crate::softmax::exponentiate_row;
use crate::{Cpu, InOut, Scratch};

/// With more queries than this, it pays to give each a lane.
pub(super) const MOST_ROWS: usize = 4;

#[derive(Debug)]
pub(super) struct FewQueries {
    /// The products with the keys and with the values.
    layers: [Layer; 2],
    /// Threads take whole heads, not parts of a product.
    one_thread: Cpu,
}

impl FewQueries {
    pub(super) fn new(cpu: &Cpu, AttentionLayout { queries, keys, values, .. }: &AttentionLayout) -> Option<Self> {
        let ([rows, depth], [positions, width]) = (queries.shape, values.shape);
        let layer = |depth, channels, channel_stride, depth_stride| {
            let filter = Filter { dtype: DType::F32, zero_point: 0, channel_stride, depth_stride };
            let layer = Layer::new(cpu.isa(), Geometry::matrix(rows, depth, channels).ok()?, filter).ok()?;
            layer.unpacked().or(Some(layer))
        };
        let layers = [
            layer(depth, positions, keys.strides[0], keys.strides[1])?,
            layer(positions, width, values.strides[1], values.strides[0])?,
        ];
        Some(Self { layers, one_thread: cpu.context().cpu(1) })
    }

    fn packed_bytes(&self) -> [usize; 2] {
        self.layers.each_ref().map(|layer| layer.packed_bytes().unwrap_or(0))
    }

    /// The elements in a head's queries, scores and results.
    fn lens(&self) -> [usize; 3] {
        let [scores, results] = self.layers.each_ref().map(Layer::geometry);
        [scores.inputs(), scores.outputs(), results.outputs()]
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        let bytes = self.packed_bytes().map(Scratch::bytes_for::<u8>).into_iter();
        let products = self.layers.iter().map(|layer| layer.scratch_bytes(&self.one_thread)).max();
        bytes.chain(self.lens().map(Scratch::bytes_for::<f32>)).chain(products).fold(0, usize::saturating_add)
    }

    /// Computes these heads.
    pub(super) fn run<'a>(
        &self,
        layout: &AttentionLayout,
        heads: impl Iterator<Item = BlockOutput<'a>>,
        inputs: Inputs<'_>,
        scratch: &mut [u8],
    ) -> Result<()> {
        let (cpu, depth, [positions, width]) = (&self.one_thread, layout.queries.shape[1], layout.values.shape);
        let mut scratch = Scratch::new(scratch);
        let [keys, values] = self.packed_bytes().map(|bytes| scratch.take::<u8>(bytes));
        let [queries, scores, results] = self.lens().map(|len| scratch.take::<f32>(len));
        let (mut packed, queries, scores, results) = ([keys?, values?], queries?, scores?, results?);
        // Several heads of queries may share their keys and values.
        let (scratch, mut packed_from) = (scratch.rest(), None);
        for mut output in heads {
            let head = output.head;
            let starts = [layout.keys.starts.of(head), layout.values.starts.of(head)];
            let mut weights: [&[u8]; 2] =
                [cast_slice(&inputs.keys[starts[0]..]), cast_slice(&inputs.values[starts[1]..])];
            for ((layer, packed), weights) in self.layers.iter().zip(&mut packed).zip(&mut weights) {
                if layer.packed_bytes().is_some() {
                    if packed_from != Some(starts) {
                        layer.pack(weights, packed)?;
                    }
                    *weights = packed;
                }
            }
            packed_from = Some(starts);

            for (row, gathered) in queries.chunks_exact_mut(depth).enumerate() {
                let start = layout.queries.row_start(head, row);
                scale(&inputs.queries[start..], layout.scale, gathered);
            }
            let operands = Operands { weights: weights[0], stage: masking(layout, inputs.addends(), head), tail: None };
            self.layers[0].run(cpu, &operands, cast_slice(queries), cast_slice_mut(scores), scratch)?;

            if let Some((mask, Masking::Select { closed, filler })) = &layout.mask {
                for (row, scores) in scores.chunks_exact_mut(positions).enumerate() {
                    let flags = &inputs.mask[mask.row_start(head, row % mask.shape[0])..];
                    for (score, &flag) in scores.iter_mut().zip(flags) {
                        *score = if (flag != 0) == *closed { *filler } else { *score };
                    }
                }
            }

            // Dividing the few results by the total costs less than dividing the many scores.
            let mut totals = [0.0; MOST_ROWS];
            dispatch!(cpu.isa(), |simd| for (row, scores) in scores.chunks_exact_mut(positions).enumerate() {
                totals[row] = exponentiate_row(simd, InOut::InPlace(scores), layout.beta);
            });
            let operands = Operands { weights: weights[1], stage: Stage::Float(FloatStage::default()), tail: None };
            self.layers[1].run(cpu, &operands, cast_slice(scores), cast_slice_mut(results), scratch)?;
            for (row, sums) in results.chunks_exact(width).enumerate() {
                scale(sums, totals[row].recip(), output.row(row));
            }
            output.mend(inputs);
        }
        Ok(())
    }
}

/// Has the first product add the mask.
fn masking<'a>(layout: &AttentionLayout, mask: &'a [f32], head: usize) -> Stage<'a> {
    let plain = FloatStage::default();
    let Some((matrices, Masking::Add)) = &layout.mask else { return Stage::Float(plain) };
    let [rows, channels] = matrices.shape;
    let values = &mask[matrices.starts.of(head)..][..rows * channels];
    Stage::Float(match rows {
        1 => FloatStage { bias: values, ..plain },
        _ => FloatStage { residual: Residual::Tensor { values, channels }, ..plain },
    })
}

fn scale(values: &[f32], factor: f32, products: &mut [f32]) {
    products.iter_mut().zip(values).for_each(|(product, value)| *product = value * factor);
}
