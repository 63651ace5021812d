//! Outputs that are linked to inputs.

use rulite::{Builtin, Error, Interpreter, InterpreterOptions, Model};
use rulite_loopback::Loopback;

use crate::allocator::measure;
use crate::delegates::with_delegate;
use crate::models::*;
use crate::updates::{probe, probed};

/// From a cache, values and a position, to the updated cache and its negative.
fn writer(values: i32, is_probed: bool) -> Subgraph {
    let mut graph = Subgraph::default();
    let [cache, values, position] = [floats(&[4]), floats(&[values]), ints(&[])].map(|it| graph.input(it));
    let updated = graph.update(cache, values, position);
    let flat = graph.reshape(updated, &[1, -1]);
    if is_probed {
        probe(&mut graph, flat);
    }
    let negated = graph.op(Builtin::Neg, &[updated]);
    graph.returning(&[updated, negated])
}

fn prefill_and_decode(is_probed: bool) -> Model {
    let graphs = [writer(2, is_probed), writer(1, is_probed)];
    let inputs = [("cache", 0), ("values", 1), ("position", 2)];
    let outputs = [("cache", graphs[0].outputs[0] as _), ("negated", graphs[0].outputs[1] as _)];
    load(ModelWriter::new(graphs).signature("prefill", 0, &inputs, &outputs).signature("decode", 1, &inputs, &outputs))
}

fn share_cache(interpreter: &mut Interpreter) {
    interpreter.signature("decode").unwrap().link("cache", "cache").unwrap();
    let mut prefill = interpreter.signature("prefill").unwrap();
    prefill.link("cache", "cache").unwrap();
    prefill.link_to("cache", Some("decode"), "cache").unwrap();
}

/// Runs a signature, and returns the negated cache.
fn write(interpreter: &mut Interpreter, key: &str, values: &[f32], position: i32) -> Vec<f32> {
    let mut runner = interpreter.signature(key).unwrap();
    runner.input_mut("values").unwrap().copy_from_slice(values);
    runner.input_mut("position").unwrap().fill(position);
    runner.invoke().unwrap();
    runner.output("negated").unwrap().to_vec()
}

