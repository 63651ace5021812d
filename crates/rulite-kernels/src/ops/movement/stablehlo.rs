//! StableHLO's gather and scatter, which move windows whose starts are read from a tensor of index vectors.

use rulite_graph::options::{StablehloGatherOptions, StablehloScatterOptions};
use rulite_graph::{Builtin, OpCode, Options};
use rulite_tensor::Shape;

use super::arguments::{List, distinct_axes, index_shape};
use super::combine::{Combine, combine_run};
use super::elements::{Block, Output, Source};
use super::slice::corner;
use super::window::{Window, walk};
use super::{Eval, eval};
use crate::error::{ensure, unsupported};
use crate::shapes::size;
use crate::types::{Integers, require_type};
use crate::{PrepareNode, Result};

/// How the axes of three tensors correspond: the operand, the index vectors, and the stack of windows, which is a
/// gather's output or a scatter's updates.
struct Correspondence {
    /// The first index of each vector.
    vectors: Window,
    /// The operand's axis that each index of a vector is for, and the distance from one index to the next.
    indexed: (List<usize>, usize),
    /// The axes of the stack that count vectors.
    batch: List<usize>,
    /// The axes of a window, in the stack and in the operand.
    window: (List<usize>, List<usize>),
}

impl Correspondence {
    /// Input 0 is the operand and input 1 the indices. `dropped` are the operand's axes that windows lack.
    fn new(node: &PrepareNode<'_>, [window, dropped, indexed]: [&[i64]; 3], vector_axis: i64) -> Result<Self> {
        let (rank, mut indices) = (node.input(0)?.shape.rank(), index_shape(node, 1)?.clone());
        let vector_axis = size("axis of the index vectors", vector_axis)?;
        ensure!(vector_axis <= indices.rank(), "the indices, of shape {indices}, have no axis {vector_axis}");
        if vector_axis == indices.rank() {
            indices.push(1);
        }
        let indexed = distinct_axes("index map", indexed.iter().copied(), rank)?;
        let (depth, mapped) = (indices[vector_axis], indexed.len());
        ensure!(depth == mapped, "the index vectors have {depth} elements, but {mapped} axes are mapped");

        let kept = others(&distinct_axes("list of dropped axes", dropped.iter().copied(), rank)?, rank);
        ensure!(window.len() == kept.len(), "windows have {} axes, but the operand keeps {}", window.len(), kept.len());
        let stack_rank = indices.rank() - 1 + kept.len();
        ensure!(window.is_sorted(), "the window's axes {window:?} must be in order");
        let window = distinct_axes("list of window axes", window.iter().copied(), stack_rank)?;
        Ok(Self {
            vectors: Window::whole(&indices).select(others(&[vector_axis], indices.rank())),
            indexed: (indexed, indices.strides()[vector_axis]),
            batch: others(&window, stack_rank),
            window: (window, kept),
        })
    }

    /// The indices of the vector that starts at `first`, each with its axis of the operand.
    fn vector(&self, indices: Integers<'_>, first: usize) -> impl Iterator<Item = (usize, i64)> {
        let (axes, stride) = &self.indexed;
        axes.iter().enumerate().map(move |(index, &axis)| (axis, indices.at(first + index * stride)))
    }
}

/// The axes below `rank` that are not among `axes`.
fn others(axes: &[usize], rank: usize) -> List<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

/// A window that would hang over an edge is moved inside.
pub(super) fn gather(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let (options, operand) = (options.get::<StablehloGatherOptions>(), node.input(0)?);
    let lists = [&options.offset_dims[..], &options.collapsed_slice_dims, &options.start_index_map];
    let axes = Correspondence::new(node, lists, options.index_vector_dim)?;
    let sizes = options.slice_sizes.iter().map(|&len| size("size of a slice", len)).collect::<Result<Shape>>()?;
    let window = corner("slice", &sizes, &operand.shape)?.select(axes.window.1.iter().copied());
    let collapses = others(&axes.window.1, sizes.rank()).iter().all(|&axis| sizes[axis] == 1);
    ensure!(collapses, "the slice has shape {sizes}, but its collapsed axes must have size 1");

    let mut shape = vec![0; axes.batch.len() + axes.window.0.len()];
    axes.batch.iter().zip(&*axes.vectors.shape()).for_each(|(&axis, &dim)| shape[axis] = dim);
    axes.window.0.iter().zip(&*window.shape()).for_each(|(&axis, &dim)| shape[axis] = dim);
    let output = Output::declare(node, 0, operand.dtype, shape)?;
    let stack = Window::whole(&output.shape);
    if stack.is_empty() {
        return eval(move |node| output.open(node)?.finish(node));
    }
    let block = Block::new(operand.dtype, &window, &stack.select(axes.window.0.iter().copied()))?;
    let batches = axes.vectors.axes_to(&stack.select(axes.batch.iter().copied()));
    let (dims, strides) = (operand.shape.clone(), operand.shape.strides());
    eval(move |node| {
        let (source, indices, mut target) = (Source::of(node, 0)?, Integers::of(node.input(1)?)?, output.open(node)?);
        let offset =
            |(axis, index): (usize, i64)| index.clamp(0, (dims[axis] - sizes[axis]) as i64) as usize * strides[axis];
        walk(&batches, 0, 0, &mut |first, to| {
            target.copy_block(&block, source, axes.vector(indices, first).map(offset).sum(), to)
        })?;
        target.finish(node)
    })
}

