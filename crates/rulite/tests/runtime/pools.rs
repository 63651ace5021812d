use std::thread;

use rulite::{Builtin, Cure, Error, Interpreter, Limits, Model, Tensor, TensorRef};

use crate::allocator::measure;
use crate::models::options::FullyConnectedOptions;
use crate::models::*;

#[test]
fn threads_run_one_model_at_once_in_shapes_of_their_own() {
    let model = &load(negated_sum());
    thread::scope(|scope| {
        for len in 1..=4 {
            scope.spawn(move || {
                let values = vec![len as f32; len];
                for _ in 0..50 {
                    let input = TensorRef::new([len], &values).unwrap();
                    let outputs = model.run([&input, &input]).unwrap();
                    assert_eq!(outputs.get::<f32>("negated").unwrap(), vec![-2.0 * len as f32; len]);
                }
            });
        }
    });
}

#[test]
fn a_run_needs_each_input_once_and_takes_nothing_from_the_last() {
    let (model, one) = (load(negated_sum()), vector(&[1.0f32]));
    assert_eq!(model.run_named([("b", &one), ("a", &one)]).unwrap().reals(0).unwrap(), [-2.0]);
    for (names, cause) in [
        (&["b"][..], "input \"a\" has no value"),
        (&["a"], "input \"b\" has no value"),
        (&["a", "b", "b"], "input \"b\" is given twice"),
        (&["a", "c"], "there is no input \"c\""),
    ] {
        let error = model.run_named(names.iter().map(|&name| (name, &one))).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(matches!(model.run([&one, &vector(&[1])]), Err(Error::Port { .. })));
}

#[test]
fn a_pool_has_its_settings_and_drops_an_interpreter_that_was_linked() {
    let (model, one) = (load(negated_sum()), vector(&[1.0f32]));
    let tight = Interpreter::builder(&model).limits(Limits::default().with_memory(1)).pool().unwrap();
    assert_eq!(tight.run([&one, &one]).unwrap_err().cure(), Some(Cure::RaiseMemoryLimit));

    let pool = Interpreter::builder(&model).pool().unwrap();
    pool.load([(0, &one), (1, &one)]).unwrap().link("negated", "a").unwrap();
    assert!(!pool.load([(0, &one), (1, &one)]).unwrap().is_linked(0));
}

#[test]
fn the_main_subgraph_answers_to_its_signature_s_names() {
    let model = load(ModelWriter::from(negated_sum()).signature("serve", 0, &[("b", 0), ("y", 1)], &[("z", 3)]));
    let input = |name| model.main().input(name).unwrap().tensor();
    assert_eq!(["a", "y", "b"].map(input), [0, 1, 1], "a tensor's own name comes first");
    assert!(model.main().output("z").unwrap().names().eq(["negated", "z"]));
}

#[test]
fn real_numbers_go_in_and_come_out_of_a_quantized_model() {
    let (mut graph, bytes) = (Subgraph::default(), Stored::new(TensorType::Int8, &[3]).quantized(0.25, -8));
    let x = graph.input(bytes.clone());
    let doubled = graph.apply(Builtin::Add, &[x, x], Options::None, bytes);
    let model = load(graph.returning(&[doubled]));
    let mut interpreter = Interpreter::new(&model).unwrap();
    interpreter.set_input_reals(0, &[0.3, -1.0, 2.0]).unwrap();
    interpreter.invoke().unwrap();
    assert_eq!(interpreter.output_reals(0).unwrap(), [0.5, -2.0, 4.0]);
    assert!(interpreter.set_input_reals(0, &[0.0]).unwrap_err().to_string().contains("takes 3 values"));
}

const SIDE: i32 = 256;

/// An image is flattened by a constant, and multiplied by a square of weights.
fn classifier() -> Model {
    let mut graph = Subgraph::default();
    let image = graph.input(floats(&[8, 16, 16]).named("image"));
    let shape = graph.tensor(Stored::constant(&[2], &[8, SIDE]).named("flat"));
    let rows = graph.op(Builtin::Reshape, &[image, shape]);
    let weights = graph.tensor(Stored::constant(&[SIDE, SIDE], &vec![1f32; (SIDE * SIDE) as usize]));
    let scores = graph.apply(Builtin::FullyConnected, &[rows, weights], FullyConnectedOptions::default(), floats(&[]));
    load(graph.returning(&[scores]))
}

#[test]
fn a_second_interpreter_adds_only_its_arena() {
    let model = classifier();
    let first = Interpreter::new(&model).unwrap();
    let packed = first.context().cache_statistics().bytes;
    assert!(packed >= 4 * (SIDE * SIDE) as usize);

    let mut second = None;
    let added = measure(|| second = Interpreter::new(&model).ok()).peak_bytes as usize;
    let second = second.unwrap();
    let own = second.arena_bytes() + second.input_tensor(0).unwrap().bytes().len();
    assert!(added < own + (16 << 10), "{added} bytes for an arena and an input of {own}");
    let cache = second.context().cache_statistics();
    assert_eq!((cache.bytes, cache.misses, cache.hits), (packed, 1, 1));
}

#[test]
fn a_refused_resize_names_the_input_the_constant_and_the_cure() {
    let model = classifier();
    let larger = Tensor::from_slice([8, 20, 20], &[0f32; 3200]).unwrap();
    let errors =
        [Interpreter::new(&model).unwrap().resize_input(0, [8, 20, 20]).unwrap_err(), model.run([larger]).unwrap_err()];
    for error in errors {
        assert_eq!(error.cure(), Some(Cure::KeepInputShapes));
        let text = error.to_string();
        for part in
            ["input \"image\" cannot have the shape [8, 20, 20]", "\"flat\", which is [8, 256]", "export the model"]
        {
            assert!(text.contains(part), "{text}");
        }
    }
}

#[cfg(all(feature = "ndarray", feature = "faer"))]
#[test]
fn arrays_and_matrices_are_inputs() {
    let (model, numbers) = (load(negated_sum()), [1.0f32, 2.0, 3.0, 4.0]);
    let matrix = Tensor::from_slice([2, 2], &numbers).unwrap();
    let mut interpreter = Interpreter::new(&model).unwrap();
    interpreter.set_input("a", matrix.view().matrix::<f32>().unwrap().transpose()).unwrap();
    interpreter.set_input("b", matrix.view().array::<f32, ndarray::Ix2>().unwrap()).unwrap();
    interpreter.invoke().unwrap();
    assert_eq!(
        interpreter.output_tensor(0).unwrap().array::<f32, _>().unwrap(),
        ndarray::array![[-2.0, -5.0], [-5.0, -8.0]]
    );
}
