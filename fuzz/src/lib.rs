//! What the fuzz targets share. A finding is a panic, a signal, a hang or runaway memory; an error is a right answer.

#![forbid(unsafe_code)]

pub mod exercise;
pub mod mutate;

use rulite::Limits;

/// The metadata entry whose bytes seed a model's settings and inputs, so that one file reproduces a finding.
const SEED_ENTRY: &str = "fuzz_seed";

/// Small enough that every model that is accepted runs quickly.
pub fn limits() -> Limits {
    Limits::default().with_memory(1 << 20)
}
