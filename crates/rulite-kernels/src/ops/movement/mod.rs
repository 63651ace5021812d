//! Operators that move, pick or make elements without computing on them.
//!
//! Each is a function that prepares a node and returns the closure that runs it. Most say which
//! [`Window`](window::Window) on an input goes where in the output, and leave the rest to a [`Layout`](layout::Layout):
//! merging dimensions, strings and packed types, threads, and noticing when the output is a view of the input.

mod arguments;
mod blocks;
mod combine;
mod elements;
mod embedding;
mod gather;
mod generate;
mod join;
mod layout;
mod pad;
mod reorder;
mod reshape;
mod scatter;
mod search;
mod slice;
mod stablehlo;
#[cfg(test)]
mod tests;
mod window;

use rulite_graph::options::StridedSliceOptions;
use rulite_graph::{Builtin, Options};

use super::{Entry, boxed};
use crate::error::invalid;
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::BatchToSpaceNd, |node| staged(&node.options, blocks::batch_to_space)),
    Entry::Builtin(Builtin::Bitcast, |node| staged(&node.options, reshape::bitcast)),
    Entry::Builtin(Builtin::BroadcastArgs, |node| staged(&node.options, generate::broadcast_args)),
    Entry::Builtin(Builtin::BroadcastTo, |node| staged(&node.options, reorder::broadcast_to)),
    Entry::Builtin(Builtin::Concatenation, |node| staged(&node.options, join::concatenation)),
    Entry::Builtin(Builtin::Densify, |node| staged(&node.options, reshape::densify)),
    Entry::Builtin(Builtin::DepthToSpace, |node| staged(&node.options, blocks::depth_to_space)),
    Entry::Builtin(Builtin::Dilate, |node| staged(&node.options, pad::dilate)),
    Entry::Builtin(Builtin::DynamicUpdateSlice, |node| staged(&node.options, slice::dynamic_update_slice)),
    Entry::Builtin(Builtin::EmbeddingLookup, |node| staged(&node.options, embedding::embedding_lookup)),
    Entry::Builtin(Builtin::EmbeddingLookupSparse, |node| staged(&node.options, embedding::embedding_lookup_sparse)),
    Entry::Builtin(Builtin::ExpandDims, |node| staged(&node.options, reshape::expand_dims)),
    Entry::Builtin(Builtin::Fill, |node| staged(&node.options, generate::fill)),
    Entry::Builtin(Builtin::Gather, |node| staged(&node.options, gather::gather)),
    Entry::Builtin(Builtin::GatherNd, |node| staged(&node.options, gather::gather_nd)),
    Entry::Builtin(Builtin::HashtableLookup, |node| staged(&node.options, gather::hashtable_lookup)),
    Entry::Builtin(Builtin::MatrixDiag, |node| staged(&node.options, scatter::matrix_diag)),
    Entry::Builtin(Builtin::MatrixSetDiag, |node| staged(&node.options, scatter::matrix_set_diag)),
    Entry::Builtin(Builtin::MirrorPad, |node| staged(&node.options, pad::mirror_pad)),
    Entry::Builtin(Builtin::OneHot, |node| staged(&node.options, scatter::one_hot)),
    Entry::Builtin(Builtin::Pack, |node| staged(&node.options, join::pack)),
    Entry::Builtin(Builtin::Pad, |node| staged(&node.options, pad::pad)),
    Entry::Builtin(Builtin::Padv2, |node| staged(&node.options, pad::pad)),
    Entry::Builtin(Builtin::Range, |node| staged(&node.options, generate::range)),
    Entry::Builtin(Builtin::Rank, |node| staged(&node.options, generate::rank)),
    Entry::Builtin(Builtin::Reshape, |node| staged(&node.options, reshape::reshape)),
    Entry::Builtin(Builtin::ReverseSequence, |node| staged(&node.options, reorder::reverse_sequence)),
    Entry::Builtin(Builtin::ReverseV2, |node| staged(&node.options, reorder::reverse)),
    Entry::Builtin(Builtin::ScatterNd, |node| staged(&node.options, scatter::scatter_nd)),
    Entry::Builtin(Builtin::Shape, |node| staged(&node.options, generate::shape)),
    Entry::Builtin(Builtin::Slice, |node| staged(&node.options, slice::slice)),
    Entry::Builtin(Builtin::SpaceToBatchNd, |node| staged(&node.options, blocks::space_to_batch)),
    Entry::Builtin(Builtin::SpaceToDepth, |node| staged(&node.options, blocks::space_to_depth)),
    Entry::Builtin(Builtin::SparseToDense, |node| staged(&node.options, scatter::sparse_to_dense)),
    Entry::Builtin(Builtin::Split, |node| staged(&node.options, join::split)),
    Entry::Builtin(Builtin::SplitV, |node| staged(&node.options, join::split_v)),
    Entry::Builtin(Builtin::Squeeze, |node| staged(&node.options, reshape::squeeze)),
    Entry::Builtin(Builtin::StablehloGather, |node| staged(&node.options, stablehlo::gather)),
    Entry::Builtin(Builtin::StablehloPad, |node| staged(&node.options, pad::stablehlo_pad)),
    Entry::Builtin(Builtin::StablehloScatter, |node| staged(&node.options, stablehlo::scatter)),
    Entry::Builtin(Builtin::StridedSlice, |node| staged(&node.options, slice::strided_slice)),
    Entry::Builtin(Builtin::Tile, |node| staged(&node.options, reorder::tile)),
    Entry::Builtin(Builtin::Transpose, |node| staged(&node.options, reorder::transpose)),
    Entry::Builtin(Builtin::Unique, |node| staged(&node.options, search::unique)),
    Entry::Builtin(Builtin::Unpack, |node| staged(&node.options, join::unpack)),
    Entry::Builtin(Builtin::Where, |node| staged(&node.options, search::where_true)),
    Entry::Builtin(Builtin::ZerosLike, |node| staged(&node.options, generate::zeros_like)),
];

/// `STRIDED_SLICE` with these options, for an operator that states them in another way.
pub(super) fn strided_slice(options: StridedSliceOptions) -> Result<Box<dyn Operator>> {
    staged(&options.into(), slice::strided_slice)
}

/// The operator of [`Fused::SetRow`](rulite_graph::internal::fused::Fused::SetRow).
pub(super) fn set_row() -> Result<Box<dyn Operator>> {
    staged(&Options::None, slice::set_row)
}

/// What a prepared node does on each run.
type Eval = Box<dyn Fn(&mut EvalNode<'_>) -> Result<()> + Send>;

type Prepare = fn(&mut PrepareNode<'_>, &Options) -> Result<Eval>;

/// What a [`Prepare`] function returns.
fn eval(run: impl Fn(&mut EvalNode<'_>) -> Result<()> + Send + 'static) -> Result<Eval> {
    Ok(Box::new(run))
}

fn staged(options: &Options, prepare: Prepare) -> Result<Box<dyn Operator>> {
    boxed(Staged { options: options.clone(), prepare, eval: None })
}

struct Staged {
    options: Options,
    prepare: Prepare,
    eval: Option<Eval>,
}

impl Operator for Staged {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        self.eval = Some((self.prepare)(node, &self.options)?);
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        self.eval.as_ref().ok_or_else(|| invalid!("the operator must be prepared before it runs"))?(node)
    }
}
