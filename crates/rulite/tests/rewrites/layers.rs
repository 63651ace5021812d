//! Convolutions with their padding, residuals and activations, and chains of them.

use rulite::Builtin::*;
use rulite::{Arithmetic, Interpreter, InterpreterOptions, Model};
use rulite_schema::TensorType;
use rulite_schema::internal::Tensor;
use rulite_schema::options::{Activation, AddOptions, Conv2DOptions, DepthwiseConv2DOptions, Padding};

use crate::net::{Net, assert_runs_as, compare, compare_on, noise, schedule};
use crate::spellings::Spelling;

/// Not a whole number of vectors on any instruction set.
pub(crate) const CHANNELS: i32 = 19;
pub(crate) const SHAPE: [i32; 4] = [2, 7, 6, CHANNELS];

pub(crate) fn floats(shape: &[i32]) -> Tensor {
    Tensor::new(TensorType::Float32, shape)
}

pub(crate) fn bytes(shape: &[i32]) -> Tensor {
    Tensor::new(TensorType::Int8, shape).quantized(0.05, -7)
}

/// An input, a filter and a bias that suit each other. The weights are small, so that few results saturate.
pub(crate) fn operands(n: &Net, x: i32, shape: [i32; 4], channels: i32) -> [i32; 3] {
    let count = shape.iter().product::<i32>();
    let (weights, gain) = (noise(count as usize, x as usize), 0.3 / ((count / channels) as f32).sqrt());
    if n.declared(x).kind == TensorType::Float32 {
        let filter = Tensor::constant(&shape, &Vec::from_iter(weights.iter().map(|weight| weight * gain)));
        return [x, n.tensor(filter), n.weights(&[channels])];
    }
    let filter = Tensor::constant(&shape, &Vec::from_iter(weights.iter().map(|weight| (weight * 31.0) as i8)));
    let bias = Tensor::constant(&[channels], &Vec::from_iter((0..channels).map(|channel| channel * 97 % 601 - 300)));
    [x, n.tensor(filter.quantized(gain / 31.0, 0)), n.tensor(bias.quantized(0.05 * gain / 31.0, 0))]
}

fn conv(n: &Net, x: i32, filter: [i32; 4], padding: Padding) -> i32 {
    let options = Conv2DOptions { stride_w: 1, stride_h: 1, padding, ..Default::default() };
    n.op_with(Conv2d, &operands(n, x, filter, filter[0]), options)
}

/// A convolution that keeps the shape.
fn square(n: &Net, x: i32, window: i32) -> i32 {
    conv(n, x, [CHANNELS, window, window, CHANNELS], Padding::Same)
}

fn depthwise(n: &Net, x: i32, channels: i32, stride: i32, padding: Padding) -> i32 {
    let options = DepthwiseConv2DOptions { stride_w: stride, stride_h: stride, padding, ..Default::default() };
    n.op_with(DepthwiseConv2d, &operands(n, x, [1, 3, 3, channels], channels), options)
}

pub(crate) fn pad(n: &Net, x: i32, sides: [[i32; 2]; 4]) -> i32 {
    n.op(Pad, &[x, n.tensor(Tensor::constant(&[4, 2], sides.as_flattened()))])
}

fn prelu(n: &Net, x: i32, slopes: &[i32]) -> i32 {
    n.op(Prelu, &[x, n.weights(slopes)])
}

/// An intermediate tensor, which unlike the graph's input may be overwritten.
fn mirrored(n: &Net, x: i32) -> i32 {
    n.op(ReverseV2, &[x, n.list(&[2])])
}

pub(crate) fn check(input: &Tensor, cases: &[Spelling]) {
    for &(why, expected, body) in cases {
        let model = Net::with_input(input.clone(), body).model();
        assert_runs_as(&model, expected, why);
        assert!(compare(&model, &[1, 3, 11, CHANNELS as usize], Arithmetic::Exact), "{why}");
    }
}

/// Work in place and in bands changes no answer, and shows only in the size of the arena.
fn saves_memory(model: &Model) -> bool {
    let [fused, apart] = [false, true].map(|disabled| {
        let options = InterpreterOptions::default().with_fusion_disabled(disabled);
        Interpreter::builder(model).options(options).build().unwrap().arena_bytes()
    });
    fused < apart
}

