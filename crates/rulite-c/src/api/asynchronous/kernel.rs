//! Asynchronous kernels
//!
//! An asynchronous runner passes each call on to one of these callbacks, and fails if that is not set.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use super::attributes::TfLiteAttributeMap;
use super::interop::TfLiteBackendBuffer;
use super::task::TfLiteExecutionTask;
use crate::abi::*;
use crate::boundary::{Mut, Out};
use crate::graph::{TfLiteOpaqueContext, TfLiteOpaqueNode};

type RegisterBuffer = extern "C" fn(
    kernel: Mut<TfLiteAsyncKernel>,
    context: Mut<TfLiteOpaqueContext>,
    io_type: TfLiteIoType,
    buffer: Option<&TfLiteBackendBuffer>,
    attrs: Option<&TfLiteAttributeMap>,
    handle: TfLiteBufferHandle,
) -> TfLiteStatus;
type RegisterBufferSlice = extern "C" fn(
    kernel: Mut<TfLiteAsyncKernel>,
    context: Mut<TfLiteOpaqueContext>,
    buffer_pool: TfLiteBufferHandle,
    attrs: Option<&TfLiteAttributeMap>,
    handle: TfLiteBufferHandle,
) -> TfLiteStatus;
type UnregisterBuffer = extern "C" fn(
    kernel: Mut<TfLiteAsyncKernel>,
    context: Mut<TfLiteOpaqueContext>,
    handle: TfLiteBufferHandle,
) -> TfLiteStatus;
pub(super) type ListTypes = extern "C" fn(
    kernel: Option<&TfLiteAsyncKernel>,
    io_type: TfLiteIoType,
    types: Out<*const *const c_char>,
    n_types: Out<usize>,
);
type Reconcile = extern "C" fn(
    kernel: Option<&TfLiteAsyncKernel>,
    context: Option<&TfLiteOpaqueContext>,
    node: Option<&TfLiteOpaqueNode>,
    tensor_index: c_int,
    user_provided_attributes: Option<&TfLiteAttributeMap>,
    merged: Mut<TfLiteAttributeMap>,
    conflict: Mut<TfLiteAttributeMap>,
) -> bool;
type SetAttributes = extern "C" fn(
    kernel: Mut<TfLiteAsyncKernel>,
    context: Mut<TfLiteOpaqueContext>,
    node: Mut<TfLiteOpaqueNode>,
    tensor_index: c_int,
    attrs: Option<&TfLiteAttributeMap>,
) -> TfLiteStatus;
type SetBufferAttributes = extern "C" fn(
    kernel: Mut<TfLiteAsyncKernel>,
    buffer: Option<&TfLiteBackendBuffer>,
    attrs: Option<&TfLiteAttributeMap>,
) -> TfLiteStatus;
type GetBufferAttributes = extern "C" fn(
    kernel: Mut<TfLiteAsyncKernel>,
    buffer: Option<&TfLiteBackendBuffer>,
    attrs: Mut<TfLiteAttributeMap>,
) -> TfLiteStatus;
type Prepare = extern "C" fn(
    kernel: Mut<TfLiteAsyncKernel>,
    context: Mut<TfLiteOpaqueContext>,
    node: Mut<TfLiteOpaqueNode>,
) -> TfLiteStatus;
type Eval = extern "C" fn(
    kernel: Mut<TfLiteAsyncKernel>,
    context: Mut<TfLiteOpaqueContext>,
    node: Mut<TfLiteOpaqueNode>,
    task: Mut<TfLiteExecutionTask>,
) -> TfLiteStatus;
type OnTask = extern "C" fn(
    kernel: Mut<TfLiteAsyncKernel>,
    context: Mut<TfLiteOpaqueContext>,
    task: Mut<TfLiteExecutionTask>,
) -> TfLiteStatus;

#[derive(Default)]
pub(crate) struct TfLiteAsyncKernel {
    data: *mut c_void,
    pub(super) register_buffer: Cell<Option<RegisterBuffer>>,
    pub(super) register_buffer_slice: Cell<Option<RegisterBufferSlice>>,
    pub(super) unregister_buffer: Cell<Option<UnregisterBuffer>>,
    pub(super) supported_buffer_types: Cell<Option<ListTypes>>,
    pub(super) supported_synchronizations: Cell<Option<ListTypes>>,
    pub(super) reconcile_restrictions: Cell<Option<Reconcile>>,
    pub(super) set_attributes: Cell<Option<SetAttributes>>,
    pub(super) prepare: Cell<Option<Prepare>>,
    pub(super) eval: Cell<Option<Eval>>,
    pub(super) wait: Cell<Option<OnTask>>,
    pub(super) finish: Cell<Option<OnTask>>,
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelCreate(kernel_data: *mut c_void) -> Box<TfLiteAsyncKernel> {
    Box::new(TfLiteAsyncKernel { data: kernel_data, ..TfLiteAsyncKernel::default() })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelDelete(_kernel: Option<Box<TfLiteAsyncKernel>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelGetKernelData(kernel: Option<&TfLiteAsyncKernel>) -> *mut c_void {
    kernel.map_or(ptr::null_mut(), |it| it.data)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetRegisterBuffer(kernel: Mut<TfLiteAsyncKernel>, callback: Option<RegisterBuffer>) {
    kernel.inspect(|it| it.register_buffer.set(callback));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetRegisterBufferSlice(
    kernel: Mut<TfLiteAsyncKernel>,
    callback: Option<RegisterBufferSlice>,
) {
    kernel.inspect(|it| it.register_buffer_slice.set(callback));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetUnregisterBuffer(kernel: Mut<TfLiteAsyncKernel>, callback: Option<UnregisterBuffer>) {
    kernel.inspect(|it| it.unregister_buffer.set(callback));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetSupportedBufferTypes(kernel: Mut<TfLiteAsyncKernel>, callback: Option<ListTypes>) {
    kernel.inspect(|it| it.supported_buffer_types.set(callback));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetSupportedSynchronizations(
    kernel: Mut<TfLiteAsyncKernel>,
    callback: Option<ListTypes>,
) {
    kernel.inspect(|it| it.supported_synchronizations.set(callback));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetReconcileRestrictions(kernel: Mut<TfLiteAsyncKernel>, callback: Option<Reconcile>) {
    kernel.inspect(|it| it.reconcile_restrictions.set(callback));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetSetAttributes(kernel: Mut<TfLiteAsyncKernel>, callback: Option<SetAttributes>) {
    kernel.inspect(|it| it.set_attributes.set(callback));
}

/// No function of the C interface leads to this callback.
#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetSetBufferAttributes(
    _kernel: Mut<TfLiteAsyncKernel>,
    _callback: Option<SetBufferAttributes>,
) {
}

/// No function of the C interface leads to this callback.
#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetGetBufferAttributes(
    _kernel: Mut<TfLiteAsyncKernel>,
    _callback: Option<GetBufferAttributes>,
) {
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetPrepare(kernel: Mut<TfLiteAsyncKernel>, callback: Option<Prepare>) {
    kernel.inspect(|it| it.prepare.set(callback));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetEval(kernel: Mut<TfLiteAsyncKernel>, callback: Option<Eval>) {
    kernel.inspect(|it| it.eval.set(callback));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetWait(kernel: Mut<TfLiteAsyncKernel>, callback: Option<OnTask>) {
    kernel.inspect(|it| it.wait.set(callback));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncKernelSetFinish(kernel: Mut<TfLiteAsyncKernel>, callback: Option<OnTask>) {
    kernel.inspect(|it| it.finish.set(callback));
}
