use rulite_schema::TensorType;
use rulite_schema::internal::{self as schema};
use rulite_tensor::{DType, Shape, TensorInfo};

use super::{Constants, Defect, quantization};
use crate::TensorDef;

/// NumPy's limit. It bounds all work that grows with the rank.
pub(crate) const MAX_RANK: usize = 64;

/// `siblings` are the tensors of the same subgraph, some of which may hold this one's scales.
pub(super) fn lower(
    stored: &schema::Tensor,
    siblings: &[schema::Tensor],
    constants: &mut Constants,
) -> Result<TensorDef, Defect> {
    let mut info = plain_info(stored)?;
    info.quantization = quantization::lower(stored, &info, siblings, constants)?;
    if stored.is_variable && (stored.data.is_some() || info.dtype.bits().is_none()) {
        return Err(Defect::Variable);
    }
    let constant = match (&stored.data, &stored.sparsity) {
        (Some(data), None) => Some(constants.dense(&mut info, data)?),
        (data, Some(sparsity)) => Some(constants.sparse(&info, sparsity, data.as_ref())?),
        (None, None) => None,
    };
    Ok(TensorDef {
        name: stored.name.as_str().into(),
        shape_signature: shape_signature(stored, &info.shape),
        info,
        is_variable: stored.is_variable,
        constant,
    })
}

/// The type and shape, without quantization.
pub(super) fn plain_info(stored: &schema::Tensor) -> Result<TensorInfo, Defect> {
    if stored.shape.len() > MAX_RANK {
        return Err(Defect::Rank(stored.shape.len()));
    }
    let dimension = |&size: &i32| usize::try_from(size).map_err(|_| Defect::NegativeDimension(size));
    let info = TensorInfo::new(dtype(stored.kind), stored.shape.iter().map(dimension).collect::<Result<Shape, _>>()?);
    info.byte_len()?;
    Ok(info)
}

fn shape_signature(stored: &schema::Tensor, shape: &Shape) -> Option<Vec<Option<usize>>> {
    let rank_is_known = stored.has_rank || shape.rank() > 0 || stored.data.is_some();
    let is_fixed = |axis| stored.shape_signature.get(axis).is_none_or(|&size: &i32| size >= 0);
    rank_is_known.then(|| shape.iter().enumerate().map(|(axis, &size)| is_fixed(axis).then_some(size)).collect())
}

/// The element type that the format's `kind` stands for.
pub fn dtype(kind: TensorType) -> DType {
    match kind {
        TensorType::Float32 => DType::F32,
        TensorType::Float64 => DType::F64,
        TensorType::Float16 => DType::F16,
        TensorType::Bfloat16 => DType::BF16,
        TensorType::Float8E4m3fn => DType::F8E4M3,
        TensorType::Float8E5m2 => DType::F8E5M2,
        TensorType::Int2 => DType::I2,
        TensorType::Int4 => DType::I4,
        TensorType::Int8 => DType::I8,
        TensorType::Int16 => DType::I16,
        TensorType::Int32 => DType::I32,
        TensorType::Int64 => DType::I64,
        TensorType::Uint4 => DType::U4,
        TensorType::Uint8 => DType::U8,
        TensorType::Uint16 => DType::U16,
        TensorType::Uint32 => DType::U32,
        TensorType::Uint64 => DType::U64,
        TensorType::Bool => DType::Bool,
        TensorType::Complex64 => DType::Complex64,
        TensorType::Complex128 => DType::Complex128,
        TensorType::String => DType::String,
        TensorType::Resource => DType::Resource,
        TensorType::Variant => DType::Variant,
        // No kernel reads a variant as numbers, so a type that is missing above is refused, never misread.
        _ => DType::Variant,
    }
}
