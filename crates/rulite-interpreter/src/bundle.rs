//! The models in a zip archive, such as MediaPipe's `.task`.

use std::path::Path;

use rulite_schema::metadata::{Archive, MetadataError};

use crate::{Error, Model, Result};

/// A zip archive of models, such as MediaPipe's `.task`. Bundles directly in it count as its folders.
///
/// ```no_run
/// # use rulite_interpreter as rulite;
/// let bundle = rulite::Bundle::from_file("hand_landmarker.task")?;
/// bundle.members().for_each(|(name, bytes)| println!("{name}: {bytes} bytes"));
/// let detector = bundle.model(Some("hand_detector.tflite"))?;
/// # Ok::<(), rulite::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Bundle {
    /// Each with the prefix of its members' names.
    archives: Vec<(String, Archive)>,
}

impl Bundle {
    /// Reads a file into memory.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Archive::from_file(path)?)
    }

    /// Looks into an archive, and into those in it.
    pub fn new(archive: Archive) -> Result<Self> {
        let (mut archives, mut bytes, limit) = (Vec::new(), 0u64, Archive::DEFAULT_UNPACKED_LIMIT);
        for (name, size) in archive.files().filter(|(name, _)| has_ending(name, ".task")) {
            bytes = bytes.saturating_add(size);
            if bytes > limit {
                return Err(MetadataError::TooLarge { name, bytes, limit }.into());
            }
            archives.push((format!("{name}/"), Archive::from_bytes(archive.read(&name)?)?));
        }
        archives.insert(0, (String::new(), archive));
        Ok(Self { archives })
    }

    /// The name and size of each model.
    pub fn members(&self) -> impl Iterator<Item = (String, u64)> {
        self.models().map(|(prefix, _, name, bytes)| (format!("{prefix}{name}"), bytes))
    }

    fn models(&self) -> impl Iterator<Item = (&str, &Archive, String, u64)> {
        self.archives.iter().flat_map(|(prefix, archive)| {
            // A language model's bundle has names such as `TF_LITE_PREFILL_DECODE`.
            let models =
                archive.files().filter(|(name, _)| has_ending(name, ".tflite") || name.starts_with("TF_LITE_"));
            models.map(move |(name, bytes)| (&prefix[..], archive, name, bytes))
        })
    }

    /// Loads a model by its whole name or its last part, or with `None` the only one.
    pub fn model(&self, name: Option<&str>) -> Result<Model> {
        let (names, wanted) = (Vec::from_iter(self.members().map(|(name, _)| name)), name);
        let whole = names.iter().position(|name| Some(&name[..]) == wanted);
        let mut by_last_part =
            (0..names.len()).filter(|&at| wanted.is_none() || names[at].rsplit('/').next() == wanted);
        let only = by_last_part.next().filter(|_| by_last_part.next().is_none());
        match whole.or(only).and_then(|position| self.models().nth(position)) {
            Some((_, archive, name, _)) => Model::from_bytes(archive.read(&name)?),
            None => Err(Error::NoSuchMember { name: wanted.map(str::to_owned), names }),
        }
    }
}

fn has_ending(name: &str, ending: &str) -> bool {
    // The archiver of macOS adds a small namesake of each file.
    name.to_ascii_lowercase().ends_with(ending) && !name.starts_with("__MACOSX/")
}
