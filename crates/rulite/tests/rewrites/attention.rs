use rulite::Builtin::*;
use rulite::{Arithmetic, CpuContext, Interpreter, Isa};
use rulite_schema::TensorType;
use rulite_schema::internal::Tensor;
use rulite_schema::options::{BatchMatMulOptions, ShapeOptions, SoftmaxOptions};

use crate::net::{Net, assert_becomes, compare, noise, rewrite, steps};
use crate::spellings::Spelling;

/// Batch, positions, heads, depth.
const SHAPE: [i32; 4] = [2, 5, 3, 4];

fn softmax(n: &Net, scores: i32) -> i32 {
    n.op_with(Softmax, &[scores], SoftmaxOptions { beta: 0.5, ..Default::default() })
}

fn against(n: &Net, left: i32, right: i32) -> i32 {
    n.op_with(BatchMatmul, &[left, right], BatchMatMulOptions { adj_y: true, ..Default::default() })
}

fn reshape(n: &Net, x: i32, shape: &[i32]) -> i32 {
    n.op(Reshape, &[x, n.list(shape)])
}

/// Three different tensors in the input's shape, with their axes in these orders.
fn operands(n: &Net, x: i32, orders: [&[i32]; 3]) -> [i32; 3] {
    let inputs = [x, n.op(Sin, &[x]), n.op(Cos, &[x])];
    [0, 1, 2].map(|index| n.transpose(inputs[index], orders[index]))
}

/// As Keras writes it, with `between` applied to the scores.
fn heads(n: &Net, x: i32, between: impl FnOnce(i32) -> i32) -> i32 {
    let [queries, keys, values] = operands(n, x, [&[0, 2, 1, 3], &[0, 2, 3, 1], &[0, 2, 1, 3]]);
    let weights = softmax(n, between(n.op(BatchMatmul, &[queries, keys])));
    n.transpose(n.op(BatchMatmul, &[weights, values]), &[0, 2, 1, 3])
}

fn flags(shape: &[i32], bytes: Vec<u8>) -> Tensor {
    Tensor { kind: TensorType::Bool, ..Tensor::constant(shape, &bytes) }
}

/// Lets each query see the keys before its own, and so the first none at all.
fn causal(n: &Net) -> i32 {
    n.tensor(flags(&[5, 5], (0..25).map(|at| u8::from(at % 5 < at / 5)).collect()))
}

const FUSED: &str = "SIN COS attention";

