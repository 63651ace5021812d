//! Tensors

use std::ffi::{c_char, c_void};
use std::ptr;

use crate::abi::*;
use crate::boundary::{Mut, index, int, status};

#[unsafe(no_mangle)]
pub(super) extern "C" fn TfLiteTensorType(tensor: Option<&TfLiteTensor>) -> TfLiteType {
    tensor.map_or(kTfLiteNoType, |it| it.r#type.get())
}

/// -1 if it has no shape.
#[unsafe(no_mangle)]
pub(super) extern "C" fn TfLiteTensorNumDims(tensor: Option<&TfLiteTensor>) -> i32 {
    tensor.and_then(TfLiteTensor::dims).map_or(-1, |dims| int(dims.len()))
}

/// -1 if it has no such dimension.
#[unsafe(no_mangle)]
pub(super) extern "C" fn TfLiteTensorDim(tensor: Option<&TfLiteTensor>, dim_index: i32) -> i32 {
    tensor.and_then(|it| it.dims()?.get(index(dim_index)).copied()).unwrap_or(-1)
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn TfLiteTensorByteSize(tensor: Option<&TfLiteTensor>) -> usize {
    tensor.map_or(0, |it| it.bytes.get())
}

/// Null until tensors are allocated. A dynamic output's is known only after a run, and may move in the next.
#[unsafe(no_mangle)]
pub(super) extern "C" fn TfLiteTensorData(tensor: Option<&TfLiteTensor>) -> *mut c_void {
    tensor.map_or(ptr::null_mut(), TfLiteTensor::data)
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn TfLiteTensorName(tensor: Option<&TfLiteTensor>) -> *const c_char {
    tensor.map_or(ptr::null(), |it| it.name)
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn TfLiteTensorQuantizationParams(tensor: Option<&TfLiteTensor>) -> TfLiteQuantizationParams {
    tensor.map(|it| it.params.get()).unwrap_or_default()
}

/// The size must be the tensor's.
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn TfLiteTensorCopyFromBuffer(
    tensor: Mut<TfLiteTensor>,
    input_data: *const c_void,
    input_data_size: usize,
) -> TfLiteStatus {
    // SAFETY: by the caller's contract the buffer has that many bytes.
    status(tensor, |it| unsafe { it.copy_from(input_data.cast(), input_data_size) })
}

/// The size must be the tensor's.
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn TfLiteTensorCopyToBuffer(
    tensor: Option<&TfLiteTensor>,
    output_data: *mut c_void,
    output_data_size: usize,
) -> TfLiteStatus {
    // SAFETY: by the caller's contract the buffer has that many bytes.
    status(tensor, |it| unsafe { it.copy_to(output_data.cast(), output_data_size) })
}

/// Gives a dynamic tensor, such as one of strings, this many bytes. Others are left alone.
#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorRealloc(num_bytes: usize, tensor: Mut<TfLiteTensor>) -> TfLiteStatus {
    TfLiteTensorResizeMaybeCopy(num_bytes, tensor, true)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorResizeMaybeCopy(
    num_bytes: usize,
    tensor: Mut<TfLiteTensor>,
    preserve_data: bool,
) -> TfLiteStatus {
    status(tensor, |it| it.reallocate(num_bytes, preserve_data))
}
