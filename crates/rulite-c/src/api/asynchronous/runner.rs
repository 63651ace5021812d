//! Asynchronous signature runners

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use super::attributes::TfLiteAttributeMap;
use super::interop::TfLiteBackendBuffer;
use super::kernel::{ListTypes, TfLiteAsyncKernel};
use super::task::TfLiteExecutionTask;
use crate::abi::*;
use crate::api::signature_runner::{TfLiteSignatureRunner, name_at};
use crate::boundary::{KeptConst, Mut, Out, Reporter, Reports, Result, Text, attempt, required, status};
use crate::graph::{TfLiteOpaqueContext, TfLiteOpaqueNode};
use crate::session::TfLiteInterpreter;

struct TfLiteAsyncSignatureRunner {
    plain: TfLiteSignatureRunner,
    /// The plan's only node, if it has just one.
    node: Option<c_int>,
}

impl Reports for TfLiteAsyncSignatureRunner {
    fn reporter(&self) -> Reporter {
        self.plain.reporter()
    }
}

/// A callback of the kernel, and what it is called with.
struct Call<'a, F> {
    callback: F,
    kernel: &'a TfLiteAsyncKernel,
    context: Mut<'a, TfLiteOpaqueContext>,
    node: Mut<'a, TfLiteOpaqueNode>,
}

impl TfLiteAsyncSignatureRunner {
    fn new(plain: TfLiteSignatureRunner) -> Result<Self> {
        let context = plain.context();
        let node = <[c_int; 1]>::try_from(context.order()).ok().map(|[node]| node);
        if let Some(node) = node {
            context.node(node)?.open_async_kernel(context);
        }
        Ok(Self { plain, node })
    }

    fn call<F: Copy>(&self, pick: fn(&TfLiteAsyncKernel) -> &Cell<Option<F>>) -> Result<Call<'_, F>> {
        let context = self.plain.context();
        let node = context.node(self.node.ok_or("to run asynchronously, one delegate must take all the nodes")?)?;
        // SAFETY: C had it from `TfLiteAsyncKernelCreate`, and the node forgets it when it is freed, which no call on a
        // runner does.
        let kernel = unsafe { node.async_kernel().cast::<TfLiteAsyncKernel>().as_ref() };
        let kernel = kernel.ok_or("the backend has no asynchronous kernel")?;
        let callback = pick(kernel).get().ok_or("the asynchronous kernel has no callback for this")?;
        Ok(Call { callback, kernel, context: Some(context), node: Some(node) })
    }

    fn new_handle(&self, out: Out<TfLiteBufferHandle>) -> Result<TfLiteBufferHandle> {
        Ok(*required(out)?.write(self.plain.context().next_buffer_handle()))
    }

    fn list_types(
        &self,
        pick: fn(&TfLiteAsyncKernel) -> &Cell<Option<ListTypes>>,
        io_type: TfLiteIoType,
        types: Out<*const *const c_char>,
        num_types: Out<usize>,
    ) -> Result {
        let (call, types, num_types) = (self.call(pick)?, required(types)?, required(num_types)?);
        (*types, *num_types) = (MaybeUninit::new(ptr::null()), MaybeUninit::new(0));
        (call.callback)(Some(call.kernel), io_type, Some(types), Some(num_types));
        Ok(())
    }

    fn tensor(&self, io_type: TfLiteIoType, name: &Text) -> Result<c_int> {
        self.plain.signature.tensor(io_type, name.get())
    }
}

