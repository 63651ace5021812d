//! Claiming nodes, stacking delegates, and falling back on the CPU.

use std::sync::{Arc, Mutex};

use rulite::delegate::{Candidates, Delegate, DelegateFlags, DelegateKernel, DelegateResult, Invocation, Subset};
use rulite::{Builtin, Interpreter, InterpreterOptions, Model, OpCode, Shape};
use rulite_loopback::Loopback;

use crate::models::options::ShapeOptions;
use crate::models::*;

/// Wraps a loopback delegate with other flags, a log of what it is shown, and a call at which to fail.
#[derive(Clone)]
struct Spy {
    inner: Loopback,
    flags: DelegateFlags,
    fails_at: Arc<Mutex<&'static [&'static str]>>,
    offered: Arc<Mutex<Vec<OpCode>>>,
    prepared: Arc<Mutex<Vec<Subset>>>,
}

impl Spy {
    fn new<O: Into<OpCode>>(operators: impl IntoIterator<Item = O>) -> Self {
        let (flags, fails_at, offered, prepared) = Default::default();
        Self { inner: Loopback::new(operators), flags, fails_at, offered, prepared }
    }

    fn fail_at(&self, calls: &'static [&'static str]) {
        *self.fails_at.lock().unwrap() = calls;
    }

    fn enter(&self, call: &str) -> DelegateResult {
        if self.fails_at.lock().unwrap().contains(&call) { Err(format!("no {call} today").into()) } else { Ok(()) }
    }

    fn last_subset(&self) -> Subset {
        self.prepared.lock().unwrap().last().unwrap().clone()
    }
}

impl Delegate for Spy {
    fn name(&self) -> &str {
        "spy"
    }

    fn flags(&self) -> DelegateFlags {
        self.flags
    }

    fn claim(&self, candidates: &mut Candidates<'_>) -> DelegateResult<Vec<usize>> {
        self.enter("claim")?;
        self.offered.lock().unwrap().extend(candidates.nodes().map(|(_, node)| node.op.clone()));
        if let Err(reason) = self.enter("more") {
            (0..9).for_each(|node| candidates.decline(node, &reason));
        }
        self.inner.claim(candidates)
    }

    fn kernel(&self, subset: &Subset) -> DelegateResult<Box<dyn DelegateKernel>> {
        self.enter("kernel")?;
        Ok(Box::new(SpyKernel(self.clone(), self.inner.kernel(subset)?)))
    }
}

struct SpyKernel(Spy, Box<dyn DelegateKernel>);

impl DelegateKernel for SpyKernel {
    fn prepare(&mut self, subset: &mut Subset) -> DelegateResult {
        self.0.enter("prepare")?;
        self.0.prepared.lock().unwrap().push(subset.clone());
        self.1.prepare(subset)
    }

    fn invoke(&mut self, invocation: &mut Invocation<'_>) -> DelegateResult {
        self.0.enter("invoke")?;
        if let Err(error) = self.0.enter("written") {
            return invocation.output(0).and(Err(error));
        }
        self.1.invoke(invocation)
    }
}

pub(crate) fn with_delegate(model: &Model, delegate: &(impl Delegate + Clone)) -> Interpreter {
    Interpreter::builder(model).delegate(delegate.clone()).build().unwrap()
}

fn steps(interpreter: &Interpreter) -> Vec<String> {
    interpreter.profile().into_iter().map(|step| step.operator).collect()
}

#[track_caller]
fn assert_negates_sums(interpreter: &mut Interpreter, len: usize) {
    interpreter.resize_inputs([(0, [len]), (1, [len])]).unwrap();
    let outputs = run(interpreter, &[vector(&vec![1f32; len]), vector(&vec![2f32; len])]);
    assert_eq!(outputs.unwrap(), [vector(&vec![-3f32; len])]);
}

