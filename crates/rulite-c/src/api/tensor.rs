//! Tensors

use std::ffi::{c_char, c_void};
use std::ptr;

use crate::abi::*;
use crate::boundary::{Mut, index, int, status};
use crate::tensor::copy_of;

/// What LiteRT promises of each kind of memory.
pub(super) struct Promises {
    pub(super) strategy: TfLiteAllocationStrategy,
    pub(super) address: TfLiteRunStability,
    pub(super) data: TfLiteRunStability,
    pub(super) data_known: TfLiteRunStep,
    pub(super) shape_known: TfLiteRunStep,
}

#[rustfmt::skip]
pub(super) fn promises(tensor: Option<&TfLiteTensor>) -> Promises {
    let (always, one_run) = (kTfLiteRunStabilityAcrossRuns, kTfLiteRunStabilitySingleRun);
    let never = kTfLiteRunStabilityUnstable;
    let (init, prepare, eval) = (kTfLiteRunStepInit, kTfLiteRunStepPrepare, kTfLiteRunStepEval);
    let (strategy, address, data, data_known, shape_known) = match tensor.map(|it| it.allocation_type.get()) {
        Some(kTfLiteMemNone)           => (kTfLiteAllocationStrategyNone,   always,  always,  init,    init),
        Some(kTfLiteMmapRo)            => (kTfLiteAllocationStrategyMMap,   always,  always,  init,    init),
        Some(kTfLiteArenaRw)           => (kTfLiteAllocationStrategyArena,  never,   one_run, eval,    prepare),
        Some(kTfLiteArenaRwPersistent) => (kTfLiteAllocationStrategyArena,  never,   always,  eval,    prepare),
        Some(kTfLiteDynamic)           => (kTfLiteAllocationStrategyMalloc, one_run, one_run, eval,    eval),
        Some(kTfLitePersistentRo)      => (kTfLiteAllocationStrategyMalloc, one_run, one_run, prepare, prepare),
        Some(kTfLiteVariantObject)     => (kTfLiteAllocationStrategyNew,    always,  one_run, eval,    eval),
        // Each enum's zero means "unknown".
        _ => Default::default(),
    };
    Promises { strategy, address, data, data_known, shape_known }
}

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
    tensor.map_or(ptr::null(), |it| it.name.get())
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

/// The dimensions with -1 for each that is free, or the plain ones if none is.
#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorGetDimsSignature(tensor: Option<&TfLiteTensor>) -> *const TfLiteIntArray {
    let Some(tensor) = tensor else { return ptr::null() };
    let is_free = copy_of(&tensor.dims_signature).is_some_and(|dims| !dims.is_empty());
    let field = if is_free { &tensor.dims_signature } else { &tensor.dims };
    // SAFETY: the field is a pointer, and nothing writes it meanwhile.
    unsafe { field.as_ptr().cast::<*const TfLiteIntArray>().read() }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorGetAllocationStrategy(tensor: Option<&TfLiteTensor>) -> TfLiteAllocationStrategy {
    promises(tensor).strategy
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorGetBufferAddressStability(tensor: Option<&TfLiteTensor>) -> TfLiteRunStability {
    promises(tensor).address
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorGetDataStability(tensor: Option<&TfLiteTensor>) -> TfLiteRunStability {
    promises(tensor).data
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorGetDataKnownStep(tensor: Option<&TfLiteTensor>) -> TfLiteRunStep {
    promises(tensor).data_known
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorGetShapeKnownStep(tensor: Option<&TfLiteTensor>) -> TfLiteRunStep {
    promises(tensor).shape_known
}
