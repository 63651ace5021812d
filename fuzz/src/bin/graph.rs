//! Well-formed files with any graph in them, prepared and run.

#![no_main]

use fastrand::Rng;
use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target};
use rulite_fuzz::{exercise, mutate};

fuzz_target!(|file: &[u8]| {
    if let Ok(model) = rulite::Model::from_bytes(file.to_vec()) {
        exercise::run(&model);
    }
});

fuzz_mutator!(|buffer: &mut [u8], len: usize, most: usize, seed: u32| {
    let file = mutate::mutated(&buffer[..len], &mut Rng::with_seed(seed.into()));
    put(&file, &mut buffer[..most]).unwrap_or(len.min(most))
});

fuzz_crossover!(|first: &[u8], second: &[u8], buffer: &mut [u8], seed: u32| {
    mutate::chained(first, second, &mut Rng::with_seed(seed.into())).and_then(|file| put(&file, buffer)).unwrap_or(0)
});

fn put(file: &[u8], buffer: &mut [u8]) -> Option<usize> {
    buffer.get_mut(..file.len())?.copy_from_slice(file);
    Some(file.len())
}
