//! Sizing, copying and freeing tensors
//!
//! Freeing, resetting and copying to a tensor are for those that the caller has made.

use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use crate::abi::*;
use crate::boundary::{IntArray, Mut, Result, status};
use crate::tensor::{copy_of, quantization, sparsity};

/// LiteRT gives kernels this much to read past a tensor's end, and tells allocators of it.
const PADDING: usize = 16;
const ALIGNMENT: usize = align_of::<libc::max_align_t>();

/// The start of a C++ `VariantData`, in the ABI of GCC and Clang.
#[repr(C)]
struct Variant(&'static Methods);

#[repr(C)]
struct Methods {
    _destroy: usize,
    delete: extern "C" fn(*mut c_void),
    clone_to: extern "C" fn(*mut c_void, *mut c_void) -> *mut c_void,
}

/// Those of the C++ object that a tensor holds, if it does.
fn methods(tensor: &TfLiteTensor) -> Option<&'static Methods> {
    let is_object = tensor.allocation_type.get() == kTfLiteVariantObject && !cfg!(target_env = "msvc");
    // SAFETY: by the caller's contract such a tensor's data is null or a `VariantData`.
    is_object.then(|| unsafe { tensor.data().cast::<Variant>().as_ref() }).flatten().map(|object| object.0)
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
    TfLiteTensorResizeMaybeCopyWithAllocator(num_bytes, tensor, preserve_data, None)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorReallocWithAllocator(
    num_bytes: usize,
    tensor: Mut<TfLiteTensor>,
    allocator: Mut<TfLiteAllocator>,
) -> TfLiteStatus {
    TfLiteTensorResizeMaybeCopyWithAllocator(num_bytes, tensor, true, allocator)
}

/// The allocator may be null. An interpreter's tensors take no other.
#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorResizeMaybeCopyWithAllocator(
    num_bytes: usize,
    tensor: Mut<TfLiteTensor>,
    preserve_data: bool,
    allocator: Mut<TfLiteAllocator>,
) -> TfLiteStatus {
    status(tensor, |it| match allocator.filter(|it| it.allocate.is_some() && it.deallocate.is_some()) {
        _ if !it.owns_data() => Ok(()),
        Some(allocator) => reallocate(it, num_bytes, preserve_data, allocator),
        // As in LiteRT, a tensor that shrinks stays where it is.
        None if num_bytes <= it.bytes.get() && !it.data().is_null() => {
            it.bytes.set(num_bytes);
            Ok(())
        }
        None => it.reallocate(num_bytes, preserve_data),
    })
}

fn reallocate(tensor: &TfLiteTensor, bytes: usize, keeps_contents: bool, allocator: &TfLiteAllocator) -> Result {
    let (old, old_bytes) = (tensor.data(), tensor.bytes.get());
    if bytes == old_bytes && !old.is_null() {
        return Ok(());
    }
    let out_of_memory = rulite::TensorError::OutOfMemory { bytes };
    let padded = bytes.checked_add(PADDING).ok_or(out_of_memory.clone())?;
    let moves = allocator.reallocate.filter(|_| keeps_contents && !old.is_null());
    let new = match (moves, allocator.allocate) {
        (Some(reallocate), _) => reallocate(allocator.data, old, old_bytes.saturating_add(PADDING), padded, ALIGNMENT),
        (_, allocate) => allocate.map_or(ptr::null_mut(), |allocate| allocate(allocator.data, padded, ALIGNMENT)),
    };
    if new.is_null() {
        return Err(out_of_memory.into());
    }
    if moves.is_none() && !old.is_null() {
        if keeps_contents {
            // SAFETY: they are two blocks, and neither is shorter than this.
            unsafe { new.cast::<u8>().copy_from_nonoverlapping(old.cast(), bytes.min(old_bytes)) };
        }
        TfLiteTensorDataFreeWithAllocator(Some(tensor), Some(allocator));
    }
    // SAFETY: the block has the size that the next line gives the tensor, and the caller frees it through the allocator.
    unsafe { tensor.set_data(new) };
    tensor.bytes.set(bytes);
    Ok(())
}

/// Frees the data if it is the tensor's own, and makes it null.
#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorDataFree(tensor: Mut<TfLiteTensor>) {
    TfLiteTensorDataFreeWithAllocator(tensor, None);
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorDataFreeWithAllocator(tensor: Mut<TfLiteTensor>, allocator: Mut<TfLiteAllocator>) {
    let Some(tensor) = tensor.filter(|it| !it.data().is_null()) else { return };
    match (methods(tensor), allocator.and_then(|it| Some((it.allocate.and(it.deallocate)?, it.data)))) {
        (Some(object), _) => (object.delete)(tensor.data()),
        (_, Some((deallocate, data))) if tensor.owns_data() => {
            deallocate(data, tensor.data(), tensor.bytes.get().saturating_add(PADDING), ALIGNMENT);
        }
        _ => tensor.release(),
    }
    // SAFETY: any tensor may be without data.
    unsafe { tensor.set_data(ptr::null_mut()) };
}

