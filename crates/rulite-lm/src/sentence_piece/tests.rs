use super::file::Normalization;
use super::*;

/// Earlier pieces are merged first.
fn file() -> File {
    let special = [("<unk>", Kind::Unknown), ("<s>", Kind::Control), ("<b>", Kind::UserDefined)];
    let special = special.into_iter().chain([("<b>b", Kind::UserDefined), ("cc", Kind::Unused)]);
    let normal = ["bc", "ab", "aa", "▁a", "ccc", "▁▁", "a", "b", "c", "▁"].map(|text| (text, Kind::Normal));
    let pieces = (0u8..).zip(special.chain(normal));
    let pieces = pieces.map(|(id, (text, kind))| Piece { text: text.into(), score: -f32::from(id), kind: kind as i32 });
    let training = Training { algorithm: Training::BYTE_PAIRS, spaces_end_words: false };
    File { pieces: pieces.collect(), training, normalization: Normalization::default() }
}

fn pieces(file: File, text: &str) -> String {
    let model = SentencePiece::new(&file.encode_to_vec()).unwrap();
    Vec::from_iter(model.encode(text).into_iter().map(|id| model.spelling(id).unwrap())).join(" ")
}

/// Rules that replace `x` by `a`, and `xy` by ` b`.
fn rules() -> Vec<u8> {
    let mut nodes = [0u32; 1024];
    let [x, y] = [256 ^ u32::from(b'x'), 512 ^ u32::from(b'y')];
    nodes[0] = 256 << 10;
    nodes[x as usize] = (x ^ 512) << 10 | 1 << 8 | u32::from(b'x');
    nodes[y as usize] = (y ^ 768) << 10 | 1 << 8 | u32::from(b'y');
    (nodes[512], nodes[768]) = (1 << 31, 1 << 31 | 2);
    [4096].into_iter().chain(nodes).flat_map(u32::to_le_bytes).chain(*b"a\0 b\0").collect()
}

#[test]
fn the_best_pair_is_merged_first() {
    for (why, text, expected) in [
        ("by score, not by place", "abc", "▁a bc"),
        ("the leftmost of equals", "baaaaa", "▁ b aa aa a"),
        ("an unused piece leads on", "ccc", "▁ ccc"),
        ("or falls apart", "cc", "▁ c c"),
        ("unknown neighbours are one", "aéñb", "▁a <unk> b"),
        ("the longest symbol, which never merges", "a<b>bc<b>", "▁a <b>b c <b>"),
        ("no space comes before a start token", "<s>a<s>a", "<s> ▁a <s> ▁a"),
        ("extra spaces go", "  b   a ", "▁ b ▁a"),
        ("nothing", " ", ""),
    ] {
        assert_eq!(pieces(file(), text), expected, "{why}");
    }
}

#[test]
fn the_model_says_what_becomes_of_spaces_and_characters() {
    let with = |change: fn(&mut File), text| {
        let mut file = file();
        change(&mut file);
        pieces(file, text)
    };
    assert_eq!(with(|file| file.normalization.adds_space = Some(false), "b b"), "b ▁ b");
    assert_eq!(with(|file| file.normalization.trims_spaces = Some(false), " b "), "▁▁ b ▁");
    assert_eq!(with(|file| file.training.spaces_end_words = true, "b"), "b ▁");
    assert_eq!(with(|file| file.normalization.rules = rules(), "xyx xy"), "▁ b a ▁ b");
    let byte = |text: &str| Piece { text: text.into(), score: 0.0, kind: Kind::Byte as i32 };
    let mut file = file();
    file.pieces.extend(["<0xC3>", "<0xA9>"].map(byte));
    assert_eq!(pieces(file, "é"), "▁ <0xC3> <0xA9>");
}

#[test]
fn rules_that_are_cut_short_or_run_on_are_refused() {
    for rules in [rules()[..100].to_vec(), [rules(), vec![b'a'; 2000]].concat()] {
        let mut file = file();
        file.normalization.rules = rules;
        assert!(SentencePiece::of(file).is_err_and(|error| error.to_string().contains("its rules")));
    }
}

#[test]
fn no_damage_makes_it_panic() {
    let mut file = file();
    file.normalization.rules = rules();
    let (whole, mut refused) = (file.encode_to_vec(), 0);
    for at in 0..whole.len() {
        for flipped in [1, 0x80] {
            let mut bytes = whole.clone();
            bytes[at] ^= flipped;
            match SentencePiece::new(&bytes) {
                Ok(model) => assert!(model.encode("xé xy<b>\0ccc<s>").iter().all(|&id| (id as usize) < model.len())),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 0);
}
