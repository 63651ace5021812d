//! Products of batches of matrices.

use std::sync::OnceLock;

use rulite_cpu::internal::{CopyAxis, Filter, Geometry, StridedCopy};
use rulite_cpu::{Arithmetic, Cpu, Scratch};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Constant, Shape, TensorView, TensorViewMut};

use super::{Dialect, Extras, Inputs, Linear, Problem, Reorder, Tensors, UNBOUNDED, require_shape};
use crate::Result;
use crate::error::{ensure, invalid, unsupported};
use crate::shapes::broadcast_shapes;

/// The settings of [`batch_matmul`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct MatMulParams {
    pub(crate) transposed: [bool; 2],
    pub(crate) arithmetic: Arithmetic,
    pub(crate) asymmetric_inputs: bool,
}

impl MatMulParams {
    /// Whether the left and the right matrices are stored transposed.
    pub fn transposed(self, left: bool, right: bool) -> Self {
        Self { transposed: [left, right], ..self }
    }

    /// How quantized results are rounded.
    pub fn arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic, ..self }
    }

    /// The shape of the product of tensors of these shapes.
    pub fn output_shape(&self, left: &[usize], right: &[usize]) -> Result<Shape> {
        let ((left_batch, [rows, depth]), (right_batch, [right_depth, columns])) =
            (self.split(0, left)?, self.split(1, right)?);
        ensure!(
            depth == right_depth,
            "matrices {left:?} and {right:?} have depths {depth} and {right_depth}, which must be equal"
        );
        let mut shape = broadcast_shapes(left_batch, right_batch)?;
        shape.extend([rows, columns]);
        shape.check()?;
        Ok(shape)
    }

    /// An operand's batch dimensions, and its rows and columns as it is multiplied.
    fn split<'a>(&self, side: usize, shape: &'a [usize]) -> Result<(&'a [usize], [usize; 2])> {
        let (batch, &[rows, columns]) =
            shape.split_last_chunk().ok_or_else(|| invalid!("shape {shape:?} holds no matrix"))?;
        Ok((batch, if self.transposed[side] { [columns, rows] } else { [rows, columns] }))
    }
}

pub(crate) struct MatMul {
    /// One product: of all rows, if there is one right matrix, or else of one pair of matrices.
    linear: Linear,
    /// Set if threads take whole products rather than parts of each.
    one_thread: Option<Cpu>,
    /// Turns transposed left matrices upright, in this many bytes.
    upright: Option<(StridedCopy, usize)>,
    /// The batch dimensions of the products, and each side's bytes from one index to the next along them.
    batch: Shape,
    strides: [Shape; 2],
    matrix_bytes: [usize; 2],
    pub(crate) shape: Shape,
}

impl MatMul {
    pub(crate) fn new(cpu: &Cpu, params: &MatMulParams, mut tensors: Tensors<'_>) -> Result<Self> {
        let (left, right) = (tensors.input, tensors.filter);
        let shape = params.output_shape(&left.shape, &right.shape)?;
        let ((left_batch, [mut rows, depth]), (right_batch, [_, columns])) =
            (params.split(0, &left.shape)?, params.split(1, &right.shape)?);
        let size = left.dtype.size().ok_or_else(|| unsupported!("the element type {}", left.dtype))?;
        let matrices: usize = left_batch.iter().product();
        let upright = (params.transposed[0] && left.shape.elements() > 0).then(|| -> Result<_> {
            let axes = [(matrices, rows * depth, rows * depth), (rows, 1, depth), (depth, rows, 1)];
            let axes = axes.map(|(len, from, to)| CopyAxis { len, from: from as isize, to });
            Ok((StridedCopy::new(size, 0, 0, &axes)?, left.shape.elements() * size))
        });

        let mut batch = Shape::from(&shape[..shape.rank() - 2]);
        let right_bits = (depth * columns) as u64 * right.dtype.bits().unwrap_or(8) as u64;
        if right_batch.iter().all(|&dim| dim == 1) {
            (rows, batch) = (rows * matrices, Shape::scalar());
        } else if right_bits.is_multiple_of(8) {
            tensors.constant.take().map(Constant::keep).transpose()?;
        } else {
            return Err(unsupported!("a batch of {} matrices that do not end on a byte", right.dtype));
        }
        let matrix_bytes = [rows * depth * size, right_bits.div_ceil(8) as usize];
        let strides =
            [0, 1].map(|side| batch_strides([left_batch, right_batch][side], batch.rank(), matrix_bytes[side]));

        let (layout, channel_axis) = match params.transposed[1] {
            true => (Filter::by_channel(right.dtype, depth), right_batch.len()),
            false => (Filter::by_depth(right.dtype, columns), right_batch.len() + 1),
        };
        let (geometry, dialect) =
            (Geometry::matrix(rows, depth, columns)?, Dialect::MatMul { asymmetric: params.asymmetric_inputs });
        let problem = Problem {
            tensors,
            geometry,
            layout,
            reorder: Reorder::None,
            channel_axis,
            bounds: UNBOUNDED,
            dialect,
            shape,
        };
        let one_thread = (cpu.threads() > 1 && batch.elements() >= cpu.threads()).then(|| cpu.context().cpu(1));
        let linear = Linear::new(one_thread.as_ref().unwrap_or(cpu), params.arithmetic, &problem)?;
        Ok(Self {
            linear,
            one_thread,
            upright: upright.transpose()?,
            batch,
            strides,
            matrix_bytes,
            shape: problem.shape,
        })
    }

