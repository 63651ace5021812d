use rulite_graph::options::{RandomOptions, RngAlgorithm, StablehloRngBitGeneratorOptions};
use rulite_tensor::{DType, Tensor, TensorInfo};

use crate::{Builtin, Standalone};

fn seeds() -> RandomOptions {
    RandomOptions { seed: 1, seed2: 2, ..Default::default() }
}

fn fill(op: Builtin, seeds: RandomOptions, len: i32) -> impl FnMut() -> Vec<f32> {
    let mut fill =
        Standalone::new(op, seeds).unwrap().input(Tensor::from_slice([1], &[len]).unwrap()).output(DType::F32);
    move || fill.run().unwrap()[0].data().unwrap().to_vec()
}

#[test]
fn seeded_streams_are_tensorflow_s() {
    for (op, expected) in [
        (Builtin::RandomUniform, [0.406_396_75, 0.857_599_6, 0.055_395_84]),
        (Builtin::RandomStandardNormal, [-1.046_779_3, 0.839_704_6, 1.235_836_4]),
    ] {
        let numbers = fill(op, seeds(), 3)();
        assert!(numbers.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-6), "{numbers:?}");
    }

    let multinomial = Standalone::new(Builtin::Multinomial, seeds()).unwrap();
    let logits = Tensor::from_slice([1, 4], &[0.0, 1.0, f32::NEG_INFINITY, 2.0]).unwrap();
    let drawn =
        multinomial.input(logits).input(Tensor::from_slice([], &[8]).unwrap()).output(DType::I64).run().unwrap();
    assert_eq!(drawn[0].data(), Ok(&[1i64, 3, 1, 1, 3, 3, 3, 3][..]));
}

#[test]
fn a_run_goes_on_from_the_next_whole_block() {
    let mut three = fill(Builtin::RandomUniform, seeds(), 3);
    three();
    assert_eq!(three(), fill(Builtin::RandomUniform, seeds(), 7)()[4..]);
}

#[test]
fn only_the_low_half_of_a_seed_counts() {
    let wide = RandomOptions { seed: 1 + (5 << 32), seed2: 2 - (1 << 32), ..Default::default() };
    assert_eq!(fill(Builtin::RandomUniform, wide, 4)(), fill(Builtin::RandomUniform, seeds(), 4)());
}

#[test]
fn more_numbers_than_the_limit_are_refused() {
    let (count, logits) = (Tensor::from_slice([1], &[1 << 28]).unwrap(), Tensor::from_slice([1, 1], &[0f32]).unwrap());
    let uniform = Standalone::new(Builtin::RandomUniform, seeds()).unwrap().output(DType::F32);
    let multinomial = Standalone::new(Builtin::Multinomial, seeds()).unwrap().input(logits).output(DType::I32);
    for operator in [uniform, multinomial] {
        assert!(operator.input(count.clone()).run().is_err_and(|error| error.to_string().contains("at most")));
    }
}

#[test]
fn streams_without_seeds_differ() {
    let numbers = || fill(Builtin::RandomUniform, RandomOptions::default(), 8)();
    assert_ne!(numbers(), numbers());
}

#[test]
fn bit_generators_give_their_published_answers_for_zeros() {
    for (algorithm, state, next_state, words) in [
        (RngAlgorithm::Threefry, &[0u64; 2][..], &[0u64, 1][..], &[0x6B20_0159u32, 0x99BA_4EFE][..]),
        (RngAlgorithm::Philox, &[0; 3], &[0, 1, 0], &[0x6627_E8D5, 0xE169_C58D, 0xBC57_AC4C]),
    ] {
        let outputs = Standalone::new(
            Builtin::StablehloRngBitGenerator,
            StablehloRngBitGeneratorOptions { algorithm, ..Default::default() },
        )
        .unwrap()
        .input(Tensor::from_slice([state.len()], state).unwrap())
        .output(DType::U64)
        .output(TensorInfo::new(DType::U32, [words.len()]))
        .run()
        .unwrap();
        assert_eq!((outputs[0].data(), outputs[1].data()), (Ok(next_state), Ok(words)), "{algorithm:?}");
    }
}
