//! Folding, and filters that need none.

use rulite::Builtin::*;
use rulite::{DType, f16};
use rulite_schema::TensorType;
use rulite_schema::internal::{ABSENT, SparseDimension, Sparsity, Tensor};

use crate::net::{Net, assert_becomes, noise, rewrite, steps};
use crate::spellings::Spelling;

fn floats(shape: &[i32]) -> Tensor {
    Tensor::new(TensorType::Float32, shape)
}

fn halves(shape: &[i32], count: usize) -> Tensor {
    let bytes = noise(count, 1).into_iter().flat_map(|value| f16::from_f32(value).to_le_bytes());
    Tensor::new(TensorType::Float16, shape).with_data(bytes.collect())
}

#[test]
fn what_depends_only_on_constants_is_computed_in_advance() {
    let cases: [Spelling; 5] = [
        ("a chain", "ADD", |n, x| {
            n.op(
                Add,
                &[x, n.transpose(n.op_into(Dequantize, &[n.tensor(halves(&[4, 1], 4))], floats(&[4, 1])), &[1, 0])],
            )
        }),
        ("a small fill", "ADD", |n, x| {
            n.op(Add, &[x, n.op_into(Fill, &[n.list(&[9, 4]), n.number(2.0)], floats(&[]))])
        }),
        ("a large fill", "FILL ADD", |n, x| {
            n.op(Add, &[x, n.op_into(Fill, &[n.list(&[70_000, 4]), n.number(2.0)], floats(&[]))])
        }),
        ("an output", "NEG", |n, _| n.op(Neg, &[n.op(Abs, &[n.weights(&[4])])])),
        ("random numbers", "RANDOM_UNIFORM", |n, x| {
            n.op(Neg, &[n.op_into(RandomUniform, &[n.list(&[4])], floats(&[4]))]);
            x
        }),
    ];
    for (why, expected, body) in cases {
        assert_becomes(&Net::of(&[1, 4], body).model(), expected, why);
    }
}

#[test]
fn a_node_that_fails_is_left_to_report_it() {
    let net = Net::of(&[4], |n, x| n.op(Add, &[x, n.op(Add, &[n.weights(&[3]), n.weights(&[4])])]));
    assert_eq!(steps(&rewrite(&net.model())), "ADD ADD");
}

#[test]
fn all_rewrites_of_a_model_share_what_they_fold() {
    let model = Net::of(&[4], |n, x| n.op(Add, &[x, n.op(Neg, &[n.op(Abs, &[n.weights(&[4])])])])).model();
    let [first, second] = [&model, &model.clone()].map(|model| {
        let graph = rewrite(model);
        graph.tensors[graph.nodes[0].input(1).unwrap()].constant.as_ref().unwrap().id()
    });
    assert_eq!(first, second);
}

#[test]
fn a_sparse_float16_filter_reaches_its_kernel_as_float16() {
    let net = Net::of(&[1, 4], |n, x| {
        let rows = SparseDimension::Compressed { segments: vec![0, 1, 3], indices: vec![2, 0, 3] };
        let dimensions = vec![SparseDimension::Dense(2), rows];
        let sparsity = Some(Sparsity { traversal_order: vec![0, 1], block_map: Vec::new(), dimensions });
        let sparse = n.tensor(Tensor { sparsity, ..halves(&[2, 4], 3) });
        let dense = n.op_into(Densify, &[sparse], Tensor::new(TensorType::Float16, &[2, 4]));
        n.op(FullyConnected, &[x, n.op_into(Dequantize, &[dense], floats(&[2, 4])), ABSENT])
    });
    let graph = rewrite(&net.model());
    assert_eq!(graph.tensors[graph.nodes[0].input(1).unwrap()].info.dtype, DType::F16);
    assert_becomes(&net.model(), "FULLY_CONNECTED", "");
}
