//! Works out where each head's matrices lie in the inputs of a fused attention, so that nothing need be transposed.

use rulite_cpu::Cpu;
use rulite_cpu::internal::{self as cpu, AttentionLayout, Matrices};
use rulite_graph::fused::{self, Operand, ScoreStep};
use rulite_tensor::Shape;

use crate::error::{invalid, unsupported};
use crate::shapes::broadcast_shapes;
use crate::{EvalNode, Operator, PrepareNode, Result};

const MASK: usize = 3;

/// Bounds the lists of where the heads start.
const MOST_HEADS: usize = 1 << 20;

pub(super) struct Attention {
    settings: fused::Attention,
    kernel: Option<cpu::Attention>,
}

impl Attention {
    pub(super) fn new(settings: fused::Attention) -> Self {
        Self { settings, kernel: None }
    }

    /// The kernel and the output's shape, if rearrangements and broadcasting only ever regroup or repeat whole heads.
    fn plan(&self, cpu: &Cpu, inputs: [&Shape; 3], mask: Option<&Shape>) -> Option<(cpu::Attention, Shape)> {
        let fused::Attention { operands, scale, beta, scores, output_shape, output_order } = &self.settings;
        let [queries, keys, values] = [0, 1, 2].map(|index| Stack::arranged(inputs[index], &operands[index]));
        let (queries, keys, values) = (queries?, keys?, values?);

        let mut batch = broadcast_shapes(&queries.batch, &keys.batch).ok()?;
        let (queries, keys) = (queries.stretched(&batch)?, keys.stretched(&batch)?);
        let (score_matrix, mut masks) = ([queries.shape[0], keys.shape[0]], None);
        for step in scores {
            match step {
                ScoreStep::Reshape(shape) => batch = regrouped(&batch, score_matrix, shape)?,
                ScoreStep::Mask => {
                    let mask = mask.filter(|mask| mask.rank() > 0)?;
                    let mask =
                        Shape::from_iter((mask.rank() == 1).then_some(1).into_iter().chain(mask.iter().copied()));
                    let mask = Stack::arranged(&mask, &Operand::default())?;
                    // It may add leading ones, but no heads.
                    batch =
                        broadcast_shapes(&batch, &mask.batch).ok().filter(|new| new.elements() == batch.elements())?;
                    masks = Some(mask.stretched(&batch)?);
                }
            }
        }
        let values = values.stretched(&batch)?;

        let matrix = [queries.shape[0], values.shape[1]];
        let mut shape = output_shape.as_ref().map_or(Some(batch.clone()), |shape| regrouped(&batch, matrix, shape))?;
        shape.extend(matrix);
        let (shape, interleaved_heads) =
            output_order.as_ref().map_or(Some((shape.clone(), 1)), |it| interleaved(&shape, it))?;
        let layout =
            AttentionLayout { queries, keys, values, mask: masks, interleaved_heads, scale: *scale, beta: *beta };
        Some((cpu::Attention::new(cpu, layout)?, shape))
    }
}

impl Operator for Attention {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let inputs = [&node.input(0)?.shape, &node.input(1)?.shape, &node.input(2)?.shape];
        let plan = self.plan(node.cpu(), inputs, node.optional_input(MASK).map(|mask| &mask.shape));
        let (kernel, shape) = plan.ok_or_else(|| unsupported!("attention on inputs of shapes {inputs:?}"))?;
        node.set_output_shape(0, shape)?;
        node.reserve_scratch::<u8>(kernel.scratch_bytes(node.cpu()));
        node.declare_multiply_adds(kernel.multiply_adds());
        self.kernel = Some(kernel);
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let kernel = self.kernel.as_ref().ok_or_else(|| invalid!("attention was not prepared"))?;
        let mask = node.optional_input(MASK)?.map_or(Ok(&[][..]), |mask| mask.data())?;
        let inputs = [node.input(0)?.data()?, node.input(1)?.data()?, node.input(2)?.data()?, mask];
        Ok(kernel.run(node.cpu(), inputs, node.output(0)?.into_data()?, node.scratch().rest())?)
    }
}

