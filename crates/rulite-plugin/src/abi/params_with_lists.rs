//! Operators' options that hold lists, text or fields that the file lacks

use std::any::Any;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use rulite::Builtin;
use rulite::operator::Options;
use rulite::operator::options::*;

use super::enums::{TfLiteFusedActivation, TfLitePadding};
use super::params::plain_params;
use crate::boundary::{Result, c_string, int};

#[derive(Default)]
#[repr(C)]
struct TfLitePaddingValues {
    width: c_int,
    height: c_int,
    width_offset: c_int,
    height_offset: c_int,
}

/// Room for a pooling kernel's own use.
#[derive(Default)]
#[repr(C)]
struct TfLitePoolComputed {
    padding: TfLitePaddingValues,
}

#[repr(C)]
struct TfLitePoolParams {
    padding: TfLitePadding,
    stride_width: c_int,
    stride_height: c_int,
    filter_width: c_int,
    filter_height: c_int,
    activation: TfLiteFusedActivation,
    computed: TfLitePoolComputed,
}

#[repr(C)]
struct TfLiteRandomParams {
    seed: c_int,
    seed2: c_int,
}

#[repr(C)]
struct TfLiteReshapeParams {
    shape: [i32; 8],
    num_dimensions: c_int,
}

#[repr(C)]
struct TfLiteSqueezeParams {
    squeeze_dims: [i32; 8],
    num_squeeze_dims: c_int,
}

#[repr(C)]
struct TfLiteVarHandleParams {
    container: *const c_char,
    shared_name: *const c_char,
}

#[repr(C)]
struct TfLiteBucketizeParams {
    num_boundaries: c_int,
    boundaries: *const f32,
}

#[repr(C)]
struct TfLiteStablehloScatterParams {
    indices_are_sorted: bool,
    update_window_dims: [i64; 8],
    num_update_window_dims: c_int,
    inserted_window_dims: [i64; 8],
    num_inserted_window_dims: c_int,
    scatter_dims_to_operand_dims: [i64; 8],
    num_scatter_dims_to_operand_dims: c_int,
    index_vector_dim: i64,
    unique_indices: bool,
    update_computation_subgraph_index: c_int,
}

#[repr(C)]
struct TfLiteStablehloGatherParams {
    offset_dims: [i64; 8],
    num_offset_dims: c_int,
    collapsed_slice_dims: [i64; 8],
    num_collapsed_slice_dims: c_int,
    start_index_map: [i64; 8],
    num_start_index_map: c_int,
    index_vector_dim: i64,
    slice_sizes: [i64; 8],
    num_slice_sizes: c_int,
    indices_are_sorted: bool,
}

#[repr(C)]
struct TfLiteStablehloReduceWindowParams {
    window_dimensions: [i64; 8],
    window_strides: [i64; 8],
    base_dilations: [i64; 8],
    window_dilations: [i64; 8],
    padding: [i64; 16],
    body_subgraph_index: c_int,
}

#[repr(C)]
struct TfLiteStablehloPadParams {
    edge_padding_low: [i64; 8],
    edge_padding_high: [i64; 8],
    interior_padding: [i64; 8],
}

#[repr(C)]
struct TfLiteStablehloCompositeParams {
    name: *const c_char,
    subgraph_index: i32,
    version: i32,
    attributes: *const u8,
    attributes_size: usize,
}

#[repr(C)]
struct TfLiteStablehloCaseParams {
    branch_subgraph_indices: [i32; 20],
    num_branches: u32,
}

/// A struct that C reads and may write, and whatever it points to.
#[derive(Default)]
pub struct BuiltinData {
    /// The box's contents are reached only through `address`.
    params: Option<*mut dyn Any>,
    pointees: Vec<Box<dyn Any>>,
}

impl BuiltinData {
    /// The options of a node of `op`, if LiteRT has a struct for them.
    pub fn of(op: Builtin, options: &Options) -> Result<Self> {
        let mut data = Self::default();
        let params = match plain_params(op, options) {
            None => data.convert(op, options)?,
            plain => plain,
        };
        data.params = params.map(Box::into_raw);
        Ok(data)
    }

    pub fn new(params: impl Any) -> Self {
        Self { params: Some(Box::into_raw(Box::new(params))), pointees: Vec::new() }
    }

    pub fn address(&self) -> *mut c_void {
        self.params.map_or(ptr::null_mut(), <*mut dyn Any>::cast)
    }

