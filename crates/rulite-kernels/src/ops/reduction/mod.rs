//! Operators that combine elements along axes or in windows.

mod arg;
mod axes;
mod combiner;
mod cumsum;
mod image;
mod normalization;
mod quantized;
mod segment;
#[cfg(test)]
mod tests;
mod top_k;
mod unpooling;
mod window;

use axes::Reducer;
use combiner::Combiner;
use rulite_cpu::internal::Extreme;
use rulite_graph::Builtin;

pub(super) use self::image::padded_max_pool;
use super::Entry::{self, Builtin as Op, Custom};
use super::boxed;
use crate::error::invalid;
use crate::pooling::Pool;
use crate::prepared::Prepared;
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) const OPERATORS: &[Entry] = &[
    Op(Builtin::Mean, |node| axes::operator(node, Reducer::Mean)),
    Op(Builtin::Sum, |node| axes::operator(node, Reducer::Sum)),
    Op(Builtin::ReduceProd, |node| axes::operator(node, Reducer::Product)),
    Op(Builtin::ReduceMax, |node| axes::operator(node, Reducer::Max)),
    Op(Builtin::ReduceMin, |node| axes::operator(node, Reducer::Min)),
    Op(Builtin::ReduceAny, |node| axes::operator(node, Reducer::Any)),
    Op(Builtin::ReduceAll, |node| axes::operator(node, Reducer::All)),
    Op(Builtin::ArgMax, |node| arg::operator(node, Extreme::Greatest)),
    Op(Builtin::ArgMin, |node| arg::operator(node, Extreme::Least)),
    Op(Builtin::Cumsum, |node| boxed(cumsum::Cumsum(node.options.get()))),
    Op(Builtin::TopkV2, |_| boxed(top_k::TopK)),
    Op(Builtin::SegmentSum, |_| boxed(segment::Segments::Sorted)),
    Op(Builtin::UnsortedSegmentSum, |_| boxed(segment::Segments::Unsorted(Combiner::Sum))),
    Op(Builtin::UnsortedSegmentProd, |_| boxed(segment::Segments::Unsorted(Combiner::Product))),
    Op(Builtin::UnsortedSegmentMax, |_| boxed(segment::Segments::Unsorted(Combiner::Max))),
    Op(Builtin::UnsortedSegmentMin, |_| boxed(segment::Segments::Unsorted(Combiner::Min))),
    Op(Builtin::Softmax, normalization::softmax),
    Op(Builtin::LogSoftmax, normalization::log_softmax),
    Op(Builtin::L2Normalization, normalization::l2),
    Op(Builtin::LocalResponseNormalization, normalization::local_response),
    Op(Builtin::AveragePool2d, |node| image::pool(node, Pool::Average)),
    Op(Builtin::MaxPool2d, |node| image::pool(node, Pool::Max)),
    Op(Builtin::L2Pool2d, |node| image::pool(node, Pool::L2)),
    Op(Builtin::ResizeBilinear, image::resize_bilinear),
    Op(Builtin::ResizeNearestNeighbor, image::resize_nearest),
    Op(Builtin::ReduceWindow, window::builtin),
    Op(Builtin::StablehloReduceWindow, window::stablehlo),
    Custom("MaxPoolingWithArgmax2D", |node| boxed(unpooling::PoolWithArgmax(unpooling::params(node)?))),
    Custom("MaxUnpooling2D", |node| boxed(unpooling::Unpool(unpooling::params(node)?))),
];

type Prepare = dyn Fn(&mut PrepareNode<'_>) -> Result<Prepared> + Send;

/// An operator whose one output comes from its first input. The other inputs are read while it is prepared.
struct Unary {
    inputs: usize,
    prepare: Box<Prepare>,
    prepared: Option<Prepared>,
}

fn unary(
    inputs: usize,
    prepare: impl Fn(&mut PrepareNode<'_>) -> Result<Prepared> + Send + 'static,
) -> Result<Box<dyn Operator>> {
    boxed(Unary { inputs, prepare: Box::new(prepare), prepared: None })
}

impl Operator for Unary {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(self.inputs..=self.inputs, 1)?;
        let prepared = (self.prepare)(node)?;
        node.set_output_shape(0, &prepared.shape)?;
        if prepared.shape.elements() > 0 {
            node.reserve_scratch::<u8>(prepared.scratch_len);
        }
        if prepared.allows_in_place {
            node.allow_in_place(0, 0)?;
        }
        self.prepared = Some(prepared);
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let prepared = self.prepared.as_ref().ok_or_else(|| invalid!("the operator has not been prepared"))?;
        let input = if node.in_place(0) { None } else { Some(node.input(0)?.bytes()) };
        (prepared.run)(node.cpu(), input, node.output(0)?.into_bytes(), node.scratch())
    }
}
