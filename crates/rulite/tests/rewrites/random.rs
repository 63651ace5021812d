//! Random graphs, rich in what rewrites look for and in near misses.

use proptest::prelude::*;
use proptest::sample::Index;
use rulite::Arithmetic;
use rulite::Builtin::{self, *};
use rulite_schema::TensorType;
use rulite_schema::internal::{OperatorCode, Tensor};
use rulite_schema::options::{Activation, SoftmaxOptions};

use crate::images::{BORDER, join, max_pool, pointwise, resize};
use crate::layers::{bytes, floats, pad};
use crate::net::{Net, compare};
use crate::spellings::{SHAPE, SPELLINGS};

/// What to add to a graph, two of its results to use, and whether the new result is an output.
type Move = (Index, Index, Index, bool);

fn moves() -> impl Strategy<Value = Vec<Move>> {
    prop::collection::vec((any::<Index>(), any::<Index>(), any::<Index>(), prop::bool::weighted(0.15)), 1..7)
}

fn grow(input: Tensor, moves: &[Move], add: impl Fn(&Net, Index, i32, i32) -> i32) -> Net {
    Net::with_input(input, |n, x| {
        let mut results = vec![x];
        for &(what, a, b, is_output) in moves {
            // Mostly the latest, so that chains form.
            let a = if a.index(3) > 0 { results[results.len() - 1] } else { *a.get(&results) };
            results.push(add(n, what, a, *b.get(&results)));
            if is_output {
                n.output(results[results.len() - 1]);
            }
        }
        results[results.len() - 1]
    })
}

/// Each result has the shape of the input.
fn float_move(n: &Net, what: Index, a: i32, b: i32) -> i32 {
    match what.index(8 + SPELLINGS.len()) {
        0 => n.op(Add, &[a, b]),
        1 => n.op(Mul, &[a, n.op(Tanh, &[b])]),
        2 => n.op(Mul, &[a, n.op(Neg, &[n.weights(&[4])])]),
        3 => n.op(Add, &[a, n.weights(&[3, 1])]),
        4 => n.by(Mul, a, -0.5),
        5 => n.transpose(n.transpose(n.transpose(a, &[2, 0, 1]), &[1, 0, 2]), &[0, 2, 1]),
        6 => n.op(BatchMatmul, &[n.op(Tanh, &[n.op(BatchMatmul, &[a, n.transpose(b, &[0, 2, 1])])]), b]),
        7 => {
            let scores = n.op(BatchMatmul, &[a, n.transpose(b, &[0, 2, 1])]);
            let open = n.op_into(
                Less,
                &[n.transpose(n.reduce(Mean, a, &[2], true), &[0, 2, 1]), n.number(1.0)],
                Tensor::new(TensorType::Bool, &[1, 1, 3]),
            );
            let masked = n.op_into(SelectV2, &[open, scores, n.number(-1e38)], n.declared(scores));
            n.op(
                BatchMatmul,
                &[n.op_with(Softmax, &[masked], SoftmaxOptions { beta: 1.0, ..Default::default() }), n.op(Tanh, &[b])],
            )
        }
        later => SPELLINGS[later - 8].2(n, a),
    }
}

/// Spoils a pattern: exchanges one node's operands, changes its operator, or makes its result an output.
fn disturb(net: &Net, at: Index, how: u8) {
    let graph = &mut *net.0.borrow_mut();
    let node = at.get_mut(&mut graph.nodes);
    let is = |builtin: Builtin| node.code == OperatorCode::Builtin(builtin);
    match how {
        0 if is(Sub) || is(Add) || is(Mul) => node.inputs.reverse(),
        1 if is(Sub) || is(Mul) => node.code = Add.into(),
        2 if is(Mean) => node.code = Sum.into(),
        _ => graph.outputs.push(node.outputs[0]),
    }
}

