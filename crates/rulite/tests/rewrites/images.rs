//! Resizes, poolings and conversions that trade places with their neighbours, or absorb them.

use rulite::Arithmetic;
use rulite::Builtin::{self, *};
use rulite_schema::internal::Tensor;
use rulite_schema::options::{
    Activation, ConcatenationOptions, Conv2DOptions, Padding, Pool2DOptions, ResizeBilinearOptions,
};
use rulite_schema::{Options, TensorType};

use crate::layers::{CHANNELS, SHAPE, bytes, check, floats, operands, pad};
use crate::net::{Net, assert_becomes, compare};
use crate::spellings::Spelling;

const SIZE: [i32; 2] = [SHAPE[1], SHAPE[2]];

/// `op` of `inputs`, declared like the first of them but with this many channels and this size.
fn image(n: &Net, op: Builtin, inputs: &[i32], options: impl Into<Options>, size: [i32; 2], channels: i32) -> i32 {
    let mut result = n.declared(inputs[0]);
    result.shape[1..].copy_from_slice(&[size[0], size[1], channels]);
    n.0.borrow_mut().apply(op, inputs, options, result)
}

fn layout(n: &Net, x: i32) -> ([i32; 2], i32) {
    let shape = n.declared(x).shape;
    ([shape[1], shape[2]], shape[3])
}

pub(crate) fn resize(n: &Net, op: Builtin, x: i32, size: [i32; 2]) -> i32 {
    let bilinear = ResizeBilinearOptions { half_pixel_centers: true, ..Default::default() };
    let options = if op == ResizeBilinear { bilinear.into() } else { Options::None };
    image(n, op, &[x, n.list(&size)], options, size, layout(n, x).1)
}

pub(crate) fn pointwise(n: &Net, x: i32, outputs: i32, fused_activation_function: Activation) -> i32 {
    let (size, inputs) = layout(n, x);
    let options = Conv2DOptions { stride_w: 1, stride_h: 1, fused_activation_function, ..Default::default() };
    image(n, Conv2d, &operands(n, x, [outputs, 1, 1, inputs], outputs), options, size, outputs)
}

pub(crate) fn join(n: &Net, parts: &[i32]) -> i32 {
    let channels = parts.iter().map(|&part| layout(n, part).1).sum();
    let options = ConcatenationOptions { axis: -1, ..Default::default() };
    image(n, Concatenation, parts, options, layout(n, parts[0]).0, channels)
}

/// Takes the maximum of each three by three pixels, which leaves two rows and columns fewer.
pub(crate) fn max_pool(n: &Net, x: i32) -> i32 {
    let (padding, side) = (Padding::Valid, 3);
    let options = Pool2DOptions {
        padding,
        stride_w: 1,
        stride_h: 1,
        filter_width: side,
        filter_height: side,
        ..Default::default()
    };
    n.op_with(MaxPool2d, &[x], options)
}

pub(crate) const BORDER: [[i32; 2]; 4] = [[0, 0], [1, 1], [2, 0], [0, 0]];

fn doubled(n: &Net, op: Builtin, x: i32, outputs: i32, activation: Activation) -> i32 {
    pointwise(n, resize(n, op, x, SIZE.map(|side| 2 * side)), outputs, activation)
}

#[test]
fn a_pointwise_layer_goes_before_an_enlargement() {
    let nearest: [Spelling; 2] = [
        ("with its clamp", "CONV_2D RESIZE_NEAREST_NEIGHBOR", |n, x| {
            doubled(n, ResizeNearestNeighbor, x, 5, Activation::Relu6)
        }),
        ("more channels to resize", "RESIZE_NEAREST_NEIGHBOR CONV_2D", |n, x| {
            doubled(n, ResizeNearestNeighbor, x, CHANNELS + 1, Activation::None)
        }),
    ];
    let bilinear: [Spelling; 3] = [
        ("no clamp", "CONV_2D RESIZE_BILINEAR", |n, x| doubled(n, ResizeBilinear, x, 5, Activation::None)),
        ("a clamp stays last", "CONV_2D RESIZE_BILINEAR RELU", |n, x| {
            doubled(n, ResizeBilinear, x, 5, Activation::Relu)
        }),
        ("a reduction", "RESIZE_BILINEAR CONV_2D", |n, x| {
            pointwise(n, resize(n, ResizeBilinear, x, [3, 3]), 5, Activation::None)
        }),
    ];
    let rounded: Spelling = ("blends of bytes round", "RESIZE_BILINEAR CONV_2D", bilinear[0].2);
    check(&floats(&SHAPE), &[&nearest[..], &bilinear].concat());
    check(&bytes(&SHAPE), &[&nearest[..], &[rounded]].concat());
}

