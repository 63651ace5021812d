use rulite::{Builtin, CpuContext, Error, Interpreter, InterpreterOptions, Model, Shape, Tensor};

use crate::models::*;

#[test]
fn models_are_shared_and_interpreters_sent() {
    let model = load(negated_sum());
    let mut interpreter = std::thread::scope(|scope| scope.spawn(|| Interpreter::new(&model)).join()).unwrap().unwrap();
    drop::<Model>(model);

    interpreter.input_mut(0).unwrap().fill(1.0f32);
    interpreter.input_mut("b").unwrap().fill(2.0f32);
    for _ in 0..2 {
        interpreter.invoke().unwrap();
        assert_eq!(interpreter.output::<f32>("negated").unwrap(), [-3.0], "inputs survive a run");
    }
}

#[test]
fn mistakes_are_explained() {
    let model = load(negated_sum());
    let mut interpreter = Interpreter::new(&model).unwrap();
    for (error, expected) in [
        (interpreter.input_mut::<f32>("c").unwrap_err(), r#"there is no input "c"; the inputs are ["a", "b"]"#),
        (interpreter.output::<f32>(1).unwrap_err(), r#"there is no output 1; the outputs are ["negated"]"#),
        (interpreter.input_mut::<u8>(0).unwrap_err(), r#"input "a": the tensor holds float32 elements, but uint8"#),
        (interpreter.output::<f32>(0).unwrap_err(), "there are no results"),
        (interpreter.signature("x").unwrap_err(), r#"there is no signature "x""#),
        (interpreter.set_threads(0).unwrap_err(), "the thread count is 0"),
        (
            interpreter.resize_inputs([(0, [2]), (1, [3])]).unwrap_err(),
            r#"input "a" cannot have the shape [2], and input "b" cannot have the shape [3]: node 0 (ADD of float32 [2], "#,
        ),
    ] {
        assert!(error.to_string().starts_with(expected), "{error}");
        assert_eq!(format!("{error:?}"), error.to_string(), "`unwrap` shows the same");
    }
}

#[test]
fn a_refused_resize_leaves_the_old_shapes_and_values() {
    let mut interpreter = Interpreter::new(&load(negated_sum())).unwrap();
    let expected = [vector(&[-4.0f32, -6.0])];
    assert_eq!(run(&mut interpreter, &[vector(&[1.0f32, 2.0]), vector(&[3.0f32, 4.0])]).unwrap(), expected);
    for refused in [Shape::from([3]), Shape::from([usize::MAX]), Shape::from([1; 40])] {
        interpreter.resize_inputs([("a", Shape::from([5])), ("b", refused)]).unwrap_err();
        assert_eq!(interpreter.tensor_info(3).unwrap().shape[..], [2]);
        assert_eq!(run(&mut interpreter, &[]).unwrap(), expected);
    }
    interpreter.resize_inputs([("a", [3]), ("b", [3])]).unwrap();
    assert_eq!(run(&mut interpreter, &[]).unwrap(), [vector(&[-0.0f32; 3])]);
}

#[test]
fn first_shapes_replace_stored_ones_that_do_not_fit() {
    let mut graph = Subgraph::default();
    let (x, shape) = (graph.input(floats(&[-1]).named("x")), graph.int(&[2], &[-1, 2]));
    let pairs = graph.op(Builtin::Reshape, &[x, shape]);
    let builder = Interpreter::builder(&load(graph.returning(&[pairs])));

    assert!(matches!(builder.obstacles()[..], [Error::StoredShapes(_)]));
    let mut interpreter = builder.input_shape("x", [6]).build().unwrap();
    assert_eq!(run(&mut interpreter, &[]).unwrap()[0].shape()[..], [3, 2]);
}

#[test]
fn signatures_keep_their_own_inputs_and_results() {
    let writer = ModelWriter::new([negated_sum(), negated_sum()]);
    let model = load(writer.signature("other", 1, &[("y", 0), ("x", 1)], &[("out", 3)]));
    let mut interpreter = Interpreter::new(&model).unwrap();
    run(&mut interpreter, &[vector(&[1.0f32])]).unwrap();

    let mut other = interpreter.signature("other").unwrap();
    other.set_input("x", vector(&[5.0f32, 6.0]).view()).unwrap();
    other.invoke().unwrap();
    drop(other);
    assert_eq!(interpreter.output::<f32>(0).unwrap(), [-1.0]);
    assert_eq!(interpreter.signature("other").unwrap().output::<f32>("out").unwrap(), [-5.0, -6.0]);

    let built = Interpreter::builder(&model).signature("other").build().unwrap();
    assert_eq!(Vec::from_iter(built.entry_point().inputs().iter().map(|port| port.name())), ["x", "y"]);
}

#[test]
fn only_kept_tensors_can_be_read() {
    let model = load(negated_sum());
    for (why, options, readable) in [
        ("by default", InterpreterOptions::default(), false),
        ("one was chosen", InterpreterOptions::default().with_kept_tensors([2]), true),
        ("all are preserved", InterpreterOptions::default().with_preserve_all_tensors(true), true),
        ("it is large", InterpreterOptions::default().with_kept_tensors([2]).with_large_tensor_threshold(1), true),
    ] {
        let mut interpreter = with_options(&model, options);
        assert!(interpreter.tensor(2).is_err(), "{why}, nothing has run");
        run(&mut interpreter, &[vector(&[1.0f32]), vector(&[2.0f32])]).unwrap();
        match interpreter.tensor(2) {
            Ok(sum) => assert_eq!((readable, sum.data::<f32>().unwrap()), (true, &[3.0][..]), "{why}"),
            Err(error) => assert!(!readable && matches!(error, Error::NotKept(2)), "{why}"),
        }
    }
    let builder = Interpreter::builder(&model).options(InterpreterOptions::default().with_kept_tensors([4]));
    assert!(matches!(builder.build(), Err(Error::NoSuchTensor { index: 4, count: 4 })));
}

#[test]
fn an_output_that_is_a_reshaped_input_outlasts_the_next_write() {
    let mut graph = Subgraph::default();
    let (x, shape) = (graph.input(floats(&[2])), graph.int(&[2], &[1, 2]));
    let row = graph.op(Builtin::Reshape, &[x, shape]);
    let mut interpreter = Interpreter::new(&load(graph.returning(&[row]))).unwrap();
    run(&mut interpreter, &[vector(&[1.0f32, 2.0])]).unwrap();
    interpreter.input_mut(0).unwrap().fill(0.0f32);
    assert_eq!(interpreter.output::<f32>(0).unwrap(), [1.0, 2.0]);
}

#[test]
fn the_thread_count_may_change_between_runs() {
    let context = CpuContext::default();
    let mut interpreter = Interpreter::builder(&load(negated_sum())).context(&context).build().unwrap();
    let ramp = |scale: f32| vector(&Vec::from_iter((0..100_000).map(|n| n as f32 * scale)));
    interpreter.set_input(0, ramp(1.0).view()).unwrap();
    for (shared, own) in [(2, 2), (2, 1), (1, 2)] {
        context.set_threads(shared).unwrap();
        interpreter.set_threads(own).unwrap();
        let outputs: Vec<Tensor> = run(&mut interpreter, &[]).unwrap();
        assert_eq!(outputs[0].data::<f32>(), ramp(-1.0).data());
    }
}

#[test]
fn the_profile_counts_each_step_while_it_is_on() {
    let model = counted_loop(&[floats(&[4])], |body, _, values| vec![body.op(Builtin::Neg, values)]);
    let mut interpreter = Interpreter::new(&model).unwrap();
    for profiling in [true, false, true] {
        interpreter.set_profiling(profiling);
        run(&mut interpreter, &[scalar(3)]).unwrap();
    }
    let profile = interpreter.profile();
    let steps = Vec::from_iter(profile.iter().map(|step| (step.subgraph, &step.operator[..], step.runs)));
    assert_eq!(steps, [(0, "WHILE", 1), (1, "LESS", 4), (2, "ADD", 3), (2, "NEG", 3)]);
    assert_eq!((profile[3].bytes_moved, &profile[3].sources[..]), (32, &[1][..]));
}
