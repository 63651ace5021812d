//! Every kernel against a plain loop, on every instruction set, at ragged sizes and extreme values.

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use proptest::prelude::*;
use proptest::sample::select;
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Affine, DType};

use super::*;
use crate::multiplier::Multiplier;
use crate::sweep::Sweep;
use crate::{Cpu, CpuContext, Isa, Padding};

/// Repeatable integers in `min..=max`, a quarter of them at its ends.
pub(super) fn numbers(seed: u64, count: usize, [min, max]: [i32; 2]) -> Vec<i32> {
    let mut state = seed;
    let mut next = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as i32
    };
    (0..count).map(|_| [min, max].get(next() as usize % 8).copied().unwrap_or(min + next() % (max - min + 1))).collect()
}

pub(super) fn floats(numbers: &[i32]) -> Vec<f32> {
    numbers.iter().map(|&number| number as f32).collect()
}

pub(super) fn encode(numbers: &[i32], dtype: DType) -> Buffer {
    let bits = dtype.bits().unwrap();
    let bytes: Vec<u8> = match dtype {
        DType::F32 => cast_slice(&floats(numbers)).to_vec(),
        DType::F16 => numbers.iter().flat_map(|&number| f16::from_f32(number as f32).to_le_bytes()).collect(),
        _ => {
            let join =
                |fields: &[i32]| fields.iter().rfold(0, |byte, field| byte << bits | field & ((1 << bits) - 1)) as u8;
            numbers.chunks(8 / bits).map(join).collect()
        }
    };
    Buffer::copy_of(&bytes).unwrap()
}

/// Each output's sum of products, with padding as zero.
pub(super) fn plain_sums(geometry: &Geometry, filter: &Filter, input: &[i32], weights: &[i32]) -> Vec<i32> {
    let Geometry { rows, columns, input_channels, output_channels, groups, .. } = *geometry;
    let depth = input_channels / groups;
    let sum = |index: usize| {
        let (pixel, channel) = (index / output_channels, index % output_channels);
        let (image, y, x) =
            (pixel / columns.output / rows.output, pixel / columns.output % rows.output, pixel % columns.output);
        let mut sum = 0;
        for (row, column) in rows.taps_inside(y).flat_map(|row| columns.taps_inside(x).map(move |column| (row, column)))
        {
            let pixel = (image * rows.input + rows.input_at(y, row)) * columns.input + columns.input_at(x, column);
            let input = &input[pixel * input_channels + channel / (output_channels / groups) * depth..][..depth];
            for (at, value) in input.iter().enumerate() {
                let tap = (row * columns.taps + column) * depth + at;
                sum += value * (weights[filter.start_of(channel) + tap * filter.depth_stride] - filter.zero_point);
            }
        }
        sum
    };
    (0..geometry.outputs()).map(sum).collect()
}

pub(super) fn pack(layer: &Layer, filter: &Buffer) -> Buffer {
    let Some(bytes) = layer.packed_bytes() else { return filter.clone() };
    let mut packed = dirty(bytes);
    layer.pack(filter, &mut packed).unwrap();
    packed
}

pub(super) fn dirty(bytes: usize) -> Buffer {
    Buffer::copy_of(&vec![0xFF; bytes]).unwrap()
}

pub(super) fn cpus() -> Vec<Cpu> {
    let threaded = CpuContext::builder().threads(2).build().unwrap().cpu(2);
    Isa::available().map(Cpu::with_isa).chain([threaded]).collect()
}

/// The output of each way to compute a layer.
pub(super) fn outputs(
    geometry: Geometry,
    filter: Filter,
    weights: &Buffer,
    stage: Stage<'_>,
    input: &Buffer,
) -> Vec<Buffer> {
    let run = |cpu: &Cpu, layer: Layer| {
        let (mut output, mut scratch) =
            (dirty(geometry.outputs() * stage.output_bytes()), dirty(layer.scratch_bytes(cpu)));
        let operands = Operands { weights: &pack(&layer, weights), stage, tail: None };
        layer.run(cpu, &operands, input, &mut output, &mut scratch).unwrap();
        output
    };
    let mut outputs = Vec::new();
    for cpu in cpus() {
        let layer = Layer::new(cpu.isa(), geometry, filter).unwrap();
        outputs.extend(layer.unpacked().into_iter().chain([layer]).map(|layer| run(&cpu, layer)));
    }
    outputs
}

