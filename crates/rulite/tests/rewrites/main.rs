//! Graph rewrites and the scheduler find what they should, leave alone what they must, and never change an answer.

mod attention;
mod constants;
mod images;
mod layers;
mod lists;
mod maps;
mod net;
mod patterns;
mod random;
mod spellings;
mod structure;
