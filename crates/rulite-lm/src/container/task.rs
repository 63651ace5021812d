//! MediaPipe's `.task` bundle: a zip archive, whose members are read where they lie unless they are compressed.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use rulite::FilePart;
use zip::{CompressionMethod, ZipArchive};

use super::{Container, Member, MemberKind, short_name, unpack};
use crate::{Error, Result};

/// The most bytes that all compressed members together unpack to.
const UNPACKED_LIMIT: u64 = 4 << 30;

pub(super) fn members(file: &FilePart) -> Result<Vec<Member>> {
    let unreadable = |error| Error::damaged("archive", error);
    let mut archive = ZipArchive::new(BufReader::new(Reader { file, position: 0 })).map_err(unreadable)?;
    if !archive.file_names().any(|name| name.is_ok_and(|name| short_name(&name) == Container::MAIN_GRAPH)) {
        return Err(Error::NotALanguageModel);
    }
    let (count, mut room) = (archive.len(), UNPACKED_LIMIT);
    let member = |index| {
        let entry = archive.by_index(index).map_err(unreadable)?;
        let (name, size) = (entry.name().map_err(unreadable)?.into_owned(), entry.size());
        let kind = match &*name {
            "TOKENIZER_MODEL" => MemberKind::SentencePiece,
            "METADATA" => MemberKind::Metadata,
            _ if name.starts_with("TF_LITE_") => MemberKind::Graph,
            _ => MemberKind::Other,
        };
        let bytes = if entry.compression() == CompressionMethod::Stored {
            let stored = entry.data_start().and_then(|start| file.part(start..start.checked_add(size)?));
            stored.ok_or_else(|| Error::Damaged(format!("its member {name:?} lies past its end")))?
        } else {
            let bytes = unpack(entry, size, room, "compressed member")?;
            room -= size;
            FilePart::from_bytes(bytes)
        };
        Ok(Member::new(&name, kind, bytes))
    };
    (0..count).map(member).collect()
}

struct Reader<'a> {
    file: &'a FilePart,
    position: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.position.saturating_add(buffer.len() as u64).min(self.file.size());
        let Some(part) = self.file.part(self.position..end) else { return Ok(0) };
        self.position = end;
        (&*part.read().map_err(io::Error::other)?).read(buffer)
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.file.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
