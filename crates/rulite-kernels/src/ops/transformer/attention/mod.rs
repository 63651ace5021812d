//! `odml.scaled_dot_product_attention`: `softmax(cap(queries × keysᵀ × scale) + mask) × values` for each head.
//!
//! Queries, keys, values and the output are `[batch, position, head, depth]`. Neighbouring heads of queries share a
//! head of keys and values if those have fewer. The optional mask broadcasts to `[batch, head, query, key]`.

mod capped;
#[cfg(test)]
mod tests;

use rulite_cpu::internal::{self as cpu, AttentionLayout, Masking, Matrices, Starts};
use rulite_graph::Node;
use rulite_tensor::{DType, Shape};

use self::capped::Capped;
use crate::error::{ensure, invalid, unsupported};
use crate::shapes::{broadcast_shapes, dims};
use crate::types::require_type;
use crate::{EvalNode, FlexBuffer, Operator, PrepareNode, Result};

const MASK: usize = 3;

pub(super) struct Attention {
    /// The default is one over the square root of the depth.
    scale: Option<f32>,
    /// Scores become `cap × tanh(score / cap)`.
    cap: Option<f32>,
    /// None while the output is empty.
    kernel: Option<Kernel>,
}

enum Kernel {
    Plain(Box<cpu::Attention>),
    Capped(Box<Capped>),
}

impl Attention {
    pub(super) fn new(node: &Node) -> Result<Self> {
        let options = FlexBuffer::parse(node.options.custom())?;
        let real = |key| options.get(key)?.as_xnnpack_reads_a_float();
        Ok(Self { scale: real("scale"), cap: real("logit_cap"), kernel: None })
    }
}

impl Operator for Attention {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(MASK..=MASK + 1, 1)?;
        let (queries, keys, values, mask) = (node.input(0)?, node.input(1)?, node.input(2)?, node.optional_input(MASK));
        let tensors = [("query", queries), ("key", keys), ("value", values), ("output", node.output(0)?)];
        for (role, info) in tensors.into_iter().chain(mask.map(|mask| ("mask", mask))) {
            require_type(role, info.dtype, &[DType::F32])?;
        }
        let sizes = Sizes::new([&queries.shape, &keys.shape, &values.shape], mask.map(|mask| &mask.shape))?;
        let shape = [sizes.batch, sizes.queries[1], sizes.queries[2], sizes.values[3]];
        node.set_output_shape(0, shape)?;
        self.kernel = None;
        if shape.contains(&0) {
            return Ok(());
        }

        let layout = sizes.layout(self.scale.unwrap_or((sizes.queries[3] as f32).sqrt().recip()));
        let factors = [sizes.batch, shape[1], shape[2], sizes.keys[1], sizes.queries[3].saturating_add(shape[3])];
        node.declare_multiply_adds(factors.into_iter().fold(1, usize::saturating_mul));
        let (kernel, scratch_bytes) = match self.cap {
            Some(cap) => {
                let capped = Capped::new(node.cpu(), layout, cap)?;
                let scratch_bytes = capped.scratch_bytes(node.cpu());
                (Kernel::Capped(capped.into()), scratch_bytes)
            }
            None => {
                let plain = cpu::Attention::new(node.cpu(), layout);
                let plain = plain.ok_or_else(|| unsupported!("attention to keys as large as {}", keys.shape))?;
                let scratch_bytes = plain.scratch_bytes(node.cpu());
                (Kernel::Plain(plain.into()), scratch_bytes)
            }
        };
        node.reserve_scratch::<u8>(scratch_bytes);
        self.kernel = Some(kernel);
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let mask = node.optional_input(MASK)?.map_or(Ok(&[][..]), |mask| mask.data())?;
        let inputs = [node.input(0)?.data()?, node.input(1)?.data()?, node.input(2)?.data()?];
        let (cpu, output, scratch) = (node.cpu(), node.output(0)?.into_data()?, node.scratch());
        match &self.kernel {
            Some(Kernel::Plain(plain)) => {
                Ok(plain.run(cpu, inputs, bytemuck::cast_slice(mask), output, scratch.rest())?)
            }
            Some(Kernel::Capped(capped)) => capped.run(cpu, inputs, mask, output, scratch),
            None => Ok(()),
        }
    }
}

