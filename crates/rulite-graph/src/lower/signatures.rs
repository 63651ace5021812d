use std::collections::{BTreeMap, HashSet};

use rulite_schema::internal as schema;

use crate::{Signature, Subgraph};

/// The signatures that fit their subgraphs. Tools that edit models leave stale ones behind, and LiteRT runs such a
/// model as long as nobody uses them.
pub(super) fn lower(stored: Vec<schema::Signature>, subgraphs: &[Subgraph]) -> Vec<Signature> {
    let set = |tensors: &[usize]| tensors.iter().copied().collect::<HashSet<_>>();
    let ends: Vec<_> = subgraphs.iter().map(|subgraph| (set(&subgraph.inputs), set(&subgraph.outputs))).collect();
    let lower = |stored: &schema::Signature| {
        let subgraph = stored.subgraph as usize;
        let (inputs, outputs) = ends.get(subgraph)?;
        let (inputs, outputs) = (names(&stored.inputs, inputs)?, names(&stored.outputs, outputs)?);
        Some(Signature { key: stored.key.clone(), subgraph, inputs, outputs })
    };
    let mut signatures = Vec::new();
    for stored in &stored {
        match lower(stored) {
            Some(signature) => signatures.push(signature),
            None => tracing::warn!(key = ?stored.key, "left out a signature that does not fit its subgraph"),
        }
    }
    signatures
}

/// Sorted by name; of equal names the last counts. `None` if a tensor is not `allowed`.
fn names(stored: &[(String, u32)], allowed: &HashSet<usize>) -> Option<Vec<(String, usize)>> {
    let entries = stored.iter().map(|(name, tensor)| Some((name.clone(), *allowed.get(&(*tensor as usize))?)));
    Some(entries.collect::<Option<BTreeMap<_, _>>>()?.into_iter().collect())
}