const CASES: &[Spelling] = &[
    ("plain", FUSED, |n, x| heads(n, x, |scores| scores)),
    ("a scale, and one mask for all queries", FUSED, |n, x| {
        heads(n, x, |scores| n.op(Add, &[n.by(Mul, scores, -0.3), n.weights(&[5])]))
    }),
    ("a mask for each query and image, then a scale", FUSED, |n, x| {
        heads(n, x, |scores| n.by(Div, n.op(Add, &[n.weights(&[2, 1, 5, 5]), scores]), 3.0))
    }),
    ("PyTorch, which multiplies in three dimensions", FUSED, |n, x| {
        let [queries, keys, values] = operands(n, x, [&[0, 2, 1, 3], &[0, 2, 3, 1], &[0, 2, 1, 3]]);
        let scores = n.op(BatchMatmul, &[reshape(n, queries, &[6, -1, 4]), reshape(n, keys, &[6, 4, 5])]);
        let weights = softmax(n, n.op(Add, &[reshape(n, scores, &[2, 3, 5, 5]), n.weights(&[3, 1, 5])]));
        let sums = n.op(BatchMatmul, &[reshape(n, weights, &[-1, 5, 5]), reshape(n, values, &[6, 5, 4])]);
        n.transpose(reshape(n, sums, &[2, 3, 5, 4]), &[2, 0, 1, 3])
    }),
    ("a mask that selects", FUSED, |n, x| {
        heads(n, x, |scores| n.op_into(SelectV2, &[causal(n), scores, n.number(-1e38)], n.declared(scores)))
    }),
    ("the same, as Keras stretches it", FUSED, |n, x| {
        heads(n, x, |scores| {
            let shape = n.0.borrow_mut().apply(
                Shape,
                &[scores],
                ShapeOptions { out_type: TensorType::Int32, ..Default::default() },
                Tensor::new(TensorType::Int32, &[4]),
            );
            let all = n.op_into(Fill, &[shape, n.tensor(flags(&[], vec![1]))], Tensor::new(TensorType::Bool, &[]));
            n.op_into(SelectV2, &[n.op(LogicalAnd, &[all, causal(n)]), scores, n.number(-1e38)], n.declared(scores))
        })
    }),
    ("one that marks what to discard, with a mild filler", FUSED, |n, x| {
        heads(n, x, |scores| n.op_into(SelectV2, &[causal(n), n.number(-3.0), scores], n.declared(scores)))
    }),
    ("a filler of higher rank", "SIN COS BATCH_MATMUL SELECT_V2 SOFTMAX BATCH_MATMUL", |n, x| {
        let [keys, values] = [Sin, Cos].map(|op| n.op(op, &[x]));
        let (scores, filler) = (against(n, x, keys), n.tensor(Tensor::constant(&[1; 5], &[-1e38f32])));
        let masked = n.op_into(SelectV2, &[n.tensor(flags(&[3], vec![1, 0, 1])), scores, filler], n.declared(scores));
        n.op(BatchMatmul, &[softmax(n, masked), values])
    }),
    ("a selection before a softmax alone", "NEG SELECT_V2 SOFTMAX", |n, _| {
        let scores = n.op_into(Neg, &[n.weights(&[5, 5])], Tensor::new(TensorType::Float32, &[5, 5]));
        softmax(n, n.op_into(SelectV2, &[causal(n), n.output(scores), n.number(-3.0)], n.declared(scores)))
    }),
    ("a mask of higher rank", "attention", |n, x| {
        n.op(BatchMatmul, &[softmax(n, n.op(Add, &[against(n, x, x), n.weights(&[1, 1, 1, 3, 3])])), x])
    }),
    ("keys and values that heads share", "MEAN attention", |n, x| {
        let shared = n.reduce(Mean, x, &[1], true);
        n.0.borrow_mut().tensors[shared as usize].shape[1] = 1;
        n.op(BatchMatmul, &[softmax(n, against(n, x, shared)), shared])
    }),
    ("a layout that the kernel cannot write", "attention TRANSPOSE", |n, x| {
        n.transpose(n.op(BatchMatmul, &[softmax(n, against(n, x, x)), x]), &[0, 1, 3, 2])
    }),
    ("weights that are an output", "BATCH_MATMUL SOFTMAX BATCH_MATMUL", |n, x| {
        n.op(BatchMatmul, &[n.output(softmax(n, against(n, x, x))), x])
    }),
    ("a softmax across the rows of a head", "BATCH_MATMUL RESHAPE SOFTMAX RESHAPE BATCH_MATMUL", |n, x| {
        let weights = softmax(n, reshape(n, against(n, x, x), &[2, 5, 1, 9]));
        n.op(BatchMatmul, &[reshape(n, weights, &[2, 5, 3, 3]), x])
    }),
];

#[test]
fn attention_becomes_one_step_and_holds_for_any_shape() {
    // One query, a ragged last block, whole blocks, a mask that stretches the scores, and nothing at all.
    let shapes = [[2, 1, 3, 4], [1, 101, 2, 19], [1, 2, 96, 8], [1, 5, 3, 4], [2, 0, 3, 4]];
    for &(why, expected, body) in CASES {
        let model = Net::of(&SHAPE, body).model();
        assert_becomes(&model, expected, why);
        shapes.iter().for_each(|shape| _ = compare(&model, shape, Arithmetic::default()));
    }
}

#[test]
fn discarded_scores_and_huge_values_do_no_harm() {
    for positions in [3, 40] {
        let shape = [1, positions, 4];
        let net = Net::of(&shape, |n, x| {
            let open = n.tensor(flags(&[positions], (0..positions).map(|key| u8::from(key > 0)).collect()));
            // The first key is infinite, and the values are near the greatest float.
            let factors = Vec::from_iter((0..positions).map(|key| if key > 0 { 0.01 } else { f32::INFINITY }));
            let keys = n.op(Mul, &[x, n.tensor(Tensor::constant(&[positions, 1], &factors))]);
            let scores = against(n, x, keys);
            let weights = softmax(n, n.op_into(SelectV2, &[open, scores, n.number(-1e38)], n.declared(scores)));
            n.op(BatchMatmul, &[weights, n.by(Mul, n.by(Add, n.op(Cos, &[x]), 2.0), 1e38)])
        });
        assert_becomes(&net.model(), "MUL COS ADD MUL attention", "");
    }
}

