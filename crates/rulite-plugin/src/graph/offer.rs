//! What a delegate's `Prepare` sees of the interpreter's plan, and does to it.
//!
//! The plan numbers nodes by their present positions. C keeps the file's numbers, and gives each stand-in a new one.

use std::ffi::c_int;
use std::sync::Arc;

use rulite::delegate::{Delegate, DelegateFlags, NodeSubset};
use rulite::internal::Plan;
use rulite::{Builtin, Shape};

use super::adapter::StandIn;
use super::bridge::Bridge;
use super::{Host, TfLiteOpaqueContext, TfLiteOpaqueNode, TfLiteOperator};
use crate::abi::*;
use crate::boundary::{Failure, IntArray, Kept, Result, index, int};

/// What a context has of the plan.
#[derive(Default)]
pub(super) struct View {
    /// The nodes in their order. `None` while that is the file's.
    order: Option<Vec<c_int>>,
    /// The plan itself, during a `Prepare`.
    on_offer: Option<(Plan, Arc<Host>)>,
    /// What C was last shown.
    shown: Option<IntArray>,
    previewed: Vec<TfLiteDelegateParams>,
    /// The kernels that delegates handed over. They may go on using the pointers.
    #[expect(clippy::vec_box, reason = "the addresses must not change")]
    kernels: Vec<Box<TfLiteOperator>>,
}

impl TfLiteOpaqueContext {
    /// Lets a delegate claim nodes of the plan. If it fails, no delegate is left here.
    pub(super) fn offer(&self, delegate: &TfLiteDelegate, plan: &mut Plan, host: &Arc<Host>) -> Result {
        if self.is_skipped.get() || self.name.to_bytes().starts_with(b"VALIDATION:") {
            return Ok(());
        }
        self.view.borrow_mut().on_offer = Some((std::mem::take(plan), Arc::clone(host)));
        let prepared = delegate.prepare(self);
        *plan = self.view.borrow_mut().on_offer.take().map(|(plan, _)| plan).unwrap_or_default();
        let is_whole = || self.order().into_iter().all(|node| self.delegate_of(node).is_some());
        let result = prepared.and_then(|()| {
            if !delegate.has(kTfLiteDelegateFlagsHintFullyDelegatedToSingleDelegate) || is_whole() {
                return Ok(());
            }
            let message = format!("the delegate promised to take all of subgraph {}, but did not", self.index);
            Err(Failure::from(message).with_status(kTfLiteApplicationError))
        });
        result.inspect_err(|_| self.undo_delegates())
    }

