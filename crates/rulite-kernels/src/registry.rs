//! Which operators there are, and how to make one for a node.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use rulite_cpu::internal::Subnormals;
use rulite_graph::{Node, OpCode};

use crate::error::unsupported;
use crate::ops::{self, Entry};
use crate::{EvalNode, Operator, PrepareNode, Result};

type Factory = Arc<dyn Fn(&Node) -> Result<Box<dyn Operator>> + Send + Sync>;

/// Factories of operators, by code and version.
///
/// The default is empty.
///
/// ```
/// # use rulite_kernels::{Builtin, Registry};
/// let no_loops = Registry::builtin().only(|op| *op != Builtin::While.into());
/// assert_eq!(no_loops.versions(&Builtin::While.into()), None);
/// assert!(no_loops.versions(&Builtin::Conv2d.into()).is_some());
/// ```
#[derive(Clone, Default)]
pub struct Registry {
    /// Later registrations win.
    factories: HashMap<OpCode, Vec<(RangeInclusive<u32>, Factory)>>,
}

/// A user's operator, which runs with the processor in its usual mode.
struct Foreign<O>(O);

impl<O: Operator> Operator for Foreign<O> {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let _mode = Subnormals::kept();
        self.0.prepare(node)
    }

    fn commit(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let _mode = Subnormals::kept();
        self.0.commit(node)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let _mode = Subnormals::kept();
        self.0.eval(node)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").field("operators", &self.factories.len()).finish_non_exhaustive()
    }
}

impl Registry {
    /// Every operator that this build of rulite has.
    pub fn builtin() -> &'static Self {
        static BUILTIN: LazyLock<Registry> = LazyLock::new(|| {
            let mut registry = Registry::default();
            for entry in ops::FAMILIES.iter().flat_map(|(_, entries)| *entries) {
                match *entry {
                    Entry::Builtin(op, factory) => {
                        registry.insert(op.into(), op.versions().unwrap_or(1..=1), Arc::new(factory))
                    }
                    Entry::Custom(name, factory) => registry.insert(name.into(), 1..=1, Arc::new(factory)),
                }
            }
            registry
        });
        &BUILTIN
    }

    /// Adds an operator, or overrides these versions of one. `factory` is called for each node that uses it.
    pub fn add<O: Operator + 'static>(
        &mut self,
        op: impl Into<OpCode>,
        versions: RangeInclusive<u32>,
        factory: impl Fn(&Node) -> Result<O> + Send + Sync + 'static,
    ) {
        self.insert(op.into(), versions, Arc::new(move |node| Ok(Box::new(Foreign(factory(node)?)))));
    }

    fn insert(&mut self, op: OpCode, versions: RangeInclusive<u32>, factory: Factory) {
        self.factories.entry(op).or_default().push((versions, factory));
    }

    /// The operators that are here, in no particular order.
    pub fn operators(&self) -> impl Iterator<Item = &OpCode> {
        self.factories.keys()
    }

    /// The lowest and highest version of an operator, if it is here.
    pub fn versions(&self, op: &OpCode) -> Option<RangeInclusive<u32>> {
        let ranges = self.factories.get(op)?.iter().map(|(versions, _)| versions.clone());
        ranges.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
    }

    /// Only the operators for which `is_chosen` holds.
    #[must_use]
    pub fn only(&self, is_chosen: impl Fn(&OpCode) -> bool) -> Self {
        let mut chosen = self.clone();
        chosen.factories.retain(|op, _| is_chosen(op));
        chosen
    }

    /// Whether there is a factory for a node's operator and version.
    pub fn supports(&self, node: &Node) -> bool {
        node.fused.is_some() || self.factory(node).is_some()
    }

    /// Whether a node would run rulite's own kernel.
    pub(crate) fn is_own(&self, node: &Node) -> bool {
        node.fused.is_some()
            || Option::zip(self.factory(node), Self::builtin().factory(node)).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
    }

    fn factory(&self, node: &Node) -> Option<&Factory> {
        let mut candidates = self.factories.get(&node.op)?.iter().rev();
        candidates.find(|(versions, _)| versions.contains(&node.version)).map(|(_, factory)| factory)
    }

    /// Makes the operator for a node.
    pub fn instantiate(&self, node: &Node) -> Result<Box<dyn Operator>> {
        let Node { op, version, .. } = node;
        if let Some(fused) = &node.fused {
            return ops::fused::instantiate(fused);
        }
        match (self.factory(node), self.versions(op)) {
            (Some(factory), _) => factory(node),
            (None, Some(known)) => Err(unsupported!("version {version} of {op} (the highest is {})", known.end())),
            (None, None) => Err(unsupported!("the operator {op}")),
        }
    }
}
