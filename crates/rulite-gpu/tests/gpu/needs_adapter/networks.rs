//! Whole networks: one subset, one submission, and nothing copied but their inputs and outputs.

use rulite::Builtin::*;
use rulite::delegate::options::*;
use rulite::internal::schema::TensorType;
use rulite::{Interpreter, Model};
use rulite_gpu::{Gpu, Traffic};

use crate::net::{Net, assert_close, assert_is_one_subset, on, on_cpu, own_gpu, reasons, run, steps};

/// The submissions, the bytes to the device and the bytes back that `work` causes.
pub(crate) fn traffic_of(gpu: &Gpu, work: impl FnOnce()) -> [u64; 3] {
    let counts = |traffic: Traffic| [traffic.submissions, traffic.bytes_from_host, traffic.bytes_to_host];
    let before = counts(gpu.traffic());
    work();
    let after = counts(gpu.traffic());
    [0, 1, 2].map(|count| after[count] - before[count])
}

#[track_caller]
fn assert_stays_on_the_device(model: &Model, name: &str) {
    let gpu = own_gpu();
    let mut interpreter = on(&gpu, model);
    assert_is_one_subset(&interpreter, name);
    for seed in 0..2 {
        let mut found = Vec::new();
        let traffic = traffic_of(&gpu, || found = run(&mut interpreter, seed));
        let inputs = 0..interpreter.entry_point().inputs().len();
        let bytes_in: usize = inputs.map(|input| interpreter.input_tensor(input).unwrap().bytes().len()).sum();
        let bytes_out: usize = found.iter().map(|output| size_of_val(&output[..])).sum();
        assert_eq!(traffic, [1, bytes_in as u64, bytes_out as u64], "{name}");
        assert_close(&found, &on_cpu(model, seed), name);
    }
    assert_is_one_subset(&interpreter, name);
}

/// Layers whose weights come from one source.
struct Layers<'a>(&'a Net, fn(&Net, &[i32]) -> i32);

impl Layers<'_> {
    fn conv(&self, x: i32, [from, to]: [i32; 2], size: i32, stride: i32, activation: Activation) -> i32 {
        let Self(net, weights) = self;
        let options = Conv2DOptions {
            stride_h: stride,
            stride_w: stride,
            fused_activation_function: activation,
            ..Default::default()
        };
        net.op_with(Conv2d, &[x, weights(net, &[to, size, size, from]), weights(net, &[to])], options)
    }

    fn depthwise(&self, x: i32, channels: i32, stride: i32, activation: Activation) -> i32 {
        let Self(net, weights) = self;
        let options = DepthwiseConv2DOptions {
            stride_h: stride,
            stride_w: stride,
            depth_multiplier: 1,
            fused_activation_function: activation,
            ..Default::default()
        };
        net.op_with(DepthwiseConv2d, &[x, weights(net, &[1, 3, 3, channels]), weights(net, &[channels])], options)
    }

    fn halve(&self, x: i32) -> i32 {
        let options =
            Pool2DOptions { stride_h: 2, stride_w: 2, filter_height: 2, filter_width: 2, ..Default::default() };
        self.0.op_with(MaxPool2d, &[x], options)
    }

    fn dense(&self, x: i32, [from, to]: [i32; 2]) -> i32 {
        let Self(net, weights) = self;
        net.op(FullyConnected, &[x, weights(net, &[to, from]), weights(net, &[to])])
    }

    fn classify(&self, x: i32, channels: i32) -> i32 {
        let logits = self.dense(self.0.op(Mean, &[x, self.0.list(&[1, 2])]), [channels, 10]);
        self.0.op_with(Softmax, &[logits], SoftmaxOptions { beta: 1.0, ..Default::default() })
    }
}

/// MobileNetV2's blocks.
fn inverted_residuals(net: &Net) -> Vec<i32> {
    let layers = Layers(net, Net::weights);
    let mut x = layers.conv(net.input(&[1, 32, 32, 3]), [3, 8], 3, 2, Activation::Relu6);
    for (from, to) in [(8, 12), (12, 12), (12, 16), (16, 16)] {
        let wide = layers.conv(x, [from, 6 * from], 1, 1, Activation::Relu6);
        let wide = layers.depthwise(wide, 6 * from, if from == to { 1 } else { 2 }, Activation::Relu6);
        let narrow = layers.conv(wide, [6 * from, to], 1, 1, Activation::None);
        x = if from == to { net.op(Add, &[x, narrow]) } else { narrow };
    }
    vec![layers.classify(x, 16)]
}

