use rulite::{Builtin, Error, Interpreter, InterpreterOptions, Limits, Model};

use rulite_schema::options::{SoftmaxOptions, UniqueOptions};

use crate::models::*;

fn limited(model: &Model, limits: Limits) -> rulite::Result<Interpreter> {
    Interpreter::builder(model).options(InterpreterOptions::default().with_fusion_disabled(true)).limits(limits).build()
}

#[test]
fn the_memory_limit_holds_for_inputs_arenas_and_dynamic_tensors() {
    let limits = Limits::default().with_memory(100_000);
    let mut interpreter = limited(&load(negated_sum()), limits).unwrap();
    for _ in 0..10 {
        for (why, shapes) in [("an input", [[1, 30_000], [1, 1]]), ("the arena", [[200, 1], [1, 200]])] {
            let refusal = interpreter.resize_inputs(shapes.into_iter().enumerate());
            assert!(matches!(refusal, Err(Error::MemoryLimit { limit: 100_000, .. })), "{why}");
        }
        for len in [5000, 1] {
            interpreter.resize_input(0, [len]).expect("what was freed no longer counts");
        }
    }

    let mut graph = Subgraph::default();
    let limit = graph.input(ints(&[]));
    let counted = range(&mut graph, limit);
    let mut interpreter = limited(&load(graph.returning(&[counted])), limits).unwrap();
    assert!(matches!(run(&mut interpreter, &[scalar(100_000)]), Err(Error::MemoryLimit { .. })));
    assert!(matches!(run(&mut interpreter, &[scalar(i32::MAX)]), Err(Error::GrowthLimit { .. })));
    assert_eq!(run(&mut interpreter, &[scalar(2)]).unwrap(), [vector(&[0, 1])]);
}

#[test]
fn a_loop_cannot_pile_up_dimensions() {
    let model = counted_loop(&[floats(&[1])], |body, _, values| {
        let axis = body.int(&[], &[0]);
        vec![body.op(Builtin::ExpandDims, &[values[0], axis])]
    });
    let mut interpreter = limited(&model, Limits::default().with_rank(4)).unwrap();
    assert!(matches!(run(&mut interpreter, &[scalar(4)]), Err(Error::RankLimit { rank: 5, limit: 4, .. })));
    assert_eq!(run(&mut interpreter, &[scalar(3)]).unwrap()[0].shape().rank(), 4);
}

/// `depth` subgraphs below the main one. Each calls the next twice, on different shapes; the last calls `last_callee`.
fn nested(depth: i32, last_callee: Option<i32>) -> Model {
    load(ModelWriter::new((0..=depth).map(|level| {
        let mut graph = Subgraph::default();
        let (x, one) = (graph.input(ints(&[-1])), graph.int(&[1], &[1]));
        let Some(callee) = (level < depth).then_some(level + 1).or(last_callee) else { return graph.returning(&[x]) };
        let longer = graph.concat(&[x, one]);
        let results = [graph.call(callee, x), graph.call(callee, longer)];
        let joined = graph.concat(&results);
        graph.returning(&[joined])
    })))
}

#[test]
fn nesting_and_recursion_end_at_the_limit() {
    let limits = Limits::default();
    let depth = limits.nesting() as i32;
    limited(&nested(depth, None), limits).expect("and it takes no exponential time");
    assert!(matches!(limited(&nested(depth + 1, None), limits), Err(Error::NestingLimit { .. })));
    for (why, model) in [("itself", nested(0, Some(0))), ("a circle", nested(3, Some(1)))] {
        let outcome = Interpreter::new(&model).and_then(|mut interpreter| interpreter.invoke());
        assert!(matches!(outcome, Err(Error::NestingLimit { .. })), "{why}: {outcome:?}");
    }
}

#[test]
fn repeated_strings_count_against_the_memory_limit() {
    let strings = || Stored::new(TensorType::String, &[-1]);
    let mut graph = Subgraph::default();
    let (text, copies) = (graph.input(strings()), graph.input(ints(&[1])));
    let tiled = graph.apply(Builtin::Tile, &[text, copies], Options::None, strings());
    let mut interpreter = limited(&load(graph.returning(&[tiled])), Limits::default().with_memory(100_000)).unwrap();
    for (why, len, copies, fits) in [("many", 0, 100_000, false), ("long", 1000, 200, false), ("few", 1000, 2, true)] {
        let text = rulite::Tensor::from_strings([1], &["x".repeat(len)]).unwrap();
        match run(&mut interpreter, &[text, vector(&[copies])]) {
            Ok(_) => assert!(fits, "{why}"),
            Err(error) => assert!(!fits && matches!(error, Error::MemoryLimit { .. }), "{why}: {error}"),
        }
    }
    interpreter.set_input(1, vector(&[i32::MAX]).view()).unwrap();
    assert!(matches!(interpreter.invoke(), Err(Error::GrowthLimit { .. })));
}

