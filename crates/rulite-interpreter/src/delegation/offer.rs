//! Lets delegates claim nodes, and puts one node in the place of each subset.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rulite_cpu::Cpu;
use rulite_delegate::{Candidates, Delegate, DelegateResult};
use rulite_graph::internal::{Graph, Subgraph};
use rulite_graph::{Builtin, Node, NodeSubset, OpCode, Options};
use rulite_kernels::internal::Evaluator;
use rulite_tensor::{DType, Shape};

use super::nested::Host;
use super::site::{Site, Step};
use super::{DelegateFailure, Delegates, Delegation, Reason};
use crate::InterpreterBuilder;
use crate::engine::Settings;
use crate::program::Program;

impl Delegates {
    /// Offers the graph of `undelegated`, a builder without delegates, to each in turn. If any takes something, returns
    /// the program to run instead, whose new operators are then in `settings`.
    pub(crate) fn apply(
        self,
        undelegated: &InterpreterBuilder,
        settings: &mut Settings,
        cpu: &Cpu,
        thread_limit: usize,
    ) -> (Delegation, Option<Program>) {
        let mut delegation = Delegation { async_operators: self.async_operators, ..Delegation::default() };
        if self.list.is_empty() {
            return (delegation, None);
        }
        let _span = tracing::debug_span!("delegate").entered();
        let evaluator = Evaluator::new(settings.registry(), cpu, settings.arithmetic);
        let lowered = &undelegated.program.lowered;
        let plain = lowered.with_plain_weights(&evaluator, &|subgraph, tensor| settings.keeps(subgraph, tensor));
        let wants_shapes = self.list.iter().any(|delegate| delegate.flags().propagated_shapes());
        let offer = Offer {
            first_shapes: wants_shapes.then(|| undelegated.clone().shapes().ok()).flatten(),
            is_self_contained: plain.subgraphs.iter().enumerate().map(is_self_contained).collect(),
            host: Host { settings, context: cpu.context(), thread_limit },
            plain: &plain,
        };

        let mut graph = plain.clone();
        for index in open_subgraphs(&plain) {
            let subgraph = &mut graph.subgraphs[index];
            for delegate in &self.list {
                match offer.claim(&**delegate, (index, subgraph), &mut delegation.failed_claims) {
                    Ok(subsets) => subgraph.replace_delegated(&subsets, |subgraph, subset| {
                        offer.stand_in(delegate, (index, subgraph), subset, &mut delegation)
                    }),
                    Err(error) => {
                        let (delegate, Reason { text: reason, cure }) =
                            (delegate.name().to_owned(), Reason::of(&error));
                        let failure = DelegateFailure { delegate, subgraph: index, nodes: Vec::new(), reason, cure };
                        delegation.failed_claims.push(failure);
                    }
                }
            }
            let unread = unread_by_host(subgraph, &delegation.sites).filter(|&tensor| !settings.keeps(index, tensor));
            delegation.buffers.spare_copies(index, unread, &subgraph.outputs);
        }
        for (number, site) in delegation.sites.iter().enumerate() {
            let (op, site) = (op_code(&*site.delegate, number), Arc::clone(site));
            settings.registry_mut().add(op, 1..=1, move |_| Ok(Step(Arc::clone(&site))));
        }
        let program = (!delegation.sites.is_empty()).then(|| Program::new(graph));
        (delegation, program)
    }
}

struct Offer<'a> {
    /// The graph before any delegate.
    plain: &'a Graph,
    host: Host<'a>,
    /// The propagated shapes of the subgraph that the interpreter is built for.
    first_shapes: Option<Vec<Option<Shape>>>,
    /// For each subgraph, whether it can go along with a node that calls it.
    is_self_contained: Vec<bool>,
}

