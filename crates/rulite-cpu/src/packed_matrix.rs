//! A matrix product on plain slices.

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{DType, Error, Result};

use crate::linear::{Filter, FloatStage, Geometry, Layer, Operands, Stage};
use crate::{Cpu, Isa};

/// The right-hand side of a matrix product, laid out once for any number of products.
///
/// ```
/// use rulite_cpu::{Cpu, PackedMatrix};
///
/// let cpu = Cpu::default();
/// let weights = PackedMatrix::new(&cpu, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [3, 2])?;
/// let mut product = [0.0; 4];
/// weights.multiply(&cpu, &[1.0, 0.0, 0.0, 1.0, 1.0, 1.0], &mut product)?;
/// assert_eq!(product, [1.0, 2.0, 9.0, 12.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct PackedMatrix {
    isa: Isa,
    shape: [usize; 2],
    packed: Buffer,
}

impl PackedMatrix {
    /// Packs a row-major matrix whose `shape` is its rows and its columns.
    pub fn new(cpu: &Cpu, values: &[f32], shape: [usize; 2]) -> Result<Self> {
        if shape[0].checked_mul(shape[1]) != Some(values.len()) || values.is_empty() {
            return Err(Error::invalid(format!(
                "{} values do not fill a matrix of shape {shape:?}, or it is empty",
                values.len()
            )));
        }
        let layer = layer(cpu.isa(), 1, shape)?;
        let mut packed = Buffer::zeroed(layer.packed_bytes().unwrap_or(0))?;
        layer.pack(cast_slice(values), &mut packed)?;
        Ok(Self { isa: cpu.isa(), shape, packed })
    }

    /// Sets `product` to `left` times this matrix. Both are row-major, with as many rows as each other.
    pub fn multiply(&self, cpu: &Cpu, left: &[f32], product: &mut [f32]) -> Result<()> {
        let ([depth, columns], rows) = (self.shape, left.len() / self.shape[0]);
        if rows * depth != left.len() || rows.checked_mul(columns) != Some(product.len()) {
            let (given, room) = (left.len(), product.len());
            return Err(Error::invalid(format!(
                "{given} values in rows of {depth} do not give {room} in rows of {columns}"
            )));
        }
        let layer = layer(self.isa, rows, self.shape)?;
        let operands = Operands { weights: &self.packed, stage: Stage::Float(FloatStage::default()), tail: None };
        layer.run(
            cpu,
            &operands,
            cast_slice(left),
            cast_slice_mut(product),
            &mut Buffer::zeroed(layer.scratch_bytes(cpu))?,
        )
    }
}

fn layer(isa: Isa, rows: usize, [depth, columns]: [usize; 2]) -> Result<Layer> {
    Layer::new(isa, Geometry::matrix(rows, depth, columns)?, Filter::by_depth(DType::F32, columns))
}
