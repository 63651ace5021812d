//! Operators that read or overwrite a box inside a tensor.

use rulite_graph::Options;
use rulite_graph::options::StridedSliceOptions;
use rulite_tensor::Shape;

use super::arguments::{expect_integers, index_within, integers, per_axis};
use super::elements::{Block, Output, Source};
use super::reorder::from_window;
use super::reshape::splice;
use super::window::Window;
use super::{Eval, eval};
use crate::error::{ensure, invalid};
use crate::geometry::{self, Range, start_within};
use crate::shapes::{dims, size};
use crate::types::{Integers, require_type};
use crate::{PrepareNode, Result};

pub(super) fn slice(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(3..=3, 1)?;
    let input = &node.input(0)?.shape;
    expect_integers(node, "start", 1, &[input.rank()])?;
    let sizes = per_axis(node, "size", 2, input.rank())?;
    if node.constant(1).is_none() && sizes.iter().all(|len| len != -1) {
        return moving_slice(node, sizes.iter().map(|len| size("size of the slice", len)).collect::<Result<_>>()?);
    }
    let ranges = geometry::slice(input, integers(node, 1)?.iter().zip(sizes.iter()))?.into_iter().enumerate();
    let window = ranges.fold(Window::whole(input), |window, (axis, range)| window.narrow(axis, range.first, range.len));
    from_window(node, window.shape(), &window)
}

/// A slice of a fixed shape whose start is read on each run, so that the shapes after it stay fixed too.
fn moving_slice(node: &mut PrepareNode<'_>, shape: Shape) -> Result<Eval> {
    let input = node.input(0)?;
    let block = Block::new(input.dtype, &corner("slice", &shape, &input.shape)?, &Window::whole(&shape))?;
    let (output, outer) = (Output::declare(node, 0, input.dtype, shape)?, input.shape.clone());
    eval(move |node| {
        let mut from = 0;
        for ((first, &len), &dim) in Integers::of(node.input(1)?)?.iter().zip(&*output.shape).zip(&*outer) {
            from = from * dim + start_within(first, len, dim)?;
        }
        let mut target = output.open(node)?;
        target.copy_block(&block, Source::of(node, 0)?, from, 0)?;
        target.finish(node)
    })
}

pub(super) fn dynamic_update_slice(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(3..=3, 1)?;
    let (input, update) = (node.input(0)?, node.input(1)?);
    require_type("update", update.dtype, &[input.dtype])?;
    expect_integers(node, "start", 2, &[input.shape.rank()])?;
    let block =
        Block::new(input.dtype, &Window::whole(&update.shape), &corner("update", &update.shape, &input.shape)?)?;
    let output = Output::declare(node, 0, input.dtype, &input.shape)?.over(node, 0)?;
    eval(move |node| {
        let (starts, update) = (Integers::of(node.input(2)?)?, node.input(1)?);
        let axes = starts.iter().zip(&**update.shape()).zip(&*output.shape);
        let to = axes.fold(0, |to, ((first, &len), &dim)| to * dim + first.clamp(0, (dim - len) as i64) as usize);
        let mut target = output.open_as_state(node, 0)?;
        target.copy_block(&block, Source::of(node, 1)?, 0, to)?;
        target.finish(node)
    })
}

/// The first input, with the rows of the second in place of the one row whose index is the third.
pub(super) fn set_row(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    let (list, rows) = (node.input(0)?, &node.input(1)?.shape);
    let (len, added, row) = match (&list.shape[..], &rows[..]) {
        ([len, row @ ..], [added, same @ ..]) if *len > 0 && row == same => (*len, *added, row),
        _ => return Err(invalid!("a list of shape {} cannot take a row of shape {rows}", list.shape)),
    };
    let output = Output::declare(node, 0, list.dtype, splice(&list.shape, 0..1, &[len - 1 + added]))?;
    let output = if added == 1 { output.over(node, 0)? } else { output };
    let row_len: usize = row.iter().product();
    eval(move |node| {
        let [index] = Integers::of(node.input(2)?)?.exactly("index")?;
        let start = index_within(index, len)? * row_len;
        let mut target = if added == 1 { output.open_as(node, 0)? } else { output.open(node)? };
        if added != 1 {
            let list = Source::of(node, 0)?;
            target.copy(list, 0, 0, start);
            target.copy(list, start + row_len, start + added * row_len, (len - 1) * row_len - start);
        }
        target.copy(Source::of(node, 1)?, 0, start, added * row_len);
        target.finish(node)
    })
}

/// The box in this `role`, of shape `inner`, at the start of a tensor of shape `outer`.
pub(super) fn corner(role: &str, inner: &Shape, outer: &Shape) -> Result<Window> {
    let fits = inner.rank() == outer.rank() && inner.iter().zip(&**outer).all(|(len, dim)| len <= dim);
    ensure!(fits, "the {role} has shape {inner}, which does not fit in {outer}");
    Ok(inner.iter().enumerate().fold(Window::whole(outer), |window, (axis, &len)| window.narrow(axis, 0, len)))
}

/// NumPy's indexing: each entry of the three lists is a range, one index, a new axis or the ellipsis.
pub(super) fn strided_slice(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(4..=4, 1)?;
    let (options, input) = (options.get::<StridedSliceOptions>(), &node.input(0)?.shape);
    let [entries] = dims("start", &node.input(1)?.shape)?;
    let (begins, ends) = (per_axis(node, "start", 1, entries)?, per_axis(node, "end", 2, entries)?);
    let steps = per_axis(node, "stride", 3, entries)?;
    let entry = |entry| [begins.at(entry), ends.at(entry), steps.at(entry)];
    let (ranges, shape) = geometry::strided_slice(&options, input, (0..entries).map(entry))?;
    let pick = |window: Window, (axis, range): (_, Range)| window.pick(axis, range.first, range.len, range.step);
    from_window(node, shape, &ranges.into_iter().enumerate().fold(Window::whole(input), pick))
}