    pub(crate) fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        let upright = Scratch::bytes_for::<u8>(self.upright.as_ref().map_or(0, |&(_, bytes)| bytes));
        let each = self.linear.scratch_bytes();
        upright.saturating_add(if self.one_thread.is_some() { cpu.scratch_len(each) } else { each })
    }

    pub(crate) fn multiply_adds(&self) -> usize {
        self.linear.multiply_adds().saturating_mul(self.batch.elements())
    }

    pub(crate) fn run<'a>(
        &self,
        cpu: &Cpu,
        mut left: &'a [u8],
        right: &[u8],
        output: &mut [u8],
        mut scratch: Scratch<'a>,
    ) -> Result<()> {
        if output.is_empty() {
            return Ok(());
        }
        if let Some((copy, bytes)) = &self.upright {
            let upright = scratch.take(*bytes)?;
            copy.run(cpu, left, upright)?;
            left = upright;
        }
        let product_bytes = output.len() / self.batch.elements();
        let multiply = |cpu: &Cpu, start: usize, output: &mut [u8], scratch: &mut [u8]| {
            output.chunks_mut(product_bytes).zip(start / product_bytes..).try_for_each(|(output, index)| {
                let inputs =
                    Inputs { input: self.matrix(0, left, index), filter: self.matrix(1, right, index), bias: None };
                self.linear.run(cpu, inputs, Extras::default(), output, scratch)
            })
        };
        let Some(one_thread) = &self.one_thread else {
            return multiply(cpu, 0, output, scratch.rest());
        };
        let failure = OnceLock::new();
        let chunk = product_bytes * cpu.chunk_len(self.batch.elements(), 1, self.linear.multiply_adds() / 8);
        cpu.for_each_chunk_with(output, chunk, scratch.rest(), |start, output, scratch| {
            if let Err(error) = multiply(one_thread, start, output, scratch) {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// One side's matrix for the product at `index`.
    fn matrix<'a>(&self, side: usize, bytes: &'a [u8], mut index: usize) -> &'a [u8] {
        let mut offset = 0;
        for (dim, stride) in self.batch.iter().zip(self.strides[side].iter()).rev() {
            (offset, index) = (offset + index % dim * stride, index / dim);
        }
        // A right matrix that was packed has no bytes.
        bytes.get(offset..offset + self.matrix_bytes[side]).unwrap_or_default()
    }
}

/// The bytes between neighbours along each of the last `rank` dimensions, or zero along one that is broadcast.
fn batch_strides(dims: &[usize], rank: usize, matrix_bytes: usize) -> Shape {
    let padded: Shape =
        (0..rank).map(|axis| (axis + dims.len()).checked_sub(rank).map_or(1, |axis| dims[axis])).collect();
    padded
        .iter()
        .zip(padded.strides().iter())
        .map(|(&dim, stride)| if dim == 1 { 0 } else { stride * matrix_bytes })
        .collect()
}

/// Multiplies the matrices in the last two dimensions of `left` and `right`. The other dimensions broadcast.
///
/// The types are all `f32`, `f16`, `i8` or `i16`; `i8` with an `i32` output; or `f32` with `i8` on the right.
pub fn batch_matmul(
    cpu: &Cpu,
    params: &MatMulParams,
    left: TensorView<'_>,
    right: TensorView<'_>,
    output: TensorViewMut<'_>,
) -> Result<()> {
    let plan = MatMul::new(cpu, params, Tensors::of(left, right, None, output.info()))?;
    require_shape(&output, &plan.shape)?;
    let mut scratch = Buffer::zeroed(plan.scratch_bytes(cpu))?;
    plan.run(cpu, left.bytes(), right.bytes(), output.into_bytes(), Scratch::new(&mut scratch))
}
