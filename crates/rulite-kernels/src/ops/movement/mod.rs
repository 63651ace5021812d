//! Operators that move, pick or make elements without computing on them.

use super::Entry;

pub(super) const OPERATORS: &[Entry] = &[];
