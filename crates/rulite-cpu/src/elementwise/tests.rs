use proptest::collection::vec;
use proptest::prelude::*;
use rulite_tensor::{Affine, f16};

use super::*;
use crate::multiplier::Multiplier;
use crate::{Arithmetic, InOut, Isa};

type OfOne<'a> = &'a dyn Fn(f64) -> f64;
type OfTwo<T> = fn(T, T) -> T;

fn activated(activation: Activation, isa: Isa, input: &[f32]) -> Vec<f32> {
    let (mut separate, mut in_place) = (vec![0.0; input.len()], input.to_vec());
    activation.apply(isa, InOut::Separate(input, &mut separate));
    activation.apply(isa, InOut::InPlace(&mut in_place));
    assert_eq!(bytemuck::cast_slice::<_, u32>(&separate), bytemuck::cast_slice::<_, u32>(&in_place));
    separate
}

#[test]
fn activations_are_accurate_across_all_floats() {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let tiny = 2e-38;
    let cases: [(Activation, f64, OfOne<'_>); 17] = [
        (Activation::Clamp(0.0, 6.0), 0.0, &|x| x.clamp(0.0, 6.0)),
        (Activation::LeakyRelu(0.25), tiny, &|x| if x < 0.0 { x / 4.0 } else { x }),
        (Activation::Elu, tiny, &|x| if x < 0.0 { x.exp_m1() } else { x }),
        (Activation::HardSwish, 3e-7, &|x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0),
        (Activation::Sigmoid, tiny, &sigmoid),
        (Activation::Tanh, tiny, &f64::tanh),
        (Activation::Silu, 100.0 * tiny, &|x| x * sigmoid(x)),
        (Activation::Gelu, 5e-8, &|x| x.max(-1e9) * libm::erfc(-x / 2f64.sqrt()) / 2.0),
        (Activation::GeluTanh, 5e-8, &|x| x * (1.0 + (0.797_884_560_8 * (x + 0.044715 * x * x * x)).tanh()) / 2.0),
        (Activation::Erf, tiny, &libm::erf),
        (Activation::Exp, tiny, &f64::exp),
        (Activation::Log, 0.0, &f64::ln),
        (Activation::Abs, 0.0, &f64::abs),
        (Activation::Neg, 0.0, &|x| -x),
        (Activation::Square, tiny, &|x| x * x),
        (Activation::Sqrt, 0.0, &f64::sqrt),
        (Activation::Rsqrt, 0.0, &|x| 1.0 / x.sqrt()),
    ];
    let input: Vec<f32> = (0..u32::MAX)
        .step_by(4_000_037)
        .map(f32::from_bits)
        .chain((-1000..1000).map(|step| step as f32 / 99.0))
        .chain([-0.0, 88.7, 88.8, -86.9, -87.2, f32::MAX, f32::MIN, f32::INFINITY, f32::NEG_INFINITY, f32::NAN])
        .collect();
    for (activation, slack, exact) in cases {
        for isa in Isa::available() {
            for (&x, y) in input.iter().zip(activated(activation, isa, &input)) {
                let expected = exact(x.into());
                let close = (f64::from(y) - expected).abs() <= slack + 4e-7 * expected.abs() && expected.is_finite();
                let same = y == expected as f32 || y.is_nan() && expected.is_nan();
                assert!(close || same, "{activation:?}({x:e}) is {y:e} on {isa}, not {expected:e}");
            }
        }
    }
}

#[test]
fn saturated_tangents_are_exactly_one() {
    for isa in Isa::available() {
        assert_eq!(activated(Activation::Tanh, isa, &[9.5, 20.0, f32::NEG_INFINITY]), [1.0, 1.0, -1.0], "{isa}");
    }
}

#[test]
fn elementary_functions_hold_at_every_magnitude() {
    let halves = (-9..9).map(|step| step as f32 / 2.0);
    let near_zeros = (1..60_000).step_by(7).map(|quarters| (f64::from(quarters) * std::f64::consts::FRAC_PI_2) as f32);
    let all = (0..u32::MAX).step_by(2_000_003).map(f32::from_bits).chain([f32::INFINITY, -0.0, 8_388_607.5]);
    let input = Vec::from_iter(all.chain(halves).chain(near_zeros));
    let cases: [(_, _, OfOne<'_>); 5] = [
        (Elementary::Floor, 0.0, &f64::floor),
        (Elementary::Ceil, 0.0, &f64::ceil),
        (Elementary::Round, 0.0, &f64::round_ties_even),
        (Elementary::Sin, 3e-7, &f64::sin),
        (Elementary::Cos, 3e-7, &f64::cos),
    ];
    for (function, tolerance, exact) in cases {
        for isa in Isa::available() {
            let mut results = input.clone();
            function.apply(isa, InOut::InPlace(&mut results));
            for (&x, y) in input.iter().zip(results) {
                let expected = exact(x.into());
                let close = (f64::from(y) - expected).abs() < tolerance * expected.abs();
                let same = y.to_bits() == (expected as f32).to_bits() || y.is_nan() && expected.is_nan();
                assert!(close || same, "{function:?}({x:e}) is {y:e} on {isa}, not {expected:e}");
            }
        }
    }
}

#[test]
fn truncating_saturates() {
    let input = [1.9, -1.9, 300.0, -300.0, 3e9, -3e9, f32::NAN, -0.5, 2_147_483_520.0];
    for isa in Isa::available() {
        let (mut bytes, mut words) = ([0i8; 9], [0i32; 9]);
        truncate(isa, &input, &mut bytes, [-128, 127]);
        truncate(isa, &input, &mut words, [i32::MIN, i32::MAX]);
        assert_eq!(bytes, [1, -1, 127, -128, 127, -128, 127, 0, 127], "{isa}");
        assert_eq!(words, [1, -1, 300, -300, i32::MAX, i32::MIN, i32::MAX, 0, 2_147_483_520], "{isa}");
    }
}

#[test]
fn an_input_may_stand_still_along_each_line() {
    let (column, row) = ([100, 200, 300], Vec::from_iter(0..21));
    let subtract = IntegerBinary::new(FloatBinary::Sub).unwrap();
    for (repeated, sign) in [(0, 1), (1, -1)] {
        let (mut inputs, mut pitches) = ([Some(&row[..]); 2], [0; 2]);
        (inputs[repeated], pitches[repeated]) = (Some(&column[..]), 1);
        let expected = Vec::from_iter(column.iter().flat_map(|a| row.iter().map(move |b| (sign * (a - b)).min(290))));
        for isa in Isa::available() {
            let (mut output, lines) = ([0; 63], Some(Lines { len: 21, repeated, pitches }));
            subtract.apply(isa, Operands { inputs, output: &mut output, lines }, [i32::MIN, 290]);
            assert_eq!(output[..], expected, "{isa}");
        }
    }
}

#[test]
fn quantizing_rounds_ties_by_the_arithmetic_and_saturates() {
    let input = [0.25, -0.25, 1.25, 0.249_999_99, 1e30, f32::INFINITY, f32::NEG_INFINITY, f32::NAN].repeat(9);
    for (arithmetic, expected) in
        [(Arithmetic::Exact, [11, 9, 13, 10, 255, 255, 0, 0]), (Arithmetic::Fast, [10, 10, 12, 10, 255, 255, 0, 0])]
    {
        for isa in Isa::available() {
            let mut output = [7; 72];
            quantize(isa, arithmetic, Quantized::U8, Affine { scale: 0.5, zero_point: 10 }, &input, &mut output);
            assert_eq!(output[..], expected.repeat(9), "{arithmetic:?} on {isa}");
        }
    }
}

fn integers(element: Quantized, words: &[i16]) -> Vec<i32> {
    match element {
        Quantized::I8 => bytemuck::cast_slice::<_, i8>(words).iter().map(|&x| x.into()).collect(),
        Quantized::U8 => bytemuck::cast_slice::<_, u8>(words).iter().map(|&x| x.into()).collect(),
        Quantized::I16 => words.iter().map(|&x| x.into()).collect(),
    }
}

fn quantized_types() -> impl Strategy<Value = QuantizedTypes> {
    let element = prop::sample::select(&[Quantized::I8, Quantized::U8, Quantized::I16][..]);
    (element, prop::array::uniform3((-8.0f32..0.0, 0..256)), 0..100).prop_map(|(element, affines, margin)| {
        let [least, greatest] = element.range();
        let zero_point = |offset| if element == Quantized::I16 { 0 } else { least + offset };
        let [a, b, output] =
            affines.map(|(power, offset)| Affine { scale: power.exp2(), zero_point: zero_point(offset) });
        QuantizedTypes { element, inputs: [a, b], output, bounds: [least + margin, greatest - margin / 2] }
    })
}

/// The results in place, which every instruction set must agree on.
fn combined(binary: QuantizedBinary, element: Quantized, a: &[i16], b: &[i16]) -> Vec<i32> {
    let on = |isa| {
        let mut output = a.to_vec();
        binary.apply(isa, Operands { inputs: [None, Some(b)], output: &mut output, lines: None }.cast());
        output
    };
    let portable = on(Isa::PORTABLE);
    assert!(Isa::available().skip(1).all(|isa| on(isa) == portable));
    integers(element, &portable)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn a_lookup_indexes_the_table(table in any::<[u8; 256]>(), input in vec(any::<u8>(), 0..200)) {
        let expected: Vec<u8> = input.iter().map(|&byte| table[usize::from(byte)]).collect();
        for isa in Isa::available() {
            let (mut separate, mut in_place) = (vec![0; input.len()], input.clone());
            lookup(isa, &table, InOut::Separate(&input, &mut separate));
            lookup(isa, &table, InOut::InPlace(&mut in_place));
            prop_assert!(separate == expected && in_place == expected, "{isa}");
        }
    }

    #[test]
    fn float_binaries_match_a_plain_loop(pairs in vec((-9.0f32..9.0, 0.1f32..9.0), 0..40)) {
        let (a, b): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let cases: [(_, OfTwo<f32>); 8] = [
            (FloatBinary::Add, |a, b| a + b),
            (FloatBinary::Sub, |a, b| a - b),
            (FloatBinary::Mul, |a, b| a * b),
            (FloatBinary::Div, |a, b| a / b),
            (FloatBinary::Minimum, f32::min),
            (FloatBinary::Maximum, f32::max),
            (FloatBinary::SquaredDifference, |a, b| (a - b) * (a - b)),
            (FloatBinary::Prelu, |a, b| if a < 0.0 { a * b } else { a }),
        ];
        for (binary, plain) in cases {
            let expected: Vec<_> = pairs.iter().map(|&(a, b)| plain(a, b).clamp(-5.0, 6.0)).collect();
            for isa in Isa::available() {
                let mut output = b.clone();
                binary.apply(isa, Operands { inputs: [Some(&a), None], output: &mut output, lines: None }, [-5.0, 6.0]);
                prop_assert_eq!(&output, &expected, "{:?} on {}", binary, isa);
            }
        }
    }

    #[test]
    fn quantized_binaries_are_within_a_rounding(types in quantized_types(), pairs in vec(any::<(i16, i16)>(), 0..90)) {
        let (a, b): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let real = |words, affine: Affine| {
            integers(types.element, words).into_iter().map(move |x| f64::from(affine.scale) * f64::from(x - affine.zero_point))
        };
        for arithmetic in [Arithmetic::Fast, Arithmetic::Exact] {
            let cases: [(_, OfTwo<f64>); 4] = [
                (QuantizedBinary::add(&types, arithmetic), |a, b| a + b),
                (QuantizedBinary::sub(&types, arithmetic), |a, b| a - b),
                (QuantizedBinary::mul(&types, arithmetic), |a, b| a * b),
                (QuantizedBinary::prelu(&types), |a, b| if a < 0.0 { a * b } else { a }),
            ];
            for (binary, plain) in cases {
                let reals = real(&a, types.inputs[0]).zip(real(&b, types.inputs[1]));
                for (got, (a, b)) in combined(binary, types.element, &a, &b).into_iter().zip(reals) {
                    let steps = plain(a, b) / f64::from(types.output.scale);
                    let [min, max] = types.bounds.map(f64::from);
                    let expected = (steps + f64::from(types.output.zero_point)).clamp(min, max);
                    // As in LiteRT, a product that outgrows 32 bits wraps.
                    prop_assert!((f64::from(got) - expected).abs() < 0.76 || steps.abs() > 1e9, "{binary:?}: {got}, {expected}");
                }
            }
        }
    }

    #[test]
    fn exact_products_round_as_a_multiplier_does(types in quantized_types(), a in vec(any::<i16>(), 0..90)) {
        let ([first, second], [min, max]) = (types.inputs, types.bounds);
        let [a_scale, b_scale, scale] = types.scales();
        let multiplier = Multiplier::new(a_scale * b_scale / scale);
        let expected = integers(types.element, &a).into_iter().map(|x| {
            let product = multiplier.apply((x - first.zero_point) * (x - second.zero_point));
            product.saturating_add(types.output.zero_point).clamp(min, max)
        });
        let product = QuantizedBinary::mul(&types, Arithmetic::Exact);
        prop_assert_eq!(combined(product, types.element, &a, &a), expected.collect::<Vec<_>>());
    }

    #[test]
    fn quantizing_undoes_dequantizing(types in quantized_types(), words in vec(any::<i16>(), 0..90)) {
        let (element, affine) = (types.element, types.output);
        let expected: Vec<_> = integers(element, &words).iter().map(|x| (x - affine.zero_point) as f32 * affine.scale).collect();
        for isa in Isa::available() {
            let (mut reals, mut back) = (vec![0.0; expected.len()], vec![0i16; words.len()]);
            dequantize(isa, element, affine, bytemuck::cast_slice(&words), &mut reals);
            prop_assert_eq!(&reals, &expected);
            for arithmetic in [Arithmetic::Fast, Arithmetic::Exact] {
                quantize(isa, arithmetic, element, affine, &reals, bytemuck::cast_slice_mut(&mut back));
                prop_assert_eq!(&back, &words);
            }
        }
    }

    #[test]
    fn requantizing_rounds_as_a_multiplier_does(from in quantized_types(), to in quantized_types(), words in vec(any::<i16>(), 0..90)) {
        let (from, to, [min, max]) = ((from.element, from.output), (to.element, to.output), to.element.range());
        let ratio = Multiplier::new(f64::from(from.1.scale) / f64::from(to.1.scale));
        let steps = integers(from.0, &words).into_iter().map(|x| ratio.apply(x - from.1.zero_point));
        let expected: Vec<_> = steps.map(|steps| (steps + to.1.zero_point).clamp(min, max)).collect();
        for isa in Isa::available() {
            let mut output = vec![0i16; expected.len()];
            requantize(isa, from, to, bytemuck::cast_slice(&words), bytemuck::cast_slice_mut(&mut output));
            prop_assert_eq!(&integers(to.0, &output)[..expected.len()], &expected);
        }
    }

    #[test]
    fn halves_widen_exactly(halves in vec((0..0x7C00u16).prop_map(f16::from_bits), 0..40)) {
        for isa in Isa::available() {
            let mut floats = vec![0.0; halves.len()];
            convert_floats::<_, f32>(isa, &halves, &mut floats);
            prop_assert!(floats.into_iter().eq(halves.iter().map(|half| half.to_f32())), "{isa}");
        }
    }
}

#[test]
fn sigmoid_and_tanh_of_every_half_are_within_one_step() {
    let input = Vec::from_iter((0..=u16::MAX).map(half::f16::from_bits));
    let cases: [(_, OfOne<'_>); 2] =
        [(Activation::Sigmoid, &|x| 1.0 / (1.0 + (-x).exp())), (Activation::Tanh, &f64::tanh)];
    for (function, exact) in cases {
        for isa in Isa::available() {
            let mut results = input.clone();
            function.apply(isa, InOut::InPlace(&mut results));
            for (x, y) in input.iter().zip(results) {
                let expected = half::f16::from_f64(exact(x.to_f64()));
                let steps = if x.is_infinite() { 0 } else { 1 };
                let is_close = y.to_bits().abs_diff(expected.to_bits()) <= steps || y.is_nan() && x.is_nan();
                assert!(is_close, "{function:?}({x}) is {y} on {isa}, not {expected}");
            }
        }
    }
}
