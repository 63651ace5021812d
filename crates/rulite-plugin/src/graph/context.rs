//! One subgraph of one interpreter.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char, c_int};
use std::ptr;
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicI32, Ordering};

use rulite::internal::Subgraph;
use rulite::operator::Node;

use super::offer::View;
use super::shelf::Shelf;
use super::{TfLiteModel, TfLiteOpaqueNode, TfLiteOperator};
use crate::abi::*;
use crate::boundary::{Out, Reporter, Reports, Result, Text, address, c_string, index, int, put, required};
use crate::tensor::{Mirror, Tensors};

/// One context for each of a model's subgraphs.
pub type Contexts = Rc<Vec<TfLiteOpaqueContext>>;

type Externals = [Cell<*mut TfLiteExternalContext>; kTfLiteMaxExternalContexts.0 as usize];

/// How many tensors kernels may add: these for each node, and as many for each of a few hundred more.
const SPARE_TENSORS: usize = 16;

#[repr(C)]
pub struct TfLiteOpaqueContext {
    /// It comes first, so that the two can be cast to each other.
    pub classic: TfLiteContext,
    /// Where the classic context's `impl_` points.
    reporter: Rc<Reporter>,
    /// Those of the whole interpreter.
    externals: Rc<Externals>,
    pub index: usize,
    pub name: CString,
    /// Tensors, by index.
    pub inputs: Vec<c_int>,
    pub outputs: Vec<c_int>,
    pub variables: Vec<c_int>,
    /// The outputs that are neither inputs, variables nor constants.
    pub results: Vec<c_int>,
    /// The intermediate tensors that have custom allocations.
    pub kept: RefCell<Vec<c_int>>,
    /// Whether some node runs this subgraph.
    pub is_called: bool,
    /// Whether a delegate has asked that it not be offered.
    pub is_skipped: Cell<bool>,
    /// What an XNNPACK delegate asked for.
    pub threads: Cell<Option<usize>>,
    /// The file's, and then those that kernels added.
    pub(super) tensors: Tensors,
    /// The file's, and then those that stand or once stood for subsets.
    pub(super) nodes: Shelf<TfLiteOpaqueNode>,
    pub(super) view: RefCell<View>,
    /// How many buffers have been registered for asynchronous runs.
    buffers: AtomicI32,
    siblings: Weak<Vec<Self>>,
    pub model: TfLiteModel,
}

impl Reports for TfLiteOpaqueContext {
    fn reporter(&self) -> Reporter {
        *self.reporter
    }
}

impl TfLiteOpaqueContext {
    pub(super) fn all(model: &TfLiteModel, reporter: Reporter, report_error: ReportError) -> Contexts {
        let subgraphs = &model.graph().subgraphs;
        let mut is_called = vec![false; subgraphs.len()];
        let callees = subgraphs.iter().flat_map(|subgraph| &subgraph.nodes).flat_map(Node::callees);
        callees.for_each(|callee| is_called[index(callee)] = true);
        let shared = (Rc::new(reporter), report_error, Rc::default());
        Rc::new_cyclic(|siblings| {
            let context = |(index, is_called)| Self::new(model, index, is_called, shared.clone(), siblings.clone());
            is_called.into_iter().enumerate().map(context).collect()
        })
    }

    fn new(
        model: &TfLiteModel,
        index: usize,
        is_called: bool,
        (reporter, report_error, externals): (Rc<Reporter>, ReportError, Rc<Externals>),
        siblings: Weak<Vec<Self>>,
    ) -> Self {
        let Subgraph { name, tensors, nodes, inputs, outputs, .. } = &model.graph().subgraphs[index];
        let mut is_computed = Vec::from_iter(tensors.iter().map(|it| it.constant.is_none() && !it.is_variable));
        inputs.iter().for_each(|&input| is_computed[input] = false);
        let array = Tensors::new(tensors.len(), SPARE_TENSORS * (nodes.len() + 256));
        Self {
            classic: TfLiteContext::new(array.start(), Rc::as_ptr(&reporter).cast_mut().cast(), report_error),
            reporter,
            externals,
            index,
            name: c_string(name),
            inputs: inputs.iter().copied().map(int).collect(),
            outputs: outputs.iter().copied().map(int).collect(),
            variables: (0..tensors.len()).filter(|&tensor| tensors[tensor].is_variable).map(int).collect(),
            kept: RefCell::default(),
            results: outputs.iter().copied().filter(|&output| is_computed[output]).map(int).collect(),
            is_called,
            is_skipped: Cell::default(),
            threads: Cell::default(),
            tensors: array,
            nodes: Shelf::new(nodes.len()),
            view: RefCell::default(),
            buffers: AtomicI32::new(0),
            siblings,
            model: model.clone(),
        }
    }

