//! The dictionaries in which LiteRT describes a tensor.

use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rulite::delegate::TensorDef;
use rulite::internal::schema::{self, SparseDimension, Sparsity};
use rulite::{Quantization, Tensor};

use crate::array::descriptor;
use crate::value::to_array;

pub(crate) fn of_tensor<'py>(
    py: Python<'py>,
    index: usize,
    stored: &schema::Tensor,
    definition: &TensorDef,
) -> PyResult<Bound<'py, PyDict>> {
    let per_tensor = match &stored.quantization {
        Some(schema::Quantization::Affine { scales, zero_points, .. }) if scales.len() == 1 => {
            (scales[0], zero_points.first().copied().unwrap_or(0))
        }
        _ => (0.0, 0),
    };
    let details = PyDict::new(py);
    details.set_item("name", &stored.name)?;
    details.set_item("index", index)?;
    details.set_item("shape", stored.shape.to_pyarray(py))?;
    details.set_item("shape_signature", stored.shape_signature.to_pyarray(py))?;
    details.set_item("dtype", descriptor(py, definition.info.dtype)?.typeobj())?;
    details.set_item("quantization", per_tensor)?;
    details.set_item("quantization_parameters", quantization(py, stored, &definition.info.quantization)?)?;
    details.set_item("sparsity_parameters", sparsity(py, stored.sparsity.as_ref())?)?;
    Ok(details)
}

fn quantization<'py>(py: Python<'py>, stored: &schema::Tensor, lowered: &Quantization) -> PyResult<Bound<'py, PyDict>> {
    let parameters = PyDict::new(py);
    parameters.set_item("scales", [0f32; 0].to_pyarray(py))?;
    parameters.set_item("zero_points", [0i32; 0].to_pyarray(py))?;
    parameters.set_item("quantized_dimension", 0)?;
    parameters.set_item("block_size", 0)?;
    match (&stored.quantization, lowered) {
        (Some(schema::Quantization::Affine { scales, zero_points, dimension }), _) => {
            let zero_points = Vec::from_iter(zero_points.iter().map(|&zero_point| zero_point as i32));
            parameters.set_item("scales", scales.to_pyarray(py))?;
            parameters.set_item("zero_points", zero_points.to_pyarray(py))?;
            parameters.set_item("quantized_dimension", dimension)?;
        }
        (Some(schema::Quantization::Blockwise { block_size, .. }), Quantization::Blockwise(blocks)) => {
            let flat = |tensor: &Tensor| to_array(py, tensor.view())?.call_method0("flatten");
            parameters.set_item("scales", flat(&blocks.scales)?)?;
            if let Some(zero_points) = &blocks.zero_points {
                parameters.set_item("zero_points", flat(zero_points)?.call_method1("astype", ("int32",))?)?;
            }
            parameters.set_item("block_size", block_size)?;
        }
        _ => {}
    }
    Ok(parameters)
}

fn sparsity<'py>(py: Python<'py>, sparsity: Option<&Sparsity>) -> PyResult<Bound<'py, PyDict>> {
    let parameters = PyDict::new(py);
    let Some(Sparsity { traversal_order, block_map, dimensions }) = sparsity else { return Ok(parameters) };
    let describe = |dimension: &SparseDimension| {
        let metadata = PyDict::new(py);
        match dimension {
            SparseDimension::Dense(size) => {
                metadata.set_item("format", 0)?;
                metadata.set_item("dense_size", size)?;
            }
            SparseDimension::Compressed { segments, indices } => {
                metadata.set_item("format", 1)?;
                metadata.set_item("array_segments", segments.to_pyarray(py))?;
                metadata.set_item("array_indices", indices.to_pyarray(py))?;
            }
        }
        Ok(metadata)
    };
    parameters.set_item("traversal_order", traversal_order.to_pyarray(py))?;
    if !block_map.is_empty() {
        parameters.set_item("block_map", block_map.to_pyarray(py))?;
    }
    parameters.set_item("dim_metadata", dimensions.iter().map(describe).collect::<PyResult<Vec<_>>>()?)?;
    Ok(parameters)
}
