use rulite_schema::internal::{self as schema, ABSENT};
use rulite_tensor::{Affine, DType, Quantization, Shape, Tensor, TensorInfo};

use super::tensor::plain_info;
use super::{Constants, Defect, checked_index};

pub(super) fn lower(
    stored: &schema::Tensor,
    info: &TensorInfo,
    siblings: &[schema::Tensor],
    constants: &mut Constants,
) -> Result<Quantization, Defect> {
    // Old converters left calibration results on tensors that they did not quantize.
    let can_be_quantized = INTEGERS.contains(&info.dtype) || matches!(info.dtype, DType::F8E4M3 | DType::F8E5M2);
    let shape = &info.shape;
    let (block, scales, zero_points) = match stored.quantization.as_ref().filter(|_| can_be_quantized) {
        None => return Ok(Quantization::None),
        Some(schema::Quantization::Affine { scales, zero_points, dimension }) => {
            return affine(scales, zero_points, *dimension, shape);
        }
        Some(schema::Quantization::Blockwise { scales, zero_points, block_size, block_shape }) => {
            (blockwise_block(shape, *block_size, block_shape), *scales, *zero_points)
        }
        Some(schema::Quantization::MultiAxis { scales, zero_points, block_size, dimensions }) => {
            (multi_axis_block(shape, *block_size, dimensions), *scales, *zero_points)
        }
    };
    let block = block.ok_or_else(|| Defect::Block(shape.clone()))?;
    let grid = shape.iter().zip(block.iter()).map(|(size, &block)| size.div_ceil(block)).collect();
    let mut parameters = BlockParameters { grid, siblings, constants };
    let scales = parameters.copy("scales", scales, "floating-point", &FLOATS)?;
    let zero_points = match zero_points {
        ABSENT => None,
        // Writers that knew of no zero points left the field at 0.
        0 => parameters.copy("zero points", 0, "integer", &INTEGERS).ok(),
        index => Some(parameters.copy("zero points", index, "integer", &INTEGERS)?),
    };
    Ok(Quantization::blockwise(block, scales, zero_points))
}

const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];
const INTEGERS: [DType; 11] = {
    use DType::*;
    [I2, I4, I8, I16, I32, I64, U4, U8, U16, U32, U64]
};

fn affine(scales: &[f32], zero_points: &[i64], dimension: i32, shape: &Shape) -> Result<Quantization, Defect> {
    if scales.len() != zero_points.len() {
        return Err(Defect::ZeroPointCount { scales: scales.len(), zero_points: zero_points.len() });
    }
    if let Some(&wide) = zero_points.iter().find(|&&zero_point| i32::try_from(zero_point).is_err()) {
        return Err(Defect::ZeroPoint(wide));
    }
    if let (&[scale], &[zero_point]) = (scales, zero_points) {
        return Ok(Quantization::per_tensor(scale, zero_point as i32));
    }
    // Old converters gave a depthwise convolution's bias the dimension of its filter, 3.
    let axis = if shape.rank() == 1 { Some(0) } else { usize::try_from(dimension).ok() };
    let axis = axis.filter(|&axis| shape.get(axis) == Some(&scales.len()));
    let axis =
        axis.ok_or_else(|| Defect::ScaleCount { scales: scales.len(), axis: dimension, shape: shape.clone() })?;
    let channels = scales.iter().zip(zero_points);
    Ok(Quantization::per_channel(axis, channels.map(|(&scale, &zero)| Affine { scale, zero_point: zero as i32 })))
}

fn positive(size: i32) -> Option<usize> {
    usize::try_from(size).ok().filter(|&size| size > 0)
}

fn blockwise_block(shape: &Shape, block_size: i32, block_shape: &[i32]) -> Option<Shape> {
    if !block_shape.is_empty() {
        let block: Shape = block_shape.iter().map(|&size| positive(size)).collect::<Option<_>>()?;
        return (block.rank() == shape.rank()).then_some(block);
    }
    let mut block: Shape = shape.iter().map(|_| 1).collect();
    *block.last_mut()? = positive(block_size)?;
    Some(block)
}

/// A block spans the dimensions that are not listed; a block size divides the last one.
fn multi_axis_block(shape: &Shape, block_size: i32, dimensions: &[i32]) -> Option<Shape> {
    let mut block: Shape = shape.iter().map(|&size| size.max(1)).collect();
    for &axis in dimensions {
        *block.get_mut(usize::try_from(axis).ok()?)? = 1;
    }
    if block_size != 0 {
        *block.last_mut()? = positive(block_size)?;
    }
    Some(block)
}

/// Finds the tensors that hold one value for each block.
struct BlockParameters<'a> {
    grid: Shape,
    siblings: &'a [schema::Tensor],
    constants: &'a mut Constants,
}

impl BlockParameters<'_> {
    fn copy(&mut self, what: &'static str, index: i32, kind: &'static str, types: &[DType]) -> Result<Tensor, Defect> {
        let stored = &self.siblings[checked_index("tensor", index, self.siblings.len())?];
        let (info, count) = (plain_info(stored)?, self.grid.elements());
        let fits = types.contains(&info.dtype) && info.shape.elements() == count && stored.sparsity.is_none();
        let data = stored.data.as_ref().filter(|_| fits).ok_or(Defect::BlockParameters { what, kind, count, index })?;
        self.constants.copy(info.with_shape(&self.grid), data)
    }
}
