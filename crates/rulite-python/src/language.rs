//! Language models. All that takes time runs without the GIL.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, TryLockError};

use pyo3::prelude::*;
use rulite_lm::{Canceller, Ending, Error, Message};

use crate::{runtime_error, signals, value_error};

/// The temperature, top-k, top-p, the seed and the most tokens.
type Sampling = (f32, Option<usize>, f32, Option<u64>, Option<usize>);

/// Roles and contents.
type Messages = Vec<(String, String)>;

#[pyclass(frozen, module = "rulite._native")]
pub(crate) struct LanguageModel(rulite_lm::LanguageModel);

#[pymethods]
impl LanguageModel {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, threads: Option<usize>, context_length: Option<usize>) -> PyResult<Self> {
        let builder =
            threads.into_iter().fold(rulite_lm::LanguageModel::builder(), |builder, threads| builder.threads(threads));
        let builder = context_length.into_iter().fold(builder, |builder, tokens| builder.context_length(tokens));
        py.detach(|| builder.from_file(path)).map(Self).map_err(value_error)
    }

    /// Preparation keeps the GIL, as a session's does.
    fn conversation(&self) -> PyResult<Conversation> {
        self.0.conversation().map(Conversation::new).map_err(exception)
    }

    fn context_length(&self) -> usize {
        self.0.context_length()
    }

    fn unused_graphs(&self) -> &[String] {
        self.0.unused_graphs()
    }

    fn sampling(&self) -> Sampling {
        let rulite_lm::Sampling { temperature, top_k, top_p, seed, max_tokens, .. } = self.0.sampling();
        (temperature, top_k, top_p, seed, max_tokens)
    }

    fn encode(&self, py: Python<'_>, text: &str) -> PyResult<Vec<u32>> {
        py.detach(|| self.0.encode(text)).map_err(exception)
    }

    fn decode(&self, ids: Vec<u32>) -> PyResult<String> {
        self.0.decode(&ids).map_err(exception)
    }
}

#[pyclass(frozen, module = "rulite._native")]
pub(crate) struct Conversation {
    inner: Mutex<rulite_lm::Conversation>,
    canceller: Canceller,
}

impl Conversation {
    fn new(inner: rulite_lm::Conversation) -> Self {
        Self { canceller: inner.canceller(), inner: Mutex::new(inner) }
    }

    fn lock(&self) -> PyResult<MutexGuard<'_, rulite_lm::Conversation>> {
        self.inner.try_lock().or_else(|error| match error {
            TryLockError::Poisoned(poisoned) => Ok(poisoned.into_inner()),
            TryLockError::WouldBlock => {
                Err(runtime_error("another thread is using this conversation; give each a `copy()`"))
            }
        })
    }

    fn with_messages(&self, messages: Messages) -> PyResult<MutexGuard<'_, rulite_lm::Conversation>> {
        let messages = messages.into_iter().map(|(role, content)| Ok(Message::new(role.parse()?, content)));
        let mut inner = self.lock()?;
        inner.messages = messages.collect::<Result<_, _>>().map_err(exception)?;
        Ok(inner)
    }
}

#[pymethods]
impl Conversation {
    /// Begins to continue `text`, or else to answer the messages.
    fn begin(&self, py: Python<'_>, messages: Messages, text: Option<&str>, sampling: Sampling) -> PyResult<()> {
        let inner = &mut *self.with_messages(messages)?;
        let own = &mut inner.sampling;
        (own.temperature, own.top_k, own.top_p, own.seed, own.max_tokens) = sampling;
        py.detach(|| match text {
            Some(text) => inner.complete(text).map(drop),
            None => inner.reply().map(drop),
        })
        .map_err(exception)
    }

    fn next_piece(&self, py: Python<'_>) -> PyResult<Option<String>> {
        let inner = &mut *self.lock()?;
        signals::watched(py, |goes_on| inner.answer().next_while(goes_on))?.transpose().map_err(exception)
    }

    fn ending(&self) -> PyResult<Option<&'static str>> {
        Ok(self.lock()?.answer().ending().map(|ending| match ending {
            Ending::Stop => "stop",
            Ending::Limit => "limit",
            Ending::Cancelled => "cancelled",
            _ => "failed",
        }))
    }

    fn read_ahead(&self, py: Python<'_>, messages: Messages) -> PyResult<()> {
        let inner = &mut *self.with_messages(messages)?;
        py.detach(|| inner.read_ahead()).map_err(exception)
    }

    fn copy(&self) -> PyResult<Self> {
        self.lock()?.try_clone().map(Self::new).map_err(exception)
    }

    fn token_count(&self) -> PyResult<usize> {
        Ok(self.lock()?.tokens().len())
    }

    fn cancel(&self) {
        self.canceller.cancel();
    }
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::Runtime(_) | Error::ContextFull { .. } => runtime_error(error),
        _ => value_error(error),
    }
}