fn sweeps(longest: usize) -> impl Strategy<Value = Sweep> {
    let padding = prop_oneof![
        Just(Padding::Same),
        Just(Padding::Valid),
        (0usize..4, 0usize..4).prop_map(|(a, b)| Padding::Explicit(a, b))
    ];
    (
        1..=longest,
        select(&[1, 1, 2, 3, 3, 5, 5, 7][..]),
        select(&[1, 1, 2, 2, 3][..]),
        select(&[1, 1, 1, 2][..]),
        padding,
    )
        .prop_filter_map("the window must fit", |(input, taps, stride, dilation, padding)| {
            Sweep::new(input, taps, stride, dilation, padding).ok().filter(|sweep| sweep.output > 0)
        })
}

/// One image under a square window, with padding that keeps its size.
fn square(
    size: [usize; 2],
    taps: usize,
    stride: usize,
    [input_channels, output_channels, groups]: [usize; 3],
) -> Geometry {
    let [rows, columns] = size.map(|len| Sweep::new(len, taps, stride, 1, Padding::Same).unwrap());
    Geometry { batch: 1, rows, columns, input_channels, output_channels, groups }
}

fn geometries() -> impl Strategy<Value = Geometry> {
    let convolution = |(batch, rows, columns, groups, inputs, outputs): (_, _, _, usize, usize, usize)| Geometry {
        batch,
        rows,
        columns,
        input_channels: groups * inputs,
        output_channels: groups * outputs,
        groups,
    };
    let matrix = |(rows, depth, columns)| Geometry::matrix(rows, depth, columns).unwrap();
    let column = move |(batch, rows, across, channels): (_, _, Sweep, _)| {
        let columns = Sweep::new(across.input, 1, across.stride, 1, Padding::Valid).unwrap();
        convolution((batch, rows, columns, channels, 1, 1))
    };
    let covered = move |(batch, size, channels): (_, [usize; 2], _)| {
        let [rows, columns] = size.map(|len| Sweep::new(len, len, 1, 1, Padding::Valid).unwrap());
        convolution((batch, rows, columns, channels, 1, 1))
    };
    prop_oneof![
        3 => (1usize..3, sweeps(5), sweeps(7), 1usize..3, 1usize..7, 1usize..20).prop_map(convolution),
        2 => (1usize..3, sweeps(5), sweeps(9), Just(1), 8usize..40, 1usize..5).prop_map(convolution),
        2 => (Just(1), sweeps(5), sweeps(9), 1usize..3, 3usize..13, 9usize..17).prop_map(convolution),
        4 => (Just(1), sweeps(6), sweeps(40), 2usize..36, Just(1), Just(1)).prop_map(convolution),
        1 => (1usize..3, sweeps(6), sweeps(12), 2usize..20, Just(1), 2usize..6).prop_map(convolution),
        1 => (1usize..3, sweeps(12), sweeps(3), 2usize..140).prop_map(column),
        1 => (1usize..3, [1usize..6, 1usize..6], 2usize..140).prop_map(covered),
        1 => (1usize..12, 1usize..20, 2usize..40).prop_map(|(rows, columns, channels)| square([rows, columns], 7, 1, [channels; 3])),
        1 => (1usize..6, 1usize..9, select(&[3, 5][..]), 1usize..3, 64usize..90)
            .prop_map(|(rows, columns, taps, stride, channels)| square([rows, columns], taps, stride, [channels; 3])),
        2 => (4usize..14, 4usize..14, 6usize..12, 9usize..30)
            .prop_map(|(rows, columns, pairs, outputs)| square([rows, columns], 3, 1, [2 * pairs, outputs, 1])),
        2 => (1usize..5, prop_oneof![0usize..70, Just(48), Just(144)], 1usize..140).prop_map(matrix),
        3 => (1usize..20, 0usize..20, 1usize..140).prop_map(matrix),
        1 => (1usize..4, 380usize..800, 1usize..20).prop_map(matrix),
    ]
}

