//! A verified file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use flatbuffers::{InvalidFlatbuffer, VerifierOptions};

use crate::external::{External, Open, Weights};
use crate::field::text;
use crate::file::{FilePart, Source};
use crate::read::{self, Reader};
use crate::{Bytes, Error, ForeignFile, Place, Signature, Subgraph, control_edges, external, generated as fb};

pub(crate) const FORMAT_VERSION: u32 = 3;

/// A node with its options, result, quantization and buffer takes about five.
pub(crate) const MAX_TABLES: usize = 1 << 23;

/// A `.tflite` file whose layout has been verified. Cheap to clone.
#[derive(Clone)]
pub struct Model(Arc<Contents>);

struct Contents {
    /// Its structure passed [`verify`].
    source: Source,
    description: String,
    external: External,
    metadata: BTreeMap<String, Bytes>,
}

impl Model {
    /// Reads a file's structure, and opens any weight files that it names. Large buffers are read when they are asked for.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load(&FilePart::open(&path)?, Weights::Beside(path.as_ref(), |path| FilePart::open(path)))
    }

    /// Maps a file, and any weight files that it names.
    ///
    /// # Safety
    /// The files must not change while the model, or any bytes taken from it, are alive.
    #[expect(unsafe_code, reason = "nothing can stop another process from changing a mapped file")]
    pub unsafe fn map_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        // SAFETY: this serves only the model's files, for which the caller vouches.
        let map: Open = |path| unsafe { FilePart::map(path) };
        Self::load(&map(path.as_ref())?, Weights::Beside(path.as_ref(), map))
    }

    /// Reads a model in place from any owner of bytes, at any alignment.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, Error> {
        Self::from_part(&FilePart::from_bytes(bytes), None)
    }

    /// Reads a model from within a larger file. `weights` stands for any weight file that it names.
    pub fn from_part(model: &FilePart, weights: Option<&FilePart>) -> Result<Self, Error> {
        Self::load(model, weights.map_or(Weights::Nowhere, Weights::Given))
    }

    fn load(model: &FilePart, weights: Weights<'_>) -> Result<Self, Error> {
        let source = model.model()?;
        let _span = tracing::debug_span!("verify", bytes = source.len()).entered();
        let root = verify(source.structure())?;
        if root.version() != FORMAT_VERSION {
            return Err(Error::Version(root.version()));
        }
        let (external, description) = (external::open(root, weights)?, text(root.description()));
        let (mut metadata, mut budget) = (BTreeMap::new(), source.len());
        for (index, entry) in root.metadata().into_iter().flatten().enumerate() {
            let data = read::buffer(root, &source, entry.buffer()).map_err(|fault| fault.at(Place::Metadata(index)))?;
            if let (name @ Some(_), Some(data)) = (entry.name(), data) {
                if data.kept().is_none() {
                    budget = budget.checked_sub(data.len()).ok_or(Error::Oversized { len: source.len() })?;
                    data.keep()?;
                }
                metadata.insert(text(name), data.fetch()?);
            }
        }
        Ok(Self(Arc::new(Contents { source, description, external, metadata })))
    }

    #[expect(unsafe_code, reason = "saves verifying the file again")]
    fn root(&self) -> fb::Model<'_> {
        // SAFETY: `load`, the only constructor, verified these bytes, and `Bytes` never change.
        unsafe { fb::root_as_model_unchecked(self.structure()) }
    }

    /// The file, in which large buffers may read as zeros.
    pub(crate) fn structure(&self) -> &Bytes {
        self.0.source.structure()
    }

    /// The whole file, with whatever follows the model, such as a zip archive of labels.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>, Error> {
        self.0.source.whole()
    }

    /// The size of the file.
    pub fn file_len(&self) -> usize {
        self.0.source.len()
    }

    /// The size of the file and its weight files together.
    pub fn stored_len(&self) -> usize {
        self.file_len().saturating_add(self.0.external.len)
    }

    /// What the converter said about the model. May be empty.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// The metadata entries that have data, sorted by name. Of several with one name, the last counts.
    pub fn metadata_entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.metadata.iter().map(|(name, data)| (name.as_str(), &**data))
    }

    /// Copies the subgraphs' structure out of the file. Constants stay where they are.
    pub fn subgraphs(&self) -> Result<Vec<Subgraph>, Error> {
        Reader::new(self.root(), &self.0.source, &self.0.external.buffers).subgraphs()
    }

    /// The named entry points, in the file's order.
    pub fn signatures(&self) -> Vec<Signature> {
        self.root().signature_defs().into_iter().flatten().map(read::signature).collect()
    }

    /// For each subgraph, pairs of nodes of which the first must run before the second.
    ///
    /// `None` if the model states none. Like LiteRT, this ignores a malformed statement.
    pub fn control_edges(&self) -> Option<Vec<Vec<(i32, i32)>>> {
        let edges = control_edges::parse(self.0.metadata.get(control_edges::METADATA_NAME)?)?;
        (edges.len() == self.root().subgraphs()?.len()).then_some(edges)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("bytes", self.structure()).field("description", &self.description()).finish()
    }
}

/// Many offsets may lead to one table or vector, which would then be copied many times. These limits keep what is
/// visited in proportion to the `len` bytes of a flatbuffer: a table of its own takes at least 8 bytes, and the verifier
/// counts up to 128 more for the layout that it shares with others.
pub(crate) fn verifier_limits(len: usize) -> VerifierOptions {
    let max_tables = (len / 8).min(MAX_TABLES);
    VerifierOptions { max_tables, max_apparent_size: len.saturating_add(128 * max_tables), ..Default::default() }
}

fn verify(bytes: &[u8]) -> Result<fb::Model<'_>, Error> {
    if bytes.get(4..8) != Some(fb::MODEL_IDENTIFIER.as_bytes()) {
        return Err(Error::NotAModel(ForeignFile::recognize(bytes)));
    }
    let len = bytes.len();
    fb::root_as_model_with_opts(&verifier_limits(len), bytes).map_err(|invalid| match invalid {
        InvalidFlatbuffer::RangeOutOfBounds { .. } | InvalidFlatbuffer::SignedOffsetOutOfBounds { .. } => {
            Error::Truncated { len }
        }
        InvalidFlatbuffer::TooManyTables | InvalidFlatbuffer::ApparentSizeTooLarge => Error::Oversized { len },
        other => Error::Damaged { detail: other.to_string().lines().next().unwrap_or_default().to_owned() },
    })
}
