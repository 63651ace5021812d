//! Data that stays on a delegate's side.

use rulite::delegate::BufferHandle;
use rulite::{Builtin, DType, Error, Interpreter, TensorInfo};
use rulite_loopback::Loopback;

use crate::delegates::with_delegate;
use crate::models::*;

pub(crate) fn buffer_of(loopback: &Loopback, values: &[f32]) -> BufferHandle {
    let buffer = loopback.buffer(size_of_val(values)).unwrap();
    buffer.write(vector(values).view().bytes()).unwrap();
    buffer
}

pub(crate) fn floats_in(buffer: &BufferHandle) -> Vec<f32> {
    buffer.to_tensor(&TensorInfo::new(DType::F32, [buffer.byte_len() / 4])).unwrap().data().unwrap().to_vec()
}

/// `-(a + b)` of two elements each.
pub(crate) fn negated_pair_sum(loopback: &Loopback) -> Interpreter {
    let mut interpreter = with_delegate(&load(negated_sum()), loopback);
    interpreter.resize_inputs([("a", [2]), ("b", [2])]).unwrap();
    interpreter
}

#[test]
fn chained_models_copy_to_the_host_only_what_is_read_there_and_free_each_buffer_once() {
    let loopback = Loopback::new([Builtin::Add, Builtin::Neg]);
    let [mut first, mut second] = [(); 2].map(|()| negated_pair_sum(&loopback));
    let [between, last] = [(); 2].map(|()| loopback.buffer(8).unwrap());
    first.bind_output(0, between.clone()).unwrap();
    second.bind_input("a", between).unwrap();
    second.bind_output(0, last).unwrap();
    for (round, value) in [1f32, 5.0].into_iter().enumerate() {
        first.input_mut("a").unwrap().fill(value);
        first.invoke().unwrap();
        second.invoke().unwrap();
        assert_eq!(loopback.traffic().copies_to_host, round);
        assert_eq!([second.output::<f32>(0).unwrap(), second.output(0).unwrap()], [[value; 2]; 2]);
    }
    drop((first, second));
    let traffic = loopback.traffic();
    assert_eq!((traffic.copies_to_host, traffic.copies_from_host, traffic.freed), (2, 0, traffic.allocated));
}

#[test]
fn a_tensor_between_two_subsets_is_copied_only_for_a_reader_on_the_host() {
    for (why, cpu_reads_sum, copies) in [("only the result", false, 1), ("the sum too", true, 2)] {
        let mut graph = Subgraph::default();
        let x = graph.input(floats(&[1]));
        let sum = graph.op(Builtin::Add, &[x, x]);
        let negated = graph.op(Builtin::Neg, &[if cpu_reads_sum { sum } else { x }]);
        let result = graph.op(Builtin::Add, &[sum, negated]);
        let loopback = Loopback::new([Builtin::Add]);
        let options = rulite::InterpreterOptions::default().with_delegate_clustering_disabled(true);
        let builder = Interpreter::builder(&load(graph.returning(&[result]))).options(options);

        let outputs = run(&mut builder.delegate(loopback.clone()).build().unwrap(), &[vector(&[3f32])]).unwrap();
        let expected = vector(&[if cpu_reads_sum { 0f32 } else { 3.0 }]);
        assert_eq!((outputs, loopback.traffic().copies_to_host), (vec![expected], copies), "{why}");
    }
}

#[test]
fn buffers_work_whoever_runs_the_nodes() {
    let owner = Loopback::new([Builtin::Add, Builtin::Neg]);
    for (why, delegate) in [
        ("their own delegate", owner.clone()),
        ("another device", Loopback::new([Builtin::Add, Builtin::Neg])),
        ("the CPU", Loopback::new([Builtin::Mul])),
    ] {
        let mut interpreter = negated_pair_sum(&delegate);
        let output = owner.buffer(8).unwrap();
        interpreter.bind_input("b", buffer_of(&owner, &[1.0, 2.0])).unwrap();
        interpreter.bind_output(0, output.clone()).unwrap();
        interpreter.invoke().unwrap();
        assert_eq!(interpreter.unbind_output(0).unwrap(), Some(output.clone()));

        assert_eq!(floats_in(&output), [-1.0, -2.0], "{why}");
        assert_eq!(interpreter.output::<f32>(0).unwrap(), [-1.0, -2.0], "{why}");
        assert_eq!(interpreter.input_tensor("b").unwrap().data::<f32>().unwrap(), [1.0, 2.0], "{why}");
    }
}

#[test]
fn writing_an_input_ends_its_binding_and_frees_the_buffer() {
    let loopback = Loopback::new([Builtin::Add, Builtin::Neg]);
    let mut interpreter = negated_pair_sum(&loopback);
    interpreter.bind_input("a", buffer_of(&loopback, &[1.0, 2.0])).unwrap();
    interpreter.invoke().unwrap();
    let freed = loopback.traffic().freed;

    assert_eq!(run(&mut interpreter, &[vector(&[7f32, 8.0])]).unwrap(), [vector(&[-7f32, -8.0])]);
    assert_eq!(loopback.traffic().freed, freed + 1);
}

#[test]
fn a_buffer_of_the_wrong_size_is_refused() {
    let loopback = Loopback::new([Builtin::Add]);
    let mut interpreter = negated_pair_sum(&loopback);
    assert!(matches!(interpreter.bind_input(0, loopback.buffer(4).unwrap()), Err(Error::Buffer { tensor: 0, .. })));
    assert!(matches!(interpreter.bind_output(0, loopback.buffer(4).unwrap()), Err(Error::Buffer { .. })));

    interpreter.bind_output(0, loopback.buffer(8).unwrap()).unwrap();
    interpreter.resize_inputs([("a", [3]), ("b", [3])]).unwrap();
    assert!(interpreter.invoke().unwrap_err().to_string().contains("holds 8 bytes, but the tensor takes 12"));
}
