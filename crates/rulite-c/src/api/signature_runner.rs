//! Signature runners

use std::ffi::{CString, c_char, c_int};
use std::ptr;
use std::sync::Arc;

use crate::abi::*;
use crate::boundary::{Kept, KeptConst, Mut, Reporter, Reports, Result, Text, attempt, index, required, slice, status};
use crate::graph::TfLiteOpaqueContext;
use crate::session::{Signature, TfLiteInterpreter};

pub(super) struct TfLiteSignatureRunner {
    interpreter: Kept<TfLiteInterpreter>,
    pub(super) signature: Arc<Signature>,
}

impl Reports for TfLiteSignatureRunner {
    fn reporter(&self) -> Reporter {
        self.interpreter().reporter()
    }
}

impl TfLiteSignatureRunner {
    /// Hands `make` a runner, and reports it if either fails.
    ///
    /// # Safety
    /// The interpreter is alive now, and whenever the runner is used.
    pub(super) unsafe fn open<T>(
        interpreter: Option<Kept<TfLiteInterpreter>>,
        key: &Text,
        make: impl FnOnce(Self) -> Result<T>,
    ) -> Option<Box<T>> {
        // SAFETY: this function's contract has it alive.
        attempt(interpreter.map(|it| unsafe { it.get() }), |it| {
            let signature = Arc::clone(it.signature(key.get())?);
            make(Self { interpreter: required(interpreter)?, signature }).map(Box::new)
        })
    }

    pub(super) fn interpreter(&self) -> &TfLiteInterpreter {
        // SAFETY: `open`, the only constructor, demands that it be alive whenever the runner is used.
        unsafe { self.interpreter.get() }
    }

    pub(super) fn context(&self) -> &TfLiteOpaqueContext {
        self.interpreter().context(&self.signature)
    }

    pub(super) fn tensor(&self, end: TfLiteIoType, name: &Text) -> Result<&TfLiteTensor> {
        Ok(self.context().tensor(self.signature.tensor(end, name.get())?)?)
    }

    fn resize(&self, name: &Text, dims: &[c_int]) -> Result {
        let input = self.context().tensor(self.signature.tensor(kTfLiteIoTypeInput, name.get())?)?;
        let allowed = input.signature();
        if allowed.len() != dims.len()
            || allowed.iter().zip(dims).any(|(&allowed, &dim)| allowed != -1 && allowed != dim)
        {
            return Err(format!("the input cannot be {dims:?}: it is {allowed:?}, and only each -1 may change").into());
        }
        self.interpreter().resize(self.context(), input, dims)
    }
}

pub(super) fn name_at(ports: Option<&Vec<(CString, c_int)>>, position: i32) -> *const c_char {
    ports.and_then(|ports| ports.get(index(position))).map_or(ptr::null(), |(name, _)| name.as_ptr())
}

/// A null key means the main subgraph. The runner must not be used after its interpreter is deleted.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterGetSignatureRunner(
    interpreter: Option<KeptConst<TfLiteInterpreter>>,
    signature_key: Text,
) -> Option<Box<TfLiteSignatureRunner>> {
    // SAFETY: by the caller's contract a runner is used only while its interpreter lives.
    unsafe { TfLiteSignatureRunner::open(interpreter, &signature_key, Ok) }
}

/// Its tensors and names last as long as the interpreter.
#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerDelete(_runner: Option<Box<TfLiteSignatureRunner>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetInputCount(runner: Option<&TfLiteSignatureRunner>) -> usize {
    runner.map_or(0, |it| it.signature.inputs.len())
}

/// The names are sorted.
#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetInputName(
    runner: Option<&TfLiteSignatureRunner>,
    input_index: i32,
) -> *const c_char {
    name_at(runner.map(|it| &it.signature.inputs), input_index)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetInputTensor<'a>(
    runner: Mut<'a, TfLiteSignatureRunner>,
    input_name: Text,
) -> Mut<'a, TfLiteTensor> {
    attempt(runner, |it| it.tensor(kTfLiteIoTypeInput, &input_name))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetOutputCount(runner: Option<&TfLiteSignatureRunner>) -> usize {
    runner.map_or(0, |it| it.signature.outputs.len())
}

/// The names are sorted.
#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetOutputName(
    runner: Option<&TfLiteSignatureRunner>,
    output_index: i32,
) -> *const c_char {
    name_at(runner.map(|it| &it.signature.outputs), output_index)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetOutputTensor<'a>(
    runner: Option<&'a TfLiteSignatureRunner>,
    output_name: Text,
) -> Option<&'a TfLiteTensor> {
    attempt(runner, |it| it.tensor(kTfLiteIoTypeOutput, &output_name))
}

/// Only dimensions that the model leaves free may change.
#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteSignatureRunnerResizeInputTensor(
    runner: Mut<TfLiteSignatureRunner>,
    input_name: Text,
    input_dims: *const c_int,
    input_dims_size: i32,
) -> TfLiteStatus {
    status(runner, |it| {
        // SAFETY: by the caller's contract that many are there. They are copied, since they may be the tensor's own.
        let dims = unsafe { slice(input_dims, input_dims_size) }?.to_vec();
        it.resize(&input_name, &dims)
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerAllocateTensors(runner: Mut<TfLiteSignatureRunner>) -> TfLiteStatus {
    status(runner, |it| it.interpreter().allocate(&it.signature))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerInvoke(runner: Mut<TfLiteSignatureRunner>) -> TfLiteStatus {
    status(runner, |it| it.interpreter().invoke(&it.signature))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerCancel(runner: Mut<TfLiteSignatureRunner>) -> TfLiteStatus {
    status(runner, |it| it.interpreter().cancel())
}
