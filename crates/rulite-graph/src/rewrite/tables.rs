//! Any function of one 8-bit tensor's elements, however many nodes spell it, is a table of 256 bytes.
//!
//! The table is filled by the kernels that would have run, so it gives their bytes exactly.

use std::sync::Arc;

use rulite_tensor::{DType, Tensor};

use super::region::{MOST_NODES, Region};
use super::{Editor, NodeId, TensorId};
use crate::fused::Fused;
use crate::{Builtin, Node, TensorDef};

pub(super) fn fuse(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let node =
        editor.node(id).filter(|node| is_pointwise(editor, node) && node.results().all(|it| is_bytes(editor, it)))?;
    let input = farthest_input(editor, id, node)?;
    let region = Region::between(editor, &[input], id)?;
    let table = Fused::Table { entries: Arc::new(fill(editor, &region)?), least_rank: region.least_rank(editor) };
    editor.replace(id, table.node([Some(input)]));
    Some(())
}

/// Whether each output element depends only on the elements at the same place, and on constants of one element.
fn is_pointwise(editor: &Editor<'_>, node: &Node) -> bool {
    use Builtin::*;
    let is_listed = matches!(node.fused, Some(Fused::Table { .. }))
        || matches!(
            node.builtin(),
            Some(
                Abs | Add
                    | Cast
                    | Ceil
                    | Cos
                    | Dequantize
                    | Div
                    | Elu
                    | Exp
                    | Floor
                    | Gelu
                    | HardSwish
                    | LeakyRelu
                    | Log
                    | Logistic
                    | Maximum
                    | Minimum
                    | Mul
                    | Neg
                    | Pow
                    | Prelu
                    | Quantize
                    | Relu
                    | Relu0To1
                    | Relu6
                    | ReluN1To1
                    | Round
                    | Rsqrt
                    | Sign
                    | Sin
                    | Sqrt
                    | Square
                    | SquaredDifference
                    | Sub
                    | Tanh
            )
        );
    let is_uniform = |tensor: TensorId| {
        editor.is_same_encoding(tensor, tensor)
            && (!editor.is_constant(tensor) || editor.info(tensor).shape.elements() == 1)
    };
    is_listed && node.outputs.len() == 1 && node.operands().chain(node.results()).all(is_uniform)
}

fn is_bytes(editor: &Editor<'_>, tensor: TensorId) -> bool {
    matches!(editor.info(tensor).dtype, DType::I8 | DType::U8)
}

/// The earliest 8-bit tensor from which two or more pointwise nodes lead to `last`, and nowhere else.
fn farthest_input(editor: &Editor<'_>, id: NodeId, last: &Node) -> Option<TensorId> {
    let (mut inside, mut inputs, mut farthest) = (vec![id], Vec::new(), None);
    let mut newest = last;
    while inside.len() < MOST_NODES {
        inputs.extend(newest.operands().filter(|&input| !editor.is_constant(input)));
        inputs.sort_unstable();
        inputs.dedup();
        if let [input] = inputs[..]
            && inside.len() > 1
            && is_bytes(editor, input)
        {
            farthest = Some(input);
        }
        let absorbed = inputs.iter().enumerate().find_map(|(position, &input)| {
            let stays_inside = editor.is_private(input) && editor.readers(input).all(|reader| inside.contains(&reader));
            Some((position, editor.producer(input).filter(|(_, node)| stays_inside && is_pointwise(editor, node))?))
        });
        let Some((position, (id, node))) = absorbed else { break };
        inputs.remove(position);
        inside.push(id);
        newest = node;
    }
    farthest
}

/// Runs the region on every byte.
fn fill(editor: &Editor<'_>, region: &Region) -> Option<[u8; 256]> {
    let mut chain = region.extract(editor);
    let input = &mut chain.tensors[chain.inputs[0]];
    *input = Tensor::from_bytes(input.info.with_shape([256]), &Vec::from_iter(0..=u8::MAX)).ok()?.into();
    for node in &chain.nodes {
        let result = editor.evaluator().evaluate(node, &chain.tensors, usize::MAX)?.pop()?;
        chain.tensors[node.outputs[0]] = TensorDef::from(result);
    }
    chain.tensors[chain.outputs[0]].view()?.bytes().try_into().ok()
}
