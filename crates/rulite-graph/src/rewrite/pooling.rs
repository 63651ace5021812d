//! PyTorch pads before it takes a maximum. Padding that no element is below changes nothing, and need not be made.

use rulite_tensor::DType;

use super::algebra::fused_activation;
use super::{Editor, NodeId, TensorId};
use crate::fused::Fused;
use crate::options::{Activation, Conv2DOptions, Padding, Pool2DOptions};
use crate::{Builtin, Node};

pub(super) fn skip_padding(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let pool = editor.node(id)?;
    let (([padded], _), options) = (pool.as_builtin(Builtin::MaxPool2d)?, pool.options.get::<Pool2DOptions>());
    let (_, pad) = editor.producer(padded).filter(|_| options.padding == Padding::Valid)?;
    let (input, sides) = editor.padding(pad)?;
    let [[0, 0], rows, columns, [0, 0]] = sides else { return None };
    let filler = match pad.inputs.len() {
        2 => is_never_negative(editor, input).then_some(0.0)?,
        3 => editor.scalar(pad.operand(2)?).filter(|&value| value <= f32::MIN)?,
        _ => return None,
    };
    let node = Fused::PaddedMaxPool { options, padding: [rows, columns], filler }.node([Some(input)]);
    let node = Node { outputs: pool.outputs.clone(), ..node };
    editor.evaluator().accepts(&node, editor.tensors()).then_some(())?;
    editor.fuse(id, node)
}

fn is_never_negative(editor: &Editor<'_>, tensor: TensorId) -> bool {
    let info = editor.info(tensor);
    let zero_point = info.quantization.affine().map(|affine| affine.zero_point);
    let activation = editor.producer(tensor).map(|(_, node)| match node.builtin() {
        Some(Builtin::Relu | Builtin::Relu6) => Activation::Relu,
        Some(Builtin::Conv2d) => node.options.get::<Conv2DOptions>().fused_activation_function,
        _ => fused_activation(node),
    });
    matches!((info.dtype, zero_point), (DType::I8, Some(-128)) | (DType::U8, Some(0)))
        || matches!(activation, Some(Activation::Relu | Activation::Relu6))
}