#[test]
fn a_subset_is_one_step_with_no_arena_inside_and_follows_resizes() {
    let spy = Spy::new([Builtin::Add, Builtin::Neg]);
    let mut interpreter = with_delegate(&load(negated_sum()), &spy);
    for len in [1024, 0, 3, 1024] {
        assert_negates_sums(&mut interpreter, len);
        let subset = spy.last_subset();
        let sum = subset.nodes()[0].outputs[0];
        assert_eq!((subset.source_tensor(sum), subset.shape(sum)), (Some(2), Some(&Shape::from([len]))));
    }
    assert_eq!((steps(&interpreter), interpreter.arena_bytes()), (vec!["delegate spy".to_owned()], 4096));
    assert!(interpreter.resize_input(0, [5]).is_err());
    assert_negates_sums(&mut interpreter, 1024);
    assert_eq!(interpreter.delegate_failures(), []);
}

#[test]
fn kept_tensors_come_out_of_their_subset() {
    let plain = InterpreterOptions::default;
    for (options, is_kept) in
        [(plain(), false), (plain().with_kept_tensors([2]), true), (plain().with_preserve_all_tensors(true), true)]
    {
        let builder = Interpreter::builder(&load(negated_sum())).options(options);
        let mut interpreter = builder.delegate(Loopback::new([Builtin::Add, Builtin::Neg])).build().unwrap();
        assert_negates_sums(&mut interpreter, 2);
        assert_eq!(interpreter.tensor(2).ok().map(|sum| sum.data().unwrap()), is_kept.then_some(&[3f32; 2][..]));
    }
}

#[test]
fn a_later_delegate_gets_what_the_first_leaves_and_a_profiling_one_lists_its_nodes() {
    let second = Spy::new([Builtin::Add, Builtin::Neg]);
    let builder = Interpreter::builder(&load(negated_sum())).delegate(Loopback::new([Builtin::Add]));
    let mut interpreter = builder.delegate(second.clone()).build().unwrap();
    interpreter.set_profiling(true);
    assert_negates_sums(&mut interpreter, 10_000);

    assert_eq!(*second.offered.lock().unwrap(), [Builtin::Neg.into()]);
    assert_eq!(steps(&interpreter), ["ADD on loopback", "delegate spy"]);
    assert!(interpreter.profile().iter().all(|step| step.runs == 1 && !step.time.is_zero()));
}

#[test]
fn a_delegate_that_fails_leaves_a_working_interpreter_and_a_reason() {
    for (call, nodes) in [(&["claim"], &[][..]), (&["kernel"], &[0]), (&["prepare"], &[0])] {
        let spy = Spy::new([Builtin::Add]);
        spy.fail_at(call);
        let mut interpreter = with_delegate(&load(negated_sum()), &spy);
        assert_negates_sums(&mut interpreter, 3);
        let [failure] = &interpreter.delegate_failures()[..] else { panic!("{call:?}") };
        assert_eq!((&failure.nodes[..], &failure.reason), (nodes, &format!("no {} today", call[0])));
    }
}

#[test]
fn a_reason_for_declining_is_kept_for_the_nodes_that_stay_unclaimed() {
    let spy = Spy::new([Builtin::Add]);
    spy.fail_at(&["more"]);
    let failures = with_delegate(&load(negated_sum()), &spy).delegate_failures();
    let texts = Vec::from_iter(failures.iter().map(ToString::to_string));
    assert_eq!(texts, ["delegate spy does not run node 1 of subgraph 0: no more today"]);
}

#[test]
fn a_lost_device_costs_no_run_and_gets_another_chance_at_a_resize() {
    let spy = Spy::new([Builtin::Add]);
    let mut interpreter = with_delegate(&load(negated_sum()), &spy);
    assert_negates_sums(&mut interpreter, 3);

    spy.fail_at(&["invoke"]);
    assert!(interpreter.invoke().unwrap_err().to_string().contains("no invoke today"));
    assert_eq!(interpreter.delegate_failures(), []);

    spy.fail_at(&["written", "prepare"]);
    assert!(interpreter.invoke().unwrap_err().to_string().contains("no written today"));
    spy.fail_at(&[]);
    assert_negates_sums(&mut interpreter, 2);

    spy.fail_at(&["invoke", "prepare"]);
    assert_eq!(run(&mut interpreter, &[vector(&[1f32, 2.0]), vector(&[3f32, 4.0])]).unwrap(), [vector(&[-4f32, -6.0])]);
    assert_eq!(interpreter.delegate_failures().len(), 1);

    spy.fail_at(&[]);
    assert_negates_sums(&mut interpreter, 4);
    assert_eq!(interpreter.delegate_failures(), []);
}

