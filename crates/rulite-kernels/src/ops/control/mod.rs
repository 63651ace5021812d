//! Operators that call subgraphs or keep state.

use super::Entry;

pub(super) const OPERATORS: &[Entry] = &[];
