//! Computes once, at load, what depends only on constants.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, slice};

use rulite_tensor::{Constant, ConstantId, Shape, TensorInfo};

use super::{Editor, NodeId};
use crate::{Builtin, Graph, OpCode, Options, TensorDef};

/// A result of this size is folded even if it has more elements than its inputs, as a filled or tiled one has.
const SMALL_BYTES: usize = 1 << 20;

/// Dequantizing two-bit weights multiplies their size by this.
const MOST_GROWTH: usize = 16;

/// Releasing less than this would mostly drop its neighbours' pages.
const WORTH_RELEASING: usize = 16 << 10;

/// Keeps look-ups short when a model applies one operator to the same constants in many ways.
const MOST_VARIANTS: usize = 64;

/// The constants that were computed from a graph's own. Its clones share them, and so do their interpreters.
#[derive(Clone, Default)]
pub(crate) struct Folded(Arc<Mutex<HashMap<Key, Vec<Variant>>>>);

/// An operator, its inputs, and its outputs' stored shapes.
type Key = (OpCode, Vec<Option<ConstantId>>, Vec<Shape>);

/// All else that a result depends on, and the result.
type Variant = ((Options, u32, Vec<TensorInfo>, bool), Vec<TensorDef>);

impl fmt::Debug for Folded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Folded").finish_non_exhaustive()
    }
}

pub(super) struct Folder<'a> {
    folded: &'a Folded,
    /// How many more bytes may be made, so that memory stays in proportion to the model.
    budget: usize,
    charged: HashSet<ConstantId>,
}

impl<'a> Folder<'a> {
    pub(super) fn new(graph: &'a Graph) -> Self {
        let budget = graph.constant_bytes().saturating_add(SMALL_BYTES).saturating_mul(MOST_GROWTH);
        Self { folded: &graph.folded, budget, charged: HashSet::new() }
    }

    pub(super) fn fold(&mut self, editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
        let (node, tensors, evaluator) = (editor.node(id)?, editor.tensors(), editor.evaluator());
        let inputs = || node.operands().map(|input| &tensors[input]);
        if !inputs().all(|input| input.constant.is_some()) || node.results().any(|it| editor.is_kept(it)) {
            return None;
        }
        let declared: Vec<_> = node.results().map(|output| editor.info(output).clone()).collect();
        // Strings have no size in advance, so nothing would bound them.
        let widest = declared.iter().try_fold(0, |widest, info| Some(info.dtype.bits()?.div_ceil(8).max(widest)))?;
        let elements = inputs().map(|input| input.info.shape.elements()).fold(0, usize::saturating_add);
        let limit = elements.saturating_mul(widest).max(SMALL_BYTES).min(self.budget);

        let ids = node.inputs.iter().map(|&input| tensors[input?].constant.as_ref().map(Constant::id));
        let key = (node.op.clone(), ids.collect(), declared.iter().map(|info| info.shape.clone()).collect());
        let rounds = declared.iter().any(|info| !info.quantization.is_none());
        let settings = (node.options.clone(), node.version, declared, rounds && evaluator.is_exact());
        // Held while computing, so that interpreters built at the same time share the result.
        let mut folded = self.folded.0.lock().unwrap_or_else(PoisonError::into_inner);
        let variants = folded.entry(key).or_default();
        let results = match variants.iter().find(|(known, _)| *known == settings) {
            Some((_, results)) => results.clone(),
            None => {
                let results: Vec<_> =
                    evaluator.evaluate(node, tensors, limit)?.into_iter().map(TensorDef::from).collect();
                let sources = inputs().flat_map(|input| &input.constant);
                sources.filter(|source| source.byte_len() >= WORTH_RELEASING).for_each(Constant::release);
                variants.extend((variants.len() < MOST_VARIANTS).then(|| (settings, results.clone())));
                results
            }
        };
        for constant in results.iter().flat_map(|result| &result.constant) {
            if self.charged.insert(constant.id()) {
                self.budget = self.budget.saturating_sub(constant.byte_len());
            }
        }
        editor.set_results(id, &results);
        Some(())
    }
}

/// Lowering has already expanded the input of a `DENSIFY`, so its output is that same constant.
pub(super) fn densify(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let ([input], output) = editor.node(id)?.as_builtin(Builtin::Densify)?;
    let dense = editor.tensors()[input].clone();
    if dense.constant.is_none() || dense.info != *editor.info(output) || editor.is_kept(output) {
        return None;
    }
    editor.set_results(id, slice::from_ref(&dense));
    Some(())
}
