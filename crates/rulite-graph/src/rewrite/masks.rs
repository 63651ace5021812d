//! Keras stretches a mask to the shape of the scores before it selects among them. The selection does that by itself.

use super::{Editor, NodeId};
use crate::Builtin;

pub(super) fn skip_stretching(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let mut select = editor.node(id)?.clone();
    let ([condition, scores, _], _) = select.as_builtin(Builtin::SelectV2)?;
    let ([all_true, mask], _) = editor.producer(condition)?.1.as_builtin(Builtin::LogicalAnd)?;
    let ([shape, value], _) = editor.producer(all_true)?.1.as_builtin(Builtin::Fill)?;
    let ([measured], _) = editor.producer(shape)?.1.as_builtin(Builtin::Shape)?;
    (measured == scores && editor.short_constant(value, 1)?.bytes() == [1]).then_some(())?;
    select.set_operand(0, mask);
    editor.replace(id, select);
    Some(())
}
