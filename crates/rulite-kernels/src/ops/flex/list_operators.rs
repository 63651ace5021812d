//! The TensorList operators, in which Keras loops collect their results. All their outputs are sized as they run.

use rulite_tensor::{Shape, TensorView};

use super::list::List;
use super::list_editor::ListEditor;
use super::partial_shape::PartialShape;
use crate::error::{ensure, invalid};
use crate::shapes::size;
use crate::types::{Integers, with_type};
use crate::{EvalNode, Operator, PrepareNode, Result};

type Eval = dyn Fn(&mut EvalNode<'_>) -> Result<()> + Send;

struct ListOperator {
    inputs: usize,
    outputs: usize,
    eval: Box<Eval>,
}

impl Operator for ListOperator {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(self.inputs..=self.inputs, self.outputs)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        (self.eval)(node)
    }
}

pub(super) fn operator(
    inputs: usize,
    outputs: usize,
    eval: impl Fn(&mut EvalNode<'_>) -> Result<()> + Send + 'static,
) -> Result<Box<dyn Operator>> {
    Ok(Box::new(ListOperator { inputs, outputs, eval: Box::new(eval) }))
}

/// From an element shape and a capacity.
pub(super) fn empty(node: &mut EvalNode<'_>) -> Result<()> {
    let (shape, capacity) = (shape_input(node, 0)?, scalar(node, 1, "capacity")?);
    ListEditor::new(node, shape, capacity).map(drop)
}

/// From an element shape and a length.
pub(super) fn reserve(node: &mut EvalNode<'_>) -> Result<()> {
    let (shape, len) = (shape_input(node, 0)?, size("length", scalar(node, 1, "length")?)?);
    ListEditor::new(node, shape, -1)?.resize(node, len)
}

/// From a tensor and an element shape.
pub(super) fn from_tensor(node: &mut EvalNode<'_>) -> Result<()> {
    let (tensor, shape) = (node.input(0)?, shape_input(node, 1)?);
    let (mut editor, rows) = (ListEditor::new(node, shape, -1)?, row_count(tensor)?);
    editor.resize(node, rows)?;
    set_rows(node, &mut editor, 0..rows as i64, tensor)
}

/// From a list, a tensor, and an index for each of its rows.
pub(super) fn scatter_into(node: &mut EvalNode<'_>) -> Result<()> {
    let (mut editor, tensor, indices) = (ListEditor::of_input(node)?, node.input(1)?, Integers::of(node.input(2)?)?);
    let (len, rows) = (editor.list()?.len(), row_count(tensor)?);
    ensure!(indices.len() == rows, "there are {} indices for {rows} rows", indices.len());
    if let Some(last) = indices.iter().max() {
        editor.resize(node, len.max(size("index", last)? + 1))?;
    }
    set_rows(node, &mut editor, indices.iter(), tensor)
}

/// From a list, an index and a tensor.
pub(super) fn set_item(node: &mut EvalNode<'_>, grows: bool) -> Result<()> {
    let (mut editor, index, item) = (ListEditor::of_input(node)?, scalar(node, 1, "index")?, node.input(2)?);
    if grows {
        let len = editor.list()?.len();
        editor.resize(node, len.max(size("index", index)? + 1))?;
    }
    editor.set(node, index, item.dtype(), item.shape(), item.bytes())
}

/// From a list and a tensor.
pub(super) fn push_back(node: &mut EvalNode<'_>) -> Result<()> {
    let (mut editor, item) = (ListEditor::of_input(node)?, node.input(1)?);
    let (len, capacity) = editor.list().map(|list| (list.len(), list.capacity))?;
    ensure!(capacity < 0 || (len as i64) < capacity, "the list is full: it holds at most {capacity}");
    editor.resize(node, len + 1)?;
    editor.set(node, len as i64, item.dtype(), item.shape(), item.bytes())
}

/// From a list and an element shape, to the shortened list and its last element.
pub(super) fn pop_back(node: &mut EvalNode<'_>) -> Result<()> {
    let (mut editor, hint) = (ListEditor::of_input(node)?, shape_input(node, 1)?);
    let last = editor.list()?.len().checked_sub(1);
    let last = last.ok_or_else(|| invalid!("the list is empty, so nothing can be popped"))?;
    editor.list()?.copy_out([last].into_iter(), &[], &hint, node, 1)?;
    editor.resize(node, last)
}

/// From a list and a length.
pub(super) fn resize(node: &mut EvalNode<'_>) -> Result<()> {
    let len = size("length", scalar(node, 1, "length")?)?;
    ListEditor::of_input(node)?.resize(node, len)
}

/// From a list, an index and an element shape.
pub(super) fn get_item(node: &mut EvalNode<'_>) -> Result<()> {
    let (list, index, hint) = (List::of(node.input(0)?)?, scalar(node, 1, "index")?, shape_input(node, 2)?);
    list.copy_out([list.position(index)?].into_iter(), &[], &hint, node, 0)
}

/// From a list, indices and an element shape.
pub(super) fn gather(node: &mut EvalNode<'_>) -> Result<()> {
    let (list, indices, hint) = (List::of(node.input(0)?)?, Integers::of(node.input(1)?)?, shape_input(node, 2)?);
    indices.iter().try_for_each(|index| list.position(index).map(drop))?;
    list.copy_out(indices.iter().map(|index| index as usize), &[indices.len()], &hint, node, 0)
}

/// From a list and an element shape.
pub(super) fn stack(node: &mut EvalNode<'_>, expected_len: Option<usize>) -> Result<()> {
    let (list, hint) = (List::of(node.input(0)?)?, shape_input(node, 1)?);
    let (len, expected) = (list.len(), expected_len.unwrap_or(list.len()));
    ensure!(len == expected, "the list has {len} elements, but the model was exported for {expected}");
    list.copy_out(0..len, &[len], &hint, node, 0)
}

/// From a list, an element shape and the first dimension of each element, to the joined elements and those dimensions.
pub(super) fn concatenate(node: &mut EvalNode<'_>) -> Result<()> {
    let (list, hint, rows) = (List::of(node.input(0)?)?, shape_input(node, 1)?, Integers::of(node.input(2)?)?);
    let lengths =
        list.concatenate(&hint, |position| (position < rows.len()).then(|| rows.at(position))?.try_into().ok(), node)?;
    put_integers(node, 1, [lengths.len()].into(), &lengths)
}

pub(super) fn length(node: &mut EvalNode<'_>) -> Result<()> {
    let len = List::of(node.input(0)?)?.len();
    put_integers(node, 0, Shape::scalar(), &[len as i64])
}

pub(super) fn element_shape(node: &mut EvalNode<'_>) -> Result<()> {
    match List::of(node.input(0)?)?.element_shape.0 {
        Some(dims) => put_integers(node, 0, [dims.len()].into(), &dims),
        None => put_integers(node, 0, Shape::scalar(), &[-1]),
    }
}

fn scalar(node: &mut EvalNode<'_>, input: usize, role: &str) -> Result<i64> {
    Integers::of(node.input(input)?)?.exactly(role).map(|[value]| value)
}

fn shape_input(node: &mut EvalNode<'_>, input: usize) -> Result<PartialShape> {
    PartialShape::spelled_by(node.input(input)?)
}

fn row_count(tensor: TensorView<'_>) -> Result<usize> {
    tensor
        .shape()
        .first()
        .copied()
        .ok_or_else(|| invalid!("the tensor is a scalar, but needs rows to make elements of"))
}

fn set_rows(
    node: &mut EvalNode<'_>,
    editor: &mut ListEditor<'_>,
    indices: impl Iterator<Item = i64>,
    tensor: TensorView<'_>,
) -> Result<()> {
    let row_len = tensor.bytes().len() / row_count(tensor)?.max(1);
    indices.enumerate().try_for_each(|(row, index)| {
        editor.set(node, index, tensor.dtype(), &tensor.shape()[1..], &tensor.bytes()[row * row_len..][..row_len])
    })
}

fn put_integers(node: &mut EvalNode<'_>, index: usize, shape: Shape, values: &[i64]) -> Result<()> {
    let output = node.resize_output(index, shape)?;
    with_type!(output.dtype(), T in [i32, i64] => {
        output.into_data::<T>()?.iter_mut().zip(values).for_each(|(to, &from)| *to = from as T);
        Ok(())
    })
}
