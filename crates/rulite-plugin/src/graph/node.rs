//! A node, and the calls to its kernel if that is in C.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::{c_int, c_void};
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;

use rulite::internal::Subgraph;
use rulite::operator::{Node, Options};

use super::{TfLiteOpaqueContext, TfLiteOperator};
use crate::abi::*;
use crate::boundary::{IntArray, Reports, Result, int};

#[repr(C)]
pub struct TfLiteOpaqueNode {
    /// It comes first, so that the two can be cast to each other.
    classic: TfLiteNode,
    /// What the classic node's pointers lead to.
    options: BuiltinData,
    pub custom_data: Option<Arc<[u8]>>,
    pub operator: TfLiteOperator,
    registration: OnceCell<Cell<TfLiteRegistration>>,
    /// Whether it has a kernel in C, which is initialized and not yet freed.
    is_live: Cell<bool>,
    /// If it stands for a subset, the dimensions that its inputs had for `init`.
    first_dims: RefCell<Vec<Vec<c_int>>>,
    async_kernel: Cell<*mut TfLiteAsyncKernel>,
}

impl Deref for TfLiteOpaqueNode {
    type Target = TfLiteNode;

    fn deref(&self) -> &TfLiteNode {
        &self.classic
    }
}

impl Reports for TfLiteOpaqueNode {}

impl TfLiteOpaqueNode {
    /// What `init` returns to say that it failed.
    pub const INIT_FAILED: *mut c_void = ptr::without_provenance_mut(usize::MAX);

    pub(super) fn new(subgraph: &Subgraph, node: &Node, operator: TfLiteOperator) -> Result<Self> {
        let options = node.builtin().map(|op| BuiltinData::of(op, &node.options)).transpose()?.unwrap_or_default();
        let inputs = node.inputs.iter().map(|input| input.map_or(kTfLiteOptionalTensor, int)).collect();
        let mut this = Self::of([inputs, node.outputs.iter().copied().map(int).collect()], options, operator);
        this.classic.intermediates = node.intermediates.iter().copied().map(int).collect();
        this.classic.might_have_side_effect = subgraph.has_side_effects(node);
        if let Options::Custom(bytes) = &node.options
            && !bytes.is_empty()
        {
            this.classic.custom_initial_data.set(this.custom_data.insert(Arc::clone(bytes)).as_ptr().cast());
            this.classic.custom_initial_data_size.set(int(bytes.len()));
        }
        Ok(this)
    }

    /// The node in the place of a subset.
    pub(super) fn stand_in(params: TfLiteDelegateParams, owner: &TfLiteDelegate, operator: TfLiteOperator) -> Self {
        let (delegate, tensors) = (params.delegate, [params.input_tensors.clone(), params.output_tensors.clone()]);
        let options = match (delegate, owner.builder()) {
            (Some(delegate), Some(builder)) => {
                let TfLiteDelegateParams { nodes_to_replace, input_tensors, output_tensors, .. } = params;
                let delegate_data = builder.data;
                BuiltinData::new(TfLiteOpaqueDelegateParams {
                    delegate,
                    delegate_data,
                    nodes_to_replace,
                    input_tensors,
                    output_tensors,
                })
            }
            _ => BuiltinData::new(params),
        };
        let mut this = Self::of(tensors, options, operator);
        this.classic.delegate = delegate;
        this
    }

    fn of([inputs, outputs]: [IntArray; 2], options: BuiltinData, operator: TfLiteOperator) -> Self {
        let classic = TfLiteNode {
            inputs,
            outputs,
            intermediates: IntArray::from_iter([]),
            temporaries: Cell::new(Some(IntArray::from_iter([]))),
            user_data: Cell::default(),
            builtin_data: Cell::new(options.address()),
            custom_initial_data: Cell::default(),
            custom_initial_data_size: Cell::default(),
            delegate: None,
            might_have_side_effect: false,
        };
        let (custom_data, registration, is_live, first_dims, async_kernel) = Default::default();
        Self { classic, options, custom_data, operator, registration, is_live, first_dims, async_kernel }
    }

    /// The operator's identity, for classic code.
    pub(super) fn registration(&self) -> *mut TfLiteRegistration {
        self.registration.get_or_init(|| Cell::new(self.operator.registration())).as_ptr()
    }

    pub(super) fn is_live(&self) -> bool {
        self.is_live.get()
    }

    /// Starts the kernel, with a custom operator's bytes or else with the struct of options and no length.
    pub(super) fn init(&self, context: &TfLiteOpaqueContext) -> Result {
        let (buffer, length) = match &self.custom_data {
            Some(bytes) => (bytes.as_ptr().cast(), bytes.len()),
            None => (self.options.address().cast_const().cast(), 0),
        };
        if self.operator.is_classic {
            context.expose()?;
        }
        if self.delegate.is_some() {
            self.first_dims.replace(self.input_dims(context));
        }
        let (TfLiteOperator { init, user_data, .. }, context) = (&self.operator, Some(context));
        let state = init.call(|init| init(context, buffer, length), |init| init(*user_data, context, buffer, length));
        if state == Some(Self::INIT_FAILED) {
            return Err(format!("the `init` of {} failed", self.label()).into());
        }
        self.user_data.set(state.unwrap_or_default());
        self.is_live.set(true);
        Ok(())
    }

    fn input_dims(&self, context: &TfLiteOpaqueContext) -> Vec<Vec<c_int>> {
        self.inputs.iter().filter_map(|&input| Some(context.tensor(input).ok()?.dims()?.to_vec())).collect()
    }

    /// Starts a delegate's kernel again, unless it is running for the shapes that its inputs have now.
    pub(super) fn follow_shapes(&self, context: &TfLiteOpaqueContext) -> Result {
        if self.is_live() && *self.first_dims.borrow() == self.input_dims(context) {
            return Ok(());
        }
        self.free(context);
        self.init(context)
    }

    pub(super) fn free(&self, context: &TfLiteOpaqueContext) {
        self.is_live.set(false);
        self.async_kernel.take();
        let (TfLiteOperator { free, user_data, .. }, state) = (&self.operator, self.user_data.take());
        if !state.is_null() {
            free.call(|free| free(Some(context), state), |free| free(*user_data, Some(context), state));
        }
    }

    /// Asks the operator for its asynchronous kernel, unless it has given one.
    pub fn open_async_kernel(&self, context: &TfLiteOpaqueContext) {
        if self.async_kernel.get().is_null() {
            self.async_kernel.set(self.operator.async_kernel.call_on(context, self).unwrap_or_default());
        }
    }

    pub fn async_kernel(&self) -> *mut TfLiteAsyncKernel {
        self.async_kernel.get()
    }

    /// What errors call the kernel. No operator of rulite's has such a name.
    pub(super) fn label(&self) -> String {
        let code = rulite::Builtin::from_code(self.operator.code.get().0).map_or("an operator", |code| code.name());
        format!("{} in C", self.operator.name.as_ref().map_or(code.into(), |name| name.to_string_lossy()))
    }
}
