//! What a file is, and whether that is something for an input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Array,
    Archive,
    Raw,
    Picture,
    Sound,
    Table,
    Model,
}

impl Kind {
    /// By the file's first bytes, or else by its name, so that a damaged one is still known.
    pub(super) fn of(path: &Path, start: &[u8]) -> Option<Self> {
        let named = match &path.extension().unwrap_or_default().to_string_lossy().to_lowercase()[..] {
            // Raw bytes may begin with anything.
            "bin" => return Some(Self::Raw),
            "npy" => Some(Self::Array),
            "npz" => Some(Self::Archive),
            "avif" | "bmp" | "gif" | "heic" | "jpeg" | "jpg" | "png" | "tif" | "tiff" | "webp" => Some(Self::Picture),
            "flac" | "m4a" | "mp3" | "oga" | "ogg" | "opus" | "wav" => Some(Self::Sound),
            "csv" | "tsv" => Some(Self::Table),
            _ => None,
        };
        let starts = |marks: &[&[u8]]| marks.iter().any(|mark| start.starts_with(mark));
        Some(match start {
            [_, _, _, _, b'T', b'F', b'L', b'3', ..] => Self::Model,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Self::Sound,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::Picture,
            [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..] => Self::Picture,
            // A frame of MP3 without a checksum.
            [0xff, 0xe3 | 0xf3 | 0xfb, ..] => Self::Sound,
            [b'I', b'D', b'3', 2..=4, ..] => Self::Sound,
            _ if starts(&[b"fLaC", b"OggS"]) => Self::Sound,
            _ if starts(&[b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*"]) => Self::Picture,
            _ if starts(&[b"\x93NUMPY"]) => Self::Array,
            _ if starts(&[b"PK\x03\x04", b"PK\x05\x06"]) => Self::Archive,
            _ => return named,
        })
    }

    /// As one file among many. There a zip file is far more often a document than an archive of arrays.
    pub(crate) fn of_file(path: &Path) -> io::Result<Option<Self>> {
        let mut start = Vec::new();
        File::open(path)?.take(16).read_to_end(&mut start)?;
        let is_npz = path.extension().is_none_or(|ending| ending.eq_ignore_ascii_case("npz"));
        Ok(Self::of(path, &start).filter(|&kind| kind != Self::Archive || is_npz))
    }
}
