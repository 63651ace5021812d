//! Running parts of the graph on delegates.
//!
//! `offer` lets each delegate claim nodes, and puts one node in the place of each subset. To the engine that is an
//! operator like any other; behind it is a `site`, which holds the delegate's kernel, or a `nested` interpreter if the
//! delegate failed. `buffers` knows which tensors are on a delegate's side, and `asynchronous` bypasses the engine.

mod asynchronous;
mod buffers;
mod nested;
mod offer;
mod site;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rulite_delegate::{AsyncKernel, Delegate, DelegateError, DelegateResult, Subset};
use rulite_graph::OpCode;

pub use self::asynchronous::AsyncRunner;
use self::buffers::Buffers;
use self::offer::Claims;
use self::site::Site;
use crate::{Cure, Error, Interpreter, StepProfile, Wording};

/// A subgraph, and a tensor in it.
type TensorId = (usize, usize);

type AsyncFactory = Arc<dyn Fn(&Subset) -> DelegateResult<Box<dyn AsyncKernel>> + Send + Sync>;

/// What a builder was given.
#[derive(Clone, Default)]
pub(crate) struct Delegates {
    /// Those that have yet to claim, in order.
    pub(crate) list: Vec<Arc<dyn Delegate>>,
    claims: Option<Claims>,
    pub(crate) async_operators: HashMap<OpCode, AsyncFactory>,
}

impl Delegates {
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty() && self.claims.is_none()
    }
}

/// What an interpreter keeps of them.
#[derive(Default)]
pub(crate) struct Delegation {
    /// One for each subset; its node names it by position.
    sites: Vec<Arc<Site>>,
    failed_claims: Vec<DelegateFailure>,
    async_operators: HashMap<OpCode, AsyncFactory>,
    pub(crate) buffers: Buffers,
}

/// Why a delegate does not run some nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DelegateFailure {
    /// The delegate's name.
    pub delegate: String,
    /// The subgraph concerned.
    pub subgraph: usize,
    /// The file's nodes that it declined, or claimed but cannot run. Empty if it failed for the whole subgraph.
    pub nodes: Vec<usize>,
    /// What it said.
    pub reason: String,
    /// What would put it right, if the delegate passed on one of rulite's errors.
    pub cure: Option<Cure>,
}

/// A delegate's error, with the cure apart.
#[derive(Clone)]
struct Reason {
    text: String,
    cure: Option<Cure>,
}

impl Reason {
    fn of(error: &DelegateError) -> Self {
        match error.downcast_ref::<Error>() {
            Some(own) => Self { text: own.cause().to_string(), cure: own.cure() },
            None => Self { text: error.to_string(), cure: None },
        }
    }
}

impl DelegateFailure {
    /// The text, with a front end's own words for the cure.
    pub fn worded(&self, wording: Wording) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(f, wording))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, wording: Wording) -> fmt::Result {
        let Self { delegate, subgraph, nodes, reason, cure } = self;
        write!(f, "delegate {delegate} does not run ")?;
        match nodes[..] {
            [] => {}
            [node] => write!(f, "node {node} of ")?,
            [first, _, _, _, _, _, _, .., last] => write!(f, "{} nodes, from {first} to {last}, of ", nodes.len())?,
            _ => write!(f, "nodes {nodes:?} of ")?,
        }
        write!(f, "subgraph {subgraph}: {reason}")?;
        cure.map_or(Ok(()), |cure| write!(f, "; {}", cure.worded(wording)))
    }
}

impl fmt::Display for DelegateFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, |_| None)
    }
}

impl Interpreter {
    /// What delegates have declined or failed to run, and why, as of now: a subset that a delegate could not prepare
    /// runs on the CPU, and is offered to it again after each resize.
    pub fn delegate_failures(&self) -> Vec<DelegateFailure> {
        let Delegation { sites, failed_claims, .. } = &self.delegation;
        failed_claims.iter().cloned().chain(sites.iter().filter_map(|site| site.failure())).collect()
    }
}

impl Delegation {
    pub(crate) fn set_profiling(&self, on: bool) {
        self.sites.iter().for_each(|site| site.set_profiling(on));
    }

    /// Replaces the step of each subset whose kernel times its own nodes with those nodes.
    pub(crate) fn detail(&self, steps: impl Iterator<Item = StepProfile>) -> Vec<StepProfile> {
        let sites: HashMap<_, _> = self.sites.iter().map(|site| ((site.subgraph, &site.sources[..]), site)).collect();
        let detail = |step: StepProfile| {
            let nodes = sites.get(&(step.subgraph, &step.sources[..])).and_then(|site| site.node_profiles(&step));
            nodes.unwrap_or_else(|| vec![step])
        };
        steps.flat_map(detail).collect()
    }
}

/// A delegate that panics leaves nothing half done on our side.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
