//! Sparsity in C's structs, which only a caller's own tensors have.

use std::ptr;

use super::quantization::allocated;
use crate::abi::*;
use crate::boundary::{IntArray, slice};

/// # Safety
/// `sparsity` is null or whole: only compressed dimensions need have valid arrays.
pub unsafe fn clone(sparsity: *const TfLiteSparsity) -> *mut TfLiteSparsity {
    // SAFETY: by this function's contract.
    let Some(source) = (unsafe { sparsity.as_ref() }) else { return ptr::null_mut() };
    let dimension = |source: &TfLiteDimensionMetadata| {
        let [array_segments, array_indices] = [source.array_segments, source.array_indices].map(|array| {
            // SAFETY: by this function's contract, a compressed dimension's arrays are null or whole.
            let values = (source.format == kTfLiteDimSparseCSR).then(|| unsafe { IntArray::borrow(array) }).flatten();
            let copy = values.map(|values| std::mem::ManuallyDrop::new(IntArray::from_iter(values.iter().copied())));
            copy.map_or(ptr::null_mut(), |copy| copy.as_ptr())
        });
        TfLiteDimensionMetadata { array_segments, array_indices, ..*source }
    };
    // SAFETY: by this function's contract there are that many.
    let dimensions = unsafe { slice(source.dim_metadata, source.dim_metadata_size) }.unwrap_or_default();
    allocated(vec![TfLiteSparsity {
        traversal_order: source.traversal_order.clone(),
        block_map: source.block_map.clone(),
        dim_metadata: allocated(dimensions.iter().map(dimension).collect()),
        dim_metadata_size: source.dim_metadata_size,
    }])
}

/// # Safety
/// `sparsity` is null, or whole and in blocks from `malloc`, and is not used again.
pub unsafe fn free(sparsity: *mut TfLiteSparsity) {
    if sparsity.is_null() {
        return;
    }
    // SAFETY: by this function's contract, all of it is ours to free.
    unsafe {
        let whole = sparsity.read();
        let dimensions = slice(whole.dim_metadata, whole.dim_metadata_size).unwrap_or_default();
        for dimension in dimensions.iter().filter(|dimension| dimension.format == kTfLiteDimSparseCSR) {
            libc::free(dimension.array_segments.cast());
            libc::free(dimension.array_indices.cast());
        }
        libc::free(whole.dim_metadata.cast());
        libc::free(sparsity.cast());
    }
}
