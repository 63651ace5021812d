//! Whatever the GPU cannot do, the CPU does, and the reason is kept.

use rulite::Builtin::*;
use rulite::Interpreter;
use rulite::delegate::options::*;
use rulite::internal::schema::TensorType;
use rulite_gpu::{Error, Gpu, wgpu};

use super::buffers::submit;
use crate::net::{
    GPU, Net, assert_close, assert_falls_back, assert_is_one_subset, layer, on, on_cpu, own_gpu, reasons, run,
};

fn gpu_with(required_limits: wgpu::Limits) -> Gpu {
    let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default())).unwrap();
    let wishes = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&wishes)).unwrap();
    Gpu::from_device(device, queue)
}

#[test]
fn a_device_too_small_for_our_shaders_is_not_used() {
    let gpu = gpu_with(wgpu::Limits { max_compute_invocations_per_workgroup: 128, ..Default::default() });
    let model = layer(4, 4);
    assert_falls_back(&mut on(&gpu, &model), &model, "allows 128 threads in a workgroup");
}

#[test]
fn a_tensor_past_the_buffer_limit_stays_on_the_cpu() {
    let gpu = gpu_with(wgpu::Limits { max_storage_buffer_binding_size: 4096, ..Default::default() });
    let model = layer(64, 64);
    assert_falls_back(&mut on(&gpu, &model), &model, "16384 bytes are more than the 4096");

    let mut interpreter = on(&gpu, &Net::model(0, |net| vec![net.op(Neg, &[net.input(&[1024])])]));
    for (len, failures) in [(1024, 0), (1025, 1), (0, 1), (3, 0)] {
        interpreter.resize_input(0, [len]).unwrap();
        interpreter.input_mut(0).unwrap().fill(2f32);
        interpreter.invoke().unwrap();
        assert_eq!((interpreter.output(0).unwrap(), reasons(&interpreter).len()), (&vec![-2f32; len][..], failures));
    }
}

#[test]
fn fusion_keeps_within_the_bindings_of_a_small_device() {
    let model = Net::model(0, |net| {
        let layer = net.op(FullyConnected, &[net.input(&[5, 8]), net.weights(&[8, 8]), net.weights(&[8])]);
        vec![(0..6).fold(layer, |sum, _| net.op(Add, &[sum, net.input(&[5, 8])]))]
    });
    let mut interpreter = on(&gpu_with(wgpu::Limits::downlevel_defaults()), &model);
    assert_close(&run(&mut interpreter, 0), &on_cpu(&model, 0), "four bindings");
    assert_is_one_subset(&interpreter, "four bindings");
}

#[test]
fn the_longest_sums_are_right_and_longer_ones_stay_on_the_cpu() {
    let model =
        |depth| Net::model(0, |net| vec![net.op(FullyConnected, &[net.input(&[5, depth]), net.weights(&[2, depth])])]);
    let (longest, longer) = (model(87_000), model(88_000));
    let mut interpreter = on(&GPU, &longest);
    assert_close(&run(&mut interpreter, 0), &on_cpu(&longest, 0), "longest");
    assert_is_one_subset(&interpreter, "longest");
    assert_falls_back(&mut on(&GPU, &longer), &longer, "too long for one thread");
}

#[test]
fn a_resize_that_needs_a_huge_table_stays_on_the_cpu() {
    let model = Net::model(0, |net| {
        [ResizeBilinear, ResizeNearestNeighbor]
            .map(|op| net.op(op, &[net.input(&[1, 1, 900, 1]), net.list(&[1, 65_537])]))
            .into()
    });
    assert_falls_back(&mut on(&GPU, &model), &model, "at most 65536 places");
}

#[test]
fn a_lost_device_costs_no_run() {
    let (gpu, model) = (own_gpu(), layer(4, 4));
    let mut interpreter = on(&gpu, &model);
    let (mut runner, buffer) = (interpreter.async_runner().unwrap(), gpu.buffer(16).unwrap());
    run(&mut interpreter, 0);
    assert_is_one_subset(&interpreter, "before");

    gpu.device().unwrap().destroy();
    let lost = Error::Lost.to_string();
    assert_falls_back(&mut interpreter, &model, &lost);
    assert_falls_back(&mut on(&gpu, &model), &model, &lost);
    assert_eq!(submit(&mut runner, &buffer, &buffer).wait().unwrap_err().downcast_ref(), Some(&Error::Lost));
    assert_eq!(buffer.read(&mut [0; 16]).unwrap_err().to_string(), lost);
    assert_eq!(gpu.buffer(16), Err(Error::Lost));
}

#[test]
fn other_types_and_computed_arguments_stay_on_the_cpu() {
    let cast = Net::model(0, |net| vec![net.op(Cast, &[net.input_of(TensorType::Int32, &[3])])]);
    assert_falls_back(&mut on(&GPU, &cast), &cast, "it has no shader for CAST");
    let moving = Net::model(0, |net| {
        vec![net.op(Slice, &[net.input(&[5]), net.input_of(TensorType::Int32, &[1]), net.list(&[2])])]
    });
    assert_falls_back(&mut on(&GPU, &moving), &moving, "input 1 of SLICE must be constant");
}

/// An unknown operator keeps the CPU from checking shapes, so the delegate is shown the file's own.
#[test]
fn nodes_of_nonsense_are_looked_at_without_a_panic() {
    for seed in 0..4000 {
        let model = Net::model(seed, |net| {
            let size = || net.one_of(&[1, 1, 2, 2, 3, 4, 0, 64]);
            let option = || net.one_of(&[1, 1, 2, 3, 0, -1, i32::MAX, i32::MIN]);
            let shape = || Vec::from_iter((0..net.one_of(&[4, 4, 4, 0, 1, 2, 3])).map(|_| size()));
            let (stride_h, stride_w, axis) = (option(), option(), option());
            let (op, options): (_, Options) = match net.one_of(rulite::Builtin::ALL) {
                op @ (AveragePool2d | MaxPool2d) => {
                    let (filter_height, filter_width) = (option(), option());
                    (op, Pool2DOptions { stride_h, stride_w, filter_height, filter_width, ..Default::default() }.into())
                }
                Call | CallOnce | While | If | Custom => {
                    (Conv2d, Conv2DOptions { stride_h, stride_w, dilation_w_factor: axis, ..Default::default() }.into())
                }
                op if op.name().starts_with("STABLEHLO") => net.one_of(&[
                    (DepthwiseConv2d, DepthwiseConv2DOptions { stride_h, stride_w, ..Default::default() }.into()),
                    (TransposeConv, TransposeConvOptions { stride_h, stride_w, ..Default::default() }.into()),
                    (Concatenation, ConcatenationOptions { axis, ..Default::default() }.into()),
                    (StridedSlice, StridedSliceOptions { ellipsis_mask: axis, ..Default::default() }.into()),
                    (BatchMatmul, Options::None),
                ]),
                op => (op, Options::None),
            };
            let list = || net.list(&Vec::from_iter((0..net.one_of(&[1, 4, 8])).map(|_| option())));
            let input = |position| if position == 0 || net.flip() { net.input(&shape()) } else { list() };
            let inputs = Vec::from_iter((0..net.within(1..=4)).map(input));
            vec![net.op("Unknown", &[net.op_shaped(op, &inputs, options, &shape())])]
        });
        assert!(Interpreter::builder(&model).delegate(GPU.clone()).build().is_err());
    }
}
