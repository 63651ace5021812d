//! What all conversations share.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rulite::{CpuContext, Interpreter, InterpreterBuilder, Model};

use crate::decoder::{Feed, Layout};
use crate::metadata::{Executor, Metadata, Tokens};
use crate::stops::Stops;
use crate::template::Template;
use crate::tokenizer::Tokenizer;
use crate::{Container, Conversation, Decoder, Error, MemberKind, Result, Sampling};

/// The most stop sequences in a file, and the most tokens in one. Exporters write a few dozen, of three or four.
const MOST_STOPS: [usize; 2] = [1024, 64];

type Configure = dyn Fn(&Model) -> Result<InterpreterBuilder> + Send + Sync;

/// A loaded language model. Clones are cheap, and share its weights and threads.
#[derive(Clone)]
pub struct LanguageModel(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) graph: Model,
    pub(crate) embedders: Vec<(&'static str, Model)>,
    pub(crate) layout: Layout,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) template: Template,
    pub(crate) stops: Stops,
    pub(crate) suppressed: Vec<u32>,
    start: Vec<u32>,
    sampling: Sampling,
    context_length: usize,
    vocabulary_size: usize,
    unused: Vec<String>,
    context: CpuContext,
    configure: Arc<Configure>,
}

/// The settings of a [`LanguageModel`].
#[derive(Clone)]
#[must_use]
pub struct LanguageModelBuilder {
    context: Option<CpuContext>,
    threads: Option<usize>,
    context_length: Option<usize>,
    configure: Arc<Configure>,
}

impl LanguageModelBuilder {
    /// The most threads that a conversation uses. The default is all cores, or all of a given context's.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Takes threads and packed weights from this context.
    pub fn context(self, context: &CpuContext) -> Self {
        Self { context: Some(context.clone()), ..self }
    }

    /// The most tokens in a conversation, if the file has room for them. Of several caches, the smallest that does is used.
    pub fn context_length(self, tokens: usize) -> Self {
        Self { context_length: Some(tokens), ..self }
    }

    /// Has each graph's interpreter start from the builder that this gives, with limits or options of your own.
    pub fn interpreters(self, builder: impl Fn(&Model) -> Result<InterpreterBuilder> + Send + Sync + 'static) -> Self {
        Self { configure: Arc::new(builder), ..self }
    }

    /// Loads a `.litertlm` file or a `.task` bundle.
    pub fn from_file(self, path: impl AsRef<Path>) -> Result<LanguageModel> {
        self.from_container(&Container::from_file(path)?)
    }

    /// Loads from a container that is open already.
    pub fn from_container(self, container: &Container) -> Result<LanguageModel> {
        if self.context_length == Some(0) {
            return Err(Error::Invalid("the context length is 0; use 1 or more".to_owned()));
        }
        let (metadata, tokenizer) = (Metadata::of(container)?, Tokenizer::of(container)?);
        let ids = |tokens: &Tokens| {
            tokens.ids.as_ref().map_or_else(|| tokenizer.encode(&tokens.text), |ids| Ok(ids.ids.clone()))
        };
        let start = metadata.start.as_ref().map_or(Ok(Vec::new()), ids)?;
        let stops = metadata.stops.iter().map(ids).collect::<Result<Vec<_>>>()?;
        if stops.len() > MOST_STOPS[0] || stops.iter().any(|stop| stop.len() > MOST_STOPS[1]) {
            return Err(Error::Damaged(format!(
                "it has over {} stops, or one of over {} tokens",
                MOST_STOPS[0], MOST_STOPS[1]
            )));
        }
        let stops = Stops::new(stops);
        let end = stops.all().first().map_or(String::new(), |stop| tokenizer.spelling(stop));

        let graph = container.graph(Container::MAIN_GRAPH)?;
        let wanted = self.context_length.or(usize::try_from(metadata.most_tokens).ok().filter(|&most| most > 0));
        let layout = Layout::new(&graph, &Executor::of(container)?, wanted)?;
        let mut embedders = Vec::new();
        for &(_, feed) in &layout.decode.feeds {
            if let Feed::Embeddings(name) = feed {
                embedders.push((name, container.graph(name)?));
            }
        }
        let is_used = |name: &&str| *name == Container::MAIN_GRAPH || embedders.iter().any(|(used, _)| used == name);
        let unused = container.of_kind(MemberKind::Graph).map(|member| member.name()).filter(|name| !is_used(name));

        let context = match self.context {
            Some(context) => context,
            None => CpuContext::builder().threads(usize::MAX).build().map_err(rulite::Error::from)?,
        };
        let (threads, configure) = (self.threads.unwrap_or(usize::MAX), self.configure);
        let model = LanguageModel(Arc::new(Parts {
            template: Template::new(&metadata, tokenizer.spelling(&start), end),
            sampling: Sampling::of_file(&metadata.sampler.unwrap_or_default()),
            suppressed: metadata.suppressed.unwrap_or_default().ids,
            context_length: wanted.map_or(layout.slots, |wanted| wanted.min(layout.slots)),
            vocabulary_size: tokenizer.len(),
            unused: unused.map(str::to_owned).collect(),
            configure: Arc::new(move |graph| Ok(configure(graph)?.threads(threads))),
            graph,
            embedders,
            layout,
            tokenizer,
            stops,
            start,
            context,
        }));
        Decoder::pack_weights(&model).map(|()| model)
    }
}

