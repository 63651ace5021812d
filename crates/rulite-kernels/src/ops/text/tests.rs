use rulite_graph::options::{LSHProjectionOptions, LshProjectionType, SkipGramOptions};
use rulite_tensor::{DType, Tensor};

use super::fingerprint::fingerprint;
use crate::{Builtin, Result, Standalone};

#[test]
fn fingerprints_are_tensorflow_s_in_every_range_of_lengths() {
    let bytes: Vec<u8> = (0..200).map(|index| (index * 7 + 1) as u8).collect();
    for (len, expected) in [
        (0, 0x9AE1_6A3B_2F90_404F),
        (3, 0x26B4_DA35_6B8B_9558),
        (5, 0x4D7B_2599_824E_B444),
        (12, 0x4BBF_2B58_E806_A1EB),
        (20, 0x337C_0522_3C60_16F3),
        (40, 0xE75E_3CEC_4CEE_5710),
        (64, 0x111F_A872_3E25_ADCA),
        (65, 0x0366_AB60_67B5_70B1),
        (128, 0xCE22_F72C_75B9_2BBF),
        (200, 0x723D_3955_8222_6C57),
    ] {
        assert_eq!(fingerprint(&bytes[..len]), expected, "{len} bytes");
    }
}

#[test]
fn a_sparse_projection_packs_the_dense_bits_and_negated_weights_flip_them() {
    let project = |kind, sign: f32| {
        let outputs = Standalone::new(Builtin::LshProjection, LSHProjectionOptions { kind, ..Default::default() })
            .unwrap()
            .constant(Tensor::from_slice([2, 3], &[0.1f32, 0.2, 0.3, 0.4, 0.5, 0.6]).unwrap())
            .input(Tensor::from_slice([2], &[12, 34]).unwrap())
            .input(Tensor::from_slice([2], &[sign, 2.0 * sign]).unwrap())
            .output(DType::I32)
            .run();
        outputs.unwrap()[0].data::<i32>().unwrap().to_vec()
    };
    let bits = project(LshProjectionType::Dense, 1.0);
    let packed = [0, 1].map(|hash| 8 * hash as i32 + 4 * bits[3 * hash] + 2 * bits[3 * hash + 1] + bits[3 * hash + 2]);
    assert_eq!(project(LshProjectionType::Sparse, 1.0), packed);
    assert!(project(LshProjectionType::Dense, -1.0).iter().zip(&bits).all(|(a, b)| a + b == 1));
}

fn skip_gram(sentence: &str, ngram_size: i32, max_skip_size: i32, include_all_ngrams: bool) -> Result<Tensor> {
    let operator = Standalone::new(
        Builtin::SkipGram,
        SkipGramOptions { ngram_size, max_skip_size, include_all_ngrams, ..Default::default() },
    )?;
    Ok(operator.input(Tensor::from_strings([1], &[sentence])?).output(DType::String).run()?.remove(0))
}

#[test]
fn grams_come_after_those_that_extend_them() {
    for (why, size, skip, shorter_too, expected) in [
        ("neighbours", 2, 0, false, &["a b", "b c"][..]),
        ("with a skip", 2, 1, false, &["a b", "a c", "b c"]),
        ("shorter ones too", 2, 0, true, &["a b", "a", "b c", "b", "c"]),
        ("too few words", 4, 0, true, &[]),
        ("no size", -1, 0, true, &[]),
    ] {
        let expected = Tensor::from_strings([expected.len()], expected).unwrap();
        assert_eq!(skip_gram(" a\t b\nc ", size, skip, shorter_too).unwrap(), expected, "{why}");
    }
}

#[test]
fn the_search_for_grams_is_bounded() {
    assert_eq!(skip_gram(&"a ".repeat(100), 100, 100, false).unwrap().shape()[..], [1], "dead ends are not explored");
    let long_words = format!("{} ", "a".repeat(10_000)).repeat(40);
    assert!(skip_gram(&long_words, 20, 40, false).is_err(), "there are 10^11 of these");
}
