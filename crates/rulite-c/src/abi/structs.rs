//! Tensors and delegates

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;

use super::enums::*;
use crate::boundary::{FloatArray, IntArray, Kept, Mut};
use crate::graph::TfLiteOpaqueContext;

pub(crate) use self::TfLiteTensor as TfLiteOpaqueTensor;

// Types that rulite only names.
pub(crate) enum TfLiteContext {}
pub(crate) enum TfLiteSparsity {}
pub(crate) enum TfLiteXNNPackDelegateWeightsCache {}

/// A delegate's number for a buffer on its side.
pub(crate) type TfLiteBufferHandle = c_int;

/// No buffer.
pub(crate) const kTfLiteNullBufferHandle: TfLiteBufferHandle = -1;

/// In a node's inputs, one that is left out.
pub(crate) const kTfLiteOptionalTensor: c_int = -1;

#[repr(C)]
pub(crate) struct TfLiteIntArray {
    size: c_int,
    data: [c_int; 0],
}

#[repr(C)]
pub(crate) struct TfLiteFloatArray {
    size: c_int,
    data: [f32; 0],
}

#[repr(C)]
struct TfLiteComplex64 {
    re: f32,
    im: f32,
}

#[repr(C)]
struct TfLiteComplex128 {
    re: f64,
    im: f64,
}

#[repr(C)]
struct TfLiteFloat16 {
    data: u16,
}

#[repr(C)]
struct TfLiteBFloat16 {
    data: u16,
}

/// The address of a tensor's elements, as each type.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) union TfLitePtrUnion {
    i32: *mut i32,
    u32: *mut u32,
    i64: *mut i64,
    u64: *mut u64,
    f: *mut f32,
    f16: *mut TfLiteFloat16,
    bf16: *mut TfLiteBFloat16,
    f64: *mut f64,
    raw: *mut c_char,
    raw_const: *const c_char,
    uint8: *mut u8,
    b: *mut bool,
    i16: *mut i16,
    ui16: *mut u16,
    c64: *mut TfLiteComplex64,
    c128: *mut TfLiteComplex128,
    int8: *mut i8,
    pub(crate) data: *mut c_void,
}

/// `real = scale * (quantized - zero_point)`. Both are zero unless all elements share them.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct TfLiteQuantizationParams {
    pub(crate) scale: f32,
    pub(crate) zero_point: i32,
}

/// A tensor frees `params`, and the arrays in it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct TfLiteQuantization {
    pub(crate) r#type: TfLiteQuantizationType,
    pub(crate) params: *mut c_void,
}

/// One scale and zero point, or one for each index along a dimension.
#[repr(C)]
pub(crate) struct TfLiteAffineQuantization {
    pub(crate) scale: Option<FloatArray>,
    pub(crate) zero_point: Option<IntArray>,
    pub(crate) quantized_dimension: i32,
}

/// The scales and zero points are the tensors with these indices.
#[repr(C)]
pub(crate) struct TfLiteBlockwiseQuantization {
    pub(crate) scale: i32,
    pub(crate) zero_point: i32,
    pub(crate) blocksize: i32,
    pub(crate) quantized_dimension: i32,
}

/// The scales and zero points are the tensors with these indices.
#[repr(C)]
pub(crate) struct TfLiteMultiAxisQuantization {
    pub(crate) scales: i32,
    pub(crate) zero_points: i32,
    pub(crate) blocksize: i32,
    pub(crate) quantized_dimensions: Option<IntArray>,
}

/// It stays at one address for as long as its interpreter lives. `data` is null or has `bytes` bytes.
#[repr(C)]
pub(crate) struct TfLiteTensor {
    pub(crate) r#type: Cell<TfLiteType>,
    pub(crate) data: Cell<TfLitePtrUnion>,
    pub(crate) dims: Cell<Option<IntArray>>,
    pub(crate) params: Cell<TfLiteQuantizationParams>,
    pub(crate) allocation_type: Cell<TfLiteAllocationType>,
    pub(crate) bytes: Cell<usize>,
    pub(crate) allocation: *const c_void,
    pub(crate) name: *const c_char,
    pub(crate) delegate: Cell<Option<Kept<TfLiteDelegate>>>,
    pub(crate) buffer_handle: Cell<TfLiteBufferHandle>,
    pub(crate) data_is_stale: Cell<bool>,
    pub(crate) is_variable: bool,
    pub(crate) quantization: Cell<TfLiteQuantization>,
    pub(crate) sparsity: *mut TfLiteSparsity,
    pub(crate) dims_signature: Option<IntArray>,
}

