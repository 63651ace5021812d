use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use rulite::operator::{Error as Refusal, EvalNode, FlexBuffer, Operator, PrepareNode, Registry, Result};
use rulite::{Builtin, Error, Interpreter, OpCode};

use crate::models::*;

type Log = Arc<Mutex<Vec<String>>>;

/// Multiplies by a factor, in place if it may, and logs its life.
struct Scale(f32, Log);

impl Scale {
    fn log(&self, event: impl Into<String>) {
        self.1.lock().unwrap().push(event.into());
    }
}

impl Operator for Scale {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let shape = &node.input(0)?.shape;
        self.log(format!("prepare {shape}"));
        node.set_output_shape(0, shape)?;
        node.allow_in_place(0, 0)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        self.log(if node.in_place(0) { "eval in place" } else { "eval" });
        node.unary::<f32>()?.map(|x| x * self.0);
        Ok(())
    }
}

impl Drop for Scale {
    fn drop(&mut self) {
        self.log("drop");
    }
}

#[test]
fn an_operator_is_made_from_its_options_prepared_for_each_shape_and_dropped() {
    const SIZE_IS_32: &[u8] = b"size\0\x01\x06\x01\x01\x01\x20\x04\x02\x24\x01";
    let mut graph = Subgraph::default();
    let x = graph.input(floats(&[-1]));
    let negated = graph.op(Builtin::Neg, &[x]);
    let scaled = graph.apply("Scale", &[negated], Options::Custom(SIZE_IS_32.into()), floats(&[-1]));
    let log = Log::default();
    let shared = log.clone();
    let builder = Interpreter::builder(&load(graph.returning(&[scaled]))).operator("Scale", move |node| {
        let size = FlexBuffer::parse(node.options.custom())?.get("size").and_then(|size| size.as_i64());
        Ok(Scale(size.unwrap() as f32, shared.clone()))
    });

    let mut interpreter = builder.build().unwrap();
    for _ in 0..2 {
        assert_eq!(run(&mut interpreter, &[vector(&[1.0f32, 2.0])]).unwrap(), [vector(&[-32.0f32, -64.0])]);
    }
    drop(interpreter);
    assert_eq!(*log.lock().unwrap(), ["prepare [1]", "prepare [2]", "eval in place", "eval in place", "drop"]);
}

#[test]
fn an_overridden_builtin_runs_every_time_even_on_constants() {
    let mut graph = Subgraph::default();
    let two = graph.tensor(Stored::constant(&[1], &[2.0f32]));
    let negated = graph.op(Builtin::Neg, &[two]);
    let model = load(graph.returning(&[negated]));
    let mut ordinary = Interpreter::new(&model).unwrap();
    assert_eq!(run(&mut ordinary, &[]).unwrap(), [vector(&[-2.0f32])]);

    for (versions, expected, steps) in [(1..=1, 20.0f32, 1), (2..=3, -2.0, 0)] {
        let factory = |_: &_| Ok(Scale(10.0, Log::default()));
        let mut interpreter =
            Interpreter::builder(&model).operator_versions(Builtin::Neg, versions, factory).build().unwrap();
        assert_eq!(
            (run(&mut interpreter, &[]).unwrap(), interpreter.profile().len()),
            (vec![vector(&[expected])], steps)
        );
    }
}

/// Keeps the positive elements. It refuses 13, and panics at 666.
struct Positives;

impl Operator for Positives {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.reserve_scratch::<i32>(node.input(0)?.shape.elements());
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let input = node.input(0)?.data::<i32>()?;
        assert!(!input.contains(&666));
        if input.contains(&13) {
            return Err(Refusal::Other("bad luck".into()));
        }
        let found = node.scratch().take::<i32>(input.len())?;
        let count = input.iter().filter(|&&x| x > 0).zip(found.iter_mut()).map(|(&x, slot)| *slot = x).count();
        node.resize_output(0, [count])?.into_data()?.copy_from_slice(&found[..count]);
        Ok(())
    }
}

#[test]
fn an_operator_may_size_its_output_use_scratch_and_fail() {
    let mut graph = Subgraph::default();
    let x = graph.input(ints(&[-1]));
    let once = graph.apply("Positives", &[x], Options::None, ints(&[-1]));
    let twice = graph.apply("Positives", &[once], Options::None, ints(&[-1]));
    let model = load(graph.returning(&[twice]));
    for options in memory_options() {
        let builder = Interpreter::builder(&model).options(options).operator("Positives", |_| Ok(Positives));
        let mut interpreter = builder.build().unwrap();
        let error = run(&mut interpreter, &[vector(&[13])]).unwrap_err();
        assert_eq!(error.to_string(), "node 0 (Positives of int32 [1]): bad luck");
        catch_unwind(AssertUnwindSafe(|| run(&mut interpreter, &[vector(&[666])]))).unwrap_err();
        for (input, expected) in [(&[1][..], &[1][..]), (&[3, -1, 4], &[3, 4]), (&[-3, -1, -4], &[])] {
            assert_eq!(run(&mut interpreter, &[vector(input)]).unwrap(), [vector(expected)]);
        }
    }
}

#[test]
fn every_missing_operator_is_reported_at_once_with_its_cure() {
    let [mut main, mut callee] = std::array::from_fn(|_| Subgraph::default());
    let x = main.input(floats(&[1]));
    for name in ["FlexA", "edgetpu-custom-op", "FlexB", "FlexA"] {
        main.apply(name, &[x], Options::None, floats(&[1]));
    }
    let (called, y) = (main.call(1, x), callee.input(floats(&[1])));
    let negated = callee.op(Builtin::Neg, &[y]);
    callee.nodes[0].version = 99;
    let builder =
        Interpreter::builder(&load(ModelWriter::new([main.returning(&[called]), callee.returning(&[negated])])));

    assert_eq!(builder.obstacles().len(), 4);
    let message = builder.build().unwrap_err().to_string();
    let newer = format!("version 99 of NEG (1 node; the highest here is {})", Builtin::Neg.versions().unwrap().end());
    let expected = ["FlexA (2 nodes), FlexB (1 node); Flex operators", "compiled for a Coral Edge TPU", &newer];
    assert!(message.lines().count() == 3 && expected.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn a_registry_can_hold_just_some_operators() {
    let model = load(negated_sum());
    let build = |chosen: &[Builtin]| {
        let registry = Registry::builtin().only(|op| chosen.iter().any(|&builtin| *op == OpCode::from(builtin)));
        Interpreter::builder(&model).registry(registry).build()
    };
    assert!(matches!(build(&[Builtin::Add]), Err(Error::Unclaimed(list)) if list[0].op == Builtin::Neg.into()));
    build(&[Builtin::Add, Builtin::Neg]).unwrap();
}
