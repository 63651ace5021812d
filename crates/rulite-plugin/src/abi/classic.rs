//! The classic interface for kernels and delegates

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};

use super::enums::*;
use super::structs::*;
use crate::boundary::{Ellipsis, IntArray, Kept, Mut, Out, Text};
use crate::graph::TfLiteOperator;

// Types that are only named here.
pub enum TfLiteAsyncKernel {}
pub enum TfLiteEvalTensor {}

type Refresh = extern "C" fn(context: Mut<TfLiteContext>) -> TfLiteStatus;

/// The start of a library's state, which an interpreter holds for it.
#[repr(C)]
pub struct TfLiteExternalContext {
    pub r#type: TfLiteExternalContextType,
    pub Refresh: Option<Refresh>,
}

/// A `TfLiteNode *` and a `TfLiteOpaqueNode *` can be cast to each other.
#[repr(C)]
pub struct TfLiteNode {
    pub inputs: IntArray,
    pub outputs: IntArray,
    pub intermediates: IntArray,
    pub temporaries: Cell<Option<IntArray>>,
    pub user_data: Cell<*mut c_void>,
    pub builtin_data: Cell<*mut c_void>,
    pub custom_initial_data: Cell<*const c_void>,
    pub custom_initial_data_size: Cell<c_int>,
    pub delegate: Option<Kept<TfLiteDelegate>>,
    pub might_have_side_effect: bool,
}

/// What a classic delegate kernel's `init` gets as its buffer.
#[repr(C)]
pub struct TfLiteDelegateParams {
    pub delegate: Option<Kept<TfLiteDelegate>>,
    pub nodes_to_replace: IntArray,
    pub input_tensors: IntArray,
    pub output_tensors: IntArray,
}

pub type ClassicInit = extern "C" fn(context: Mut<TfLiteContext>, buffer: *const c_char, length: usize) -> *mut c_void;
pub type ClassicFree = extern "C" fn(context: Mut<TfLiteContext>, buffer: *mut c_void);
pub type ClassicOnNode<R> = extern "C" fn(context: Mut<TfLiteContext>, node: Mut<TfLiteNode>) -> R;
type ProfilingString = extern "C" fn(context: Option<&TfLiteContext>, node: Option<&TfLiteNode>) -> *const c_char;

/// A kernel. If it has a `registration_external`, that one's callbacks are used.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct TfLiteRegistration {
    pub init: Option<ClassicInit>,
    pub free: Option<ClassicFree>,
    pub prepare: Option<ClassicOnNode<TfLiteStatus>>,
    pub invoke: Option<ClassicOnNode<TfLiteStatus>>,
    pub profiling_string: Option<ProfilingString>,
    pub builtin_code: i32,
    pub custom_name: *const c_char,
    pub version: c_int,
    pub registration_external: Option<Kept<TfLiteOperator>>,
    pub async_kernel: Option<ClassicOnNode<*mut TfLiteAsyncKernel>>,
    pub inplace_operator: u64,
}

/// The start of a `TfLiteRegistration`, as older headers have it.
#[repr(C)]
pub struct TfLiteRegistration_V1 {
    pub init: Option<ClassicInit>,
    pub free: Option<ClassicFree>,
    pub prepare: Option<ClassicOnNode<TfLiteStatus>>,
    pub invoke: Option<ClassicOnNode<TfLiteStatus>>,
    pub profiling_string: Option<ProfilingString>,
    pub builtin_code: i32,
    pub custom_name: *const c_char,
    pub version: c_int,
}

/// The start of a `TfLiteRegistration`, as older headers have it.
#[repr(C)]
pub struct TfLiteRegistration_V2 {
    pub init: Option<ClassicInit>,
    pub free: Option<ClassicFree>,
    pub prepare: Option<ClassicOnNode<TfLiteStatus>>,
    pub invoke: Option<ClassicOnNode<TfLiteStatus>>,
    pub profiling_string: Option<ProfilingString>,
    pub builtin_code: i32,
    pub custom_name: *const c_char,
    pub version: c_int,
    pub registration_external: Option<Kept<TfLiteOperator>>,
}

/// The start of a `TfLiteRegistration`, as older headers have it.
#[repr(C)]
pub struct TfLiteRegistration_V3 {
    pub init: Option<ClassicInit>,
    pub free: Option<ClassicFree>,
    pub prepare: Option<ClassicOnNode<TfLiteStatus>>,
    pub invoke: Option<ClassicOnNode<TfLiteStatus>>,
    pub profiling_string: Option<ProfilingString>,
    pub builtin_code: i32,
    pub custom_name: *const c_char,
    pub version: c_int,
    pub registration_external: Option<Kept<TfLiteOperator>>,
    pub async_kernel: Option<ClassicOnNode<*mut TfLiteAsyncKernel>>,
}

