//! Weights that live in files beside the model.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Component, Path, PathBuf};

use crate::error::Fault;
use crate::read::{element, stored_at};
use crate::{Bytes, Error, Place, generated as fb};

/// A model's weight files, mapped.
pub(crate) struct External {
    /// By their ids.
    pub(crate) buffers: HashMap<u32, Bytes>,
    /// The size of all the files together.
    pub(crate) len: usize,
}

/// `folder` holds the model, if it is a file.
pub(crate) fn map(model: fb::Model<'_>, folder: Option<&Path>) -> Result<External, Error> {
    let (mut groups, mut files) = (HashMap::new(), HashMap::<PathBuf, Bytes>::new());
    let mut buffers = HashMap::new();
    for (index, buffer) in model.external_buffers().into_iter().flatten().enumerate() {
        let here = |fault: Fault| fault.at(Place::ExternalBuffer(index));
        let file = match groups.entry(buffer.group()) {
            Entry::Occupied(mapped) => mapped.into_mut(),
            Entry::Vacant(unmapped) => {
                let group = element(model.external_buffer_groups(), buffer.group(), "weight file").map_err(here)?;
                let path = confine(group.name().unwrap_or_default(), folder)?;
                if !files.contains_key(&path) {
                    files.insert(
                        path.clone(),
                        Bytes::map(&path).map_err(|reason| Error::Io { path: path.clone(), reason })?,
                    );
                }
                unmapped.insert(files[&path].clone())
            }
        };
        buffers.insert(buffer.id(), stored_at(file, buffer.offset(), buffer.length()).map_err(here)?);
    }
    Ok(External { buffers, len: files.values().map(|file| file.len()).sum() })
}

/// The file that `name` leads to, if it is in `folder` or below. The name is the model's word, and
/// must not make a private file readable as a tensor.
fn confine(name: &str, folder: Option<&Path>) -> Result<PathBuf, Error> {
    let folder = folder.ok_or_else(|| Error::ExternalWithoutFolder { name: name.to_owned() })?;
    let outside = || Error::ExternalOutsideFolder { name: name.to_owned() };
    // Refused before the disk is asked, so that the error does not tell which files exist.
    if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let follow_links = |path: PathBuf| path.canonicalize().map_err(|reason| Error::Io { path, reason });
    let path = follow_links(folder.join(name))?;
    if path.starts_with(follow_links(folder.join("."))?) { Ok(path) } else { Err(outside()) }
}
