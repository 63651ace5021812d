//! A toy model, whose answers a few lines of arithmetic foretell, through the whole crate.

#![cfg(test)]

mod conversations;
mod decoding;
mod files;
mod templates;
mod toy;
mod writing;
