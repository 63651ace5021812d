//! Interpreters

use std::ffi::{c_char, c_int};
use std::ptr;

use super::TfLiteInterpreterOptions;
use crate::abi::*;
use crate::boundary::{Kept, Mut, Out, Reports, Result, attempt, index, int, put, required, slice, status};
use crate::graph::TfLiteModel;
use crate::session::TfLiteInterpreter;

fn create(
    model: Option<&TfLiteModel>,
    options: Option<&TfLiteInterpreterOptions>,
    has_builtins: bool,
) -> Option<Box<TfLiteInterpreter>> {
    let defaults = TfLiteInterpreterOptions::default();
    attempt(options.or(Some(&defaults)), |options| TfLiteInterpreter::new(required(model)?, options, has_builtins))
}

/// The tensor index at a position of a list.
pub(super) fn entry(kind: &str, tensors: &[c_int], position: i32) -> Result<c_int> {
    let missing = || format!("there is no {kind} {position}; the model has {}", tensors.len());
    Ok(*tensors.get(index(position)).ok_or_else(missing)?)
}

/// Null on failure, also of a delegate. The options may be null.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterCreate(
    model: Option<&TfLiteModel>,
    optional_options: Option<&TfLiteInterpreterOptions>,
) -> Option<Box<TfLiteInterpreter>> {
    create(model, optional_options, true)
}

/// The same, with no builtin operators but those that the options give.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterCreateWithSelectedOps(
    model: Option<&TfLiteModel>,
    options: Option<&TfLiteInterpreterOptions>,
) -> Option<Box<TfLiteInterpreter>> {
    create(model, options, false)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterDelete(interpreter: Option<Box<TfLiteInterpreter>>) {
    let reporter = interpreter.as_deref().map(Reports::reporter).unwrap_or_default();
    let delete = || {
        drop(interpreter);
        Ok(())
    };
    reporter.guard(delete).ok();
}

/// The interpreter must then be allocated again.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterResizeInputTensor(
    interpreter: Mut<TfLiteInterpreter>,
    input_index: i32,
    input_dims: *const c_int,
    input_dims_size: i32,
) -> TfLiteStatus {
    status(interpreter, |it| {
        // SAFETY: by the caller's contract that many are there. They are copied, since they may be the tensor's own.
        let dims = unsafe { slice(input_dims, input_dims_size) }?.to_vec();
        it.resize(it.main(), it.main().tensor(entry("input", &it.main().inputs, input_index)?)?, &dims)
    })
}

/// Gives memory to the inputs, the variables and the outputs of static shape. It stays put until the next resize.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterAllocateTensors(interpreter: Mut<TfLiteInterpreter>) -> TfLiteStatus {
    status(interpreter, |it| it.allocate(it.main_signature()))
}

/// Runs the model. Inputs keep their values.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterInvoke(interpreter: Mut<TfLiteInterpreter>) -> TfLiteStatus {
    status(interpreter, TfLiteInterpreter::invoke_or_fall_back)
}

/// Makes the run in progress end with `kTfLiteCancelled`. Any thread may call it.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterCancel(interpreter: Option<&TfLiteInterpreter>) -> TfLiteStatus {
    status(interpreter, TfLiteInterpreter::cancel)
}

