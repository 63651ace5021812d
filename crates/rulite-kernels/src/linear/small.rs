//! Products of matrices that change from run to run, and are too small or too thin to be worth packing.

use bytemuck::{Pod, cast_slice_mut};
use rulite_cpu::internal::{Batch, Geometry, SmallProduct};
use rulite_cpu::{Arithmetic, Isa, Scratch};
use rulite_tensor::{DType, f16};

use super::scheme::Scheme;
use super::{Problem, elements};
use crate::Result;

/// About so many integer sums wait in scratch at a time, and are requantized together.
const WAITING_SUMS: usize = 1024;

/// Setting a layer to work on one pair of matrices takes about as long as packing this many weights.
const LAYER_OVERHEAD: usize = 2000;

pub(super) struct Small {
    product: SmallProduct,
    dtype: DType,
    /// Its channels are the columns several times over, so that short rows are requantized in long runs.
    scheme: Scheme,
    right_zero_point: i32,
}

impl Small {
    /// `None` unless that is faster than a layer.
    pub(super) fn new(arithmetic: Arithmetic, problem: &Problem<'_>) -> Result<Option<Self>> {
        let (tensors, geometry, layout) = (problem.tensors, problem.geometry, problem.layout);
        let (rows, depth, columns) = (geometry.pixels(), geometry.input_channels, geometry.output_channels);
        let (dtype, weights) = (tensors.input.dtype, depth.saturating_mul(columns));
        let is_faster = match dtype {
            _ if tensors.constant.is_some() || tensors.filter.dtype != dtype || geometry.multiply_adds() == 0 => false,
            // A layer takes four products of bytes for one of these.
            DType::I16 => true,
            DType::I8 => columns == 1 || geometry.multiply_adds() / 4 <= weights.saturating_add(LAYER_OVERHEAD),
            // Each dot product ends in a sum across lanes.
            DType::F32 | DType::F16 if layout.depth_stride == 1 => {
                columns == 1 || geometry.outputs().saturating_mul(3) <= weights.saturating_add(LAYER_OVERHEAD)
            }
            DType::F32 | DType::F16 => rows <= 8 || weights <= 4096,
            _ => false,
        };
        if !is_faster {
            return Ok(None);
        }
        geometry.check()?;
        let geometry = Geometry { output_channels: columns * (256 / columns).max(1), ..geometry };
        let (scheme, _, right_zero_point) = Scheme::of(
            rulite_cpu::Isa::PORTABLE,
            &Problem { geometry, shape: problem.shape.clone(), ..*problem },
            arithmetic,
        )?;
        let product = SmallProduct { rows, depth, columns, strides: [layout.depth_stride, layout.channel_stride] };
        Ok((tensors.output.dtype == dtype).then_some(Self { product, dtype, scheme, right_zero_point }))
    }

    /// The products whose integer sums wait together, and their rows.
    fn waiting(&self) -> [usize; 2] {
        let SmallProduct { rows, columns, .. } = self.product;
        [(WAITING_SUMS / (rows * columns)).max(1), rows.min((WAITING_SUMS / columns + 1).next_multiple_of(4))]
    }

    /// The scratch for one thread.
    pub(super) fn scratch_bytes(&self) -> usize {
        let [products, rows] = self.waiting();
        Scratch::bytes_for::<i64>(products * rows * self.product.columns)
    }

    /// Fills `output` with whole products or, if it is shorter than one, with some rows. Steps are in bytes.
    pub(super) fn run(&self, isa: Isa, batch: Batch<'_, u8>, output: &mut [u8], scratch: &mut [u8]) {
        let size = self.dtype.size().unwrap_or(1);
        let product =
            SmallProduct { rows: self.product.rows.min(output.len() / size / self.product.columns), ..self.product };
        match &self.scheme {
            Scheme::Bytes { input, requantizer: Some(requantizer), .. } => {
                self.in_turns(product, typed(batch), output, scratch, |product, batch, sums, output| {
                    product.bytes(isa, batch, [input.zero_point, self.right_zero_point], sums);
                    requantizer.apply(isa, sums, 0, requantizer.channels(), output);
                });
            }
            Scheme::Wide(wide) => {
                self.in_turns(
                    product,
                    typed(batch),
                    cast_slice_mut(output),
                    scratch,
                    |product, batch, sums, output| {
                        product.words(isa, batch, wide.input_zero_point(), sums);
                        wide.finish(sums, output);
                    },
                );
            }
            _ if self.dtype == DType::F16 => product.floats::<f16>(isa, typed(batch), cast_slice_mut(output)),
            _ => product.floats::<f32>(isa, typed(batch), cast_slice_mut(output)),
        }
    }

    /// Calls `compute` on as many products, or rows of one, as have room for their sums.
    fn in_turns<T, Sum: Pod, U>(
        &self,
        product: SmallProduct,
        [(left, left_step), (right, right_step)]: Batch<'_, T>,
        output: &mut [U],
        scratch: &mut [u8],
        compute: impl Fn(SmallProduct, Batch<'_, T>, &mut [Sum], &mut [U]),
    ) {
        let (SmallProduct { rows, depth, columns, .. }, [products, tallest]) = (product, self.waiting());
        let sums = cast_slice_mut(&mut scratch[..self.scratch_bytes()]);
        for (first, output) in (0..).step_by(products).zip(output.chunks_mut(products * rows * columns)) {
            for (top, output) in (0..).step_by(tallest).zip(output.chunks_mut(products * tallest * columns)) {
                let batch =
                    [(&left[first * left_step + top * depth..], left_step), (&right[first * right_step..], right_step)];
                compute(
                    SmallProduct { rows: tallest.min(rows - top), ..product },
                    batch,
                    &mut sums[..output.len()],
                    output,
                );
            }
        }
    }
}

fn typed<T: Pod>(batch: Batch<'_, u8>) -> Batch<'_, T> {
    batch.map(|(bytes, step)| (elements(bytes), step / size_of::<T>()))
}