#[test]
fn padding_joins_the_convolution_after_it() {
    const FILTER: [i32; 4] = [5, 3, 3, CHANNELS];
    const UNEVEN: [[i32; 2]; 4] = [[0, 0], [0, 1], [2, 1], [0, 0]];
    let cases: [Spelling; 5] = [
        ("uneven sides", "conv", |n, x| conv(n, pad(n, x, UNEVEN), FILTER, Padding::Valid)),
        ("windows that see only padding", "conv", |n, x| {
            conv(n, pad(n, x, [[0, 0], [4, 3], [3, 5], [0, 0]]), FILTER, Padding::Valid)
        }),
        ("a strided depthwise one", "depthwise", |n, x| depthwise(n, pad(n, x, UNEVEN), CHANNELS, 2, Padding::Valid)),
        ("a layer that pads too", "PAD CONV_2D", |n, x| conv(n, pad(n, x, UNEVEN), FILTER, Padding::Same)),
        ("more images", "PAD CONV_2D", |n, x| {
            conv(n, pad(n, x, [[1, 0], [1, 1], [1, 1], [0, 0]]), FILTER, Padding::Valid)
        }),
    ];
    check(&floats(&SHAPE), &cases);
    check(&bytes(&SHAPE), &cases);
}

#[test]
fn a_constant_vector_becomes_a_missing_bias() {
    fn unbiased(n: &Net, x: i32) -> i32 {
        let options = Conv2DOptions { stride_w: 1, stride_h: 1, ..Default::default() };
        n.op_with(Conv2d, &[x, n.weights(&[5, 1, 1, CHANNELS])], options)
    }
    let cases: [Spelling; 3] = [
        ("one for each channel", "conv", |n, x| n.op(Add, &[n.weights(&[5]), unbiased(n, x)])),
        ("one for all", "conv", |n, x| n.op(Add, &[unbiased(n, x), n.weights(&[1])])),
        ("a second bias", "conv", |n, x| n.op(Add, &[square(n, x, 1), n.weights(&[CHANNELS])])),
    ];
    check(&floats(&SHAPE), &cases);
}

#[test]
fn prelu_joins_the_layer_before_it() {
    let cases: [Spelling; 4] = [
        ("a slope for each channel", "conv", |n, x| prelu(n, square(n, x, 3), &[1, 1, CHANNELS])),
        ("depthwise", "depthwise", |n, x| prelu(n, depthwise(n, x, CHANNELS, 1, Padding::Same), &[CHANNELS])),
        ("after a residual", "conv", |n, x| prelu(n, n.op(Add, &[square(n, x, 1), x]), &[CHANNELS])),
        ("one slope for all", "conv", |n, x| prelu(n, square(n, x, 1), &[1])),
    ];
    check(&floats(&SHAPE), &cases);
}

#[test]
fn a_residual_joins_the_layer_before_it() {
    let cases: [Spelling; 5] = [
        ("one that nothing else reads", "REVERSE_V2 conv", |n, x| n.op(Add, &[mirrored(n, x), square(n, x, 3)])),
        ("one that is an output too", "REVERSE_V2 conv", |n, x| {
            n.op(Add, &[n.output(mirrored(n, x)), square(n, x, 1)])
        }),
        ("the layer's own input", "REVERSE_V2 conv", |n, x| {
            let x = mirrored(n, x);
            n.op(Add, &[square(n, x, 3), x])
        }),
        ("a depthwise layer's own input", "REVERSE_V2 depthwise", |n, x| {
            let x = mirrored(n, x);
            n.op(Add, &[x, depthwise(n, x, CHANNELS, 1, Padding::Same)])
        }),
        ("a sum that clamps", "conv", |n, x| {
            let relu6 = AddOptions { fused_activation_function: Activation::Relu6, ..Default::default() };
            n.op_with(Add, &[square(n, x, 1), x], relu6)
        }),
    ];
    check(&floats(&SHAPE), &cases);
    check(&bytes(&SHAPE), &cases);
    let twice = |n: &Net, x| n.op(Add, &[square(n, x, 1); 2]);
    check(&floats(&SHAPE), &[("the layer's result twice", "conv", twice)]);
    check(&bytes(&SHAPE), &[("the layer's result twice", "CONV_2D ADD", twice)]);
}

