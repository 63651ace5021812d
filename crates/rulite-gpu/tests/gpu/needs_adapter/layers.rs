//! Convolutions, products and pools, in drawn geometries that end inside and outside tiles and vectors.

use rulite::Builtin;
use rulite::delegate::Options;
use rulite::delegate::options::*;

use crate::net::{Net, agree};

fn activation(net: &Net) -> Activation {
    net.one_of(&[Activation::None, Activation::None, Activation::Relu, Activation::ReluN1To1, Activation::Relu6])
}

fn padding(net: &Net) -> Padding {
    net.one_of(&[Padding::Same, Padding::Valid])
}

fn bias(net: &Net, channels: i32) -> i32 {
    if net.within(0..=3) == 0 { -1 } else { net.operand(&[channels]) }
}

fn image(net: &Net, channels: i32) -> i32 {
    net.input(&[net.within(1..=2), net.within(5..=11), net.within(5..=11), channels])
}

#[test]
fn convolutions() {
    agree(40, |net| {
        let (groups, depth, each) = (net.one_of(&[1, 1, 2, 3]), net.one_of(&[1, 3, 4, 20]), net.one_of(&[1, 6, 8, 68]));
        let filter = net.operand(&[groups * each, net.within(1..=3), net.within(1..=3), depth]);
        let options = Conv2DOptions {
            padding: padding(net),
            stride_h: net.one_of(&[1, 1, 2, 7]),
            stride_w: net.one_of(&[1, 1, 3, 7]),
            dilation_h_factor: net.within(1..=2),
            dilation_w_factor: net.within(1..=2),
            fused_activation_function: activation(net),
            ..Default::default()
        };
        vec![net.op_with(Builtin::Conv2d, &[image(net, groups * depth), filter, bias(net, groups * each)], options)]
    });
}

#[test]
fn depthwise_convolutions() {
    agree(24, |net| {
        let (channels, multiplier) = (net.one_of(&[1, 3, 4, 24]), net.one_of(&[1, 1, 2, 4]));
        let filter = net.operand(&[1, net.within(1..=3), net.within(1..=3), channels * multiplier]);
        let options = DepthwiseConv2DOptions {
            padding: padding(net),
            stride_h: net.within(1..=3),
            stride_w: net.within(1..=3),
            dilation_h_factor: net.within(1..=2),
            dilation_w_factor: net.within(1..=2),
            depth_multiplier: multiplier,
            fused_activation_function: activation(net),
            ..Default::default()
        };
        let inputs = [image(net, channels), filter, bias(net, channels * multiplier)];
        vec![net.op_with(Builtin::DepthwiseConv2d, &inputs, options)]
    });
}

#[test]
fn transposed_convolutions() {
    agree(24, |net| {
        let (batch, depth, channels, padding) =
            (net.within(1..=2), net.one_of(&[3, 8]), net.one_of(&[1, 4]), padding(net));
        let [(taps_y, stride_h, height), (taps_x, stride_w, width)] =
            [(); 2].map(|()| (net.within(1..=4), net.within(1..=3), net.within(4..=9)));
        let windows = |len, taps, stride| (len - if padding == Padding::Same { 1 } else { taps }) / stride + 1;
        let input = net.input(&[batch, windows(height, taps_y, stride_h), windows(width, taps_x, stride_w), depth]);
        let (filter, bias) = (net.operand(&[channels, taps_y, taps_x, depth]), net.weights(&[channels]));
        let options = TransposeConvOptions { padding, stride_h, stride_w, ..Default::default() };
        let shape = net.list(&[batch, height, width, channels]);
        let words = [if padding == Padding::Same { 1 } else { 2 }, stride_w, stride_h];
        let custom = Options::Custom(words.map(i32::to_le_bytes).concat().into());
        vec![
            net.op_with(Builtin::TransposeConv, &[shape, filter, input, bias], options),
            net.op_with("Convolution2DTransposeBias", &[input, filter, bias], custom),
        ]
    });
}

#[test]
fn fully_connected_layers() {
    agree(24, |net| {
        let (rows, depth, units) = (net.one_of(&[1, 4, 5, 65]), net.one_of(&[1, 7, 16, 132]), net.one_of(&[1, 16, 70]));
        let options = FullyConnectedOptions { keep_num_dims: net.flip(), ..Default::default() };
        let inputs = [net.input(&[1, rows, depth]), net.operand(&[units, depth]), bias(net, units)];
        vec![net.op_with(Builtin::FullyConnected, &inputs, options)]
    });
}

#[test]
fn batches_of_products() {
    agree(24, |net| {
        let (rows, depth, columns) = (net.one_of(&[1, 9, 68]), net.one_of(&[3, 20]), net.one_of(&[5, 12]));
        let (adj_x, adj_y) = (net.flip(), net.flip());
        let shape = |a, b, is_transposed| {
            let batch = net.one_of(&[&[][..], &[3], &[2, 1], &[2, 3]]);
            [batch, &if is_transposed { [b, a] } else { [a, b] }].concat()
        };
        let inputs = [net.input(&shape(rows, depth, adj_x)), net.operand(&shape(depth, columns, adj_y))];
        vec![net.op_with(Builtin::BatchMatmul, &inputs, BatchMatMulOptions { adj_x, adj_y, ..Default::default() })]
    });
}

#[test]
fn pools() {
    agree(16, |net| {
        let options = Pool2DOptions {
            padding: padding(net),
            stride_h: net.within(1..=3),
            stride_w: net.within(1..=3),
            filter_height: net.within(1..=5),
            filter_width: net.within(1..=5),
            ..Default::default()
        };
        let input = image(net, net.one_of(&[3, 8]));
        [Builtin::AveragePool2d, Builtin::MaxPool2d].map(|op| net.op_with(op, &[input], options.clone())).into()
    });
}

#[test]
fn resizes() {
    agree(16, |net| {
        let (align_corners, half_pixel_centers) = net.one_of(&[(false, false), (true, false), (false, true)]);
        let inputs = [image(net, net.one_of(&[3, 8])), net.list(&[net.within(1..=23), net.within(1..=23)])];
        let bilinear = ResizeBilinearOptions { align_corners, half_pixel_centers, ..Default::default() };
        let nearest = ResizeNearestNeighborOptions { align_corners, half_pixel_centers, ..Default::default() };
        vec![
            net.op_with(Builtin::ResizeBilinear, &inputs, bilinear),
            net.op_with(Builtin::ResizeNearestNeighbor, &inputs, nearest),
        ]
    });
}
