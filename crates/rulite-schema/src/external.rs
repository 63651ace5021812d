//! Weights that live in files beside the model.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Component, Path, PathBuf};

use crate::error::Fault;
use crate::field::text;
use crate::file::{FilePart, Source};
use crate::read::element;
use crate::{Data, Error, Place, generated as fb};

/// A model's weight files.
pub(crate) struct External {
    /// By their ids.
    pub(crate) buffers: HashMap<u32, Data>,
    /// The size of all the files together.
    pub(crate) len: usize,
}

/// Reads or maps a weight file.
pub(crate) type Open = fn(&Path) -> Result<FilePart, Error>;

/// Where the weight files that a model names are.
#[derive(Clone, Copy)]
pub(crate) enum Weights<'a> {
    Nowhere,
    /// Near the model's own file.
    Beside(&'a Path, Open),
    /// Here, whatever their names.
    Given(&'a FilePart),
}

pub(crate) fn open(model: fb::Model<'_>, weights: Weights<'_>) -> Result<External, Error> {
    let (mut groups, mut files) = (HashMap::new(), HashMap::<PathBuf, Source>::new());
    let mut buffers = HashMap::new();
    for (index, buffer) in model.external_buffers().into_iter().flatten().enumerate() {
        let here = |fault: Fault| fault.at(Place::ExternalBuffer(index));
        let path = match groups.entry(buffer.group()) {
            Entry::Occupied(opened) => opened.into_mut(),
            Entry::Vacant(unopened) => {
                let group = element(model.external_buffer_groups(), buffer.group(), "weight file").map_err(here)?;
                let name = text(group.name());
                let path = match weights {
                    Weights::Nowhere => return Err(Error::ExternalWithoutFolder { name }),
                    Weights::Beside(model, _) => confine(&name, model)?,
                    Weights::Given(_) => PathBuf::new(),
                };
                match (files.entry(path.clone()), weights) {
                    (Entry::Vacant(file), Weights::Beside(_, open)) => _ = file.insert(open(&path)?.weights()),
                    (Entry::Vacant(file), Weights::Given(part)) => _ = file.insert(part.weights()),
                    _ => {}
                }
                unopened.insert(path)
            }
        };
        buffers.insert(buffer.id(), files[path].at(buffer.offset(), buffer.length()).map_err(here)?);
    }
    Ok(External { buffers, len: files.values().map(Source::len).fold(0, usize::saturating_add) })
}

/// The file that `name` leads to from the folder of `model`. The name is the model's word, and links may have come in
/// the same archive, so neither must make a private file readable as a tensor.
///
/// The file must be in that folder or below or, if the model is itself a link, as in a download cache, in or below the
/// folder where the model really is.
fn confine(name: &str, model: &Path) -> Result<PathBuf, Error> {
    let outside = || Error::ExternalOutsideFolder { name: name.to_owned() };
    // Refused before the disk is asked, so that the error does not tell which files exist.
    if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let follow_links = |path: PathBuf| path.canonicalize().map_err(|reason| Error::Io { path, reason });
    let path = follow_links(model.with_file_name(name))?;
    let folders = [follow_links(model.with_file_name("."))?, follow_links(model.to_owned())?.with_file_name("")];
    if folders.iter().any(|folder| path.starts_with(folder)) { Ok(path) } else { Err(outside()) }
}