/// A caller's memory for a tensor.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct TfLiteCustomAllocation {
    pub(crate) data: *mut c_void,
    pub(crate) bytes: usize,
}

pub(crate) type TfLiteOpaqueDelegate = TfLiteDelegate;

type CopyBuffer = extern "C" fn(
    context: Mut<TfLiteOpaqueContext>,
    delegate: Mut<TfLiteOpaqueDelegate>,
    data: *mut c_void,
    buffer_handle: TfLiteBufferHandle,
    tensor: Mut<TfLiteOpaqueTensor>,
) -> TfLiteStatus;

type FreeBuffer = extern "C" fn(
    context: Mut<TfLiteOpaqueContext>,
    delegate: Mut<TfLiteOpaqueDelegate>,
    data: *mut c_void,
    handle: Mut<Cell<TfLiteBufferHandle>>,
);

type PrepareDelegate = extern "C" fn(
    context: Mut<TfLiteOpaqueContext>,
    delegate: Mut<TfLiteOpaqueDelegate>,
    data: *mut c_void,
) -> TfLiteStatus;

/// What makes a delegate. `Prepare` is called for each subgraph, and claims nodes there.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct TfLiteOpaqueDelegateBuilder {
    pub(crate) data: *mut c_void,
    pub(crate) Prepare: Option<PrepareDelegate>,
    pub(crate) CopyFromBufferHandle: Option<CopyBuffer>,
    pub(crate) CopyToBufferHandle: Option<CopyBuffer>,
    pub(crate) FreeBufferHandle: Option<FreeBuffer>,
    pub(crate) flags: i64,
}

type LegacyPrepare = extern "C" fn(context: *mut TfLiteContext, delegate: Mut<TfLiteDelegate>) -> TfLiteStatus;

type LegacyCopyBuffer = extern "C" fn(
    context: *mut TfLiteContext,
    delegate: Mut<TfLiteDelegate>,
    buffer_handle: TfLiteBufferHandle,
    tensor: Mut<TfLiteTensor>,
) -> TfLiteStatus;

type LegacyFreeBuffer =
    extern "C" fn(context: *mut TfLiteContext, delegate: Mut<TfLiteDelegate>, handle: *mut TfLiteBufferHandle);

/// rulite runs those that have an `opaque_delegate_builder`, and no `Prepare` of their own.
#[derive(Default)]
#[repr(C)]
pub(crate) struct TfLiteDelegate {
    pub(crate) data_: *mut c_void,
    pub(crate) Prepare: Option<LegacyPrepare>,
    pub(crate) CopyFromBufferHandle: Option<LegacyCopyBuffer>,
    pub(crate) CopyToBufferHandle: Option<LegacyCopyBuffer>,
    pub(crate) FreeBufferHandle: Option<LegacyFreeBuffer>,
    pub(crate) flags: i64,
    pub(crate) opaque_delegate_builder: Option<Box<TfLiteOpaqueDelegateBuilder>>,
}

/// What a delegate kernel's `init` gets as its buffer.
#[repr(C)]
pub(crate) struct TfLiteOpaqueDelegateParams {
    pub(crate) delegate: Kept<TfLiteOpaqueDelegate>,
    pub(crate) delegate_data: *mut c_void,
    pub(crate) nodes_to_replace: IntArray,
    pub(crate) input_tensors: IntArray,
    pub(crate) output_tensors: IntArray,
}

/// Only `num_threads` has an effect. LiteRT's headers have given this struct many sizes, so rulite touches no more than
/// the fields up to `weights_cache`.
#[repr(C)]
pub(crate) struct TfLiteXNNPackDelegateOptions {
    pub(crate) num_threads: i32,
    pub(crate) runtime_flags: u32,
    pub(crate) flags: u32,
    pub(crate) weights_cache: *mut TfLiteXNNPackDelegateWeightsCache,
    pub(crate) handle_variable_ops: bool,
    pub(crate) weight_cache_file_path: *const c_char,
    pub(crate) weight_cache_file_descriptor: c_int,
    pub(crate) weight_cache_provider: *mut c_void,
    pub(crate) weight_cache_lock_memory: bool,
}

/// The start of a `T`, in a result that the caller may have less room for than a whole `T` takes. It is 24 bytes where
/// pointers have 8. That is too long for registers, so it is returned as a `T` is: through the caller's address.
#[repr(C)]
pub(crate) struct StartOf<T>([u32; 2], [usize; 2], PhantomData<T>);

impl<T> StartOf<T> {
    pub(crate) const ZERO: Self = Self([0; 2], [0; 2], PhantomData);
}
