use std::fs;

use rulite_lm::{Error, LanguageModel, Result};
use zip::CompressionMethod;

use crate::toy::{self, Design};
use crate::writing::{bundle, container, field};

fn answer(model: &LanguageModel) -> Result<(Vec<u32>, Vec<u32>)> {
    let mut chat = model.conversation()?;
    chat.sampling.max_tokens = Some(20);
    let mut answer = chat.send("cab é")?;
    answer.try_for_each(|piece| piece.map(drop))?;
    Ok((answer.prompt_ids().to_vec(), answer.ids().to_vec()))
}

/// The program's tests, Python's and the fuzzer use that copy.
#[test]
fn the_stored_toy_is_this_one() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/toy.litertlm");
    if std::env::var_os("RULITE_WRITE_TOY").is_some() {
        fs::write(path, toy::file()).unwrap();
    }
    assert!(fs::read(path).unwrap() == toy::file(), "run this test with RULITE_WRITE_TOY=1");
    assert_eq!(answer(&LanguageModel::from_file(path).unwrap()).unwrap().0, [0, 1, 11, 18, 19, 4, 5, 3, 2]);
}

#[test]
fn task_bundles_of_either_age_give_the_same_answer() {
    let older = [field(6, "<s>"), field(5, "<e>"), field(8, [field(2, "<u>"), field(3, "<e><a>")].concat())].concat();
    for (metadata, method) in
        [(older, CompressionMethod::Stored), (toy::metadata(toy::TEMPLATE), CompressionMethod::Deflated)]
    {
        let members = [
            ("TF_LITE_PREFILL_DECODE", toy::graph(Design::default())),
            ("TOKENIZER_MODEL", toy::sentence_piece()),
            ("METADATA", metadata),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bundle(&members, method)).unwrap();
        assert_eq!(answer(&LanguageModel::from_file(&file).unwrap()).unwrap(), answer(&toy::model()).unwrap());
    }
    let other = bundle(&[("detector.tflite", Vec::new())], CompressionMethod::Stored);
    assert!(matches!(toy::load(other), Err(Error::NotALanguageModel)));
}

#[test]
fn what_is_missing_is_named() {
    let whole = || toy::sections(toy::metadata(""), toy::graph(Design::default()));
    for (sections, cause) in [
        (whole()[..2].to_vec(), "no graph \"prefill_decode\""),
        (whole()[2..].to_vec(), "no tokenizer"),
        (toy::sections(Vec::new(), toy::embedder()), "no signature `decode`"),
        (toy::sections(Vec::new(), toy::graph(Design { embedded: true, recurrent: false })), "no graph \"embedder\""),
        (toy::sections(vec![0xFF], Vec::new()), "metadata is unreadable"),
    ] {
        let error = toy::load(container(&sections)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_cut_file_is_refused_and_a_damaged_one_does_not_panic() {
    let (file, mut random) = (toy::file(), fastrand::Rng::with_seed(1));
    for len in (8..file.len()).step_by(97) {
        assert!(matches!(toy::load(file[..len].to_vec()), Err(Error::Damaged(_))), "{len}");
    }
    let error = toy::load(file[..40].to_vec()).unwrap_err().to_string();
    assert!(error.contains("cut short") && error.contains(".litertlm"), "{error}");
    let refused = (0..400).filter(|round| {
        let mut file = file.clone();
        let at = random.usize(..if round % 2 == 0 { 400 } else { file.len() });
        file[at] ^= random.u8(1..);
        toy::load(file).and_then(|model| answer(&model)).is_err()
    });
    assert!(refused.count() > 100);
}