/// Any tensor of the main subgraph. Only inputs, outputs, variables and constants have data.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetTensor(
    interpreter: Option<&TfLiteInterpreter>,
    index: c_int,
) -> Mut<'_, TfLiteTensor> {
    interpreter?.main().tensor(index).ok().map(|tensor| &**tensor)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetInputTensorCount(interpreter: Option<&TfLiteInterpreter>) -> i32 {
    interpreter.map_or(0, |it| int(it.main().inputs.len()))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetInputTensor(
    interpreter: Option<&TfLiteInterpreter>,
    input_index: i32,
) -> Mut<'_, TfLiteTensor> {
    attempt(interpreter, |it| Ok(&**it.main().tensor(entry("input", &it.main().inputs, input_index)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetInputTensorIndex(interpreter: Option<&TfLiteInterpreter>, input_index: i32) -> i32 {
    attempt(interpreter, |it| entry("input", &it.main().inputs, input_index)).unwrap_or(-1)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterInputTensorIndices(interpreter: Option<&TfLiteInterpreter>) -> *const c_int {
    interpreter.map_or(ptr::null(), |it| it.main().inputs.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetOutputTensorCount(interpreter: Option<&TfLiteInterpreter>) -> i32 {
    interpreter.map_or(0, |it| int(it.main().outputs.len()))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetOutputTensor(
    interpreter: Option<&TfLiteInterpreter>,
    output_index: i32,
) -> Option<&TfLiteTensor> {
    attempt(interpreter, |it| Ok(&**it.main().tensor(entry("output", &it.main().outputs, output_index)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetOutputTensorIndex(interpreter: Option<&TfLiteInterpreter>, output_index: i32) -> i32 {
    attempt(interpreter, |it| entry("output", &it.main().outputs, output_index)).unwrap_or(-1)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOutputTensorIndices(interpreter: Option<&TfLiteInterpreter>) -> *const c_int {
    interpreter.map_or(ptr::null(), |it| it.main().outputs.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetVariableTensorCount(interpreter: Option<&TfLiteInterpreter>) -> i32 {
    interpreter.map_or(0, |it| int(it.main().variables.len()))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetVariableTensor(
    interpreter: Option<&TfLiteInterpreter>,
    variable_index: i32,
) -> Mut<'_, TfLiteTensor> {
    attempt(interpreter, |it| Ok(&**it.main().tensor(entry("variable", &it.main().variables, variable_index)?)?))
}

/// Zeroes the main subgraph's variable tensors. Resource variables keep their values.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterResetVariableTensors(interpreter: Mut<TfLiteInterpreter>) -> TfLiteStatus {
    status(interpreter, |it| it.reset_variables(it.main()))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureCount(interpreter: Option<&TfLiteInterpreter>) -> i32 {
    interpreter.map_or(0, |it| int(it.signatures().len()))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureKey(
    interpreter: Option<&TfLiteInterpreter>,
    signature_index: i32,
) -> *const c_char {
    interpreter.and_then(|it| it.signatures().get(index(signature_index))).map_or(ptr::null(), |it| it.key.as_ptr())
}

/// Has runs read or write a tensor in the caller's memory. Allocate tensors afterwards.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterSetCustomAllocationForTensor(
    interpreter: Mut<TfLiteInterpreter>,
    tensor_index: c_int,
    allocation: Option<&TfLiteCustomAllocation>,
    flags: i64,
) -> TfLiteStatus {
    status(interpreter, |it| {
        let main = it.main();
        let checks_alignment = flags & i64::from(kTfLiteCustomAllocationFlagsSkipAlignCheck.0) == 0;
        let (tensor, allocation) = (main.tensor(tensor_index)?, *required(allocation)?);
        // SAFETY: by the caller's contract the memory has that size, and lasts while the tensor lies in it.
        unsafe { tensor.set_custom_allocation(allocation, checks_alignment) }?;
        it.keep(tensor_index)
    })
}

/// After `kTfLiteDelegateError` the interpreter has no delegates, and after `kTfLiteApplicationError` it is as it was.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterModifyGraphWithDelegate(
    interpreter: Option<&TfLiteInterpreter>,
    delegate: Option<Kept<TfLiteDelegate>>,
) -> TfLiteStatus {
    status(interpreter, |it| {
        it.apply_delegate(required(delegate).map_err(|null| null.with_status(kTfLiteDelegateError))?)
    })
}

/// The delegate frees the handle when it is replaced, or when the interpreter is deleted.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterSetBufferHandle(
    interpreter: Mut<TfLiteInterpreter>,
    tensor: Mut<TfLiteTensor>,
    buffer_handle: TfLiteBufferHandle,
    delegate: Option<Kept<TfLiteOpaqueDelegate>>,
) -> TfLiteStatus {
    status(interpreter, |it| it.main().set_buffer_handle(required(tensor)?, buffer_handle, required(delegate)?))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetBufferHandle(
    interpreter: Mut<TfLiteInterpreter>,
    tensor_index: c_int,
    buffer_handle: Out<TfLiteBufferHandle>,
    delegate: Out<Option<Kept<TfLiteOpaqueDelegate>>>,
) -> TfLiteStatus {
    status(interpreter, |it| {
        let tensor = it.main().tensor(tensor_index)?;
        put(buffer_handle, tensor.buffer_handle.get())?;
        put(delegate, tensor.delegate.get())
    })
}

/// Lets `TfLiteInterpreterInvoke` leave stale outputs in their delegates' buffers.
#[unsafe(no_mangle)]
extern "C" fn TfLiteSetAllowBufferHandleOutput(
    interpreter: Option<&TfLiteInterpreter>,
    allow_buffer_handle_output: bool,
) {
    interpreter.inspect(|it| it.allows_stale_outputs.set(allow_buffer_handle_output));
}

/// Copies a stale tensor from its delegate's buffer.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterEnsureTensorDataIsReadable(
    interpreter: Mut<TfLiteInterpreter>,
    tensor_index: c_int,
) -> TfLiteStatus {
    status(interpreter, |it| it.main().refresh(it.main().tensor(tensor_index)?))
}
