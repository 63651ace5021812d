//! Finds attention: a matrix product, a softmax and another product, with the transposes that separate and join its heads.

use rulite_tensor::DType;

use super::algebra::fused_activation;
use super::transposes::Transpose;
use super::{Editor, NodeId, TensorId};
use crate::fused::{Attention, Fused, Operand, ScoreStep, Selection};
use crate::options::{Activation, BatchMatMulOptions, SoftmaxOptions};
use crate::{Builtin, Node};

/// Exporters put at most a scale, a mask and a reshape around each between the first product and the softmax.
const MOST_STEPS: usize = 6;

#[derive(Clone)]
struct Found {
    attention: Attention,
    operands: [TensorId; 3],
    mask: Option<TensorId>,
    last: NodeId,
}

pub(super) fn fuse(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let core = find(editor, id)?;
    // The kernel reads only some layouts, and the nodes that it would fall back on are better left as they are.
    let (last, node) = [core.with_rearrangements(editor), core].into_iter().find_map(|found| {
        let node =
            Fused::Attention(found.attention.into()).node(found.operands.map(Some).into_iter().chain([found.mask]));
        let node = Node { outputs: editor.node(found.last)?.outputs.clone(), ..node };
        editor.evaluator().accepts(&node, editor.tensors()).then_some((found.last, node))
    })?;
    editor.fuse(last, node)
}

/// The attention that starts with this product.
fn find(editor: &Editor<'_>, id: NodeId) -> Option<Found> {
    let ([queries, keys], mut scores, first) = product(editor, editor.node(id)?)?;
    let (mut attention, mut mask) = (Attention { scale: 1.0, beta: 1.0, ..Attention::default() }, None);
    let mut has_softmax = false;
    for _ in 0..=MOST_STEPS {
        let (id, node) = editor.sole_reader(scores).filter(|_| editor.info(scores).dtype == DType::F32)?;
        if let Some(([weights, values], _, second)) = product(editor, node) {
            // Constants are better packed once, by the product itself.
            let is_constant = editor.is_constant(keys) || editor.is_constant(values);
            (has_softmax && weights == scores && values != scores && !second.adj_x && !is_constant).then_some(())?;
            // The kernel scales the queries, which must not overflow or vanish where the scores would not.
            if mask.is_none() && attention.scale > 1.0 {
                attention.beta *= std::mem::replace(&mut attention.scale, 1.0);
            }
            ((1e-6..=1.0).contains(&attention.scale.abs()) && attention.beta.is_finite()).then_some(())?;
            attention.operands =
                [first.adj_x, !first.adj_y, second.adj_y].map(|swapped| Operand { swapped, ..Operand::default() });
            return Some(Found { attention, operands: [queries, keys, values], mask, last: id });
        }
        let other = node.operands().find(|&input| input != scores);
        let number = other.filter(|&other| editor.info(other).shape.rank() <= 2).and_then(|other| editor.scalar(other));
        let factor = if mask.is_none() { &mut attention.scale } else { &mut attention.beta };
        (fused_activation(node) == Activation::None && node.outputs.len() == 1).then_some(())?;
        match (node.builtin()?, node.inputs.len(), has_softmax) {
            (Builtin::Reshape, ..) => attention.scores.push(ScoreStep::Reshape(reshape(editor, node)?.1)),
            (Builtin::Mul, 2, false) => *factor *= number?,
            (Builtin::Div, 2, false) if node.operand(0) == Some(scores) => *factor /= number?,
            (Builtin::Add, 2, false) if mask.is_none() => {
                mask = Some(other.filter(|&mask| editor.info(mask).dtype == DType::F32)?);
                attention.scores.push(ScoreStep::Mask);
            }
            (Builtin::SelectV2, 3, false) if mask.is_none() => {
                let ([flags, if_set, if_clear], _) = node.as_builtin(Builtin::SelectV2)?;
                let (closed, filler) = if if_set == scores { (false, if_clear) } else { (true, if_set) };
                let least_rank = editor.info(filler).shape.rank();
                attention.selection = Some(Selection { closed, filler: editor.scalar(filler)?, least_rank });
                mask = Some(flags).filter(|&flags| editor.info(flags).dtype == DType::Bool);
                attention.scores.push(mask.and(Some(ScoreStep::Mask))?);
            }
            (Builtin::Softmax, 1, false) => {
                attention.beta *= node.options.get::<SoftmaxOptions>().beta;
                has_softmax = true;
            }
            _ => return None,
        }
        scores = node.result()?;
    }
    None
}

impl Found {
    /// The same, with the transposes and reshapes that only it needs.
    fn with_rearrangements(&self, editor: &Editor<'_>) -> Self {
        let mut found = self.clone();
        let private_producer = |tensor| editor.sole_reader(tensor).and(editor.producer(tensor)).map(|(_, node)| node);
        for (tensor, operand) in found.operands.iter_mut().zip(&mut found.attention.operands) {
            let reshaped = private_producer(*tensor).and_then(|node| reshape(editor, node));
            let before = reshaped.as_ref().map_or(*tensor, |&(input, _)| input);
            if let Some(transpose) = private_producer(before).and_then(|node| Transpose::of(editor, node)) {
                *tensor = transpose.input;
                (operand.order, operand.shape) = (Some(transpose.order), reshaped.map(|(_, shape)| shape));
            }
        }

        let next = |id| editor.sole_reader(editor.node(id)?.result()?);
        let reshaped = next(found.last).and_then(|(id, node)| Some((id, reshape(editor, node)?.1)));
        if let Some((id, node)) = next(reshaped.as_ref().map_or(found.last, |&(id, _)| id))
            && let Some(transpose) = Transpose::of(editor, node)
        {
            found.attention.output_shape = reshaped.map(|(_, shape)| shape);
            (found.attention.output_order, found.last) = (Some(transpose.order), id);
        }
        found
    }
}

/// The inputs, output and options of a float32 `BATCH_MATMUL`.
fn product(editor: &Editor<'_>, node: &Node) -> Option<([TensorId; 2], TensorId, BatchMatMulOptions)> {
    let ([left, right], output) = node.as_builtin(Builtin::BatchMatmul)?;
    let is_float = [left, right, output].iter().all(|&tensor| editor.info(tensor).dtype == DType::F32);
    is_float.then(|| ([left, right], output, node.options.get()))
}

/// The input and new shape of a `RESHAPE` to a constant shape.
fn reshape(editor: &Editor<'_>, node: &Node) -> Option<(TensorId, Vec<i64>)> {
    let ([input, shape], output) = node.as_builtin(Builtin::Reshape)?;
    // In any other form, the shape is taken from the options.
    let is_list = editor.info(shape).dtype == DType::I32 && editor.info(shape).shape.rank() == 1;
    Some((input, editor.integers(shape).filter(|_| is_list && editor.is_same_encoding(input, output))?))
}
