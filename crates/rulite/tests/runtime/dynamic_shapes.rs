use rulite::{Builtin, Error, Interpreter, Tensor};

use crate::models::options::{PackOptions, ShapeOptions};
use crate::models::*;

#[test]
fn shape_arithmetic_is_done_in_advance() {
    let mut graph = Subgraph::default();
    let (x, zero, rest) = (graph.input(floats(&[-1, 2, 3])), graph.int(&[], &[0]), graph.int(&[], &[-1]));
    let negated = graph.op(Builtin::Neg, &[x]);
    let shape = graph.apply(
        Builtin::Shape,
        &[negated],
        ShapeOptions { out_type: TensorType::Int32, ..Default::default() },
        ints(&[3]),
    );
    let batch = graph.op(Builtin::Gather, &[shape, zero]);
    let flat = graph.apply(
        Builtin::Pack,
        &[batch, rest],
        PackOptions { values_count: 2, axis: 0, ..Default::default() },
        ints(&[2]),
    );
    let rows = graph.op(Builtin::Reshape, &[negated, flat]);
    let model = load(graph.returning(&[rows]));

    for options in memory_options() {
        let mut interpreter = with_options(&model, options);
        for batch in [4, 7] {
            interpreter.resize_input(0, [batch, 2, 3]).unwrap();
            assert_eq!(interpreter.tensor_info(rows as usize).unwrap().shape[0], batch);
            interpreter.invoke().unwrap();
        }
        assert_eq!(interpreter.output_tensor(0).unwrap().shape()[..], [7, 6]);
    }
    let steps = Interpreter::new(&model).unwrap().profile();
    assert_eq!(Vec::from_iter(steps.iter().map(|step| &step.operator[..])), ["NEG"], "the reshape is a view");
}

#[test]
fn shapes_follow_the_data_and_recover_from_bad_data() {
    let mut graph = Subgraph::default();
    let (limit, other) = (graph.input(ints(&[])), graph.input(ints(&[-1])));
    let counted = range(&mut graph, limit);
    let negated = graph.op(Builtin::Neg, &[counted]);
    let sum = graph.op(Builtin::Add, &[negated, other]);
    let model = load(graph.returning(&[sum]));

    for options in memory_options() {
        let mut interpreter = with_options(&model, options);
        assert_eq!(interpreter.tensor_info(sum as usize), None);
        for (why, limit, other, expected) in [
            ("the first", 2, &[10][..], Some(&[10, 9][..])),
            ("the same again", 2, &[20], Some(&[20, 19])),
            ("empty", 0, &[10], Some(&[])),
            ("a mismatch", 2, &[1, 1, 1], None),
            ("the same mismatch", 2, &[1, 1, 1], None),
            ("longer", 3, &[1, 1, 1], Some(&[1, 0, -1])),
        ] {
            let outputs = run(&mut interpreter, &[scalar(limit), vector(other)]).ok();
            assert_eq!(outputs, expected.map(|values| vec![vector(values)]), "{why}");
            assert_eq!(matches!(interpreter.output_tensor(0), Err(Error::NoResults)), expected.is_none(), "{why}");
        }
    }
}

#[test]
fn strings_pass_through() {
    let mut graph = Subgraph::default();
    let (words, picks) = (graph.input(Stored::new(TensorType::String, &[2])), graph.input(ints(&[-1])));
    let picked = graph.op(Builtin::Gather, &[words, picks]);
    let mut interpreter = Interpreter::new(&load(graph.returning(&[picked]))).unwrap();
    let text = |words: &[&str]| Tensor::from_strings([words.len()], words).unwrap();
    for (picks, expected) in [(&[1, 0, 1][..], &["three", "a", "three"][..]), (&[], &[]), (&[0], &["a"])] {
        let outputs = run(&mut interpreter, &[text(&["a", "three"]), vector(picks)]).unwrap();
        assert!(outputs[0].view().strings().unwrap().iter().eq(expected.iter().map(|word| word.as_bytes())));
    }
}
