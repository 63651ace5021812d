use std::sync::{Arc, Mutex};

use rulite::internal::Buffer;
use rulite::{Builtin, Error, Interpreter, TensorError};

use crate::allocator::measure;
use crate::models::*;

/// Memory that leaves its bytes behind when it is dropped.
struct Lent(Buffer, Arc<Mutex<Vec<u8>>>);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl AsMut<[u8]> for Lent {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        *self.1.lock().unwrap() = self.0.to_vec();
    }
}

fn lent(values: &[i32]) -> Lent {
    Lent(Buffer::copy_of(vector(values).view().bytes()).unwrap(), Arc::default())
}

fn address(interpreter: &Interpreter, tensor: usize) -> *const u8 {
    interpreter.tensor_memory(tensor).unwrap().bytes().as_ptr()
}

#[test]
fn an_output_is_where_it_was_before_the_run() {
    let mut interpreter = Interpreter::new(&load(negated_sum())).unwrap();
    let before = [0, 3].map(|tensor| address(&interpreter, tensor));
    interpreter.tensor_memory_mut(0).unwrap().into_data().unwrap().fill(2.0f32);
    interpreter.tensor_memory_mut(3).unwrap().into_data().unwrap().fill(9.0f32);
    interpreter.invoke().unwrap();

    assert_eq!(interpreter.output::<f32>(0).unwrap(), [-2.0]);
    assert_eq!([0, 3].map(|tensor| interpreter.tensor(tensor).unwrap().bytes().as_ptr()), before);
    assert!(matches!(interpreter.tensor_memory(2), Err(Error::NotKept(2))));
    assert!(matches!(interpreter.tensor_memory_mut(4), Err(Error::NoSuchTensor { .. })));
}

#[test]
fn every_run_leaves_a_result_in_supplied_memory() {
    type Make = fn(&mut Subgraph, i32) -> i32;
    let cases: [(&str, Make, i32); 5] = [
        ("a step's result", |graph, x| graph.op(Builtin::Neg, &[x]), -7),
        (
            "a view of another tensor",
            |graph, x| {
                let inputs = [graph.op(Builtin::Neg, &[x]), graph.int(&[2], &[1, 1])];
                graph.op(Builtin::Reshape, &inputs)
            },
            -7,
        ),
        ("one that preparation would fold", |graph, x| graph.op(Builtin::Rank, &[x]), 1),
        (
            "one that a rewrite folds",
            |graph, _| {
                let three = graph.int(&[1], &[3]);
                graph.op(Builtin::Neg, &[three])
            },
            -3,
        ),
        ("a constant", |graph, _| graph.int(&[1], &[3]), 3),
    ];
    for ((why, make, expected), options) in cases.into_iter().flat_map(|it| memory_options().map(|all| (it, all))) {
        let mut graph = Subgraph::default();
        let x = graph.input(ints(&[1]));
        let y = make(&mut graph, x);
        let mut interpreter = with_options(&load(graph.returning(&[y])), options);
        interpreter.supply_memory(x as usize, lent(&[7])).unwrap();
        // The second takes the place of the first.
        let seen = [(); 2].map(|()| {
            let memory = lent(&[0, 55]);
            let seen = Arc::clone(&memory.1);
            interpreter.supply_memory(y as usize, memory).unwrap();
            assert!(interpreter.invoke().is_ok() && interpreter.output::<i32>(0).unwrap() == [expected], "{why}");
            seen
        });
        drop(interpreter);
        for seen in seen {
            assert_eq!(*seen.lock().unwrap(), vector(&[expected, 55]).view().bytes(), "{why}");
        }
    }
}

#[test]
fn supplied_memory_is_used_in_place_for_as_long_as_it_fits() {
    let mut interpreter = Interpreter::new(&load(negated_sum())).unwrap();
    let (input, output) = (lent(&[0]), lent(&[0; 2]));
    let (supplied, owners) = ([input.0.as_ptr(), output.0.as_ptr()], Arc::downgrade(&output.1));
    interpreter.supply_memory(0, input).unwrap();
    interpreter.supply_memory(3, output).unwrap();
    interpreter.invoke().unwrap();
    assert_eq!(measure(|| interpreter.invoke().unwrap()).allocations, 0);
    assert_eq!([0, 3].map(|tensor| address(&interpreter, tensor)), supplied);

    for (len, fits) in [(2, true), (3, false)] {
        let result = run(&mut interpreter, &[vector(&vec![1.0f32; len])]).unwrap();
        assert_eq!(result, [vector(&vec![-1.0f32; len])]);
        assert_eq!(owners.strong_count() == 1 && address(&interpreter, 3) == supplied[1], fits);
    }
}

#[test]
fn what_has_no_place_or_does_not_fit_is_refused() {
    let mut graph = Subgraph::default();
    let (limit, text) = (graph.input(ints(&[])), graph.input(Stored::new(TensorType::String, &[])));
    let (counted, rank) = (range(&mut graph, limit), graph.op(Builtin::Rank, &[limit]));
    let mut interpreter = Interpreter::new(&load(graph.returning(&[counted, rank]))).unwrap();
    let [limit, text, counted, rank] = [limit, text, counted, rank].map(|tensor| tensor as usize);

    let small = interpreter.supply_memory(limit, [0; 3]);
    assert!(matches!(small, Err(Error::Tensor(TensorError::WrongSize { expected: 4, given: 3, .. }))));
    assert!(matches!(interpreter.supply_memory(text, [0; 64]), Err(Error::Tensor(TensorError::Invalid(_)))));
    assert!(matches!(interpreter.supply_memory(counted, lent(&[0; 9])), Err(Error::NotPlaced(_))));
    assert!(matches!(interpreter.tensor_memory_mut(rank), Err(Error::ReadOnly(_))));
    assert_eq!(run(&mut interpreter, &[scalar(2)]).unwrap(), [vector(&[0, 1]), scalar(0)]);
}
