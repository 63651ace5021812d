//! Text to token ids and back, by either kind of tokenizer.

use std::panic::{self, AssertUnwindSafe};

use tokenizers::{DecodeOptions, EncodeOptions, Override};

use crate::sentence_piece::SentencePiece;
use crate::{Container, Error, MemberKind, Result};

pub(crate) enum Tokenizer {
    HuggingFace(tokenizers::Tokenizer),
    SentencePiece(Box<SentencePiece>),
}

impl Tokenizer {
    pub(crate) fn of(container: &Container) -> Result<Self> {
        if let Some(json) = container.read(MemberKind::HuggingFaceTokenizer)? {
            return guarded(|| tokenizers::from_bytes(json)).map(Self::HuggingFace);
        }
        let missing = || Error::Unsupported("the file has no tokenizer; export it again with one".to_owned());
        let bytes = container.read(MemberKind::SentencePiece)?.ok_or_else(missing)?;
        Ok(Self::SentencePiece(SentencePiece::new(&bytes)?.into()))
    }

    /// How many ids there are.
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::HuggingFace(tokenizer) => tokenizer.get_vocab_size(true),
            Self::SentencePiece(model) => model.len(),
        }
    }

    /// It adds no start token.
    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        match self {
            Self::HuggingFace(tokenizer) => {
                let options = EncodeOptions::no_specials().with_padding(Override::Off).with_truncation(Override::Off);
                let encodings = guarded(|| tokenizer.encode(text, &options).wait())?;
                Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
            }
            Self::SentencePiece(model) => Ok(model.encode(text)),
        }
    }

    pub(crate) fn decode(&self, ids: &[u32]) -> Result<String> {
        match self {
            Self::HuggingFace(tokenizer) => guarded(|| tokenizer.decode(ids, &DecodeOptions::keep_specials())),
            Self::SentencePiece(model) => Ok(model.decode(ids)),
        }
    }

    /// How a template spells these special tokens.
    pub(crate) fn spelling(&self, ids: &[u32]) -> String {
        let piece = |&id: &u32| match self {
            Self::HuggingFace(tokenizer) => tokenizer.id_to_token(id),
            Self::SentencePiece(model) => model.spelling(id).map(String::from),
        };
        ids.iter().filter_map(piece).collect()
    }
}

/// The tokenizer's tables come from the file, and its library does not promise to survive damaged ones.
fn guarded<T, E: std::fmt::Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let result =
        panic::catch_unwind(AssertUnwindSafe(call)).map_err(|_| Error::damaged("tokenizer", "its tables disagree"))?;
    result.map_err(|error| Error::damaged("tokenizer", error))
}

/// Turns tokens into text as they come. A token's text can depend on the one before, or be a part of a character.
#[derive(Clone, Default)]
pub(crate) struct TextStream {
    /// Some tokens whose text is out, and then those that wait.
    ids: Vec<u32>,
    given: usize,
}

impl TextStream {
    pub(crate) fn after(prompt: &[u32]) -> Self {
        let ids = Vec::from_iter(prompt.last().copied());
        Self { given: ids.len(), ids }
    }

    /// The text that these tokens complete. If they are the last, a broken character becomes U+FFFD.
    pub(crate) fn push(&mut self, tokenizer: &Tokenizer, ids: &[u32], are_last: bool) -> Result<String> {
        // The prompt may have ended within a character's tokens.
        if tokenizer.decode(&self.ids[..self.given])?.ends_with(char::REPLACEMENT_CHARACTER) {
            self.ids.drain(..std::mem::take(&mut self.given));
        }
        self.ids.extend(ids);
        let (old, new) = self.ids.split_at(self.given);
        let (before, all) = (tokenizer.decode(old)?, tokenizer.decode(&self.ids)?);
        if new.is_empty() || (!are_last && all.ends_with(char::REPLACEMENT_CHARACTER)) {
            return Ok(String::new());
        }
        let text = all.strip_prefix(&before).map_or_else(|| tokenizer.decode(new), |text| Ok(text.to_owned()))?;
        self.ids.drain(..self.given);
        self.given = self.ids.len();
        Ok(text)
    }
}
