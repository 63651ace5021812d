use rulite_graph::internal::fused::{Follower, FusedLayer, FusedSum};
use rulite_graph::options::{Activation, AddOptions, Conv2DOptions, DepthwiseConv2DOptions};
use rulite_graph::{Builtin, Options};

use super::*;
use crate::ops::linear::Layers;

/// The three layers of an inverted residual block, and their filters.
fn block(setting: &Setting, [narrow, wide]: [usize; 2], stride: i32) -> [(FusedLayer, Operand); 3] {
    let pointwise = |fused_activation_function| {
        let options = Conv2DOptions { stride_w: 1, stride_h: 1, fused_activation_function, ..Default::default() };
        FusedLayer::new(Builtin::Conv2d, options.into())
    };
    let depthwise = DepthwiseConv2DOptions { stride_w: stride, stride_h: stride, ..Default::default() };
    [
        (pointwise(Activation::Relu6), setting.filter(&[wide, 1, 1, narrow], 0)),
        (FusedLayer::new(Builtin::DepthwiseConv2d, depthwise.into()), setting.filter(&[1, 3, 3, wide], 3)),
        (pointwise(Activation::None), setting.filter(&[narrow, 1, 1, wide], 0)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn fused_layers_give_what_their_nodes_do(
        setting in settings(vec![[F32, F32, F32, F32], [I8, I8, I32, I8], [U8, U8, I32, U8]]),
        [height, width, narrow, wide] in [1..20usize, 1..12usize, 1..10usize, 1..40usize],
        (first, stride) in (0..3usize, 1..3),
        [has_residual, is_first] in any::<[bool; 2]>(),
        follower in prop::sample::select(vec![None, Some(Builtin::Relu6), Some(Builtin::HardSwish)]),
    ) {
        let node = |op, options: Options, input: Tensor| Standalone::new(op, options).unwrap().input(input);
        let mut current = setting.input(&[2, height, width, if first == 0 { narrow } else { wide }]).tensor;
        let (mut layers, mut inputs) = (Vec::new(), vec![Some(current.clone())]);
        for (layer, filter) in block(&setting, [narrow, wide], stride).into_iter().skip(first) {
            let bias = setting.bias(filter.tensor.shape()[if layer.op == Builtin::Conv2d { 0 } else { 3 }]).tensor;
            let alone = node(layer.op, layer.options.clone(), current);
            current = setting.run(alone.constant(filter.tensor.clone()).constant(bias.clone()));
            inputs.extend([Some(filter.tensor), Some(bias), None, None]);
            layers.push(FusedLayer { output: Some(setting.output()), ..layer });
        }

        let last = layers.last_mut().unwrap();
        if has_residual {
            let (residual, activation) = (setting.input(current.shape()).tensor, Activation::None);
            inputs.splice(inputs.len() - 2.., [Some(residual.clone()), None]);
            let [a, b] = if is_first { [residual, current] } else { [current, residual] };
            current = setting.run(node(Builtin::Add, AddOptions::default().into(), a).input(b));
            last.residual = Some(FusedSum { activation, is_first, padded_channels: 0, output: setting.output() });
        }
        if let Some(op) = follower {
            current = setting.run(node(op, Options::None, current));
            last.follower = Some((Follower::Builtin(op, Options::None), setting.output()));
        }

        let fused = Standalone::of(Layers::fused(&layers)).input(inputs.remove(0).unwrap());
        let fused = setting.run(inputs.into_iter().fold(fused, |node, input| match input {
            Some(tensor) => node.constant(tensor),
            None => node.omitted(),
        }));
        prop_assert_eq!(fused.shape(), current.shape());
        for (fused, apart) in numbers(&fused).into_iter().zip(numbers(&current)) {
            prop_assert!((fused - apart).abs() < 1e-3, "{fused} for {apart}");
        }
    }
}
