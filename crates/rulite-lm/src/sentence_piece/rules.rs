//! A model's rules for replacing characters, such as Unicode's NFKC.

use std::ffi::CStr;

/// A trie over the bytes that are replaced, in the double-array layout of Darts-clone, and then the replacements.
pub(super) struct Rules<'a> {
    nodes: &'a [[u8; 4]],
    /// Each ends in a NUL.
    replacements: &'a [u8],
}

impl<'a> Rules<'a> {
    /// `None` if they are cut short. No bytes are no rules.
    pub(super) fn new(bytes: &'a [u8]) -> Option<Self> {
        let (len, rest) = if bytes.is_empty() { (&[0; 4], bytes) } else { bytes.split_first_chunk()? };
        let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some(Self { nodes: trie.as_chunks().0, replacements })
    }

    /// Whether no prompt can grow out of all proportion. NFKC's longest replacement has 33 bytes.
    pub(super) fn are_short(&self) -> bool {
        self.replacements.split(|&byte| byte == 0).all(|replacement| replacement.len() <= 1024)
    }

    /// The length of the longest start of `text` that has a rule, and its replacement.
    pub(super) fn longest(&self, text: &str) -> Option<(usize, &'a str)> {
        const IS_VALUE: u32 = 1 << 31;
        const ENDS_RULE: u32 = 1 << 8;
        let node = |index: u32| self.nodes.get(index as usize).map(|&bytes| u32::from_le_bytes(bytes));
        let offset = |node: u32| (node >> 10) << if node & 1 << 9 == 0 { 0 } else { 8 };

        let (mut children, mut found) = (offset(node(0)?), None);
        for (len, byte) in (1..).zip(text.bytes().map(u32::from)) {
            let Some(child) = node(children ^ byte).filter(|child| child & (IS_VALUE | 0xFF) == byte) else { break };
            children ^= byte ^ offset(child);
            if child & ENDS_RULE != 0 && text.is_char_boundary(len) {
                found = Some((len, node(children)? & !IS_VALUE));
            }
        }
        let (len, start) = found?;
        Some((len, CStr::from_bytes_until_nul(self.replacements.get(start as usize..)?).ok()?.to_str().ok()?))
    }
}
