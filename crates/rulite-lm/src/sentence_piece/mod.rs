//! SentencePiece models that merge pairs, as those of published language models do.

mod file;
mod merge;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::iter;

use prost::Message;

use self::file::{File, Kind, Piece, Training};
use self::merge::{Merged, merged};
use self::rules::Rules;
use crate::{Error, Result};

const SPACE_MARK: char = '▁';

pub(crate) struct SentencePiece {
    file: File,
    /// The pieces that merging may make.
    ids: HashMap<String, u32>,
    /// The pieces that are found in a text as they stand, in the order of their spellings.
    symbols: Vec<u32>,
    bytes: [Option<u32>; 256],
    unknown: u32,
}

impl SentencePiece {
    pub(crate) fn new(bytes: &[u8]) -> Result<Self> {
        Self::of(File::decode(bytes).map_err(|error| Error::damaged("tokenizer", error))?)
    }

    fn of(file: File) -> Result<Self> {
        let (mut ids, mut symbols, mut bytes, mut unknown) = (HashMap::new(), Vec::new(), [None; 256], None);
        for (id, piece) in (0..).zip(&file.pieces) {
            match (piece.kind(), piece.byte()) {
                (_, Some(byte)) => bytes[usize::from(byte)] = Some(id),
                (Kind::Normal | Kind::Unused, _) => _ = ids.insert(piece.text.clone(), id),
                (Kind::Control | Kind::UserDefined, _) if !piece.text.is_empty() => symbols.push(id),
                (Kind::Unknown, _) => unknown = Some(id),
                _ => {}
            }
        }
        symbols.sort_by_key(|&id| &file.pieces[id as usize].text);
        let unknown = unknown.ok_or_else(|| Error::damaged("tokenizer", "it has no piece for unknown text"))?;
        if !Rules::new(&file.normalization.rules).is_some_and(|rules| rules.are_short()) {
            return Err(Error::damaged("tokenizer", "its rules for characters are cut short or run on"));
        }
        if file.training.algorithm != Training::BYTE_PAIRS {
            let message = "its SentencePiece model is not BPE; export it with a tokenizer.json";
            return Err(Error::Unsupported(message.to_owned()));
        }
        Ok(Self { file, ids, symbols, bytes, unknown })
    }

    /// How many ids there are.
    pub(crate) fn len(&self) -> usize {
        self.file.pieces.len()
    }

    pub(crate) fn spelling(&self, id: u32) -> Option<&str> {
        self.file.pieces.get(id as usize).map(|piece| &*piece.text)
    }

    /// Control pieces are found in the text too, since templates spell them out. What lies between is a text of its own.
    pub(crate) fn encode(&self, text: &str) -> Vec<u32> {
        let mut ids = Vec::new();
        for (stretch, control) in self.split(text, Kind::Control) {
            for (plain, symbol) in self.split(&self.normalized(stretch), Kind::UserDefined) {
                self.encode_plain(plain, &mut ids);
                ids.extend(symbol);
            }
            ids.extend(control);
        }
        ids
    }

    pub(crate) fn decode(&self, ids: &[u32]) -> String {
        let mut bytes = Vec::new();
        for piece in ids.iter().filter_map(|&id| self.file.pieces.get(id as usize)) {
            match piece.kind() {
                Kind::Control => {}
                Kind::Byte => bytes.extend(piece.byte()),
                _ => bytes.extend(piece.text.replace(SPACE_MARK, " ").bytes()),
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn encode_plain(&self, text: &str, ids: &mut Vec<u32>) {
        let as_piece = |text: &str| {
            let piece = self.piece(*self.ids.get(text)?);
            Some(Merged { score: piece.score, is_passing: piece.kind() == Kind::Unused })
        };
        for part in merged(text, as_piece) {
            if let Some(&id) = self.ids.get(part) {
                ids.push(id);
            } else if let Some(bytes) = part.bytes().map(|byte| self.bytes[usize::from(byte)]).collect() {
                ids.extend::<Vec<u32>>(bytes);
            } else if ids.last() != Some(&self.unknown) {
                ids.push(self.unknown);
            }
        }
    }

    /// Replaces characters by the model's rules, and deals with spaces as in its training.
    fn normalized(&self, whole: &str) -> String {
        let settings = &self.file.normalization;
        let (rules, mut text, mut replaced) = (Rules::new(&settings.rules), whole, String::new());
        while let Some(first) = text.chars().next() {
            let kept = |len: usize| (len, &text[..len]);
            let (len, mut new) = match self.symbol_at(text) {
                Some(id) => kept(self.piece(id).text.len()),
                None => rules.as_ref().and_then(|rules| rules.longest(text)).unwrap_or(kept(first.len_utf8())),
            };
            if settings.trims_spaces() && (replaced.is_empty() || replaced.ends_with(' ')) {
                new = new.trim_start_matches(' ');
            }
            replaced += new;
            text = &text[len..];
        }
        if whole.is_empty() || (replaced.is_empty() && settings.trims_spaces()) {
            return replaced;
        }
        let space = if settings.marks_spaces() { SPACE_MARK } else { ' ' }.to_string();
        let added = if settings.adds_space() { &*space } else { "" };
        let (before, after) = if self.file.training.spaces_end_words { ("", added) } else { (added, "") };
        let marked = before.to_owned() + &replaced.replace(' ', &space);
        [if settings.trims_spaces() { marked.trim_end_matches(&space) } else { &marked }, after].concat()
    }

    /// The text before each symbol of this kind, with that symbol, and then the rest.
    fn split<'a>(&self, text: &'a str, kind: Kind) -> impl Iterator<Item = (&'a str, Option<u32>)> {
        let mut rest = Some(text);
        iter::from_fn(move || {
            let (text, mut at) = (rest.take()?, 0);
            while let Some(first) = text[at..].chars().next() {
                let symbol = self.symbol_at(&text[at..]);
                let end = at + symbol.map_or(first.len_utf8(), |id| self.piece(id).text.len());
                if symbol.is_some_and(|id| self.piece(id).kind() == kind) {
                    rest = Some(&text[end..]);
                    return Some((&text[..at], symbol));
                }
                at = end;
            }
            Some((text, None))
        })
    }

    /// The longest symbol that `text` starts with.
    fn symbol_at(&self, text: &str) -> Option<u32> {
        let (mut candidates, mut longest) = (&self.symbols[..], None);
        for (at, byte) in text.as_bytes().iter().enumerate() {
            let byte_of = |id: u32| self.piece(id).text.as_bytes().get(at);
            candidates = &candidates[candidates.partition_point(|&id| byte_of(id) < Some(byte))..];
            candidates = &candidates[..candidates.partition_point(|&id| byte_of(id) == Some(byte))];
            let Some(&shortest) = candidates.first() else { break };
            if self.piece(shortest).text.len() == at + 1 {
                longest = Some(shortest);
            }
        }
        longest
    }

    fn piece(&self, id: u32) -> &Piece {
        &self.file.pieces[id as usize]
    }
}