    /// Gives each tensor that a node writes the shape that follows from the inputs', or with none makes it dynamic.
    pub fn adopt_shapes<'a>(&self, shape: impl Fn(usize) -> Option<&'a Shape>, must_be_static: bool) -> Result {
        let nodes = self.order().into_iter().map(|node| self.node(node)).collect::<Result<Vec<_>>>()?;
        for &tensor in self.inputs.iter().chain(nodes.iter().flat_map(|node| node.outputs.iter())) {
            match shape(index(tensor)) {
                Some(_) if self.tensor(tensor)?.is_constant() => {}
                Some(shape) => self.tensor(tensor)?.set_shape(shape)?,
                None if self.inputs.contains(&tensor) => {}
                None if must_be_static => {
                    let message =
                        format!("tensor {tensor}'s shape depends on data, but the delegate needs static ones");
                    return Err(Failure::from(message).with_status(kTfLiteApplicationError));
                }
                None => self.tensor(tensor)?.make_dynamic(),
            }
        }
        Ok(())
    }

    pub fn order(&self) -> Vec<c_int> {
        self.view.borrow().order.clone().unwrap_or_else(|| (0..int(self.definition().nodes.len())).collect())
    }

    /// The order, in an array that lasts until the next call.
    pub fn show_order(&self) -> *mut TfLiteIntArray {
        let order = self.order().into_iter().collect();
        self.view.borrow_mut().shown.insert(order).as_ptr()
    }

    /// The delegate that runs a node, if one does.
    pub(super) fn delegate_of(&self, node: c_int) -> Option<Kept<TfLiteDelegate>> {
        self.nodes.get(index(node))?.delegate
    }

    pub fn is_delegated(&self) -> bool {
        self.view.borrow().order.is_some()
    }

    fn with_plan<T>(&self, work: impl FnOnce(&mut Plan, &Arc<Host>) -> T) -> Result<T> {
        let view = &mut *self.view.borrow_mut();
        let misplaced = "nodes can be replaced only in a delegate's `Prepare`, in the subgraph that it is given";
        Ok(view.on_offer.as_mut().map(|(plan, host)| work(plan, host)).ok_or(misplaced)?)
    }

    /// How the plan would be split, and each claimed subset in C's terms.
    fn partition(&self, claimed: &[c_int]) -> Result<(Vec<NodeSubset>, Vec<TfLiteDelegateParams>)> {
        let (order, mut is_claimed) = (self.order(), vec![false; self.node_count()]);
        for &node in claimed {
            *is_claimed.get_mut(index(node)).ok_or_else(|| format!("there is no node {node} to replace"))? = true;
        }
        let subsets = self.with_plan(|plan, _| plan.partition(|position| is_claimed[index(order[position])]))?;
        let params = |subset: &NodeSubset| TfLiteDelegateParams {
            delegate: None,
            nodes_to_replace: subset.nodes.iter().map(|&position| order[position]).collect(),
            input_tensors: subset.input_tensors.iter().copied().map(int).collect(),
            output_tensors: subset.output_tensors.iter().copied().map(int).collect(),
        };
        let claimed = subsets.iter().filter(|subset| subset.delegated).map(params).collect();
        Ok((subsets, claimed))
    }

    /// The subsets that these nodes would make, in an array that lasts until the next call.
    pub(super) fn preview(&self, claimed: &[c_int]) -> Result<(*mut TfLiteDelegateParams, usize)> {
        let (_, subsets) = self.partition(claimed)?;
        let previewed = &mut self.view.borrow_mut().previewed;
        *previewed = subsets;
        Ok((previewed.as_mut_ptr(), previewed.len()))
    }

    /// Groups the claimed nodes into subsets, and puts a node of `kernel` in the place of each.
    pub fn replace(&self, claimed: &[c_int], kernel: Box<TfLiteOperator>, delegate: Kept<TfLiteDelegate>) -> Result {
        kernel.code.set(Builtin::Delegate.into());
        let operator = TfLiteOperator::clone(&kernel);
        self.view.borrow_mut().kernels.push(kernel);
        let (order, (subsets, params)) = (self.order(), self.partition(claimed)?);
        if params.is_empty() {
            return Ok(());
        }
        let add = |params| self.add_stand_in(TfLiteDelegateParams { delegate: Some(delegate), ..params }, &operator);
        let added = params.into_iter().map(add).collect::<Result<Vec<_>>>()?;

        let (mut new_order, mut next) = (Vec::new(), 0);
        for subset in &subsets {
            match subset.delegated {
                true => new_order.push(added[next].bridge.node),
                false => new_order.extend(subset.nodes.iter().map(|&position| order[position])),
            }
            next += usize::from(subset.delegated);
        }
        let mut next = 0;
        let mut stand_in = || -> Arc<dyn Delegate> {
            next += 1;
            Arc::new(added[next - 1].clone())
        };
        self.with_plan(|plan, _| plan.replace(&subsets, &mut stand_in))?;
        self.view.borrow_mut().order = Some(new_order);
        Ok(())
    }

    fn add_stand_in(&self, params: TfLiteDelegateParams, operator: &TfLiteOperator) -> Result<StandIn> {
        let (host, delegate) =
            (self.with_plan(|_, host| Arc::clone(host))?, params.delegate.ok_or("it has no delegate")?);
        // The CPU can work out shapes, or take over, only where nodes need nothing beyond their tensors.
        let is_alone = |&node: &c_int| {
            self.definition()
                .nodes
                .get(index(node))
                .is_some_and(|node| !self.definition().has_side_effects(node) && node.callees().is_empty())
        };
        let plugin = host.plugin.as_ref().filter(|_| params.nodes_to_replace.iter().all(is_alone)).map(|it| &it.0);
        let flags =
            plugin.map_or(DelegateFlags::default().with_as_stored().with_dynamic_tensors(true), Delegate::flags);
        let flags = flags.with_irreplaceable(!plugin.is_some_and(|plugin| plugin.falls_back));

        // SAFETY: C is giving the delegate to this context, from within that delegate's `Prepare`.
        let (position, node) =
            self.nodes.push(TfLiteOpaqueNode::stand_in(params, unsafe { delegate.get() }, operator.clone()));
        node.outputs.iter().try_for_each(|&output| self.tensor(output)?.adopt(delegate))?;
        node.init(self)?;
        let name = host.plugin.as_ref().map_or_else(|| node.label(), |(plugin, _)| plugin.loaded.name.clone());
        Ok(StandIn { bridge: Bridge { host, subgraph: self.index, node: int(position) }, name, flags })
    }

    /// Frees the delegates' kernels, and goes back to the file's nodes.
    pub fn undo_delegates(&self) {
        for node in self.nodes.iter().filter(|node| node.delegate.is_some()) {
            node.free(self);
            for output in node.outputs.iter().filter_map(|&output| self.tensors.get(index(output))) {
                output.data_is_stale.set(false);
                if output.buffer_handle.get() == kTfLiteNullBufferHandle {
                    output.delegate.set(None);
                }
            }
        }
        self.view.take();
        self.is_skipped.set(false);
    }
}
