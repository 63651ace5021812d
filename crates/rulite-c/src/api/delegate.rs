//! Delegates

use std::ffi::c_void;
use std::ptr;

use crate::abi::*;
use crate::boundary::Mut;
use crate::graph::TfLiteOpaqueContext;

/// Copies the builder.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueDelegateCreate(
    builder: Option<&TfLiteOpaqueDelegateBuilder>,
) -> Option<Box<TfLiteOpaqueDelegate>> {
    Some(Box::new(TfLiteDelegate { opaque_delegate_builder: Some(Box::new(*builder?)), ..TfLiteDelegate::default() }))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueDelegateDelete(_delegate: Option<Box<TfLiteOpaqueDelegate>>) {}

/// The builder's `data`.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueDelegateGetData(delegate: Option<&TfLiteOpaqueDelegate>) -> *mut c_void {
    delegate.map_or(ptr::null_mut(), |it| it.builder().map_or(it.data_, |builder| builder.data))
}

/// All zero.
#[unsafe(no_mangle)]
extern "C" fn TfLiteDelegateCreate() -> TfLiteDelegate {
    TfLiteDelegate::default()
}

/// The fields up to `weights_cache` are zero. The rest, which older headers lack, are not set.
#[unsafe(no_mangle)]
extern "C" fn TfLiteXNNPackDelegateOptionsDefault() -> StartOf<TfLiteXNNPackDelegateOptions> {
    StartOf::ZERO
}

/// A delegate that claims nothing, and gives rulite's kernels `num_threads` threads if that is positive. The options
/// may be null.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteXNNPackDelegateCreate(
    options: *const TfLiteXNNPackDelegateOptions,
) -> Option<Box<TfLiteDelegate>> {
    /// The data is the number itself.
    extern "C" fn set_threads(
        context: Mut<TfLiteOpaqueContext>,
        _: Mut<TfLiteDelegate>,
        data: *mut c_void,
    ) -> TfLiteStatus {
        context.filter(|_| !data.is_null()).inspect(|context| context.threads.set(Some(data.addr())));
        kTfLiteOk
    }

    // SAFETY: by the caller's contract it is null or the struct of some header, and all start with `num_threads`.
    let threads = unsafe { options.cast::<i32>().as_ref() };
    TfLiteOpaqueDelegateCreate(Some(&TfLiteOpaqueDelegateBuilder {
        data: ptr::without_provenance_mut(threads.and_then(|&it| it.try_into().ok()).unwrap_or(0)),
        Prepare: Some(set_threads),
        flags: kTfLiteDelegateFlagsAllowDynamicTensors.0.into(),
        ..TfLiteOpaqueDelegateBuilder::default()
    }))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteXNNPackDelegateDelete(_delegate: Option<Box<TfLiteDelegate>>) {}
