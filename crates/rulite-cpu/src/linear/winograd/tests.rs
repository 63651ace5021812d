use bytemuck::cast_slice;
use proptest::prelude::*;
use proptest::sample::select;
use rulite_tensor::DType;

use crate::linear::tests::{cpus, dirty, encode, floats, numbers, pack, plain_sums};
use crate::linear::{Filter, FloatStage, Geometry, Layer, Operands, Residual, Stage};
use crate::sweep::Sweep;
use crate::{Isa, Padding};

fn convolution([rows, columns]: [usize; 2], padding: Padding, [inputs, outputs]: [usize; 2]) -> (Geometry, Filter) {
    let [rows, columns] = [rows, columns].map(|len| Sweep::new(len, 3, 1, 1, padding).unwrap());
    let geometry = Geometry { batch: 1, rows, columns, input_channels: inputs, output_channels: outputs, groups: 1 };
    (geometry, Filter::by_channel(DType::F32, geometry.depth()))
}

#[test]
fn it_is_chosen_only_where_the_transforms_are_repaid() {
    for (why, size, channels, chosen) in [
        ("a wide layer on a large image", 56, [64, 64], true),
        ("too few patches share the weights' transform", 7, [512, 512], false),
        ("too few channels share the inputs' transform", 56, [3, 8], false),
    ] {
        let (geometry, filter) = convolution([size; 2], Padding::Same, channels);
        for isa in Isa::available() {
            let layer = Layer::new(isa, geometry, filter).unwrap().with_fewer_products();
            assert_eq!(layer.takes_any_band(), !chosen, "{why} on {isa}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(6))]

    #[test]
    fn it_comes_close_to_a_plain_loop(
        size in select(&[[15, 19], [20, 16], [7, 110], [11, 23]][..]),
        padding in select(&[Padding::Same, Padding::Explicit(2, 0)][..]),
        channels in select(&[[35, 70], [48, 29], [64, 16]][..]),
        seed in any::<u64>(),
    ) {
        let (geometry, filter) = convolution(size, padding, channels);
        let input = numbers(seed, geometry.inputs(), [-9, 9]);
        let weights = numbers(!seed, channels[1] * geometry.depth(), [-9, 9]);
        let (bias, residual) = (numbers(1, channels[1], [-99, 99]), numbers(2, geometry.outputs(), [-99, 99]));
        let sums = plain_sums(&geometry, &filter, &input, &weights);
        let float_bias = floats(&bias);
        let stage = FloatStage { bias: &float_bias, residual: Residual::Output, bounds: [-999.0, 1e9], slopes: &[] };
        for cpu in cpus() {
            let layer = Layer::new(cpu.isa(), geometry, filter).unwrap().with_fewer_products();
            prop_assert!(!layer.takes_any_band(), "the sizes must be ones that it is chosen for");
            let weights = &pack(&layer, &encode(&weights, DType::F32));
            let (mut output, mut scratch) = (encode(&residual, DType::F32), dirty(layer.scratch_bytes(&cpu)));
            let operands = Operands { weights, stage: Stage::Float(stage), tail: None };
            layer.run(&cpu, &operands, &encode(&input, DType::F32), &mut output, &mut scratch).unwrap();
            for (index, got) in cast_slice::<_, f32>(&output).iter().enumerate() {
                // The sums are around a thousand, so this is a relative 1e-5.
                let want = (sums[index] + bias[index % channels[1]] + residual[index]).max(-999) as f32;
                prop_assert!((got - want).abs() < 0.01, "{got} for {want} on {cpu:?}");
            }
        }
    }
}
