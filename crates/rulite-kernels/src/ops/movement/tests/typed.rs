//! What depends on the type or the quantization of the elements.

use rulite_cpu::CpuContext;
use rulite_graph::internal::Subgraph;
use rulite_graph::options::*;
use rulite_graph::{Builtin, Node};
use rulite_tensor::{Affine, Bool, DType, Element, Quantization, Tensor, TensorInfo, f16};

use crate::Standalone;

fn tensor<T: Element>(shape: &[usize], values: &[T]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}

fn vector<T: Element>(values: &[T]) -> Tensor {
    tensor(&[values.len()], values)
}

fn node(op: Builtin, options: impl Into<Options>, inputs: &[Tensor]) -> Standalone {
    inputs.iter().cloned().fold(Standalone::new(op, options).unwrap(), Standalone::input)
}

#[track_caller]
fn check(why: &str, node: Standalone, expected: &[Tensor]) {
    let outputs = expected.iter().map(|output| output.info().clone()).fold(node, Standalone::output).run().unwrap();
    let bytes: Vec<_> = outputs.iter().map(|output| output.view().bytes()).collect();
    assert!(outputs == expected, "{why}: {outputs:?} {bytes:?}");
}

#[test]
fn concatenation_leaves_its_activation_out_where_xnnpack_does() {
    let relu6 = || ConcatenationOptions { fused_activation_function: Activation::Relu6, ..Default::default() };
    let floats = node(Builtin::Concatenation, relu6(), &[vector(&[-3.0f32]), vector(&[9.0f32])]);
    check("LiteRT's answer", floats, &[vector(&[-3.0f32, 9.0])]);
    let integers = node(Builtin::Concatenation, relu6(), &[vector(&[-3]), vector(&[9])]).output(DType::I32).run();
    assert!(integers.unwrap_err().to_string().contains("the fused activation Relu6"));
}

#[test]
fn concatenation_rescales_bytes() {
    let quantized = |shape, values: &[u8], scale, zero_point| {
        tensor(shape, values).with_quantization(Quantization::per_tensor(scale, zero_point))
    };
    let inputs = [
        quantized(&[2, 1], &[7, 8], 1.0, 100),
        quantized(&[2, 2], &[9, 11, 10, 255], 0.5, 10),
        quantized(&[2, 1], &[0, 255], 4.0, 128),
    ];
    let node = node(Builtin::Concatenation, ConcatenationOptions { axis: 1, ..Default::default() }, &inputs);
    check(
        "ties go away from zero, ends saturate",
        node,
        &[quantized(&[2, 4], &[7, 99, 101, 0, 8, 100, 223, 255], 1.0, 100)],
    );
}

#[test]
fn padding_stands_for_zero() {
    let quantized = |values: &[i8]| vector(values).with_quantization(Quantization::per_tensor(0.5, -3));
    let node = node(Builtin::Pad, Options::None, &[quantized(&[7]), tensor(&[1, 2], &[1i8, 2])]);
    check("the zero point, with int8 margins", node, &[quantized(&[-3, 7, -3, -3])]);
}

#[test]
fn embeddings_are_dequantized() {
    let by_row = Quantization::per_channel(0, [1.0, 0.5].map(|scale| Affine { scale, zero_point: 0 }));
    let scales = vector(&[9.0, 9.0, 2.0, 4.0].map(f16::from_f32));
    let by_block = Quantization::blockwise([1, 2], scales, None);
    for (why, dtype, quantization, bytes, row) in [
        ("a scale for each row", DType::I8, by_row.clone(), &[9, 0xFD][..], &[-1.5][..]),
        ("signed weights labelled uint8", DType::U8, Quantization::per_tensor(2.0, 0), &[9, 0xFF], &[-2.0]),
        ("a zero point", DType::U8, Quantization::per_tensor(2.0, 250), &[9, 0xFF], &[10.0]),
        ("a row that starts inside a byte", DType::I4, by_row, &[0, 0x70, 0xF8], &[3.5, -4.0, -0.5]),
        ("blocks of half a byte", DType::I2, by_block, &[0, 0b00_11_10_01], &[2.0, -4.0, -4.0, 0.0]),
    ] {
        let table = Tensor::from_bytes(TensorInfo::new(dtype, [2, row.len()]).with_quantization(quantization), bytes);
        let inputs = [vector(&[1]), table.unwrap()];
        let halves: Vec<_> = row.iter().copied().map(f16::from_f32).collect();
        for expected in [tensor(&[1, row.len()], row), tensor(&[1, row.len()], &halves)] {
            check(why, node(Builtin::EmbeddingLookup, Options::None, &inputs), &[expected]);
        }
    }
}

