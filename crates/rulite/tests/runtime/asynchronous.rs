//! Runs that do not block their caller.

use std::sync::mpsc::{self, Sender};

use rulite::delegate::{AsyncKernel, Job};
use rulite::{Builtin, Interpreter, Shape};
use rulite_loopback::Loopback;

use crate::buffer_handles::{buffer_of, floats_in, negated_pair_sum};
use crate::models::*;

#[test]
fn several_tasks_are_in_flight_and_each_sees_the_one_before() {
    let loopback = Loopback::new([Builtin::Add, Builtin::Neg]);
    let mut runner = negated_pair_sum(&loopback).async_runner().unwrap();
    let buffers = [(); 4].map(|()| buffer_of(&loopback, &[1.0, 2.0]));
    buffers.iter().for_each(|buffer| runner.register(buffer).unwrap());
    let submit = |pair: &[_]| runner.submit(&[&pair[0], &pair[0]], &[&pair[1]]).unwrap();
    let tasks = Vec::from_iter(buffers.windows(2).map(submit));
    drop(runner);

    tasks.iter().rev().for_each(|task| task.wait().unwrap());
    assert_eq!(floats_in(&buffers[3]), [-8.0, -16.0]);
    drop(buffers);
    assert_eq!(loopback.traffic().freed, loopback.traffic().allocated);
}

#[test]
fn what_cannot_run_asynchronously_is_refused_with_the_reason() {
    let loopback = Loopback::new([Builtin::Add, Builtin::Neg]);
    let mut runner = negated_pair_sum(&loopback).async_runner().unwrap();
    let [good, short, dropped] = [8, 4, 8].map(|bytes| loopback.buffer(bytes).unwrap());
    [&good, &short, &dropped].into_iter().for_each(|buffer| runner.register(buffer).unwrap());
    runner.unregister(&dropped);
    let partial = Loopback::new([Builtin::Add]);

    for (error, reason) in [
        (negated_pair_sum(&partial).async_runner().err(), "it has 2 steps"),
        (runner.register(&partial.buffer(8).unwrap()).err(), "not on this device"),
        (runner.submit(&[&good], &[&good]).err(), "it has 2 inputs, but 1"),
        (runner.submit(&[&good, &short], &[&good]).err(), "input 1: the buffer holds 4 bytes"),
        (runner.submit(&[&good, &good], &[&dropped]).err(), "output 0: the buffer is not registered"),
    ] {
        let error = error.expect(reason).to_string();
        assert!(error.contains(reason), "{error}");
    }
}

/// Hands its jobs to the test.
struct Mailbox(Sender<Job>);

impl AsyncKernel for Mailbox {
    fn submit(&mut self, job: Job) {
        self.0.send(job).unwrap();
    }
}

#[test]
fn an_operator_can_have_an_asynchronous_kernel() {
    let mut graph = Subgraph::default();
    let x = graph.input(floats(&[2]));
    let negated = graph.op(Builtin::Neg, &[x]);
    let (sender, jobs) = mpsc::channel();
    let builder =
        Interpreter::builder(&load(graph.returning(&[negated]))).async_operator(Builtin::Neg, move |subset| {
            assert_eq!(subset.shape(subset.outputs()[0]), Some(&Shape::from([2])));
            Ok(Mailbox(sender.clone()))
        });
    let mut runner = builder.build().unwrap().async_runner().unwrap();
    let buffers = [(); 2].map(|()| Loopback::new([Builtin::Neg]).buffer(8).unwrap());
    buffers.iter().for_each(|buffer| runner.register(buffer).unwrap());
    let task = runner.submit(&[&buffers[0]], &[&buffers[1]]).unwrap();

    let job = jobs.try_recv().unwrap();
    assert_eq!((job.inputs(), job.outputs(), task.is_finished()), (&buffers[..1], &buffers[1..], false));
    job.finish(Ok(()));
    task.wait().unwrap();
}
