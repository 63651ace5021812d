//! Products of batches of matrices.

use std::sync::OnceLock;

use rulite_cpu::internal::{CopyAxis, Filter, Geometry, StridedCopy};
use rulite_cpu::{Arithmetic, Cpu, Scratch};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Constant, Shape, TensorView, TensorViewMut};

use super::small::Small;
use super::{Dialect, Extras, Inputs, Linear, Problem, Reorder, Tensors, UNBOUNDED, require_shape};
use crate::Result;
use crate::elementwise::Broadcast;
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
    method: Method,
    geometry: Geometry,
    /// Turns transposed left matrices upright, in this many bytes.
    upright: Option<(StridedCopy, usize)>,
    /// Which matrix of each side goes into each product.
    batch: Broadcast<2>,
    matrix_bytes: [usize; 2],
    pub(crate) shape: Shape,
}

enum Method {
    Small(Small),
    /// With a `Cpu` of one thread if threads take whole products, rather than parts of each.
    Layer(Linear, Option<Cpu>),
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

        let mut batch = [left_batch, right_batch].map(Shape::from);
        let right_bits = (depth * columns) as u64 * right.dtype.bits().unwrap_or(8) as u64;
        if right_batch.iter().all(|&dim| dim == 1) {
            (rows, batch) = (rows * matrices, Default::default());
        } else if right_bits.is_multiple_of(8) {
            tensors.constant.take().map(Constant::keep).transpose()?;
        } else {
            return Err(unsupported!("a batch of {} matrices that do not end on a byte", right.dtype));
        }
        let matrix_bytes = [rows * depth * size, right_bits.div_ceil(8) as usize];
        let batch = Broadcast::new(batch.each_ref())?;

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
        let method = match Small::new(params.arithmetic, &problem)? {
            Some(small) => Method::Small(small),
            None => {
                let shares_batch = cpu.threads() > 1 && batch.shape().elements() >= cpu.threads();
                let one_thread = shares_batch.then(|| cpu.context().cpu(1));
                Method::Layer(Linear::new(one_thread.as_ref().unwrap_or(cpu), params.arithmetic, &problem)?, one_thread)
            }
        };
        Ok(Self { method, geometry, upright: upright.transpose()?, batch, matrix_bytes, shape: problem.shape })
    }

    pub(crate) fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        let upright = Scratch::bytes_for::<u8>(self.upright.as_ref().map_or(0, |&(_, bytes)| bytes));
        upright.saturating_add(match &self.method {
            Method::Small(small) => cpu.scratch_len(small.scratch_bytes()),
            Method::Layer(linear, Some(_)) => cpu.scratch_len(linear.scratch_bytes()),
            Method::Layer(linear, None) => linear.scratch_bytes(),
        })
    }

    pub(crate) fn multiply_adds(&self) -> usize {
        self.geometry.multiply_adds().saturating_mul(self.batch.shape().elements())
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
        match &self.method {
            Method::Small(small) => {
                self.run_small(cpu, small, [left, right], output, scratch.rest());
                Ok(())
            }
            Method::Layer(linear, one_thread) => {
                self.run_layer(cpu, (linear, one_thread.as_ref()), [left, right], output, scratch.rest())
            }
        }
    }

    fn run_small(&self, cpu: &Cpu, small: &Small, operands: [&[u8]; 2], output: &mut [u8], scratch: &mut [u8]) {
        let (rows, products) = (self.geometry.pixels(), self.batch.shape().elements());
        let (row_bytes, (in_line, steps)) = (output.len() / products / rows, self.batch.innermost());
        let granule = if products == 1 { 4 } else { rows };
        let chunk = row_bytes * cpu.chunk_len(products * rows, granule, self.geometry.multiply_adds() / rows / 8);
        cpu.for_each_chunk_with(output, chunk, scratch, |start, mut output, scratch| {
            // Only a lone product is cut between its rows.
            let (mut index, top) = (start / row_bytes / rows, start / row_bytes % rows);
            while !output.is_empty() {
                let (count, offsets) = (in_line - index % in_line, self.batch.offsets(index));
                let (line, rest) = output.split_at_mut(output.len().min(count * rows * row_bytes));
                let skipped = [top * (self.matrix_bytes[0] / rows), 0];
                let batch = [0, 1].map(|side| {
                    let bytes = self.matrix_bytes[side];
                    (&operands[side][offsets[side] * bytes + skipped[side]..], steps[side] * bytes)
                });
                small.run(cpu.isa(), batch, line, scratch);
                (index, output) = (index + count, rest);
            }
        });
    }

    fn run_layer(
        &self,
        cpu: &Cpu,
        (linear, one_thread): (&Linear, Option<&Cpu>),
        operands: [&[u8]; 2],
        output: &mut [u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        let products = self.batch.shape().elements();
        let product_bytes = output.len() / products;
        let multiply = |cpu: &Cpu, start: usize, output: &mut [u8], scratch: &mut [u8]| {
            output.chunks_mut(product_bytes).zip(start / product_bytes..).try_for_each(|(output, index)| {
                let (offsets, bytes) = (self.batch.offsets(index), self.matrix_bytes);
                // A right matrix that was packed has no bytes.
                let matrix =
                    |side: usize| operands[side].get(offsets[side] * bytes[side]..(offsets[side] + 1) * bytes[side]);
                let [input, filter] = [0, 1].map(|side| matrix(side).unwrap_or_default());
                linear.run(cpu, Inputs { input, filter, bias: None }, Extras::default(), output, scratch)
            })
        };
        let Some(one_thread) = one_thread else {
            return multiply(cpu, 0, output, scratch);
        };
        let failure = OnceLock::new();
        let chunk = product_bytes * cpu.chunk_len(products, 1, linear.multiply_adds() / 8);
        cpu.for_each_chunk_with(output, chunk, scratch, |start, output, scratch| {
            if let Err(error) = multiply(one_thread, start, output, scratch) {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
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