#[test]
fn sparse_embeddings_are_combined_by_bag() {
    let (ids, indices, dense) = (vector(&[0, 1, 1]), tensor(&[3, 2], &[0, 0, 0, 1, 2, 0]), vector(&[3, 2]));
    let inputs = [ids, indices, dense, vector(&[3.0f32, 4.0, 2.0]), tensor(&[2, 1], &[1.0f32, 8.0])];
    for (combiner, bags) in
        [(Combiner::Sum, [35.0f32, 0.0, 16.0]), (Combiner::Mean, [5.0, 0.0, 8.0]), (Combiner::Sqrtn, [7.0, 0.0, 8.0])]
    {
        let node = node(
            Builtin::EmbeddingLookupSparse,
            EmbeddingLookupSparseOptions { combiner, ..Default::default() },
            &inputs,
        );
        check("the middle bag is empty", node, &[tensor(&[3, 1], &bags)]);
    }
}

#[test]
fn a_scatter_combines_as_its_body_does_and_drops_what_falls_outside() {
    let options = StablehloScatterOptions {
        update_window_dims: vec![1],
        scatter_dims_to_operand_dims: vec![0],
        index_vector_dim: 1,
        ..Default::default()
    };
    let inputs = [vector(&[5, 5, 5]), vector(&[-1, 0, 2, i64::MAX]), tensor(&[4, 2], &[9, 2, 3, 7, 4, 9, 9, 9])];
    for (op, expected) in [
        (None, [3, 7, 4]),
        (Some(Builtin::StablehloAdd), [10, 12, 9]),
        (Some(Builtin::StablehloMultiply), [30, 35, 20]),
        (Some(Builtin::StablehloMaximum), [5, 7, 5]),
        (Some(Builtin::StablehloMinimum), [2, 5, 4]),
    ] {
        let mut body = Subgraph::default();
        body.nodes.extend(op.map(|op| Node::new(op, Options::None)));
        let node = node(Builtin::StablehloScatter, options.clone(), &inputs).subgraph(body);
        check(&format!("{op:?}"), node, &[vector(&expected)]);
    }
}

#[test]
fn operators_without_options_compute_by_type() {
    let (yes, no, strings) =
        (Bool::from(true), Bool::from(false), |all: &[&str]| Tensor::from_strings([2], all).unwrap());
    let twice = || tensor(&[2, 1], &[1, 1]);
    for (why, op, inputs, expected) in [
        ("narrower adds an axis", Builtin::Bitcast, vec![vector(&[0x0201u16])], vec![tensor(&[1, 2], &[1u8, 2])]),
        ("wider takes one", Builtin::Bitcast, vec![vector(&[1u8, 2])], vec![tensor(&[], &[0x0201u16])]),
        ("an empty tensor has one", Builtin::Rank, vec![tensor::<f32>(&[0, 2], &[])], vec![tensor(&[], &[2])]),
        ("repeats add up", Builtin::ScatterNd, vec![twice(), vector(&[3i8, 4]), vector(&[2])], vec![vector(&[0i8, 7])]),
        ("truth stays", Builtin::ScatterNd, vec![twice(), vector(&[yes, no]), vector(&[2])], vec![vector(&[no, yes])]),
        (
            "-0 is false",
            Builtin::Where,
            vec![tensor(&[2, 2], &[-0.0, f32::NAN, 1.0, 0.0])],
            vec![tensor(&[2, 2], &[0i64, 1, 1, 0])],
        ),
        (
            "a fraction of a step counts",
            Builtin::Range,
            [1.0f32, 2.25, 0.5].map(|value| tensor(&[], &[value])).into(),
            vec![vector(&[1.0f32, 1.5, 2.0])],
        ),
        (
            "the zeros are one value, NaNs are not",
            Builtin::Unique,
            vec![vector(&[0.0, f32::NAN, -0.0, f32::NAN, 0.0])],
            vec![vector(&[0.0, f32::NAN, f32::NAN]), vector(&[0, 1, 0, 2, 0])],
        ),
        (
            "a miss is empty",
            Builtin::HashtableLookup,
            vec![vector(&[7, 5]), vector(&[-1, 7]), strings(&["a", "b"])],
            vec![strings(&["b", ""]), vector(&[1u8, 0])],
        ),
    ] {
        check(why, node(op, Options::None, &inputs), &expected);
    }
}

#[test]
fn threads_share_a_gather_even_in_the_middle_of_a_row() {
    let (table, columns): (Vec<i32>, Vec<i32>) = ((0..7 * 5).collect(), (0..9_001).map(|pick| pick % 5).collect());
    let expected: Vec<_> = (0..7).flat_map(|row| columns.iter().map(move |column| row * 5 + column)).collect();
    let options = GatherOptions { axis: 1, batch_dims: 0, ..Default::default() };
    let cpu = CpuContext::builder().threads(2).build().unwrap().cpu(2);
    let node = node(Builtin::Gather, options, &[tensor(&[7, 5], &table), vector(&columns)]).cpu(cpu);
    check("the rows do not divide among the chunks", node, &[tensor(&[7, columns.len()], &expected)]);
}
