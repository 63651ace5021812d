use rulite_graph::options::{Activation, Conv2DOptions, DepthwiseConv2DOptions, Padding, TransposeConvOptions};
use rulite_graph::{Builtin, Options};

use super::*;

/// A window along one axis.
#[derive(Clone, Copy, Debug)]
struct Axis {
    len: usize,
    taps: usize,
    stride: usize,
    dilation: usize,
}

fn axes(greatest_dilation: usize) -> impl Strategy<Value = Axis> {
    (0..5usize, 1..4usize, 1..4usize, 1..=greatest_dilation).prop_map(|(spare, taps, stride, dilation)| Axis {
        len: (taps - 1) * dilation + 1 + spare,
        taps,
        stride,
        dilation,
    })
}

fn paddings() -> impl Strategy<Value = Padding> {
    prop::sample::select(vec![Padding::Same, Padding::Valid])
}

impl Axis {
    fn places(self, padding: Padding) -> usize {
        let lost = if padding == Padding::Same { 0 } else { (self.taps - 1) * self.dilation };
        (self.len - lost).div_ceil(self.stride)
    }

    /// The element under a tap, unless that is padding.
    fn element(self, padding: Padding, place: usize, tap: usize) -> Option<usize> {
        let reach = (self.places(padding) - 1) * self.stride + (self.taps - 1) * self.dilation + 1;
        let element = (place * self.stride + tap * self.dilation).checked_sub(reach.saturating_sub(self.len) / 2)?;
        (element < self.len).then_some(element)
    }
}

/// Each pixel of the strided image with each tap that falls on the dense one, and the pixel there.
fn taps([rows, columns]: [Axis; 2], padding: Padding) -> impl Iterator<Item = [[usize; 2]; 3]> {
    indices([rows.places(padding), columns.places(padding), rows.taps, columns.taps]).filter_map(
        move |[y, x, down, across]| {
            Some([[y, x], [down, across], [rows.element(padding, y, down)?, columns.element(padding, x, across)?]])
        },
    )
}

/// A grouped convolution with ReLU. A depthwise one has a group for each input channel, and a reordered filter.
fn check_convolution(
    setting: &Setting,
    axes @ [rows, columns]: [Axis; 2],
    padding: Padding,
    channels: [usize; 3],
    op: Builtin,
) {
    let ([groups, inputs, outputs], is_depthwise) = (channels, op == Builtin::DepthwiseConv2d);
    let reorder =
        |[output, y, x, input]: [usize; 4]| if is_depthwise { [input, y, x, output] } else { [output, y, x, input] };
    let (input_shape, filter_shape) =
        ([2, rows.len, columns.len, groups * inputs], reorder([groups * outputs, rows.taps, columns.taps, inputs]));
    let shape = [2, rows.places(padding), columns.places(padding), groups * outputs];
    let (input, bias) = (setting.input(&input_shape), setting.bias(shape[3]));
    let filter = setting.filter(&filter_shape, if is_depthwise { 3 } else { 0 });

    let mut sums = Vec::from_iter(indices(shape).map(|[.., channel]| bias.reals[channel]));
    for [[y, x], [down, across], [row, column]] in taps(axes, padding) {
        for [image, channel, depth] in indices([2, shape[3], inputs]) {
            sums[offset(shape, [image, y, x, channel])] += input.reals
                [offset(input_shape, [image, row, column, channel / outputs * inputs + depth])]
                * filter.reals[offset(filter_shape, reorder([channel, down, across, depth]))];
        }
    }
    sums.iter_mut().for_each(|sum| *sum = sum.max(0.0));

    let ([stride_h, stride_w], [dilation_h_factor, dilation_w_factor]) =
        (axes.map(|axis| axis.stride as i32), axes.map(|axis| axis.dilation as i32));
    let fused_activation_function = Activation::Relu;
    let options: Options = if is_depthwise {
        DepthwiseConv2DOptions {
            padding,
            stride_w,
            stride_h,
            depth_multiplier: outputs as i32,
            fused_activation_function,
            dilation_w_factor,
            dilation_h_factor,
            ..Default::default()
        }
        .into()
    } else {
        Conv2DOptions {
            padding,
            stride_w,
            stride_h,
            fused_activation_function,
            dilation_w_factor,
            dilation_h_factor,
            ..Default::default()
        }
        .into()
    };
    let node = setting.with_filter(Standalone::new(op, options).unwrap().input(input.tensor), &filter);
    setting.check(setting.with_bias(node, &bias), &shape, &sums, rows.taps * columns.taps * inputs);
}

