//! Operators that make a tensor from a few values, or from a shape.

use rulite_graph::Options;
use rulite_graph::options::ShapeOptions;
use rulite_tensor::{DType, Element, Shape, TensorViewMut};

use super::arguments::dimensions;
use super::elements::Output;
use super::layout::{Layout, Origin};
use super::{Eval, eval};
use crate::error::{ensure, invalid, unsupported};
use crate::shapes::{broadcast_shapes, size};
use crate::types::require_type;
use crate::{PrepareNode, Result};

pub(super) fn shape(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    node.reads_only_shapes();
    let dims = node.input(0)?.shape.clone();
    constant_sizes(
        node,
        rulite_graph::internal::dtype(options.get::<ShapeOptions>().out_type),
        [dims.rank()].into(),
        dims,
    )
}

pub(super) fn rank(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    node.reads_only_shapes();
    constant_sizes(node, DType::I32, Shape::scalar(), [node.input(0)?.shape.rank()].into())
}

pub(super) fn broadcast_args(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let dims = broadcast_shapes(&dimensions(node, "first shape", 0)?, &dimensions(node, "second shape", 1)?)?;
    constant_sizes(node, node.input(0)?.dtype, [dims.rank()].into(), dims)
}

/// Makes output 0, of this type and shape, hold `sizes`.
fn constant_sizes(node: &mut PrepareNode<'_>, dtype: DType, shape: Shape, sizes: Shape) -> Result<Eval> {
    require_type("output", dtype, &[DType::I32, DType::I64])?;
    Output::declare(node, 0, dtype, shape)?;
    eval(move |node| write_integers(node.output(0)?, sizes.iter().map(|&size| size as i64)))
}

/// Fills an int32 or int64 tensor with values that fit it.
pub(super) fn write_integers(output: TensorViewMut<'_>, values: impl Iterator<Item = i64>) -> Result<()> {
    match output.dtype() {
        DType::I32 => output.into_data()?.iter_mut().zip(values).for_each(|(out, value)| *out = value as i32),
        _ => output.into_data()?.iter_mut().zip(values).for_each(|(out, value)| *out = value),
    }
    Ok(())
}

pub(super) fn fill(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let shape = dimensions(node, "shape", 0)?;
    filled(node, shape, Origin::scalar(node, "value", 1)?)
}

pub(super) fn zeros_like(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(1..=1, 1)?;
    let input = node.input(0)?;
    require_type("output", node.output(0)?.dtype, &[input.dtype])?;
    filled(node, input.shape.clone(), Origin::zero_point(node)?)
}

fn filled(node: &mut PrepareNode<'_>, shape: Shape, value: Origin) -> Result<Eval> {
    let mut layout = Layout::new(node, 0, node.output(0)?.dtype, shape)?;
    layout.fill(value, &layout.whole())?;
    layout.into_eval(node)
}

pub(super) fn range(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(3..=3, 1)?;
    let dtype = node.input(0)?.dtype;
    let [start, limit, delta] = match dtype {
        DType::F32 => return float_range(node),
        DType::I32 => range_arguments::<i32>(node)?.map(i64::from),
        DType::I64 => range_arguments(node)?,
        other => return Err(unsupported!("a range of {other}")),
    };
    let len = limit.abs_diff(start).div_ceil(delta.unsigned_abs());
    Output::declare(node, 0, dtype, [size("length of the range", i64::try_from(len).unwrap_or(i64::MAX))?])?;
    eval(move |node| write_integers(node.output(0)?, (0..).map(|step| start.wrapping_add(delta.wrapping_mul(step)))))
}

fn float_range(node: &mut PrepareNode<'_>) -> Result<Eval> {
    let [start, limit, delta] = range_arguments::<f32>(node)?;
    let len = size("length of the range", ((limit - start) / delta).abs().ceil() as i64)?;
    Output::declare(node, 0, DType::F32, [len])?;
    eval(move |node| {
        // A running sum, whose rounding errors add up as LiteRT's do.
        let values = std::iter::successors(Some(start), |value| Some(value + delta));
        node.output(0)?.into_data()?.iter_mut().zip(values).for_each(|(out, value)| *out = value);
        Ok(())
    })
}

/// The start, the limit, and a step that leads from one towards the other.
fn range_arguments<T: Element + PartialOrd>(node: &mut PrepareNode<'_>) -> Result<[T; 3]> {
    let mut scalar = |role: &str, input: usize| match node.value(input)?.data::<T>()? {
        &[value] => Ok(value),
        values => Err(invalid!("the {role} has {} elements, but must have one", values.len())),
    };
    let (start, limit, delta, zero) = (scalar("start", 0)?, scalar("limit", 1)?, scalar("step", 2)?, T::default());
    let arrives = delta > zero && start <= limit || delta < zero && start >= limit;
    ensure!(arrives, "steps of {delta:?} do not lead from {start:?} to {limit:?}");
    Ok([start, limit, delta])
}
