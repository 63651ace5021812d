//! The functions in a classic context.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use super::{TfLiteOpaqueContext, TfLiteOperator};
use crate::abi::*;
use crate::boundary::{IntArray, Kept, Mut, Out, Text, address, index, int, put, required, status};

impl TfLiteContext {
    /// It may be used only as the start of a [`TfLiteOpaqueContext`].
    pub(super) fn new(tensors: *mut TfLiteTensor, reporter: *mut c_void, report_error: ReportError) -> Self {
        Self {
            tensors_size: Cell::default(),
            GetExecutionPlan: execution_plan,
            tensors,
            impl_: reporter,
            ResizeTensor: resize_tensor,
            ReportError: report_error,
            AddTensors: add_tensors,
            GetNodeAndRegistration: node_and_registration,
            ReplaceNodeSubsetsWithDelegateKernels: replace,
            recommended_num_threads: Cell::new(-1),
            GetExternalContext: external_context,
            SetExternalContext: set_external_context,
            allow_fp32_relax_to_fp16: false,
            profiler: ptr::null_mut(),
            AllocatePersistentBuffer: None,
            AllocateBufferForEval: None,
            RequestScratchBufferInArena: None,
            GetScratchBuffer: None,
            ResizeTensorExplicit: None,
            PreviewDelegatePartitioning: preview,
            GetTensor: tensor,
            GetEvalTensor: None,
            GetModelMetadata: metadata,
            AcquireSubgraphContext: acquire,
            ReleaseSubgraphContext: release,
        }
    }
}

fn whole(context: Option<&TfLiteContext>) -> Option<&TfLiteOpaqueContext> {
    // SAFETY: every classic context starts an opaque one, whose whole address `expose` has exposed.
    context.map(|start| unsafe { &*ptr::with_exposed_provenance(ptr::from_ref(start).addr()) })
}

extern "C" fn execution_plan(context: Mut<TfLiteContext>, plan: Out<*mut TfLiteIntArray>) -> TfLiteStatus {
    status(whole(context), |it| put(plan, it.show_order()))
}

extern "C" fn resize_tensor(
    context: Mut<TfLiteContext>,
    tensor: Mut<TfLiteTensor>,
    new_size: Option<IntArray>,
) -> TfLiteStatus {
    status(whole(context), |_| required(tensor)?.resize(required(new_size)?))
}

extern "C" fn add_tensors(context: Mut<TfLiteContext>, count: c_int, first_new_index: Out<c_int>) -> TfLiteStatus {
    status(whole(context), |it| {
        let first = it.add_tensors(index(count))?;
        first_new_index.map_or(Ok(()), |out| put(Some(out), first))
    })
}

extern "C" fn node_and_registration(
    context: Mut<TfLiteContext>,
    node_index: c_int,
    node: Out<*mut TfLiteNode>,
    registration: Out<*mut TfLiteRegistration>,
) -> TfLiteStatus {
    status(whole(context), |it| {
        let found = it.node(node_index)?;
        put(node, address(found).cast())?;
        put(registration, found.registration())
    })
}

/// # Safety
/// The arguments keep to the contract with C.
unsafe extern "C" fn replace(
    context: Mut<TfLiteContext>,
    registration: TfLiteRegistration,
    nodes_to_replace: *const TfLiteIntArray,
    delegate: Option<Kept<TfLiteDelegate>>,
) -> TfLiteStatus {
    status(whole(context), |it| {
        // SAFETY: by the contract with C both are whole. The nodes are copied, since an `init` may free them.
        let (claimed, kernel) = unsafe { (IntArray::borrow(nodes_to_replace), TfLiteOperator::classic(&registration)) };
        it.replace(&Vec::from(required(claimed)?), Box::new(kernel), required(delegate)?)
    })
}

/// # Safety
/// The arguments keep to the contract with C.
unsafe extern "C" fn preview(
    context: Mut<TfLiteContext>,
    nodes_to_replace: *const TfLiteIntArray,
    partitions: Out<*mut TfLiteDelegateParams>,
    count: Out<c_int>,
) -> TfLiteStatus {
    status(whole(context), |it| {
        // SAFETY: by the contract with C it is null or a whole array. It is copied, since it may be the last preview's.
        let (start, len) = it.preview(&Vec::from(required(unsafe { IntArray::borrow(nodes_to_replace) })?))?;
        put(partitions, if len == 0 { ptr::null_mut() } else { start })?;
        put(count, int(len))
    })
}

extern "C" fn external_context(
    context: Mut<TfLiteContext>,
    kind: TfLiteExternalContextType,
) -> *mut TfLiteExternalContext {
    whole(context).and_then(|it| it.external(kind)).map_or(ptr::null_mut(), Cell::get)
}

extern "C" fn set_external_context(
    context: Mut<TfLiteContext>,
    kind: TfLiteExternalContextType,
    external: *mut TfLiteExternalContext,
) {
    whole(context).and_then(|it| it.external(kind)).inspect(|place| place.set(external));
}

extern "C" fn tensor(context: Option<&TfLiteContext>, tensor_idx: c_int) -> *mut TfLiteTensor {
    whole(context).and_then(|it| it.tensor(tensor_idx).ok()).map_or(ptr::null_mut(), |tensor| address(&**tensor))
}

extern "C" fn metadata(
    context: Option<&TfLiteContext>,
    name: Text,
    ptr: Out<*const c_char>,
    bytes: Out<usize>,
) -> TfLiteStatus {
    status(whole(context), |it| it.show_metadata(&name, ptr, bytes))
}

extern "C" fn acquire(
    context: Mut<TfLiteContext>,
    subgraph_index: c_int,
    acquired: Out<*mut TfLiteContext>,
) -> TfLiteStatus {
    status(whole(context), |it| put(acquired, it.with_sibling(subgraph_index, |other| other.expose().map(address))??))
}

extern "C" fn release(context: Mut<TfLiteContext>, subgraph_index: c_int) -> TfLiteStatus {
    status(whole(context), |it| it.with_sibling(subgraph_index, |_| ()))
}
