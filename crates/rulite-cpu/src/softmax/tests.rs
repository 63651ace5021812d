use proptest::prelude::*;

use super::*;
use crate::reduce::tests::{cpus, whole_floats};

fn plainly(function: RowFunction, row: &[f32]) -> Vec<f64> {
    let row = row.iter().map(|&value| f64::from(value));
    let logs = |scale: f64| {
        let peak = row.clone().map(|value| value * scale).fold(f64::MIN, f64::max);
        let log_sum = row.clone().map(|value| (value * scale - peak).exp()).sum::<f64>().ln();
        row.clone().map(move |value| value * scale - peak - log_sum)
    };
    match function {
        RowFunction::Softmax(scale) => logs(scale.into()).map(f64::exp).collect(),
        RowFunction::LogSoftmax => logs(1.0).collect(),
        RowFunction::L2Normalize(least) => {
            let length = row.clone().map(|value| value * value).sum::<f64>().sqrt().max(least.into());
            row.map(|value| value / length).collect()
        }
    }
}

fn check(function: RowFunction, width: usize, input: &[f32]) {
    let expected: Vec<f64> = input.chunks(width).flat_map(|row| plainly(function, row)).collect();
    for cpu in cpus() {
        let (mut separate, mut in_place) = (vec![f32::NAN; input.len()], input.to_vec());
        normalize_rows(&cpu, function, width, InOut::Separate(input, &mut separate));
        normalize_rows(&cpu, function, width, InOut::InPlace(&mut in_place));
        assert_eq!(separate, in_place);
        for (got, expected) in separate.into_iter().zip(&expected) {
            let error = (f64::from(got) - expected).abs();
            assert!(error <= 1e-6 + 1e-5 * expected.abs(), "{function:?} on {cpu:?}: {got} for {expected}");
        }
    }
}

#[test]
fn awkward_rows_stay_finite() {
    check(RowFunction::Softmax(1.0), 3, &[1e30, 1e30, -1e30, f32::NEG_INFINITY, -5000.0, -5001.0]);
    check(RowFunction::Softmax(0.0), 2, &[1.0, 2.0]);
    check(RowFunction::L2Normalize(1e-6), 2, &[0.0, 0.0]);
}

#[test]
fn many_rows_are_shared_among_threads() {
    check(RowFunction::Softmax(0.125), 100, &whole_floats(1, 30_000));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn rows_match_double_precision(
        rows in 1..40usize,
        width in prop_oneof![1..16usize, 1..150usize],
        scale in -1.0f32..1.0,
        seed in any::<u64>(),
    ) {
        for function in [RowFunction::Softmax(scale), RowFunction::LogSoftmax, RowFunction::L2Normalize(1e-6)] {
            check(function, width, &whole_floats(seed, rows * width));
        }
    }
}
