use bytemuck::cast_slice;
use proptest::prelude::*;
use proptest::sample::select;
use rulite_tensor::DType;
use rulite_tensor::internal::Buffer;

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

/// Draws one value from numbers that are uniform in `0..1`, given the pixel's place.
type Draw = fn(&mut dyn FnMut() -> f32, [usize; 2]) -> f32;

fn normal(uniform: &mut dyn FnMut() -> f32) -> f32 {
    (-2.0 * (1.0 - uniform()).ln()).sqrt() * (std::f32::consts::TAU * uniform()).cos()
}

#[test]
fn each_output_errs_only_in_proportion_to_its_own_terms() {
    let images: [(&str, Draw); 8] = [
        ("hot pixels", |u, _| if u() < 0.001 { 1e6 } else { u() }),
        ("no data", |u, [row, column]| if row > 5 && column > 9 { -9999.0 } else { u() }),
        ("zeros", |u, [row, column]| if row > 6 && column > 8 { 0.0 } else { u() }),
        ("log-normal", |u, _| (3.0 * normal(u)).exp()),
        ("a steep slope", |u, [row, column]| u() * 3f32.powi(row as i32 - column as i32)),
        ("sparse", |u, _| if u() < 0.02 { u() } else { 0.0 }),
        ("faint", |u, [row, _]| u() * if row == 7 { 1e-22 } else { 1e-27 }),
        ("NaN and infinity", |u, at| {
            [([3, 4], f32::NAN), ([9, 12], f32::INFINITY)].iter().find(|it| it.0 == at).map_or(u(), |it| it.1)
        }),
    ];
    let filters: [(&str, Draw); 4] = [
        ("normal", |u, _| normal(u)),
        ("positive", |u, _| u()),
        ("pruned", |u, _| if u() < 0.7 { 0.0 } else { normal(u) }),
        ("without its first row", |u, [tap, _]| if tap < 3 { 0.0 } else { normal(u) }),
    ];
    const SIDE: usize = 16;
    let (inputs, outputs, mut state) = (40, 24, 1u64);
    let uniform = &mut || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 24) as f32
    };
    let (geometry, filter) = convolution([SIDE + 2; 2], Padding::Valid, [inputs, outputs]);
    let pairs = images.iter().map(|image| (image, &filters[0]));
    for ((image, pixel), (kind, weight)) in
        pairs.chain(filters[1..].iter().flat_map(|it| [2, 4, 5].map(|at| (&images[at], it))))
    {
        let place = |index: usize| [index / inputs / (SIDE + 2), index / inputs % (SIDE + 2)];
        let input = Vec::from_iter((0..geometry.inputs()).map(|index| pixel(uniform, place(index))));
        let weights = Vec::from_iter((0..outputs * 9 * inputs).map(|index| weight(uniform, [index / inputs % 9, 0])));
        let expected = Vec::from_iter((0..geometry.outputs()).map(|index| {
            let (row, column, channel) = (index / outputs / SIDE, index / outputs % SIDE, index % outputs);
            let window = (0..3).flat_map(|tap| &input[((row + tap) * (SIDE + 2) + column) * inputs..][..3 * inputs]);
            let terms = window.zip(&weights[channel * 9 * inputs..]).map(|(&x, &w)| f64::from(x) * f64::from(w));
            terms.fold([0.0; 2], |[sum, size], term| [sum + term, size + term.abs()])
        }));
        for cpu in Isa::available().map(crate::Cpu::with_isa) {
            let layer = Layer::new(cpu.isa(), geometry, filter).unwrap().with_fewer_products();
            assert!(!layer.takes_any_band(), "the sizes must be ones that it is chosen for");
            let weights = &pack(&layer, &Buffer::copy_of(cast_slice(&weights)).unwrap());
            let (mut output, mut scratch) = (dirty(4 * expected.len()), dirty(layer.scratch_bytes(&cpu)));
            let operands = Operands { weights, stage: Stage::Float(FloatStage::default()), tail: None };
            layer.run(&cpu, &operands, cast_slice(&input), &mut output, &mut scratch).unwrap();
            for (&got, &[sum, size]) in cast_slice::<_, f32>(&output).iter().zip(&expected) {
                let is_right =
                    if sum.is_finite() { (f64::from(got) - sum).abs() <= 2e-5 * size } else { !got.is_finite() };
                assert!(is_right, "{got} for {sum}, of {size}: {image} under a filter that is {kind}, on {cpu:?}");
            }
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