/// Frees the parameters, and leaves no quantization.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteQuantizationFree(quantization: Option<&mut TfLiteQuantization>) {
    // SAFETY: by the caller's contract the parameters are its own to free.
    unsafe { quantization::free(quantization.map(std::mem::take).unwrap_or_default()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteSparsityFree(sparsity: *mut TfLiteSparsity) {
    // SAFETY: by the caller's contract it is null, or its own to free.
    unsafe { sparsity::free(sparsity) }
}

/// Frees all that a tensor points to, but for its name.
#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorFree(tensor: Mut<TfLiteTensor>) {
    TfLiteTensorDataFree(tensor);
    if let Some(tensor) = tensor {
        let rest = TfLiteTensor::blank();
        rest.dims.swap(&tensor.dims);
        rest.dims_signature.swap(&tensor.dims_signature);
        rest.quantization.swap(&tensor.quantization);
        rest.sparsity.swap(&tensor.sparsity);
    }
}

/// Frees the tensor, and gives it these fields. It takes over `dims`.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteTensorReset(
    r#type: TfLiteType,
    name: *const c_char,
    dims: Option<IntArray>,
    quantization: TfLiteQuantizationParams,
    buffer: *mut c_char,
    size: usize,
    allocation_type: TfLiteAllocationType,
    allocation: *const c_void,
    is_variable: bool,
    tensor: Mut<TfLiteTensor>,
) {
    TfLiteTensorFree(tensor);
    let Some(tensor) = tensor else { return };
    tensor.r#type.set(r#type);
    tensor.name.set(name);
    tensor.dims.set(dims);
    tensor.params.set(quantization);
    // SAFETY: by the caller's contract the buffer has that size, and suits the allocation type.
    unsafe { tensor.set_data(buffer.cast()) };
    tensor.bytes.set(size);
    tensor.allocation_type.set(allocation_type);
    tensor.allocation.set(allocation);
    tensor.is_variable.set(is_variable);
}

/// Copies the type, shape, elements and buffer handle to a tensor of as many bytes. With a null tensor it does nothing,
/// and as in LiteRT that is no error.
#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorCopy(source: Option<&TfLiteTensor>, target: Mut<TfLiteTensor>) -> TfLiteStatus {
    let Some((source, target)) = source.zip(target).filter(|&(a, b)| !ptr::eq(a, b)) else { return kTfLiteOk };
    if source.bytes.get() != target.bytes.get() {
        return kTfLiteError;
    }
    target.r#type.set(source.r#type.get());
    target.dims.set(source.dims().map(IntArray::from_iter));
    let [from, to] = [source, target].map(|it| it.allocation_type.get() == kTfLiteVariantObject);
    if from != to {
        TfLiteTensorDataFree(Some(target));
        target.allocation_type.set(source.allocation_type.get());
    }
    // SAFETY: a clone is a `VariantData` too. Plain data has `bytes` bytes, unless it is null, which `copy_from` checks.
    unsafe {
        match methods(source) {
            Some(object) => target.set_data((object.clone_to)(source.data(), target.data())),
            None if !from && target.copy_from(source.data().cast(), source.bytes.get()).is_ok() => {}
            None => return kTfLiteError,
        }
    }
    target.buffer_handle.set(source.buffer_handle.get());
    target.data_is_stale.set(source.data_is_stale.get());
    target.delegate.set(source.delegate.get());
    kTfLiteOk
}

/// A tensor that shares nothing with its source but a name, and data that the source does not own.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteTensorClone(source: ManuallyDrop<TfLiteTensor>) -> TfLiteTensor {
    let copy = TfLiteTensor {
        dims: source.dims().map(IntArray::from_iter).into(),
        dims_signature: copy_of(&source.dims_signature).map(IntArray::from_iter).into(),
        // SAFETY: by the caller's contract the tensor is whole.
        quantization: unsafe { quantization::clone(source.quantization.get()) }.into(),
        // SAFETY: as above.
        sparsity: unsafe { sparsity::clone(source.sparsity.get()) }.into(),
        data: TfLiteTensor::blank().data.clone(),
        r#type: source.r#type.clone(),
        params: source.params.clone(),
        allocation_type: source.allocation_type.clone(),
        bytes: source.bytes.clone(),
        allocation: source.allocation.clone(),
        name: source.name.clone(),
        delegate: source.delegate.clone(),
        buffer_handle: source.buffer_handle.clone(),
        data_is_stale: source.data_is_stale.clone(),
        is_variable: source.is_variable.clone(),
    };
    let (data, bytes) = (source.data(), source.bytes.get());
    // SAFETY: the data is a clone, a copy of the right size, or memory that neither tensor owns.
    unsafe {
        match methods(&source) {
            Some(object) => copy.set_data((object.clone_to)(data, ptr::null_mut())),
            None if data.is_null() || !source.owns_data() => copy.set_data(data),
            None if copy.reallocate(bytes, false).and_then(|()| copy.copy_from(data.cast(), bytes)).is_ok() => {}
            None => return TfLiteTensor::blank(),
        }
    }
    copy
}