fn fill_cache(interpreter: &mut Interpreter) {
    assert_eq!(write(interpreter, "prefill", &[1.0, 2.0], 0), [-1.0, -2.0, 0.0, 0.0]);
    assert_eq!(write(interpreter, "decode", &[3.0], 2), [-1.0, -2.0, -3.0, 0.0]);
    assert_eq!(write(interpreter, "decode", &[4.0], 3), [-1.0, -2.0, -3.0, -4.0]);
    assert_eq!(interpreter.output::<f32>(0).unwrap(), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn one_cache_serves_two_signatures_where_it_lies() {
    for options in memory_options() {
        let keeps_old_value = options.preserve_all_tensors();
        let (mut interpreter, addresses) = probed(&prefill_and_decode(true), options.clone());
        share_cache(&mut interpreter);
        let cache = interpreter.input_tensor(0).unwrap().bytes().as_ptr().addr();
        fill_cache(&mut interpreter);
        // A view of a large tensor is one of those too, and has memory of its own.
        if options.large_tensor_threshold() == 0 {
            assert_eq!(addresses.lock().unwrap().iter().eq([&cache]), !keeps_old_value, "{options:?}");
        }
        assert_eq!(interpreter.output_tensor(0).unwrap().bytes().as_ptr().addr(), cache);
        interpreter.reset_variables();
        fill_cache(&mut interpreter);
    }
}

#[test]
fn a_linked_run_allocates_nothing_and_its_cache_leaves_the_arena() {
    let mut interpreter = Interpreter::builder(&load(writer(1, false))).input_shape(0, [100_000]).build().unwrap();
    let before = interpreter.arena_bytes();
    interpreter.link(0, 0).unwrap();
    assert!(before - interpreter.arena_bytes() >= 400_000);
    interpreter.invoke().unwrap();
    assert_eq!(measure(|| interpreter.invoke().unwrap()).allocations, 0);
}

#[test]
fn state_survives_delegates_cancelled_runs_and_supplied_memory() {
    let model = prefill_and_decode(false);
    let loopback = Loopback::new([Builtin::DynamicUpdateSlice]);
    for mut interpreter in [Interpreter::new(&model).unwrap(), with_delegate(&model, &loopback)] {
        share_cache(&mut interpreter);
        let memory = vec![0u8; 16];
        let (address, output) = (memory.as_ptr(), interpreter.entry_point().outputs()[0].tensor());
        interpreter.supply_memory(output, memory).unwrap();
        fill_cache(&mut interpreter);
        for steps in 0..2 {
            let mut steps = 0..steps;
            assert!(matches!(interpreter.invoke_while(|| steps.next().is_some()), Err(Error::Cancelled)));
        }
        assert_eq!(write(&mut interpreter, "decode", &[5.0], 0), [-5.0, -2.0, -3.0, -4.0]);
        assert_eq!(interpreter.input_tensor(0).unwrap().bytes().as_ptr(), address);
        let refusal = interpreter.bind_output(0, loopback.buffer(16).unwrap()).unwrap_err();
        assert!(refusal.to_string().contains("linked"), "{refusal}");
    }
}

#[test]
fn resizing_a_linked_input_resizes_it_for_every_signature() {
    let mut interpreter = Interpreter::new(&prefill_and_decode(false)).unwrap();
    share_cache(&mut interpreter);
    fill_cache(&mut interpreter);
    interpreter.resize_input(0, [1]).expect_err("two values do not fit");
    assert_eq!(write(&mut interpreter, "decode", &[5.0], 0), [-5.0, -2.0, -3.0, -4.0]);
    interpreter.resize_input(0, [3]).unwrap();
    assert_eq!(write(&mut interpreter, "decode", &[5.0], 1), [0.0, -5.0, 0.0]);
}

#[test]
fn results_that_are_no_updates_are_copied_once_the_run_has_succeeded() {
    let mut graph = Subgraph::default();
    let [a, b] = [(); 2].map(|()| graph.input(ints(&[1])));
    let (sum, same) = (graph.op(Builtin::Add, &[a, b]), graph.reshape(b, &[1]));
    let model = load(graph.returning(&[same, sum]));
    for options in memory_options() {
        let mut interpreter = with_options(&model, options);
        interpreter.input_mut(1).unwrap().fill(1);
        (0..2usize).for_each(|port| interpreter.link(port, port).unwrap());
        (0..6).for_each(|_| interpreter.invoke().unwrap());
        let mut steps = 0..2;
        interpreter.invoke_while(|| steps.next().is_some()).unwrap_err();
        assert_eq!([0, 1].map(|port| interpreter.output::<i32>(port).unwrap()[0]), [8, 13]);
    }
}

#[test]
fn an_output_may_feed_another_signature_alone() {
    let mut interpreter = Interpreter::new(&prefill_and_decode(false)).unwrap();
    interpreter.link_to(1, Some("decode"), "cache").unwrap();
    write(&mut interpreter, "prefill", &[1.0, 2.0], 0);
    for _ in 0..2 {
        assert_eq!(write(&mut interpreter, "decode", &[3.0], 3), [1.0, 2.0, 0.0, -3.0]);
    }
}

#[test]
fn a_link_that_cannot_hold_is_refused_with_its_reason() {
    let mut interpreter = Interpreter::new(&load(writer(1, false))).unwrap();
    interpreter.link(0, 0).unwrap();
    for (output, input, reason) in
        [(1, 2, "of one type"), (1, 1, "shape [4], but the input has [1]"), (1, 0, "two outputs")]
    {
        let refusal = interpreter.link(output, input).unwrap_err();
        assert!(matches!(refusal, Error::Link { .. }) && refusal.to_string().contains(reason), "{refusal}");
    }

    let mut interpreter = with_options(&load(negated_sum()), InterpreterOptions::default());
    interpreter.link("negated", "a").unwrap();
    interpreter.set_input("b", vector(&[1f32, 2.0]).view()).unwrap();
    assert!(matches!(interpreter.invoke(), Err(Error::Link { .. })), "the output has outgrown the input");
    interpreter.resize_input("a", [2]).unwrap();
    interpreter.invoke().unwrap();
    assert_eq!(interpreter.input_mut::<f32>("a").unwrap(), [-1.0, -2.0]);
}
