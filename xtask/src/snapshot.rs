//! How a committed snapshot differs from what it describes.

use std::collections::BTreeSet;

/// The lines that only `old` has, and then those that only `new` has.
pub(crate) fn changes(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| BTreeSet::from_iter(text.lines()));
    let gone = old.difference(&new).map(|line| format!("- {line}\n"));
    gone.chain(new.difference(&old).map(|line| format!("+ {line}\n"))).collect()
}
