//! The order of a subgraph's nodes, as delegates edit it.

use std::ffi::c_int;

use rulite::Builtin;
use rulite::delegate::NodeSubset;
use rulite::internal::Subgraph;
use rulite::operator::{Node, Options};

use super::{TfLiteOpaqueContext, TfLiteOpaqueNode, TfLiteOperator};
use crate::abi::*;
use crate::boundary::{IntArray, Kept, Result, index, int};

#[derive(Default)]
pub(super) struct Plan {
    /// `None` while it is the file's. Otherwise the subgraph, and for each of its nodes the index in the context.
    edited: Option<(Subgraph, Vec<c_int>)>,
    /// What C was last shown.
    shown: Option<IntArray>,
    /// The kernels that delegates handed over. They may go on using the pointers.
    #[expect(clippy::vec_box, reason = "the addresses must not change")]
    kernels: Vec<Box<TfLiteOperator>>,
}

impl TfLiteOpaqueContext {
    /// Lends `read` the nodes in their order, and the index that each has for C.
    pub(super) fn with_plan<T>(&self, read: impl FnOnce(&Subgraph, &[c_int]) -> T) -> T {
        match &self.plan.borrow().edited {
            Some((subgraph, order)) => read(subgraph, order),
            None => read(self.definition(), &Vec::from_iter(0..int(self.definition().nodes.len()))),
        }
    }

    pub(crate) fn order(&self) -> Vec<c_int> {
        self.with_plan(|_, order| order.to_vec())
    }

    /// The order, in an array that lasts until the next call.
    pub(crate) fn show_order(&self) -> *mut TfLiteIntArray {
        let order = self.order().into_iter().collect();
        self.plan.borrow_mut().shown.insert(order).as_ptr()
    }

    /// The tensors that the plan's nodes write.
    pub(crate) fn computed_tensors(&self) -> Vec<usize> {
        self.with_plan(|subgraph, _| subgraph.nodes.iter().flat_map(|node| &node.outputs).copied().collect())
    }

    /// The delegate that runs a node, if one does.
    pub(super) fn delegate_of(&self, node: c_int) -> Option<Kept<TfLiteDelegate>> {
        self.nodes.get(index(node))?.delegate
    }

    pub(crate) fn is_delegated(&self) -> bool {
        self.plan.borrow().edited.is_some()
    }

    pub(crate) fn is_fully_delegated(&self) -> bool {
        self.order().into_iter().all(|node| self.delegate_of(node).is_some())
    }

    /// Groups the claimed nodes into subsets, and puts a node of `kernel` in the place of each.
    pub(crate) fn replace(
        &self,
        claimed: &[c_int],
        kernel: Box<TfLiteOperator>,
        delegate: Kept<TfLiteDelegate>,
    ) -> Result {
        kernel.code.set(Builtin::Delegate.into());
        let operator = TfLiteOperator::clone(&kernel);
        self.plan.borrow_mut().kernels.push(kernel);
        if !self.is_on_offer.get() {
            return Err("nodes can be replaced only in a delegate's `Prepare`, in the subgraph that it is given".into());
        }
        let (mut subgraph, order) = self.with_plan(|subgraph, order| (subgraph.clone(), order.to_vec()));
        let mut is_claimed = vec![false; self.node_count()];
        for &node in claimed {
            *is_claimed.get_mut(index(node)).ok_or_else(|| format!("there is no node {node} to replace"))? = true;
        }
        let subsets = subgraph.partition(|position| is_claimed[index(order[position])], true);
        if subsets.iter().all(|subset| !subset.delegated) {
            return Ok(());
        }

        let mut new_order = Vec::new();
        for subset in &subsets {
            let nodes = subset.nodes.iter().map(|&position| order[position]);
            if subset.delegated {
                new_order.push(self.add_stand_in(
                    &stand_in(&subgraph, subset),
                    nodes.collect(),
                    &operator,
                    delegate,
                )?);
            } else {
                new_order.extend(nodes);
            }
        }
        subgraph.replace_delegated(&subsets, stand_in);
        self.plan.borrow_mut().edited = Some((subgraph, new_order));
        Ok(())
    }

    fn add_stand_in(
        &self,
        definition: &Node,
        nodes_to_replace: IntArray,
        operator: &TfLiteOperator,
        delegate: Kept<TfLiteDelegate>,
    ) -> Result<c_int> {
        let mut node = TfLiteOpaqueNode::new(definition, operator.clone())?;
        node.delegate = Some(delegate);
        node.builtin_data = BuiltinData::new(TfLiteOpaqueDelegateParams {
            delegate,
            // SAFETY: C is giving the delegate to this context, from within that delegate's `Prepare`.
            delegate_data: unsafe { delegate.get() }.builder()?.data,
            nodes_to_replace,
            input_tensors: node.inputs.iter().copied().collect(),
            output_tensors: node.outputs.iter().copied().collect(),
        });
        let (index, node) = self.nodes.push(node);
        node.outputs.iter().try_for_each(|&output| self.tensor(output)?.adopt(delegate))?;
        node.init(self)?;
        Ok(int(index))
    }

    /// Frees the delegates' kernels, and goes back to the file's nodes.
    pub(crate) fn undo_delegates(&self) {
        for node in self.nodes.iter().filter(|node| node.delegate.is_some()) {
            node.free(self);
            for output in node.outputs.iter().filter_map(|&output| self.tensors.get(index(output))) {
                output.data_is_stale.set(false);
                if output.buffer_handle.get() == kTfLiteNullBufferHandle {
                    output.delegate.set(None);
                }
            }
        }
        self.plan.take();
        self.is_skipped.set(false);
    }
}

fn stand_in(subgraph: &Subgraph, subset: &NodeSubset) -> Node {
    let mut node = Node::new(Builtin::Delegate, Options::None);
    node.inputs = subset.input_tensors.iter().copied().map(Some).collect();
    node.outputs.clone_from(&subset.output_tensors);
    node.sources = subset.nodes.iter().flat_map(|&position| &subgraph.nodes[position].sources).copied().collect();
    node.sources.sort_unstable();
    node
}