    /// The subgraph as the file has it.
    pub(super) fn definition(&self) -> &Subgraph {
        &self.model.graph().subgraphs[self.index]
    }

    /// Lends `work` the context of another subgraph.
    pub fn with_sibling<T>(&self, subgraph: c_int, work: impl FnOnce(&Self) -> T) -> Result<T> {
        let siblings = self.siblings.upgrade().unwrap_or_default();
        Ok(work(siblings.get(index(subgraph)).ok_or_else(|| format!("there is no subgraph {subgraph}"))?))
    }

    pub fn next_buffer_handle(&self) -> TfLiteBufferHandle {
        self.buffers.fetch_add(1, Ordering::Relaxed)
    }

    pub fn tensor_count(&self) -> usize {
        self.tensors.len()
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn tensor(&self, tensor: c_int) -> Result<&Mirror> {
        let Some(definition) = self.definition().tensors.get(index(tensor)) else {
            let missing = || format!("there is no tensor {tensor}; the subgraph has {}", self.tensor_count());
            return Ok(self.tensors.get(index(tensor)).ok_or_else(missing)?);
        };
        definition.try_view().map_err(rulite::Error::from)?;
        let stored = || self.model.stored_quantization(self.index, index(tensor));
        // SAFETY: this context owns both the mirror and the model, which it drops last.
        Ok(self.tensors.get_or_make(index(tensor), |blank| unsafe { blank.of(definition, stored) }))
    }

    /// Adds blank tensors, and returns the index of the first.
    pub fn add_tensors(&self, count: usize) -> Result<c_int> {
        let first = self.tensors.add(count)?;
        if self.classic.tensors_size.get() == first {
            self.classic.tensors_size.set(first + count);
        }
        Ok(int(first))
    }

    /// The context for classic code, which may index any tensor. That brings all the subgraph's weights into memory.
    pub fn expose(&self) -> Result<&TfLiteContext> {
        (self.classic.tensors_size.get()..self.tensor_count())
            .try_for_each(|tensor| self.tensor(int(tensor)).map(drop))?;
        self.classic.tensors_size.set(self.tensor_count());
        // SAFETY: it is the first field. C's pointer leads back to the whole.
        Ok(unsafe { &*ptr::with_exposed_provenance(address(self).expose_provenance()) })
    }

    /// Where a library's state is held.
    pub fn external(&self, kind: TfLiteExternalContextType) -> Option<&Cell<*mut TfLiteExternalContext>> {
        self.externals.get(index(kind.0))
    }

    /// Fails without a message if the model has no such entry.
    pub fn show_metadata(&self, name: &Text, start: Out<*const c_char>, len: Out<usize>) -> Result {
        let name = required(name.get())?.to_bytes();
        let Some((_, data)) = self.model.inner.metadata_entries().find(|(key, _)| key.as_bytes() == name) else {
            return kTfLiteError.check();
        };
        put(start, data.as_ptr().cast())?;
        put(len, data.len())
    }

    pub fn node(&self, node: c_int) -> Result<&TfLiteOpaqueNode> {
        if let Some(made) = self.nodes.get(index(node)) {
            return Ok(made);
        }
        let definition = self.definition().nodes.get(index(node)).ok_or_else(|| format!("there is no node {node}"))?;
        let made = TfLiteOpaqueNode::new(self.definition(), definition, TfLiteOperator::of(definition))?;
        Ok(self.nodes.get_or_make(index(node), || made))
    }

    /// Gives a kernel in C to each node that `find` has one for.
    pub fn resolve(&self, find: impl Fn(&Node) -> Result<Option<TfLiteOperator>>) -> Result {
        for (index, definition) in self.definition().nodes.iter().enumerate() {
            if let Some(operator) = find(definition)? {
                let node = TfLiteOpaqueNode::new(self.definition(), definition, operator)?;
                self.nodes.get_or_make(index, || node).init(self)?;
            }
        }
        Ok(())
    }

    /// Frees the kernels' state, and then the delegates' buffers.
    pub(super) fn close(&self) {
        self.nodes.iter().for_each(|node| node.free(self));
        self.tensors.iter().for_each(|tensor| self.free_buffer_handle(tensor));
        self.inputs.iter().filter_map(|&input| self.tensor(input).ok()).for_each(|input| input.disown());
    }
}
