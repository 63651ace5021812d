//! Versions, types and arrays

use std::ffi::{c_char, c_int, c_void};

use crate::abi::*;
use crate::boundary::{FloatArray, IntArray, int, slice};
use crate::graph::TfLiteOpaqueNode;

/// The version of LiteRT whose interface this is. Bindings compare it with what they need.
#[unsafe(no_mangle)]
extern "C" fn TfLiteVersion() -> *const c_char {
    c"2.19.0".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExtensionApisVersion() -> *const c_char {
    TfLiteVersion()
}

/// The version of the file format.
#[unsafe(no_mangle)]
extern "C" fn TfLiteSchemaVersion() -> c_int {
    3
}

/// Such as `FLOAT32`.
#[unsafe(no_mangle)]
extern "C" fn TfLiteTypeGetName(r#type: TfLiteType) -> *const c_char {
    r#type.name().as_ptr()
}

/// What an operator's `init` returns if it fails.
#[unsafe(no_mangle)]
extern "C" fn TfLiteKernelInitFailed() -> *mut c_void {
    TfLiteOpaqueNode::INIT_FAILED
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteIntArrayGetSizeInBytes(size: c_int) -> usize {
    usize::try_from(size).map_or(0, |size| size.saturating_add(1).saturating_mul(size_of::<c_int>()))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteIntArrayCreate(size: c_int) -> Option<IntArray> {
    IntArray::zeroed(size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteIntArrayCopy(source: *const TfLiteIntArray) -> Option<IntArray> {
    // SAFETY: by the caller's contract it is null or a whole array.
    Some(unsafe { IntArray::borrow(source) }?.iter().copied().collect())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteIntArrayEqual(a: *const TfLiteIntArray, b: *const TfLiteIntArray) -> c_int {
    // SAFETY: by the caller's contract each is null or a whole array.
    unsafe { IntArray::borrow(a) == IntArray::borrow(b) }.into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteIntArrayEqualsArray(a: *const TfLiteIntArray, b_size: c_int, b: *const c_int) -> c_int {
    // SAFETY: by the caller's contract `a` is null or a whole array, and `b` has `b_size` values.
    unsafe { slice(b, b_size).is_ok_and(|b| IntArray::borrow(a).unwrap_or_default() == b) }.into()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteIntArrayFree(_array: Option<IntArray>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteFloatArrayGetSizeInBytes(size: c_int) -> c_int {
    int(TfLiteIntArrayGetSizeInBytes(size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteFloatArrayCopy(source: *const TfLiteFloatArray) -> Option<FloatArray> {
    // SAFETY: by the caller's contract it is null or a whole array, which is laid out as one of integers is.
    Some(unsafe { IntArray::borrow(source.cast()) }?.iter().map(|bits| f32::from_bits(bits.cast_unsigned())).collect())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteFloatArrayCreate(size: c_int) -> Option<FloatArray> {
    FloatArray::zeroed(size)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteFloatArrayFree(_array: Option<FloatArray>) {}
