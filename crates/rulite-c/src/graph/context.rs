//! One subgraph of one interpreter.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_int};
use std::rc::{Rc, Weak};
use std::sync::atomic::{AtomicI32, Ordering};

use rulite::internal::Subgraph;
use rulite::operator::Node;

use super::plan::Plan;
use super::shelf::Shelf;
use super::{TfLiteOpaqueNode, TfLiteOperator};
use crate::abi::TfLiteBufferHandle;
use crate::api::TfLiteModel;
use crate::boundary::{Reporter, Reports, Result, c_string, index, int};
use crate::tensor::Mirror;

/// One context for each of a model's subgraphs.
pub(crate) type Contexts = Rc<Vec<TfLiteOpaqueContext>>;

#[repr(C)]
pub(crate) struct TfLiteOpaqueContext {
    /// It comes first, where `variadic.c` expects it.
    reporter: Reporter,
    pub(crate) index: usize,
    pub(crate) name: CString,
    /// Tensors, by index.
    pub(crate) inputs: Vec<c_int>,
    pub(crate) outputs: Vec<c_int>,
    pub(crate) variables: Vec<c_int>,
    /// The outputs that are neither inputs, variables nor constants.
    pub(crate) results: Vec<c_int>,
    /// Whether some node runs this subgraph.
    pub(crate) is_called: bool,
    /// Whether a delegate has asked that it not be offered.
    pub(crate) is_skipped: Cell<bool>,
    /// Whether a delegate's `Prepare` is at work on it.
    pub(crate) is_on_offer: Cell<bool>,
    /// What an XNNPACK delegate asked for.
    pub(crate) threads: Cell<Option<usize>>,
    /// The file's, and then those that kernels added.
    pub(super) tensors: Shelf<Mirror>,
    /// The file's, and then those that stand or once stood for subsets.
    pub(super) nodes: Shelf<TfLiteOpaqueNode>,
    pub(super) plan: RefCell<Plan>,
    /// How many buffers have been registered for asynchronous runs.
    buffers: AtomicI32,
    siblings: Weak<Vec<Self>>,
    pub(crate) model: TfLiteModel,
}

impl Reports for TfLiteOpaqueContext {
    fn reporter(&self) -> Reporter {
        self.reporter
    }
}

impl TfLiteOpaqueContext {
    pub(crate) fn all(model: &TfLiteModel, reporter: Reporter) -> Contexts {
        let subgraphs = &model.graph().subgraphs;
        let mut is_called = vec![false; subgraphs.len()];
        let callees = subgraphs.iter().flat_map(|subgraph| &subgraph.nodes).flat_map(Node::callees);
        callees.for_each(|callee| is_called[index(callee)] = true);
        Rc::new_cyclic(|siblings| {
            let context = |(index, is_called)| Self::new(model, index, is_called, reporter, siblings.clone());
            is_called.into_iter().enumerate().map(context).collect()
        })
    }

    fn new(model: &TfLiteModel, index: usize, is_called: bool, reporter: Reporter, siblings: Weak<Vec<Self>>) -> Self {
        let Subgraph { name, tensors, nodes, inputs, outputs, .. } = &model.graph().subgraphs[index];
        let mut is_computed = Vec::from_iter(tensors.iter().map(|it| it.constant.is_none() && !it.is_variable));
        inputs.iter().for_each(|&input| is_computed[input] = false);
        Self {
            reporter,
            index,
            name: c_string(name),
            inputs: inputs.iter().copied().map(int).collect(),
            outputs: outputs.iter().copied().map(int).collect(),
            variables: (0..tensors.len()).filter(|&tensor| tensors[tensor].is_variable).map(int).collect(),
            results: outputs.iter().copied().filter(|&output| is_computed[output]).map(int).collect(),
            is_called,
            is_skipped: Cell::default(),
            is_on_offer: Cell::default(),
            threads: Cell::default(),
            tensors: Shelf::new(tensors.len()),
            nodes: Shelf::new(nodes.len()),
            plan: RefCell::default(),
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
    pub(crate) fn with_sibling<T>(&self, subgraph: c_int, work: impl FnOnce(&Self) -> T) -> Result<T> {
        let siblings = self.siblings.upgrade().unwrap_or_default();
        Ok(work(siblings.get(index(subgraph)).ok_or_else(|| format!("there is no subgraph {subgraph}"))?))
    }

    pub(crate) fn next_buffer_handle(&self) -> TfLiteBufferHandle {
        self.buffers.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn tensor_count(&self) -> usize {
        self.tensors.len()
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn tensor(&self, tensor: c_int) -> Result<&Mirror> {
        let Some(definition) = self.definition().tensors.get(index(tensor)) else {
            let missing = || format!("there is no tensor {tensor}; the subgraph has {}", self.tensor_count());
            return Ok(self.tensors.get(index(tensor)).ok_or_else(missing)?);
        };
        definition.try_view().map_err(rulite::Error::from)?;
        let stored = || self.model.stored_quantization(self.index, index(tensor));
        // SAFETY: this context owns both the mirror and the model, which it drops last.
        Ok(self.tensors.get_or_make(index(tensor), || unsafe { Mirror::of(definition, stored) }))
    }

    pub(crate) fn add_tensor(&self, tensor: Mirror) -> c_int {
        int(self.tensors.push(tensor).0)
    }

    pub(crate) fn node(&self, node: c_int) -> Result<&TfLiteOpaqueNode> {
        if let Some(made) = self.nodes.get(index(node)) {
            return Ok(made);
        }
        let definition = self.definition().nodes.get(index(node)).ok_or_else(|| format!("there is no node {node}"))?;
        let made = TfLiteOpaqueNode::new(definition, TfLiteOperator::of(definition))?;
        Ok(self.nodes.get_or_make(index(node), || made))
    }

    /// Gives a kernel in C to each node that `find` has one for.
    pub(crate) fn resolve(&self, find: impl Fn(&Node) -> Result<Option<TfLiteOperator>>) -> Result {
        for (index, definition) in self.definition().nodes.iter().enumerate() {
            if let Some(operator) = find(definition)? {
                let node = TfLiteOpaqueNode::new(definition, operator)?;
                self.nodes.get_or_make(index, || node).init(self)?;
            }
        }
        Ok(())
    }

    /// Frees the kernels' state, and then the delegates' buffers.
    pub(crate) fn close(&self) {
        self.nodes.iter().for_each(|node| node.free(self));
        self.tensors.iter().for_each(|tensor| self.free_buffer_handle(tensor));
    }
}