pub type ReportError = extern "C" fn(context: Mut<TfLiteContext>, format: Text, rest: Ellipsis);
type GetExecutionPlan =
    extern "C" fn(context: Mut<TfLiteContext>, execution_plan: Out<*mut TfLiteIntArray>) -> TfLiteStatus;
type ResizeTensor =
    extern "C" fn(context: Mut<TfLiteContext>, tensor: Mut<TfLiteTensor>, new_size: Option<IntArray>) -> TfLiteStatus;
type AddTensors = extern "C" fn(context: Mut<TfLiteContext>, count: c_int, first_new_index: Out<c_int>) -> TfLiteStatus;
type GetNodeAndRegistration = extern "C" fn(
    context: Mut<TfLiteContext>,
    node_index: c_int,
    node: Out<*mut TfLiteNode>,
    registration: Out<*mut TfLiteRegistration>,
) -> TfLiteStatus;
type ReplaceNodeSubsets = unsafe extern "C" fn(
    context: Mut<TfLiteContext>,
    registration: TfLiteRegistration,
    nodes_to_replace: *const TfLiteIntArray,
    delegate: Option<Kept<TfLiteDelegate>>,
) -> TfLiteStatus;
type GetExternalContext =
    extern "C" fn(context: Mut<TfLiteContext>, kind: TfLiteExternalContextType) -> *mut TfLiteExternalContext;
type SetExternalContext =
    extern "C" fn(context: Mut<TfLiteContext>, kind: TfLiteExternalContextType, external: *mut TfLiteExternalContext);
type AllocatePersistent = extern "C" fn(context: Mut<TfLiteContext>, bytes: usize) -> *mut c_void;
type AllocateForEval = extern "C" fn(context: Mut<TfLiteContext>, bytes: usize, ptr: Out<*mut c_void>) -> TfLiteStatus;
type RequestScratch = extern "C" fn(context: Mut<TfLiteContext>, bytes: usize, buffer_idx: Out<c_int>) -> TfLiteStatus;
type GetScratch = extern "C" fn(context: Mut<TfLiteContext>, buffer_idx: c_int) -> *mut c_void;
type ResizeExplicit = extern "C" fn(
    context: Mut<TfLiteContext>,
    tensor: Mut<TfLiteTensor>,
    dims: c_int,
    shape: *const c_int,
) -> TfLiteStatus;
type PreviewPartitioning = unsafe extern "C" fn(
    context: Mut<TfLiteContext>,
    nodes_to_replace: *const TfLiteIntArray,
    partitions: Out<*mut TfLiteDelegateParams>,
    count: Out<c_int>,
) -> TfLiteStatus;
type GetTensor<R> = extern "C" fn(context: Option<&TfLiteContext>, tensor_idx: c_int) -> *mut R;
type GetModelMetadata = extern "C" fn(
    context: Option<&TfLiteContext>,
    name: Text,
    ptr: Out<*const c_char>,
    bytes: Out<usize>,
) -> TfLiteStatus;
type AcquireSubgraph = extern "C" fn(
    context: Mut<TfLiteContext>,
    subgraph_index: c_int,
    acquired: Out<*mut TfLiteContext>,
) -> TfLiteStatus;
type ReleaseSubgraph = extern "C" fn(context: Mut<TfLiteContext>, subgraph_index: c_int) -> TfLiteStatus;

/// One subgraph. A `TfLiteContext *` and a `TfLiteOpaqueContext *` can be cast to each other. The functions for
/// microcontrollers are null, as in LiteRT.
#[repr(C)]
pub struct TfLiteContext {
    pub tensors_size: Cell<usize>,
    pub GetExecutionPlan: GetExecutionPlan,
    pub tensors: *mut TfLiteTensor,
    pub impl_: *mut c_void,
    pub ResizeTensor: ResizeTensor,
    pub ReportError: ReportError,
    pub AddTensors: AddTensors,
    pub GetNodeAndRegistration: GetNodeAndRegistration,
    pub ReplaceNodeSubsetsWithDelegateKernels: ReplaceNodeSubsets,
    pub recommended_num_threads: Cell<c_int>,
    pub GetExternalContext: GetExternalContext,
    pub SetExternalContext: SetExternalContext,
    pub allow_fp32_relax_to_fp16: bool,
    pub profiler: *mut c_void,
    pub AllocatePersistentBuffer: Option<AllocatePersistent>,
    pub AllocateBufferForEval: Option<AllocateForEval>,
    pub RequestScratchBufferInArena: Option<RequestScratch>,
    pub GetScratchBuffer: Option<GetScratch>,
    pub ResizeTensorExplicit: Option<ResizeExplicit>,
    pub PreviewDelegatePartitioning: PreviewPartitioning,
    pub GetTensor: GetTensor<TfLiteTensor>,
    pub GetEvalTensor: Option<GetTensor<TfLiteEvalTensor>>,
    pub GetModelMetadata: GetModelMetadata,
    pub AcquireSubgraphContext: AcquireSubgraph,
    pub ReleaseSubgraphContext: ReleaseSubgraph,
}
