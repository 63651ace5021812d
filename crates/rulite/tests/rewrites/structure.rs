//! Transposes, dead code and composites.

use rulite::Builtin::*;
use rulite_schema::internal::Tensor;
use rulite_schema::options::{BatchMatMulOptions, StableHLOCompositeOptions, UnpackOptions};
use rulite_schema::{Options, TensorType};

use crate::net::{Net, assert_becomes, model_of, rewrite, steps};
use crate::spellings::Spelling;

#[test]
fn transposes_merge_cancel_or_join_a_product() {
    let cases: [Spelling; 7] = [
        ("two in a row", "TRANSPOSE", |n, x| n.transpose(n.transpose(x, &[1, 2, 0]), &[0, 2, 1])),
        ("there and back", "NEG", |n, x| n.op(Neg, &[n.transpose(n.transpose(x, &[1, 2, 0]), &[-1, 0, 1])])),
        ("an output needs a producer", "TRANSPOSE", |n, x| n.transpose(n.transpose(x, &[1, 0, 2]), &[1, 0, 2])),
        ("the last two axes", "BATCH_MATMUL", |n, x| n.op(BatchMatmul, &[x, n.transpose(x, &[0, 2, 1])])),
        ("on both sides at once", "BATCH_MATMUL", |n, x| {
            let swapped = n.transpose(x, &[0, 2, 1]);
            n.op_with(BatchMatmul, &[swapped, swapped], BatchMatMulOptions { adj_x: true, ..Default::default() })
        }),
        ("the other axes remain to be moved", "TRANSPOSE BATCH_MATMUL", |n, x| {
            n.op(BatchMatmul, &[n.transpose(x, &[1, 2, 0]), n.weights(&[2, 5])])
        }),
        ("another reader needs it as it is", "TRANSPOSE NEG BATCH_MATMUL", |n, x| {
            let swapped = n.transpose(x, &[0, 2, 1]);
            n.output(n.op(Neg, &[swapped]));
            n.op(BatchMatmul, &[x, swapped])
        }),
    ];
    for (why, expected, body) in cases {
        assert_becomes(&Net::of(&[2, 3, 4], body).model(), expected, why);
    }
}

#[test]
fn unused_nodes_go_unless_they_have_effects() {
    let net = Net::of(&[3], |n, x| {
        n.op(Exp, &[n.op(Abs, &[x])]);
        n.op_into(RandomUniform, &[n.list(&[2])], Tensor::new(TensorType::Float32, &[2]));
        n.op(Neg, &[x])
    });
    assert_becomes(&net.model(), "RANDOM_UNIFORM NEG", "");
}

fn call(n: &Net, subgraph: i32, x: i32) -> i32 {
    let options = StableHLOCompositeOptions { decomposition_subgraph_index: subgraph, ..Default::default() };
    n.op_with(StablehloComposite, &[x], options)
}

#[test]
fn composites_are_inlined_where_a_copy_means_the_same() {
    let gate = Net::of(&[3], |n, x| n.op(Logistic, &[x]));
    let cases: [Spelling; 3] = [
        ("a nested one, twice", "silu silu", |n, x| n.op(Mul, &[x, call(n, 2, x)])),
        ("one that returns its input", "STABLEHLO_COMPOSITE STABLEHLO_COMPOSITE", |_, x| x),
        ("one with state", "STABLEHLO_COMPOSITE STABLEHLO_COMPOSITE", |n, x| {
            n.op(Add, &[x, n.tensor(Tensor::new(TensorType::Float32, &[3]).variable())])
        }),
    ];
    let main = Net::of(&[3], |n, x| call(n, 1, call(n, 1, x)));
    for (why, expected, body) in cases {
        assert_becomes(&model_of([&main, &Net::of(&[3], body), &gate]), expected, why);
    }
}

#[test]
fn composites_that_double_at_each_level_or_recur_stay_small() {
    let mut nets = Vec::from_iter((1..60).map(|next| Net::of(&[1], |n, x| call(n, next, call(n, next, x)))));
    for last in [Net::of(&[1], |n, x| n.op(Neg, &[x])), Net::of(&[1], |n, x| call(n, 0, x))] {
        nets.push(last);
        assert!(rewrite(&model_of(&nets)).nodes.len() < 1000);
        nets.pop();
    }
}

#[test]
fn wide_nodes_are_edited_one_tensor_at_a_time() {
    let net = Net::of(&[10_000, 1], |n, x| {
        let rows = Vec::from_iter((0..10_000).map(|_| n.tensor(n.declared(x))));
        n.0.borrow_mut().node(Unpack, &[x], &rows, UnpackOptions { num: 10_000, axis: 0, ..Default::default() });
        let order = n.list(&[0]);
        n.op(Concatenation, &Vec::from_iter(rows.iter().step_by(2).map(|&row| n.op(Transpose, &[row, order]))))
    });
    assert_becomes(&net.model(), "UNPACK CONCATENATION", "");
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let net = Net::of(&[2, 2], |n, x| {
        let order = n.list(&[1, 0]);
        let dead = (0..20_000).fold(x, |x, _| n.op(Neg, &[x]));
        n.op_with(Add, &[dead, dead], Options::None);
        n.op(Abs, &[(0..20_000).fold(x, |x, _| n.op(Transpose, &[x, order]))])
    });
    assert_eq!(steps(&rewrite(&net.model())), "ABS");
}
