//! Converters leave an operator in floats if they have no integer form of it. One that only moves elements can move
//! the bytes instead, a quarter as much, and the conversions around it then meet and become a table.

use rulite_tensor::DType;

use super::region::MOST_NODES;
use super::{Editor, NodeId};
use crate::{Builtin, Node};

pub(super) fn before_moves(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let quantize = editor.node(id)?;
    let ([mut floats], output) = quantize.as_builtin(Builtin::Quantize)?;
    let bytes = editor.info(output);
    (matches!(bytes.dtype, DType::I8 | DType::U8) && bytes.quantization.affine().is_some()).then_some(())?;

    // From the last to the first.
    let mut moves = Vec::new();
    loop {
        let (_, node) = editor.sole_reader(floats).and(editor.producer(floats))?;
        (editor.info(floats).dtype == DType::F32 && moves.len() < MOST_NODES).then_some(())?;
        if node.builtin() == Some(Builtin::Dequantize) {
            break;
        }
        moves.push((only_moves(node).then(|| node.clone())?, bytes.with_shape(&editor.info(floats).shape)));
        floats = node.operand(0)?;
    }
    moves.first()?;

    let mut node = quantize.clone().reading([floats]);
    let mut result = bytes.with_shape(&editor.info(floats).shape);
    for (mut next, next_result) in moves.into_iter().rev() {
        next.set_operand(0, editor.insert(id, node, result));
        (node, result) = (next, next_result);
    }
    editor.replace(id, node);
    Some(())
}

/// Whether each element of the one output is an element of the first input.
fn only_moves(node: &Node) -> bool {
    use Builtin::*;
    let is_listed = matches!(
        node.builtin(),
        Some(
            DepthToSpace
                | ExpandDims
                | MirrorPad
                | Reshape
                | ResizeNearestNeighbor
                | ReverseV2
                | SpaceToDepth
                | Squeeze
                | Tile
                | Transpose
        )
    );
    is_listed && node.outputs.len() == 1
}