fn filter_of(geometry: &Geometry, dtype: DType, by_depth: bool) -> Filter {
    if by_depth {
        Filter::by_depth(dtype, geometry.output_channels)
    } else {
        Filter::by_channel(dtype, geometry.depth())
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(220))]

    #[test]
    fn float_layers_match_a_plain_loop(
        geometry in geometries(),
        dtype in select(&[DType::F32, DType::F16][..]),
        (by_depth, fused, seed) in any::<(bool, bool, u64)>(),
    ) {
        // Small integers make every order of summation exact.
        let (filter, channels) = (filter_of(&geometry, dtype, by_depth), geometry.output_channels);
        let (input, weights) = (numbers(seed, geometry.inputs(), [-9, 9]), numbers(!seed, channels * geometry.depth(), [-9, 9]));
        let (bias, slopes) = (floats(&numbers(1, channels, [-99, 99])), floats(&numbers(2, channels, [-2, 2])));
        let narrower = channels - seed as usize % channels;
        let values = floats(&numbers(3, geometry.pixels() * narrower, [-99, 99]));
        let residual = Residual::Tensor { values: &values, channels: narrower };
        let stage = if fused { FloatStage { bias: &bias, residual, slopes: &slopes, bounds: [-150.0, 200.0] } } else { FloatStage::default() };

        let mut expected = floats(&plain_sums(&geometry, &filter, &input, &weights));
        for (index, sum) in expected.iter_mut().enumerate().filter(|_| fused) {
            let (pixel, channel) = (index / channels, index % channels);
            *sum += bias[channel] + if channel < narrower { values[pixel * narrower + channel] } else { 0.0 };
            *sum = (*sum * if *sum < 0.0 { slopes[channel] } else { 1.0 }).clamp(-150.0, 200.0);
        }
        for output in outputs(geometry, filter, &encode(&weights, dtype), Stage::Float(stage), &encode(&input, DType::F32)) {
            prop_assert_eq!(cast_slice::<_, f32>(&output), &expected);
        }
    }

    #[test]
    fn integer_layers_match_a_plain_loop(
        geometry in geometries(),
        (dtype, range, zero_point) in select(&[
            (DType::I8, [-128, 127], 0),
            (DType::I8, [-128, 127], -128),
            (DType::U8, [0, 255], 128),
            (DType::U8, [0, 255], 3),
            (DType::I4, [-8, 7], 0),
            (DType::I2, [-2, 1], 0),
        ][..]),
        (by_depth, signed, seed) in any::<(bool, bool, u64)>(),
        ending in 0..4,
    ) {
        let (filter, channels) = (Filter { zero_point, ..filter_of(&geometry, dtype, by_depth) }, geometry.output_channels);
        let bytes = if signed { [-128, 127] } else { [0, 255] };
        let (input, weights) = (numbers(seed, geometry.inputs(), bytes), numbers(!seed, channels * geometry.depth(), range));
        let grids = if geometry.is_matrix() && ending == 3 { geometry.pixels() } else { 1 };
        let inputs: Vec<_> = numbers(seed / 2, grids, bytes).into_iter().map(|zero_point| Affine { scale: 0.5, zero_point }).collect();
        let centre = |(index, value): (usize, &i32)| value - inputs[index / geometry.input_channels % grids].zero_point;
        let centred: Vec<_> = input.iter().enumerate().map(centre).collect();

        let bias = numbers(1, channels, [-9999, 9999]);
        let scales: Vec<_> = numbers(2, channels, [seed as i32 & 6, 12]).into_iter().map(|shift| 1.0 / (1 << shift) as f32).collect();
        let (rounding, bounds) = (if ending == 1 { Rounding::Single } else { Rounding::FixedPoint }, [bytes[0] + 9, bytes[1]]);
        let requantizer = Requantizer::new(scales.iter().map(|&scale| scale.into()), rounding, signed, 100, bounds);
        let finish = match ending {
            0 => Finish::Sums,
            3 => Finish::Dequantize { scales: &scales, then: FloatStage::default() },
            _ => Finish::Requantize(&requantizer),
        };

        let mut expected = Vec::new();
        for (index, sum) in plain_sums(&geometry, &filter, &centred, &weights).into_iter().enumerate() {
            let (sum, scale) = (sum + bias[index % channels], scales[index % channels]);
            let byte = |scaled: i32| (scaled + 100).clamp(bounds[0], bounds[1]) as u8;
            match ending {
                0 => expected.extend(sum.to_ne_bytes()),
                1 => expected.push(byte((sum as f32 * scale).round_ties_even() as i32)),
                2 => expected.push(byte(Multiplier::new(scale.into()).apply(sum))),
                _ => expected.extend((sum as f32 * scale * 0.5).to_ne_bytes()),
            }
        }
        let stage = Stage::Integer(IntegerStage { signed, inputs: &inputs, bias: &bias, finish });
        for output in outputs(geometry, filter, &encode(&weights, dtype), stage, &encode(&input, DType::U8)) {
            prop_assert_eq!(&output[..], &expected);
        }
    }
}

