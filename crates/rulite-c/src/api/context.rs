//! Contexts: one subgraph, as operators and delegates see it

use std::ffi::{c_char, c_int, c_void};
use std::fs::File;
use std::ptr;

use crate::abi::*;
use crate::boundary::{IntArray, Kept, Mut, Out, Text, address, lend_list, put, required, status};
use crate::graph::{TfLiteOpaqueContext, TfLiteOpaqueNode, TfLiteOperator};

#[cfg(unix)]
fn descriptor(file: &File) -> Option<c_int> {
    Some(std::os::fd::AsRawFd::as_raw_fd(file))
}

#[cfg(not(unix))]
fn descriptor(_: &File) -> Option<c_int> {
    None
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetName(context: Option<&TfLiteOpaqueContext>) -> *const c_char {
    context.map_or(ptr::null(), |it| it.name.as_ptr())
}

/// It counts nodes that delegates have replaced, and those that replaced them.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetNumNodes(context: Option<&TfLiteOpaqueContext>) -> usize {
    context.map_or(0, TfLiteOpaqueContext::node_count)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetNumTensors(context: Option<&TfLiteOpaqueContext>) -> usize {
    context.map_or(0, TfLiteOpaqueContext::tensor_count)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetOpaqueTensor(
    context: Option<&TfLiteOpaqueContext>,
    index: c_int,
) -> Mut<'_, TfLiteOpaqueTensor> {
    context?.tensor(index).ok().map(|tensor| &**tensor)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetInputs(
    context: Option<&TfLiteOpaqueContext>,
    inputs: Out<*const c_int>,
    num_inputs: Out<c_int>,
) -> TfLiteStatus {
    status(context, |it| lend_list(&it.inputs, inputs, num_inputs))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetOutputs(
    context: Option<&TfLiteOpaqueContext>,
    outputs: Out<*const c_int>,
    num_outputs: Out<c_int>,
) -> TfLiteStatus {
    status(context, |it| lend_list(&it.outputs, outputs, num_outputs))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetVariables(
    context: Option<&TfLiteOpaqueContext>,
    variables: Out<*const c_int>,
    num_variables: Out<c_int>,
) -> TfLiteStatus {
    status(context, |it| lend_list(&it.variables, variables, num_variables))
}

/// Takes over `new_size`, even if it fails.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextResizeTensor(
    context: Mut<TfLiteOpaqueContext>,
    tensor: Mut<TfLiteOpaqueTensor>,
    new_size: Option<IntArray>,
) -> TfLiteStatus {
    status(context, |_| required(tensor)?.resize(required(new_size)?))
}

/// The nodes in order. The array stays the context's, and lasts until the next call or the end of `Prepare`.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetExecutionPlan(
    context: Mut<TfLiteOpaqueContext>,
    execution_plan: Out<*mut TfLiteIntArray>,
) -> TfLiteStatus {
    status(context, |it| put(execution_plan, it.show_order()))
}

/// Both stay the context's.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetNodeAndRegistration(
    context: Mut<TfLiteOpaqueContext>,
    node_index: c_int,
    node: Out<*mut TfLiteOpaqueNode>,
    registration: Out<*mut TfLiteOperator>,
) -> TfLiteStatus {
    status(context, |it| {
        let found = it.node(node_index)?;
        put(node, address(found))?;
        put(registration, address(&found.operator))
    })
}

/// Groups the nodes into as few subsets as it can, and has `registration`, which it takes over, run each. `init` is
/// called at once, with a `TfLiteOpaqueDelegateParams`. Only a delegate's `Prepare` may call this.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(
    context: Mut<TfLiteOpaqueContext>,
    registration: Option<Box<TfLiteOperator>>,
    nodes_to_replace: *const TfLiteIntArray,
    delegate: Option<Kept<TfLiteOpaqueDelegate>>,
) -> TfLiteStatus {
    status(context, |it| {
        // SAFETY: by the caller's contract it is null or a whole array. It is copied, since an `init` may free it.
        let claimed = required(unsafe { IntArray::borrow(nodes_to_replace) })?.to_vec();
        it.replace(&claimed, required(registration)?, required(delegate)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextAcquireSubgraphContext(
    context: Mut<TfLiteOpaqueContext>,
    subgraph_index: c_int,
    acquired: Out<*mut TfLiteOpaqueContext>,
) -> TfLiteStatus {
    status(context, |it| put(acquired, it.with_sibling(subgraph_index, address)?))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextReleaseSubgraphContext(
    context: Mut<TfLiteOpaqueContext>,
    subgraph_index: c_int,
) -> TfLiteStatus {
    status(context, |it| it.with_sibling(subgraph_index, |_| ()))
}

/// Keeps a subgraph from being offered to delegates.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable(
    context: Mut<TfLiteOpaqueContext>,
    subgraph_index: c_int,
) -> TfLiteStatus {
    status(context, |it| match subgraph_index {
        0 => Err("the main subgraph cannot be skipped".into()),
        _ => it.with_sibling(subgraph_index, |subgraph| subgraph.is_skipped.set(true)),
    })
}

/// Null unless a classic kernel or delegate has set one.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetExternalContext(
    context: Mut<TfLiteOpaqueContext>,
    external_context: Out<*mut c_void>,
    r#type: TfLiteExternalContextType,
) -> TfLiteStatus {
    status(context, |it| put(external_context, it.external(r#type).map_or(ptr::null_mut(), |it| it.get().cast())))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetSizeOfType(
    context: Mut<TfLiteOpaqueContext>,
    r#type: TfLiteType,
    bytes: Out<usize>,
) -> TfLiteStatus {
    status(context, |_| {
        let dtype = r#type.dtype()?;
        let bits = dtype.bits().filter(|_| r#type != kTfLiteResource);
        put(bytes, bits.ok_or_else(|| format!("{dtype} elements have no fixed size"))?.div_ceil(8))
    })
}

/// Fails, without a report, if the model has no such entry.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetMetadata(
    context: Mut<TfLiteOpaqueContext>,
    name: Text,
    ptr: Out<*const c_char>,
    bytes: Out<usize>,
) -> TfLiteStatus {
    status(context, |it| it.show_metadata(&name, ptr, bytes))
}

/// Where a custom operator's options are in the model's file, or -1 twice if it has none.
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextGetNodeInitDataMmapInfo(
    context: Option<&TfLiteOpaqueContext>,
    node: Option<&TfLiteOpaqueNode>,
    fd: Out<c_int>,
    offset_in_file: Out<i64>,
    size: Out<i64>,
) -> TfLiteStatus {
    status(context, |it| {
        put(fd, it.model.file.as_deref().and_then(descriptor).ok_or("the model is not mapped from a file")?)?;
        // The options are a copy, but any place in the file with the same bytes will do.
        let file = it.model.inner.bytes()?;
        let find = |data: &[u8]| Some((file.windows(data.len()).position(|at| at == data)?, data.len()));
        let place = required(node)?.custom_data.as_deref().and_then(find);
        put(offset_in_file, place.map_or(-1, |(offset, _)| offset as i64))?;
        put(size, place.map_or(-1, |(_, len)| len as i64))
    })
}
