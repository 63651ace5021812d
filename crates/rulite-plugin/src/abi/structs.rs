//! Tensors and delegates

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;

use super::classic::TfLiteContext;
use super::enums::*;
use crate::boundary::{FloatArray, IntArray, Kept, Mut};
use crate::graph::TfLiteOpaqueContext;

pub use self::TfLiteTensor as TfLiteOpaqueTensor;

// Types that rulite only names.
pub enum TfLiteXNNPackDelegateWeightsCache {}

/// A delegate's number for a buffer on its side.
pub type TfLiteBufferHandle = c_int;

/// No buffer.
pub const kTfLiteNullBufferHandle: TfLiteBufferHandle = -1;

/// In a node's inputs, one that is left out.
pub const kTfLiteOptionalTensor: c_int = -1;

#[repr(C)]
pub struct TfLiteIntArray {
    size: c_int,
    data: [c_int; 0],
}

#[repr(C)]
pub struct TfLiteFloatArray {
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
pub union TfLitePtrUnion {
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
    pub data: *mut c_void,
}

/// `real = scale * (quantized - zero_point)`. Both are zero unless all elements share them.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct TfLiteQuantizationParams {
    pub scale: f32,
    pub zero_point: i32,
}

/// A tensor frees `params`, and the arrays in it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct TfLiteQuantization {
    pub r#type: TfLiteQuantizationType,
    pub params: *mut c_void,
}

/// One scale and zero point, or one for each index along a dimension.
#[derive(Clone)]
#[repr(C)]
pub struct TfLiteAffineQuantization {
    pub scale: Option<FloatArray>,
    pub zero_point: Option<IntArray>,
    pub quantized_dimension: i32,
}

/// The scales and zero points are the tensors with these indices.
#[derive(Clone)]
#[repr(C)]
pub struct TfLiteBlockwiseQuantization {
    pub scale: i32,
    pub zero_point: i32,
    pub blocksize: i32,
    pub quantized_dimension: i32,
}

/// The scales and zero points are the tensors with these indices.
#[derive(Clone)]
#[repr(C)]
pub struct TfLiteMultiAxisQuantization {
    pub scales: i32,
    pub zero_points: i32,
    pub blocksize: i32,
    pub quantized_dimensions: Option<IntArray>,
}

#[repr(C)]
pub struct TfLiteDimensionMetadata {
    pub format: TfLiteDimensionType,
    pub dense_size: c_int,
    pub array_segments: *mut TfLiteIntArray,
    pub array_indices: *mut TfLiteIntArray,
}

/// rulite's own tensors have none: sparse constants appear dense.
#[repr(C)]
pub struct TfLiteSparsity {
    pub traversal_order: Option<IntArray>,
    pub block_map: Option<IntArray>,
    pub dim_metadata: *mut TfLiteDimensionMetadata,
    pub dim_metadata_size: c_int,
}

type Allocate = extern "C" fn(data: *mut c_void, bytes: usize, alignment: usize) -> *mut c_void;
type Reallocate = extern "C" fn(
    data: *mut c_void,
    ptr: *mut c_void,
    old_bytes: usize,
    new_bytes: usize,
    alignment: usize,
) -> *mut c_void;
type Deallocate = extern "C" fn(data: *mut c_void, ptr: *mut c_void, bytes: usize, alignment: usize);

/// For the memory of a caller's own dynamic tensors. It is used if it has `allocate` and `deallocate`.
#[repr(C)]
pub struct TfLiteAllocator {
    pub data: *mut c_void,
    pub allocate: Option<Allocate>,
    pub reallocate: Option<Reallocate>,
    pub deallocate: Option<Deallocate>,
}

/// It stays at one address for as long as its interpreter lives. `data` is null or has `bytes` bytes.
#[repr(C)]
pub struct TfLiteTensor {
    pub r#type: Cell<TfLiteType>,
    pub data: Cell<TfLitePtrUnion>,
    pub dims: Cell<Option<IntArray>>,
    pub params: Cell<TfLiteQuantizationParams>,
    pub allocation_type: Cell<TfLiteAllocationType>,
    pub bytes: Cell<usize>,
    pub allocation: Cell<*const c_void>,
    pub name: Cell<*const c_char>,
    pub delegate: Cell<Option<Kept<TfLiteDelegate>>>,
    pub buffer_handle: Cell<TfLiteBufferHandle>,
    pub data_is_stale: Cell<bool>,
    pub is_variable: Cell<bool>,
    pub quantization: Cell<TfLiteQuantization>,
    pub sparsity: Cell<*mut TfLiteSparsity>,
    pub dims_signature: Cell<Option<IntArray>>,
}