impl Offer<'_> {
    /// How a delegate's claim splits a subgraph. Its reasons for leaving nodes go to `declined`.
    fn claim(
        &self,
        delegate: &dyn Delegate,
        (index, subgraph): (usize, &Subgraph),
        declined: &mut Vec<DelegateFailure>,
    ) -> DelegateResult<Vec<NodeSubset>> {
        let (flags, settings) = (delegate.flags(), self.host.settings);
        let shapes = match &self.first_shapes {
            Some(shapes) if flags.propagated_shapes() && index == settings.first_subgraph => shapes.clone(),
            _ => subgraph.tensors.iter().map(|tensor| Some(tensor.info.shape.clone())).collect(),
        };
        let is_offered = |node: &Node| {
            let is_static = || node.inputs.iter().flatten().chain(&node.outputs).all(|&it| shapes[it].is_some());
            !matches!(node.op, OpCode::Delegate { .. })
                && !subgraph.has_side_effects(node)
                && node.callees().into_iter().all(|callee| self.is_self_contained[callee as usize])
                && (flags.dynamic_tensors() || is_static())
        };
        let offered = Vec::from_iter(subgraph.nodes.iter().map(is_offered));
        let clustering = !settings.options.delegate_clustering_disabled();
        let mut candidates = Candidates::new(index, subgraph, &offered, &shapes, clustering);
        let claimed = delegate.claim(&mut candidates)?;
        if let Some(node) = claimed.iter().find(|&&node| !candidates.is_offered(node)) {
            return Err(format!("it claimed node {node}, which was not on offer").into());
        }
        let (subsets, mut reasons) = (candidates.preview(&claimed), candidates.into_reasons());
        claimed.iter().for_each(|node| drop(reasons.remove(node)));
        let mut by_reason = BTreeMap::<String, Vec<usize>>::new();
        for (node, reason) in reasons {
            by_reason.entry(reason).or_default().extend(&subgraph.nodes[node].sources);
        }
        let name = || delegate.name().to_owned();
        let failure =
            |(reason, nodes)| DelegateFailure { delegate: name(), subgraph: index, nodes, reason, cure: None };
        declined.extend(by_reason.into_iter().map(failure));
        Ok(subsets)
    }

    /// Makes the site for a subset, and the node that runs it.
    fn stand_in(
        &self,
        delegate: &Arc<dyn Delegate>,
        (index, subgraph): (usize, &Subgraph),
        subset: &NodeSubset,
        delegation: &mut Delegation,
    ) -> Node {
        let nodes = || subset.nodes.iter().map(|&node| &subgraph.nodes[node]);
        let is_needed = |tensor: &usize| {
            subset.output_tensors.binary_search(tensor).is_ok() || self.host.settings.keeps(index, *tensor)
        };
        let varies = |&tensor: &usize| subgraph.tensors[tensor].constant.is_none();
        let inputs = Vec::from_iter(subset.input_tensors.iter().copied().filter(varies));

        let mut node = Node::new(op_code(&**delegate, delegation.sites.len()), Options::None);
        node.inputs = inputs.iter().copied().map(Some).collect();
        node.outputs = nodes().flat_map(|node| node.outputs.iter().copied()).filter(is_needed).collect();
        node.sources = nodes().flat_map(|node| node.sources.iter().copied()).collect();
        node.sources.sort_unstable();

        let cut = self.host.subset(self.plain, index, subgraph.extract(&subset.nodes, &inputs, &node.outputs));
        delegation.sites.push(Arc::new(Site::new(Arc::clone(delegate), cut, &node, delegation.buffers.whereabouts())));
        node
    }
}

fn op_code(delegate: &dyn Delegate, subset: usize) -> OpCode {
    OpCode::Delegate { name: delegate.name().into(), subset }
}

/// In a subset, index 0 means the subset itself, and the interpreter's resources are out of reach.
fn is_self_contained((index, subgraph): (usize, &Subgraph)) -> bool {
    index != 0 && subgraph.nodes.iter().all(|node| node.callees().is_empty() && !subgraph.has_side_effects(node))
}

/// The subgraphs to offer. Left out are those that an operator reads instead of running them, and those that recursion
/// reaches: a kernel serves one call at a time.
fn open_subgraphs(graph: &Graph) -> Vec<usize> {
    let calls = |subgraph: usize| {
        let nodes = graph.subgraphs[subgraph].nodes.iter();
        nodes.flat_map(|node| node.callees().into_iter().map(move |callee| (node, callee as usize)))
    };
    let mut callers = vec![0usize; graph.subgraphs.len()];
    (0..graph.subgraphs.len()).flat_map(calls).for_each(|(_, callee)| callers[callee] += 1);
    let mut open = Vec::from_iter((0..callers.len()).filter(|&subgraph| callers[subgraph] == 0));
    let mut next = 0;
    while let Some(&subgraph) = open.get(next) {
        next += 1;
        for (node, callee) in calls(subgraph) {
            if !matches!(node.op, OpCode::Builtin(Builtin::StablehloScatter | Builtin::StablehloReduceWindow)) {
                callers[callee] -= 1;
                open.extend((callers[callee] == 0).then_some(callee));
            }
        }
    }
    open
}

/// The inputs and outputs of a subgraph's subsets that no step needs in host memory.
fn unread_by_host<'a>(subgraph: &'a Subgraph, sites: &[Arc<Site>]) -> impl Iterator<Item = usize> + use<'a> {
    let (mut at_border, mut read) = (Vec::new(), HashSet::new());
    for node in &subgraph.nodes {
        let inputs = node.inputs.iter().flatten().copied();
        let OpCode::Delegate { subset, .. } = node.op else {
            read.extend(inputs);
            continue;
        };
        at_border.extend(inputs.clone().chain(node.outputs.iter().copied()));
        if sites[subset].delegate.flags().propagated_shapes() {
            read.extend(inputs.filter(|&input| may_decide_shapes(subgraph.tensors[input].info.dtype)));
        }
    }
    at_border.into_iter().filter(move |tensor| !read.contains(tensor))
}

/// Whether propagating shapes may look at the values of such an input.
pub(super) fn may_decide_shapes(dtype: DType) -> bool {
    matches!(dtype, DType::I32 | DType::I64)
}
