//! Tasks: the buffers and the status of one asynchronous run
//!
//! Any thread may use a task.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard};

use super::interop::TfLiteSynchronization;
use super::kernel::TfLiteAsyncKernel;
use crate::abi::*;
use crate::boundary::{Mut, Reports, Text, lock, status};
use crate::session::Signature;

pub(crate) struct TfLiteExecutionTask {
    signature: Arc<Signature>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) is_scheduled: bool,
    pub(super) status: TfLiteStatus,
    /// By tensor.
    buffers: HashMap<c_int, TfLiteBufferHandle>,
    syncs: HashMap<c_int, *mut TfLiteSynchronization>,
    delegate_data: *mut c_void,
}

impl Reports for TfLiteExecutionTask {}

impl TfLiteExecutionTask {
    pub(super) fn new(signature: Arc<Signature>) -> Self {
        Self { signature, state: Mutex::default() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

fn tensor(task: Option<&TfLiteExecutionTask>, io_type: TfLiteIoType, name: &Text) -> Option<c_int> {
    task?.signature.tensor(io_type, name.get()).ok()
}

fn edit(task: Mut<TfLiteExecutionTask>, change: impl FnOnce(&mut State)) -> TfLiteStatus {
    status(task, |task| {
        change(&mut task.state());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskSetBuffer(
    task: Mut<TfLiteExecutionTask>,
    io_type: TfLiteIoType,
    name: Text,
    handle: TfLiteBufferHandle,
) -> TfLiteStatus {
    status(task, |it| {
        TfLiteExecutionTaskSetBufferByIndex(task, it.signature.tensor(io_type, name.get())?, handle).check()
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskSetBufferByIndex(
    task: Mut<TfLiteExecutionTask>,
    tensor_index: c_int,
    handle: TfLiteBufferHandle,
) -> TfLiteStatus {
    edit(task, |state| state.buffers.extend([(tensor_index, handle)]))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskGetBufferByName(
    task: Option<&TfLiteExecutionTask>,
    io_type: TfLiteIoType,
    name: Text,
) -> TfLiteBufferHandle {
    tensor(task, io_type, &name)
        .map_or(kTfLiteNullBufferHandle, |tensor| TfLiteExecutionTaskGetBufferByIndex(task, tensor))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskGetBufferByIndex(
    task: Option<&TfLiteExecutionTask>,
    tensor_index: c_int,
) -> TfLiteBufferHandle {
    task.and_then(|it| it.state().buffers.get(&tensor_index).copied()).unwrap_or(kTfLiteNullBufferHandle)
}

/// It stays the caller's.
#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskSetSync(
    task: Mut<TfLiteExecutionTask>,
    io_type: TfLiteIoType,
    name: Text,
    sync: *mut TfLiteSynchronization,
) -> TfLiteStatus {
    status(task, |it| TfLiteExecutionTaskSetSyncByIndex(task, it.signature.tensor(io_type, name.get())?, sync).check())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskSetSyncByIndex(
    task: Mut<TfLiteExecutionTask>,
    tensor_index: c_int,
    sync: *mut TfLiteSynchronization,
) -> TfLiteStatus {
    edit(task, |state| state.syncs.extend([(tensor_index, sync)]))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskGetSyncByName(
    task: Option<&TfLiteExecutionTask>,
    io_type: TfLiteIoType,
    name: Text,
) -> *mut TfLiteSynchronization {
    tensor(task, io_type, &name).map_or(ptr::null_mut(), |tensor| TfLiteExecutionTaskGetSyncByIndex(task, tensor))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskGetSyncByIndex(
    task: Option<&TfLiteExecutionTask>,
    tensor_index: c_int,
) -> *mut TfLiteSynchronization {
    task.and_then(|it| it.state().syncs.get(&tensor_index).copied()).unwrap_or(ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskGetDelegateExecutionData(
    task: Option<&TfLiteExecutionTask>,
    _kernel: Mut<TfLiteAsyncKernel>,
) -> *mut c_void {
    task.map_or(ptr::null_mut(), |it| it.state().delegate_data)
}

/// For the backend's own use.
#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskSetDelegateExecutionData(
    task: Mut<TfLiteExecutionTask>,
    _kernel: Mut<TfLiteAsyncKernel>,
    data: *mut c_void,
) {
    edit(task, |state| state.delegate_data = data);
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskGetStatus(task: Option<&TfLiteExecutionTask>) -> TfLiteStatus {
    task.map_or(kTfLiteError, |it| it.state().status)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteExecutionTaskSetStatus(task: Mut<TfLiteExecutionTask>, status: TfLiteStatus) {
    edit(task, |state| state.status = status);
}
