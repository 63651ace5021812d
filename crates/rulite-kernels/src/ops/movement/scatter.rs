//! Operators that write elements where indices say, or along a diagonal, over a background.

use rulite_graph::Options;
use rulite_graph::options::OneHotOptions;

use super::arguments::{dimensions, index_shape, integer, position};
use super::combine::{Combine, combine_run};
use super::elements::{Block, Output, Source};
use super::gather::index_vectors;
use super::layout::{Layout, Origin};
use super::reshape::splice;
use super::window::Window;
use super::{Eval, eval};
use crate::error::{ensure, invalid};
use crate::shapes::{around_axis, resolve_axis, size};
use crate::types::{Integers, require_type};
use crate::{PrepareNode, Result};

/// Sums the updates into zeros.
pub(super) fn scatter_nd(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(3..=3, 1)?;
    let (updates, shape) = (node.input(1)?, dimensions(node, "shape", 2)?);
    let (vectors, depth) = index_vectors(index_shape(node, 0)?, &shape)?;
    let needed = splice(&shape, 0..depth, vectors);
    ensure!(updates.shape == needed, "the updates have shape {}, but the indices call for {needed}", updates.shape);
    let add = combine_run(updates.dtype)?;
    Output::declare(node, 0, updates.dtype, &shape)?;
    let (count, run) = (vectors.iter().product(), shape[depth..].iter().product::<usize>());
    eval(move |node| {
        let (indices, updates, out) = (Integers::of(node.input(0)?)?, node.input(1)?, node.output(0)?.into_bytes());
        out.fill(0);
        for vector in 0..count {
            let to = position(indices, vector, &shape[..depth])? * run;
            add(Combine::Add, updates.bytes(), out, [vector * run, to], run, 1);
        }
        Ok(())
    })
}

/// As in LiteRT, indices must be in range but may come in any order, whatever `validate_indices` says.
pub(super) fn sparse_to_dense(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(4..=4, 1)?;
    let (indices, shape, values) = (index_shape(node, 0)?, dimensions(node, "shape", 1)?, node.input(2)?);
    let count = match indices[..] {
        [] | [_] if shape.rank() == 1 => indices.elements(),
        [count, depth] if depth == shape.rank() && depth > 0 => count,
        _ => return Err(invalid!("indices of shape {indices} do not name elements of shape {shape}")),
    };
    let step = match values.shape[..] {
        [] => 0,
        [len] if len == count => 1,
        _ => return Err(invalid!("the values have shape {}, but must be a scalar or {count}", values.shape)),
    };
    let mut layout = Layout::new(node, 0, values.dtype, &shape)?;
    layout.fill(Origin::scalar(node, "default value", 3)?, &layout.whole())?;
    eval(move |node| {
        let (indices, values, mut target) = (Integers::of(node.input(0)?)?, Source::of(node, 2)?, layout.write(node)?);
        for vector in 0..count {
            target.copy(values, vector * step, position(indices, vector, &shape)?, 1);
        }
        target.finish(node)
    })
}

/// An index that is out of range turns nothing on.
pub(super) fn one_hot(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(4..=4, 1)?;
    let (indices, depth) = (index_shape(node, 0)?, size("depth", integer(node, "depth", 1)?)?);
    let axis = resolve_axis(options.get::<OneHotOptions>().axis, indices.rank() + 1)?;
    let shape = splice(indices, axis..axis, &[depth]);
    let mut layout = Layout::new(node, 0, node.input(2)?.dtype, &shape)?;
    Origin::scalar(node, "on value", 2)?;
    layout.fill(Origin::scalar(node, "off value", 3)?, &layout.whole())?;
    let (.., inner) = around_axis(&shape, axis);
    eval(move |node| {
        let (indices, on, mut target) = (Integers::of(node.input(0)?)?, Source::of(node, 2)?, layout.write(node)?);
        for (at, index) in indices.iter().enumerate().filter(|(_, index)| (0..depth as i64).contains(index)) {
            target.copy(on, 0, (at / inner * depth + index as usize) * inner + at % inner, 1);
        }
        target.finish(node)
    })
}

/// Off the diagonal the bits are zero, as in LiteRT, whatever the zero point.
pub(super) fn matrix_diag(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    let input = node.input(0)?;
    let &len = input.shape.last().ok_or_else(|| invalid!("the diagonal is a scalar, but must have a dimension"))?;
    let shape = splice(&input.shape, input.shape.rank()..input.shape.rank(), &[len]);
    let mut layout = Layout::new(node, 0, input.dtype, &shape)?;
    layout.fill(Origin::ZERO, &layout.whole())?;
    layout.copy(Origin::Input(0), &Window::whole(&input.shape), &diagonals(&shape)?)?;
    layout.into_eval(node)
}

pub(super) fn matrix_set_diag(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let (input, diagonal) = (node.input(0)?, node.input(1)?);
    require_type("diagonal", diagonal.dtype, &[input.dtype])?;
    let to = diagonals(&input.shape)?;
    let (given, needed) = (&diagonal.shape, to.shape());
    ensure!(given.elements() == needed.elements(), "the diagonal has shape {given}, but must have shape {needed}");
    let block = Block::new(input.dtype, &Window::whole(&needed), &to)?;
    let output = Output::declare(node, 0, input.dtype, &input.shape)?.over(node, 0)?;
    eval(move |node| {
        let mut target = output.open_as(node, 0)?;
        target.copy_block(&block, Source::of(node, 1)?, 0, 0)?;
        target.finish(node)
    })
}

/// The main diagonal of each matrix in a tensor.
fn diagonals(shape: &[usize]) -> Result<Window> {
    let [batches @ .., rows, columns] = shape else {
        return Err(invalid!("the input has shape {shape:?}, but must have at least 2 dimensions"));
    };
    let flat = splice(shape, batches.len()..shape.len(), &[rows * columns]);
    Ok(Window::whole(&flat).pick(batches.len(), 0, *rows.min(columns), *columns as isize + 1))
}
