//! The ways in which exporters write normalizations and activations, for inputs of shape `[1, 3, 4]`.

use rulite::Builtin::*;
use rulite_schema::Options;
use rulite_schema::options::{Activation, AddOptions, SubOptions};

use crate::net::Net;

pub(crate) const SHAPE: [i32; 3] = [1, 3, 4];

/// Who writes it, the operator that it should become, and the nodes.
pub(crate) type Spelling = (&'static str, &'static str, fn(&Net, i32) -> i32);

pub(crate) const SPELLINGS: &[Spelling] = &[
    ("tf.nn.moments and batch_normalization", "layer_norm", |n, x| {
        let mean = n.reduce(Mean, x, &[-1], true);
        let variance = n.reduce(Mean, n.op(SquaredDifference, &[x, mean]), &[-1], true);
        let factor = n.op(Mul, &[n.op(Rsqrt, &[n.by(Add, variance, 0.1)]), n.weights(&[4])]);
        let term = n.op(Sub, &[n.weights(&[4]), n.op(Mul, &[mean, factor])]);
        n.op(Add, &[n.op(Mul, &[x, factor]), term])
    }),
    ("Keras 3, with a corrected variance", "layer_norm", |n, x| {
        let centered = n.op(Sub, &[x, n.reduce(Mean, x, &[2], true)]);
        let residue = n.op(Square, &[n.reduce(Mean, centered, &[2], true)]);
        let squares = n.reduce(Mean, n.op(Square, &[centered]), &[2], true);
        let relu = SubOptions { fused_activation_function: Activation::Relu, ..Default::default() };
        let factor = n.op(Rsqrt, &[n.by(Add, n.op_with(Sub, &[squares, residue], relu), 0.1)]);
        n.op(Add, &[n.op(Mul, &[centered, n.op(Mul, &[factor, n.weights(&[4])])]), n.weights(&[4])])
    }),
    ("PyTorch, as a batch normalization", "layer_norm", |n, x| {
        let lined_up = |statistic| n.op(Reshape, &[statistic, n.list(&[1, 3, 1])]);
        let mean = n.reduce(Mean, x, &[0, 2], false);
        let variance = n.reduce(Mean, n.op(SquaredDifference, &[x, lined_up(mean)]), &[0, 2], false);
        let factor = n.op(Rsqrt, &[n.by(Add, variance, 0.1)]);
        let term = n.op(Sub, &[n.number(0.0), n.op(Mul, &[factor, mean])]);
        let normalized = n.op(Add, &[n.op(Mul, &[x, lined_up(factor)]), lined_up(term)]);
        n.op(Add, &[n.op(Mul, &[normalized, n.weights(&[4])]), n.weights(&[1, 1, 4])])
    }),
    ("ONNX, with a power and a division", "layer_norm", |n, x| {
        let centered = n.op(Sub, &[x, n.reduce(Mean, x, &[1, 2], true)]);
        let variance = n.reduce(Mean, n.by(Pow, centered, 2.0), &[1, 2], true);
        n.op(Div, &[centered, n.op(Sqrt, &[n.by(Add, variance, 0.1)])])
    }),
    ("Flax, from the mean square", "layer_norm", |n, x| {
        let (mean, squares) = (n.reduce(Mean, x, &[2], true), n.reduce(Mean, n.op(Mul, &[x, x]), &[2], true));
        let variance = n.by(Maximum, n.op(Sub, &[squares, n.op(Mul, &[mean, mean])]), 0.0);
        n.op(Mul, &[n.op(Sub, &[x, mean]), n.op(Rsqrt, &[n.by(Add, variance, 0.1)])])
    }),
    ("the decomposition of odml.rms_norm", "rms_norm", |n, x| {
        let radicand = n.by(Add, n.reduce(Mean, n.op(Mul, &[x, x]), &[2], false), 0.1);
        let factor = n.op(Rsqrt, &[n.op(Reshape, &[radicand, n.list(&[1, 3, 1])])]);
        n.op(Mul, &[n.op(Mul, &[x, factor]), n.weights(&[4])])
    }),
    ("a mean as a scaled sum", "rms_norm", |n, x| {
        let squares = n.by(Mul, n.reduce(Sum, n.op(Square, &[x]), &[-1], true), 0.25);
        n.op(Mul, &[x, n.by(Pow, n.by(Add, squares, 0.1), -0.5)])
    }),
    ("the converter's softplus", "softplus", |n, x| n.op(Log, &[n.by(Add, n.op(Exp, &[x]), 1.0)])),
    ("swish", "silu", |n, x| n.op(Mul, &[n.op(Logistic, &[x]), x])),
    ("Keras, with the clamp in the sum", "hard_swish", |n, x| {
        let relu6 = AddOptions { fused_activation_function: Activation::Relu6, ..Default::default() };
        n.op(Mul, &[x, n.by(Mul, n.op_with(Add, &[x, n.number(3.0)], relu6), 0.166_667)])
    }),
    ("with a division", "hard_swish", |n, x| n.by(Div, n.op(Mul, &[x, n.op(Relu6, &[n.by(Add, x, 3.0)])]), 6.0)),
    ("through a hard sigmoid", "hard_swish", |n, x| {
        n.op(Mul, &[x, n.op(Relu0To1, &[n.by(Add, n.by(Div, x, 6.0), 0.5)])])
    }),
    ("GPT-2", "gelu", |n, x| {
        let argument = n.by(Mul, n.op(Add, &[x, n.by(Mul, n.by(Pow, x, 3.0), 0.044_715)]), 0.797_884_6);
        n.op(Mul, &[n.by(Mul, x, 0.5), n.by(Add, n.op(Tanh, &[argument]), 1.0)])
    }),
    ("BERT, through TensorFlow's Erf", "gelu", |n, x| {
        let (argument, result) = (n.by(Div, x, std::f32::consts::SQRT_2), n.declared(x));
        let erf = n.0.borrow_mut().apply("FlexErf", &[argument], Options::None, result);
        n.op(Mul, &[x, n.by(Mul, n.by(Add, erf, 1.0), 0.5)])
    }),
];
