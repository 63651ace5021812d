//! STABLEHLO_RNG_BIT_GENERATOR: random bits from a state that the graph passes on.

use rulite_graph::options::{RngAlgorithm, StablehloRngBitGeneratorOptions};
use rulite_tensor::DType;

use super::generators::{philox, threefry};
use crate::error::{ensure, unsupported};
use crate::shapes::dims;
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) struct BitGenerator(pub(super) StablehloRngBitGeneratorOptions);

impl Operator for BitGenerator {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 2)?;
        let (state, bits) = (node.input(0)?, node.output(1)?);
        require_type("state", state.dtype, &[DType::U64])?;
        require_type("next state", node.output(0)?.dtype, &[DType::U64])?;
        require_type("output", bits.dtype, &[DType::I32, DType::U32, DType::I64, DType::U64])?;
        let ([words], algorithm) = (dims("state", &state.shape)?, self.0.algorithm);
        let fits = words == 2 || words == 3 && algorithm != RngAlgorithm::Threefry;
        ensure!(fits, "the state has {words} words, but Threefry takes 2, and Philox 2 or 3");
        node.set_output_shape(0, &state.shape)?;
        node.set_output_shape(1, &bits.shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (state, bytes) = (node.output(0)?.into_data::<u64>()?, node.output(1)?.into_bytes());
        state.copy_from_slice(node.input(0)?.data()?);
        // Philox's counter has an upper half that never changes: the third word, or else the key.
        let (key, upper) = (state[0], u128::from(*state.get(2).unwrap_or(&state[0])) << 64);
        match self.0.algorithm {
            RngAlgorithm::Threefry => fill(bytes, &mut state[1], |counter| threefry(key, counter)),
            RngAlgorithm::Philox | RngAlgorithm::Default => {
                fill(bytes, &mut state[1], |counter| philox(key, upper | u128::from(counter)));
            }
            other => return Err(unsupported!("the algorithm {other:?}")),
        }
        Ok(())
    }
}

fn fill<const WORDS: usize>(bytes: &mut [u8], counter: &mut u64, block_at: impl Fn(u64) -> [u32; WORDS]) {
    for block in bytes.as_chunks_mut::<4>().0.chunks_mut(WORDS) {
        block.iter_mut().zip(block_at(*counter)).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        *counter = counter.wrapping_add(1);
    }
}
