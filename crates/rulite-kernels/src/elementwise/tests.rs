use proptest::collection::vec;
use proptest::prelude::*;
use rulite_cpu::CpuContext;
use rulite_tensor::{Affine, Bool, DType, Element, Quantization, Shape, Tensor, TensorInfo, f16};

use super::BinaryFunction::*;
use super::*;

fn list<T: Element>(values: &[T]) -> Tensor {
    Tensor::from_slice([values.len()], values).unwrap()
}

fn quantized<T: Element>(values: &[T], scale: f32, zero_point: i32) -> Tensor {
    list(values).with_quantization(Quantization::per_tensor(scale, zero_point))
}

fn packed(dtype: DType, len: usize, bytes: &[u8]) -> Tensor {
    Tensor::from_bytes(TensorInfo::new(dtype, [len]), bytes).unwrap()
}

fn flags<const N: usize>(values: [u8; N]) -> Tensor {
    packed(DType::Bool, N, &values)
}

/// The result, with the type, shape and quantization of `like`.
fn of_one(function: impl Into<Unary>, input: &Tensor, like: &Tensor) -> Result<Tensor> {
    let mut output = Tensor::zeroed(like.info().clone())?;
    unary(&Cpu::default(), Arithmetic::Exact, &function.into(), input.view(), output.view_mut())?;
    Ok(output)
}

fn of_two(function: impl Into<Binary>, [a, b]: [&Tensor; 2], like: &Tensor) -> Result<Tensor> {
    let mut output = Tensor::zeroed(like.info().clone())?;
    binary(&Cpu::default(), Arithmetic::Exact, function, [a.view(), b.view()], output.view_mut())?;
    Ok(output)
}

#[test]
fn binary_functions_hold_at_their_edges() {
    let (least, nan) = (i32::MIN, f32::NAN);
    let halves = |values: [f32; 2]| list(&values.map(f16::from_f32));
    let pot = |function: BinaryFunction| Binary { scaling: Scaling::PowersOfTwo, ..function.into() };
    #[rustfmt::skip]
    let cases: [(_, Binary, _, _, _); 18] = [
        ("integers wrap", Add.into(), list(&[i32::MAX]), list(&[1]), list(&[least])),
        ("limits apply to integers", Binary::clamped(Mul, 0.0, 6.0), list(&[-2i64, 2, 9]), list(&[2i64]), list(&[0i64, 4, 6])),
        ("division truncates", Div.into(), list(&[-7, least]), list(&[2, -1]), list(&[-3, least])),
        ("or rounds down", FloorDiv.into(), list(&[-7, 7, -6]), list(&[2, -2, 2]), list(&[-4, -4, -3])),
        ("a remainder follows the divisor", FloorMod.into(), list(&[-7, 7, least]), list(&[2, -2, -1]), list(&[1, -1, 0])),
        ("in floats too", FloorMod.into(), list(&[-7.5f32]), list(&[2.0f32]), list(&[0.5f32])),
        ("integer powers", Pow.into(), list(&[-2, 0, 2]), list(&[5, 0, 40]), list(&[-32, 1, 0])),
        ("a square among other powers", Pow.into(), list(&[3.0f32, 4.0]), list(&[2.0f32, 0.5]), list(&[9.0f32, 2.0])),
        ("right shifts are limited", ShiftRight.into(), list(&[-8i8]), list(&[-1i8, 2, 99]), list(&[-8i8, -2, -1])),
        ("left shifts run out", ShiftLeft.into(), list(&[3i16]), list(&[-1i16, 2, 16]), list(&[0i16, 12, 0])),
        ("halves", Sub.into(), halves([1.5, 2.0]), halves([0.25, 4.0]), halves([1.25, -2.0])),
        ("any byte but zero is true", And.into(), flags([2, 2]), flags([1, 0]), flags([1, 0])),
        ("NaN is not ordered", Compare(Comparison::LessEqual).into(), list(&[nan, 1.0, 2.0]), list(&[1.0f32]), flags([0, 1, 0])),
        ("nor equal", Compare(Comparison::NotEqual).into(), list(&[nan, 1.0]), list(&[nan, 1.0]), flags([1, 0])),
        ("real values are compared", Compare(Comparison::Less).into(), quantized(&[3i16, 5], 1e-5, 0), quantized(&[2i16], 2e-5, 0), flags([1, 0])),
        ("a shift rounds before adding", pot(Add), quantized(&[-1i16], 0.5, 0), quantized(&[3i16], 1.0, 0), quantized(&[2i16], 1.0, 0)),
        ("a quantized quotient", Div.into(), quantized(&[70u8, 10], 0.5, 10), quantized(&[1u8], 1.0, 4), quantized(&[60u8, 100], 0.25, 100)),
        ("a quantized squared difference", SquaredDifference.into(), quantized(&[9i8], 0.5, 1), quantized(&[1i8, 7], 1.0, 0), quantized(&[18i8, 18], 0.5, 0)),
    ];
    for (why, function, a, b, expected) in cases {
        assert_eq!(of_two(function, [&a, &b], &expected).unwrap(), expected, "{why}");
    }
}