/// The inputs' shapes, which fit one another.
struct Sizes {
    batch: usize,
    queries: [usize; 4],
    keys: [usize; 4],
    values: [usize; 4],
    mask: Option<[usize; 4]>,
}

impl Sizes {
    fn new([queries, keys, values]: [&Shape; 3], mask: Option<&Shape>) -> Result<Self> {
        let [queries, keys, values]: [[usize; 4]; 3] =
            [dims("query", queries)?, dims("key", keys)?, dims("value", values)?];
        let ([_, rows, heads, depth], positions) = (queries, keys[1]);
        ensure!(
            depth > 0 && keys[3] == depth,
            "the queries have depth {depth} and the keys {}, but they must have the same, and at least 1",
            keys[3]
        );
        ensure!(
            positions > 0 && values[1] == positions,
            "there are {positions} keys and {} values, but there must be equally many, and at least 1",
            values[1]
        );
        for (role, shared) in [("keys", keys[2]), ("values", values[2])] {
            ensure!(
                heads.is_multiple_of(shared),
                "the {role} have {shared} heads, which must divide the queries' {heads}"
            );
        }
        let fitted = |mask: &Shape| {
            let padded = dims::<4>("mask", &broadcast_shapes(mask, &[1; 4])?)?;
            let fits = [1, heads].contains(&padded[1]) && [1, rows].contains(&padded[2]) && padded[3] == positions;
            fits.then_some(padded).ok_or_else(|| {
                invalid!(
                    "the mask has shape {mask}, but must end in {positions} and broadcast to [_, {heads}, {rows}, _]"
                )
            })
        };
        let mask = mask.map(fitted).transpose()?;
        let batches = [keys[0], values[0], mask.map_or(1, |mask| mask[0])];
        let batch =
            batches.into_iter().try_fold(queries[0], |all, one| broadcast_shapes(&[all], &[one]).map(|it| it[0]))?;
        Ok(Self { batch, queries, keys, values, mask })
    }

    /// Where each head's matrices lie. The output must not be empty.
    fn layout(&self, scale: f32) -> AttentionLayout {
        let [_, rows, heads, depth] = self.queries;
        // When decoding, the heads that share keys and values are the rows of one matrix, so that those are read once.
        let stacked = if rows == 1 && self.keys[2] == self.values[2] { heads / self.keys[2] } else { 1 };
        let matrices = heads / stacked;
        // For a tensor with this batch size and this many heads, which lie so many elements apart.
        let starts = |[batch, own_heads]: [usize; 2], [batch_stride, head_stride]: [usize; 2]| {
            let distinct = own_heads.min(matrices);
            let strides = [if batch == 1 { 0 } else { batch_stride }, own_heads / distinct * head_stride, 0];
            Starts::strided(&[self.batch, distinct, matrices / distinct], &strides)
        };
        let by_position = |[batch, len, heads, depth]: [usize; 4]| {
            let starts = starts([batch, heads], [len * heads * depth, depth]);
            Matrices { starts, shape: [len, depth], strides: [heads * depth, 1] }
        };
        let mut queries = by_position(self.queries);
        if stacked > 1 {
            (queries.shape[0], queries.strides[0]) = (stacked, depth);
        }
        let mask = self.mask.map(|[batch, heads, rows, positions]| {
            let starts = starts([batch, heads], [heads * rows * positions, rows * positions]);
            (Matrices { starts, shape: [rows * stacked.min(heads), positions], strides: [positions, 1] }, Masking::Add)
        });
        AttentionLayout {
            queries,
            keys: by_position(self.keys),
            values: by_position(self.values),
            mask,
            interleaved_heads: if stacked > 1 { 1 } else { heads },
            scale,
            beta: 1.0,
        }
    }
}
