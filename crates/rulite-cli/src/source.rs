//! The flags that say which model to use.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueHint;
use rulite::{Bundle, EntryPoint, Error, FilePart, ForeignFile, LoadError, Model};
use rulite_lm::Container;

use crate::terminal::note;

/// A model, and one of its entry points.
#[derive(Clone, clap::Args)]
pub(crate) struct Source {
    /// A .tflite or .litertlm file, or a .task or zip bundle
    #[arg(value_name = "MODEL", value_hint = ValueHint::FilePath)]
    pub(crate) path: PathBuf,
    /// The model to take from a bundle of several
    #[arg(long, value_name = "NAME")]
    member: Option<String>,
    /// Use this signature; inputs and outputs then go by its names
    #[arg(long, value_name = "KEY")]
    signature: Option<String>,
    /// Map the model instead of reading it: a quicker start, but changing the file meanwhile may crash the program
    #[arg(long)]
    mmap: bool,
}

pub(crate) enum Opened {
    Model(Model),
    /// One of several models, none of which was named.
    Bundle(Bundle),
}

impl Source {
    /// The same member and signature, in another file.
    pub(crate) fn with_path(&self, path: &Path) -> Self {
        Self { path: path.to_owned(), ..self.clone() }
    }

    #[expect(unsafe_code, reason = "the user asks for it")]
    fn load(&self) -> rulite::Result<Model> {
        // SAFETY: with the flag, the user promises to leave the file alone.
        if self.mmap { unsafe { Model::map_file(&self.path) } } else { Model::from_file(&self.path) }
    }

    /// The file as a language model, if it is one and no graph of it is named.
    pub(crate) fn language_model(&self) -> Result<Option<Container>> {
        if self.member.is_some() || self.signature.is_some() {
            return Ok(None);
        }
        self.container().with_context(|| format!("cannot load {}", self.path.display()))
    }

    /// `None` if the file is of another kind, or cannot be opened.
    #[expect(unsafe_code, reason = "the user asks for it")]
    fn container(&self) -> Result<Option<Container>> {
        // SAFETY: with the flag, the user promises to leave the file alone.
        let Ok(file) = (if self.mmap { unsafe { FilePart::map(&self.path) } } else { FilePart::open(&self.path) })
        else {
            return Ok(None);
        };
        match Container::new(&file) {
            Err(rulite_lm::Error::NotALanguageModel) => Ok(None),
            container => Ok(Some(container?)),
        }
    }

    pub(crate) fn open(&self) -> Result<Model> {
        match self.open_any()? {
            Opened::Model(model) => Ok(model),
            Opened::Bundle(bundle) => {
                bundle.model(None).with_context(|| format!("cannot load {}", self.path.display()))
            }
        }
    }

    pub(crate) fn open_any(&self) -> Result<Opened> {
        let open = || match self.load() {
            Err(Error::Load(LoadError::NotAModel(ForeignFile::Zip | ForeignFile::LiteRtLm))) => {
                if let Some(container) = self.container()? {
                    let graph = self.member.as_deref().unwrap_or_else(|| {
                        note(format_args!(
                            "taking the graph {}; to talk to the model, use `rulite chat`",
                            Container::MAIN_GRAPH
                        ));
                        Container::MAIN_GRAPH
                    });
                    return Ok(Opened::Model(container.graph(graph)?));
                }
                match Bundle::from_file(&self.path)? {
                    bundle if self.member.is_none() && bundle.members().count() > 1 => Ok(Opened::Bundle(bundle)),
                    bundle => Ok(Opened::Model(bundle.model(self.member.as_deref())?)),
                }
            }
            Err(Error::Load(LoadError::Io { path, reason })) if path == self.path => {
                if path.is_dir() {
                    bail!("it is a folder; name the .tflite file in it")
                } else {
                    Err(reason.into())
                }
            }
            Ok(_) if self.member.is_some() => bail!("it is one model, not a bundle; leave out --member"),
            loaded => Ok(Opened::Model(loaded?)),
        };
        open().with_context(|| format!("cannot load {}", self.path.display()))
    }

    pub(crate) fn entry_point<'m>(&self, model: &'m Model) -> Result<&'m EntryPoint> {
        Ok(self.signature.as_ref().map_or(Ok(model.main()), |key| model.signature(key))?)
    }
}