#[test]
fn unary_functions_hold_at_their_edges() {
    let fake = Unary::FakeQuantize { range: [-0.1, 2.9], bits: 2, narrow: false };
    #[rustfmt::skip]
    let cases = [
        ("ties go to even", Unary::Round, list(&[0.5f32, 1.5, -2.5]), list(&[0.0f32, 2.0, -2.0])),
        ("zero has no sign", Unary::Sign, list(&[-3.0f64, -0.0, 2.0]), list(&[-1.0f64, 0.0, 1.0])),
        ("the least integer has no opposite", Activation::Abs.into(), list(&[i16::MIN, -2]), list(&[i16::MIN, 2])),
        ("a boundary starts a bucket", Unary::Bucketize([0.0, 10.0].into()), list(&[-1i64, 0, 10]), list(&[0, 1, 2])),
        ("the range moves to hold zero", fake, list(&[-1.0f32, 1.4, 9.0]), list(&[0.0f32, 1.0, 3.0])),
        ("integers wrap", Unary::Cast, list(&[257i64, -1]), list(&[1u8, 255])),
        ("floats saturate", Unary::Cast, list(&[-1.9f32, 1e9, f32::NAN]), list(&[-1i8, 127, 127])),
        ("wide integers keep their bits", Unary::Cast, list(&[(1i64 << 40) + 1]), list(&[1_099_511_627_777f64])),
        ("a fraction is true", Unary::Cast, list(&[f16::from_f32(0.5), f16::ZERO]), flags([1, 0])),
        ("an odd number of nibbles", Unary::Cast, packed(DType::I4, 3, &[0x7F, 0x08]), list(&[-1.0f32, 7.0, -8.0])),
        ("packing saturates", Unary::Cast, list(&[-9.0f32, 9.0, -1.0]), packed(DType::I2, 3, &[0b11_01_10])),
        ("float8 overflows to NaN", Unary::Cast, list(&[464.0f32, 465.0, -1.0625]), packed(DType::F8E4M3, 3, &[0x7E, 0x7F, 0xB8])),
        ("uint8 to int8", Unary::Quantize, quantized(&[0u8, 200], 0.5, 128), quantized(&[-128i8, 72], 0.5, 0)),
        ("int16 to int8", Unary::Quantize, quantized(&[-6i16, 999], 0.25, 0), quantized(&[-1i8, 127], 1.0, 1)),
        ("int32 to int16", Unary::Quantize, quantized(&[-6, 1 << 20], 0.25, 0), quantized(&[-2i16, 32767], 1.0, 0)),
        ("a limit in the output's steps", Activation::Clamp(0.0, 6.0).into(), quantized(&[-9i8, 3, 9], 1.0, 0), quantized(&[2i8, 8, 14], 0.5, 2)),
        ("the logarithm of zero", Activation::Log.into(), quantized(&[0i8, 100], 0.1, 0), quantized(&[-128i8, 23], 0.1, 0)),
        ("the inverse root of zero", Activation::Rsqrt.into(), quantized(&[0i8, 16], 0.25, 0), quantized(&[127i8, 50], 0.01, 0)),
    ];
    for (why, function, input, expected) in cases {
        assert_eq!(of_one(function, &input, &expected).unwrap(), expected, "{why}");
    }
}