#[test]
fn nodes_of_data_dependent_shape_are_offered_only_with_the_flag() {
    let mut graph = Subgraph::default();
    let limit = graph.input(ints(&[]));
    let doubled = graph.op(Builtin::Add, &[limit, limit]);
    let numbers = range(&mut graph, doubled);
    let negated = graph.op(Builtin::Neg, &[numbers]);
    let model = load(graph.returning(&[negated]));

    for (dynamic_tensors, offered) in [(false, 1), (true, 3)] {
        let flags = DelegateFlags::default().with_dynamic_tensors(dynamic_tensors);
        let spy = Spy { flags, ..Spy::new([Builtin::Add, Builtin::Neg]) };
        let mut interpreter = with_delegate(&model, &spy);
        assert_eq!(spy.offered.lock().unwrap().len(), offered);
        assert_eq!(run(&mut interpreter, &[scalar(2)]).unwrap(), [vector(&[0, -1, -2, -3])]);
        assert_eq!(run(&mut interpreter, &[scalar(1)]).unwrap(), [vector(&[0, -1])]);
        assert_eq!(interpreter.delegate_failures(), []);
    }
}

#[test]
fn shapes_propagate_through_a_shape_that_the_cpu_computes() {
    let mut graph = Subgraph::default();
    let [values, like] = [&[6][..], &[2, 3]].map(|shape| graph.input(ints(shape)));
    let shape = graph.apply(
        Builtin::Shape,
        &[like],
        ShapeOptions { out_type: TensorType::Int32, ..Default::default() },
        ints(&[2]),
    );
    let reshaped = graph.op(Builtin::Reshape, &[values, shape]);
    let mut interpreter = with_delegate(&load(graph.returning(&[reshaped])), &Spy::new([Builtin::Reshape]));

    interpreter.resize_input(1, [3, 2]).unwrap();
    assert_eq!(interpreter.tensor_info(reshaped as usize).unwrap().shape, [3, 2].into());
    assert_eq!((steps(&interpreter), interpreter.delegate_failures()), (vec!["delegate spy".to_owned()], vec![]));
}

#[test]
fn dequantized_weights_are_constants_to_a_delegate() {
    let mut graph = Subgraph::default();
    let (x, weights) = (graph.input(floats(&[2])), graph.tensor(Stored::constant(&[2], &[2i8, 4]).quantized(0.5, 0)));
    let weights = graph.apply(Builtin::Dequantize, &[weights], Options::None, floats(&[2]));
    let product = graph.op(Builtin::Mul, &[x, weights]);
    let spy = Spy::new([Builtin::Mul]);
    let mut interpreter = with_delegate(&load(graph.returning(&[product])), &spy);

    assert_eq!(run(&mut interpreter, &[vector(&[3f32, 3.0])]).unwrap(), [vector(&[3f32, 6.0])]);
    assert_eq!((spy.offered.lock().unwrap().len(), spy.last_subset().inputs().len()), (1, 1));
}

#[test]
fn a_loop_stays_on_the_cpu_and_its_body_is_delegated() {
    let model = counted_loop(&[ints(&[-1])], |body, _, carried| vec![body.concat(&[carried[0], carried[0]])]);
    let spy = Spy::new([Builtin::While, Builtin::Concatenation]);
    let outputs = run(&mut with_delegate(&model, &spy), &[scalar(3), vector(&[7])]).unwrap();

    assert_eq!(outputs, [vector(&[7; 8])]);
    assert!(!spy.offered.lock().unwrap().contains(&Builtin::While.into()));
    assert_eq!(spy.last_subset().source_subgraph(), 2);
}

#[test]
fn an_operator_that_neither_side_can_run_is_an_error_with_the_delegates_reason() {
    let mut graph = Subgraph::default();
    let (x, y) = (graph.input(floats(&[1])), graph.output(floats(&[1])));
    graph.node("Mystery", &[x], &[y], Options::None);
    let spy = Spy::new(["Mystery"]);
    spy.fail_at(&["kernel"]);
    let error = Interpreter::builder(&load(graph)).delegate(spy).build().unwrap_err().to_string();
    assert!(error.contains("no kernel today; and on the CPU, there is no kernel for Mystery"), "{error}");
}