/// Updates apply in row-major order, and each that falls outside the operand is dropped.
pub(super) fn scatter(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(3..=3, 1)?;
    let (options, operand, updates) = (options.get::<StablehloScatterOptions>(), node.input(0)?, node.input(2)?);
    require_type("updates", updates.dtype, &[operand.dtype])?;
    let lists = [&options.update_window_dims[..], &options.inserted_window_dims, &options.scatter_dims_to_operand_dims];
    let axes = Correspondence::new(node, lists, options.index_vector_dim)?;
    let (stack, vectors) = (updates.shape.clone(), axes.vectors.shape());
    let matches = stack.rank() == axes.batch.len() + axes.window.0.len()
        && axes.batch.iter().map(|&axis| &stack[axis]).eq(&*vectors);
    ensure!(matches, "the updates have shape {stack}, which is not a window for each of {vectors} index vectors");
    let (how, combine) = (computation(node, options.update_computation_subgraph_index)?, combine_run(operand.dtype)?);
    let output = Output::declare(node, 0, operand.dtype, &operand.shape)?.over(node, 0)?;

    // If the stack's last axis is a window's, its elements share an index vector and go as one run.
    let along = axes.window.1.last().copied().filter(|_| axes.window.0.last() == Some(&(stack.rank() - 1)));
    let run = along.map_or(1, |_| stack[stack.rank() - 1]);
    let (strides, stack_strides) = (output.shape.strides(), stack.strides());
    eval(move |node| {
        let (indices, updates, mut target) = (Integers::of(node.input(1)?)?, node.input(2)?, output.open_as(node, 0)?);
        let out = target.bytes().map(|(bytes, _)| bytes).unwrap_or_default();
        let mut start: List<i64> = output.shape.iter().map(|_| 0).collect();
        'runs: for mut from in (0..stack.elements()).step_by(run.max(1)) {
            let coordinate = |axis: usize| from / stack_strides[axis] % stack[axis];
            start.fill(0);
            for (axis, index) in
                axes.vector(indices, axes.vectors.index_of(axes.batch.iter().map(|&axis| coordinate(axis))))
            {
                start[axis] = index;
            }
            for (&in_stack, &axis) in axes.window.0.iter().zip(&axes.window.1) {
                start[axis] = start[axis].saturating_add(coordinate(in_stack) as i64);
            }
            let (mut to, mut len) = (0, 1);
            for (axis, (&first, &dim)) in start.iter().zip(&*output.shape).enumerate() {
                let extent = if Some(axis) == along { run } else { 1 };
                let inside = first.max(0)..first.saturating_add(extent as i64).min(dim as i64);
                if inside.is_empty() {
                    continue 'runs;
                }
                from += (inside.start - first) as usize;
                to += inside.start as usize * strides[axis];
                len *= (inside.end - inside.start) as usize;
            }
            combine(how, updates.bytes(), out, [from, to], len, along.map_or(1, |axis| strides[axis]));
        }
        target.finish(node)
    })
}

/// What a scatter's body does. As in LiteRT, it holds one operator, or none to replace the element.
fn computation(node: &PrepareNode<'_>, body: i32) -> Result<Combine> {
    match &node.subgraph(body)?.nodes[..] {
        [] => Ok(Combine::Replace),
        [only] => match &only.op {
            OpCode::Builtin(Builtin::StablehloAdd) => Ok(Combine::Add),
            OpCode::Builtin(Builtin::StablehloMultiply) => Ok(Combine::Multiply),
            OpCode::Builtin(Builtin::StablehloMaximum) => Ok(Combine::Maximum),
            OpCode::Builtin(Builtin::StablehloMinimum) => Ok(Combine::Minimum),
            other => Err(unsupported!("a scatter that combines by {other}")),
        },
        nodes => Err(unsupported!("a scatter that combines by {} operators", nodes.len())),
    }
}
