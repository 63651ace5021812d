//! Nodes

use std::ffi::{c_int, c_void};
use std::ptr;

use crate::abi::*;
use crate::boundary::{Mut, Out, index, int, lend_list, put, slice, status};
use crate::graph::{TfLiteOpaqueContext, TfLiteOpaqueNode};

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeNumberOfInputs(node: Option<&TfLiteOpaqueNode>) -> c_int {
    node.map_or(0, |it| int(it.inputs.len()))
}

/// Null if there is none, or it is left out.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeGetInput<'a>(
    context: Option<&'a TfLiteOpaqueContext>,
    node: Option<&TfLiteOpaqueNode>,
    position: c_int,
) -> Option<&'a TfLiteOpaqueTensor> {
    context?.tensor(TfLiteOpaqueNodeGetInputTensorIndex(node, position)).ok().map(|tensor| &**tensor)
}

/// -1 if there is none.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeGetInputTensorIndex(node: Option<&TfLiteOpaqueNode>, position: c_int) -> c_int {
    node.and_then(|it| it.inputs.get(index(position)).copied()).unwrap_or(kTfLiteOptionalTensor)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeInputs(
    node: Option<&TfLiteOpaqueNode>,
    inputs: Out<*const c_int>,
    num_inputs: Out<c_int>,
) -> TfLiteStatus {
    status(node, |it| lend_list(&it.inputs, inputs, num_inputs))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeNumberOfOutputs(node: Option<&TfLiteOpaqueNode>) -> c_int {
    node.map_or(0, |it| int(it.outputs.len()))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeGetOutput<'a>(
    context: Mut<'a, TfLiteOpaqueContext>,
    node: Option<&TfLiteOpaqueNode>,
    position: c_int,
) -> Mut<'a, TfLiteOpaqueTensor> {
    context?.tensor(TfLiteOpaqueNodeGetOutputTensorIndex(node, position)).ok().map(|tensor| &**tensor)
}

/// -1 if there is none.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeGetOutputTensorIndex(node: Option<&TfLiteOpaqueNode>, position: c_int) -> c_int {
    node.and_then(|it| it.outputs.get(index(position)).copied()).unwrap_or(kTfLiteOptionalTensor)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeOutputs(
    node: Option<&TfLiteOpaqueNode>,
    outputs: Out<*const c_int>,
    num_outputs: Out<c_int>,
) -> TfLiteStatus {
    status(node, |it| lend_list(&it.outputs, outputs, num_outputs))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeTemporaries(
    node: Option<&TfLiteOpaqueNode>,
    temporaries: Out<*const c_int>,
    num_temporaries: Out<c_int>,
) -> TfLiteStatus {
    status(node, |it| {
        let list = it.temporaries.take();
        let lent = lend_list(list.as_deref().unwrap_or_default(), temporaries, num_temporaries);
        it.temporaries.set(list);
        lent
    })
}

/// These tensors get memory when `prepare` returns.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteOpaqueNodeSetTemporaries(
    node: Mut<TfLiteOpaqueNode>,
    temporaries: *const c_int,
    num_temporaries: c_int,
) -> TfLiteStatus {
    status(node, |it| {
        // SAFETY: by the caller's contract that many are there.
        it.temporaries.set(Some(unsafe { slice(temporaries, num_temporaries) }?.iter().copied().collect()));
        Ok(())
    })
}

/// What the operator's `init` returned.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeGetUserData(node: Option<&TfLiteOpaqueNode>) -> *mut c_void {
    node.map_or(ptr::null_mut(), |it| it.user_data.get())
}

/// The operator's struct of options, such as `TfLiteConvParams`. Null if it has none.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeGetBuiltinData(node: Option<&TfLiteOpaqueNode>) -> *mut c_void {
    node.map_or(ptr::null_mut(), |it| it.builtin_data.get())
}

/// A custom operator's options.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueNodeGetCustomInitialData(
    node: Option<&TfLiteOpaqueNode>,
    init_data: Out<*const c_void>,
    size: Out<c_int>,
) -> TfLiteStatus {
    status(node, |it| {
        let bytes = it.custom_data.as_deref();
        put(init_data, bytes.map_or(ptr::null(), |bytes| bytes.as_ptr().cast()))?;
        put(size, bytes.map_or(0, |bytes| int(bytes.len())))
    })
}
