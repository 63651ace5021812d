use std::fmt;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to do about it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is of another kind.
    #[error("this is not a language model; give a .litertlm file, or a .task bundle that has TF_LITE_PREFILL_DECODE")]
    NotALanguageModel,
    /// A part of the file makes no sense.
    #[error("the file is damaged or cut short: {0}; download or export it again")]
    Damaged(String),
    /// The file is sound, but needs something that is not here.
    #[error("this model cannot be run: {0}")]
    Unsupported(String),
    /// The file has no graph of that name.
    #[error("the file has no graph {name:?}; it has: {}", names.join(", "))]
    NoSuchGraph {
        /// What was asked for.
        name: String,
        /// What there is.
        names: Vec<String>,
    },
    /// The chat template fails, or does not end.
    #[error("the model's chat template fails: {0}; change the messages, or complete plain text instead")]
    Template(String),
    /// There is no room to answer.
    #[error(
        "the prompt has {tokens} tokens, but the model's context holds {limit}; shorten it, or clear the conversation"
    )]
    PromptTooLong {
        /// The tokens of the whole conversation.
        tokens: usize,
        /// The most that fit.
        limit: usize,
    },
    /// The context filled up during an answer.
    #[error(
        "the conversation has filled the model's context of {limit} tokens; clear it, or limit the answer's tokens"
    )]
    ContextFull {
        /// The tokens that fit.
        limit: usize,
    },
    /// An argument is out of range.
    #[error("{0}")]
    Invalid(String),
    /// Loading or running a graph failed.
    #[error(transparent)]
    Runtime(#[from] rulite::Error),
}

impl Error {
    pub(crate) fn damaged(part: &str, reason: impl fmt::Display) -> Self {
        Self::Damaged(format!("its {part} is unreadable ({reason})"))
    }
}

impl From<rulite::LoadError> for Error {
    fn from(error: rulite::LoadError) -> Self {
        Self::Runtime(error.into())
    }
}

impl From<rulite::TensorError> for Error {
    fn from(error: rulite::TensorError) -> Self {
        Self::Runtime(error.into())
    }
}

/// The message, so that `unwrap` and `main` show it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