#[test]
fn a_pointwise_layer_is_split_between_an_enlargement_and_what_it_is_joined_to() {
    /// Two parts of the same size, whatever the input's. Only the first was enlarged.
    fn parts(n: &Net, x: i32) -> [i32; 2] {
        let small = pointwise(n, resize(n, ResizeNearestNeighbor, x, [1, 2]), 8, Activation::None);
        let other = pointwise(n, resize(n, ResizeNearestNeighbor, x, [4, 5]), 3, Activation::Relu);
        [resize(n, ResizeBilinear, small, [4, 5]), other]
    }
    const PARTS: &str = "RESIZE_NEAREST_NEIGHBOR CONV_2D RESIZE_NEAREST_NEIGHBOR CONV_2D";
    let cases: [Spelling; 4] = [
        ("the enlargement first", "CONV_2D RESIZE_BILINEAR CONV_2D ADD", |n, x| {
            pointwise(n, join(n, &parts(n, x)), 6, Activation::Relu)
        }),
        ("last of three", "CONCATENATION CONV_2D CONV_2D RESIZE_BILINEAR ADD", |n, x| {
            let [enlarged, other] = parts(n, x);
            pointwise(n, join(n, &[other, other, enlarged]), 6, Activation::None)
        }),
        ("in the middle", "CONV_2D CONV_2D RESIZE_BILINEAR CONV_2D ADD ADD", |n, x| {
            let [enlarged, other] = parts(n, x);
            pointwise(n, join(n, &[other, enlarged, other]), 6, Activation::None)
        }),
        ("channels that the caller may change", "RESIZE_BILINEAR RESIZE_BILINEAR CONCATENATION CONV_2D", |n, x| {
            let [enlarged, other] = parts(n, x);
            pointwise(n, join(n, &[enlarged, other, resize(n, ResizeBilinear, x, [4, 5])]), 6, Activation::None)
        }),
    ];
    for (why, expected, body) in cases {
        let model = Net::of(&SHAPE, body).model();
        assert_becomes(&model, &format!("{PARTS} {expected}"), why);
        assert!(compare(&model, &[1, 3, 11, CHANNELS as usize], Arithmetic::default()), "{why}");
    }
}

#[test]
fn padding_that_cannot_win_a_maximum_is_not_made() {
    let cases: [Spelling; 3] = [
        ("zeros after a ReLU", "RELU max_pool", |n, x| max_pool(n, pad(n, n.op(Relu, &[x]), BORDER))),
        ("zeros around negative values", "PAD MAX_POOL_2D", |n, x| max_pool(n, pad(n, x, BORDER))),
        ("windows that see only padding", "RELU PAD MAX_POOL_2D", |n, x| {
            max_pool(n, pad(n, n.op(Relu, &[x]), [[0, 0], [3, 0], [0, 0], [0, 0]]))
        }),
    ];
    check(&floats(&SHAPE), &cases);
    check(&bytes(&SHAPE), &cases);
    check(&bytes(&SHAPE).quantized(0.05, -128), &[("the least byte", "max_pool", cases[1].2)]);

    for (value, expected) in [(f32::NEG_INFINITY, "max_pool"), (-1.0, "PADV2 MAX_POOL_2D")] {
        let net = Net::of(&SHAPE, |n, x| {
            max_pool(n, n.op(Padv2, &[x, n.tensor(Tensor::constant(&[4, 2], BORDER.as_flattened())), n.number(value)]))
        });
        assert_becomes(&net.model(), expected, "a value of its own");
        assert!(compare(&net.model(), &[1, 2, 1, 3], Arithmetic::default()), "an image smaller than the window");
    }
}

#[test]
fn elements_are_moved_as_bytes() {
    fn in_floats(n: &Net, x: i32, body: impl FnOnce(i32) -> i32) -> i32 {
        let moved = body(n.op_into(Dequantize, &[x], floats(&SHAPE)));
        n.op_into(Quantize, &[moved], Tensor::new(TensorType::Uint8, &SHAPE).quantized(0.03, 100))
    }
    fn mirror(n: &Net, x: i32) -> i32 {
        n.op(MirrorPad, &[x, n.tensor(Tensor::constant(&[4, 2], BORDER.as_flattened()))])
    }
    let cases: [Spelling; 3] = [
        ("two moves", "table RESIZE_NEAREST_NEIGHBOR MIRROR_PAD", |n, x| {
            in_floats(n, x, |x| mirror(n, resize(n, ResizeNearestNeighbor, x, [9, 9])))
        }),
        ("a blend", "DEQUANTIZE RESIZE_BILINEAR QUANTIZE", |n, x| {
            in_floats(n, x, |x| resize(n, ResizeBilinear, x, [9, 9]))
        }),
        ("floats that are an output", "DEQUANTIZE MIRROR_PAD QUANTIZE", |n, x| {
            in_floats(n, x, |x| n.output(mirror(n, x)))
        }),
    ];
    check(&bytes(&SHAPE), &cases);
}