#[test]
fn a_chain_matches_its_layers_run_one_by_one() {
    let convolution = |size, taps, stride, [input_channels, output_channels, groups]: [usize; 3]| {
        let sweep = Sweep::new(size, taps, stride, 1, Padding::Same).unwrap();
        Geometry { batch: 2, rows: sweep, columns: sweep, input_channels, output_channels, groups }
    };
    for stride in [1, 2] {
        let geometries = [
            convolution(61, 3, 1, [1, 32, 1]),
            convolution(61, 3, stride, [32, 32, 32]),
            convolution(61usize.div_ceil(stride), 1, 1, [32, 3, 1]),
        ];
        let filters = geometries.map(|geometry| filter_of(&geometry, DType::F32, true));
        let weights = geometries.map(|geometry| numbers(7, geometry.output_channels * geometry.depth(), [-3, 3]));
        let input = numbers(8, geometries[0].inputs(), [-3, 3]);
        let step =
            |values: Vec<i32>, index: usize| plain_sums(&geometries[index], &filters[index], &values, &weights[index]);
        let expected: Vec<_> =
            (0..3).fold(input.clone(), step).iter().zip(0..).map(|(sum, index)| (sum + index) as f32).collect();

        for cpu in cpus().into_iter().skip(1) {
            let layers = [0, 1, 2].map(|index| Layer::new(cpu.isa(), geometries[index], filters[index]).unwrap());
            let packed = [0, 1, 2].map(|index| pack(&layers[index], &encode(&weights[index], DType::F32)));
            let mut operands = packed.each_ref().map(|weights| Operands {
                weights,
                stage: Stage::Float(FloatStage::default()),
                tail: None,
            });
            let add_index = |offset: usize, bytes: &mut [u8]| {
                cast_slice_mut::<_, f32>(bytes)
                    .iter_mut()
                    .zip(offset / 4..)
                    .for_each(|(value, index)| *value += index as f32);
            };
            operands[2].tail = Some(&add_index);

            let layers = layers.each_ref();
            let chain = Chain::new(&layers, 4).expect("the tensors between the layers outgrow the cache");
            let (mut output, mut scratch) = (dirty(4 * expected.len()), dirty(chain.scratch_bytes(&cpu, &layers)));
            chain.run(&cpu, &layers, &operands, &encode(&input, DType::F32), &mut output, &mut scratch).unwrap();
            assert_eq!(cast_slice::<_, f32>(&output), expected, "stride {stride} on {cpu:?}");
        }
    }
}