impl fmt::Debug for LanguageModelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LanguageModelBuilder")
            .field("threads", &self.threads)
            .field("context_length", &self.context_length)
            .finish_non_exhaustive()
    }
}

impl LanguageModel {
    /// Loads a `.litertlm` file or a `.task` bundle, to run on all cores.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::builder().from_file(path)
    }

    /// Starts from the defaults.
    pub fn builder() -> LanguageModelBuilder {
        LanguageModelBuilder {
            context: None,
            threads: None,
            context_length: None,
            configure: Arc::new(|graph| Ok(Interpreter::builder(graph))),
        }
    }

    /// A new conversation, with a cache of its own.
    pub fn conversation(&self) -> Result<Conversation> {
        self.decoder().map(Conversation::new)
    }

    /// A new cache, for working with token ids and logits.
    pub fn decoder(&self) -> Result<Decoder> {
        Decoder::new(self)
    }

    /// The ids of a prompt. They begin with the model's start token, once, if it has one.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let ids = self.0.tokenizer.encode(text)?;
        Ok(if ids.starts_with(&self.0.start) { ids } else { [&self.0.start[..], &ids].concat() })
    }

    /// The text of some ids.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        match ids.iter().find(|&&id| id as usize >= self.vocabulary_size()) {
            Some(id) => {
                Err(Error::Invalid(format!("there is no token {id}; the vocabulary has {}", self.vocabulary_size())))
            }
            None => self.0.tokenizer.decode(ids),
        }
    }

    /// The most tokens that a conversation holds, prompts and answers together.
    pub fn context_length(&self) -> usize {
        self.0.context_length
    }

    /// How many tokens there are.
    pub fn vocabulary_size(&self) -> usize {
        self.0.vocabulary_size
    }

    /// The file's own way to choose tokens.
    pub fn sampling(&self) -> Sampling {
        self.0.sampling
    }

    /// The sequences of ids that end an answer.
    pub fn stops(&self) -> &[Vec<u32>] {
        self.0.stops.all()
    }

    /// The graphs that text does not need, such as those for pictures and sound. They are never read.
    pub fn unused_graphs(&self) -> &[String] {
        &self.0.unused
    }

    pub(crate) fn builder_for(&self, graph: &Model) -> Result<InterpreterBuilder> {
        Ok((self.0.configure)(graph)?.context(&self.0.context))
    }
}

impl fmt::Debug for LanguageModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LanguageModel")
            .field("context_length", &self.context_length())
            .field("vocabulary_size", &self.vocabulary_size())
            .finish_non_exhaustive()
    }
}
