//! Finds the operators that there is no kernel for, and says what to do about them.

use std::collections::HashMap;
use std::fmt;
use std::ops::RangeInclusive;

use rulite_graph::internal::Graph;
use rulite_graph::{Builtin, OpCode};
use rulite_kernels::Registry;

use crate::{Error, Result};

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
    /// What to do about it.
    pub fn cure(&self) -> &'static str {
        match (&self.op, &self.known_versions) {
            (_, Some(known)) if self.version > *known.end() => {
                "the model is newer than these kernels: update rulite, or convert the model with an older converter"
            }
            (OpCode::Custom(name), None) if name.starts_with("Flex") => {
                "Flex operators are parts of TensorFlow itself, left in by `SELECT_TF_OPS`: export the model again with \
                 `converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]`"
            }
            (OpCode::Custom(name), None) if name.starts_with("edgetpu-custom-op") => {
                "this file was compiled for a Coral Edge TPU and holds code only for that chip: use the model that \
                 `edgetpu_compiler` was given, usually of the same name without `_edgetpu`"
            }
            _ => "supply a kernel with `InterpreterBuilder::operator`, or export the model without the operator",
        }
    }

    /// All of `list` in one message, which gives each cure once.
    pub(crate) fn summary(list: &[Self]) -> String {
        let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
        for unclaimed in list {
            match groups.iter_mut().find(|(cure, _)| *cure == unclaimed.cure()) {
                Some((_, operators)) => operators.push(unclaimed.to_string()),
                None => groups.push((unclaimed.cure(), vec![unclaimed.to_string()])),
            }
        }
        let line = |(cure, operators): (_, Vec<_>)| format!("there is no kernel for {}; {cure}", operators.join(", "));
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
