//! The bytes of one buffer, in memory or not.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::handle::Handle;
use super::region::with_pieces;
use crate::{Bytes, Error};

/// A table that is read on demand comes into memory this much at a time.
const BLOCK: usize = 16 << 10;

/// A buffer's bytes. They are always those that the file had when it was opened, or else an error. Cheap to clone.
#[derive(Clone)]
pub struct Data(Kind);

#[derive(Clone)]
enum Kind {
    Resident(Bytes),
    Filed(Arc<Extent>),
}

/// A range of a file, and what of it is in memory.
pub(crate) struct Extent {
    file: Arc<Handle>,
    range: Range<usize>,
    /// Once borrowed, the bytes stay.
    kept: OnceLock<Bytes>,
    state: Mutex<State>,
    blocks: OnceLock<Box<[OnceLock<Vec<u8>>]>>,
}

#[derive(Default)]
enum State {
    #[default]
    Unread,
    Loaded(Bytes),
    /// With the checksum by which the bytes are known again, whatever became of the file's times.
    Released(u32),
}

impl From<Bytes> for Data {
    fn from(bytes: Bytes) -> Self {
        Self(Kind::Resident(bytes))
    }
}

impl Data {
    pub(super) fn filed(extent: &Arc<Extent>) -> Self {
        Self(Kind::Filed(Arc::clone(extent)))
    }

    /// How many bytes there are.
    pub fn len(&self) -> usize {
        match &self.0 {
            Kind::Resident(bytes) => bytes.len(),
            Kind::Filed(extent) => extent.range.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Equal for data that start at one place, and as aligned as the bytes are.
    pub fn address(&self) -> usize {
        match &self.0 {
            Kind::Resident(bytes) => bytes.as_ptr().addr(),
            Kind::Filed(extent) => Arc::as_ptr(extent).addr(),
        }
    }

    /// Whether the bytes need memory of their own, which [`release`](Self::release) frees.
    pub fn is_filed(&self) -> bool {
        matches!(self.0, Kind::Filed(_))
    }

    /// Reads all that has never been read, in one go.
    pub fn load<'a>(all: impl IntoIterator<Item = &'a Self>) -> Result<(), Error> {
        let mut seen = std::collections::HashSet::new();
        let unread = all.into_iter().filter_map(|data| match &data.0 {
            Kind::Filed(extent) if matches!(*extent.state(), State::Unread) => {
                seen.insert(data.address()).then_some(&**extent)
            }
            _ => None,
        });
        let unread = Vec::from_iter(unread);
        let pieces = read(&unread)?;
        for same_file in unread.chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file)) {
            same_file[0].file.require_unchanged()?;
        }
        unread.into_iter().zip(pieces).for_each(|(extent, bytes)| *extent.state() = State::Loaded(bytes));
        Ok(())
    }

    /// The bytes, if they are in memory for good.
    #[inline]
    pub fn kept(&self) -> Option<&[u8]> {
        match &self.0 {
            Kind::Resident(bytes) => Some(bytes),
            Kind::Filed(extent) => extent.kept.get().map(|bytes| &**bytes),
        }
    }

    /// The bytes, which stay in memory from now on.
    pub fn keep(&self) -> Result<&[u8], Error> {
        match &self.0 {
            Kind::Resident(bytes) => Ok(bytes),
            Kind::Filed(extent) => extent.keep(),
        }
    }

    /// The bytes, which stay in memory for as long as the result lives, and until they are [released](Self::release).
    pub fn fetch(&self) -> Result<Bytes, Error> {
        match &self.0 {
            Kind::Resident(bytes) => Ok(bytes.clone()),
            Kind::Filed(extent) => extent.fetch(),
        }
    }

    /// Frees the bytes' memory, unless they are kept. They can be fetched again for as long as the file has them.
    pub fn release(&self) {
        match &self.0 {
            Kind::Resident(bytes) => bytes.release(),
            Kind::Filed(extent) => extent.release(),
        }
    }

    /// Fills `part` with the bytes from `offset` on, and brings little more than those into memory.
    ///
    /// # Panics
    /// If there are not that many.
    #[inline]
    pub fn copy_to(&self, offset: usize, part: &mut [u8]) -> Result<(), Error> {
        match (self.kept(), &self.0) {
            (None, Kind::Filed(extent)) => return extent.copy_to(offset, part),
            (bytes, _) => part.copy_from_slice(&bytes.unwrap_or_default()[offset..][..part.len()]),
        }
        Ok(())
    }
}

