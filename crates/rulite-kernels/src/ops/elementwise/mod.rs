//! Operators that compute each element from the elements at the same place.

mod add_n;
mod decode;
mod numeric_verify;
mod planned;
mod strings;
#[cfg(test)]
mod tests;

use rulite_graph::Builtin::*;
use rulite_graph::Node;

use super::{Entry, boxed};
use crate::elementwise::{Binary, Unary};
use crate::error::unsupported;
use crate::{Operator, Result};

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Abs, unary),
    Entry::Builtin(Bucketize, unary),
    Entry::Builtin(Cast, unary),
    Entry::Builtin(Ceil, unary),
    Entry::Builtin(ComplexAbs, unary),
    Entry::Builtin(Cos, unary),
    Entry::Builtin(Dequantize, unary),
    Entry::Builtin(Elu, unary),
    Entry::Builtin(Exp, unary),
    Entry::Builtin(FakeQuant, unary),
    Entry::Builtin(Floor, unary),
    Entry::Builtin(Gelu, unary),
    Entry::Builtin(HardSwish, unary),
    Entry::Builtin(Imag, unary),
    Entry::Builtin(LeakyRelu, unary),
    Entry::Builtin(Log, unary),
    Entry::Builtin(LogicalNot, unary),
    Entry::Builtin(Logistic, unary),
    Entry::Builtin(Neg, unary),
    Entry::Builtin(Quantize, unary),
    Entry::Builtin(Real, unary),
    Entry::Builtin(Relu, unary),
    Entry::Builtin(Relu0To1, unary),
    Entry::Builtin(Relu6, unary),
    Entry::Builtin(ReluN1To1, unary),
    Entry::Builtin(Round, unary),
    Entry::Builtin(Rsqrt, unary),
    Entry::Builtin(Sign, unary),
    Entry::Builtin(Sin, unary),
    Entry::Builtin(Sqrt, unary),
    Entry::Builtin(Square, unary),
    Entry::Builtin(Tanh, unary),
    Entry::Custom("FlexErf", unary),
    Entry::Builtin(Add, binary),
    Entry::Builtin(Atan2, binary),
    Entry::Builtin(BitwiseXor, binary),
    Entry::Builtin(Div, binary),
    Entry::Builtin(FloorDiv, binary),
    Entry::Builtin(FloorMod, binary),
    Entry::Builtin(Greater, binary),
    Entry::Builtin(GreaterEqual, binary),
    Entry::Builtin(Less, binary),
    Entry::Builtin(LessEqual, binary),
    Entry::Builtin(LogicalAnd, binary),
    Entry::Builtin(LogicalOr, binary),
    Entry::Builtin(Maximum, binary),
    Entry::Builtin(Minimum, binary),
    Entry::Builtin(Mul, binary),
    Entry::Builtin(Pow, binary),
    Entry::Builtin(Prelu, binary),
    Entry::Builtin(RightShift, binary),
    Entry::Builtin(SquaredDifference, binary),
    Entry::Builtin(StablehloAdd, binary),
    Entry::Builtin(StablehloAnd, binary),
    Entry::Builtin(StablehloMaximum, binary),
    Entry::Builtin(StablehloMinimum, binary),
    Entry::Builtin(StablehloMultiply, binary),
    Entry::Builtin(StablehloShiftLeft, binary),
    Entry::Builtin(Sub, binary),
    Entry::Builtin(Equal, |_| boxed(strings::Equality::new(true))),
    Entry::Builtin(NotEqual, |_| boxed(strings::Equality::new(false))),
    Entry::Builtin(Select, |_| boxed(planned::select(planned::Condition::Leading))),
    Entry::Builtin(SelectV2, |_| boxed(planned::select(planned::Condition::Broadcast))),
    Entry::Builtin(AddN, |_| boxed(add_n::AddN)),
    Entry::Custom("NumericVerify", |node| boxed(numeric_verify::NumericVerify::new(node)?)),
];

fn unary(node: &Node) -> Result<Box<dyn Operator>> {
    boxed(planned::unary(Unary::of(node).ok_or_else(|| unsupported!("the operator {}", node.op))?))
}

fn binary(node: &Node) -> Result<Box<dyn Operator>> {
    boxed(planned::binary(Binary::of(node)?.ok_or_else(|| unsupported!("the operator {}", node.op))?))
}