#[test]
fn a_mobile_net_stays_on_the_device() {
    assert_stays_on_the_device(&Net::model(1, inverted_residuals), "inverted residuals");
}

#[test]
fn a_residual_net_stays_on_the_device() {
    let model = Net::model(2, |net| {
        let layers = Layers(net, Net::weights);
        let padded = net.op(Pad, &[net.input(&[1, 26, 26, 3]), net.integers(&[4, 2], &[0, 0, 3, 3, 3, 3, 0, 0])]);
        let mut x = layers.halve(layers.conv(padded, [3, 16], 7, 2, Activation::Relu));
        for (from, to) in [(16, 16), (16, 32), (32, 32)] {
            let branch = layers.conv(x, [from, to], 3, to / from, Activation::Relu);
            let branch = layers.conv(branch, [to, to], 3, 1, Activation::None);
            let shortcut = if from == to { x } else { layers.conv(x, [from, to], 1, 2, Activation::None) };
            x = net.op(Relu, &[net.op(Add, &[branch, shortcut])]);
        }
        vec![layers.classify(x, 32)]
    });
    assert_stays_on_the_device(&model, "residual blocks");
}

#[test]
fn a_landmark_net_with_half_weights_stays_on_the_device() {
    let model = Net::model(3, |net| {
        let layers = Layers(net, Net::half_weights);
        let prelu = |x, channels| net.op(Prelu, &[x, net.half_weights(&[1, 1, channels])]);
        let mut x = prelu(layers.conv(net.input(&[1, 24, 24, 3]), [3, 8], 3, 2, Activation::None), 8);
        for from in [8, 16] {
            let branch = layers.depthwise(x, from, 2, Activation::None);
            let branch = layers.conv(branch, [from, 2 * from], 1, 1, Activation::None);
            let shortcut = net.op(Pad, &[layers.halve(x), net.integers(&[4, 2], &[0, 0, 0, 0, 0, 0, 0, from])]);
            x = prelu(net.op(Add, &[shortcut, branch]), 2 * from);
        }
        [30, 1].map(|outputs| layers.conv(x, [32, outputs], 3, 3, Activation::None)).into()
    });
    assert_stays_on_the_device(&model, "landmarks");
}

#[test]
fn a_transformer_encoder_stays_on_the_device() {
    let model = Net::model(4, |net| {
        let layers = Layers(net, Net::weights);
        let normalize = |x| {
            let keep = ReducerOptions { keep_dims: true, ..Default::default() };
            let mean = |x| net.op_with(Mean, &[x, net.list(&[-1])], keep.clone());
            let center = mean(x);
            let variance = net.op(Add, &[mean(net.op(SquaredDifference, &[x, center])), net.floats(&[], &[1e-5])]);
            let scaled = net.op(Mul, &[net.op(Sub, &[x, center]), net.op(Rsqrt, &[variance])]);
            net.op(Add, &[net.op(Mul, &[scaled, net.weights(&[32])]), net.weights(&[32])])
        };
        let (x, swap) = (net.input(&[10, 32]), net.list(&[1, 0, 2]));
        let heads =
            |()| net.op(Transpose, &[net.op(Reshape, &[layers.dense(x, [32, 32]), net.list(&[10, 4, 8])]), swap]);
        let [queries, keys, values] = [(); 3].map(heads);
        let scores =
            net.op_with(BatchMatmul, &[queries, keys], BatchMatMulOptions { adj_y: true, ..Default::default() });
        let attention = net.op_with(Softmax, &[scores], SoftmaxOptions { beta: 0.35, ..Default::default() });
        let mixed = net.op(Transpose, &[net.op(BatchMatmul, &[attention, values]), swap]);
        let x = normalize(net.op(Add, &[x, layers.dense(mixed, [32, 32])]));
        vec![normalize(net.op(Add, &[x, layers.dense(net.op(Gelu, &[layers.dense(x, [32, 64])]), [64, 32])]))]
    });
    assert_stays_on_the_device(&model, "encoder");
}

