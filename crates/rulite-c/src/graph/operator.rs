//! An operator's identity and callbacks.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use rulite::operator::Node;
use rulite::{Builtin, OpCode};

use super::{TfLiteOpaqueContext, TfLiteOpaqueNode};
use crate::abi::{TfLiteBuiltinOperator, TfLiteStatus};
use crate::api::TfLiteAsyncKernel;
use crate::boundary::{Kept, Mut, Reports, c_string};

pub(crate) type Init =
    extern "C" fn(context: Mut<TfLiteOpaqueContext>, buffer: *const c_char, length: usize) -> *mut c_void;
pub(crate) type InitWithData = extern "C" fn(
    user_data: *mut c_void,
    context: Mut<TfLiteOpaqueContext>,
    buffer: *const c_char,
    length: usize,
) -> *mut c_void;
pub(crate) type Free = extern "C" fn(context: Mut<TfLiteOpaqueContext>, data: *mut c_void);
pub(crate) type FreeWithData =
    extern "C" fn(user_data: *mut c_void, context: Mut<TfLiteOpaqueContext>, data: *mut c_void);
pub(crate) type OnNode<R> = extern "C" fn(context: Mut<TfLiteOpaqueContext>, node: Mut<TfLiteOpaqueNode>) -> R;
pub(crate) type OnNodeWithData<R> =
    extern "C" fn(user_data: *mut c_void, context: Mut<TfLiteOpaqueContext>, node: Mut<TfLiteOpaqueNode>) -> R;

#[derive(Clone)]
pub(crate) struct TfLiteOperator {
    pub(crate) code: Cell<TfLiteBuiltinOperator>,
    pub(crate) name: Option<CString>,
    pub(crate) version: c_int,
    pub(crate) user_data: *mut c_void,
    pub(crate) init: Callback<Init, InitWithData>,
    pub(crate) free: Callback<Free, FreeWithData>,
    pub(crate) prepare: NodeCallback<TfLiteStatus>,
    pub(crate) invoke: NodeCallback<TfLiteStatus>,
    pub(crate) async_kernel: NodeCallback<Option<Kept<TfLiteAsyncKernel>>>,
}

impl Reports for TfLiteOperator {}

/// A callback in its two forms, of which the one with the user's data wins.
#[derive(Clone)]
pub(crate) struct Callback<Plain: Copy, WithData: Copy> {
    pub(crate) plain: Cell<Option<Plain>>,
    pub(crate) with_data: Cell<Option<WithData>>,
}

type NodeCallback<R> = Callback<OnNode<R>, OnNodeWithData<R>>;

impl<Plain: Copy, WithData: Copy> Callback<Plain, WithData> {
    fn unset() -> Self {
        Self { plain: Cell::new(None), with_data: Cell::new(None) }
    }

    fn is_set(&self) -> bool {
        self.plain.get().is_some() || self.with_data.get().is_some()
    }

    /// `None` if neither is set.
    pub(super) fn call<R>(&self, plain: impl FnOnce(Plain) -> R, with_data: impl FnOnce(WithData) -> R) -> Option<R> {
        self.with_data.get().map(with_data).or_else(|| self.plain.get().map(plain))
    }
}

impl<R> NodeCallback<R> {
    pub(super) fn call_on(&self, context: &TfLiteOpaqueContext, node: &TfLiteOpaqueNode) -> Option<R> {
        let (user_data, context, node) = (node.operator.user_data, Some(context), Some(node));
        self.call(|plain| plain(context, node), |with_data| with_data(user_data, context, node))
    }
}

impl From<Builtin> for TfLiteBuiltinOperator {
    fn from(builtin: Builtin) -> Self {
        Self(builtin.code())
    }
}

impl TfLiteOperator {
    pub(crate) fn new(
        code: TfLiteBuiltinOperator,
        name: Option<CString>,
        version: c_int,
        user_data: *mut c_void,
    ) -> Self {
        Self {
            code: Cell::new(code),
            name,
            version,
            user_data,
            init: Callback::unset(),
            free: Callback::unset(),
            prepare: Callback::unset(),
            invoke: Callback::unset(),
            async_kernel: Callback::unset(),
        }
    }

    /// The identity of a node's operator, without callbacks.
    pub(crate) fn of(node: &Node) -> Self {
        let (code, name) = match &node.op {
            OpCode::Builtin(builtin) => (*builtin, None),
            OpCode::Custom(name) => (Builtin::Custom, Some(c_string(name))),
            _ => (Builtin::Delegate, None),
        };
        Self::new(code.into(), name, node.version.cast_signed(), ptr::null_mut())
    }

    /// Whether this has the name of `other` or, if neither has one, its code.
    pub(crate) fn is_named_like(&self, other: &Self) -> bool {
        self.name == other.name && (self.name.is_some() || self.code == other.code)
    }

    pub(crate) fn has_callbacks(&self) -> bool {
        let Self { init, free, prepare, invoke, async_kernel, .. } = self;
        init.is_set() || free.is_set() || prepare.is_set() || invoke.is_set() || async_kernel.is_set()
    }
}
