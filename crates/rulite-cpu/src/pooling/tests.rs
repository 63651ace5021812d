use proptest::prelude::*;

use super::*;
use crate::Padding;
use crate::reduce::tests::{cpus, dirty, noise, whole_floats};

type Kernel<T> = fn(&Pooling, &Cpu, &[T], &mut [T], [T; 2], Scratch<'_>) -> Result<()>;

/// Holds a kernel against `of_window`, which is given the elements of each window.
fn check<T: Number + Into<f64>>(
    (pooling, rows, columns): (&Pooling, Sweep, Sweep),
    input: &[T],
    bounds: [T; 2],
    kernel: Kernel<T>,
    of_window: fn(&[f64]) -> f64,
) {
    let channels = pooling.channels;
    let mut expected = Vec::new();
    for image in input.chunks(rows.input * columns.input * channels) {
        for at in 0..rows.output * columns.output * channels {
            let (y, x, channel) = (at / channels / columns.output, at / channels % columns.output, at % channels);
            let taps = rows.taps_inside(y).flat_map(|down| columns.taps_inside(x).map(move |across| (down, across)));
            let pixels =
                taps.map(|(down, across)| rows.input_at(y, down) * columns.input + columns.input_at(x, across));
            let window: Vec<f64> = pixels.map(|pixel| image[pixel * channels + channel].into()).collect();
            expected.push(of_window(&window).clamp(bounds[0].into(), bounds[1].into()));
        }
    }
    for cpu in cpus() {
        let (mut output, mut scratch) = (vec![T::ONE; expected.len()], dirty(pooling.scratch_len::<T>(&cpu)));
        kernel(pooling, &cpu, input, &mut output, bounds, Scratch::new(&mut scratch)).unwrap();
        let wrong = output.iter().zip(&expected).find(|&(&got, expected)| (got.into() - expected).abs() > 1e-4);
        assert_eq!(wrong, None, "{pooling:?} on {cpu:?}");
    }
}

fn check_all(batches: usize, rows: Sweep, columns: Sweep, channels: usize, seed: u64) {
    fn max(window: &[f64]) -> f64 {
        window.iter().copied().fold(f64::MIN, f64::max)
    }
    fn mean(window: &[f64]) -> f64 {
        window.iter().sum::<f64>() / window.len() as f64
    }
    let pooling = (&Pooling::new(batches, rows, columns, channels).unwrap(), rows, columns);
    let count = batches * rows.input * columns.input * channels;
    check(pooling, &whole_floats(seed, count), [-50.0, 120.0], Pooling::max, max);
    check(pooling, &whole_floats(seed, count), [-50.0, 120.0], Pooling::average, mean);
    check::<u8>(pooling, &noise(seed, count), [9, 250], Pooling::max, max);
    check::<i8>(pooling, &noise(seed, count), [-100, 127], Pooling::rounded_average, |window| mean(window).round());
    check::<i16>(pooling, &noise(seed, count), [-32768, 9000], Pooling::rounded_average, |window| mean(window).round());
}

fn sweeps() -> impl Strategy<Value = Sweep> {
    (1..9usize, 1..7usize, 1..4usize, any::<bool>()).prop_map(|(input, taps, stride, same)| {
        Sweep::new(input, taps, stride, 1, if same || taps > input { Padding::Same } else { Padding::Valid }).unwrap()
    })
}

#[test]
fn global_and_shared_poolings_match_a_plain_loop() {
    for (input, taps, padding) in [(7, 7, Padding::Valid), (36, 2, Padding::Same)] {
        let sweep = Sweep::new(input, taps, taps, 1, padding).unwrap();
        check_all(2, sweep, sweep, 33, 1);
    }
}

#[test]
fn small_windows_match_a_plain_loop() {
    for (taps, stride, padding) in [(2, 2, Padding::Same), (3, 2, Padding::Explicit(1, 1)), (3, 1, Padding::Valid)] {
        let sweep = Sweep::new(5, taps, stride, 1, padding).unwrap();
        [1, 3, 7, 16, 21, 64, 70].into_iter().for_each(|channels| check_all(2, sweep, sweep, channels, 1));
    }
}

#[test]
fn floats_round_the_greatest_sums_as_integers_do() {
    for (count, mean) in (1..=4096).map(|count| (count, 254)).chain((1..=16).map(|count| (count, 32766))) {
        for sum in (count / 2 - 1..=count / 2 + 1).map(|excess| mean * count + excess) {
            let quotient = (sum as f32 * (TIES_AWAY / count as f32)).round_ties_even();
            assert_eq!(quotient as i32, (sum + count / 2) / count, "{sum} / {count}");
        }
    }
}

#[test]
fn a_window_wholly_on_padding_is_refused() {
    let sweep = Sweep::new(4, 2, 1, 1, Padding::Explicit(0, 2)).unwrap();
    assert!(Pooling::new(1, sweep, sweep, 1).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn pooling_matches_a_plain_loop(
        batches in 1..3usize,
        rows in sweeps(),
        columns in sweeps(),
        channels in 1..36usize,
        seed in any::<u64>(),
    ) {
        check_all(batches, rows, columns, channels, seed);
    }
}
