use proptest::prelude::*;
use rulite_graph::Builtin;
use rulite_graph::options::{L2NormOptions, LocalResponseNormalizationOptions, SoftmaxOptions};
use rulite_tensor::{DType, f16};

use super::*;

/// The real numbers that a quantized tensor stands for.
fn reals(tensor: &Tensor) -> Vec<f32> {
    let affine = tensor.info().quantization.affine().unwrap();
    let real = |value: i32| (value - affine.zero_point) as f32 * affine.scale;
    match tensor.dtype() {
        DType::I8 => tensor.data::<i8>().unwrap().iter().map(|&value| real(value.into())).collect(),
        DType::U8 => tensor.data::<u8>().unwrap().iter().map(|&value| real(value.into())).collect(),
        _ => tensor.data::<i16>().unwrap().iter().map(|&value| real(value.into())).collect(),
    }
}

/// Holds a quantized operator against the same one on floats, which are first raised to `least`.
fn check_near_floats(op: Builtin, options: Options, input: &Tensor, like: &Tensor, least: f32, tolerance: f32) {
    let floats = vector(&reals(input));
    let expected = run(op, options.clone(), &[&floats], &floats).unwrap();
    let output = reals(&run(op, options, &[input], like).unwrap());
    for (got, expected) in output.into_iter().zip(expected.data::<f32>().unwrap()) {
        assert!((got - expected.max(least)).abs() <= tolerance, "{op:?} to {:?}: {got} for {expected}", like.info());
    }
}

fn softmax(beta: f32) -> Options {
    SoftmaxOptions { beta, ..Default::default() }.into()
}

#[test]
fn rows_whose_sums_overflow_in_litert_are_right() {
    let flat = quantized(vector(&[127i8; 40_000]), 0.1, -128);
    let words = quantized(vector(&[0i16]), 1.0 / 65536.0, -32768);
    check_near_floats(Builtin::Softmax, softmax(1.0), &flat, &words, 0.0, 0.6 / 65536.0);
    check_near_floats(Builtin::LogSoftmax, Options::None, &flat, &quantized(vector(&[0i8]), 0.0625, 127), -16.0, 0.04);
    let bytes = quantized(vector(&[0i8]), 1.0 / 128.0, 0);
    check_near_floats(Builtin::L2Normalization, L2NormOptions::default().into(), &flat, &bytes, -1.0, 0.6 / 128.0);
}

#[test]
fn softmax_takes_halves_and_empty_tensors_but_not_scalars() {
    let halves = |value| vector(&[f16::from_f32(value); 4]);
    check("halves", Builtin::Softmax, softmax(1.0), &[&halves(9.0)], halves(0.25));
    check(
        "rows of nothing",
        Builtin::Softmax,
        softmax(1.0),
        &[&tensor::<f32>(&[2, 0], &[])],
        tensor::<f32>(&[2, 0], &[]),
    );
    check_refused(run(Builtin::Softmax, softmax(1.0), &[&tensor(&[], &[1.0f32])], &vector(&[0.0f32])), "scalar");
}

#[test]
fn an_output_of_fixed_range_is_checked() {
    let input = quantized(vector(&[1i8]), 0.5, 0);
    check_refused(run(Builtin::LogSoftmax, Options::None, &[&input], &input), "must have 1/16 and 127");
}

#[test]
fn local_response_reaches_both_ends_of_its_window() {
    let input = tensor(&[1, 1, 1, 4], &[3.0f32, 0.0, 4.0, 12.0]);
    for (why, radius, lengths) in [
        ("each element alone", 0, [3.0, 1.0, 4.0, 12.0]),
        ("two to either side", 2, [5.0, 13.0, 13.0, 160f32.sqrt()]),
        ("more than there are", i32::MAX, [13.0; 4]),
    ] {
        let options =
            LocalResponseNormalizationOptions { radius, bias: 1e-20, alpha: 1.0, beta: 0.5, ..Default::default() };
        let expected =
            Vec::from_iter(input.data::<f32>().unwrap().iter().zip(lengths).map(|(value, length)| value / length));
        check(why, Builtin::LocalResponseNormalization, options, &[&input], tensor(&[1, 1, 1, 4], &expected));
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn bytes_stay_within_a_step_of_floats(
        values in prop::collection::vec(any::<i8>(), 1..40),
        scale in 0.001f32..0.5,
        beta in -2.0f32..2.0,
    ) {
        let unsigned = Vec::from_iter(values.iter().map(|value| value.cast_unsigned()));
        for (input, least) in [(vector(&values), -128), (vector(&unsigned), 0)] {
            let input = quantized(input, scale, 3);
            let like = |steps: f32, above_least| quantized(input.clone(), steps.recip(), least + above_least);
            check_near_floats(Builtin::Softmax, softmax(beta), &input, &like(256.0, 0), 0.0, 1.01 / 256.0);
            check_near_floats(Builtin::Softmax, softmax(beta), &input, &like(100.0, 7), 0.0, 0.51 / 100.0);
            check_near_floats(Builtin::LogSoftmax, Options::None, &input, &like(16.0, 255), -255.0 / 16.0, 0.5);
            let l2 = L2NormOptions::default().into();
            check_near_floats(Builtin::L2Normalization, l2, &input, &like(128.0, 128), -1.0, 1.01 / 128.0);
        }
    }

    #[test]
    fn softmax_of_words_stays_near_floats(
        values in prop::collection::vec(any::<i16>(), 1..10),
        scale in prop_oneof![1e-5f32..1e-3, Just(1e6)],
        beta in -2.0f32..2.0,
    ) {
        let (input, like) = (quantized(vector(&values), scale, 0), quantized(vector(&values), 1.0 / 32768.0, 0));
        check_near_floats(Builtin::Softmax, softmax(beta), &input, &like, 0.0, 1e-3);
    }
}
