//! The operator that nearly all of this family are: one that makes a [`Plan`] and runs it.

use rulite_tensor::Shape;

use crate::elementwise::{Binary, Plan, Unary, plan_select};
use crate::error::{ensure, invalid};
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) struct Planned<const N: usize> {
    make: Box<MakePlan<N>>,
    plan: Option<Plan<N>>,
}

type MakePlan<const N: usize> = dyn Fn(&mut PrepareNode<'_>) -> Result<Plan<N>> + Send;

impl<const N: usize> Planned<N> {
    fn new(make: impl Fn(&mut PrepareNode<'_>) -> Result<Plan<N>> + Send + 'static) -> Self {
        Self { make: Box::new(make), plan: None }
    }
}

impl<const N: usize> Operator for Planned<N> {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(N..=N, 1)?;
        let plan = self.plan.insert((self.make)(node)?);
        (0..N).filter(|&input| plan.allows_in_place(input)).try_for_each(|input| node.allow_in_place(0, input))?;
        node.set_output_shape(0, plan.shape().clone())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let plan = self.plan.as_ref().ok_or_else(|| invalid!("the operator must be prepared before it runs"))?;
        let mut inputs = [None; N];
        for (index, input) in inputs.iter_mut().enumerate() {
            if !node.in_place(index) {
                *input = Some(node.input(index)?.bytes());
            }
        }
        plan.run(node.cpu(), inputs, node.output(0)?.into_bytes())
    }
}

pub(super) fn unary(function: Unary) -> Planned<1> {
    Planned::new(move |node| {
        let (input, output) = (node.input(0)?, node.output(0)?);
        if function == Unary::Cast && input.dtype == output.dtype {
            node.allow_view(0, 0, 0)?;
        }
        function.plan(input, output, node.arithmetic())
    })
}

pub(super) fn binary(function: Binary) -> Planned<2> {
    Planned::new(move |node| function.plan([node.input(0)?, node.input(1)?], node.output(0)?, node.arithmetic()))
}

/// How a condition lines up with the two choices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    /// It has their shape, their first dimension, or none.
    Leading,
    /// All three are broadcast.
    Broadcast,
}

pub(super) fn select(layout: Condition) -> Planned<3> {
    Planned::new(move |node| {
        let ([condition, a, b], output) = ([node.input(0)?, node.input(1)?, node.input(2)?], node.output(0)?);
        // Converters mix scalars and tensors of one element freely; the model then says which the result is.
        if [condition, a, b, output].iter().all(|tensor| tensor.shape.elements() == 1) {
            return plan_select(
                [condition, a, b].map(|input| input.with_shape(output.shape.clone())).each_ref(),
                output,
            );
        }
        if layout == Condition::Broadcast {
            return plan_select([condition, a, b], output);
        }
        let (given, shape) = (&condition.shape, &a.shape);
        ensure!(*shape == b.shape, "the choices have shapes {shape:?} and {:?}, but must have the same", b.shape);
        ensure!(
            given == shape || given.rank() <= 1 && shape.starts_with(given),
            "the condition has shape {given:?}, but must have the choices' shape {shape:?}, its first dimension or none"
        );
        let padded: Shape = (0..shape.rank()).map(|axis| given.get(axis).copied().unwrap_or(1)).collect();
        plan_select([&condition.with_shape(padded), a, b], output)
    })
}
