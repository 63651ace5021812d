//! An operator's identity and callbacks.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::{mem, ptr};

use rulite::operator::Node;
use rulite::{Builtin, OpCode};

use super::{TfLiteOpaqueContext, TfLiteOpaqueNode};
use crate::abi::*;
use crate::boundary::{Mut, Reports, c_string};

pub type Init = extern "C" fn(context: Mut<TfLiteOpaqueContext>, buffer: *const c_char, length: usize) -> *mut c_void;
pub type InitWithData = extern "C" fn(
    user_data: *mut c_void,
    context: Mut<TfLiteOpaqueContext>,
    buffer: *const c_char,
    length: usize,
) -> *mut c_void;
pub type Free = extern "C" fn(context: Mut<TfLiteOpaqueContext>, data: *mut c_void);
pub type FreeWithData = extern "C" fn(user_data: *mut c_void, context: Mut<TfLiteOpaqueContext>, data: *mut c_void);
pub type OnNode<R> = extern "C" fn(context: Mut<TfLiteOpaqueContext>, node: Mut<TfLiteOpaqueNode>) -> R;
pub type OnNodeWithData<R> =
    extern "C" fn(user_data: *mut c_void, context: Mut<TfLiteOpaqueContext>, node: Mut<TfLiteOpaqueNode>) -> R;

#[derive(Clone)]
pub struct TfLiteOperator {
    pub code: Cell<TfLiteBuiltinOperator>,
    pub name: Option<CString>,
    pub version: c_int,
    pub user_data: *mut c_void,
    pub init: Callback<Init, InitWithData>,
    pub free: Callback<Free, FreeWithData>,
    pub prepare: NodeCallback<TfLiteStatus>,
    pub invoke: NodeCallback<TfLiteStatus>,
    pub async_kernel: NodeCallback<*mut TfLiteAsyncKernel>,
    /// Whether its callbacks may index the context's tensors.
    pub(super) is_classic: bool,
}

impl Reports for TfLiteOperator {}

/// A callback in its two forms, of which the one with the user's data wins.
#[derive(Clone)]
pub struct Callback<Plain: Copy, WithData: Copy> {
    pub plain: Cell<Option<Plain>>,
    pub with_data: Cell<Option<WithData>>,
}

pub type NodeCallback<R> = Callback<OnNode<R>, OnNodeWithData<R>>;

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
    pub fn new(code: TfLiteBuiltinOperator, name: Option<CString>, version: c_int, user_data: *mut c_void) -> Self {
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
            is_classic: false,
        }
    }

    /// A copy of a classic kernel.
    ///
    /// # Safety
    /// Its name and its `registration_external` are null or valid.
    pub unsafe fn classic(registration: &TfLiteRegistration) -> Self {
        let TfLiteRegistration { init, free, prepare, invoke, async_kernel, custom_name, version, .. } = *registration;
        // SAFETY: by this function's contract. The callbacks differ only in what their pointers point to, and an opaque
        // context or node starts with a classic one.
        unsafe {
            if let Some(external) =
                registration.registration_external.map(|it| it.get()).filter(|it| it.has_callbacks())
            {
                return external.clone();
            }
            let name = (!custom_name.is_null()).then(|| CStr::from_ptr(custom_name).to_owned());
            let this = Self::new(TfLiteBuiltinOperator(registration.builtin_code), name, version, ptr::null_mut());
            let on_node = |callback| mem::transmute::<ClassicOnNode<TfLiteStatus>, OnNode<TfLiteStatus>>(callback);
            this.init.plain.set(init.map(|init| mem::transmute::<ClassicInit, Init>(init)));
            this.free.plain.set(free.map(|free| mem::transmute::<ClassicFree, Free>(free)));
            this.prepare.plain.set(prepare.map(on_node));
            this.invoke.plain.set(invoke.map(on_node));
            this.async_kernel.plain.set(
                async_kernel.map(|it| {
                    mem::transmute::<ClassicOnNode<*mut TfLiteAsyncKernel>, OnNode<*mut TfLiteAsyncKernel>>(it)
                }),
            );
            Self { is_classic: true, ..this }
        }
    }

    /// Its identity. The name lasts as long as this does.
    pub(super) fn registration(&self) -> TfLiteRegistration {
        let custom_name = self.name.as_deref().map_or(ptr::null(), CStr::as_ptr);
        TfLiteRegistration { builtin_code: self.code.get().0, custom_name, version: self.version, ..Default::default() }
    }

    /// The identity of a node's operator, without callbacks.
    pub fn of(node: &Node) -> Self {
        let (code, name) = match &node.op {
            OpCode::Builtin(builtin) => (*builtin, None),
            OpCode::Custom(name) => (Builtin::Custom, Some(c_string(name))),
            _ => (Builtin::Delegate, None),
        };
        Self::new(code.into(), name, node.version.cast_signed(), ptr::null_mut())
    }

    /// Whether this has the name of `other` or, if neither has one, its code.
    pub fn is_named_like(&self, other: &Self) -> bool {
        self.name == other.name && (self.name.is_some() || self.code == other.code)
    }

    /// A classic kernel takes the identity of the operator that it was found for.
    pub fn named_like(self, other: Self) -> Self {
        if self.is_classic { Self { code: other.code, name: other.name, version: other.version, ..self } } else { self }
    }

    pub fn has_callbacks(&self) -> bool {
        let Self { init, free, prepare, invoke, async_kernel, .. } = self;
        init.is_set() || free.is_set() || prepare.is_set() || invoke.is_set() || async_kernel.is_set()
    }
}
