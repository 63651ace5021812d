//! Elementwise operators. Each is a formula in `a` and `b`, which will mostly end up in another shader's epilogue.

use rulite::Builtin;
use rulite::delegate::DelegateResult;
use rulite::delegate::options::{
    Activation, AddOptions, DivOptions, GeluOptions, LeakyReluOptions, MulOptions, SubOptions,
};

use super::context::{Context, INCONSISTENT, Tensor};
use crate::program::Value;
use crate::shaders::{Operand, Stage};
use crate::view::{View, count};

const RELU: &str = "at_least(a, 0.0)";
const RELU6: &str = "between(a, 0.0, 6.0)";
const RELU_N1_TO_1: &str = "between(a, -1.0, 1.0)";
const PRELU: &str = "select(a * b, a, a >= V(0.0))";

pub(super) fn operator(node: &mut Context<'_, '_>, builtin: Builtin) -> DelegateResult {
    use Builtin::*;
    match builtin {
        Add => binary(node, "a + b", node.options::<AddOptions>().fused_activation_function),
        Sub => binary(node, "a - b", node.options::<SubOptions>().fused_activation_function),
        Mul => binary(node, "a * b", node.options::<MulOptions>().fused_activation_function),
        Div => binary(node, "a / b", node.options::<DivOptions>().fused_activation_function),
        Maximum => binary(node, "max(a, b)", Activation::None),
        Minimum => binary(node, "min(a, b)", Activation::None),
        SquaredDifference => binary(node, "(a - b) * (a - b)", Activation::None),
        Pow => binary(node, "power(a, b)", Activation::None),
        Prelu => binary(node, PRELU, Activation::None),
        AddN => add_n(node),
        LeakyRelu => staged(node, Stage::binary(PRELU, Operand::Number(node.options::<LeakyReluOptions>().alpha))),
        Relu => unary(node, RELU),
        Relu6 => unary(node, RELU6),
        ReluN1To1 => unary(node, RELU_N1_TO_1),
        Relu0To1 => unary(node, "between(a, 0.0, 1.0)"),
        HardSwish => unary(node, "a * between(a + 3.0, 0.0, 6.0) / 6.0"),
        Elu => unary(node, "select(a, exp_minus_one(a), a < V(0.0))"),
        Gelu if node.options::<GeluOptions>().approximate => unary(node, "approximate_gelu(a)"),
        Gelu => unary(node, "gelu(a)"),
        Logistic => unary(node, "logistic(a)"),
        Tanh => unary(node, "hyperbolic_tangent(a)"),
        Abs => unary(node, "abs(a)"),
        Sign => unary(node, "sign(a)"),
        Neg => unary(node, "-a"),
        Square => unary(node, "a * a"),
        Sqrt => unary(node, "sqrt(a)"),
        Rsqrt => unary(node, "inverseSqrt(a)"),
        Exp => unary(node, "exp(a)"),
        Log => unary(node, "logarithm(a)"),
        Floor => unary(node, "floor(a)"),
        Ceil => unary(node, "ceil(a)"),
        Round => unary(node, "round(a)"),
        _ => super::no_shader(node),
    }
}

/// Makes `value`, after a fused activation, the node's result.
pub(super) fn activate(node: &mut Context<'_, '_>, value: Value, activation: Activation) -> DelegateResult {
    let formula = match activation {
        Activation::None => return node.result(value),
        Activation::Relu => RELU,
        Activation::Relu6 => RELU6,
        Activation::ReluN1To1 => RELU_N1_TO_1,
        other => return Err(format!("it has no shader for the fused activation {other:?}").into()),
    };
    let activated = node.apply(value, Stage::unary(formula));
    node.result(activated)
}

pub(super) fn unary(node: &mut Context<'_, '_>, formula: &'static str) -> DelegateResult {
    staged(node, Stage::unary(formula))
}

fn staged(node: &mut Context<'_, '_>, stage: Stage) -> DelegateResult {
    let input = node.input(0)?.value;
    let result = node.apply(input, stage);
    node.result(result)
}

fn binary(node: &mut Context<'_, '_>, formula: &'static str, activation: Activation) -> DelegateResult {
    let (a, b) = (node.input(0)?, node.input(1)?);
    let result = combine(node, formula, a, b)?;
    activate(node, result, activation)
}

fn add_n(node: &mut Context<'_, '_>) -> DelegateResult {
    let mut sum = node.input(0)?;
    for position in 1..node.node.inputs.len() {
        let term = node.input(position)?;
        sum = Tensor { value: combine(node, "a + b", sum, term)?, shape: node.output_shape(0)? };
    }
    node.result(sum.value)
}

/// A formula of two tensors, broadcast to the shape of the node's result.
fn combine(node: &mut Context<'_, '_>, formula: &'static str, a: Tensor<'_>, b: Tensor<'_>) -> DelegateResult<Value> {
    let shape = node.output_shape(0)?;
    // The step can only fuse with the maker of its main input: best one of full size, and the later one at that.
    let promise = |tensor: Tensor<'_>| (count(tensor.shape), !node.is_weight(tensor.value), tensor.value);
    let is_swapped = promise(b) > promise(a);
    let (main, other) = if is_swapped { (b, a) } else { (a, b) };
    let stage = Stage::binary(formula, node.operand(other, shape)?).swapped(is_swapped);
    Ok(node.map(main.value, &View::broadcast(main.shape, shape).ok_or(INCONSISTENT)?, vec![stage]))
}
