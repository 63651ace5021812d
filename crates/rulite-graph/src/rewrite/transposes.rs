//! Merges transposes, cancels them, or leaves them to a matrix product.

use rulite_tensor::Tensor;

use super::{Editor, NodeId, TensorId};
use crate::options::BatchMatMulOptions;
use crate::{Builtin, Node};

/// A `TRANSPOSE` with a constant permutation that changes nothing else.
pub(super) struct Transpose {
    pub(super) input: TensorId,
    output: TensorId,
    /// For each axis of the output, the input's.
    pub(super) order: Vec<usize>,
}

impl Transpose {
    pub(super) fn of(editor: &Editor<'_>, node: &Node) -> Option<Self> {
        let ([input, order], output) = node.as_builtin(Builtin::Transpose)?;
        let order = editor.integers(order)?;
        let rank = order.len() as i64;
        let order: Vec<_> =
            order.into_iter().map(|axis| (if axis < 0 { axis + rank } else { axis }) as usize).collect();
        let is_permutation = (0..order.len()).all(|axis| order.contains(&axis));
        (is_permutation && editor.is_same_encoding(input, output)).then_some(Self { input, output, order })
    }

    /// Makes node `id`, which is a `TRANSPOSE`, do this one.
    fn assign(&self, editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
        if self.order.is_sorted() && editor.redirect(self.output, self.input).is_some() {
            return Some(());
        }
        let order: Vec<_> = self.order.iter().map(|&axis| axis as i32).collect();
        let order = editor.add_constant(Tensor::from_slice([order.len()], &order).ok()?);
        let node = editor.node(id)?.clone().reading([self.input, order]);
        editor.replace(id, node);
        Some(())
    }
}

/// Two transposes in a row are one, or none.
pub(super) fn merge(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let second = Transpose::of(editor, editor.node(id)?)?;
    let first = editor.producer(second.input).and_then(|(_, node)| Transpose::of(editor, node));
    match first.filter(|first| first.order.len() == second.order.len()) {
        Some(first) => {
            let order = second.order.iter().map(|&axis| first.order[axis]).collect();
            Transpose { input: first.input, output: second.output, order }.assign(editor, id)
        }
        None if second.order.is_sorted() => editor.redirect(second.output, second.input),
        None => None,
    }
}

/// A `BATCH_MATMUL` can read either side's last two axes swapped. Whatever is left of the transpose keeps the innermost
/// axis in place, and so copies whole rows.
pub(super) fn into_matmul(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let mut transpose = Transpose::of(editor, editor.node(id)?)?;
    let last = transpose.order.len().checked_sub(1).filter(|&last| last > 0 && transpose.order[last - 1] == last)?;
    let (product_id, product) = editor.sole_reader(transpose.output)?;
    let ([x, y], _) = product.as_builtin(Builtin::BatchMatmul)?;
    let mut options = product.options.get::<BatchMatMulOptions>();
    options.adj_x ^= x == transpose.output;
    options.adj_y ^= y == transpose.output;
    let product = Node { options: options.into(), ..product.clone() };
    editor.replace(product_id, product);

    transpose.order.swap(last - 1, last);
    let swapped = editor.tensor_mut(transpose.output);
    if swapped.info.shape.rank() == last + 1 {
        swapped.info.shape.swap(last - 1, last);
        swapped.shape_signature.iter_mut().for_each(|signature| signature.swap(last - 1, last));
    }
    transpose.assign(editor, id)
}
