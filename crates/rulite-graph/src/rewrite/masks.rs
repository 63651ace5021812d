//! Turns a mask that selects among the scores of attention into one that is added to them, which its kernel can take.

use rulite_tensor::{DType, Tensor};

use super::{Editor, NodeId};
use crate::{Builtin, Node, Options};

/// A number this far below zero is not changed by adding any score that a model could mean.
const SWAMPING: f32 = -1e30;

pub(super) fn make_additive(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let select = editor.node(id)?.clone();
    let ([condition, scores, filler], output) = select.as_builtin(Builtin::SelectV2)?;
    editor.scalar(filler).filter(|&filler| filler <= SWAMPING && editor.info(scores).dtype == DType::F32)?;
    (editor.sole_reader(output)?.1.builtin() == Some(Builtin::Softmax)).then_some(())?;

    let condition = unstretched(editor, condition, scores).unwrap_or(condition);
    let mask = editor.info(scores).with_shape(&editor.info(condition).shape);
    let zero = editor.add_constant(Tensor::from_slice([], &[0.0f32]).ok()?);
    let mask = editor.insert(id, Node { inputs: [condition, zero, filler].map(Some).into(), ..select }, mask);
    editor.replace(id, Node { inputs: vec![Some(scores), Some(mask)], ..Node::new(Builtin::Add, Options::None) });
    Some(())
}

/// What Keras stretched to the shape of `scores` to make `condition`. The addition will do that by itself.
fn unstretched(editor: &Editor<'_>, condition: usize, scores: usize) -> Option<usize> {
    let ([all_true, mask], _) = editor.producer(condition)?.1.as_builtin(Builtin::LogicalAnd)?;
    let ([shape, value], _) = editor.producer(all_true)?.1.as_builtin(Builtin::Fill)?;
    let ([measured], _) = editor.producer(shape)?.1.as_builtin(Builtin::Shape)?;
    (measured == scores && editor.tensors()[value].view()?.bytes() == [1]).then_some(mask)
}