impl Extent {
    pub(super) fn new(file: &Arc<Handle>, range: Range<usize>) -> Arc<Self> {
        let (kept, state, blocks) = Default::default();
        Arc::new(Self { file: Arc::clone(file), range, kept, state, blocks })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep(&self) -> Result<&[u8], Error> {
        match self.kept.get() {
            Some(bytes) => Ok(bytes),
            None => self.fetch().map(|bytes| &**self.kept.get_or_init(|| bytes)),
        }
    }

    fn fetch(&self) -> Result<Bytes, Error> {
        let mut state = self.state();
        if let State::Loaded(bytes) = &*state {
            return Ok(bytes.clone());
        }
        if matches!(*state, State::Unread) {
            // Before a gigabyte is read in vain.
            self.file.require_unchanged()?;
        }
        let bytes = read(&[self])?.remove(0);
        match *state {
            State::Released(checksum) if checksum == crc32fast::hash(&bytes) => {}
            State::Released(_) => return Err(self.file.changed()),
            _ => self.file.require_unchanged()?,
        }
        *state = State::Loaded(bytes.clone());
        Ok(bytes)
    }

    fn release(&self) {
        let mut state = self.state();
        if let (State::Loaded(bytes), None) = (&*state, self.kept.get()) {
            *state = State::Released(crc32fast::hash(bytes));
        }
    }

    fn copy_to(&self, mut offset: usize, mut part: &mut [u8]) -> Result<(), Error> {
        let blocks =
            self.blocks.get_or_init(|| (0..self.range.len().div_ceil(BLOCK)).map(|_| OnceLock::new()).collect());
        while !part.is_empty() {
            let (index, within) = (offset / BLOCK, offset % BLOCK);
            let block = match blocks[index].get() {
                Some(block) => block,
                None => match self.read_block(index) {
                    Some(block) => blocks[index].get_or_init(|| block),
                    None => &self.keep()?[index * BLOCK..],
                },
            };
            let (now, later) = part.split_at_mut(part.len().min(BLOCK - within));
            now.copy_from_slice(&block[within..][..now.len()]);
            (offset, part) = (offset + now.len(), later);
        }
        Ok(())
    }

    /// `None` if the whole is at hand, or if only its checksum could still vouch for it.
    fn read_block(&self, index: usize) -> Option<Vec<u8>> {
        (!matches!(*self.state(), State::Loaded(_))).then_some(())?;
        let start = self.range.start + index * BLOCK;
        self.file.read_to_vec(start..self.range.end.min(start + BLOCK)).ok()
    }
}

/// What the files hold now.
fn read(extents: &[&Extent]) -> Result<Vec<Bytes>, Error> {
    let Some(first) = extents.first() else { return Ok(Vec::new()) };
    let lens = Vec::from_iter(extents.iter().map(|extent| extent.range.len()));
    let read = with_pieces(&lens, |pieces| {
        let filled = extents.iter().zip(pieces).map(|(extent, mut piece)| {
            extent.file.read(extent.range.start, piece.as_mut()).map(|()| Bytes::new(piece))
        });
        filled.collect()
    });
    read.map_err(|reason| first.file.failed(reason))?
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        matches!((self.fetch(), other.fetch()), (Ok(a), Ok(b)) if a == b)
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.len())
    }
}
