//! Passes that make a graph cheaper to run and leave its results alone.
//!
//! A rewrite holds for every input shape: stored shapes may suggest one, but never justify it. It holds for every
//! value, NaN and the infinities included, and never changes an integer result.
//! It reaches across no kept tensor, and no node that is custom, overridden, random or stateful; the
//! [`Editor`] hides those from the passes.

mod activations;
mod algebra;
mod arguments;
mod attention;
mod editor;
mod enlargements;
mod fold;
mod half_filters;
mod inline;
mod lists;
mod masks;
mod normalize;
mod plain_weights;
mod pooling;
mod quantize_early;
mod region;
mod tables;
mod transposes;

use rulite_tensor::Tensor;

use self::editor::Editor;
pub(crate) use self::fold::Folded;
use self::fold::Folder;
use crate::ids::{NodeId, TensorId};
use crate::{Graph, Node, TensorDef};

/// What rewrites need from whoever runs the graph.
pub trait Evaluate {
    /// Whether rulite's own kernel will run this node, rather than a user's, a delegate's or none.
    fn is_own(&self, node: &Node) -> bool;

    /// Whether quantized results are rounded as LiteRT's reference kernels round them.
    fn is_exact(&self) -> bool;

    /// Whether a node can be prepared for its inputs' stored shapes.
    fn accepts(&self, node: &Node, tensors: &[TensorDef]) -> bool;

    /// Runs a node whose inputs are all constants. `None` if it fails, or would need over `byte_limit` for its outputs.
    fn evaluate(&self, node: &Node, tensors: &[TensorDef], byte_limit: usize) -> Option<Vec<Tensor>>;
}

/// A pass looks at one node, and rewrites the graph around it if it can. `None` only says that it did not.
type Pass = fn(&mut Editor<'_>, NodeId) -> Option<()>;

/// These see the nodes in order, after constants have been folded. Each has seen all nodes before the next starts.
const PASSES: &[Pass] = &[
    transposes::merge,
    transposes::into_matmul,
    masks::skip_stretching,
    pooling::skip_padding,
    attention::fuse,
    tables::fuse,
    normalize::fuse,
    activations::softplus,
    activations::fuse,
];

impl Graph {
    /// A graph that gives the same outputs with less work.
    ///
    /// Subgraphs and tensors keep their indices. Tensors for which `is_kept(subgraph, tensor)` holds are still computed;
    /// others may no longer be. Constants that are computed here are shared with other rewrites of this graph's clones.
    #[must_use]
    pub fn rewritten(&self, evaluate: &dyn Evaluate, is_kept: &dyn Fn(usize, usize) -> bool) -> Self {
        let _span = tracing::debug_span!("rewrite").entered();
        let mut result = self.clone();
        let mut inliner = inline::Inliner::new(self, evaluate, is_kept);
        let mut folder = Folder::new(self);
        let counters = lists::counters(self);
        // Decompositions that were inlined everywhere never run, and are not worth the time.
        let mut pending: Vec<_> = self.signatures.iter().map(|signature| signature.subgraph).chain([0]).collect();
        let mut seen = vec![false; self.subgraphs.len()];
        while let Some(index) = pending.pop() {
            if seen.get_mut(index).is_none_or(|seen| std::mem::replace(seen, true)) {
                continue;
            }
            let subgraph = &mut result.subgraphs[index];
            let stored_tensors = subgraph.tensors.len();
            inliner.inline(subgraph);
            let mut editor =
                Editor::new(subgraph, evaluate, |tensor| tensor < stored_tensors && is_kept(index, tensor));
            editor.apply(fold::densify);
            editor.apply(half_filters::read_directly);
            editor.apply(|editor, id| folder.fold(editor, id));
            let mut editor = editor.apply_growing(quantize_early::before_moves);
            editor = editor.apply_growing(enlargements::convolve_first);
            // Some of the new nodes read only constants.
            editor.apply(|editor, id| folder.fold(editor, id));
            editor.apply(|editor, id| lists::set_row(editor, id, &counters[index]));
            PASSES.iter().for_each(|pass| editor.apply(pass));
            editor.finish();
            pending.extend(subgraph.nodes.iter().flat_map(Node::callees).map(|callee| callee as usize));
        }
        result
    }
}
