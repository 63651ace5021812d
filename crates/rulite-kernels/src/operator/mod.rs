//! The contract between an operator and whatever runs it.

mod account;
mod eval;
mod evaluator;
mod lookup_table;
mod prepare;
mod resources;
mod standalone;
mod subgraphs;

pub use account::Account;
pub use eval::{EvalInput, EvalNode, EvalOutput};
pub use evaluator::Evaluator;
pub use lookup_table::LookupTable;
pub use prepare::{Known, NodePlan, OutputPlan, PrepareInput, PrepareNode};
pub use resources::{ResourceStore, Resources, SavedResources};
pub use standalone::Standalone;
pub use subgraphs::{Argument, Subgraphs, Update};

use crate::Result;

/// The computation of one node. Each node owns one, made by a factory in the [`Registry`](crate::Registry).
///
/// ```
/// # use rulite_kernels::tensor::{DType, Tensor};
/// # use rulite_kernels::{Error, EvalNode, Operator, PrepareNode, Result, Standalone};
/// struct Scale(f32);
///
/// impl Operator for Scale {
///     fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
///         node.expect(1..=1, 1)?;
///         if [node.input(0)?.dtype, node.output(0)?.dtype] != [DType::F32; 2] {
///             return Err(Error::unsupported("a type other than float32"));
///         }
///         node.set_output_shape(0, &node.input(0)?.shape)?;
///         node.allow_in_place(0, 0)
///     }
///
///     fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
///         node.unary::<f32>()?.map(|x| x * self.0);
///         Ok(())
///     }
/// }
///
/// let input = Tensor::from_slice([2], &[1.0f32, 2.0])?;
/// let outputs = Standalone::of(Scale(3.0)).input(input).output(DType::F32).run()?;
/// assert_eq!(outputs[0].data::<f32>()?, [3.0, 6.0]);
/// # Ok::<(), Error>(())
/// ```
pub trait Operator: Send {
    /// Checks the inputs, and gives every output its shape.
    ///
    /// It runs before the first [`eval`](Self::eval) and again whenever an input's shape changes.
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()>;

    /// Does the costly work that needs no input's values but the constants', such as packing weights. It may reserve
    /// more scratch, and must leave the outputs' shapes as they are.
    ///
    /// It follows `prepare` only if the node is going to run, and not when shapes alone are wanted. An operator may do all
    /// its work in `prepare` instead.
    fn commit(&mut self, _node: &mut PrepareNode<'_>) -> Result<()> {
        Ok(())
    }

    /// Writes every element of every output. The inputs have the types and shapes that `prepare` last accepted.
    ///
    /// It is skipped if the node has outputs and `prepare` gave them all empty shapes.
    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()>;
}

impl<O: Operator + ?Sized> Operator for Box<O> {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        (**self).prepare(node)
    }

    fn commit(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        (**self).commit(node)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        (**self).eval(node)
    }
}

#[cold]
#[inline(never)]
fn missing(kind: &str, index: usize) -> crate::Error {
    crate::error::invalid!("the operator needs {kind} {index}, but the node does not have it")
}
