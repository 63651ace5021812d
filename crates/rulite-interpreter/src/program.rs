//! What all interpreters of one graph share.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rulite_cpu::{Arithmetic, Cpu, CpuContext};
use rulite_graph::internal::{Evaluate, Graph};
use rulite_kernels::internal::Evaluator;

use crate::engine::Settings;
use crate::{EntryPoint, Error, Result};

pub(crate) struct Program {
    pub(crate) lowered: Arc<Graph>,
    /// `None` for a part of a model.
    pub(crate) file: Option<rulite_schema::internal::Model>,
    /// The main subgraph, and then each signature.
    pub(crate) entry_points: Vec<EntryPoint>,
    /// Holds the packed weights of the interpreters that are given no context.
    pub(crate) context: OnceLock<CpuContext>,
    /// The names of what a run can leave behind for the next.
    pub(crate) variables: OnceLock<Vec<String>>,
    rewritten: Mutex<Vec<(RewriteKey, Arc<Graph>)>>,
}

/// All that a rewrite depends on.
#[derive(PartialEq)]
struct RewriteKey {
    arithmetic: Arithmetic,
    /// Pairs of a subgraph and a tensor.
    kept: Vec<(usize, usize)>,
    /// For each node of the graph, whether rulite's own kernel runs it.
    own_nodes: Vec<bool>,
}

impl Program {
    pub(crate) fn new(lowered: Graph) -> Self {
        Self::with_names(lowered, &Default::default())
    }

    /// With other names for the main subgraph's inputs, and for its outputs.
    pub(crate) fn with_names(lowered: Graph, names: &[Vec<String>; 2]) -> Self {
        Self {
            entry_points: EntryPoint::all(&lowered, names),
            file: None,
            variables: OnceLock::new(),
            lowered: Arc::new(lowered),
            context: OnceLock::new(),
            rewritten: Mutex::default(),
        }
    }

    /// A signature's position among the entry points.
    pub(crate) fn signature(&self, key: &str) -> Result<usize> {
        self.entry_points.iter().position(|entry| entry.key() == Some(key)).ok_or_else(|| {
            let keys = self.entry_points.iter().filter_map(EntryPoint::key).map(str::to_owned).collect();
            Error::NoSuchSignature { key: key.to_owned(), keys }
        })
    }

    /// The graph to run with these settings. Interpreters that agree on them get the same one.
    pub(crate) fn graph_for(&self, settings: &Settings, cpu: &Cpu) -> Arc<Graph> {
        if settings.options.fusion_disabled() {
            return Arc::clone(&self.lowered);
        }
        let evaluator = Evaluator::new(settings.registry(), cpu, settings.arithmetic);
        let nodes = self.lowered.subgraphs.iter().flat_map(|subgraph| &subgraph.nodes);
        let key = RewriteKey {
            arithmetic: settings.arithmetic,
            kept: settings.options.kept_tensors().iter().map(|&tensor| (settings.first_subgraph, tensor)).collect(),
            own_nodes: nodes.map(|node| evaluator.is_own(node)).collect(),
        };
        let mut rewritten = self.rewritten.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, graph)) = rewritten.iter().find(|(other, _)| *other == key) {
            return Arc::clone(graph);
        }
        let graph = Arc::new(self.lowered.rewritten(&evaluator, &|subgraph, tensor| settings.keeps(subgraph, tensor)));
        rewritten.retain(|(_, graph)| Arc::strong_count(graph) > 1);
        rewritten.push((key, Arc::clone(&graph)));
        graph
    }
}
