//! Reductions, and the normalizations that are built on them.

use rulite::delegate::DelegateResult;
use rulite::delegate::options::SoftmaxOptions;

use super::context::{Context, Tensor, resolve_axis};
use crate::program::Value;
use crate::shaders::{self, Operand, Reducer, Stage};
use crate::view::{View, count};

/// What LiteRT divides by when a row is shorter.
const LEAST_LENGTH: f32 = 1e-6;

pub(super) fn reduce(node: &mut Context<'_, '_>, reducer: Reducer) -> DelegateResult {
    let (totals, _) = totals(node, reducer)?;
    node.result(totals)
}

pub(super) fn mean(node: &mut Context<'_, '_>) -> DelegateResult {
    let (sums, terms) = totals(node, Reducer::Sum)?;
    let means = node.apply(sums, Stage::binary("a / b", Operand::Number(terms as f32)));
    node.result(means)
}

/// The totals over the node's axes, and how many terms each has.
fn totals(node: &mut Context<'_, '_>, reducer: Reducer) -> DelegateResult<(Value, usize)> {
    let Tensor { value, shape } = node.input(0)?;
    let mut is_combined = vec![false; shape.len()];
    for axis in node.integers(1)?.into_iter().filter(|_| !shape.is_empty()) {
        is_combined[resolve_axis(axis, shape.len())?] = true;
    }
    let axes = |wanted| View::dense(shape).select((0..shape.len()).filter(|&axis| is_combined[axis] == wanted));
    let (kept, combined) = (axes(false), axes(true));
    Ok((node.compute(shaders::reduce(reducer, value, &kept, &combined), kept.len())?, combined.len()))
}

pub(super) fn softmax(node: &mut Context<'_, '_>) -> DelegateResult {
    match node.options::<SoftmaxOptions>().beta {
        beta if beta > 0.0 => exponentiate_rows(node, beta, false),
        _ => Err("it takes a softmax only with a positive beta".into()),
    }
}

pub(super) fn log_softmax(node: &mut Context<'_, '_>) -> DelegateResult {
    exponentiate_rows(node, 1.0, true)
}

fn exponentiate_rows(node: &mut Context<'_, '_>, beta: f32, is_logarithm: bool) -> DelegateResult {
    let input = node.input(0)?;
    let [rows, len] = as_rows(input.shape);
    let result = node.compute(shaders::softmax(input.value, rows, len, beta, is_logarithm), rows * len)?;
    node.result(result)
}

pub(super) fn l2_normalization(node: &mut Context<'_, '_>) -> DelegateResult {
    let input = node.input(0)?;
    let shape @ [rows, _] = as_rows(input.shape);
    let (squares, whole) = (node.apply(input.value, Stage::unary("a * a")), View::dense(&shape));
    let sums = node.compute(shaders::reduce(Reducer::Sum, squares, &whole.select([0]), &whole.select([1])), rows)?;
    let lengths = node.apply(sums, Stage::binary("max(sqrt(a), b)", Operand::Number(LEAST_LENGTH)));
    let divisor = node.operand(Tensor { value: lengths, shape: &[rows, 1] }, &shape)?;
    let result = node.apply(input.value, Stage::binary("a / b", divisor));
    node.result(result)
}

/// How many runs there are along the last axis, and their length.
fn as_rows(shape: &[usize]) -> [usize; 2] {
    let len = shape.last().copied().unwrap_or(1);
    [count(shape) / len, len]
}
