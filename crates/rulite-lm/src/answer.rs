//! One answer, as it is made.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;

use crate::tokenizer::TextStream;
use crate::{Conversation, Decoder, Error, Result, Role, Sampling};

/// Why an answer ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The model chose to.
    Stop,
    /// It reached [`Sampling::max_tokens`].
    Limit,
    /// It was cancelled.
    Cancelled,
    /// It gave an error.
    Failed,
}

/// Ends the answer that a conversation is making, from any thread. The text so far stays.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// It has no effect on answers that begin later.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn reset(&self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

/// The pieces of an answer, each made when it is asked for. None is empty, and none splits a character.
#[derive(Debug)]
#[must_use = "an answer is made only as it is iterated"]
pub struct Answer<'a>(pub(crate) &'a mut Conversation);

impl Answer<'_> {
    /// All the tokens before the answer.
    pub fn prompt_ids(&self) -> &[u32] {
        &self.0.turn.ids[..self.0.turn.prompt_len]
    }

    /// The answer's tokens so far, without a stop.
    pub fn ids(&self) -> &[u32] {
        &self.0.turn.transcript().1[self.0.turn.prompt_len..]
    }

    /// Its text so far.
    pub fn text(&self) -> &str {
        &self.0.turn.text[self.0.turn.prompt_bytes..]
    }

    /// Why it ended, if it has.
    pub fn ending(&self) -> Option<Ending> {
        self.0.turn.ending
    }

    /// The next piece. The answer is cancelled if `goes_on`, which is asked every few microseconds, says no.
    pub fn next_while(&mut self, mut goes_on: impl FnMut() -> bool) -> Option<Result<String>> {
        let Conversation { messages, decoder, turn, canceller, .. } = &mut *self.0;
        while turn.ending.is_none() && turn.sampling.is_some() {
            let piece = turn.advance(decoder, &mut || !canceller.0.load(Ordering::Relaxed) && goes_on());
            if piece.is_err() {
                turn.ending = Some(Ending::Failed);
            }
            // The caller may have changed the messages meanwhile.
            if let Some(own) = turn.messages.clone()
                && messages.len() == own.end + 1
                && messages[own.end].role == Role::Assistant
            {
                match &piece {
                    Ok(piece) => messages[own.end].content += piece,
                    Err(_) => messages.truncate(own.start),
                }
            }
            if !piece.as_ref().is_ok_and(String::is_empty) {
                return Some(piece);
            }
        }
        None
    }
}

impl Iterator for Answer<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_while(|| true)
    }
}

/// A prompt and its answer.
#[derive(Clone, Default)]
pub(crate) struct Turn {
    text: String,
    prompt_bytes: usize,
    ids: Vec<u32>,
    prompt_len: usize,
    /// The ids that are known to be no part of a stop.
    settled: usize,
    stream: TextStream,
    sampling: Option<(Sampling, Rng)>,
    /// The messages that it added before the answer's own, unless it completes plain text.
    messages: Option<Range<usize>>,
    ending: Option<Ending>,
}

impl Turn {
    pub(crate) fn new(text: String, ids: Vec<u32>, sampling: Sampling, messages: Option<Range<usize>>) -> Self {
        Self {
            prompt_bytes: text.len(),
            prompt_len: ids.len(),
            settled: ids.len(),
            stream: TextStream::after(&ids),
            sampling: Some((sampling, sampling.seed.map_or_else(Rng::new, Rng::with_seed))),
            ending: None,
            text,
            ids,
            messages,
        }
    }

    /// The prompt and the answer so far, as text and as tokens.
    pub(crate) fn transcript(&self) -> (&str, &[u32]) {
        (&self.text, &self.ids[..self.settled])
    }

    /// Makes a token, and gives whatever text that settles.
    fn advance(&mut self, decoder: &mut Decoder, goes_on: &mut dyn FnMut() -> bool) -> Result<String> {
        self.ending = match self.draw(decoder, goes_on) {
            Err(Error::Runtime(rulite::Error::Cancelled)) => Some(Ending::Cancelled),
            ending => ending?,
        };
        let (model, answer) = (&decoder.model.0, &self.ids[self.prompt_len..]);
        let held_back = match (model.stops.ending(answer), self.ending) {
            (Some(stop), _) => {
                self.ending = Some(Ending::Stop);
                stop
            }
            (None, Some(_)) => 0,
            (None, None) => model.stops.begun(answer),
        };
        let settled = self.settled.max(self.ids.len() - held_back);
        let piece = self.stream.push(&model.tokenizer, &self.ids[self.settled..settled], self.ending.is_some())?;
        self.text += &piece;
        self.settled = settled;
        Ok(piece)
    }

    /// Adds a token, unless the answer is at its limit.
    fn draw(&mut self, decoder: &mut Decoder, goes_on: &mut dyn FnMut() -> bool) -> Result<Option<Ending>> {
        let (model, made) = (decoder.model.clone(), self.ids.len() - self.prompt_len);
        let Some((sampling, random)) =
            self.sampling.as_mut().filter(|(it, _)| it.max_tokens.is_none_or(|most| made < most))
        else {
            return Ok(Some(Ending::Limit));
        };
        if self.ids.len() > model.context_length() {
            return Err(Error::ContextFull { limit: model.context_length() });
        }
        let logits = decoder.logits_while(&self.ids, goes_on)?;
        for &id in &model.0.suppressed {
            logits.get_mut(id as usize).into_iter().for_each(|logit| *logit = f32::NEG_INFINITY);
        }
        let no_choice = || Error::Damaged("its weights give no token a finite score".to_owned());
        self.ids.push(sampling.choose(logits, random.f64()).ok_or_else(no_choice)?);
        Ok(None)
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("tokens", &self.ids.len()).field("ending", &self.ending).finish_non_exhaustive()
    }
}
