//! Short descriptions of a set of nodes, such as a fusion or a delegate's subset.

use std::collections::BTreeMap;

use rulite::internal::Subgraph;

use crate::terminal::listed;

/// As in `0-3, 7`, cut short if there are many.
pub(crate) fn ranges(nodes: &[usize]) -> String {
    const SHOWN: usize = 4;
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => listed(run),
    };
    let mut nodes = nodes.to_vec();
    nodes.sort_unstable();
    let mut runs = nodes.chunk_by(|a, b| a + 1 == *b);
    let shown = listed(runs.by_ref().take(SHOWN).map(range));
    if runs.next().is_some() { shown + ", ..." } else { shown }
}

/// As in `2 ADD, 1 MUL`.
pub(crate) fn operators(subgraph: &Subgraph, nodes: &[usize]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for node in nodes.iter().filter_map(|&node| subgraph.nodes.get(node)) {
        *counts.entry(node.op.to_string()).or_default() += 1;
    }
    listed(counts.iter().map(|(op, count)| format!("{count} {op}")))
}
