//! Zip archives: the one after a model, and bundles of models.

use std::fmt;
use std::io::{Cursor, Read};
use std::ops::Deref;
use std::path::Path;

use zip::{CompressionMethod, ZipArchive};

use super::MetadataError;
use crate::{Bytes, Model};

/// A zip archive: the files attached to a model, or a bundle of models such as MediaPipe's `.task`.
#[derive(Clone)]
pub struct Archive {
    bytes: Bytes,
    zip: ZipArchive<Cursor<Bytes>>,
    unpacked_limit: u64,
}

impl Archive {
    /// The most bytes that one compressed file may unpack to, unless [changed](Self::with_unpacked_limit): 2 GiB.
    pub const DEFAULT_UNPACKED_LIMIT: u64 = 1 << 31;

    /// Reads a file into memory.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, MetadataError> {
        Self::new(crate::file::read(path.as_ref()).map_err(unreadable)?)
    }

    /// Reads an archive in place from any owner of bytes.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, MetadataError> {
        Self::new(Bytes::new(bytes))
    }

    fn new(bytes: Bytes) -> Result<Self, MetadataError> {
        let zip = ZipArchive::new(Cursor::new(bytes.clone())).map_err(unreadable)?;
        Ok(Self { bytes, zip, unpacked_limit: Self::DEFAULT_UNPACKED_LIMIT })
    }

    /// Sets the most bytes that one compressed file may unpack to.
    #[must_use]
    pub fn with_unpacked_limit(self, bytes: u64) -> Self {
        Self { unpacked_limit: bytes, ..self }
    }

    /// The name and unpacked size of each file.
    pub fn files(&self) -> impl Iterator<Item = (String, u64)> {
        let entries = (0..self.zip.len()).filter_map(|index| self.zip.by_index_data(index).ok());
        entries
            .filter(|entry| !entry.is_dir())
            .filter_map(|entry| Some((entry.name().ok()?.into_owned(), entry.size())))
    }

    /// A file's contents. One that is not compressed is neither copied nor checked against its checksum.
    pub fn read(
        &self,
        name: &str,
    ) -> Result<impl Deref<Target = [u8]> + AsRef<[u8]> + Send + Sync + 'static + use<>, MetadataError> {
        let mut zip = self.zip.clone();
        let index = zip.index_for_name(name).ok_or_else(|| MetadataError::NoSuchFile { name: name.to_owned() })?;
        let file = zip.by_index(index).map_err(unreadable)?;
        let (bytes, limit) = (file.size(), self.unpacked_limit);
        if file.compression() == CompressionMethod::Stored {
            let stored = file
                .data_start()
                .and_then(|start| self.bytes.slice(start.try_into().ok()?..start.checked_add(bytes)?.try_into().ok()?));
            return stored.ok_or_else(|| unreadable("it is cut short"));
        }
        let mut unpacked = Vec::new();
        if bytes > limit || !usize::try_from(bytes).is_ok_and(|len| unpacked.try_reserve_exact(len).is_ok()) {
            return Err(MetadataError::TooLarge { name: name.to_owned(), bytes, limit });
        }
        // One more byte reaches the end, where the checksum is compared, or shows that the stated size is wrong.
        file.take(bytes.saturating_add(1)).read_to_end(&mut unpacked).map_err(unreadable)?;
        if unpacked.len() as u64 != bytes {
            return Err(unreadable("a file is not of its stated size"));
        }
        Ok(Bytes::new(unpacked))
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.files()).finish()
    }
}

impl Model {
    /// The labels, vocabularies and other files that follow the model, if any do.
    pub fn attached_files(&self) -> Result<Option<Archive>, MetadataError> {
        /// The record that ends an archive takes 22 bytes, and may have a comment.
        const LONGEST_ENDING: usize = 22 + u16::MAX as usize;

        // The zip reader would search the whole model for that record.
        let file = self.structure();
        let tail = &file[file.len().saturating_sub(LONGEST_ENDING)..];
        let has_archive = tail.windows(4).any(|mark| mark == b"PK\x05\x06");
        has_archive.then(|| Archive::new(file.clone())).transpose()
    }
}

fn unreadable(reason: impl ToString) -> MetadataError {
    MetadataError::Archive { reason: reason.to_string() }
}
