//! aeq.hadamard_rotation: an orthonormal Walsh-Hadamard transform of each run of features, which spreads out outliers.

use rulite_tensor::DType;

use crate::error::{ensure, unsupported};
use crate::types::require_type;
use crate::{EvalNode, FlexBuffer, Operator, PrepareNode, Result};

pub(super) struct Hadamard {
    size: usize,
}

impl Hadamard {
    pub(super) fn new(options: FlexBuffer<'_>) -> Result<Self> {
        let size = options.size("hadamard_size")?;
        ensure!(size.is_power_of_two(), "the hadamard_size is {size}, but must be a power of two");
        // The options also hold a `random_binary_vector`, which has no part in LiteRT's transform.
        Ok(Self { size })
    }
}

impl Operator for Hadamard {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 1)?;
        let input = node.input(0)?;
        require_type("input", input.dtype, &[DType::F32])?;
        require_type("output", node.output(0)?.dtype, &[DType::F32])?;
        if !input.shape.last().is_some_and(|features| features.is_multiple_of(self.size)) {
            return Err(unsupported!("a rotation of size {} that does not divide shape {}", self.size, input.shape));
        }
        node.allow_in_place(0, 0)?;
        node.set_output_shape(0, &input.shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let input = if node.in_place(0) { None } else { Some(node.input(0)?.data::<f32>()?) };
        let (values, size) = (node.output(0)?.into_data::<f32>()?, self.size);
        if let Some(input) = input {
            values.copy_from_slice(input);
        }
        node.cpu().isa().vectorize(
            #[inline(always)]
            || {
                for run in values.chunks_exact_mut(size) {
                    rotate(run);
                }
            },
        );
        Ok(())
    }
}

#[inline(always)]
fn rotate(run: &mut [f32]) {
    // The first three stages stay within eight neighbours, where constant distances let the compiler shuffle.
    let (eights, _) = run.as_chunks_mut::<8>();
    let done = if eights.is_empty() { 0 } else { 3 };
    for eight in eights {
        butterflies(eight, 1);
        butterflies(eight, 2);
        butterflies(eight, 4);
    }
    for stage in done..run.len().ilog2() {
        butterflies(run, 1 << stage);
    }
    let norm = 1.0 / (run.len() as f32).sqrt();
    for value in run {
        *value *= norm;
    }
}

#[inline(always)]
fn butterflies(values: &mut [f32], distance: usize) {
    for block in values.chunks_exact_mut(2 * distance) {
        let (low, high) = block.split_at_mut(distance);
        for (a, b) in low.iter_mut().zip(high) {
            (*a, *b) = (*a + *b, *a - *b);
        }
    }
}
