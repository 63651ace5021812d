use proptest::prelude::*;

use super::*;
use crate::reduce::tests::{cpus, dirty, noise, whole_floats};

const IMAGES: usize = 2;

/// Each output element in double precision, where it is exact.
fn blends<T: Copy + Into<f64>>(
    Bilinear { input: [height, width, channels], rows, columns }: Bilinear<'_>,
    input: &[T],
) -> Vec<f64> {
    let sides =
        |tap: &Tap| [(tap.lower as usize, 1.0 - f64::from(tap.weight)), (tap.upper as usize, tap.weight.into())];
    let mut blends = Vec::new();
    for image in input.chunks(height * width * channels) {
        for (row, column) in rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column))) {
            blends.extend((0..channels).map(|channel| {
                let corner =
                    |y: usize, (x, weight): (usize, f64)| image[(y * width + x) * channels + channel].into() * weight;
                sides(row)
                    .iter()
                    .map(|&(y, weight)| weight * sides(column).map(|x| corner(y, x)).iter().sum::<f64>())
                    .sum::<f64>()
            }));
        }
    }
    blends
}

fn check<T: Blend + Into<f64>>(plan: Bilinear<'_>, input: &[T], round: fn(f64) -> f64) {
    let expected: Vec<f64> = blends(plan, input).into_iter().map(round).collect();
    for cpu in cpus() {
        let mut scratch = dirty(Bilinear::scratch_len(&cpu, plan.output_row()));
        let mut output = vec![T::zeroed(); expected.len()];
        plan.run(&cpu, input, &mut output, Scratch::new(&mut scratch)).unwrap();
        assert!(output.into_iter().map(Into::into).eq(expected.iter().copied()), "{} on {cpu:?}", T::DTYPE);
    }
}

fn check_all(plan: Bilinear<'_>, seed: u64) {
    let count = IMAGES * plan.input.iter().product::<usize>();
    check(plan, &whole_floats(seed, count), |exact| exact);
    check::<i8>(plan, &noise(seed, count), f64::round);
    check::<u8>(plan, &noise(seed, count), f64::round);
    check::<i16>(plan, &noise(seed, count), f64::round);
    let input = noise::<u8>(seed, count);
    let expected: Vec<u8> = blends(plan, &input).into_iter().map(|exact| exact.round() as u8).collect();
    for cpu in cpus() {
        let mut output = vec![0; expected.len()];
        plan.run_in_floats(&cpu, &input, &mut output);
        assert_eq!(output, expected, "{cpu:?}");
    }
}

/// Taps in any order, with weights so short that no step rounds.
fn taps(input: u32) -> impl Strategy<Value = Vec<Tap>> {
    let tap = (0..input, 0..2u32, 0..32u8).prop_map(move |(lower, step, weight)| Tap {
        lower,
        upper: (lower + step).min(input - 1),
        weight: f32::from(weight) / 32.0,
    });
    prop::collection::vec(tap, 1..9)
}

#[test]
fn a_large_image_is_shared_among_threads() {
    let taps: Vec<_> =
        (0..44).map(|at| Tap { lower: at / 8, upper: at / 8 + 1, weight: (at % 8) as f32 / 8.0 }).collect();
    check_all(Bilinear { input: [7, 7, 21], rows: &taps, columns: &taps }, 1);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn blends_match_a_plain_loop(rows in taps(3), columns in taps(4), channels in 1..36usize, seed in any::<u64>()) {
        check_all(Bilinear { input: [3, 4, channels], rows: &rows, columns: &columns }, seed);
    }
}
