use rulite::FilePart;
use rulite_lm::{Container, Error, LanguageModel, Sampling};

use crate::toy::{self, Design, SLOTS};
use crate::writing::container;

#[test]
fn logits_follow_from_the_tokens_whatever_the_cache_held() {
    for (recurrent, embedded) in [(false, false), (true, false), (false, true)] {
        let mut sections = toy::sections(toy::metadata(""), toy::graph(Design { recurrent, embedded }));
        sections.push((3, "tf_lite_embedder", toy::embedder()));
        let model = toy::load(container(&sections)).unwrap();
        assert_eq!(model.unused_graphs().is_empty(), embedded);

        let (mut decoder, mut random, mut tokens) = (model.decoder().unwrap(), fastrand::Rng::with_seed(1), Vec::new());
        for round in 0..300 {
            // Back to any place, and on to any other. The last slots are where a padded chunk would overhang.
            tokens.truncate(random.usize(..SLOTS));
            tokens.resize_with(random.usize(tokens.len().max(1)..=SLOTS), || random.u32(..20));
            if round % 50 == 0 {
                decoder = decoder.try_clone().unwrap();
            }
            let logits = decoder.logits(&tokens).unwrap();
            assert_eq!(Sampling::GREEDY.choose(logits, 0.0), Some(toy::next(&tokens, recurrent)), "{tokens:?}");
        }
    }
}

#[test]
fn bad_tokens_are_refused() {
    let mut decoder = toy::model().decoder().unwrap();
    assert!(matches!(decoder.logits(&[]), Err(Error::Invalid(_))));
    assert!(matches!(decoder.logits(&[999]), Err(Error::Invalid(_))));
    assert!(matches!(decoder.read(&[9; SLOTS + 1]), Err(Error::PromptTooLong { limit: SLOTS, .. })));
}

#[test]
fn of_several_caches_the_smallest_that_fits_is_taken() {
    let signatures = [
        ("prefill_4_cache_8", 4, 8),
        ("prefill_4_cache_32", 4, 32),
        ("decode_cache_32", 1, 32),
        ("decode_cache_8", 1, 8),
    ];
    let file = container(&toy::sections(toy::metadata(""), toy::graph_of(Design::default(), &signatures)));
    let file = Container::new(&FilePart::from_bytes(file)).unwrap();
    assert_eq!(LanguageModel::builder().from_container(&file).unwrap().context_length(), 32);
    for (wanted, length) in [(6, 6), (9, 9), (99, 32)] {
        let model = LanguageModel::builder().context_length(wanted).from_container(&file).unwrap();
        assert_eq!(model.context_length(), length);
        let (mut decoder, tokens) = (model.decoder().unwrap(), vec![11; length]);
        assert_eq!(Sampling::GREEDY.choose(decoder.logits(&tokens).unwrap(), 0.0), Some(toy::next(&tokens, false)));
    }
}
