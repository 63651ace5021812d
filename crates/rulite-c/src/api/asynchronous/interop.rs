//! Buffers and synchronization objects, which only a backend understands

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use crate::boundary::Mut;

#[derive(Default)]
pub(crate) struct TfLiteBackendBuffer(Cell<*mut c_void>);

#[derive(Default)]
pub(crate) struct TfLiteSynchronization(Cell<*mut c_void>);

/// The name of the synchronization type that needs no object.
#[unsafe(no_mangle)]
static kTfLiteSyncTypeNoSyncObj: [u8; 12] = *b"no_sync_obj\0";

#[unsafe(no_mangle)]
extern "C" fn TfLiteBackendBufferCreate() -> Box<TfLiteBackendBuffer> {
    Box::default()
}

/// What it points to stays the caller's.
#[unsafe(no_mangle)]
extern "C" fn TfLiteBackendBufferDelete(_buffer: Option<Box<TfLiteBackendBuffer>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteBackendBufferSetPtr(buffer: Mut<TfLiteBackendBuffer>, ptr: *mut c_void) {
    buffer.inspect(|it| it.0.set(ptr));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteBackendBufferGetPtr(buffer: Option<&TfLiteBackendBuffer>) -> *mut c_void {
    buffer.map_or(ptr::null_mut(), |it| it.0.get())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSynchronizationCreate() -> Box<TfLiteSynchronization> {
    Box::default()
}

/// What it points to stays the caller's.
#[unsafe(no_mangle)]
extern "C" fn TfLiteSynchronizationDelete(_sync: Option<Box<TfLiteSynchronization>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSynchronizationSetPtr(sync: Mut<TfLiteSynchronization>, ptr: *mut c_void) {
    sync.inspect(|it| it.0.set(ptr));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSynchronizationGetPtr(sync: Option<&TfLiteSynchronization>) -> *mut c_void {
    sync.map_or(ptr::null_mut(), |it| it.0.get())
}
