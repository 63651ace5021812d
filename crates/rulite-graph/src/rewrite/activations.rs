//! Finds SiLU, hard-swish, GELU and softplus where they are spelled out.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use rulite_tensor::DType;

use super::algebra::Symbol::{self, Anchor, X};
use super::algebra::{self, Expansion, Layout, Polynomial, Value};
use super::region::Region;
use super::{Editor, NodeId, TensorId};
use crate::fused::{Function, Fused};
use crate::node::ERF;
use crate::options::Activation;
use crate::{Builtin, Node, OpCode};

type Terms = &'static [(f64, &'static [Symbol])];

/// `function(x) = result`, where the anchor is applied to `argument`.
struct Formula {
    function: Function,
    argument: Terms,
    result: Terms,
}

const GATED: Terms = &[(1.0, &[X, Anchor])];
const HALF_GATED: Terms = &[(0.5, &[X]), (0.5, &[X, Anchor])];
const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

fn formula(anchor: &Node) -> Option<Formula> {
    let (function, argument, result): (_, Terms, Terms) = match &anchor.op {
        OpCode::Builtin(Builtin::Logistic) => (Function::Silu, &[(1.0, &[X])], GATED),
        OpCode::Builtin(Builtin::Tanh) => {
            (Function::GeluTanh, &[(SQRT_2_OVER_PI, &[X]), (SQRT_2_OVER_PI * 0.044715, &[X, X, X])], HALF_GATED)
        }
        OpCode::Custom(name) if &**name == ERF => (Function::Gelu, &[(FRAC_1_SQRT_2, &[X])], HALF_GATED),
        OpCode::Builtin(Builtin::Relu0To1) => (Function::HardSwish, &[(1.0 / 6.0, &[X]), (0.5, &[])], GATED),
        op if *op == Builtin::Relu6.into() || algebra::fused_activation(anchor) == Activation::Relu6 => {
            (Function::HardSwish, &[(1.0, &[X]), (3.0, &[])], &[(1.0 / 6.0, &[X, Anchor])])
        }
        _ => return None,
    };
    Some(Formula { function, argument, result })
}

pub(super) fn fuse(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let anchor = editor.node(id)?;
    let formula = formula(anchor)?;
    let mut inputs = algebra::possible_inputs(editor, anchor).into_iter();
    let (input, last) = inputs.find_map(|input| Some((input, find_end(editor, id, &formula, input)?)))?;
    let least_rank = Region::between(editor, &[input], last)?.least_rank(editor);
    editor.replace(last, Fused::Activation { function: formula.function, least_rank }.node([Some(input)]));
    Some(())
}

/// The node that completes the formula for this input.
fn find_end(editor: &Editor<'_>, id: NodeId, formula: &Formula, input: TensorId) -> Option<NodeId> {
    let anchor = editor.node(id)?;
    let mut expansion = Expansion::new(editor, input);
    let argument = match anchor.inputs.len() {
        1 => expansion.tensor(anchor.operand(0)?)?,
        _ => expansion.before_activation(anchor)?,
    };
    argument.polynomial.is(&Polynomial::of(formula.argument)).then_some(())?;
    let polynomial = Polynomial::of(&[(1.0, &[Anchor])]);
    expansion.define(anchor.result()?, Value { polynomial, layout: Layout::Elements });

    let result = Polynomial::of(formula.result);
    algebra::possible_ends(editor, id).into_iter().find(|&last| {
        let mut expansion = expansion.clone();
        let value = editor.node(last).and_then(|node| expansion.node(node));
        value.is_some_and(|value| value.polynomial.is(&result))
            && expansion.rows.is_none()
            && expansion.constants.is_empty()
    })
}

/// `ln(1 + e^x)` overflows on the way to a plain `x`, so it is replaced even where others need its parts.
pub(super) fn softplus(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let ([sum], output) = editor.node(id)?.as_builtin(Builtin::Log)?;
    let (_, add) = editor.definition(sum).filter(|(_, add)| algebra::fused_activation(add) == Activation::None)?;
    let ([a, b], _) = add.as_builtin(Builtin::Add)?;
    let (power, one) = if editor.is_constant(b) { (a, b) } else { (b, a) };
    let ([input], _) = editor.definition(power)?.1.as_builtin(Builtin::Exp)?;
    let is_float = [input, power, sum, output].iter().all(|&tensor| editor.info(tensor).dtype == DType::F32);
    let fused = Fused::Activation { function: Function::Softplus, least_rank: editor.info(one).shape.rank() };
    (is_float && editor.scalar(one)? == 1.0).then(|| editor.replace(id, fused.node([Some(input)])))
}
