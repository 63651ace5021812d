use rulite::{Builtin, CpuContext, Interpreter, InterpreterOptions, Model, Tensor};

use crate::allocator::measure;
use crate::models::*;

/// Takes a length, and goes through `steps` tensors of it, each of which needs memory of its own.
fn dynamic_chain(steps: usize) -> Model {
    let mut graph = Subgraph::default();
    let (limit, axis) = (graph.input(ints(&[])), graph.int(&[1], &[0]));
    let first = range(&mut graph, limit);
    let last = (0..steps).fold(first, |tensor, _| graph.op(Builtin::ReverseV2, &[tensor, axis]));
    load(graph.returning(&[last]))
}

/// A chain of convolutions that is large enough to run in bands, a hybrid layer, and a product of two results.
fn layers() -> Model {
    let mut graph = Subgraph::default();
    let x = graph.input(floats(&[1, 32, 32, 4]));
    let mut layer = |op, input, filter: [i32; 4], options: Options| {
        let filter = graph.tensor(Stored::constant(&filter, &vec![0.5f32; filter.iter().product::<i32>() as usize]));
        graph.apply(op, &[input, filter], options, floats(&[1, 32, 32, -1]))
    };
    let pointwise = || options::Conv2DOptions { stride_w: 1, stride_h: 1, ..Default::default() }.into();
    let depthwise = options::DepthwiseConv2DOptions { stride_w: 1, stride_h: 1, ..Default::default() };
    let wide = layer(Builtin::Conv2d, x, [48, 1, 1, 4], pointwise());
    let blurred = layer(Builtin::DepthwiseConv2d, wide, [1, 3, 3, 48], depthwise.into());
    let narrow = layer(Builtin::Conv2d, blurred, [4, 1, 1, 48], pointwise());
    let weights = graph.tensor(Stored::constant(&[8, 128], &[3i8; 1024]).quantized(0.1, 0));
    let rows = graph.op(Builtin::FullyConnected, &[narrow, weights]);
    let against = options::BatchMatMulOptions { adj_y: true, ..Default::default() };
    let product = graph.apply(Builtin::BatchMatmul, &[rows, rows], against, floats(&[32, 32]));
    load(graph.returning(&[product]))
}

fn peak_bytes(model: &Model, options: InterpreterOptions, inputs: &[Tensor]) -> isize {
    measure(|| _ = run(&mut with_options(model, options), inputs).unwrap()).peak_bytes
}

#[test]
fn a_warm_run_allocates_nothing() {
    let mut wide = Subgraph::default();
    let x = wide.input(floats(&[4]));
    let parts = Vec::from_iter((0..20).map(|_| wide.op(Builtin::Neg, &[x])));
    let joined = wide.concat(&parts);
    let steady =
        counted_loop(&[floats(&[4]), floats(&[4])], |body, _, values| vec![values[1], body.op(Builtin::Add, values)]);
    let scan = counted_loop(&[ints(&[8]), ints(&[1])], |body, round, values| {
        let one = body.int(&[1], &[1]);
        let begin = body.op(Builtin::Mul, &[round, one]);
        let element = body.op(Builtin::Slice, &[values[0], begin, one]);
        vec![values[0], body.op(Builtin::Add, &[values[1], element])]
    });
    for (why, model, inputs) in [
        ("static shapes", load(negated_sum()), vec![]),
        ("convolutions and matrix products", layers(), vec![]),
        ("a node with many inputs", load(wide.returning(&[joined])), vec![]),
        ("a loop", steady, vec![scalar(5)]),
        ("a loop that prepares a slice in each round", scan, vec![scalar(8)]),
        ("resource variables", load(crate::state::accumulator()), vec![]),
        ("dynamic shapes that stay the same", dynamic_chain(4), vec![scalar(5000)]),
    ] {
        let mut interpreter = Interpreter::new(&model).unwrap();
        (0..2).for_each(|_| _ = run(&mut interpreter, &inputs).unwrap());
        assert_eq!(measure(|| interpreter.invoke().unwrap()).allocations, 0, "{why}");
    }
}