/// Matrices, in the row-major order of some batch dimensions.
struct Stack {
    batch: Shape,
    matrices: Matrices,
}

impl Stack {
    fn arranged(stored: &Shape, Operand { order, shape: new_shape, swapped }: &Operand) -> Option<Self> {
        let order = order.clone().unwrap_or_else(|| (0..stored.rank()).collect());
        (order.len() == stored.rank()).then_some(())?;
        let [dims, strides] =
            [stored, &stored.strides()].map(|all| Shape::from_iter(order.iter().map(|&axis| all[axis])));
        let ((batch, &(mut shape)), (batch_strides, &(mut strides))) =
            (dims.split_last_chunk()?, strides.split_last_chunk()?);
        let starts = offsets(batch, batch_strides)?;
        let batch = new_shape.as_ref().map_or(Some(batch.into()), |new_shape| regrouped(batch, shape, new_shape))?;
        if *swapped {
            shape.reverse();
            strides.reverse();
        }
        Some(Self { batch, matrices: Matrices { starts, shape, strides } })
    }

    /// The matrix for each index of `batch`, if the stack broadcasts to that.
    fn stretched(self, batch: &Shape) -> Option<Matrices> {
        (broadcast_shapes(&self.batch, batch).ok()? == *batch).then_some(())?;
        let (mut strides, missing) = (vec![0; batch.rank()], batch.rank() - self.batch.rank());
        for (axis, stride) in self.batch.strides().iter().enumerate().filter(|&(axis, _)| self.batch[axis] > 1) {
            strides[missing + axis] = *stride;
        }
        let starts = offsets(batch, &strides)?.into_iter().map(|index| self.matrices.starts[index]).collect();
        Some(Matrices { starts, ..self.matrices })
    }
}

/// The offset of each index of `dims`, in row-major order.
fn offsets(dims: &[usize], strides: &[usize]) -> Option<Vec<usize>> {
    (1..=MOST_HEADS).contains(&Shape::from(dims).elements()).then_some(())?;
    Some(dims.iter().zip(strides).fold(vec![0], |outer, (&dim, &stride)| {
        outer.into_iter().flat_map(|start| (0..dim).map(move |index| start + index * stride)).collect()
    }))
}

/// The batch dimensions after a reshape to `target`, if it leaves each matrix as it is.
fn regrouped(batch: &[usize], matrix: [usize; 2], target: &[i64]) -> Option<Shape> {
    let elements = Shape::from_iter(batch.iter().copied().chain(matrix)).elements();
    let stated = |&dim: &i64| if dim == -1 { Some(1) } else { usize::try_from(dim).ok() };
    let mut shape: Shape = target.iter().map(stated).collect::<Option<_>>()?;
    match Vec::from_iter((0..target.len()).filter(|&axis| target[axis] == -1))[..] {
        [] => {}
        [free] => shape[free] = elements.checked_div(shape.elements())?,
        _ => return None,
    }
    let (new_batch, &new_matrix) = shape.split_last_chunk()?;
    (new_matrix == matrix && shape.check().is_ok() && shape.elements() == elements).then(|| new_batch.into())
}

/// The transposed shape and how many heads take turns in it, if `order` only moves the rows outward.
fn interleaved(shape: &Shape, order: &[usize]) -> Option<(Shape, usize)> {
    let (rows, columns) = (shape.rank() - 2, shape.rank() - 1);
    let position = order.iter().position(|&axis| axis == rows)?;
    let mut expected = Vec::from_iter((0..rows).chain([columns]));
    expected.insert(position.min(rows), rows);
    (order == expected)
        .then(|| (order.iter().map(|&axis| shape[axis]).collect(), shape[position..rows].iter().product()))
}
