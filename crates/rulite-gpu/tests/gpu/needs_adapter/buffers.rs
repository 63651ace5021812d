//! Inputs and outputs that stay on the device, and runs in flight.

use bytemuck::cast_slice;
use rulite::Builtin::*;
use rulite::delegate::{AsyncRunner, BufferHandle, Task};
use rulite::{Interpreter, Model};
use rulite_gpu::{Error, Gpu, wgpu};

use super::networks::traffic_of;
use crate::net::{GPU, Net, assert_close, layer, noise, on, on_cpu, outputs, own_gpu};

fn contents(buffer: &BufferHandle) -> Vec<f32> {
    let mut values = vec![0f32; buffer.byte_len() / 4];
    buffer.read(bytemuck::cast_slice_mut(&mut values)).unwrap();
    values
}

/// The CPU's answer for models in a row.
fn through(models: &[&Model], input: Vec<f32>) -> Vec<Vec<f32>> {
    models.iter().fold(vec![input], |values, model| {
        let mut interpreter = Interpreter::new(model).unwrap();
        interpreter.input_mut(0).unwrap().copy_from_slice(&values[0]);
        interpreter.invoke().unwrap();
        outputs(&interpreter)
    })
}

fn chain(gpus: [&Gpu; 2], models: [&Model; 2], between: &BufferHandle) -> [Interpreter; 2] {
    let (mut first, mut second) = (on(gpus[0], models[0]), on(gpus[1], models[1]));
    first.bind_output(0, between.clone()).unwrap();
    second.bind_input(0, between.clone()).unwrap();
    [first, second]
}

#[test]
fn two_models_chain_with_no_copy_to_the_host() {
    let (gpu, models) = (own_gpu(), [&layer(6, 100), &layer(100, 3)]);
    let [mut first, mut second] = chain([&gpu; 2], models, &gpu.buffer(400).unwrap());
    for seed in 0..3 {
        first.input_mut(0).unwrap().copy_from_slice(&noise(6, seed));
        assert_eq!(traffic_of(&gpu, || first.invoke().unwrap()), [1, 4 * 6, 0]);
        assert_eq!(traffic_of(&gpu, || second.invoke().unwrap()), [1, 0, 4 * 3]);
        assert_close(&outputs(&second), &through(&models, noise(6, seed)), "chained");
    }
    let fetch = || assert_close(&outputs(&first), &through(&models[..1], noise(6, 2)), "asked for");
    assert_eq!(traffic_of(&gpu, fetch), [1, 0, 400]);
}

#[test]
fn a_buffer_that_a_model_cannot_use_in_place_is_copied() {
    let (other, models) = (own_gpu(), [&layer(6, 100), &layer(100, 3)]);
    for between in [other.buffer(400), GPU.readback_buffer(400)] {
        let [mut first, mut second] = chain([&GPU; 2], models, &between.unwrap());
        first.input_mut(0).unwrap().copy_from_slice(&noise(6, 0));
        first.invoke().and_then(|()| second.invoke()).unwrap();
        assert_close(&outputs(&second), &through(&models, noise(6, 0)), "copied");
    }
}

#[test]
fn a_model_can_feed_itself_through_an_imported_buffer() {
    let usage = wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
    let descriptor = wgpu::BufferDescriptor { label: None, size: 20, usage, mapped_at_creation: false };
    let own = GPU.device().unwrap().create_buffer(&descriptor);
    GPU.queue().unwrap().write_buffer(&own, 0, cast_slice(&noise(5, 0)));

    let (model, state) = (layer(5, 5), GPU.import(own).unwrap());
    let mut interpreter = on(&GPU, &model);
    interpreter.bind_input(0, state.clone()).and_then(|()| interpreter.bind_output(0, state.clone())).unwrap();
    (0..3).for_each(|_| interpreter.invoke().unwrap());
    assert_close(&[contents(&state)], &through(&[&model; 3], noise(5, 0)), "fed back");
}

