//! Lets convolutions pack float16 weights straight from the file, so that no float32 copy is ever made.

use rulite_tensor::DType;

use super::{Editor, NodeId};
use crate::Builtin;

const FILTER: usize = 1;

pub(super) fn read_directly(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let node = editor.node(id)?;
    let input = match node.builtin()? {
        Builtin::Conv2d | Builtin::DepthwiseConv2d | Builtin::FullyConnected => node.operand(0)?,
        Builtin::TransposeConv => node.operand(2)?,
        _ => return None,
    };
    let (_, widen) = editor.producer(node.operand(FILTER)?)?;
    let ([half], filter) = widen.as_builtin(Builtin::Dequantize).or_else(|| widen.as_builtin(Builtin::Cast))?;
    let types = [input, filter, half].map(|tensor| editor.info(tensor).dtype);
    if types != [DType::F32, DType::F32, DType::F16] || !editor.is_constant(half) {
        return None;
    }
    let mut node = node.clone();
    node.set_operand(FILTER, half);
    editor.replace(id, node);
    Some(())
}
