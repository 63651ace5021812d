//! Operators that combine elements along axes or in windows.

use super::Entry;

pub(super) const OPERATORS: &[Entry] = &[];
