use proptest::prelude::*;
use rulite_graph::options::{Activation, Conv3DOptions, Padding};
use rulite_tensor::{DType, Tensor};

use crate::{Builtin, Standalone};

/// Small whole numbers, so that sums are exact in any order.
fn pattern(shape: &[usize], seed: usize) -> Tensor {
    let values = (0..shape.iter().product()).map(|index: usize| ((index * index + seed) % 7) as f32 - 3.0);
    Tensor::from_slice(shape, &values.collect::<Vec<_>>()).unwrap()
}

fn dot(a: &Tensor, b: &Tensor) -> f32 {
    a.data::<f32>().unwrap().iter().zip(b.data::<f32>().unwrap()).map(|(a, b)| a * b).sum()
}

#[test]
fn depth_is_padded_and_summed_before_the_bias_is_clamped() {
    let floats = |shape: &[usize], values: &[f32]| Tensor::from_slice(shape, values).unwrap();
    let options = Conv3DOptions {
        padding: Padding::Same,
        stride_d: 1,
        stride_h: 1,
        stride_w: 1,
        fused_activation_function: Activation::Relu,
        ..Default::default()
    };
    let convolution =
        Standalone::new(Builtin::Conv3d, options).unwrap().input(floats(&[1, 3, 1, 1, 1], &[1.0, 2.0, 3.0]));
    let convolution =
        convolution.constant(floats(&[3, 1, 1, 1, 1], &[100.0, -30.0, 1.0])).constant(floats(&[1], &[0.5]));
    assert_eq!(convolution.output(DType::F32).run().unwrap(), [floats(&[1, 3, 1, 1, 1], &[0.0, 43.5, 110.5])]);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn the_transposed_convolution_is_the_adjoint(
        [kd, kh, kw, inputs, outputs] in prop::array::uniform5(1..4usize),
        [stride_d, stride_h, stride_w, dilation_d_factor, dilation_h_factor, dilation_w_factor] in prop::array::uniform6(1..3),
        padding in prop::sample::select(&[Padding::Same, Padding::Valid][..]),
    ) {
        let options = Conv3DOptions {
            padding, stride_d, stride_h, stride_w, dilation_d_factor, dilation_h_factor, dilation_w_factor, ..Default::default()
        };
        let (x, filter) = (pattern(&[2, 5, 6, 7, inputs], 0), pattern(&[kd, kh, kw, inputs, outputs], 1));
        let forward = Standalone::new(Builtin::Conv3d, options.clone())?.input(x.clone()).constant(filter.clone());
        let forward = forward.output(DType::F32).run()?.remove(0);

        let (y, shape) = (pattern(forward.shape(), 2), Tensor::from_slice([5], &[2, 5, 6, 7, inputs as i32])?);
        let backward = Standalone::new(Builtin::Conv3dTranspose, options)?.input(shape).input(filter).input(y.clone());
        prop_assert_eq!(dot(&forward, &y), dot(&x, &backward.output(DType::F32).run()?[0]));
    }
}
