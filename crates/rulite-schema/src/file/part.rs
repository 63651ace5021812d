//! A range of a file, for formats that hold models among other things.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use super::Source;
use super::handle::Handle;
use super::image::Image;
use crate::{Bytes, Error};

/// A file, or a range of one, that is read as far as it is needed. Cheap to clone.
///
/// It gives the bytes that the file had when it was opened, or else an error.
#[derive(Clone)]
pub struct FilePart(Kind);

#[derive(Clone)]
enum Kind {
    Memory(Bytes),
    Open(Handle),
}

impl FilePart {
    /// Opens a file, and reads nothing yet.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self(Kind::Open(Handle::open(path.as_ref())?)))
    }

    /// Maps a file.
    ///
    /// # Safety
    /// The file must not be written or truncated while this, or anything that was made from it, is alive.
    #[expect(unsafe_code, reason = "nothing can stop another process from changing a mapped file")]
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self, Error> {
        // SAFETY: the caller's promise is the callee's.
        let bytes = unsafe { Bytes::map(path.as_ref()) };
        Ok(Self(Kind::Memory(bytes.map_err(|reason| Error::Io { path: path.as_ref().to_owned(), reason })?)))
    }

    /// Stands for bytes that are in memory already.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self(Kind::Memory(Bytes::new(bytes)))
    }

    /// How many bytes there are.
    pub fn size(&self) -> u64 {
        match &self.0 {
            Kind::Memory(bytes) => bytes.len() as u64,
            Kind::Open(file) => file.len() as u64,
        }
    }

    /// A range of this part. `None` unless it lies within it.
    pub fn part(&self, range: Range<u64>) -> Option<Self> {
        let range = (range.start <= range.end && range.end <= self.size())
            .then_some(range.start as usize..range.end as usize)?;
        Some(Self(match &self.0 {
            Kind::Memory(bytes) => Kind::Memory(bytes.slice(range)?),
            Kind::Open(file) => Kind::Open(file.within(range)),
        }))
    }

    /// All its bytes.
    pub fn read(&self) -> Result<Cow<'_, [u8]>, Error> {
        match &self.0 {
            Kind::Memory(bytes) => Ok(Cow::Borrowed(bytes)),
            Kind::Open(file) => file.read_to_vec(0..file.len()).map(Cow::Owned),
        }
    }

    /// Reads a model, but for its large buffers.
    pub(crate) fn model(&self) -> Result<Source, Error> {
        let Kind::Open(file) = &self.0 else { return Ok(self.weights()) };
        let image = Image::of_model(file)?;
        Ok(if image.holds(0..file.len()) { Source::Whole(image.bytes) } else { Source::partial(image, file.clone()) })
    }

    /// Reads nothing yet.
    pub(crate) fn weights(&self) -> Source {
        match &self.0 {
            Kind::Memory(bytes) => Source::Whole(bytes.clone()),
            Kind::Open(file) => Source::partial(Image::empty(), file.clone()),
        }
    }
}

impl fmt::Debug for FilePart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FilePart({} bytes)", self.size())
    }
}