#[test]
fn dynamic_tensors_pass_their_memory_on() {
    let [short, long] = [4, 40].map(|steps| peak_bytes(&dynamic_chain(steps), Default::default(), &[scalar(100_000)]));
    assert!(long < short + 400_000, "{short} and {long}");
}

#[test]
fn releasing_dynamic_tensors_lowers_the_peak() {
    let mut graph = Subgraph::default();
    let (mask, axes) = (graph.input(Stored::new(TensorType::Bool, &[50_000])), graph.int(&[2], &[0, 1]));
    for _ in 0..8 {
        let places = graph.apply(Builtin::Where, &[mask], Options::None, Stored::new(TensorType::Int64, &[-1, 1]));
        let last = graph.op(Builtin::ReduceMax, &[places, axes]);
        graph.outputs.push(last);
    }
    let (model, inputs) = (load(graph), [vector(&[rulite::Bool::from(true); 50_000])]);
    let options = |release| InterpreterOptions::default().with_release_dynamic_tensors(release);
    let [held, released] = [false, true].map(|release| peak_bytes(&model, options(release), &inputs));
    assert!(released < held / 2, "{released} and {held}");
}

#[test]
fn the_large_tensor_threshold_lowers_the_peak() {
    // Each subgraph has an arena of its own, although only one runs at a time.
    let mut main = Subgraph::default();
    let x = main.input(ints(&[1]));
    let last = (1..=8).fold(x, |tensor, callee| main.call(callee, tensor));
    let mut callee = Subgraph::default();
    let (y, shape, axis) = (callee.input(ints(&[1])), callee.int(&[2], &[50_000, 1]), callee.int(&[], &[0]));
    let large = callee.op(Builtin::BroadcastTo, &[y, shape]);
    let small = callee.op(Builtin::ReduceMax, &[large, axis]);
    let model = load(ModelWriter::new([vec![main.returning(&[last])], vec![callee.returning(&[small]); 8]].concat()));

    let options = |bytes| InterpreterOptions::default().with_fusion_disabled(true).with_large_tensor_threshold(bytes);
    let [planned, just_in_time] = [0, 100_000].map(|bytes| peak_bytes(&model, options(bytes), &[]));
    assert!(just_in_time < planned / 2, "{just_in_time} and {planned}");
}

#[test]
fn a_long_chain_runs_in_two_blocks() {
    let mut graph = Subgraph::default();
    let (x, axis) = (graph.input(ints(&[16])), graph.int(&[1], &[0]));
    let last = (0..10_001).fold(x, |tensor, _| graph.op(Builtin::ReverseV2, &[tensor, axis]));
    let mut interpreter = Interpreter::new(&load(graph.returning(&[last]))).unwrap();
    let outputs = run(&mut interpreter, &[vector(&Vec::from_iter(0..16))]).unwrap();

    assert_eq!(outputs, [vector(&Vec::from_iter((0..16).rev()))]);
    assert_eq!((interpreter.arena_bytes(), interpreter.arena_lower_bound_bytes()), (128, 128));
    assert!(interpreter.arena_slots().iter().all(|slot| slot.bytes == 64 && slot.last_step <= slot.first_step + 1));
}

#[test]
fn weights_are_packed_once_for_all_interpreters_and_shapes() {
    let mut graph = Subgraph::default();
    let (x, weights) = (graph.input(floats(&[64, 256])), graph.tensor(Stored::constant(&[256, 256], &[1.0f32; 65536])));
    let product = graph.op(Builtin::FullyConnected, &[x, weights]);
    let (model, context) = (load(graph.returning(&[product])), CpuContext::default());
    let build = || Interpreter::builder(&model).context(&context).build().unwrap();
    let mut first = build();
    let packed = context.cache_statistics().misses;

    let second = measure(|| drop(build()));
    assert!(second.peak_bytes < 256 * 256 * 4, "{second:?}");
    for rows in 1..=100 {
        first.resize_input(0, [rows, 256]).unwrap();
    }
    assert_eq!((packed, context.cache_statistics().misses), (1, 1));
    assert_eq!(first.profile()[0].multiply_adds, 100 * 256 * 256);
}
