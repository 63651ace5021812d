//! Interpreters that share a `CpuContext`.

use std::sync::Barrier;
use std::thread;

use rulite::{Builtin, CachePolicy, CpuContext, Interpreter, Model, Tensor};

use crate::allocator::measure;
use crate::models::options::Conv2DOptions;
use crate::models::*;

const CHANNELS: usize = 64;
const FILTER_BYTES: usize = CHANNELS * 2 * 2 * CHANNELS * size_of::<f32>();

/// Small whole numbers, so that no order of summation rounds.
fn pattern(len: usize, seed: usize) -> Vec<f32> {
    (0..len).map(|index| ((index * 7 + seed) % 11) as f32 - 5.0).collect()
}

fn convolution() -> Model {
    let (mut graph, channels) = (Subgraph::default(), CHANNELS as i32);
    let image = graph.input(floats(&[1, 4, 4, channels]));
    let filter = graph.tensor(Stored::constant(&[channels, 2, 2, channels], &pattern(FILTER_BYTES / 4, 0)));
    let bias = graph.tensor(Stored::constant(&[channels], &pattern(CHANNELS, 1)));
    let options = Conv2DOptions { stride_w: 1, stride_h: 1, ..Default::default() };
    let result = graph.apply(Builtin::Conv2d, &[image, filter, bias], options, floats(&[1, 4, 4, channels]));
    load(graph.returning(&[result]))
}

fn image(side: usize, seed: usize) -> [Tensor; 1] {
    [Tensor::from_slice([1, side, side, CHANNELS], &pattern(side * side * CHANNELS, seed)).unwrap()]
}

fn on(context: &CpuContext, model: &Model) -> Interpreter {
    Interpreter::builder(model).context(context).build().unwrap()
}

#[test]
fn eight_interpreters_at_once_give_the_serial_answers() {
    let (model, context) = (convolution(), CpuContext::builder().threads(4).build().unwrap());
    let start = Barrier::new(8);
    thread::scope(|scope| {
        for user in 0..8 {
            let (model, context, start) = (&model, &context, &start);
            scope.spawn(move || {
                start.wait();
                let expected = run(&mut Interpreter::new(model).unwrap(), &image(8, user)).unwrap();
                let mut interpreter = on(context, model);
                for limit in [4, user % 3 + 1] {
                    interpreter.set_threads(limit).unwrap();
                    assert_eq!(run(&mut interpreter, &image(8, user)).unwrap(), expected);
                }
            });
        }
    });
    assert_eq!(context.workers(), context.usable_threads(4) - 1);
}

#[test]
fn the_thread_count_can_change_between_runs() {
    let (model, context) = (convolution(), CpuContext::default());
    let mut interpreter = on(&context, &model);
    let expected = run(&mut interpreter, &image(8, 0)).unwrap();
    for threads in [1, 2, 1] {
        context.set_threads(threads).unwrap();
        assert_eq!(run(&mut interpreter, &[]).unwrap(), expected);
        assert_eq!(context.workers(), context.usable_threads(threads) - 1);
    }
}

#[test]
fn a_second_interpreter_adds_its_arena_and_no_weights() {
    let (model, context) = (convolution(), CpuContext::default());
    let first = on(&context, &model);
    let before = context.cache_statistics();
    let usage = measure(|| drop(on(&context, &model)));
    let after = context.cache_statistics();

    assert!(before.bytes >= FILTER_BYTES);
    assert_eq!((after.bytes, after.pinned_bytes, after.misses), (before.bytes, before.bytes, before.misses));
    assert!((usage.peak_bytes as usize) < first.arena_bytes() + FILTER_BYTES / 2, "{usage:?}");
}

#[test]
fn a_hundred_resizes_repack_nothing() {
    let (model, context) = (convolution(), CpuContext::default());
    let mut interpreter = on(&context, &model);
    let packed = context.cache_statistics().misses;
    (1..=100).for_each(|side| interpreter.resize_input(0, [1, side, side, CHANNELS]).unwrap());
    assert_eq!((packed, context.cache_statistics().misses), (1, 1));
}

#[test]
fn weights_go_with_their_models_last_user() {
    let (model, other_model, context) = (convolution(), convolution(), CpuContext::default());
    let _other = on(&context, &other_model);
    let bytes_of_one = context.cache_statistics().bytes;
    let interpreter = on(&context, &model);
    drop(model);
    assert_eq!(context.cache_statistics().bytes, 2 * bytes_of_one);
    drop(interpreter);
    assert_eq!(context.cache_statistics().bytes, bytes_of_one);
}

#[test]
fn weights_that_are_not_kept_give_the_same_answer() {
    let model = convolution();
    let expected = run(&mut Interpreter::new(&model).unwrap(), &image(8, 0)).unwrap();
    for (why, builder) in [
        ("nothing is kept", CpuContext::builder().cache_policy(CachePolicy::Never)),
        ("the product is wide", CpuContext::builder().cache_policy(CachePolicy::Narrow)),
        ("the budget is too small", CpuContext::builder().cache_budget(FILTER_BYTES / 2)),
    ] {
        let context = builder.build().unwrap();
        let mut interpreter =
            Interpreter::builder(&model).context(&context).input_shape(0, [1, 8, 8, CHANNELS]).build();
        assert_eq!(run(interpreter.as_mut().unwrap(), &image(8, 0)).unwrap(), expected, "{why}");
        assert_eq!(context.cache_statistics().bytes, 0, "{why}");
    }
}
