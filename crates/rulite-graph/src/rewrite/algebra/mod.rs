//! Tells what float32 arithmetic computes, however its nodes are arranged.
//!
//! Exporters spell one formula in many ways: `(x - m) * r` or `x * r + (0 - m * r)`, a square or a product, a division
//! or a reciprocal. Multiplied out, all give one [`Polynomial`], so a pattern states its formula once. It starts from its
//! anchor, the one node that is not arithmetic (a square root, a sigmoid), looks back from there for its input, and
//! forward for its result.

mod polynomial;

use rulite_tensor::DType;

pub(super) use self::polynomial::{Polynomial, Symbol};
use super::{Editor, NodeId, TensorId};
use crate::fused::Rows;
use crate::options::{Activation, AddOptions, DivOptions, MulOptions, ReducerOptions, SubOptions};
use crate::{Builtin, Node};

/// How many tensors before an anchor, and how many nodes after it, are tried.
const REACH: usize = 12;

/// How many nodes one expansion may visit, counting each as often as it is reached.
const MOST_VISITS: usize = 64;

/// What a tensor holds.
#[derive(Clone, Debug)]
pub(super) struct Value {
    pub(super) polynomial: Polynomial,
    pub(super) layout: Layout,
}

/// How a tensor's elements line up with the input's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layout {
    /// One number.
    Number,
    /// A statistic without the axes that it was taken along, which does not broadcast to the right elements.
    Squeezed,
    /// A statistic with ones in place of those axes.
    Statistic,
    /// Something that varies along them.
    Elements,
}

impl Layout {
    fn broadcast(self, other: Self) -> Option<Self> {
        let (lower, higher) = (self.min(other), self.max(other));
        (lower != Self::Squeezed || higher == Self::Squeezed).then_some(higher)
    }
}

/// Multiplies out the nodes between an input and later tensors.
#[derive(Clone)]
pub(super) struct Expansion<'a> {
    editor: &'a Editor<'a>,
    known: Vec<(TensorId, Value)>,
    /// What the statistics seen so far assume.
    pub(super) rows: Option<Rows>,
    /// The constants of several elements seen so far. One that cancels out would still decide the result's shape.
    pub(super) constants: Vec<TensorId>,
    input: TensorId,
    visits: usize,
}

impl<'a> Expansion<'a> {
    pub(super) fn new(editor: &'a Editor<'a>, input: TensorId) -> Self {
        let x = Value { polynomial: Polynomial::of(&[(1.0, &[Symbol::X])]), layout: Layout::Elements };
        Self { editor, known: vec![(input, x)], rows: None, constants: Vec::new(), input, visits: 0 }
    }

    /// Stops expanding at `tensor`, which holds `value`.
    pub(super) fn define(&mut self, tensor: TensorId, value: Value) {
        self.known.push((tensor, value));
    }

    pub(super) fn tensor(&mut self, tensor: TensorId) -> Option<Value> {
        let editor = self.editor;
        (editor.info(tensor).dtype == DType::F32).then_some(())?;
        if let Some((_, value)) = self.known.iter().find(|(known, _)| *known == tensor) {
            Some(value.clone())
        } else if let Some(number) = editor.scalar(tensor) {
            Some(Value { polynomial: Polynomial::number(number.into()), layout: Layout::Number })
        } else if editor.is_constant(tensor) {
            self.constants.push(tensor);
            Some(Value { polynomial: Polynomial::constant(tensor), layout: Layout::Elements })
        } else {
            self.node(editor.producer(tensor)?.1)
        }
    }

    /// The value of a node's output.
    pub(super) fn node(&mut self, node: &Node) -> Option<Value> {
        let value = self.before_activation(node)?;
        match fused_activation(node) {
            Activation::None => Some(value),
            Activation::Relu => unless_negative(value),
            _ => None,
        }
    }

    /// The value of a node's output, were it not for its fused activation.
    pub(super) fn before_activation(&mut self, node: &Node) -> Option<Value> {
        self.visits += 1;
        let output = node.result()?;
        if self.visits > MOST_VISITS || !is_arithmetic(node) || self.editor.info(output).dtype != DType::F32 {
            return None;
        }
        let Value { polynomial: a, layout } = self.tensor(node.operand(0)?)?;
        let keeping_layout = |polynomial| Some(Value { polynomial, layout });
        match (node.builtin()?, node.inputs.len(), node.operand(1)) {
            (Builtin::Neg, 1, _) => keeping_layout(-a),
            (Builtin::Square, 1, _) => keeping_layout(a.times(&a)?),
            (Builtin::Relu, 1, _) => unless_negative(keeping_layout(a)?),
            (Builtin::Mean | Builtin::Sum, 2, Some(axes)) if layout == Layout::Elements => self.reduce(node, &a, axes),
            (Builtin::Reshape, 2, Some(shape)) if matches!(layout, Layout::Squeezed | Layout::Statistic) => {
                let shape = self.editor.integers(shape)?;
                let is_consistent = *self.rows.as_mut()?.statistics.get_or_insert_with(|| shape.clone()) == shape;
                is_consistent.then_some(Value { polynomial: a, layout: Layout::Statistic })
            }
            (builtin, 2, Some(second)) => {
                let b = self.tensor(second)?;
                Some(Value { layout: layout.broadcast(b.layout)?, polynomial: binary(builtin, a, b.polynomial)? })
            }
            _ => None,
        }
    }