#[test]
fn a_fused_step_whose_shapes_depend_on_data_may_give_way_to_its_nodes() {
    let net = Net::of(&[3, 5, 4], |n, x| {
        // As many masks as the first element says: more than one adds heads.
        let first = n.op(Reshape, &[n.op(Slice, &[x, n.list(&[0; 3]), n.list(&[1; 3])]), n.list(&[1])]);
        let count = n.op_into(Cast, &[first], Tensor::new(TensorType::Int32, &[1]));
        let size = n.op(Concatenation, &[count, n.list(&[1, 1, 5])]);
        let masks = n.op_into(
            Slice,
            &[n.weights(&[2, 1, 1, 5]), n.list(&[0; 4]), size],
            Tensor::new(TensorType::Float32, &[-1, 1, 1, 5]),
        );
        n.op(BatchMatmul, &[softmax(n, n.op(Add, &[against(n, x, x), masks])), x])
    });
    let model = net.model();
    assert!(steps(&rewrite(&model)).ends_with("attention"));
    let options = rulite::InterpreterOptions::default().with_fusion_disabled(true);
    let mut both =
        [Interpreter::new(&model), Interpreter::builder(&model).options(options).build()].map(Result::unwrap);
    for count in [1, 2, 1] {
        let [found, expected] = both.each_mut().map(|interpreter| {
            let input = interpreter.input_mut(0).unwrap();
            input.copy_from_slice(&noise(60, 0));
            input[0] = count as f32;
            interpreter.invoke().unwrap();
            interpreter.output::<f32>(0).unwrap().to_vec()
        });
        assert_eq!(found.len(), count * 60);
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{count}");
    }
}

#[test]
fn stacked_heads_are_parted_for_their_mask() {
    for (why, rows, expected) in [
        ("as Gemma fills its cache", 8, "SLICE attention"),
        ("too few to part", 2, "SLICE BATCH_MATMUL RESHAPE ADD RESHAPE SOFTMAX BATCH_MATMUL RESHAPE TRANSPOSE"),
    ] {
        let net = Net::of(&[2, 1, 3 * rows, 4], |n, x| {
            let shared = n.op_into(
                Slice,
                &[x, n.list(&[0; 4]), n.list(&[2, 1, 5, 4])],
                Tensor::new(TensorType::Float32, &[2, 1, 5, 4]),
            );
            let scores = n.op(Add, &[reshape(n, against(n, x, shared), &[2, 3, rows, 5]), n.weights(&[rows, 5])]);
            let sums = n.op(BatchMatmul, &[softmax(n, reshape(n, scores, &[2, 1, 3 * rows, 5])), shared]);
            n.transpose(reshape(n, sums, &[2, 3, rows, 4]), &[0, 2, 1, 3])
        });
        assert_becomes(&net.model(), expected, why);
    }
}

#[test]
fn threads_and_instruction_sets_agree() {
    let shape = [1, 101, 3, 16];
    let model = Net::of(&shape, |n, x| heads(n, x, |scores| n.op(Add, &[scores, n.weights(&[101, 101])]))).model();
    assert_becomes(&model, FUSED, "a mask for each query, in several blocks");
    let run = |isa, threads| {
        let context = CpuContext::builder().isa(isa).threads(threads).build().unwrap();
        let mut interpreter = Interpreter::builder(&model).context(&context).build().unwrap();
        interpreter.input_mut(0).unwrap().copy_from_slice(&noise(101 * 3 * 16, 0));
        interpreter.invoke().unwrap();
        interpreter.output::<f32>(0).unwrap().to_vec()
    };
    let portable = run(Isa::PORTABLE, 1);
    for isa in Isa::available() {
        let alone = run(isa, 1);
        assert_eq!(run(isa, 2), alone, "{isa}");
        assert!(alone.iter().zip(&portable).all(|(a, b)| (a - b).abs() < 1e-4), "{isa}");
    }
}