/// It works if the signature is one node, a delegate's or an operator's, that has an asynchronous kernel. A null key
/// means the main subgraph.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterGetAsyncSignatureRunner(
    interpreter: Option<KeptConst<TfLiteInterpreter>>,
    signature_key: Text,
) -> Option<Box<TfLiteAsyncSignatureRunner>> {
    // SAFETY: by the caller's contract a runner is used only while its interpreter lives.
    unsafe { TfLiteSignatureRunner::open(interpreter, &signature_key, TfLiteAsyncSignatureRunner::new) }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerDelete(_runner: Option<Box<TfLiteAsyncSignatureRunner>>) {}

/// Numbers a buffer, and tells the backend.
#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerRegisterBuffer(
    runner: Mut<TfLiteAsyncSignatureRunner>,
    io_type: TfLiteIoType,
    buffer: Option<&TfLiteBackendBuffer>,
    attrs: Option<&TfLiteAttributeMap>,
    handle: Out<TfLiteBufferHandle>,
) -> TfLiteStatus {
    status(runner, |it| {
        required(buffer.and(attrs))?;
        let call = it.call(|kernel| &kernel.register_buffer)?;
        (call.callback)(Some(call.kernel), call.context, io_type, buffer, attrs, it.new_handle(handle)?).check()
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerRegisterBufferSlice(
    runner: Mut<TfLiteAsyncSignatureRunner>,
    buffer_pool: TfLiteBufferHandle,
    attrs: Option<&TfLiteAttributeMap>,
    handle: Out<TfLiteBufferHandle>,
) -> TfLiteStatus {
    status(runner, |it| {
        required(attrs)?;
        let call = it.call(|kernel| &kernel.register_buffer_slice)?;
        (call.callback)(Some(call.kernel), call.context, buffer_pool, attrs, it.new_handle(handle)?).check()
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerUnregisterBuffer(
    runner: Mut<TfLiteAsyncSignatureRunner>,
    handle: TfLiteBufferHandle,
) -> TfLiteStatus {
    status(runner, |it| {
        let call = it.call(|kernel| &kernel.unregister_buffer)?;
        (call.callback)(Some(call.kernel), call.context, handle).check()
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerGetSupportedBufferTypes(
    runner: Option<&TfLiteAsyncSignatureRunner>,
    io_type: TfLiteIoType,
    types: Out<*const *const c_char>,
    num_types: Out<usize>,
) -> TfLiteStatus {
    status(runner, |it| it.list_types(|kernel| &kernel.supported_buffer_types, io_type, types, num_types))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerGetSupportedSynchronizationTypes(
    runner: Option<&TfLiteAsyncSignatureRunner>,
    io_type: TfLiteIoType,
    types: Out<*const *const c_char>,
    num_types: Out<usize>,
) -> TfLiteStatus {
    status(runner, |it| it.list_types(|kernel| &kernel.supported_synchronizations, io_type, types, num_types))
}

/// Whether the backend can meet the wanted attributes. `conflict` may be null.
#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerReconcileRestrictions(
    runner: Option<&TfLiteAsyncSignatureRunner>,
    io_type: TfLiteIoType,
    name: Text,
    wanted: Option<&TfLiteAttributeMap>,
    merged: Mut<TfLiteAttributeMap>,
    conflict: Mut<TfLiteAttributeMap>,
) -> bool {
    attempt(runner, |it| it.tensor(io_type, &name)).is_some_and(|tensor| {
        TfLiteAsyncSignatureRunnerReconcileRestrictionsByIndex(runner, tensor, wanted, merged, conflict)
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerReconcileRestrictionsByIndex(
    runner: Option<&TfLiteAsyncSignatureRunner>,
    tensor_index: c_int,
    wanted: Option<&TfLiteAttributeMap>,
    merged: Mut<TfLiteAttributeMap>,
    conflict: Mut<TfLiteAttributeMap>,
) -> bool {
    let reconciled = attempt(runner, |it| {
        required(wanted.and(merged))?;
        it.plain.context().tensor(tensor_index)?;
        let call = it.call(|kernel| &kernel.reconcile_restrictions)?;
        Ok((call.callback)(Some(call.kernel), call.context, call.node, tensor_index, wanted, merged, conflict))
    });
    reconciled == Some(true)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerSetAttributes(
    runner: Mut<TfLiteAsyncSignatureRunner>,
    io_type: TfLiteIoType,
    name: Text,
    attrs: Option<&TfLiteAttributeMap>,
) -> TfLiteStatus {
    status(runner, |it| {
        TfLiteAsyncSignatureRunnerSetAttributesByIndex(runner, it.tensor(io_type, &name)?, attrs).check()
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerSetAttributesByIndex(
    runner: Mut<TfLiteAsyncSignatureRunner>,
    tensor_index: c_int,
    attrs: Option<&TfLiteAttributeMap>,
) -> TfLiteStatus {
    status(runner, |it| {
        required(attrs)?;
        it.plain.context().tensor(tensor_index)?;
        let call = it.call(|kernel| &kernel.set_attributes)?;
        (call.callback)(Some(call.kernel), call.context, call.node, tensor_index, attrs).check()
    })
}

/// Call it after setting attributes, and before the first run.
#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerPrepareBackends(runner: Mut<TfLiteAsyncSignatureRunner>) -> TfLiteStatus {
    status(runner, |it| {
        let call = it.call(|kernel| &kernel.prepare)?;
        (call.callback)(Some(call.kernel), call.context, call.node).check()
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerCreateTask(
    runner: Mut<TfLiteAsyncSignatureRunner>,
) -> Option<Box<TfLiteExecutionTask>> {
    runner.map(|it| Box::new(TfLiteExecutionTask::new(Arc::clone(&it.plain.signature))))
}

/// Starts a run, and returns at once.
#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerInvokeAsync(
    runner: Mut<TfLiteAsyncSignatureRunner>,
    task: Mut<TfLiteExecutionTask>,
) -> TfLiteStatus {
    status(runner, |it| {
        let (call, task) = (it.call(|kernel| &kernel.eval)?, required(task)?);
        if std::mem::replace(&mut task.state().is_scheduled, true) {
            return Err("the task is running already; wait for it first".into());
        }
        let status = (call.callback)(Some(call.kernel), call.context, call.node, Some(task));
        task.state().status = status;
        status.check()
    })
}

/// Blocks until the run has ended, and returns its status. Any number of threads may wait.
#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerWait(
    runner: Mut<TfLiteAsyncSignatureRunner>,
    task: Mut<TfLiteExecutionTask>,
) -> TfLiteStatus {
    status(runner, |it| {
        let (call, task) = (it.call(|kernel| &kernel.wait)?, required(task)?);
        if task.state().is_scheduled {
            let status = (call.callback)(Some(call.kernel), call.context, Some(task));
            let mut state = task.state();
            (state.status, state.is_scheduled) = (status, false);
        }
        task.state().status.check()
    })
}

/// Lets the backend end the task, and deletes it.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteAsyncSignatureRunnerFinish(
    runner: Mut<TfLiteAsyncSignatureRunner>,
    task: *mut TfLiteExecutionTask,
) -> TfLiteStatus {
    // SAFETY: by the caller's contract it is null or a live task. It is not yet ours: the backend may be using it.
    let shared = unsafe { task.as_ref() };
    let status = status(runner, |it| {
        let call = it.call(|kernel| &kernel.finish)?;
        (call.callback)(Some(call.kernel), call.context, Some(required(shared)?)).check()
    });
    // SAFETY: it came from `CreateTask`, the backend has finished with it, and the caller may not use it again.
    drop(shared.map(|_| unsafe { Box::from_raw(task) }));
    status
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerGetInputCount(runner: Option<&TfLiteAsyncSignatureRunner>) -> usize {
    runner.map_or(0, |it| it.plain.signature.inputs.len())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerGetInputName(
    runner: Option<&TfLiteAsyncSignatureRunner>,
    input_index: i32,
) -> *const c_char {
    name_at(runner.map(|it| &it.plain.signature.inputs), input_index)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerGetInputTensor<'a>(
    runner: Mut<'a, TfLiteAsyncSignatureRunner>,
    input_name: Text,
) -> Option<&'a TfLiteOpaqueTensor> {
    attempt(runner, |it| it.plain.tensor(kTfLiteIoTypeInput, &input_name))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerInputTensorIndices(
    runner: Option<&TfLiteAsyncSignatureRunner>,
) -> *const c_int {
    runner.map_or(ptr::null(), |it| it.plain.context().inputs.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerGetOutputCount(runner: Option<&TfLiteAsyncSignatureRunner>) -> usize {
    runner.map_or(0, |it| it.plain.signature.outputs.len())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerGetOutputName(
    runner: Option<&TfLiteAsyncSignatureRunner>,
    output_index: i32,
) -> *const c_char {
    name_at(runner.map(|it| &it.plain.signature.outputs), output_index)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerGetOutputTensor<'a>(
    runner: Option<&'a TfLiteAsyncSignatureRunner>,
    output_name: Text,
) -> Option<&'a TfLiteOpaqueTensor> {
    attempt(runner, |it| it.plain.tensor(kTfLiteIoTypeOutput, &output_name))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerOutputTensorIndices(
    runner: Option<&TfLiteAsyncSignatureRunner>,
) -> *const c_int {
    runner.map_or(ptr::null(), |it| it.plain.context().outputs.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteAsyncSignatureRunnerGetTensor(
    runner: Option<&TfLiteAsyncSignatureRunner>,
    index: c_int,
) -> Option<&TfLiteOpaqueTensor> {
    runner?.plain.context().tensor(index).ok().map(|tensor| &**tensor)
}
