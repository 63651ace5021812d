//! One module for each command: its `Arguments`, and `execute`, which writes the results to `out`.

pub(crate) mod bench;
pub(crate) mod chat;
pub(crate) mod demo;
pub(crate) mod diff;
pub(crate) mod inspect;
pub(crate) mod operators;
pub(crate) mod partition;
pub(crate) mod run;
