//! Finds the operators that there is no kernel for, and says what to do about them.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;

use rulite_graph::internal::Graph;
use rulite_graph::{Builtin, OpCode};
use rulite_kernels::Registry;
use rulite_kernels::internal::HAS_ALL_FAMILIES;

use crate::{Cure, Error, Result, Wording};

/// An operator, in one version, that the model uses and the registry lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unclaimed {
    /// The operator.
    pub op: OpCode,
    /// The version that the model asks for.
    pub version: u32,
    /// The lowest and highest version in the registry, if it has any.
    pub known_versions: Option<RangeInclusive<u32>>,
    /// How many nodes use it.
    pub nodes: usize,
}

impl Unclaimed {
    /// What to do about it, in a Rust program.
    pub fn cure(&self) -> &'static str {
        self.typed_cure().worded(|_| None)
    }

    pub(crate) fn typed_cure(&self) -> Cure {
        match (&self.op, &self.known_versions) {
            (_, Some(known)) if self.version > *known.end() => Cure::Update,
            (OpCode::Custom(name), None) if name.starts_with("edgetpu-custom-op") => Cure::UseEdgeTpu,
            (_, None) if !HAS_ALL_FAMILIES => Cure::EnableOperators,
            (OpCode::Custom(name), None) if name.starts_with("Flex") => Cure::ExportWithoutFlex,
            _ => Cure::SupplyKernel,
        }
    }

    /// All of `list` in one message, which gives each cure once.
    pub(crate) fn summary(list: &[Self], wording: Wording) -> String {
        let mut groups: Vec<(Cure, Vec<String>)> = Vec::new();
        for unclaimed in list {
            match groups.iter_mut().find(|(cure, _)| *cure == unclaimed.typed_cure()) {
                Some((_, operators)) => operators.push(unclaimed.to_string()),
                None => groups.push((unclaimed.typed_cure(), vec![unclaimed.to_string()])),
            }
        }
        let line = |(cure, operators): (Cure, Vec<_>)| {
            format!("there is no kernel for {}; {}", operators.join(", "), cure.worded(wording))
        };
        Vec::from_iter(groups.into_iter().map(line)).join("\n")
    }
}

impl fmt::Display for Unclaimed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { op, version, known_versions, nodes } = self;
        let nodes = format_args!("{nodes} node{}", if *nodes == 1 { "" } else { "s" });
        match known_versions {
            None => write!(f, "{op} ({nodes})"),
            Some(known) if version < known.start() => {
                write!(f, "version {version} of {op} ({nodes}; the lowest here is {})", known.start())
            }
            Some(known) => write!(f, "version {version} of {op} ({nodes}; the highest here is {})", known.end()),
        }
    }
}

/// Checks that there is a kernel for each node that a run of the `roots` can reach.
pub(crate) fn check(graph: &Graph, roots: impl IntoIterator<Item = usize>, registry: &Registry) -> Result<()> {
    let (mut pending, mut seen) = (Vec::from_iter(roots), vec![false; graph.subgraphs.len()]);
    let (mut list, mut positions) = (Vec::<Unclaimed>::new(), HashMap::new());
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut seen[index], true) {
            continue;
        }
        for node in &graph.subgraphs[index].nodes {
            // These two read their subgraphs, and never run them.
            if !matches!(node.op, OpCode::Builtin(Builtin::StablehloScatter | Builtin::StablehloReduceWindow)) {
                pending.extend(node.callees().into_iter().map(|callee| callee as usize));
            }
            if !registry.supports(node) {
                let position = *positions.entry((&node.op, node.version)).or_insert_with(|| {
                    let known_versions = registry.versions(&node.op);
                    list.push(Unclaimed { op: node.op.clone(), version: node.version, known_versions, nodes: 0 });
                    list.len() - 1
                });
                list[position].nodes += 1;
            }
        }
    }
    if list.is_empty() { Ok(()) } else { Err(Error::Unclaimed(list)) }
}