/// The transpose of the convolution over `axes`: each product goes back to where that would have read it.
fn check_transposed(
    setting: &Setting,
    axes @ [rows, columns]: [Axis; 2],
    padding: Padding,
    [inputs, outputs]: [usize; 2],
) {
    let (input_shape, filter_shape) =
        ([2, rows.places(padding), columns.places(padding), inputs], [outputs, rows.taps, columns.taps, inputs]);
    let (input, filter, bias) = (setting.input(&input_shape), setting.filter(&filter_shape, 0), setting.bias(outputs));
    let shape = [2, rows.len, columns.len, outputs];
    let mut sums = Vec::from_iter(indices(shape).map(|[.., channel]| bias.reals[channel]));
    for [[y, x], [down, across], [row, column]] in taps(axes, padding) {
        for [image, channel, depth] in indices([2, outputs, inputs]) {
            sums[offset(shape, [image, row, column, channel])] += input.reals
                [offset(input_shape, [image, y, x, depth])]
                * filter.reals[offset(filter_shape, [channel, down, across, depth])];
        }
    }
    let options = TransposeConvOptions {
        padding,
        stride_h: rows.stride as i32,
        stride_w: columns.stride as i32,
        ..Default::default()
    };
    let node = Standalone::new(Builtin::TransposeConv, options).unwrap();
    let node =
        setting.with_filter(node.constant(Tensor::from_slice([4], &shape.map(|len| len as i32)).unwrap()), &filter);
    setting.check(setting.with_bias(node.input(input.tensor), &bias), &shape, &sums, rows.taps * columns.taps * inputs);
}

#[test]
fn mediapipe_infers_the_size_of_a_transposed_convolution() {
    for (why, padding, expected) in [
        ("valid keeps every product", 2, &[1.5f32, 10.5, 102.5, 20.5, 200.5][..]),
        ("same crops the overhang", 1, &[1.5, 10.5, 102.5, 20.5]),
    ] {
        let options = Options::Custom([padding, 2, 1].map(i32::to_le_bytes).as_flattened().into());
        let row = |values: &[f32]| Tensor::from_slice([1, 1, values.len(), 1], values).unwrap();
        let node = Standalone::new("Convolution2DTransposeBias", options).unwrap().input(row(&[1.0, 2.0]));
        let node = node.constant(row(&[1.0, 10.0, 100.0])).constant(Tensor::from_slice([1], &[0.5f32]).unwrap());
        assert_eq!(node.output(F32).run().unwrap(), [row(expected)], "{why}");
    }
}

#[test]
fn a_stored_output_shape_follows_a_resized_input() {
    let image = |batch, values: &[f32]| Tensor::from_slice([batch, 1, values.len() / batch, 1], values).unwrap();
    let (filter, bias) = (image(1, &[1.0, 10.0, 100.0]), Tensor::from_slice([1], &[0.0f32]).unwrap());
    let (shape, three) = (|width| Tensor::from_slice([4], &[1, 1, width, 1]).unwrap(), image(1, &[1.0, 2.0, 3.0]));
    for (why, padding, width, input, expected) in [
        ("a larger batch", Padding::Same, 2, image(2, &[1.0, 2.0]), image(2, &[1.0, 10.0, 2.0, 20.0])),
        ("a wider input", Padding::Same, 4, three.clone(), image(1, &[1.0, 10.0, 102.0, 20.0, 203.0, 30.0])),
        ("an odd width crops both ends", Padding::Same, 3, three.clone(), image(1, &[10.0, 102.0, 20.0, 203.0, 30.0])),
        ("a narrower input keeps the margin", Padding::Valid, 8, image(1, &[2.0]), image(1, &[2.0, 20.0, 200.0, 0.0])),
    ] {
        let options = TransposeConvOptions { padding, stride_h: 1, stride_w: 2, ..Default::default() };
        let finish = |node: Standalone| node.constant(filter.clone()).input(input.clone()).output(F32).run();
        let builtin = || Standalone::new(Builtin::TransposeConv, options.clone()).unwrap();
        assert_eq!(finish(builtin().constant(shape(width))).unwrap()[0], expected, "{why}");
        assert!(finish(builtin().input(shape(width))).is_err(), "{why}: a computed shape must fit");

        let options = [if padding == Padding::Same { 1 } else { 2 }, 2, 1].map(i32::to_le_bytes);
        let node = Standalone::new("Convolution2DTransposeBias", Options::Custom(options.as_flattened().into()));
        let node = node.unwrap().input(input).constant(filter.clone()).constant(bias.clone());
        assert_eq!(node.output(TensorInfo::new(F32, [1, 1, width as usize, 1])).run().unwrap(), [expected], "{why}");
    }
}