#[test]
fn an_input_outlasts_the_subset_that_writes_an_output_to_its_buffer() {
    let model = Net::model(0, |net| {
        let x = net.input(&[3]);
        let next = net.op(Add, &[x, net.floats(&[], &[1.0])]);
        vec![next, net.op(Add, &[net.op(Sin, &[next]), x])]
    });
    let (mut interpreter, state) = (on(&GPU, &model), GPU.buffer(12).unwrap());
    state.write(cast_slice(&noise(3, 0))).unwrap();
    interpreter.bind_input(0, state.clone()).and_then(|()| interpreter.bind_output(0, state.clone())).unwrap();
    interpreter.invoke().unwrap();
    assert_close(&[contents(&state), outputs(&interpreter).remove(1)], &on_cpu(&model, 0), "in place");
}

#[test]
fn buffers_start_as_zeros_and_keep_what_is_written() {
    for buffer in [GPU.buffer(12).unwrap(), GPU.readback_buffer(12).unwrap()] {
        assert_eq!(contents(&buffer), [0.0; 3]);
        buffer.write(cast_slice(&[1f32, 2.0, 3.0])).unwrap();
        assert_eq!(contents(&buffer), [1.0, 2.0, 3.0]);
    }
}

#[test]
fn unfit_buffers_are_refused_with_the_cure() {
    for bytes in [0, 6] {
        assert!(GPU.buffer(bytes).unwrap_err().to_string().contains("4 for each float32"));
    }
    assert!(matches!(GPU.buffer(usize::MAX), Err(Error::TooLarge { .. })));
    let usage = wgpu::BufferUsages::STORAGE;
    let descriptor = wgpu::BufferDescriptor { label: None, size: 16, usage, mapped_at_creation: false };
    let refusal = GPU.import(GPU.device().unwrap().create_buffer(&descriptor)).unwrap_err();
    assert!(refusal.to_string().contains("COPY_SRC and COPY_DST"));

    let mut runner = on(&GPU, &layer(4, 4)).async_runner().unwrap();
    assert!(runner.register(&own_gpu().buffer(16).unwrap()).unwrap_err().to_string().contains("not on this GPU"));
    let readback = GPU.readback_buffer(16).unwrap();
    assert!(submit(&mut runner, &readback, &readback).wait().unwrap_err().to_string().contains("cannot be an input"));
}

pub(crate) fn submit(runner: &mut AsyncRunner, input: &BufferHandle, output: &BufferHandle) -> Task {
    runner.register(input).and_then(|()| runner.register(output)).unwrap();
    runner.submit(&[input], &[output]).unwrap()
}

#[test]
fn frames_in_flight_keep_their_order_and_their_own_answers() {
    let (gpu, models) = (own_gpu(), [&layer(6, 100), &layer(100, 3)]);
    let [mut first, mut second] = models.map(|model| on(&gpu, model).async_runner().unwrap());
    let (input, between) = (gpu.buffer(24).unwrap(), gpu.buffer(400).unwrap());
    let mut frames = Vec::new();
    let traffic = traffic_of(&gpu, || {
        for seed in 0..4 {
            let output = gpu.readback_buffer(12).unwrap();
            input.write(cast_slice(&noise(6, seed))).unwrap();
            drop(submit(&mut first, &input, &between));
            frames.push((seed, submit(&mut second, &between, &output), output));
        }
    });
    assert_eq!(traffic, [8, 4 * 24, 0], "every frame is with the device before any is waited for");

    let read_all = || {
        for (seed, task, output) in frames {
            task.wait().unwrap();
            assert_close(&[contents(&output)], &through(&models, noise(6, seed)), "in flight");
        }
    };
    assert_eq!(traffic_of(&gpu, read_all), [0, 0, 4 * 12]);
}

#[test]
fn threads_share_a_device() {
    let model = layer(40, 40);
    std::thread::scope(|scope| {
        for thread in 0..3 {
            let model = &model;
            scope.spawn(move || {
                let mut interpreter = on(&GPU, model);
                for seed in 100 * thread..100 * thread + 20 {
                    assert_close(&crate::net::run(&mut interpreter, seed), &on_cpu(model, seed), "shared");
                }
                crate::net::assert_is_one_subset(&interpreter, "shared");
            });
        }
    });
}