#[test]
#[ignore = "needs model files: list them in RULITE_GPU_MODELS, as in PATH"]
fn the_listed_models_stay_on_the_device() {
    for path in std::env::split_paths(&std::env::var_os("RULITE_GPU_MODELS").unwrap()) {
        assert_stays_on_the_device(&Model::from_file(&path).unwrap(), &path.display().to_string());
    }
}

#[test]
fn a_resize_uploads_no_weights_again() {
    let model = Net::model(5, |net| vec![Layers(net, Net::weights).dense(net.input(&[1, 256]), [256, 256])]);
    let gpu = own_gpu();
    let mut interpreters = [on(&gpu, &model), Interpreter::new(&model).unwrap()];
    assert!(gpu.traffic().bytes_from_host > 4 * 256 * 256);

    let resize = |interpreter: &mut Interpreter| interpreter.resize_input(0, [9, 256]).unwrap();
    let [_, uploaded, _] = traffic_of(&gpu, || interpreters.iter_mut().for_each(resize));
    assert!((1..4 * 256).contains(&uploaded), "{uploaded} bytes are more than the shader's parameters");
    let [found, expected] = interpreters.each_mut().map(|interpreter| run(interpreter, 0));
    assert_close(&found, &expected, "resized");
    assert_is_one_subset(&interpreters[0], "resized");
}

#[test]
fn padding_and_many_views_of_a_weight_upload_little_more_than_the_weight() {
    let model = Net::model(0, |net| {
        let weights = net.weights(&[16, 16, 16]);
        let orders = [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let views = orders.map(|order| net.op(Transpose, &[weights, net.list(&order)]));
        let slices = [0, 1, 2].map(|first| net.op(Slice, &[weights, net.list(&[first, 0, 0]), net.list(&[-1; 3])]));
        [&views[..], &slices, &[net.op(Pad, &[net.input(&[50_000]), net.integers(&[1, 2], &[1, 2])])]].concat()
    });
    let gpu = own_gpu();
    let mut interpreter = on(&gpu, &model);
    assert!(gpu.traffic().bytes_from_host < 3 * 4 * 4096, "{:?}", gpu.traffic());
    assert_close(&run(&mut interpreter, 0), &on_cpu(&model, 0), "views");
    assert_is_one_subset(&interpreter, "views");
}

#[test]
fn only_what_the_cpu_reads_comes_back_between_subsets() {
    let model = Net::model(6, |net| {
        let wide = net.op(Tanh, &[net.input(&[50, 4])]);
        let sines = net.op(Sin, &[net.op(Sum, &[wide, net.list(&[0])])]);
        vec![net.op(Mul, &[wide, sines])]
    });
    let gpu = own_gpu();
    let mut interpreter = on(&gpu, &model);
    assert_eq!(steps(&interpreter), ["delegate gpu", "SIN", "delegate gpu"]);
    assert_eq!(reasons(&interpreter), ["it has no shader for SIN"]);
    let traffic = traffic_of(&gpu, || assert_close(&run(&mut interpreter, 0), &on_cpu(&model, 0), "split"));
    assert_eq!(traffic, [2, 4 * (200 + 4), 4 * (4 + 200)]);
}

#[test]
fn a_shape_that_is_an_input_is_followed_and_not_uploaded() {
    let model = Net::model(7, |net| {
        let reshaped = net.op(Reshape, &[net.input(&[12]), net.input_of(TensorType::Int32, &[2])]);
        vec![net.op(Sum, &[reshaped, net.list(&[1])])]
    });
    let mut interpreter = on(&own_gpu(), &model);
    for (shape, expected) in [([2, 6], vec![6.0; 2]), ([4, 3], vec![3.0; 4])] {
        interpreter.input_mut(0).unwrap().fill(1f32);
        interpreter.input_mut::<i32>(1).unwrap().copy_from_slice(&shape);
        interpreter.invoke().unwrap();
        assert_eq!(interpreter.output::<f32>(0).unwrap(), expected);
    }
}
