//! A matrix product on plain slices.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Constant, DType, Error, Result};

use crate::context::{PackRequest, PackedWeights, WeightKey, finish_packing};
use crate::linear::{Filter, FloatStage, Geometry, Layer, Operands, Stage};
use crate::{Cpu, Isa, Scratch};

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
pub struct PackedMatrix {
    isa: Isa,
    shape: [usize; 2],
    /// The values if each product must pack them. Otherwise it is empty, and only names them in the cache.
    values: Constant,
    packed: Option<PackedWeights>,
    /// One for each product that has been under way at once.
    scratch: Mutex<Vec<Workspace>>,
}

/// The plan for some number of rows, and working memory.
struct Workspace {
    rows: usize,
    layer: Layer,
    memory: Buffer,
}

impl PackedMatrix {
    /// Takes a row-major matrix whose `shape` is its rows and its columns. It is packed now, into the context's cache.
    /// Unless the cache's policy is [`Always`](crate::CachePolicy::Always) and its budget has room, it is copied instead,
    /// and packed by each product.
    pub fn new(cpu: &Cpu, values: &[f32], shape: [usize; 2]) -> Result<Self> {
        if shape[0].checked_mul(shape[1]) != Some(values.len()) || values.is_empty() {
            return Err(Error::invalid(format!(
                "{} values do not fill a matrix of shape {shape:?}, or it is empty",
                values.len()
            )));
        }
        let (layer, name) = (layer(cpu.isa(), 1, shape)?, Constant::from(Buffer::default()));
        let request = PackRequest { bytes: layer.packed_bytes().unwrap_or(0), narrow: false };
        let packed = cpu.packed(WeightKey::new(&name, ()), request, |packed| layer.pack(cast_slice(values), packed))?;
        finish_packing(cpu.context());
        let values = if packed.is_some() { name } else { Buffer::copy_of(cast_slice(values))?.into() };
        Ok(Self { isa: cpu.isa(), shape, values, packed, scratch: Mutex::default() })
    }

    /// Sets `product` to `left` times this matrix. Both are row-major, with as many rows as each other. It allocates only
    /// when the number of rows changes.
    pub fn multiply(&self, cpu: &Cpu, left: &[f32], product: &mut [f32]) -> Result<()> {
        let ([depth, columns], rows) = (self.shape, left.len() / self.shape[0]);
        if rows * depth != left.len() || rows.checked_mul(columns) != Some(product.len()) {
            let (given, room) = (left.len(), product.len());
            return Err(Error::invalid(format!(
                "{given} values in rows of {depth} do not give {room} in rows of {columns}"
            )));
        }
        let spare = || self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let last = spare().pop();
        let (layer, mut memory) = match last {
            Some(last) if last.rows == rows => (last.layer, last.memory),
            other => (layer(self.isa, rows, self.shape)?, other.map(|it| it.memory).unwrap_or_default()),
        };
        let unpacked = if self.packed.is_some() { 0 } else { layer.packed_bytes().unwrap_or(0) };
        memory.reuse(Scratch::bytes_for::<u8>(unpacked).saturating_add(layer.scratch_bytes(cpu)))?;
        let mut scratch = Scratch::new(&mut memory);
        let weights: &[u8] = match &self.packed {
            Some(packed) => packed,
            None => {
                let packed = scratch.take(unpacked)?;
                layer.pack(self.values.bytes(), packed)?;
                packed
            }
        };
        let operands = Operands { weights, stage: Stage::Float(FloatStage::default()), tail: None };
        layer.run(cpu, &operands, cast_slice(left), cast_slice_mut(product), scratch.rest())?;
        spare().push(Workspace { rows, layer, memory });
        Ok(())
    }
}

impl fmt::Debug for PackedMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PackedMatrix").field("isa", &self.isa).field("shape", &self.shape).finish_non_exhaustive()
    }
}

impl Clone for PackedMatrix {
    fn clone(&self) -> Self {
        Self { values: self.values.clone(), packed: self.packed.clone(), scratch: Mutex::default(), ..*self }
    }
}

fn layer(isa: Isa, rows: usize, [depth, columns]: [usize; 2]) -> Result<Layer> {
    Layer::new(isa, Geometry::matrix(rows, depth, columns)?, Filter::by_depth(DType::F32, columns))
}