#[test]
fn an_int8_sum_keeps_the_scale_of_each_operand() {
    fn sum(n: &Net, x: i32, order: [usize; 2]) -> i32 {
        let terms = [n.op_into(Quantize, &[x], bytes(&SHAPE).quantized(0.11, 20)), square(n, x, 3)];
        n.op_into(Add, &order.map(|index| terms[index]), bytes(&SHAPE).quantized(0.08, 3))
    }
    let cases: [Spelling; 2] = [
        ("the residual first", "QUANTIZE conv", |n, x| sum(n, x, [0, 1])),
        ("the residual second", "QUANTIZE conv", |n, x| sum(n, x, [1, 0])),
    ];
    check(&bytes(&SHAPE), &cases);
}

#[test]
fn a_narrower_residual_needs_no_padded_copy() {
    fn widen(n: &Net, x: i32, [before, after]: [i32; 2]) -> i32 {
        let wider = conv(n, x, [before + CHANNELS + after, 1, 1, CHANNELS], Padding::Same);
        n.op(Add, &[wider, pad(n, x, [[0, 0], [0, 0], [0, 0], [before, after]])])
    }
    let cases: [Spelling; 3] = [
        ("part of a vector", "conv", |n, x| widen(n, x, [0, 2])),
        ("whole panels of zeros", "conv", |n, x| widen(n, x, [0, 130])),
        ("zeros in front", "PAD conv", |n, x| widen(n, x, [3, 0])),
    ];
    check(&floats(&SHAPE), &cases);
}

#[test]
fn a_float_residual_is_added_in_place() {
    let model = Net::of(&[1, 20, 20, CHANNELS], |n, x| n.op(Add, &[mirrored(n, x), square(n, x, 1)])).model();
    assert_runs_as(&model, "REVERSE_V2 conv", "");
    assert!(saves_memory(&model));
}

#[test]
fn a_chain_runs_a_large_image_in_bands() {
    const NARROW: i32 = 3;
    const WIDE: i32 = 72;
    fn block(n: &Net, x: i32, middle: impl FnOnce(i32) -> i32) -> i32 {
        let wide = n.op(Relu6, &[conv(n, x, [WIDE, 1, 1, NARROW], Padding::Same)]);
        conv(n, middle(wide), [NARROW, 1, 1, WIDE], Padding::Same)
    }
    let cases: [Spelling; 2] = [
        ("a residual that later bands read as input", "REVERSE_V2 chain", |n, x| {
            let x = mirrored(n, x);
            n.op(Add, &[x, block(n, x, |wide| depthwise(n, wide, WIDE, 1, Padding::Same))])
        }),
        ("padding, a stride and an activation in the middle", "chain", |n, x| {
            block(n, x, |wide| {
                let padded = pad(n, wide, [[0, 0], [0, 1], [1, 1], [0, 0]]);
                n.op(HardSwish, &[depthwise(n, padded, WIDE, 2, Padding::Valid)])
            })
        }),
    ];
    for (why, expected, body) in cases {
        for input in [floats(&[1, 137, 59, NARROW]), bytes(&[1, 475, 73, NARROW])] {
            let model = Net::with_input(input, body).model();
            assert_runs_as(&model, expected, why);
            assert!(saves_memory(&model), "{why}");
            assert!(compare(&model, &[2, 21, 23, NARROW as usize], Arithmetic::Exact), "{why}, with two images");
        }
    }
}

#[test]
fn a_chain_may_have_many_layers() {
    let model = Net::of(&[1, 3001, 9, CHANNELS], |n, x| {
        (0..3).fold(x, |x, _| n.op(Tanh, &[square(n, depthwise(n, x, CHANNELS, 1, Padding::Same), 1)]))
    });
    assert_eq!(schedule(&model.model()), "chain");
    assert!(compare_on(
        &model.model(),
        &[1, 3001, 9, CHANNELS as usize],
        &noise(3001 * 9 * CHANNELS as usize, 0),
        Arithmetic::Exact
    ));
}
