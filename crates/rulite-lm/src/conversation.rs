//! Messages, and the cache that has read them.

use crate::answer::Turn;
use crate::{Answer, Canceller, Decoder, Error, Message, Result, Role, Sampling};

/// A prompt with this many bytes for each token of the context cannot fit, and is refused unread.
const MOST_BYTES_PER_TOKEN: usize = 256;

/// A series of messages with one model. Each turn reads only what is new.
///
/// A turn that fails leaves the messages as they were, and the conversation goes on working.
///
/// ```no_run
/// use rulite_lm::{LanguageModel, Message, Role};
///
/// let mut chat = LanguageModel::from_file("model.litertlm")?.conversation()?;
/// chat.messages.push(Message::new(Role::System, "Answer in one sentence."));
/// chat.sampling.temperature = 0.7;
/// let text: String = chat.send("What is a comet?")?.collect::<Result<_, _>>()?;
/// # Ok::<(), rulite_lm::Error>(())
/// ```
#[derive(Debug)]
pub struct Conversation {
    /// All that was said. Change it freely between answers: what the cache holds is kept as far as it still applies.
    pub messages: Vec<Message>,
    /// How the next answer's tokens are chosen.
    pub sampling: Sampling,
    pub(crate) decoder: Decoder,
    pub(crate) turn: Turn,
    pub(crate) canceller: Canceller,
}

impl Conversation {
    pub(crate) fn new(decoder: Decoder) -> Self {
        Self {
            messages: Vec::new(),
            sampling: decoder.model.sampling(),
            decoder,
            turn: Turn::default(),
            canceller: Canceller::default(),
        }
    }

    /// Adds the user's message, and begins the answer. That is made, and added to the messages, as it is iterated.
    pub fn send(&mut self, text: impl Into<String>) -> Result<Answer<'_>> {
        let earlier = self.messages.len();
        self.messages.push(Message::new(Role::User, text));
        if let Err(error) = self.begin_reply(earlier) {
            self.messages.truncate(earlier);
            return Err(error);
        }
        Ok(self.answer())
    }

    /// Begins an answer to the messages as they are.
    pub fn reply(&mut self) -> Result<Answer<'_>> {
        self.begin_reply(self.messages.len())?;
        Ok(self.answer())
    }

    /// Begins to continue plain text, without a template. The messages take no part, and stay as they are.
    pub fn complete(&mut self, text: &str) -> Result<Answer<'_>> {
        self.begin(text.to_owned(), None)?;
        Ok(self.answer())
    }

    /// The latest answer, from where it was left.
    pub fn answer(&mut self) -> Answer<'_> {
        Answer(self)
    }

    /// Reads the messages now, so that later turns and clones need not.
    pub fn read_ahead(&mut self) -> Result<()> {
        let prompt = self.encode(&self.decoder.model.0.template.render(&self.messages, false)?)?;
        self.decoder.read(&prompt)
    }

    /// Another conversation that goes on from here, with a copy of the cache.
    pub fn try_clone(&self) -> Result<Self> {
        let (messages, turn) = (self.messages.clone(), self.turn.clone());
        Ok(Self { messages, turn, sampling: self.sampling, ..Self::new(self.decoder.try_clone()?) })
    }

    /// The tokens that the cache holds.
    pub fn tokens(&self) -> &[u32] {
        self.decoder.tokens()
    }

    /// A handle with which another thread can end an answer.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    fn begin_reply(&mut self, earlier: usize) -> Result<()> {
        if self.messages.is_empty() {
            return Err(Error::Invalid("there is no message to answer; add one first".to_owned()));
        }
        self.begin(self.decoder.model.0.template.render(&self.messages, true)?, Some(earlier))?;
        self.messages.push(Message::new(Role::Assistant, ""));
        Ok(())
    }

    fn begin(&mut self, text: String, earlier_messages: Option<usize>) -> Result<()> {
        self.sampling.check()?;
        let prompt = self.encode(&text)?;
        self.decoder.check(&prompt)?;
        self.turn =
            Turn::new(text, prompt, self.sampling, earlier_messages.map(|earlier| earlier..self.messages.len()));
        self.canceller.reset();
        Ok(())
    }

    /// A model may spell a word with other tokens than the tokenizer would. Its own are kept, as the cache has read those.
    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let (model, (said, said_ids)) = (&self.decoder.model, self.turn.transcript());
        let limit = model.context_length();
        if text.len() / MOST_BYTES_PER_TOKEN > limit {
            return Err(Error::Invalid(format!(
                "the prompt has {} bytes, but the model's context holds {limit} tokens; shorten it",
                text.len()
            )));
        }
        let ids = model.encode(text)?;
        if !said.is_empty()
            && text.starts_with(said)
            && let Some(new) = ids.strip_prefix(&*model.encode(said)?)
        {
            return Ok([said_ids, new].concat());
        }
        Ok(ids)
    }
}
