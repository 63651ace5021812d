//! LiteRT's life cycle of create, delegate, resize, allocate and invoke, over a [`rulite::Interpreter`].
//!
//! That interpreter, the *engine*, is always ready to run, whereas LiteRT's starts without memory and with shapes that
//! may be placeholders. So the engine is built by the first allocation, and again when a delegate changes the plan.

mod delegates;
mod engine;
mod links;
mod signature;
mod transfer;

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use rulite::{Canceller, CpuContext, Interpreter, InterpreterBuilder};

pub(crate) use self::signature::Signature;
use crate::abi::*;
use crate::api::TfLiteInterpreterOptions;
use crate::boundary::{Kept, Reporter, Reports, Result, lock, required};
use crate::graph::{Contexts, Host, TfLiteModel, TfLiteOpaqueContext};
use crate::tensor::Mirror;

pub(crate) struct TfLiteInterpreter {
    engine: RefCell<Option<Interpreter>>,
    /// What the engine is built from: without delegates, and with those that have been applied.
    undelegated: InterpreterBuilder,
    delegated: RefCell<Option<InterpreterBuilder>>,
    host: Arc<Host>,
    contexts: Contexts,
    /// The main subgraph's, and then the model's.
    signatures: Vec<Arc<Signature>>,
    /// For each subgraph that is allocated, the signature that it was allocated through.
    allocated: Vec<Cell<Option<usize>>>,
    /// In the order in which they were applied.
    delegates: RefCell<Vec<Kept<TfLiteDelegate>>>,
    /// Whether an input has been resized since they were.
    is_resized: Cell<bool>,
    /// In the order in which they were made.
    links: RefCell<Vec<links::Link>>,
    /// Its threads outlast the engines. Its packed weights are those of all the model's interpreters.
    cpu: CpuContext,
    threads: usize,
    /// `None` unless cancellation is enabled; then the engine's, if there is one.
    canceller: Option<Mutex<Option<Canceller>>>,
    falls_back: bool,
    pub(crate) allows_stale_outputs: Cell<bool>,
}

impl Reports for TfLiteInterpreter {
    fn reporter(&self) -> Reporter {
        self.main().reporter()
    }
}

impl TfLiteInterpreter {
    pub(crate) fn new(
        model: &TfLiteModel,
        options: &TfLiteInterpreterOptions,
        has_builtins: bool,
    ) -> Result<Box<Self>> {
        let host = Host::new(model, options.reporter, crate::variadic::REPORT_ERROR);
        let contexts = Contexts::clone(&host.contexts);
        for context in contexts.iter() {
            context.classic.recommended_num_threads.set(if options.threads > 0 { options.threads } else { -1 });
            context.resolve(|node| options.operators.find(node, has_builtins))?;
        }
        let interpreter = Box::new(Self {
            engine: RefCell::default(),
            signatures: Signature::all(&model.inner),
            allocated: contexts.iter().map(|_| Cell::default()).collect(),
            undelegated: host.builder().arithmetic(options.arithmetic).limits(options.limits),
            delegated: RefCell::default(),
            host,
            contexts,
            delegates: RefCell::default(),
            is_resized: Cell::default(),
            links: RefCell::default(),
            cpu: rulite::internal::own_context(&model.inner).map_err(rulite::Error::from)?,
            threads: options.threads.try_into().unwrap_or(1).max(1),
            canceller: options.is_cancellable.then(Mutex::default),
            falls_back: options.falls_back,
            allows_stale_outputs: Cell::default(),
        });
        options.delegates.iter().try_for_each(|&delegate| interpreter.apply_delegate(required(delegate)?))?;
        Ok(interpreter)
    }

    pub(crate) fn main(&self) -> &TfLiteOpaqueContext {
        &self.contexts[0]
    }

    pub(crate) fn context(&self, signature: &Signature) -> &TfLiteOpaqueContext {
        &self.contexts[signature.subgraph]
    }

    /// Gives an input new dimensions. Its subgraph must then be allocated again, unless nothing changed.
    pub(crate) fn resize(&self, context: &TfLiteOpaqueContext, input: &Mirror, dims: &[c_int]) -> Result {
        if input.dims().as_deref() != Some(dims) {
            if input.is_linked() {
                return Err("a linked input cannot be resized; give it its shape before linking".into());
            }
            input.disown();
            input.resize(dims.iter().copied().collect())?;
            self.allocated[context.index].set(None);
            self.is_resized.set(true);
        }
        Ok(())
    }

    /// Prepares for the inputs' shapes, and gives memory to the inputs, outputs and variables.
    pub(crate) fn allocate(&self, signature: &Signature) -> Result {
        let was_allocated = self.allocated[signature.subgraph].get().is_some();
        self.follow_resizes()?;
        self.prepare(signature)?;
        if was_allocated { Ok(()) } else { self.reset_variables(self.context(signature)) }
    }

    pub(crate) fn reset_variables(&self, context: &TfLiteOpaqueContext) -> Result {
        context.variables.iter().try_for_each(|&variable| match context.tensor(variable)? {
            variable if variable.is_custom() => Ok(()),
            variable => variable.reset(),
        })
    }

    pub(crate) fn invoke(&self, signature: &Signature) -> Result {
        if self.allocated[signature.subgraph].get().is_none() {
            return Err("Invoke called on model that is not ready. Its tensors are not allocated; allocate them before the first run, and \
                 after each resize".into());
        }
        self.run(signature)?;
        let context = self.context(signature);
        if self.allows_stale_outputs.get() && signature.index == 0 {
            return Ok(());
        }
        context.outputs.iter().try_for_each(|&output| context.refresh(context.tensor(output)?))
    }

    /// Any thread may call this, at any time.
    pub(crate) fn cancel(&self) -> Result {
        let canceller = self.canceller.as_ref().ok_or("call `TfLiteInterpreterOptionsEnableCancellation` first")?;
        lock(canceller).iter().for_each(Canceller::cancel);
        Ok(())
    }
}
