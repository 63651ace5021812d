use std::f32::consts::TAU;

use proptest::prelude::*;
use rulite_tensor::{Complex32, DType, Tensor};

use crate::flexbuffer::tests::custom_operator;
use crate::{Builtin, Options, Standalone};

fn floats(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}

fn rfft2d(input: Tensor, size: [i32; 2]) -> crate::Result<Vec<Tensor>> {
    let size = Tensor::from_slice([2], &size)?;
    Standalone::new(Builtin::Rfft2d, Options::None)?.input(input).constant(size).output(DType::Complex64).run()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn rfft2d_is_the_fourier_sum_of_the_cut_or_padded_input(
        (rows, columns, height, width) in (0..5usize, 0..10usize, 1..5usize, 1..10usize),
        values in prop::collection::vec(-1f32..1.0, 2 * 4 * 9),
    ) {
        let input = floats(&[2, rows, columns], &values[..2 * rows * columns]);
        let (output, bins) = (rfft2d(input, [height as i32, width as i32])?, width / 2 + 1);
        prop_assert_eq!(&output[0].shape()[..], [2, height, bins]);
        for (index, got) in output[0].data::<Complex32>()?.iter().enumerate() {
            let (matrix, u, v) = (index / bins / height, index / bins % height, index % bins);
            let term = |(y, x): (usize, usize)| {
                let turns = (u * y) as f32 / height as f32 + (v * x) as f32 / width as f32;
                Complex32::from_polar(values[(matrix * rows + y) * columns + x], -TAU * turns)
            };
            let places = (0..rows.min(height)).flat_map(|y| (0..columns.min(width)).map(move |x| (y, x)));
            prop_assert!((got - places.map(term).sum::<Complex32>()).norm() < 1e-4);
        }
    }
}

#[test]
fn rfft2d_refuses_lengths_that_it_cannot_plan() {
    for size in [[0, 4], [1, -4], [1, 1 << 30], [100_003, 1]] {
        assert!(rfft2d(floats(&[1, 1], &[1.0]), size).is_err(), "{size:?}");
    }
}

#[test]
fn a_spectrogram_has_a_row_for_each_whole_window_of_each_channel() {
    // The window is 0, 1/2, 1, 1/2. The first channel is steady and the second alternates.
    for (why, samples, squared, frames, expected) in [
        ("too short for a window", 3, 0.0, 0, &[][..]),
        ("magnitudes", 6, 0.0, 1, &[2.0, 1.0, 0.0, 0.0, 1.0, 2.0]),
        ("squares", 7, 1.0, 2, &[4.0, 1.0, 0.0, 4.0, 1.0, 0.0, 0.0, 1.0, 4.0, 0.0, 1.0, 4.0]),
    ] {
        let input = floats(&[samples, 2], &[1.0, 1.0, 1.0, -1.0].repeat(4)[..2 * samples]);
        let options = [("window_size", 4.0), ("stride", 3.0), ("magnitude_squared", squared)];
        let output = custom_operator("AudioSpectrogram", &options).input(input).output(DType::F32).run().unwrap();
        assert_eq!(output, [floats(&[2, frames, 3], expected)], "{why}");
    }
}

#[test]
fn loudness_moves_only_the_first_cepstral_coefficient() {
    let mfcc = |power: f32, rate: i32| {
        let options = [
            ("lower_frequency_limit", 20.0),
            ("upper_frequency_limit", 4000.0),
            ("filterbank_channel_count", 8.0),
            ("dct_coefficient_count", 3.0),
        ];
        let (spectrum, rate) = (floats(&[1, 1, 65], &[power; 65]), Tensor::from_slice([1], &[rate]).unwrap());
        let output = custom_operator("Mfcc", &options).input(spectrum).input(rate).output(DType::F32).run();
        output.map(|output| output[0].data::<f32>().unwrap().to_vec())
    };
    let (quiet, loud) = (mfcc(1.0, 8000).unwrap(), mfcc(100.0, 8000).unwrap());
    // Ten times the magnitude adds ln 10 to each of 8 filters, which the transform scales by the root of 2 / 8.
    for (index, rise) in [4.0 * 10f32.ln(), 0.0, 0.0].into_iter().enumerate() {
        assert!((loud[index] - quiet[index] - rise).abs() < 1e-5, "{quiet:?} to {loud:?}");
    }
    assert!(quiet[1] < 0.0, "higher filters are wider, so a flat spectrum rises");
    assert!(mfcc(1.0, 4000).is_err(), "the band lies past half the rate");
}

#[test]
fn a_hadamard_rotation_turns_unit_vectors_into_walsh_functions() {
    for size in [1usize, 4, 16, 64] {
        let matrix = |entry: &dyn Fn(usize, usize) -> f32| {
            floats(&[1, size * size], &(0..size * size).map(|at| entry(at / size, at % size)).collect::<Vec<_>>())
        };
        let identity = matrix(&|row, column| (row == column).into());
        let walsh = matrix(&|row, column| (-1f32).powi((row & column).count_ones() as i32) / (size as f32).sqrt());
        let rotation = custom_operator("aeq.hadamard_rotation", &[("hadamard_size", size as f32)]);
        assert_eq!(rotation.input(identity).output(DType::F32).run().unwrap(), [walsh], "size {size}");
    }
}
