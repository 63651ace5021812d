use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rulite::{Bool, Builtin, Error, Interpreter};

use crate::models::options::IfOptions;
use crate::models::*;

#[test]
fn a_loop_may_permute_and_grow_its_values() {
    let carried = [ints(&[1]), ints(&[1]), ints(&[1])];
    let model =
        counted_loop(&carried, |body, _, values| vec![values[1], values[0], body.concat(&[values[2], values[0]])]);
    for options in memory_options() {
        let mut interpreter = with_options(&model, options);
        for (rounds, expected) in
            [(3, [&[2][..], &[1], &[0, 1, 2, 1]]), (0, [&[1], &[2], &[0]]), (2, [&[1], &[2], &[0, 1, 2]])]
        {
            let outputs = run(&mut interpreter, &[scalar(rounds), vector(&[1]), vector(&[2]), vector(&[0])]).unwrap();
            assert_eq!(outputs, expected.map(vector), "{rounds} rounds");
        }
    }
}

#[test]
fn a_steady_loop_has_static_outputs() {
    let model = counted_loop(&[floats(&[4])], |body, _, values| vec![body.op(Builtin::Neg, values)]);
    let interpreter = Interpreter::new(&model).unwrap();
    assert_eq!(interpreter.tensor_info(model.main().outputs()[0].tensor()).unwrap().shape[..], [4]);
}

#[test]
fn a_branch_that_cannot_take_the_shapes_fails_only_when_taken() {
    let [mut main, mut paired, mut plain] = std::array::from_fn(|_| Subgraph::default());
    let inputs = [main.input(Stored::new(TensorType::Bool, &[])), main.input(ints(&[3]))];
    let chosen = main.apply(
        Builtin::If,
        &inputs,
        IfOptions { then_subgraph_index: 1, else_subgraph_index: 2, ..Default::default() },
        ints(&[3]),
    );
    let inputs = [paired.input(ints(&[-1])), paired.int(&[2], &[-1, 2])];
    let (pairs, same) = (paired.op(Builtin::Reshape, &inputs), plain.input(ints(&[-1])));
    let subgraphs = [main.returning(&[chosen]), paired.returning(&[pairs]), plain.returning(&[same])];
    let mut interpreter = Interpreter::new(&load(ModelWriter::new(subgraphs))).unwrap();

    let mut choose = |condition| run(&mut interpreter, &[scalar(Bool::from(condition)), vector(&[1, 2, 3])]);
    assert!(choose(true).unwrap_err().to_string().starts_with("node 0 of subgraph 1 (RESHAPE"));
    assert_eq!(choose(false).unwrap(), [vector(&[1, 2, 3])]);
}

#[test]
fn one_subgraph_serves_callers_of_different_shapes() {
    let [mut main, mut twice] = std::array::from_fn(|_| Subgraph::default());
    let (x, y) = (main.input(ints(&[1])), twice.input(ints(&[-1])));
    let (first, doubled) = (main.call(1, x), twice.concat(&[y, y]));
    let second = main.call(1, first);
    let model = load(ModelWriter::new([main.returning(&[first, second]), twice.returning(&[doubled])]));
    for options in memory_options() {
        let mut interpreter = with_options(&model, options);
        for value in [7, 8] {
            assert_eq!(run(&mut interpreter, &[vector(&[value])]).unwrap(), [vector(&[value; 2]), vector(&[value; 4])]);
        }
    }
}

#[test]
fn a_long_loop_stops_on_request_and_the_next_run_works() {
    let model = counted_loop(&[floats(&[1])], |body, _, values| vec![body.op(Builtin::Neg, values)]);
    let mut interpreter = Interpreter::new(&model).unwrap();
    interpreter.set_input(0, scalar(i32::MAX).view()).unwrap();
    let soon = Instant::now() + std::time::Duration::from_millis(2);
    assert!(matches!(interpreter.invoke_until(soon), Err(Error::DeadlineExceeded)));

    let mut steps = 0..100;
    assert!(matches!(interpreter.invoke_while(|| steps.next().is_some()), Err(Error::Cancelled)));

    let (canceller, stopped) = (interpreter.canceller(), AtomicBool::new(false));
    let result = std::thread::scope(|scope| {
        // A request that comes before the run starts is forgotten.
        scope.spawn(|| {
            while !stopped.load(Ordering::Relaxed) {
                canceller.cancel();
                std::thread::yield_now();
            }
        });
        let result = interpreter.invoke();
        stopped.store(true, Ordering::Relaxed);
        result
    });
    assert!(matches!(result, Err(Error::Cancelled)));

    canceller.cancel();
    assert_eq!(run(&mut interpreter, &[scalar(3), vector(&[1.0f32])]).unwrap(), [vector(&[-1.0f32])]);
}
