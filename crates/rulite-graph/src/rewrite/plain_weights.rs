//! The one rewrite that comes before delegates see the graph.

use super::Evaluate;
use super::editor::Editor;
use super::fold::{self, Folder};
use crate::{Builtin, Graph};

impl Graph {
    /// A graph in which the constants behind `DENSIFY` and `DEQUANTIZE` are constants themselves, unless they are kept.
    /// The nodes that remain are as they were. The arguments are those of [`rewritten`](Self::rewritten).
    #[must_use]
    pub fn with_plain_weights(&self, evaluate: &dyn Evaluate, is_kept: &dyn Fn(usize, usize) -> bool) -> Self {
        let mut result = self.clone();
        let mut folder = Folder::new(self);
        for (index, subgraph) in result.subgraphs.iter_mut().enumerate() {
            let edges = subgraph.control_edges.take();
            let mut editor = Editor::new(subgraph, evaluate, |tensor| is_kept(index, tensor));
            editor.apply(fold::densify);
            editor.apply(|editor, id| {
                editor.node(id)?.builtin().filter(|&op| op == Builtin::Dequantize)?;
                folder.fold(editor, id)
            });
            editor.finish();

            let position = |old| subgraph.nodes.binary_search_by_key(&Some(old), |it| it.sources.first().copied()).ok();
            let renumber = |(from, to)| Some((position(from)?, position(to)?));
            subgraph.control_edges = edges.map(|edges| edges.into_iter().filter_map(renumber).collect());
        }
        result
    }
}
