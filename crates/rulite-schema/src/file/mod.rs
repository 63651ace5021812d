//! Where a model's bytes come from, and how they outlive a file that changes.
//!
//! A file is read, not mapped, since anybody may overwrite it. Its structure goes into an *image*, which has holes where
//! the large buffers are. Each of those is an *extent* with memory of its own, so that it can be freed once it is packed.

mod data;
mod handle;
mod image;
mod part;
mod region;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

pub use self::data::Data;
use self::data::Extent;
use self::handle::Handle;
pub(crate) use self::handle::open_regular;
use self::image::Image;
pub use self::part::FilePart;
use crate::error::Fault;
use crate::{Bytes, Error};

/// The bytes of a model or of a weight file.
pub(crate) enum Source {
    Whole(Bytes),
    Partial { image: Image, file: Arc<Handle>, extents: Mutex<HashMap<Range<usize>, Arc<Extent>>> },
}

impl Source {
    fn partial(image: Image, file: Handle) -> Self {
        Self::Partial { image, file: Arc::new(file), extents: Mutex::default() }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Whole(bytes) => bytes.len(),
            Self::Partial { file, .. } => file.len(),
        }
    }

    /// A model's file, in which large buffers may read as zeros.
    pub(crate) fn structure(&self) -> &Bytes {
        match self {
            Self::Whole(bytes) | Self::Partial { image: Image { bytes, .. }, .. } => bytes,
        }
    }

    pub(crate) fn whole(&self) -> Result<Cow<'_, [u8]>, Error> {
        match self {
            Self::Whole(bytes) => Ok(Cow::Borrowed(bytes)),
            Self::Partial { file, .. } => file.read_to_vec(0..file.len()).map(Cow::Owned),
        }
    }

    /// The `len` bytes at `offset`, as a file states them.
    pub(crate) fn at(&self, offset: u64, len: u64) -> Result<Data, Fault> {
        let past_the_end = || Fault::PastTheEnd { offset, len, file_len: self.len() };
        let end = offset.checked_add(len).filter(|&end| end <= self.len() as u64).ok_or_else(past_the_end)?;
        let range = offset as usize..end as usize;
        match self {
            Self::Partial { image, file, extents } if !image.holds(range.clone()) => {
                let mut extents = extents.lock().unwrap_or_else(PoisonError::into_inner);
                let extent = extents.entry(range.clone()).or_insert_with(|| Extent::new(file, range));
                Ok(Data::filed(extent))
            }
            _ => self.structure().slice(range).map(Data::from).ok_or_else(past_the_end),
        }
    }

    /// The data of which `part`, borrowed from the [structure](Self::structure), is the place.
    pub(crate) fn behind(&self, part: &[u8]) -> Result<Data, Fault> {
        self.at(part.as_ptr().addr().wrapping_sub(self.structure().as_ptr().addr()) as u64, part.len() as u64)
    }
}

/// All of a file.
#[cfg(feature = "metadata")]
pub(crate) fn read(path: &std::path::Path) -> Result<Bytes, Error> {
    let file = Handle::open(path)?;
    file.read_to_vec(0..file.len()).map(Bytes::new)
}