#[test]
fn a_transposed_convolution_of_singles_takes_weights_of_halves() {
    let halves = |shape: &[usize], values: [f32; 2]| Tensor::from_slice(shape, &values.map(f16::from_f32)).unwrap();
    let options = TransposeConvOptions { stride_h: 1, stride_w: 2, ..Default::default() };
    let node = Standalone::new(Builtin::TransposeConv, options).unwrap();
    let node =
        node.constant(Tensor::from_slice([4], &[1, 1, 2, 2]).unwrap()).constant(halves(&[2, 1, 1, 1], [2.0, 3.0]));
    let node = node.input(Tensor::from_slice([1; 4], &[10.0f32]).unwrap()).constant(halves(&[2], [0.5, 0.25]));
    assert_eq!(node.output(F32).run().unwrap()[0].data::<f32>().unwrap(), [20.5, 30.25, 0.5, 0.25]);
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    let zeros = |shape: &[usize]| Tensor::zeroed(TensorInfo::new(F32, shape)).unwrap();
    for (why, stride_w, filter, bias, accepted) in [
        ("these fit", 1, &[4, 1, 1, 6][..], 4, true),
        ("a stride of zero", 0, &[4, 1, 1, 6], 4, false),
        ("a filter of another rank", 1, &[4, 6], 4, false),
        ("input channels that make no whole groups", 1, &[4, 1, 1, 4], 4, false),
        ("output channels that the groups cannot share", 1, &[4, 1, 1, 2], 4, false),
        ("a filter without depth", 1, &[4, 1, 1, 0], 4, false),
        ("a short bias", 1, &[4, 1, 1, 6], 3, false),
    ] {
        let node =
            Standalone::new(Builtin::Conv2d, Conv2DOptions { stride_w, stride_h: 1, ..Default::default() }).unwrap();
        let mut node = node.input(zeros(&[1, 2, 2, 6])).constant(zeros(filter)).constant(zeros(&[bias])).output(F32);
        assert_eq!(node.run().is_ok(), accepted, "{why}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(160))]

    #[test]
    fn convolution_sums_each_window(
        setting in settings(LAYER_TYPES.to_vec()),
        axes in [axes(2), axes(2)],
        padding in paddings(),
        channels in [1..3usize, 1..10usize, 1..20usize],
    ) {
        check_convolution(&setting, axes, padding, channels, Builtin::Conv2d);
    }

    #[test]
    fn depthwise_convolution_keeps_channels_apart(
        setting in settings(LAYER_TYPES.to_vec()),
        axes in [axes(2), axes(2)],
        padding in paddings(),
        channels in [1..40usize, 1..2usize, 1..4usize],
    ) {
        check_convolution(&setting, axes, padding, channels, Builtin::DepthwiseConv2d);
    }

    #[test]
    fn transposed_convolution_spreads_each_pixel(
        setting in settings(LAYER_TYPES.to_vec()),
        axes in [axes(1), axes(1)],
        padding in paddings(),
        channels in [1..10usize, 1..20usize],
    ) {
        check_transposed(&setting, axes, padding, channels);
    }
}
