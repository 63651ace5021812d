//! Operators that reorder or repeat all the elements of one input.

use rulite_graph::Options;
use rulite_graph::options::ReverseSequenceOptions;
use rulite_tensor::Shape;

use super::arguments::{dimensions, distinct_axes, expect_integers, integers, per_axis};
use super::elements::{Block, Output, Source};
use super::layout::Layout;
use super::window::Window;
use super::{Eval, eval};
use crate::error::{ensure, invalid};
use crate::shapes::{around_axis, size};
use crate::types::Integers;
use crate::{PrepareNode, Result};

/// Makes output 0 the elements of a window on input 0, in this shape.
pub(super) fn from_window(node: &mut PrepareNode<'_>, shape: impl Into<Shape>, window: &Window) -> Result<Eval> {
    Layout::of_window(node, 0, shape, 0, window)?.into_eval(node)
}

pub(super) fn transpose(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let input = &node.input(0)?.shape;
    let order = distinct_axes("permutation", per_axis(node, "permutation", 1, input.rank())?.iter(), input.rank())?;
    let window = Window::whole(input).select(order);
    from_window(node, window.shape(), &window)
}

pub(super) fn broadcast_to(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let (input, shape) = (&node.input(0)?.shape, dimensions(node, "shape", 1)?);
    let mismatch = || invalid!("shape {input} does not broadcast to {shape}: each dimension must match or be 1");
    let added = shape.rank().checked_sub(input.rank()).ok_or_else(mismatch)?;
    let aligned: Shape = std::iter::repeat_n(1, added).chain(input.iter().copied()).collect();
    let mut window = Window::whole(&aligned);
    for (axis, (&dim, &wanted)) in aligned.iter().zip(&*shape).enumerate() {
        match dim {
            1 => window = window.pick(axis, 0, wanted, 0),
            _ if dim == wanted => {}
            _ => return Err(mismatch()),
        }
    }
    from_window(node, shape, &window)
}

pub(super) fn tile(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let (input, multiples) = (&node.input(0)?.shape, integers(node, 1)?);
    ensure!(multiples.len() == input.rank(), "there are {} multiples for shape {input}", multiples.len());
    let (mut shape, mut window) = (input.clone(), Window::whole(input));
    for (axis, multiple) in multiples.iter().enumerate() {
        let multiple = size("multiple", multiple)?;
        shape[axis] = shape[axis].saturating_mul(multiple);
        window = window.insert(2 * axis, multiple, 0);
    }
    from_window(node, shape, &window)
}

pub(super) fn reverse(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let input = &node.input(0)?.shape;
    let axes = distinct_axes("list of axes", integers(node, 1)?.iter(), input.rank())?;
    let flip = |window: Window, axis: usize| window.pick(axis, input[axis].saturating_sub(1), input[axis], -1);
    from_window(node, input, &axes.into_iter().fold(Window::whole(input), flip))
}

pub(super) fn reverse_sequence(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let (ReverseSequenceOptions { seq_dim, batch_dim, .. }, input) = (options.get(), node.input(0)?);
    let axes =
        distinct_axes("pair of sequence and batch axes", [seq_dim.into(), batch_dim.into()], input.shape.rank())?;
    let [(_, steps, step_stride), (_, batches, batch_stride)] = [0, 1].map(|at| around_axis(&input.shape, axes[at]));
    expect_integers(node, "list of lengths", 1, &[batches])?;

    let output = Output::declare(node, 0, input.dtype, &input.shape)?;
    let step = Window::whole(&input.shape).narrow(axes[0], 0, steps.min(1)).narrow(axes[1], 0, 1);
    let step = Block::new(input.dtype, &step, &step)?;
    eval(move |node| {
        let (source, mut target) = (Source::of(node, 0)?, output.open(node)?);
        for (batch, len) in Integers::of(node.input(1)?)?.iter().enumerate() {
            let len = size("length of a sequence", len)?;
            ensure!(len <= steps, "sequence {batch} has length {len}, but the input has only {steps} steps");
            let at = |step: usize| batch * batch_stride + step * step_stride;
            for to in 0..steps {
                target.copy_block(&step, source, at(if to < len { len - 1 - to } else { to }), at(to))?;
            }
        }
        target.finish(node)
    })
}
