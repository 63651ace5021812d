//! Recurrent cells and sequences of them.

use super::Entry;

pub(super) const OPERATORS: &[Entry] = &[];
