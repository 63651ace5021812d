//! Operators that trade blocks of an image for channels or for batches.

use rulite_graph::Options;
use rulite_graph::options::{DepthToSpaceOptions, SpaceToDepthOptions};
use rulite_tensor::Shape;

use super::Eval;
use super::arguments::{List, dimensions, margins};
use super::layout::{Layout, Origin};
use super::reorder::from_window;
use super::window::Window;
use crate::error::{ensure, invalid};
use crate::shapes::{dims, size};
use crate::{PrepareNode, Result};

/// Each axis with margins triples the pieces of the output.
const MOST_SPATIAL_AXES: usize = 6;

pub(super) fn space_to_depth(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    let block = size("block size", options.get::<SpaceToDepthOptions>().block_size)?;
    let [batches, height, width, channels] = dims("input", &node.input(0)?.shape)?;
    let (rows, columns) = (blocks_in("height", height, block)?, blocks_in("width", width, block)?);
    let window = Window::whole(&[batches, rows, block, columns, block, channels]).select([0, 1, 3, 2, 4, 5]);
    from_window(node, [batches, rows, columns, Shape::from([block, block, channels]).elements()], &window)
}

pub(super) fn depth_to_space(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    let block = size("block size", options.get::<DepthToSpaceOptions>().block_size)?;
    let [batches, rows, columns, depth] = dims("input", &node.input(0)?.shape)?;
    let channels = blocks_in("number of channels", depth, block.saturating_mul(block))?;
    let window = Window::whole(&[batches, rows, columns, block, block, channels]).select([0, 1, 3, 2, 4, 5]);
    from_window(node, [batches, rows.saturating_mul(block), columns.saturating_mul(block), channels], &window)
}

pub(super) fn space_to_batch(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    let (input, blocking) = (node.input(0)?, Blocking::read(node, "padding")?);
    let mut shape = input.shape.clone();
    shape[0] = shape[0].saturating_mul(blocking.block.elements());
    for (dim, (&block, [before, after])) in shape[1..].iter_mut().zip(blocking.block.iter().zip(&blocking.margins)) {
        *dim = blocks_in("padded size", dim.saturating_add(before + after), block)?;
    }
    let mut layout = Layout::new(node, 0, input.dtype, &shape)?;
    if shape.elements() > input.shape.elements() {
        layout.fill(Origin::zero_point(node)?, &layout.whole())?;
    }
    for (space, batch) in blocking.pieces(&input.shape, &shape) {
        layout.copy(Origin::Input(0), &space, &batch)?;
    }
    layout.into_eval(node)
}

pub(super) fn batch_to_space(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    let (input, blocking) = (node.input(0)?, Blocking::read(node, "cropping")?);
    let mut shape = input.shape.clone();
    shape[0] = blocks_in("number of batches", shape[0], blocking.block.elements())?;
    for (dim, (&block, [before, after])) in shape[1..].iter_mut().zip(blocking.block.iter().zip(&blocking.margins)) {
        let whole = dim.saturating_mul(block);
        let cropped = whole.checked_sub(before + after);
        *dim = cropped.ok_or_else(|| invalid!("{before} and {after} elements cannot be cropped from {whole}"))?;
    }
    let mut layout = Layout::new(node, 0, input.dtype, &shape)?;
    for (space, batch) in blocking.pieces(&shape, &input.shape) {
        layout.copy(Origin::Input(0), &batch, &space)?;
    }
    layout.into_eval(node)
}

fn blocks_in(role: &str, len: usize, block: usize) -> Result<usize> {
    ensure!(
        block > 0 && len.is_multiple_of(block),
        "the {role} is {len}, which does not divide into blocks of {block}"
    );
    Ok(len / block)
}

/// How the axes after the first, once widened by their margins, are cut into blocks.
struct Blocking {
    block: Shape,
    margins: List<[usize; 2]>,
}

impl Blocking {
    fn read(node: &mut PrepareNode<'_>, margins_role: &str) -> Result<Self> {
        node.expect(3..=3, 1)?;
        let (input, block) = (&node.input(0)?.shape, dimensions(node, "block shape", 1)?);
        let spatial = block.rank();
        ensure!(spatial <= MOST_SPATIAL_AXES, "the block has {spatial} axes, but may have {MOST_SPATIAL_AXES}");
        ensure!(spatial < input.rank(), "the block {block} has too many axes for an input of shape {input}");
        Ok(Self { block, margins: margins(node, margins_role, 2, spatial)? })
    }

    /// Pairs of matching windows on the tensor of shape `space` and on that of shape `batch`, which cover the first.
    fn pieces(&self, space: &Shape, batch: &Shape) -> Vec<(Window, Window)> {
        let spatial = self.block.rank();
        // Both windows come to have, for each spatial axis, one of blocks and then one of places in a block.
        let unfolded: Shape = self.block.iter().chain(&space[..1]).chain(&batch[1..]).copied().collect();
        let pairs = (0..spatial).flat_map(|axis| [spatial + 1 + axis, axis]);
        let order = [spatial].into_iter().chain(pairs).chain(2 * spatial + 1..unfolded.rank());
        let mut pieces = vec![(Window::whole(space), Window::whole(&unfolded).select(order))];

        for (index, (&block, &[before, _])) in self.block.iter().zip(&self.margins).enumerate() {
            let (axis, end) = (1 + 2 * index, before + space[1 + index]);
            // The margins may leave a part of a block at either end, with whole ones between.
            let first_whole = before.next_multiple_of(block).min(end);
            let last_whole = (end / block * block).max(first_whole);
            let spans = [before..first_whole, first_whole..last_whole, last_whole..end];
            let cut = |(space, batch): (Window, Window)| {
                spans.iter().filter(|span| !span.is_empty()).map(move |span| {
                    let (blocks, places) = (span.len().div_ceil(block), span.len().min(block));
                    let space = space.clone().narrow(axis, span.start - before, places).insert(axis, blocks, block);
                    let batch = batch.clone().narrow(axis, span.start / block, blocks);
                    (space, batch.narrow(axis + 1, span.start % block, places))
                })
            };
            pieces = pieces.into_iter().flat_map(cut).collect();
        }
        pieces
    }
}
