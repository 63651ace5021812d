use rulite::{Builtin, Error, Interpreter, State};

use crate::models::options::{RNNOptions, VarHandleOptions};
use crate::models::*;
use crate::state::accumulator;

/// A recurrent layer that sums its inputs in a variable tensor.
fn running_sum() -> Subgraph {
    let mut graph = Subgraph::default();
    let [one, zero] = [1f32, 0.0].map(|value| Stored::constant(&[1, 1], &[value]));
    let (x, one) = (graph.input(floats(&[1, 1])), graph.tensor(one));
    let (bias, sum) =
        (graph.tensor(Stored { shape: vec![1], ..zero }), graph.tensor(floats(&[1, 1]).named("sum").variable()));
    let y = graph.apply(Builtin::Rnn, &[x, one, one, bias, sum], RNNOptions::default(), floats(&[1, 1]));
    graph.returning(&[y])
}

#[test]
fn streams_keep_their_own_variable_tensors() {
    let model = load(running_sum());
    assert_eq!(model.variables(), ["sum"]);
    let step = |state: &mut State, x: f32| {
        model.run_from(state, [model.main().input(0).unwrap().quantize(&[x]).unwrap()]).unwrap().reals(0).unwrap()[0]
    };
    let [mut a, mut b] = std::array::from_fn(|_| State::default());
    assert_eq!([step(&mut a, 1.0), step(&mut b, 10.0), step(&mut a, 2.0), step(&mut b, 20.0)], [1.0, 10.0, 3.0, 30.0]);
    assert!(a.iter().map(|(name, value)| (name, value.to_reals().unwrap())).eq([("sum", vec![3.0])]));
    assert_eq!(step(&mut State::default(), 5.0), 5.0);
}

#[test]
fn resource_variables_are_saved_and_a_plain_run_starts_afresh() {
    let (model, mut state) = (load(accumulator()), State::default());
    assert_eq!(model.variables(), ["total"]);
    let add = |state: &mut State, x: i32| model.run_from(state, [scalar(x)]).unwrap().get::<i32>(0).unwrap()[0];
    assert_eq!(add(&mut state, 1), 101);
    let mut saved = state.clone();
    assert_eq!([add(&mut state, 10), add(&mut saved, 20)], [111, 121], "the initializer does not run again");
    assert_eq!(model.run([scalar(2)]).unwrap().get::<i32>(0).unwrap(), [102]);
    assert!(model.run_from(&mut state, [scalar(1.0f32)]).is_err());
    assert_eq!(add(&mut state, 0), 111, "a failed run leaves the state");
}

#[test]
fn variables_go_by_name_whichever_an_interpreter_met_first() {
    let signature = |name: &str, is_writer: bool| {
        let mut graph = Subgraph::default();
        let options = VarHandleOptions { shared_name: name.to_owned(), ..Default::default() };
        let (x, handle) = (
            graph.input(ints(&[])),
            graph.apply(Builtin::VarHandle, &[], options, Stored::new(TensorType::Resource, &[])),
        );
        if is_writer {
            graph.node(Builtin::AssignVariable, &[handle, x], &[], Options::None);
        }
        let value = graph.apply(Builtin::ReadVariable, &[handle], Options::None, ints(&[]));
        graph.returning(&[value])
    };
    let writer = ModelWriter::new([signature("a", true), signature("b", true), signature("b", false)]);
    let model =
        load(writer.signature("set", 1, &[("x", 0)], &[("b", 2)]).signature("get", 2, &[("x", 0)], &[("b", 2)]));
    let mut first = Interpreter::new(&model).unwrap();
    run(&mut first, &[scalar(1)]).unwrap();
    run(&mut first.signature("set").unwrap(), &[scalar(2)]).unwrap();

    let mut second = Interpreter::builder(&model).signature("get").build().unwrap();
    second.set_state(&first.state().unwrap()).unwrap();
    assert_eq!(run(&mut second, &[]).unwrap(), [scalar(2)]);
}

#[test]
fn a_state_that_does_not_fit_changes_nothing() {
    let model = load(negated_sum());
    assert!(model.variables().is_empty());
    let [mut linked, mut plain] = std::array::from_fn(|_| Interpreter::new(&model).unwrap());
    linked.link("negated", "a").unwrap();
    run(&mut linked, &[vector(&[1.0f32]), vector(&[2.0f32])]).unwrap();
    let saved = linked.state().unwrap();
    linked.invoke().unwrap();
    linked.set_state(&saved).unwrap();
    assert_eq!(linked.input_mut::<f32>("a").unwrap(), [-3.0]);

    assert!(plain.set_state(&saved).unwrap_err().to_string().contains("not linked"));
    assert!(matches!(Interpreter::new(&load(negated_sum())).unwrap().set_state(&saved), Err(Error::State(_))));
    run(&mut linked, &[]).unwrap();
    linked.resize_inputs([("a", [2]), ("b", [2])]).unwrap();
    linked.input_mut::<f32>("a").unwrap().fill(7.0);
    assert!(linked.set_state(&saved).unwrap_err().to_string().contains("has shape [2] here"));
    assert_eq!(linked.input_mut::<f32>("a").unwrap(), [7.0; 2]);
}
