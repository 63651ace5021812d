//! The `.litertlm` format: 32 bytes, a flatbuffer that lists the sections, and the sections.

use rulite::FilePart;

use super::{Member, MemberKind, read_text};
use crate::{Error, Result};

const PREAMBLE: u64 = 32;
const MAJOR_VERSION: u32 = 1;

/// The most sections, pairs in a section, and bytes in a name. Real files have about ten of each.
const MOST: usize = 1024;

/// The kind of value that is a string.
const STRING: u8 = 9;

pub(super) fn members(file: &FilePart) -> Result<Vec<Member>> {
    let part = |range: std::ops::Range<u64>| {
        let fault = || {
            Error::Damaged(format!("it has {} bytes, but its .litertlm header lists a part at {range:?}", file.size()))
        };
        file.part(range.clone()).ok_or_else(fault)
    };
    let preamble = part(0..PREAMBLE)?.read()?.into_owned();
    let fields = Option::zip(array(&preamble, 8).map(u32::from_le_bytes), array(&preamble, 24).map(u64::from_le_bytes));
    let (version, header_end) = fields.unwrap_or_default();
    if version != MAJOR_VERSION {
        return Err(Error::Unsupported(format!(
            "its .litertlm format has version {version}, not {MAJOR_VERSION}; update rulite"
        )));
    }
    let header = part(PREAMBLE..header_end)?;
    let header = read_text(&header, "header")?;
    let unreadable = || Error::Damaged("the list of sections in its .litertlm header is unreadable".to_owned());
    let sections = Table::at(&header, 0).and_then(|root| root.table(1)?.tables(0)).ok_or_else(unreadable)?;

    let member = |section: Table<'_>| {
        let [begin, end] = [1, 2].map(|slot| section.scalar(slot).map_or(0, u64::from_le_bytes));
        let kind = match section.scalar(3) {
            Some([3]) => MemberKind::Graph,
            Some([4]) => MemberKind::SentencePiece,
            Some([5]) => MemberKind::Metadata,
            Some([6]) => MemberKind::HuggingFaceTokenizer,
            Some([7]) => MemberKind::Weights,
            Some([9]) => MemberKind::ExecutorMetadata,
            _ => MemberKind::Other,
        };
        // The first files had one graph, and no name for it.
        let unnamed = if kind == MemberKind::Graph { super::Container::MAIN_GRAPH } else { "" };
        Ok(Member::new(model_type(section).unwrap_or(unnamed), kind, part(begin..end)?))
    };
    sections.into_iter().map(member).collect()
}

fn model_type(section: Table<'_>) -> Option<&str> {
    let is_it = |pair: &Table<'_>| pair.text(0) == Some("model_type") && pair.scalar(1) == Some([STRING]);
    section.tables(0)?.into_iter().find(is_it)?.table(2)?.text(0)
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn length(bytes: &[u8], at: usize) -> Option<usize> {
    array(bytes, at).map(|length| u32::from_le_bytes(length) as usize)
}

fn follow(bytes: &[u8], at: usize) -> Option<usize> {
    at.checked_add(length(bytes, at)?).filter(|&to| to < bytes.len())
}

/// A flatbuffer's table. Whatever is absent or out of bounds is `None`.
#[derive(Clone, Copy)]
struct Table<'a> {
    bytes: &'a [u8],
    start: usize,
}

impl<'a> Table<'a> {
    /// The table that the offset at this place leads to.
    fn at(bytes: &'a [u8], offset: usize) -> Option<Self> {
        Some(Self { bytes, start: follow(bytes, offset)? })
    }

    fn field(self, slot: usize) -> Option<usize> {
        let back = i32::from_le_bytes(array(self.bytes, self.start)?);
        let layout = self.bytes.get(self.start.checked_add_signed((back as isize).checked_neg()?)?..)?;
        let layout = layout.get(..usize::from(u16::from_le_bytes(array(layout, 0)?)))?;
        let offset = u16::from_le_bytes(array(layout, 4 + 2 * slot)?);
        (offset > 0).then(|| self.start + usize::from(offset))
    }

    fn scalar<const N: usize>(self, slot: usize) -> Option<[u8; N]> {
        array(self.bytes, self.field(slot)?)
    }

    fn table(self, slot: usize) -> Option<Self> {
        Self::at(self.bytes, self.field(slot)?)
    }

    /// Where a vector's elements start, and how many there are.
    fn vector(self, slot: usize) -> Option<(usize, usize)> {
        let vector = follow(self.bytes, self.field(slot)?)?;
        Some((vector + 4, length(self.bytes, vector).filter(|&len| len <= MOST)?))
    }

    fn tables(self, slot: usize) -> Option<Vec<Self>> {
        let (first, len) = self.vector(slot)?;
        (0..len).map(|index| Self::at(self.bytes, first + 4 * index)).collect()
    }

    fn text(self, slot: usize) -> Option<&'a str> {
        let (first, len) = self.vector(slot)?;
        str::from_utf8(self.bytes.get(first..first + len)?).ok()
    }
}