fn integer_move(n: &Net, what: Index, a: i32, b: i32) -> i32 {
    let bytes = |scale, zero_point| Tensor::new(TensorType::Int8, &SHAPE).quantized(scale, zero_point);
    let result = bytes(0.02 + 0.01 * (a % 5) as f32, i64::from(a * 29 % 100 - 50));
    let constant = |shape: &[i32], values: &[i8]| n.tensor(Tensor::constant(shape, values).quantized(0.04, 1));
    match what.index(10) {
        0 => n.op_into(Logistic, &[a], bytes(1.0 / 256.0, -128)),
        1 => n.op_into(Tanh, &[a], bytes(1.0 / 128.0, 0)),
        2 => n.op_into(HardSwish, &[a], result),
        3 => n.op_into(Relu6, &[a], result),
        4 => n.op_into(Quantize, &[a], result),
        5 => n.op_into(Mul, &[a, b], result),
        6 => n.op_into(Add, &[a, b], result),
        7 => n.op_into(Sub, &[constant(&[1], &[17]), a], result),
        8 => n.op_into(Mul, &[a, n.op(Mul, &[constant(&[4], &[5, -90, 33, 70]), constant(&[], &[13])])], result),
        _ => n.transpose(n.transpose(a, &[1, 0, 2]), &[1, 0, 2]),
    }
}

const IMAGE: [i32; 4] = [1, 4, 6, 5];

/// Each result has the shape of [`IMAGE`], and the input's type.
fn image_move(n: &Net, what: Index, a: i32, b: i32) -> i32 {
    let [_, height, width, channels] = IMAGE;
    let method = if a % 2 == 0 { ResizeBilinear } else { ResizeNearestNeighbor };
    let enlarged = |x| resize(n, method, resize(n, ResizeNearestNeighbor, x, [2, 3]), [height, width]);
    let mixed = |x| pointwise(n, x, channels, [Activation::None, Activation::Relu, Activation::Relu6][b as usize % 3]);
    match what.index(7) {
        0 => mixed(a),
        1 => enlarged(a),
        2 => mixed(enlarged(a)),
        3 => mixed(join(n, &[enlarged(mixed(a)), b])),
        4 => max_pool(n, pad(n, a, BORDER)),
        5 if n.declared(a).kind == TensorType::Int8 => {
            n.op_into(Quantize, &[enlarged(n.op_into(Dequantize, &[a], floats(&IMAGE)))], bytes(&IMAGE))
        }
        _ => n.op(Add, &[a, b]),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn float_graphs_agree_with_their_rewrites(
        moves in moves(),
        disturbances in prop::collection::vec((any::<Index>(), 0..4u8), 0..3),
        other_shape in [1..3usize, 1..5, 1..5],
    ) {
        let net = grow(Tensor::new(TensorType::Float32, &SHAPE), &moves, float_move);
        disturbances.into_iter().for_each(|(at, how)| disturb(&net, at, how));
        let model = net.model();
        prop_assert!(compare(&model, &SHAPE.map(|size| size as usize), Arithmetic::default()));
        let _ = compare(&model, &other_shape, Arithmetic::default());
    }

    #[test]
    fn graphs_of_images_agree_with_their_rewrites(moves in moves(), is_float in any::<bool>()) {
        let model = grow(if is_float { floats(&IMAGE) } else { bytes(&IMAGE) }, &moves, image_move).model();
        prop_assert!(compare(&model, &IMAGE.map(|size| size as usize), Arithmetic::default()));
        let _ = compare(&model, &[2, 3, 9, 5], Arithmetic::default());
    }

    #[test]
    fn integer_graphs_keep_their_bytes(moves in moves(), exact in any::<bool>()) {
        let model = grow(Tensor::new(TensorType::Int8, &SHAPE).quantized(0.05, -7), &moves, integer_move).model();
        let arithmetic = if exact { Arithmetic::Exact } else { Arithmetic::default() };
        prop_assert!(compare(&model, &[2, 35, 4], arithmetic));
    }
}
