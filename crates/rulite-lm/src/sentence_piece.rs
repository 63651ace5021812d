//! SentencePiece models.

use std::cmp::Reverse;
use std::error::Error;

use kitoken::{Definition, Kitoken, SpecialTokenKind};
use prost::Message;

pub(crate) struct SentencePiece {
    encoder: Kitoken,
    /// The encoder forgets the pieces that it never gives, but a model may give any.
    pub(crate) pieces: Vec<Piece>,
}

#[derive(Message)]
struct Pieces {
    #[prost(message, repeated, tag = "1")]
    all: Vec<Piece>,
}

#[derive(Message)]
pub(crate) struct Piece {
    #[prost(string, tag = "1")]
    pub(crate) text: String,
    #[prost(int32, tag = "3")]
    kind: i32,
}

impl Piece {
    const CONTROL: i32 = 3;
    const BYTE: i32 = 6;
}

impl SentencePiece {
    /// `None` unless it merges pairs.
    pub(crate) fn new(bytes: &[u8]) -> Result<Option<Self>, Box<dyn Error>> {
        let (pieces, mut definition) = (Pieces::decode(bytes)?.all, Definition::from_sentencepiece_slice(bytes)?);
        // The library's unigram encoder gives other ids than SentencePiece. Published language models merge pairs.
        if !matches!(definition.model, kitoken::Model::BytePair { .. }) {
            return Ok(None);
        }
        // As SentencePiece does: only symbols that the model has, the longest first, and pieces that may span a space.
        definition
            .specials
            .retain(|special| pieces.get(special.id as usize).is_some_and(|piece| !piece.text.is_empty()));
        definition.specials.sort_by_key(|special| Reverse(special.bytes.len()));
        definition.config.split.clear();
        Ok(Some(Self { encoder: Kitoken::from_definition(definition)?, pieces }))
    }

    /// Control pieces are found in the text too, since templates spell them out.
    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>, kitoken::EncodeError> {
        self.encoder.encode(text, &[SpecialTokenKind::Control, SpecialTokenKind::Priority][..])
    }

    pub(crate) fn decode(&self, ids: &[u32]) -> String {
        let mut bytes = Vec::new();
        for Piece { text, kind } in ids.iter().filter_map(|&id| self.pieces.get(id as usize)) {
            match *kind {
                Piece::CONTROL => {}
                // Such as `<0xC3>`.
                Piece::BYTE => bytes.extend(text.get(3..5).and_then(|digits| u8::from_str_radix(digits, 16).ok())),
                _ => bytes.extend(text.replace('▁', " ").bytes()),
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
