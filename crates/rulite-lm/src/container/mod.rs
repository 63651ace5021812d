//! The two kinds of file that hold a language model.

mod litertlm;
mod task;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use rulite::{FilePart, Model};

use crate::{Error, Result};

/// The most bytes in a header, a tokenizer or metadata. The largest known tokenizer has 35 MB.
const LARGEST_TEXT: u64 = 256 << 20;

/// The list of what a `.litertlm` file or a `.task` bundle holds. Nothing else is read until it is asked for.
#[derive(Clone, Debug)]
pub struct Container {
    members: Vec<Member>,
}

/// One part of a [`Container`].
#[derive(Clone, Debug)]
pub struct Member {
    name: String,
    kind: MemberKind,
    bytes: FilePart,
}

/// What a [`Member`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemberKind {
    /// A `.tflite` model.
    Graph,
    /// The external weights of the graph that has the same name.
    Weights,
    /// A SentencePiece model.
    SentencePiece,
    /// A compressed `tokenizer.json`.
    HuggingFaceTokenizer,
    /// Tokens, templates and sampling.
    Metadata,
    /// A description of the graph's state.
    ExecutorMetadata,
    /// Anything else.
    Other,
}

impl MemberKind {
    /// A few words for people.
    pub fn description(self) -> &'static str {
        match self {
            Self::Graph => "graph",
            Self::Weights => "weights",
            Self::SentencePiece => "SentencePiece tokenizer",
            Self::HuggingFaceTokenizer => "Hugging Face tokenizer",
            Self::Metadata => "metadata",
            Self::ExecutorMetadata => "executor metadata",
            Self::Other => "other",
        }
    }
}

impl Member {
    /// The name goes without its `tf_lite_`, in whichever case.
    fn new(name: &str, kind: MemberKind, bytes: FilePart) -> Self {
        Self { name: short_name(name), kind, bytes }
    }

    /// The role of a graph or of its weights, such as `prefill_decode`. Other members may have none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is.
    pub fn kind(&self) -> MemberKind {
        self.kind
    }

    /// Its bytes in the file.
    pub fn size(&self) -> u64 {
        self.bytes.size()
    }
}

impl Container {
    /// The graph that reads and writes text.
    pub const MAIN_GRAPH: &str = "prefill_decode";

    /// Opens a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(&FilePart::open(path)?)
    }

    /// Reads from a file that is open, mapped or in memory.
    pub fn new(file: &FilePart) -> Result<Self> {
        let start = file.part(0..file.size().min(8)).ok_or(Error::NotALanguageModel)?;
        let members = match &*start.read()? {
            b"LITERTLM" => litertlm::members(file)?,
            // MediaPipe puts zeros before a bundle, to align the models in it.
            start if start.windows(4).any(|mark| mark == b"PK\x03\x04") => task::members(file)?,
            _ => return Err(Error::NotALanguageModel),
        };
        Ok(Self { members })
    }

    /// All members, in the file's order.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Loads a graph, with its external weights.
    pub fn graph(&self, name: &str) -> Result<Model> {
        let short = short_name(name);
        let find = |kind| self.of_kind(kind).find(|member| member.name == short).map(|member| &member.bytes);
        let graph = find(MemberKind::Graph).ok_or_else(|| Error::NoSuchGraph {
            name: name.to_owned(),
            names: self.of_kind(MemberKind::Graph).map(|member| member.name.clone()).collect(),
        })?;
        Ok(Model::from_part(graph, find(MemberKind::Weights))?)
    }

    pub(crate) fn of_kind(&self, kind: MemberKind) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.kind == kind)
    }

    /// The contents of the first tokenizer or metadata of this kind, unpacked.
    pub(crate) fn read(&self, kind: MemberKind) -> Result<Option<Cow<'_, [u8]>>> {
        let Some(member) = self.of_kind(kind).next() else { return Ok(None) };
        let bytes = read_text(&member.bytes, kind.description())?;
        if kind != MemberKind::HuggingFaceTokenizer {
            return Ok(Some(bytes));
        }
        let (len, stream) = bytes.split_first_chunk().ok_or_else(|| Error::damaged("tokenizer", "it is empty"))?;
        Ok(Some(
            unpack(flate2::read::ZlibDecoder::new(stream), u64::from_le_bytes(*len), LARGEST_TEXT, "tokenizer")?.into(),
        ))
    }
}

fn short_name(name: &str) -> String {
    name.to_ascii_lowercase().trim_start_matches("tf_lite_").to_owned()
}

fn read_text<'a>(part: &'a FilePart, what: &str) -> Result<Cow<'a, [u8]>> {
    require_within(part.size(), LARGEST_TEXT, what)?;
    Ok(part.read()?)
}

fn require_within(size: u64, limit: u64, what: &str) -> Result<()> {
    if size <= limit {
        Ok(())
    } else {
        Err(Error::Damaged(format!("its {what} has {size} bytes, and the limit is {limit}")))
    }
}

/// Reads a compressed stream of a stated size.
fn unpack(stream: impl Read, size: u64, limit: u64, what: &str) -> Result<Vec<u8>> {
    require_within(size, limit, what)?;
    let mut bytes = Vec::new();
    // One more byte reaches the end, where the checksum is compared.
    stream.take(size + 1).read_to_end(&mut bytes).map_err(|error| Error::damaged(what, error))?;
    if bytes.len() as u64 == size { Ok(bytes) } else { Err(Error::damaged(what, "it is not of its stated size")) }
}
