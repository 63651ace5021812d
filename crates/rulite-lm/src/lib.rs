//! Chat with LiteRT's language models: `.litertlm` files, and the older `.task` bundles.
//!
//! ```no_run
//! let mut chat = rulite_lm::LanguageModel::from_file("model.litertlm")?.conversation()?;
//! for piece in chat.send("Why is the sky blue?")? {
//!     print!("{}", piece?);
//! }
//! # Ok::<(), rulite_lm::Error>(())
//! ```
//!
//! A [`LanguageModel`] is loaded once and shared. Each [`Conversation`] has a cache of its own, and can move to any thread.
//! Beneath it, a [`Decoder`] turns token ids into logits, and a [`Container`] lists what a file holds.

#![forbid(unsafe_code)]

mod answer;
mod container;
mod conversation;
mod decoder;
mod error;
mod message;
mod metadata;
mod model;
mod sampling;
mod sentence_piece;
mod stops;
mod template;
mod tokenizer;

pub use answer::{Answer, Canceller, Ending};
pub use container::{Container, Member, MemberKind};
pub use conversation::Conversation;
pub use decoder::Decoder;
pub use error::{Error, Result};
pub use message::{Message, Role};
pub use model::{LanguageModel, LanguageModelBuilder};
pub use sampling::Sampling;
