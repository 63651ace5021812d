//! Finds where a loop sets one row of a list, as Keras' recurrent layers do on every step.
//!
//! The converter writes `list[:index] + row + list[index + 1:]`. The shapes of those slices depend on data, so each round
//! would prepare them again, and nothing after the loop would have a static shape.

use rulite_tensor::DType;

use super::algebra::fused_activation;
use super::{Editor, NodeId};
use crate::Builtin;
use crate::fused::Fused;
use crate::options::{Activation, ConcatenationOptions};

pub(super) fn set_row(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let join = editor.node(id)?;
    let ([head, row, tail], output) = join.as_builtin(Builtin::Concatenation)?;
    (join.options.get::<ConcatenationOptions>() == ConcatenationOptions::default()).then_some(())?;
    let ([list, origin, head_size], _) = editor.producer(head)?.1.as_builtin(Builtin::Slice)?;
    let ([same_list, tail_start, to_end], _) = editor.producer(tail)?.1.as_builtin(Builtin::Slice)?;
    let (index, next) = (leading_scalar(editor, head_size, -1)?, leading_scalar(editor, tail_start, 0)?);
    // This is also the loop's next index, and so an output.
    let (_, sum) = editor.definition(next)?;
    let ([same_index, step], _) = sum.as_builtin(Builtin::Add)?;

    let is_pattern = (list, index) == (same_list, same_index)
        && (is_all(editor, origin, 0) && is_all(editor, to_end, -1))
        && (editor.integers(step)? == [1] && fused_activation(sum) == Activation::None)
        && [index, step, next].iter().all(|&it| editor.info(it).quantization.is_none())
        && [list, head, row, tail].iter().all(|&part| editor.is_same_encoding(part, output));
    is_pattern.then(|| editor.replace(id, Fused::SetRow.node([list, row, index].map(Some))))
}

/// The int32 at the start of `vector`, if the rest of that is a constant and all `filler`.
fn leading_scalar(editor: &Editor<'_>, vector: usize, filler: i64) -> Option<usize> {
    let ([first, rest], _) = editor.producer(vector)?.1.as_builtin(Builtin::Concatenation)?;
    let ([scalar, shape], _) = editor.producer(first)?.1.as_builtin(Builtin::Reshape)?;
    let fits = editor.info(scalar).dtype == DType::I32 && editor.integers(shape)? == [1];
    (fits && is_all(editor, rest, filler)).then_some(scalar)
}

fn is_all(editor: &Editor<'_>, constant: usize, value: i64) -> bool {
    editor.integers(constant).is_some_and(|values| values.iter().all(|&other| other == value))
}
