//! LSH_PROJECTION: for each seed, the sign of a weighted sum of the hashes of the input's rows.

use rulite_graph::options::{LSHProjectionOptions, LshProjectionType};
use rulite_tensor::DType;

use super::fingerprint::fingerprint;
use crate::error::ensure;
use crate::memory::make_room;
use crate::shapes::dims;
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) struct Projection {
    /// Whether each row of seeds gives one index made of its bits, and not the bits one by one.
    sparse: bool,
    /// A seed and a row of the input, side by side.
    key: Vec<u8>,
}

impl Projection {
    pub(super) fn new(options: LSHProjectionOptions) -> Result<Self> {
        ensure!(options.kind != LshProjectionType::Unknown, "the projection's type must be SPARSE or DENSE");
        Ok(Self { sparse: options.kind == LshProjectionType::Sparse, key: Vec::new() })
    }
}

impl Operator for Projection {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=3, 1)?;
        let (seeds, input) = (node.input(0)?, node.input(1)?);
        require_type("tensor of seeds", seeds.dtype, &[DType::F32])?;
        require_type("output", node.output(0)?.dtype, &[DType::I32])?;
        let [hashes, bits] = dims("tensor of seeds", &seeds.shape)?;
        ensure!(bits <= 32, "each hash has {bits} bits, but may have at most 32");
        ensure!(
            input.shape.rank() > 0 && input.shape.elements() > 0,
            "the input has shape {}, but needs a row",
            input.shape
        );
        if let Some(weights) = node.optional_input(2) {
            require_type("tensor of weights", weights.dtype, &[DType::F32])?;
            let rows = input.shape[0];
            ensure!(*weights.shape == [rows], "the weights have shape {}, but must have [{rows}]", weights.shape);
        }
        make_room(&mut self.key, 4 + input.byte_len()?.unwrap_or(0) / input.shape[0])?;
        node.set_output_shape(0, [if self.sparse { hashes } else { hashes * bits }])
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (seeds, input, output) = (node.input(0)?, node.input(1)?, node.output(0)?.into_data::<i32>()?);
        let weights = node.optional_input(2)?.map(|weights| weights.data::<f32>()).transpose()?;
        let ([_, bits], seeds) = (dims("tensor of seeds", seeds.shape())?, seeds.data::<f32>()?);
        // Even a tensor of strings is cut into equal runs of its bytes, offsets and all: models were trained so.
        let (rows, row_len) = (input.shape()[0], input.bytes().len() / input.shape()[0]);
        make_room(&mut self.key, 4 + row_len)?;

        let mut bit_of = |seed: &f32| {
            let term = |row: usize| {
                self.key.clear();
                self.key.extend(seed.to_le_bytes());
                self.key.extend(&input.bytes()[row * row_len..][..row_len]);
                fingerprint(&self.key).cast_signed() as f64 * weights.map_or(1.0, |weights| weights[row].into())
            };
            i32::from((0..rows).map(term).sum::<f64>() > 0.0)
        };
        for (index, value) in output.iter_mut().enumerate() {
            *value = if self.sparse {
                // Each hash has a range of indices to itself, so its number goes above its bits.
                seeds[index * bits..][..bits].iter().fold(index as i32, |value, seed| value << 1 | bit_of(seed))
            } else {
                bit_of(&seeds[index])
            };
        }
        Ok(())
    }
}
