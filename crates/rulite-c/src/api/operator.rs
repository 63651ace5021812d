//! Operators
//!
//! Where a callback is set in both forms, only the one with the user's data is called.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use crate::abi::*;
use crate::boundary::{Mut, Text, status};
use crate::graph::{Free, FreeWithData, Init, InitWithData, OnNode, OnNodeWithData, TfLiteOperator};

fn set(operator: Mut<TfLiteOperator>, change: impl FnOnce(&TfLiteOperator)) -> TfLiteStatus {
    status(operator, |operator| {
        change(operator);
        Ok(())
    })
}

/// The name is null for a builtin operator. `user_data` stays the caller's.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorCreate(
    builtin_code: TfLiteBuiltinOperator,
    custom_name: Text,
    version: c_int,
    user_data: *mut c_void,
) -> Box<TfLiteOperator> {
    Box::new(TfLiteOperator::new(builtin_code, custom_name.get().map(Into::into), version, user_data))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorDelete(_registration: Option<Box<TfLiteOperator>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorGetBuiltInCode(registration: Option<&TfLiteOperator>) -> TfLiteBuiltinOperator {
    registration.map_or(TfLiteBuiltinOperator(-1), |it| it.code.get())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorGetCustomName(registration: Option<&TfLiteOperator>) -> *const c_char {
    registration.and_then(|it| it.name.as_ref()).map_or(ptr::null(), |name| name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorGetVersion(registration: Option<&TfLiteOperator>) -> c_int {
    registration.map_or(-1, |it| it.version)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorGetUserData(registration: Option<&TfLiteOperator>) -> *mut c_void {
    registration.map_or(ptr::null_mut(), |it| it.user_data)
}

/// Called once for each node, with its options. It returns the node's state.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetInit(registration: Mut<TfLiteOperator>, init: Option<Init>) {
    set(registration, |it| it.init.plain.set(init));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetInitWithData(
    registration: Mut<TfLiteOperator>,
    init: Option<InitWithData>,
) -> TfLiteStatus {
    set(registration, |it| it.init.with_data.set(init))
}

/// Called once for each state that is not null.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetFree(registration: Mut<TfLiteOperator>, free: Option<Free>) {
    set(registration, |it| it.free.plain.set(free));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetFreeWithData(
    registration: Mut<TfLiteOperator>,
    free: Option<FreeWithData>,
) -> TfLiteStatus {
    set(registration, |it| it.free.with_data.set(free))
}

/// Called any number of times. It resizes the outputs, or makes them dynamic.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetPrepare(registration: Mut<TfLiteOperator>, prepare: Option<OnNode<TfLiteStatus>>) {
    set(registration, |it| it.prepare.plain.set(prepare));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetPrepareWithData(
    registration: Mut<TfLiteOperator>,
    prepare: Option<OnNodeWithData<TfLiteStatus>>,
) -> TfLiteStatus {
    set(registration, |it| it.prepare.with_data.set(prepare))
}

/// Called in each run.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetInvoke(registration: Mut<TfLiteOperator>, invoke: Option<OnNode<TfLiteStatus>>) {
    set(registration, |it| it.invoke.plain.set(invoke));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetInvokeWithData(
    registration: Mut<TfLiteOperator>,
    invoke: Option<OnNodeWithData<TfLiteStatus>>,
) -> TfLiteStatus {
    set(registration, |it| it.invoke.with_data.set(invoke))
}

/// Called when an asynchronous runner is first asked for. The kernel stays the operator's.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetAsyncKernel(
    registration: Mut<TfLiteOperator>,
    async_kernel: Option<OnNode<*mut TfLiteAsyncKernel>>,
) {
    set(registration, |it| it.async_kernel.plain.set(async_kernel));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetAsyncKernelWithData(
    registration: Mut<TfLiteOperator>,
    async_kernel: Option<OnNodeWithData<*mut TfLiteAsyncKernel>>,
) -> TfLiteStatus {
    set(registration, |it| it.async_kernel.with_data.set(async_kernel))
}

/// A permission that, like LiteRT, rulite never uses.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOperatorSetInplaceOperator(_registration: Mut<TfLiteOperator>, _inplace_operator: u64) {}