/// A caller's memory for a tensor.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TfLiteCustomAllocation {
    pub data: *mut c_void,
    pub bytes: usize,
}

pub type TfLiteOpaqueDelegate = TfLiteDelegate;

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
pub struct TfLiteOpaqueDelegateBuilder {
    pub data: *mut c_void,
    pub Prepare: Option<PrepareDelegate>,
    pub CopyFromBufferHandle: Option<CopyBuffer>,
    pub CopyToBufferHandle: Option<CopyBuffer>,
    pub FreeBufferHandle: Option<FreeBuffer>,
    pub flags: i64,
}

type ClassicPrepare = extern "C" fn(context: Mut<TfLiteContext>, delegate: Mut<TfLiteDelegate>) -> TfLiteStatus;

type ClassicCopyBuffer = extern "C" fn(
    context: Mut<TfLiteContext>,
    delegate: Mut<TfLiteDelegate>,
    buffer_handle: TfLiteBufferHandle,
    tensor: Mut<TfLiteTensor>,
) -> TfLiteStatus;

type ClassicFreeBuffer =
    extern "C" fn(context: Mut<TfLiteContext>, delegate: Mut<TfLiteDelegate>, handle: Mut<Cell<TfLiteBufferHandle>>);

/// A classic delegate has a `Prepare`. An opaque one has an `opaque_delegate_builder` instead.
#[derive(Default)]
#[repr(C)]
pub struct TfLiteDelegate {
    pub data_: *mut c_void,
    pub Prepare: Option<ClassicPrepare>,
    pub CopyFromBufferHandle: Option<ClassicCopyBuffer>,
    pub CopyToBufferHandle: Option<ClassicCopyBuffer>,
    pub FreeBufferHandle: Option<ClassicFreeBuffer>,
    pub flags: i64,
    pub opaque_delegate_builder: Option<Box<TfLiteOpaqueDelegateBuilder>>,
}

/// What a delegate kernel's `init` gets as its buffer.
#[repr(C)]
pub struct TfLiteOpaqueDelegateParams {
    pub delegate: Kept<TfLiteOpaqueDelegate>,
    pub delegate_data: *mut c_void,
    pub nodes_to_replace: IntArray,
    pub input_tensors: IntArray,
    pub output_tensors: IntArray,
}

type InsertOption = extern "C" fn(
    options: Option<&mut TfLiteExternalDelegateOptions>,
    key: *const c_char,
    value: *const c_char,
) -> TfLiteStatus;

/// A plug-in's path and options. The strings stay the caller's.
#[repr(C)]
pub struct TfLiteExternalDelegateOptions {
    pub lib_path: *const c_char,
    pub count: c_int,
    pub keys: [*const c_char; 256],
    pub values: [*const c_char; 256],
    pub insert: Option<InsertOption>,
}

/// Only `num_threads` has an effect. LiteRT's headers have given this struct many sizes, so rulite touches no more than
/// the fields up to `weights_cache`.
#[repr(C)]
pub struct TfLiteXNNPackDelegateOptions {
    pub num_threads: i32,
    pub runtime_flags: u32,
    pub flags: u32,
    pub weights_cache: *mut TfLiteXNNPackDelegateWeightsCache,
    pub handle_variable_ops: bool,
    pub weight_cache_file_path: *const c_char,
    pub weight_cache_file_descriptor: c_int,
    pub weight_cache_provider: *mut c_void,
    pub weight_cache_lock_memory: bool,
}

/// The start of a `T`, in a result that the caller may have less room for than a whole `T` takes. It is 24 bytes where
/// pointers have 8. That is too long for registers, so it is returned as a `T` is: through the caller's address.
#[repr(C)]
pub struct StartOf<T>([u32; 2], [usize; 2], PhantomData<T>);

impl<T> StartOf<T> {
    pub const ZERO: Self = Self([0; 2], [0; 2], PhantomData);
}