#[test]
fn what_a_loop_carries_counts_against_the_memory_limit() {
    let model = counted_loop(&[floats(&[1000]), floats(&[1000])], |body, _, values| {
        vec![body.concat(&[values[0], values[1]]), values[1]]
    });
    // The body's result grows by 4 kB in each round, and so does the loop's copy of it.
    let mut interpreter = limited(&model, Limits::default().with_memory(180_000)).unwrap();
    let mut rounds = |count| run(&mut interpreter, &[scalar(count)]);
    rounds(15).expect("both fit");
    assert!(matches!(rounds(30), Err(Error::MemoryLimit { .. })), "only one would fit");
}

#[test]
fn a_step_must_be_in_proportion_to_the_weights_and_inputs() {
    const BYTES: usize = 200_000_000;
    for (why, input_len, weights_len, growth, fits) in [
        ("a few bytes ask for much", 1, 1, 1000, false),
        ("the default admits a small map at 4K", 1, 1, Limits::default().growth(), true),
        ("the limit is raised", 1, 1, usize::MAX, true),
        ("a large input", 50_000, 1, 1000, true),
        ("large weights", 1, 50_000, 1000, true),
    ] {
        let mut graph = Subgraph::default();
        let (x, copies) = (graph.input(ints(&[input_len])), graph.int(&[1], &[(BYTES / 4) as i32 / input_len]));
        let outputs =
            [graph.op(Builtin::Tile, &[x, copies]), graph.int(&[weights_len], &vec![0; weights_len as usize])];
        match limited(&load(graph.returning(&outputs)), Limits::default().with_growth(growth)) {
            Ok(_) => assert!(fits, "{why}"),
            Err(error) => assert!(!fits && matches!(error, Error::GrowthLimit { needed: BYTES, .. }), "{why}: {error}"),
        }
    }
}

#[test]
fn the_default_admits_the_distances_within_a_point_cloud() {
    let mut graph = Subgraph::default();
    let points = [[4096, 1, 3], [1, 4096, 3]].map(|shape| graph.input(floats(&shape)));
    let distances = graph.op(Builtin::SquaredDifference, &points);
    let interpreter = Interpreter::new(&load(graph.returning(&[distances]))).unwrap();
    assert_eq!(interpreter.arena_bytes(), 4096 * 4096 * 3 * 4);
}

#[test]
fn working_memory_counts_against_the_memory_limit() {
    let limits = Limits::default().with_memory(1 << 20);
    let mut graph = Subgraph::default();
    let (x, [distinct, places]) = (graph.input(ints(&[80_000])), [(); 2].map(|()| graph.tensor(ints(&[-1]))));
    graph.node(Builtin::Unique, &[x], &[distinct, places], UniqueOptions::default());
    assert!(matches!(limited(&load(graph.returning(&[places])), limits), Err(Error::MemoryLimit { .. })), "UNIQUE");

    // A mask that adds heads is more than the fused kernel takes.
    let mut graph = Subgraph::default();
    let [x, mask] = [(); 2].map(|()| graph.input(floats(&[1, 8, 8])));
    let scores = graph.op(Builtin::BatchMatmul, &[x, x]);
    let masked = graph.op(Builtin::Add, &[scores, mask]);
    let softmax = SoftmaxOptions { beta: 1.0, ..Default::default() };
    let weights = graph.apply(Builtin::Softmax, &[masked], softmax, floats(&[1, 8, 8]));
    let sums = graph.op(Builtin::BatchMatmul, &[weights, x]);
    let mut interpreter = Interpreter::builder(&load(graph.returning(&[sums]))).limits(limits).build().unwrap();
    assert_eq!(interpreter.profile()[0].operator, "attention");
    let refusal = interpreter.resize_input(1, [2000, 1, 8]);
    assert!(matches!(refusal, Err(Error::MemoryLimit { .. })), "the nodes that attention stands for: {refusal:?}");
    interpreter.resize_input(1, [2, 1, 8]).unwrap();
    assert_eq!(interpreter.profile().len(), 4);
}
