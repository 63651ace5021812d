//! Lets delegates claim nodes, and gives the engine an operator for each subset.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rulite_cpu::Cpu;
use rulite_delegate::internal::{Claim, Plan};
use rulite_delegate::{Candidates, Delegate, DelegateError, DelegateResult};
use rulite_graph::internal::{Graph, Subgraph};
use rulite_graph::{Builtin, Node, OpCode};
use rulite_kernels::internal::Evaluator;
use rulite_tensor::{DType, Shape};

use super::nested::Host;
use super::site::{Site, Step};
use super::{DelegateFailure, Delegates, Delegation, Reason};
use crate::engine::Settings;
use crate::program::Program;
use crate::{InterpreterBuilder, Model};

/// What the delegates so far have made of a graph.
#[derive(Clone)]
pub(crate) struct Claims {
    /// The graph before any of them.
    plain: Arc<Graph>,
    graph: Graph,
    /// Stand-ins name them by position.
    subsets: Vec<Claim>,
    failures: Vec<DelegateFailure>,
}

impl Delegates {
    /// Offers the graph of `undelegated`, a builder without delegates, to each that has not seen it. Returns the first error
    /// of any.
    pub(crate) fn offer(&mut self, undelegated: &InterpreterBuilder, cpu: &Cpu) -> Option<DelegateError> {
        let (list, settings) = (std::mem::take(&mut self.list), &undelegated.settings);
        let _span = tracing::debug_span!("delegate").entered();
        let claims = self.claims.get_or_insert_with(|| {
            let (lowered, keeps) = (&undelegated.program.lowered, |subgraph, tensor| settings.keeps(subgraph, tensor));
            let plain = match list.iter().any(|delegate| delegate.flags().as_stored()) {
                true => Arc::clone(lowered),
                false => {
                    let evaluator = Evaluator::new(settings.registry(), cpu, settings.arithmetic);
                    Arc::new(lowered.with_plain_weights(&evaluator, &keeps))
                }
            };
            Claims { graph: Graph::clone(&plain), plain, subsets: Vec::new(), failures: Vec::new() }
        });
        let wants_shapes = list.iter().any(|delegate| delegate.flags().propagated_shapes());
        let offer = Offer {
            first_shapes: wants_shapes.then(|| undelegated.clone().shapes().ok()).flatten(),
            is_self_contained: claims.plain.subgraphs.iter().enumerate().map(is_self_contained).collect(),
            undelegated,
        };
        let errors = list.into_iter().filter_map(|delegate| offer.to(delegate, claims));
        Vec::from_iter(errors).into_iter().next()
    }

    /// If any delegate has taken something, also returns the program to run instead, whose new operators are then in
    /// `settings`.
    pub(crate) fn apply(
        self,
        settings: &mut Settings,
        cpu: &Cpu,
        thread_limit: usize,
    ) -> (Delegation, Option<Program>) {
        let mut delegation = Delegation { async_operators: self.async_operators, ..Delegation::default() };
        let Some(Claims { plain, graph, subsets, failures }) = self.claims else { return (delegation, None) };
        delegation.failed_claims = failures;
        let (host, mut ops) = (Host { settings, context: cpu.context(), thread_limit }, Vec::new());
        for Claim { delegate, subgraph, extracted, stand_in } in subsets {
            let subset = host.subset(&plain, subgraph, extracted);
            delegation.sites.push(Arc::new(Site::new(delegate, subset, &stand_in, delegation.buffers.whereabouts())));
            ops.push(stand_in.op);
        }
        for index in open_subgraphs(&plain) {
            let subgraph = &graph.subgraphs[index];
            let unread = unread_by_host(subgraph, &delegation.sites).filter(|&tensor| !settings.keeps(index, tensor));
            delegation.buffers.spare_copies(index, unread, &subgraph.outputs);
        }
        for (op, site) in ops.into_iter().zip(delegation.sites.clone()) {
            settings.registry_mut().add(op, 1..=1, move |_| Ok(Step(Arc::clone(&site))));
        }
        let program = (!delegation.sites.is_empty()).then(|| Program::new(graph));
        (delegation, program)
    }
}

struct Offer<'a> {
    undelegated: &'a InterpreterBuilder,
    /// The propagated shapes of the subgraph that the interpreter is built for.
    first_shapes: Option<Vec<Option<Shape>>>,
    /// For each subgraph, whether it can go along with a node that calls it.
    is_self_contained: Vec<bool>,
}

impl Offer<'_> {
    /// Offers each subgraph to a delegate. One that it fails at stays as it is; the first such error is returned.
    fn to(&self, mut delegate: Arc<dyn Delegate>, claims: &mut Claims) -> Option<DelegateError> {
        let (name, mut first_error) = (delegate.name().to_owned(), None);
        let mut fail = |claims: &mut Claims, subgraph, error| {
            let Reason { text: reason, cure } = Reason::of(&error);
            claims.failures.push(DelegateFailure { delegate: name.clone(), subgraph, nodes: Vec::new(), reason, cure });
            first_error.get_or_insert(error);
        };
        let mut subgraphs = open_subgraphs(&claims.plain);
        if let Some(file) = self.undelegated.program.file.as_ref().filter(|_| delegate.flags().as_stored()) {
            match delegate.for_model(&Model::of(Program::new(claims.graph.clone()), file.clone())) {
                Ok(own) => delegate = own.unwrap_or(delegate),
                Err(error) => {
                    fail(claims, 0, error);
                    subgraphs.clear();
                }
            }
        }
        for index in subgraphs {
            match self.claim(&delegate, index, claims) {
                Ok(plan) => {
                    claims.graph.subgraphs[index] = plan.subgraph;
                    claims.subsets.extend(plan.claims);
                }
                Err(error) => fail(claims, index, error),
            }
        }
        first_error
    }

    /// What a delegate's claim makes of a subgraph. Its reasons for leaving nodes go to the failures.
    fn claim(&self, delegate: &Arc<dyn Delegate>, index: usize, claims: &mut Claims) -> DelegateResult<Plan> {
        let (flags, settings, subgraph) =
            (delegate.flags(), &self.undelegated.settings, &claims.graph.subgraphs[index]);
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
        let plan = Plan {
            subgraph: subgraph.clone(),
            claims: Vec::new(),
            earlier_claims: claims.subsets.len(),
            index,
            is_kept: (0..subgraph.tensors.len()).map(|tensor| settings.keeps(index, tensor)).collect(),
            clustering: !settings.options.delegate_clustering_disabled(),
        };
        let mut candidates = Candidates::new(subgraph, &offered, &shapes, plan);
        let claimed = delegate.claim(&mut candidates)?;
        if let Some(node) = claimed.iter().find(|&&node| !candidates.is_offered(node)) {
            return Err(format!("it claimed node {node}, which was not on offer").into());
        }
        let subsets = candidates.preview(&claimed);
        let (mut plan, mut reasons) = candidates.finish();
        if !claimed.is_empty() && plan.claims.is_empty() {
            plan.replace(&subsets, || Arc::clone(delegate));
        }

        claimed.iter().for_each(|node| drop(reasons.remove(node)));
        let mut by_reason = BTreeMap::<String, Vec<usize>>::new();
        for (node, reason) in reasons {
            by_reason.entry(reason).or_default().extend(&subgraph.nodes[node].sources);
        }
        let name = || delegate.name().to_owned();
        let failure =
            |(reason, nodes)| DelegateFailure { delegate: name(), subgraph: index, nodes, reason, cure: None };
        claims.failures.extend(by_reason.into_iter().map(failure));
        Ok(plan)
    }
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
