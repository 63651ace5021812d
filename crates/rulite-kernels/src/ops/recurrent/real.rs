//! Products of weights and float vectors. Quantized weights make them hybrid: the vector is quantized on the fly.

use rulite_cpu::Isa;
use rulite_cpu::internal::{DynamicRange, gemv_f32, gemv_i8, quantize_dynamically};
use rulite_tensor::{DType, TensorView};

use super::integer::{centered, symmetric_scale};
use super::layer::require_input;
use crate::types::require_type;
use crate::{PrepareNode, Result, Scratch};

/// A row-major matrix, or a vector, read in place.
#[derive(Clone, Copy)]
pub(super) enum Weights<'a> {
    Float(&'a [f32]),
    Quantized { values: &'a [i8], scale: f32 },
}

impl<'a> Weights<'a> {
    /// Checks the input in this `role`, for [`of`](Self::of).
    pub(super) fn check(node: &PrepareNode<'_>, role: &str, slot: usize, shape: &[usize]) -> Result<()> {
        let info = node.input(slot)?;
        require_type(role, info.dtype, &[DType::F32, DType::I8, DType::U8])?;
        if info.dtype != DType::F32 {
            symmetric_scale(role, info)?;
        }
        require_input(node, role, slot, info.dtype, shape)
    }

    pub(super) fn of(tensor: TensorView<'a>) -> Result<Self> {
        if tensor.dtype() == DType::F32 {
            return Ok(Self::Float(tensor.data()?));
        }
        // Early converters wrote int8 weights and called them uint8.
        let values = bytemuck::cast_slice(tensor.bytes());
        Ok(Self::Quantized { values, scale: symmetric_scale("weight tensor", tensor.info())? })
    }

    /// Adds the elementwise product with `x` to `sums`.
    pub(super) fn accumulate_elementwise(self, x: &[f32], sums: &mut [f32]) {
        let terms = sums.iter_mut().zip(x);
        match self {
            Self::Float(values) => terms.zip(values).for_each(|((sum, x), weight)| *sum += weight * x),
            Self::Quantized { values, scale } => {
                terms.zip(values).for_each(|((sum, x), &weight)| *sum += scale * f32::from(weight) * x);
            }
        }
    }

    /// The dot product of one row with `x`, which is not quantized for it.
    pub(super) fn dot_row(self, row: usize, x: &[f32]) -> f32 {
        let start = row * x.len();
        match self {
            Self::Float(values) => values[start..].iter().zip(x).map(|(weight, x)| weight * x).sum(),
            Self::Quantized { values, scale } => {
                values[start..].iter().zip(x).map(|(&weight, x)| f32::from(weight) * scale * x).sum()
            }
        }
    }
}

/// The working memory for products with matrices of up to so many rows and columns.
pub(super) struct Products<'a> {
    isa: Isa,
    range: DynamicRange,
    bytes: &'a mut [u8],
    quantized: &'a mut [i16],
    dots: &'a mut [f32],
}

impl<'a> Products<'a> {
    pub(super) fn reserve(node: &mut PrepareNode<'_>, [rows, columns]: [usize; 2]) {
        node.reserve_scratch::<u8>(columns);
        node.reserve_scratch::<i16>(columns);
        node.reserve_scratch::<f32>(rows);
    }

    pub(super) fn new(
        isa: Isa,
        scratch: &mut Scratch<'a>,
        [rows, columns]: [usize; 2],
        asymmetric: bool,
    ) -> Result<Self> {
        let range = if asymmetric { DynamicRange::Asymmetric } else { DynamicRange::Symmetric };
        Ok(Self {
            isa,
            range,
            bytes: scratch.take(columns)?,
            quantized: scratch.take(columns)?,
            dots: scratch.take(rows)?,
        })
    }

    /// Adds the product of `weights` and `x` to `sums`.
    pub(super) fn accumulate(&mut self, weights: Weights<'_>, x: &[f32], sums: &mut [f32]) {
        self.by(x).accumulate(weights, sums);
    }

    /// Readies `x` for several matrices, so that it is quantized at most once.
    pub(super) fn by<'b>(&'b mut self, x: &'b [f32]) -> Factor<'a, 'b> {
        Factor { products: self, x, step: None }
    }
}

/// A vector that matrices are multiplied by.
pub(super) struct Factor<'a, 'b> {
    products: &'b mut Products<'a>,
    x: &'b [f32],
    /// The real size of one step of the quantized vector, once there is one.
    step: Option<f32>,
}

impl Factor<'_, '_> {
    pub(super) fn accumulate(&mut self, weights: Weights<'_>, sums: &mut [f32]) {
        let Products { isa, range, ref mut bytes, ref mut quantized, ref mut dots } = *self.products;
        let (quantized, dots) = (&mut quantized[..self.x.len()], &mut dots[..sums.len()]);
        match weights {
            Weights::Float(values) => {
                gemv_f32(isa, values, self.x, dots);
                sums.iter_mut().zip(dots).for_each(|(sum, dot)| *sum += *dot);
            }
            Weights::Quantized { values, scale } => {
                let step = self.step.get_or_insert_with(|| {
                    let bytes = &mut bytes[..self.x.len()];
                    let affine = quantize_dynamically(isa, range, self.x, bytes);
                    centered(bytes, affine.zero_point, quantized);
                    affine.scale
                });
                let scale = scale * *step;
                let dots = bytemuck::cast_slice_mut(dots);
                gemv_i8(isa, values, quantized, dots);
                sums.iter_mut().zip(dots).for_each(|(sum, dot)| *sum += *dot as f32 * scale);
            }
        }
    }
}
