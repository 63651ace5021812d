use rulite::Arithmetic;
use rulite::Builtin::*;
use rulite_kernels::Registry;
use rulite_schema::TensorType;
use rulite_schema::internal::Tensor;

use crate::net::{Net, assert_becomes, compare, rewrite, rewrite_with, steps};
use crate::spellings::{SHAPE, SPELLINGS, Spelling};

#[test]
fn each_spelling_becomes_one_step_that_remembers_its_nodes() {
    for &(why, fused, body) in SPELLINGS {
        let net = Net::of(&SHAPE, body);
        assert_becomes(&net.model(), fused, why);
        assert_eq!(rewrite(&net.model()).nodes[0].sources, Vec::from_iter(0..net.0.borrow().nodes.len()), "{why}");
    }
}

#[test]
fn a_fused_step_answers_as_its_nodes_do_for_any_shape() {
    let shapes: [&[usize]; 10] =
        [&[1, 5, 4], &[2, 3, 4], &[3, 1, 4], &[1, 3, 1], &[1, 3, 40], &[1, 3, 4, 4], &[3, 4], &[4], &[], &[1, 0, 4]];
    for &(why, _, body) in SPELLINGS {
        let model = Net::of(&SHAPE, body).model();
        assert!(shapes.iter().filter(|shape| compare(&model, shape, Arithmetic::default())).count() > 1, "{why}");
    }
}

fn rms_factor(n: &Net, x: i32, axis: i32, keep_dims: bool) -> i32 {
    n.op(Rsqrt, &[n.by(Add, n.reduce(Mean, n.op(Square, &[x]), &[axis], keep_dims), 0.1)])
}

#[test]
fn look_alikes_are_left_alone() {
    let cases: [Spelling; 7] = [
        ("a gate of another tensor", "NEG LOGISTIC MUL", |n, x| n.op(Mul, &[x, n.op(Logistic, &[n.op(Neg, &[x])])])),
        ("a gate that is an output too", "LOGISTIC MUL", |n, x| n.op(Mul, &[x, n.output(n.op(Logistic, &[x]))])),
        ("another divisor", "ADD RELU6 MUL DIV", |n, x| {
            n.by(Div, n.op(Mul, &[x, n.op(Relu6, &[n.by(Add, x, 3.0)])]), 6.01)
        }),
        ("a statistic that broadcasts across", "SQUARE MEAN ADD RSQRT MUL", |n, x| {
            n.op(Mul, &[x, rms_factor(n, x, 1, false)])
        }),
        ("columns", "SQUARE MEAN ADD RSQRT MUL", |n, x| n.op(Mul, &[x, rms_factor(n, x, 0, true)])),
        ("a scale for each row", "rms_norm MUL", |n, x| {
            n.op(Mul, &[n.op(Mul, &[x, rms_factor(n, x, 1, true)]), n.weights(&[4, 1])])
        }),
        ("a result that is needed before its scale", "rms_norm MUL", |n, x| {
            n.op(Mul, &[n.output(n.op(Mul, &[x, rms_factor(n, x, 1, true)])), n.weights(&[4])])
        }),
    ];
    for (why, expected, body) in cases {
        assert_becomes(&Net::of(&[4, 4], body).model(), expected, why);
    }
}

#[test]
fn constants_of_higher_rank_still_widen_the_result() {
    let net = Net::of(&[5], |n, x| {
        let three = n.tensor(Tensor::constant(&[1, 1, 1], &[3.0f32]));
        n.by(Div, n.op(Mul, &[x, n.op(Relu6, &[n.op(Add, &[x, three])])]), 6.0)
    });
    assert_becomes(&net.model(), "hard_swish", "");
}

#[test]
fn nothing_is_fused_across_a_kept_tensor_or_an_overridden_operator() {
    let model = Net::of(&SHAPE, |n, x| n.op(Mul, &[n.op(Logistic, &[x]), x])).model();
    let graph = rulite::internal::lowered(&model);
    assert_eq!(steps(&rewrite_with(graph, Registry::builtin(), &[1])), "LOGISTIC MUL");

    let mut registry = Registry::builtin().clone();
    registry.add(Logistic, 1..=1, |node| Registry::builtin().instantiate(node));
    assert_eq!(steps(&rewrite_with(graph, &registry, &[])), "LOGISTIC MUL");
}

#[test]
fn functions_of_one_byte_become_a_table() {
    fn bytes(scale: f32, zero_point: i64) -> Tensor {
        Tensor::new(TensorType::Int8, &[300]).quantized(scale, zero_point)
    }
    fn gate(n: &Net, x: i32) -> i32 {
        n.op_into(Logistic, &[x], bytes(1.0 / 256.0, -128))
    }
    let cases: [Spelling; 5] = [
        ("quantized swish", "table", |n, x| n.op_into(Mul, &[x, gate(n, x)], bytes(0.03, -100))),
        ("a float island, and a change of type", "table", |n, x| {
            let real = n.op(Sin, &[n.op_into(Dequantize, &[x], Tensor::new(TensorType::Float32, &[300]))]);
            n.op_into(Quantize, &[real], Tensor::new(TensorType::Uint8, &[300]).quantized(0.01, 128))
        }),
        ("a constant of one element", "table", |n, x| {
            n.op(Add, &[n.op(HardSwish, &[x]), n.tensor(Tensor::constant(&[1, 1], &[9i8]).quantized(0.1, 0))])
        }),
        ("a constant of many", "HARD_SWISH ADD", |n, x| {
            n.op(Add, &[n.op(HardSwish, &[x]), n.tensor(Tensor::constant(&[300], &[9i8; 300]).quantized(0.1, 0))])
        }),
        ("a chain that starts at an output", "HARD_SWISH table", |n, x| {
            let y = n.output(n.op(HardSwish, &[x]));
            n.op(Mul, &[y, gate(n, y)])
        }),
    ];
    for (why, expected, body) in cases {
        let model = Net::with_input(bytes(0.05, 3), body).model();
        assert_becomes(&model, expected, why);
        assert!(compare(&model, &[300], Arithmetic::Exact), "{why}");
    }
}

#[test]
fn softplus_holds_where_its_parts_overflow() {
    let values = [-80.0f32, -20.0, -1.0, 0.0, 0.5, 30.0, 89.0, 1e30, f32::INFINITY, f32::NEG_INFINITY];
    let net = Net::of(&[10], |n, x| n.op(Log, &[n.op(Add, &[n.number(1.0), n.output(n.op(Exp, &[x]))])]));
    let mut interpreter = rulite::Interpreter::new(&net.model()).unwrap();
    interpreter.input_mut(0).unwrap().copy_from_slice(&values);
    interpreter.invoke().unwrap();
    for (&x, &found) in values.iter().zip(interpreter.output::<f32>(1).unwrap()) {
        let expected = (f64::from(x).max(0.0) + f64::from(-x.abs()).exp().ln_1p()) as f32;
        assert!(found == expected || (found - expected).abs() <= 1e-6 * expected, "{found} for {expected}");
    }
}
