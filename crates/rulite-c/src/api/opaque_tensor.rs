//! Tensors, as operators and delegates see them
//!
//! A `TfLiteOpaqueTensor *` and a `TfLiteTensor *` can be cast to each other.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use rulite::{Tensor, TensorView};

use super::tensor::*;
use crate::abi::*;
use crate::boundary::{Mut, Out, Result, attempt, index, int, put, slice, status};
use crate::tensor::copy_of;

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorType(tensor: Option<&TfLiteOpaqueTensor>) -> TfLiteType {
    TfLiteTensorType(tensor)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorNumDims(tensor: Option<&TfLiteOpaqueTensor>) -> i32 {
    TfLiteTensorNumDims(tensor)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorDim(tensor: Option<&TfLiteOpaqueTensor>, dim_index: i32) -> i32 {
    TfLiteTensorDim(tensor, dim_index)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorByteSize(tensor: Option<&TfLiteOpaqueTensor>) -> usize {
    TfLiteTensorByteSize(tensor)
}

/// For a node's inputs and outputs it is valid only during `invoke`, unless they are constants.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorData(tensor: Option<&TfLiteOpaqueTensor>) -> *mut c_void {
    TfLiteTensorData(tensor)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorName(tensor: Option<&TfLiteOpaqueTensor>) -> *const c_char {
    TfLiteTensorName(tensor)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetQuantizationParams(tensor: Option<&TfLiteOpaqueTensor>) -> TfLiteQuantizationParams {
    TfLiteTensorQuantizationParams(tensor)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetQuantization(tensor: Option<&TfLiteOpaqueTensor>) -> TfLiteQuantization {
    tensor.map(|it| it.quantization.get()).unwrap_or_default()
}

/// 0 if no dimension is free, and -1 for a constant or an added tensor.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetNumDimsSignature(
    tensor: Option<&TfLiteOpaqueTensor>,
    num_dims: Out<i32>,
) -> TfLiteStatus {
    status(tensor, |it| put(num_dims, copy_of(&it.dims_signature).map_or(-1, |dims| int(dims.len()))))
}

/// -1 if the dimension is free.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetDimSignature(
    tensor: Option<&TfLiteOpaqueTensor>,
    dim_index: i32,
    dim_length: Out<i32>,
) -> TfLiteStatus {
    status(tensor, |it| {
        let missing = || format!("the tensor has no dimension {dim_index}");
        put(dim_length, *it.signature().get(index(dim_index)).ok_or_else(missing)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorIsVariable(tensor: Option<&TfLiteOpaqueTensor>) -> c_int {
    tensor.is_some_and(|it| it.is_variable.get()).into()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetAllocationType(tensor: Option<&TfLiteOpaqueTensor>) -> TfLiteAllocationType {
    tensor.map_or(kTfLiteMemNone, |it| it.allocation_type.get())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetAllocationStrategy(tensor: Option<&TfLiteOpaqueTensor>) -> TfLiteAllocationStrategy {
    promises(tensor).strategy
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetBufferAddressStability(tensor: Option<&TfLiteOpaqueTensor>) -> TfLiteRunStability {
    promises(tensor).address
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetDataStability(tensor: Option<&TfLiteOpaqueTensor>) -> TfLiteRunStability {
    promises(tensor).data
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetDataKnownStep(tensor: Option<&TfLiteOpaqueTensor>) -> TfLiteRunStep {
    promises(tensor).data_known
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetShapeKnownStep(tensor: Option<&TfLiteOpaqueTensor>) -> TfLiteRunStep {
    promises(tensor).shape_known
}

/// Lets a kernel resize it in `invoke`. Call it in `prepare`.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorSetAllocationTypeToDynamic(tensor: Mut<TfLiteOpaqueTensor>) {
    tensor.inspect(|it| it.make_dynamic());
}

/// Marks it as lying in a delegate's memory. It still gets memory on the host.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorSetNonCpuAllocation(tensor: Mut<TfLiteOpaqueTensor>) {
    if let Some(tensor) = tensor.filter(|it| !it.is_constant()) {
        if tensor.is_dynamic() {
            tensor.release();
        }
        tensor.allocation_type.set(kTfLiteNonCpu);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteOpaqueTensorCopyFromBuffer(
    tensor: Mut<TfLiteOpaqueTensor>,
    input_data: *const c_void,
    input_data_size: usize,
) -> TfLiteStatus {
    // SAFETY: the two functions have one contract.
    unsafe { TfLiteTensorCopyFromBuffer(tensor, input_data, input_data_size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteOpaqueTensorCopyToBuffer(
    tensor: Option<&TfLiteOpaqueTensor>,
    output_data: *mut c_void,
    output_data_size: usize,
) -> TfLiteStatus {
    // SAFETY: the two functions have one contract.
    unsafe { TfLiteTensorCopyToBuffer(tensor, output_data, output_data_size) }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetStringCount(tensor: Option<&TfLiteOpaqueTensor>) -> c_int {
    // SAFETY: the closure only counts.
    attempt(tensor, |it| unsafe { it.with_view(|view| Ok(int(view.strings()?.len()))) }).unwrap_or(0)
}

/// The bytes are not terminated, and last until the tensor is written.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueTensorGetString(
    tensor: Option<&TfLiteOpaqueTensor>,
    position: c_int,
    str: Out<*const c_char>,
    len: Out<c_int>,
) -> TfLiteStatus {
    let find = |view: TensorView<'_>| {
        let strings = view.strings()?;
        let missing = || format!("there is no string {position}; the tensor has {}", strings.len());
        Ok(ptr::from_ref(strings.get(index(position)).ok_or_else(missing)?))
    };
    status(tensor, |it| {
        // SAFETY: `find` only reads.
        let string = unsafe { it.with_view(find) }?;
        put(str, string.cast())?;
        put(len, int(string.len()))
    })
}

/// Makes the tensor a vector of these strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteOpaqueTensorWriteStrings(
    tensor: Mut<TfLiteOpaqueTensor>,
    str_array: *const *const c_char,
    str_array_len: c_int,
    str_n_len: *const c_int,
) -> TfLiteStatus {
    status(tensor, |it| {
        // SAFETY: by the caller's contract both lists have that length, and each string has its own.
        let strings = unsafe {
            let pairs = slice(str_array, str_array_len)?.iter().zip(slice(str_n_len, str_array_len)?);
            pairs.map(|(&string, &len)| slice(string.cast::<u8>(), len)).collect::<Result<Vec<_>>>()?
        };
        it.assign(Tensor::from_strings([strings.len()], &strings)?.view())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteOpaqueTensorWriteString(
    tensor: Mut<TfLiteOpaqueTensor>,
    str: *const c_char,
    len: c_int,
) -> TfLiteStatus {
    // SAFETY: they are two lists of one, and by the caller's contract the string has that length.
    unsafe { TfLiteOpaqueTensorWriteStrings(tensor, &raw const str, 1, &raw const len) }
}
