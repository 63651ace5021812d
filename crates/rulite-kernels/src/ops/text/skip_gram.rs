//! SKIP_GRAM: the runs of words in a sentence, with up to so many words skipped between neighbours.

use std::ops::Range;

use rulite_graph::options::SkipGramOptions;
use rulite_tensor::DType;

use crate::error::{ensure, invalid};
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

/// The grams of a sentence can be exponentially many.
const MOST_BYTES: usize = 32 << 20;

pub(super) struct SkipGram {
    words_per_gram: usize,
    /// How far after a word the next may lie.
    reach: usize,
    shorter_too: bool,
}

impl SkipGram {
    pub(super) fn new(options: SkipGramOptions) -> Self {
        Self {
            words_per_gram: options.ngram_size.try_into().unwrap_or(0),
            reach: usize::try_from(options.max_skip_size).map_or(0, |skip| skip + 1),
            shorter_too: options.include_all_ngrams,
        }
    }

    /// Visits the positions of each gram's words, a gram after all that extend it.
    fn for_each_gram(&self, words: usize, mut visit: impl FnMut(&[usize]) -> Result<()>) -> Result<()> {
        if !(1..=words).contains(&self.words_per_gram) {
            return Ok(());
        }
        // The first position that cannot follow `gram`. It rules out dead ends, so the work follows the output.
        let end_after = |gram: &[usize]| {
            let room = if self.shorter_too { words } else { words + gram.len() + 1 - self.words_per_gram };
            gram.last().map_or(room, |last| room.min((last + 1).saturating_add(self.reach)))
        };
        let (mut gram, mut next) = (Vec::new(), 0);
        loop {
            if gram.len() < self.words_per_gram && next < end_after(&gram) {
                gram.push(next);
                next += 1;
                continue;
            }
            let Some(&last) = gram.last() else { return Ok(()) };
            if self.shorter_too || gram.len() == self.words_per_gram {
                visit(&gram)?;
            }
            gram.pop();
            next = last + 1;
        }
    }
}

impl Operator for SkipGram {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 1)?;
        require_type("input", node.input(0)?.dtype, &[DType::String])?;
        require_type("output", node.output(0)?.dtype, &[DType::String])
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let sentence = node.input(0)?.strings()?.get(0).ok_or_else(|| invalid!("the input holds no sentence"))?;
        ensure!(sentence.len() <= MOST_BYTES, "the sentence has {} bytes, but may have {MOST_BYTES}", sentence.len());
        let is_space = |byte: &u8| matches!(byte, b' ' | b'\t'..=b'\r');
        let words: Vec<&[u8]> = sentence.split(is_space).filter(|word| !word.is_empty()).collect();

        let (mut text, mut grams) = (Vec::new(), Vec::<Range<usize>>::new());
        self.for_each_gram(words.len(), |gram| {
            let start = text.len();
            for &word in gram {
                text.extend_from_slice(words[word]);
                text.push(b' ');
            }
            grams.push(start..text.len() - 1);
            ensure!(text.len() <= MOST_BYTES, "the grams take over {MOST_BYTES} bytes; use a shorter sentence");
            Ok(())
        })?;
        Ok(node.dynamic_output(0)?.set_strings([grams.len()], grams.iter().map(|gram| &text[gram.clone()]))?)
    }
}