    fn convert(&mut self, op: Builtin, options: &Options) -> Result<Option<Box<dyn Any>>> {
        Ok(Some(match op {
            Builtin::AveragePool2d | Builtin::MaxPool2d | Builtin::L2Pool2d => {
                let table: Pool2DOptions = options.get();
                Box::new(TfLitePoolParams {
                    padding: table.padding.into(),
                    stride_width: table.stride_w,
                    stride_height: table.stride_h,
                    filter_width: table.filter_width,
                    filter_height: table.filter_height,
                    activation: table.fused_activation_function.into(),
                    computed: TfLitePoolComputed::default(),
                })
            }
            Builtin::RandomUniform | Builtin::RandomStandardNormal | Builtin::Multinomial => {
                let RandomOptions { seed, seed2, .. } = options.get();
                Box::new(TfLiteRandomParams { seed: seed as c_int, seed2: seed2 as c_int })
            }
            Builtin::Reshape => {
                let ReshapeOptions { new_shape, .. } = options.get();
                Box::new(TfLiteReshapeParams { shape: padded(&new_shape, 0)?, num_dimensions: int(new_shape.len()) })
            }
            Builtin::Squeeze => {
                let SqueezeOptions { squeeze_dims: dims, .. } = options.get();
                Box::new(TfLiteSqueezeParams { squeeze_dims: padded(&dims, 0)?, num_squeeze_dims: int(dims.len()) })
            }
            Builtin::VarHandle => {
                let VarHandleOptions { container, shared_name, .. } = options.get();
                let (container, shared_name) = (self.text(&container), self.text(&shared_name));
                Box::new(TfLiteVarHandleParams { container, shared_name })
            }
            Builtin::Bucketize => {
                let BucketizeOptions { boundaries, .. } = options.get();
                let num_boundaries = int(boundaries.len());
                Box::new(TfLiteBucketizeParams { num_boundaries, boundaries: self.list(boundaries) })
            }
            Builtin::StablehloScatter => {
                let table: StablehloScatterOptions = options.get();
                Box::new(TfLiteStablehloScatterParams {
                    indices_are_sorted: table.indices_are_sorted,
                    update_window_dims: padded(&table.update_window_dims, 0)?,
                    num_update_window_dims: int(table.update_window_dims.len()),
                    inserted_window_dims: padded(&table.inserted_window_dims, 0)?,
                    num_inserted_window_dims: int(table.inserted_window_dims.len()),
                    scatter_dims_to_operand_dims: padded(&table.scatter_dims_to_operand_dims, 0)?,
                    num_scatter_dims_to_operand_dims: int(table.scatter_dims_to_operand_dims.len()),
                    index_vector_dim: table.index_vector_dim,
                    unique_indices: table.unique_indices,
                    update_computation_subgraph_index: table.update_computation_subgraph_index,
                })
            }
            Builtin::StablehloGather => {
                let table: StablehloGatherOptions = options.get();
                Box::new(TfLiteStablehloGatherParams {
                    offset_dims: padded(&table.offset_dims, 0)?,
                    num_offset_dims: int(table.offset_dims.len()),
                    collapsed_slice_dims: padded(&table.collapsed_slice_dims, 0)?,
                    num_collapsed_slice_dims: int(table.collapsed_slice_dims.len()),
                    start_index_map: padded(&table.start_index_map, 0)?,
                    num_start_index_map: int(table.start_index_map.len()),
                    index_vector_dim: table.index_vector_dim,
                    slice_sizes: padded(&table.slice_sizes, 0)?,
                    num_slice_sizes: int(table.slice_sizes.len()),
                    indices_are_sorted: table.indices_are_sorted,
                })
            }
            Builtin::StablehloReduceWindow => {
                let table: StablehloReduceWindowOptions = options.get();
                Box::new(TfLiteStablehloReduceWindowParams {
                    window_dimensions: padded(&table.window_dimensions, 0)?,
                    window_strides: padded(&table.window_strides, 1)?,
                    base_dilations: padded(&table.base_dilations, 1)?,
                    window_dilations: padded(&table.window_dilations, 1)?,
                    padding: padded(&table.padding, 0)?,
                    body_subgraph_index: table.body_subgraph_index,
                })
            }
            Builtin::StablehloPad => {
                let table: StablehloPadOptions = options.get();
                Box::new(TfLiteStablehloPadParams {
                    edge_padding_low: padded(&table.edge_padding_low, 0)?,
                    edge_padding_high: padded(&table.edge_padding_high, 0)?,
                    interior_padding: padded(&table.interior_padding, 0)?,
                })
            }
            Builtin::StablehloComposite => {
                let table: StableHLOCompositeOptions = options.get();
                Box::new(TfLiteStablehloCompositeParams {
                    name: self.text(&table.name),
                    subgraph_index: table.decomposition_subgraph_index,
                    version: table.version,
                    attributes_size: table.composite_attributes.len(),
                    attributes: self.list(table.composite_attributes),
                })
            }
            Builtin::StablehloCase => {
                let StablehloCaseOptions { branch_subgraph_indices: branches, .. } = options.get();
                let branch_subgraph_indices = padded(&branches, 0)?;
                Box::new(TfLiteStablehloCaseParams { branch_subgraph_indices, num_branches: branches.len() as u32 })
            }
            _ => return Ok(None),
        }))
    }

    fn list<T: Any>(&mut self, values: Vec<T>) -> *const T {
        let address = values.as_ptr();
        self.pointees.push(Box::new(values));
        address
    }

    fn text(&mut self, text: &str) -> *const c_char {
        self.list(CString::into_bytes_with_nul(c_string(text))).cast()
    }
}

impl Drop for BuiltinData {
    fn drop(&mut self) {
        // SAFETY: both constructors take the pointer from `Box::into_raw`, and nothing else frees it.
        drop(self.params.map(|params| unsafe { Box::from_raw(params) }));
    }
}

fn padded<T: Copy, const ROOM: usize>(values: &[T], filler: T) -> Result<[T; ROOM]> {
    let mut array = [filler; ROOM];
    let too_long = || format!("a node's options list {} values, but their C struct holds {ROOM}", values.len());
    array.get_mut(..values.len()).ok_or_else(too_long)?.copy_from_slice(values);
    Ok(array)
}