#[test]
fn what_has_no_result_is_refused() {
    let (integers, bytes) = (list(&[1, 0, -1]), quantized(&[3i8, 2], 1.0, 3));
    for (result, expected) in [
        (of_two(FloorMod, [&integers, &integers], &integers), "element 1 of input 1 is zero"),
        (of_two(Pow, [&integers, &integers], &integers), "element 2 of input 1 is a negative exponent"),
        (of_two(Div, [&bytes, &bytes], &bytes), "element 0 of input 1 is zero"),
        (of_one(Activation::Sqrt, &bytes, &bytes), "element 1 of input 0 is negative"),
        (of_two(Add, [&integers, &list(&[1, 2])], &integers), "do not broadcast"),
        (of_two(Add, [&integers, &integers], &list(&[0])), "the output has shape [1]"),
        (of_two(Add, [&bytes, &list(&[1i8])], &bytes), "no scale and zero point"),
        (of_two(Binary::clamped(Pow, 0.0, 1.0), [&integers, &integers], &integers), "an activation after Pow"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn magnitudes_neither_overflow_nor_vanish() {
    let parts = [[3.0, -4.0], [3e30, 4e30], [3e-30, 4e-30], [f32::NAN, f32::NEG_INFINITY]];
    let numbers = list(&parts.map(|[real, imaginary]| rulite_tensor::Complex32::new(real, imaginary)));
    let magnitudes = of_one(Unary::ComplexAbs, &numbers, &list(&[0.0f32; 4])).unwrap();
    assert_eq!(magnitudes.data::<f32>().unwrap(), parts.map(|[real, imaginary]| libm::hypotf(real, imaginary)));
}

#[test]
fn halves_are_quantized_and_dequantized_as_singles_are() {
    // More than one batch of the conversion, and an odd number of nibbles.
    let halves = Vec::from_iter((0..3 * 401).map(|at| f16::from_f32((at as f32).sin() * 4.0)));
    let halves = Tensor::from_slice([3, 401], &halves).unwrap();
    let singles =
        of_one(Unary::Cast, &halves, &Tensor::zeroed(TensorInfo::new(DType::F32, [3, 401])).unwrap()).unwrap();
    let rows = [0.02, 0.05, 0.5].map(|scale| Affine { scale, zero_point: 0 });
    for (dtype, quantization) in [
        (DType::I8, Quantization::per_tensor(0.03, 4)),
        (DType::U8, Quantization::per_tensor(0.03, 128)),
        (DType::I16, Quantization::per_tensor(0.001, 0)),
        (DType::I4, Quantization::per_tensor(0.5, 0)),
        (DType::I8, Quantization::per_channel(0, rows)),
    ] {
        let like = Tensor::zeroed(TensorInfo::new(dtype, [3, 401])).unwrap().with_quantization(quantization);
        let integers = of_one(Unary::Quantize, &singles, &like).unwrap();
        assert_eq!(of_one(Unary::Quantize, &halves, &like).unwrap(), integers, "{dtype}");
        let reals = of_one(Unary::Cast, &of_one(Unary::Dequantize, &integers, &singles).unwrap(), &halves).unwrap();
        assert_eq!(of_one(Unary::Dequantize, &integers, &halves).unwrap(), reals, "{dtype}");
    }
    assert_eq!(of_one(Unary::Quantize, &singles, &halves).unwrap(), halves, "between floats it is a cast");
}

#[test]
fn fast_arithmetic_rounds_the_factor_between_halves_and_int8() {
    let half = |value: f32| list(&[f16::from_f32(value)]);
    for (why, function, input, expected) in [
        ("0.02 becomes 0.020004", Unary::Dequantize, quantized(&[-55i8], 0.02, 0), half(-1.1005859)),
        ("33.333 becomes 33.344, and passes a tie", Unary::Quantize, half(2.984375), quantized(&[104i8], 0.03, 4)),
        ("an inverse that no half holds is kept", Unary::Quantize, half(1e-4), quantized(&[100i8], 1e-6, 0)),
    ] {
        let mut output = Tensor::zeroed(expected.info().clone()).unwrap();
        unary(&Cpu::default(), Arithmetic::Fast, &function, input.view(), output.view_mut()).unwrap();
        assert_eq!(output, expected, "{why}");
    }
}

#[test]
fn every_float8_survives_a_round_trip() {
    for (dtype, finite) in [(DType::F8E4M3, 0x7F), (DType::F8E5M2, 0x7C)] {
        let codes: Vec<u8> = (0..=255).filter(|code| code & 0x7F < finite).collect();
        let narrow = packed(dtype, codes.len(), &codes);
        let wide = of_one(Unary::Dequantize, &narrow, &list(&vec![0f32; codes.len()])).unwrap();
        assert_eq!(of_one(Unary::Cast, &wide, &narrow).unwrap(), narrow, "{dtype}");
    }
}

#[test]
fn quantized_activations_follow_the_float_ones() {
    use Activation::*;
    let bytes: Vec<i8> = (-128..=127).collect();
    let words: Vec<i16> = bytes.iter().map(|&byte| i16::from(byte) * 251).collect();
    for activation in [LeakyRelu(-0.3), Elu, HardSwish, Sigmoid, Tanh, Gelu, GeluTanh, Abs] {
        let range = if matches!(activation, Sigmoid | Tanh) { 1.0 } else { 8.0 };
        for (input, like, step) in [
            (quantized(&bytes, 0.04, 9), quantized(&bytes, range / 120.0, -3), range / 120.0),
            (quantized(&words, 2e-4, 0), quantized(&words, range / 32768.0, 0), range / 32768.0 * 8.0),
        ] {
            let floats = list(&[0f32; 256]);
            let real = |tensor: &Tensor| of_one(Unary::Dequantize, tensor, &floats).unwrap();
            let got = real(&of_one(activation, &input, &like).unwrap());
            let expected = of_one(activation, &real(&input), &floats).unwrap();
            for (got, expected) in got.data::<f32>().unwrap().iter().zip(expected.data::<f32>().unwrap()) {
                assert!((got - expected).abs() <= step, "{activation:?} of {}: {got}, not {expected}", input.dtype());
            }
        }
    }
}

#[test]
fn int16_gelu_leaves_the_outputs_zero_point_out_as_litert_does() {
    let input = quantized(&[-32768i16, -8192, 0, 8192, 24576], 5e-5, 0);
    let expected = quantized(&[-277i16, -466, 0, 900, 3647], 3e-4, 700);
    assert_eq!(of_one(Activation::Gelu, &input, &expected).unwrap(), expected);
    assert!(of_one(Activation::Exp, &input, &expected).unwrap_err().to_string().contains("zero point is 700"));
}

/// The expected values are LiteRT's, chosen where the plainest computation gives others.
#[test]
fn quantized_activations_round_as_litert_does() {
    use Activation::*;
    #[rustfmt::skip]
    let cases = [
        ("scales are divided in f64", Clamp(0.0, f32::INFINITY), quantized(&[12242i16, 29845, 26538], 0.00017405389, 0), quantized(&[9032i16, 22020, 19580], 0.00023590011, 0)),
        ("an interpolated sigmoid", Sigmoid, quantized(&[19899i16, 20697, -29716], 5.8413643e-05, 0), quantized(&[24962i16, 25236, 4911], 3.0517578e-05, 0)),
        ("the same table", Tanh, quantized(&[-12460i16, -6762, 1623], 7.353518e-05, 0), quantized(&[-23729i16, -15071, 3893], 3.0517578e-05, 0)),
        ("an interpolated function", Exp, quantized(&[6320i16, 9956, 5651], 0.00012044159, 0), quantized(&[15789i16, 24464, 14566], 0.000135582, 0)),
        ("products of 16 bits", HardSwish, quantized(&[42i8, 47], 0.071142435, 19), quantized(&[27i8, 65], 0.010074853, -99)),
        ("a root is truncated", Sqrt, quantized(&[1958i16, 11017, 17182], 0.0001033282, 0), quantized(&[3132i16, 7431, 9280], 0.0001435703, 0)),
    ];
    for (why, activation, input, expected) in cases {
        assert_eq!(of_one(activation, &input, &expected).unwrap(), expected, "{why}");
    }
}

#[test]
fn each_channel_and_block_has_its_own_scale() {
    let affines = [1.0, 2.0, 4.0].map(|scale| Affine { scale, zero_point: 1 });
    let blocks = Quantization::blockwise([2, 2], list(&[1f32, 2.0, 4.0, 8.0]), None);
    for (why, quantization, expected) in [
        ("rows", Quantization::per_channel(0, affines), [1f32, 1.0, 1.0, 2.0, 2.0, 2.0, 4.0, 4.0, 4.0]),
        ("columns", Quantization::per_channel(1, affines), [1.0, 2.0, 4.0, 1.0, 2.0, 4.0, 1.0, 2.0, 4.0]),
        ("ragged blocks", blocks, [2.0, 2.0, 4.0, 2.0, 2.0, 4.0, 8.0, 8.0, 16.0]),
    ] {
        let info = TensorInfo::new(DType::I4, [3, 3]).with_quantization(quantization);
        let twos = Tensor::from_bytes(info, &[0x22, 0x22, 0x22, 0x22, 0x02]).unwrap();
        let expected = Tensor::from_slice([3, 3], &expected).unwrap();
        assert_eq!(of_one(Unary::Dequantize, &twos, &expected).unwrap(), expected, "{why}");
        assert_eq!(of_one(Unary::Quantize, &expected, &twos).unwrap(), twos, "{why}");
    }
}

/// Three shapes that broadcast, with up to some tiles of elements.
fn shapes() -> impl Strategy<Value = [Shape; 3]> {
    let dim = prop_oneof![4 => 0..6usize, 2 => 6..50usize, 1 => 1000..2500usize];
    (vec((dim, any::<[bool; 3]>()), 0..5), any::<[bool; 3]>()).prop_map(|(mut axes, trimmed)| {
        while axes.iter().map(|(dim, _)| dim).product::<usize>() > 40_000 {
            axes.remove(0);
        }
        [0, 1, 2].map(|input| {
            let dims = axes.iter().map(|&(dim, kept)| if kept[input] { dim } else { 1 });
            dims.skip_while(|&dim| trimmed[input] && dim == 1).collect()
        })
    })
}

/// For each element of `output`, the position of the one that is broadcast to it from `input`.
fn positions(input: &Shape, output: &Shape) -> impl Iterator<Item = usize> {
    let axes: Vec<_> = input
        .iter()
        .copied()
        .zip(input.strides().to_vec())
        .rev()
        .zip(output.strides().to_vec().into_iter().rev())
        .collect();
    (0..output.elements()).map(move |at| axes.iter().map(|&((dim, stride), step)| at / step % dim * stride).sum())
}

fn numbered<T: Element>(shape: &Shape, number: impl Fn(usize) -> T) -> Tensor {
    Tensor::from_slice(shape.clone(), &(0..shape.elements()).map(number).collect::<Vec<_>>()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(128))]

    #[test]
    fn broadcasting_pairs_the_right_elements([first, second, third] in shapes(), threads in 1..4usize) {
        let cpu = CpuContext::builder().threads(threads).build().unwrap().cpu(threads);

        let (a, b) = (numbered(&first, |at| at as f32), numbered(&second, |at| at as f32 * 3.0));
        let plan = Binary::from(Sub).plan([a.info(), b.info()], a.info(), Arithmetic::Fast).unwrap();
        let pairs = positions(&first, plan.shape()).zip(positions(&second, plan.shape()));
        let expected: Vec<_> = pairs.map(|(a, b)| a as f32 - b as f32 * 3.0).collect();
        let mut inputs = [Some(a.view().bytes()), Some(b.view().bytes())];
        let mut output = vec![0f32; expected.len()];
        if let Some(overwritten) = (0..2).find(|&input| plan.allows_in_place(input) && !output.is_empty()) {
            bytemuck::cast_slice_mut(&mut output).copy_from_slice(inputs[overwritten].take().unwrap());
        }
        plan.run(&cpu, inputs, bytemuck::cast_slice_mut(&mut output)).unwrap();
        prop_assert!(output == expected);

        let condition = numbered(&third, |at| Bool::from(at % 3 == 0));
        let (a, b) = (numbered(&first, |at| at as i64), numbered(&second, |at| !at as i64));
        let shape = Broadcast::new([&first, &second, &third]).unwrap().shape().clone();
        let choices = positions(&first, &shape).zip(positions(&second, &shape));
        let expected = positions(&third, &shape).zip(choices).map(|(at, (a, b))| if at % 3 == 0 { a } else { !b } as i64);
        let mut output = numbered(&shape, |_| 0i64);
        select(&cpu, condition.view(), [a.view(), b.view()], output.view_mut()).unwrap();
        prop_assert!(output.data::<i64>().unwrap().iter().copied().eq(expected));
    }
}

#[test]
fn threads_share_packed_elements_by_whole_bytes() {
    let (rows, columns) = (7, 9001);
    let affines = (0..rows).map(|row| Affine { scale: row as f32, zero_point: 0 });
    let info = TensorInfo::new(DType::U4, [rows, columns]).with_quantization(Quantization::per_channel(0, affines));
    let input = Tensor::from_bytes(info, &vec![0x21; (rows * columns).div_ceil(2)]).unwrap();
    let mut output = numbered(input.shape(), |_| 0f32);
    let cpu = CpuContext::builder().threads(3).build().unwrap().cpu(3);
    unary(&cpu, Arithmetic::Fast, &Unary::Dequantize, input.view(), output.view_mut()).unwrap();
    assert!(output == numbered(input.shape(), |at| (at / columns * (1 + at % 2)) as f32));
}
