//! Signals, detection, random numbers, text and other operators of one trade.

use super::Entry;

pub(super) const OPERATORS: &[Entry] = &[];
