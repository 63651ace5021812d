//! A node, and the calls to its kernel if that is in C.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use rulite::operator::{Node, Options};

use super::{TfLiteOpaqueContext, TfLiteOperator};
use crate::abi::*;
use crate::api::TfLiteAsyncKernel;
use crate::boundary::{Kept, Reports, Result, int};

pub(crate) struct TfLiteOpaqueNode {
    /// Tensors, by index.
    pub(crate) inputs: Vec<c_int>,
    pub(crate) outputs: Vec<c_int>,
    pub(crate) temporaries: RefCell<Vec<c_int>>,
    pub(crate) builtin_data: BuiltinData,
    pub(crate) custom_data: Option<Arc<[u8]>>,
    pub(crate) operator: TfLiteOperator,
    /// The delegate whose subset this stands for.
    pub(crate) delegate: Option<Kept<TfLiteDelegate>>,
    /// What `init` returned.
    pub(crate) user_data: Cell<*mut c_void>,
    /// Whether it has a kernel in C, which is initialized and not yet freed.
    is_live: Cell<bool>,
    async_kernel: Cell<Option<Kept<TfLiteAsyncKernel>>>,
}

impl Reports for TfLiteOpaqueNode {}

impl TfLiteOpaqueNode {
    /// What `init` returns to say that it failed.
    pub(crate) const INIT_FAILED: *mut c_void = ptr::without_provenance_mut(usize::MAX);

    pub(super) fn new(node: &Node, operator: TfLiteOperator) -> Result<Self> {
        let builtin_data = node.builtin().map(|op| BuiltinData::of(op, &node.options)).transpose()?;
        Ok(Self {
            inputs: node.inputs.iter().map(|input| input.map_or(kTfLiteOptionalTensor, int)).collect(),
            outputs: node.outputs.iter().copied().map(int).collect(),
            temporaries: RefCell::default(),
            builtin_data: builtin_data.unwrap_or_default(),
            custom_data: match &node.options {
                Options::Custom(bytes) if !bytes.is_empty() => Some(Arc::clone(bytes)),
                _ => None,
            },
            operator,
            delegate: None,
            user_data: Cell::default(),
            is_live: Cell::default(),
            async_kernel: Cell::default(),
        })
    }

    pub(super) fn is_live(&self) -> bool {
        self.is_live.get()
    }

    /// Starts the kernel, with a custom operator's bytes or else with the struct of options and no length.
    pub(super) fn init(&self, context: &TfLiteOpaqueContext) -> Result {
        let (buffer, length) = match &self.custom_data {
            Some(bytes) => (bytes.as_ptr().cast(), bytes.len()),
            None => (self.builtin_data.address().cast_const().cast(), 0),
        };
        let (TfLiteOperator { init, user_data, .. }, context) = (&self.operator, Some(context));
        let state = init.call(|init| init(context, buffer, length), |init| init(*user_data, context, buffer, length));
        if state == Some(Self::INIT_FAILED) {
            return Err(format!("the `init` of {} failed", self.label()).into());
        }
        self.user_data.set(state.unwrap_or_default());
        self.is_live.set(true);
        Ok(())
    }

    pub(super) fn free(&self, context: &TfLiteOpaqueContext) {
        self.is_live.set(false);
        self.async_kernel.set(None);
        let (TfLiteOperator { free, user_data, .. }, state) = (&self.operator, self.user_data.take());
        if !state.is_null() {
            free.call(|free| free(Some(context), state), |free| free(*user_data, Some(context), state));
        }
    }

    /// Asks the operator for its asynchronous kernel, unless it has given one.
    pub(crate) fn open_async_kernel(&self, context: &TfLiteOpaqueContext) {
        if self.async_kernel.get().is_none() {
            self.async_kernel.set(self.operator.async_kernel.call_on(context, self).flatten());
        }
    }

    pub(crate) fn async_kernel(&self) -> Option<Kept<TfLiteAsyncKernel>> {
        self.async_kernel.get()
    }

    /// What errors call the kernel. No operator of rulite's has such a name.
    pub(super) fn label(&self) -> String {
        let code = rulite::Builtin::from_code(self.operator.code.get().0).map_or("an operator", |code| code.name());
        format!("{} in C", self.operator.name.as_ref().map_or(code.into(), |name| name.to_string_lossy()))
    }
}