#[test]
fn deep_windows_of_extreme_bytes_are_summed_exactly() {
    for (why, size, inputs, (weight, zero_point)) in [
        ("four times the sum just fits in 32 bits", [4, 4], 1826, (-128, 0)),
        ("it no longer does", [4, 4], 1830, (-128, 0)),
        ("a zero point doubles the weights' range", [4, 4], 916, (127, -128)),
        ("and so halves the depth that fits", [4, 4], 920, (127, -128)),
        ("several bands of several blocks", [35, 33], 16, (-128, 0)),
    ] {
        let geometry = square(size, 3, 1, [inputs, 9, 1]);
        let filter = Filter { zero_point, ..filter_of(&geometry, DType::I8, false) };
        let input = if inputs > 16 { vec![255; geometry.inputs()] } else { numbers(1, geometry.inputs(), [0, 255]) };
        let weights = vec![weight; 9 * geometry.depth()];
        let inputs = &[Affine { scale: 1.0, zero_point: 0 }];
        let stage = Stage::Integer(IntegerStage { signed: false, inputs, bias: &[], finish: Finish::Sums });
        let expected = plain_sums(&geometry, &filter, &input, &weights);
        for output in outputs(geometry, filter, &encode(&weights, DType::I8), stage, &encode(&input, DType::U8)) {
            assert_eq!(cast_slice::<_, i32>(&output), expected, "{why}");
        }
    }
}

#[test]
fn operands_of_the_wrong_size_are_refused() {
    let (cpu, geometry) = (Cpu::default(), Geometry::matrix(2, 3, 4).unwrap());
    let layer = Layer::new(cpu.isa(), geometry, Filter::by_channel(DType::F32, 3)).unwrap();
    let packed = pack(&layer, &dirty(48));
    for (why, weights, bias, input, output, accepted) in [
        ("all fit", &packed[..], 4, 24, 32, true),
        ("short weights", &packed[..8], 4, 24, 32, false),
        ("a short bias", &packed[..], 3, 24, 32, false),
        ("a short input", &packed[..], 4, 20, 32, false),
        ("a short output", &packed[..], 4, 24, 28, false),
    ] {
        let stage = Stage::Float(FloatStage { bias: &[0.0; 4][..bias], ..FloatStage::default() });
        let result =
            layer.run(&cpu, &Operands { weights, stage, tail: None }, &dirty(input), &mut dirty(output), &mut []);
        assert_eq!(result.is_ok(), accepted, "{why}");
    }
}

#[test]
fn an_empty_image_with_padding_gives_the_bias() {
    let sweep = Sweep::new(0, 1, 1, 1, Padding::Explicit(1, 1)).unwrap();
    let geometry = Geometry { batch: 1, rows: sweep, columns: sweep, input_channels: 1, output_channels: 1, groups: 1 };
    let stage = Stage::Float(FloatStage { bias: &[7.0], ..FloatStage::default() });
    let (filter, weights) = (Filter::by_channel(DType::F32, 1), encode(&[3], DType::F32));
    for output in outputs(geometry, filter, &weights, stage, &Buffer::default()) {
        assert_eq!(cast_slice::<_, f32>(&output), [7.0; 4]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn subnormal_weights_are_packed_as_zeros(geometry in geometries(), by_depth in any::<bool>()) {
        let weights = Buffer::copy_of(cast_slice(&vec![-1e-40f32; geometry.output_channels * geometry.depth()])).unwrap();
        for isa in Isa::available() {
            let layer = Layer::new(isa, geometry, filter_of(&geometry, DType::F32, by_depth)).unwrap();
            let mut packed = Buffer::zeroed(layer.packed_bytes().unwrap()).unwrap();
            layer.pack(&weights, &mut packed).unwrap();
            prop_assert!(packed.iter().all(|&byte| byte == 0), "{isa}");
        }
    }
}