    fn reduce(&mut self, node: &Node, summand: &Polynomial, axes: TensorId) -> Option<Value> {
        let axes = self.editor.integers(axes)?;
        let rows = self.rows.get_or_insert_with(|| Rows { axes: axes.clone(), ..Rows::default() });
        (rows.axes == axes).then_some(())?;
        let mut polynomial = summand.mean()?;
        if node.builtin() == Some(Builtin::Sum) {
            let length = rows.length(&self.editor.info(self.input).shape, [])?;
            rows.length = Some(length);
            polynomial = polynomial.times(&Polynomial::number(length as f64))?;
        }
        let keeps_axes = node.options.get::<ReducerOptions>().keep_dims;
        Some(Value { polynomial, layout: if keeps_axes { Layout::Statistic } else { Layout::Squeezed } })
    }
}

fn binary(builtin: Builtin, a: Polynomial, b: Polynomial) -> Option<Polynomial> {
    let is_number = |number| b.is(&Polynomial::number(number)) && b.number_term() == number;
    match builtin {
        Builtin::Add => Some(a.plus(&b)),
        Builtin::Sub => Some(a.plus(&-b)),
        Builtin::Mul => a.times(&b),
        Builtin::Div => a.times(&b.reciprocal()?),
        Builtin::SquaredDifference => {
            let difference = a.plus(&-b);
            difference.times(&difference)
        }
        Builtin::Pow if is_number(2.0) => a.times(&a),
        Builtin::Pow if is_number(3.0) => a.times(&a)?.times(&a),
        Builtin::Maximum if is_number(0.0) && a.is(&variance()) => Some(a),
        _ => None,
    }
}

/// The input's variance.
pub(super) fn variance() -> Polynomial {
    Polynomial::of(&[(1.0, &[Symbol::MeanSquare]), (-1.0, &[Symbol::Mean, Symbol::Mean])])
}

/// A variance is clamped at zero only to undo rounding.
fn unless_negative(value: Value) -> Option<Value> {
    value.polynomial.is(&variance()).then_some(value)
}

pub(super) fn fused_activation(node: &Node) -> Activation {
    match node.builtin() {
        Some(Builtin::Add) => node.options.get::<AddOptions>().fused_activation_function,
        Some(Builtin::Sub) => node.options.get::<SubOptions>().fused_activation_function,
        Some(Builtin::Mul) => node.options.get::<MulOptions>().fused_activation_function,
        Some(Builtin::Div) => node.options.get::<DivOptions>().fused_activation_function,
        _ => Activation::None,
    }
}

fn is_arithmetic(node: &Node) -> bool {
    use Builtin::*;
    let builtin = node.builtin();
    matches!(builtin, Some(Add | Sub | Mul | Div | Neg | Square | SquaredDifference | Pow | Relu | Maximum))
        || matches!(builtin, Some(Mean | Sum | Reshape))
}

/// The float32 tensors that might be the input of a pattern with this anchor, farthest first.
pub(super) fn possible_inputs(editor: &Editor<'_>, anchor: &Node) -> Vec<TensorId> {
    let (mut found, mut next) = (Vec::new(), 0);
    let mut node = Some(anchor);
    while found.len() < REACH {
        for input in node.iter().flat_map(|node| node.operands().take(2)) {
            if editor.info(input).dtype == DType::F32 && !editor.is_constant(input) && !found.contains(&input) {
                found.push(input);
            }
        }
        let Some(&tensor) = found.get(next) else { break };
        node = editor.producer(tensor).map(|(_, node)| node).filter(|node| is_arithmetic(node));
        next += 1;
    }
    found.reverse();
    found
}

/// The arithmetic nodes that might be the last of a pattern with this anchor, latest first.
pub(super) fn possible_ends(editor: &Editor<'_>, anchor: NodeId) -> Vec<NodeId> {
    let (mut found, mut next) = (vec![anchor], 0);
    while let Some(node) = found.get(next).and_then(|&id| editor.node(id)).filter(|_| found.len() < REACH) {
        for reader in node.results().flat_map(|result| editor.readers(result)).take(REACH) {
            if editor.node(reader).is_some_and(is_arithmetic) && !found.contains(&reader) {
                found.push(reader);
            }
        }
        next += 1;
    }
    found.swap_remove(0);
    found.sort_unstable_by(|a, b| b.cmp(a));
    found
}
