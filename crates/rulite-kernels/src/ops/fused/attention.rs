//! Works out where each head's matrices lie in the inputs of a fused attention, so that nothing need be transposed.

use rulite_cpu::Cpu;
use rulite_cpu::internal::{self as cpu, AttentionLayout, Masking, Matrices, Starts};
use rulite_graph::internal::fused::{self, Operand, ScoreStep, Selection};
use rulite_tensor::Shape;

use crate::error::{invalid, unsupported};
use crate::shapes::broadcast_shapes;
use crate::{EvalNode, Operator, PrepareNode, Result};

const MASK: usize = 3;

/// Queries that share their keys are parted only if this many stay together: fewer would not repay reading those again.
const FEWEST_PARTED_ROWS: usize = 8;

pub(super) struct Attention {
    settings: fused::Attention,
    kernel: Option<cpu::Attention>,
}

impl Attention {
    pub(super) fn new(settings: fused::Attention) -> Self {
        Self { settings, kernel: None }
    }

    /// The kernel and the output's shape, if rearrangements and broadcasting only ever regroup or repeat heads.
    ///
    /// Gemma stacks the queries of several heads into one matrix, and parts them to add the mask. The kernel's heads are
    /// the smallest such parts.
    fn plan(&self, cpu: &Cpu, inputs: [&Shape; 3], mask: Option<&Shape>) -> Option<(cpu::Attention, Shape)> {
        let fused::Attention { operands, scale, beta, selection, scores, output_shape, output_order } = &self.settings;
        let [queries, keys, values] = [0, 1, 2].map(|index| Stack::arranged(inputs[index], &operands[index]));
        let (queries, keys, values) = (queries?, keys?, values?);

        let mut batch = broadcast_shapes(&queries.batch, &keys.batch).ok()?;
        let (mut queries, mut keys) = (queries.stretched(&batch)?, keys.stretched(&batch)?);
        let (mut rows, positions, mut masks) = (queries.shape[0], keys.shape[0], None);
        for step in scores {
            match step {
                ScoreStep::Reshape(shape) => {
                    (batch, rows) = regrouped(&batch, [rows, positions], shape)?;
                    if rows < queries.shape[0] {
                        let parts = quotient(queries.shape[0], rows).filter(|_| rows >= FEWEST_PARTED_ROWS)?;
                        (queries, keys) = (parted(queries, parts), repeated(keys, parts, 0));
                        masks = masks.map(|masks| parted(masks, parts));
                    }
                }
                ScoreStep::Mask => {
                    let mask = mask.filter(|mask| mask.rank() > 0)?;
                    let mask =
                        Shape::from_iter((mask.rank() == 1).then_some(1).into_iter().chain(mask.iter().copied()));
                    let mask = Stack::arranged(&mask, &Operand::default())?;
                    // It may add leading ones, but no heads.
                    batch =
                        broadcast_shapes(&batch, &mask.batch).ok().filter(|new| new.elements() == batch.elements())?;
                    let mask = mask.stretched(&batch).filter(|mask| [1, rows].contains(&mask.shape[0]))?;
                    masks = Some(parted(mask, quotient(rows, queries.shape[0])?));
                    selection.is_none_or(|it| it.least_rank <= batch.rank() + 2).then_some(())?;
                }
            }
        }
        let values = repeated(values.stretched(&batch)?, quotient(rows, queries.shape[0])?, 0);

        if let Some(shape) = output_shape {
            (batch, rows) = regrouped(&batch, [rows, values.shape[1]], shape)?;
        }
        batch.extend([rows, values.shape[1]]);
        let (shape, interleaved_heads) = match output_order {
            Some(order) => interleaved(&batch, order).filter(|_| rows == queries.shape[0])?,
            None => (batch, 1),
        };
        let masking =
            selection.map_or(Masking::Add, |Selection { closed, filler, .. }| Masking::Select { closed, filler });
        let masks = masks.map(|masks| (masks, masking));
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
        let mask = node.optional_input(MASK)?.map_or(&[][..], |mask| mask.bytes());
        let inputs = [node.input(0)?.data()?, node.input(1)?.data()?, node.input(2)?.data()?];
        Ok(kernel.run(node.cpu(), inputs, mask, node.output(0)?.into_data()?, node.scratch().rest())?)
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
        let starts = Starts::strided(batch, batch_strides);
        let batch = match new_shape {
            Some(new_shape) => regrouped(batch, shape, new_shape).filter(|&(_, rows)| rows == shape[0])?.0,
            None => batch.into(),
        };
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
        let starts = if self.batch.elements() == batch.elements() {
            self.matrices.starts
        } else {
            self.matrices.starts.picked(batch, &strides)
        };
        Some(Matrices { starts, ..self.matrices })
    }
}

/// Each matrix cut into this many, by rows. One of a single row stands for any number of them.
fn parted(mut matrices: Matrices, parts: usize) -> Matrices {
    let mut step = 0;
    if matrices.shape[0] > 1 {
        matrices.shape[0] /= parts;
        step = matrices.shape[0] * matrices.strides[0];
    }
    repeated(matrices, parts, step)
}

/// Each matrix this many times, `step` elements further on each time.
fn repeated(matrices: Matrices, times: usize, step: usize) -> Matrices {
    Matrices { starts: matrices.starts.repeated(times, step), ..matrices }
}

/// `whole / part`, if that is a whole number above zero.
fn quotient(whole: usize, part: usize) -> Option<usize> {
    (whole > 0 && whole.is_multiple_of(part)).then(|| whole / part)
}

/// The batch dimensions and the rows of a matrix after a reshape to `target`, if it leaves each row as it is.
fn regrouped(batch: &[usize], matrix: [usize; 2], target: &[i64]) -> Option<(Shape, usize)> {
    let elements = Shape::from_iter(batch.iter().copied().chain(matrix)).elements();
    let stated = |&dim: &i64| if dim == -1 { Some(1) } else { usize::try_from(dim).ok() };
    let mut shape: Shape = target.iter().map(stated).collect::<Option<_>>()?;
    match Vec::from_iter((0..target.len()).filter(|&axis| target[axis] == -1))[..] {
        [] => {}
        [free] => shape[free] = elements.checked_div(shape.elements())?,
        _ => return None,
    }
    let (new_batch, &[rows, columns]) = shape.split_last_chunk()?;
    (columns == matrix[1] && shape.check().is_ok() && shape.elements() == elements).then(|| (new_batch.into(), rows))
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
