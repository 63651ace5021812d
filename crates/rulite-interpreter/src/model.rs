use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rulite_graph::internal::Graph;
use rulite_schema::FilePart;
#[cfg(feature = "metadata")]
use rulite_schema::metadata::{Archive, MetadataError, ModelMetadata};
use rulite_tensor::AsTensor;

use crate::program::Program;
use crate::{EntryPoint, InterpreterBuilder, Outputs, Pool, PortKey, Result, State};

/// A verified `.tflite` model. It is cheap to clone, and any number of interpreters on any threads can share it.
///
/// ```no_run
/// # use rulite_interpreter as rulite;
/// let model = rulite::Model::from_file("mobilenet.tflite")?;
/// for input in model.main().inputs() {
///     println!("{}: {} {}", input.name(), input.info().dtype, input.info().shape);
/// }
/// # Ok::<(), rulite::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    pub(crate) file: rulite_schema::internal::Model,
    pub(crate) program: Arc<Program>,
    /// For [`run`](Self::run).
    pool: Arc<Pool>,
}

impl Model {
    /// Reads a file, and any weight files that it names in its own folder or below.
    ///
    /// Nothing that happens to the files afterwards changes an answer. Weights are in memory once, so two kinds are
    /// fetched from the open file later: rows of a large table, when a run first looks them up, and weights that were
    /// packed, if they are needed in another form. If the file no longer has them, that step fails with an error.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(rulite_schema::internal::Model::from_file(path)?)
    }

    /// [`from_file`](Self::from_file), with the files mapped instead of read. That starts sooner, and processes share
    /// the weights that are not packed.
    ///
    /// # Safety
    /// The files must not be written or truncated while the model, a clone or an interpreter of it is alive.
    #[expect(unsafe_code, reason = "nothing can stop another process from changing a mapped file")]
    pub unsafe fn map_file(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller's promise is the callee's.
        Self::new(unsafe { rulite_schema::internal::Model::map_file(path) }?)
    }

    /// Reads a model in place from any owner of bytes, such as a `Vec<u8>` or what `include_bytes!` gives.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        Self::new(rulite_schema::internal::Model::from_bytes(bytes)?)
    }

    /// Reads a model from within a larger file, as lazily as [`from_file`](Self::from_file) does. `weights` stands for any
    /// weight file that it names.
    pub fn from_part(model: &FilePart, weights: Option<&FilePart>) -> Result<Self> {
        Self::new(rulite_schema::internal::Model::from_part(model, weights)?)
    }

    fn new(file: rulite_schema::internal::Model) -> Result<Self> {
        Ok(Self::of(Program::with_names(Graph::lower(&file)?, &published_names(&file)), file))
    }

    pub(crate) fn of(mut program: Program, file: rulite_schema::internal::Model) -> Self {
        program.file = Some(file.clone());
        let program = Arc::new(program);
        Self { pool: Arc::new(Pool::new(InterpreterBuilder::new(Arc::clone(&program)), 0)), program, file }
    }

    /// Runs the main subgraph on a value for each input, in order. Any number of threads may do so at once.
    ///
    /// It is [`Pool::run`] with the default settings; for others, see [`InterpreterBuilder::pool`].
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # use rulite_tensor::TensorRef;
    /// # let pixels = [0.0f32; 224 * 224 * 3];
    /// let model = rulite::Model::from_file("mobilenet.tflite")?;
    /// let scores = model.run([TensorRef::new([1, 224, 224, 3], &pixels)?])?.reals(0)?;
    /// # Ok::<(), rulite::Error>(())
    /// ```
    pub fn run(&self, inputs: impl IntoIterator<Item: AsTensor>) -> Result<Outputs> {
        self.pool.run(inputs)
    }

    /// [`run`](Self::run), with the inputs by name.
    pub fn run_named<K: PortKey, T: AsTensor>(&self, inputs: impl IntoIterator<Item = (K, T)>) -> Result<Outputs> {
        self.pool.run_named(inputs)
    }

    /// [`run`](Self::run), going on from a stream's state. If the run succeeds, `state` becomes what it has left.
    pub fn run_from(&self, state: &mut State, inputs: impl IntoIterator<Item: AsTensor>) -> Result<Outputs> {
        self.pool.run_from(state, inputs)
    }

    /// The names of the variable tensors and resource variables that runs change. It is empty if the model has no state.
    pub fn variables(&self) -> &[String] {
        self.program.variables()
    }

    /// The whole file. One from [`from_file`](Self::from_file) is read again, which fails if it has changed.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        Ok(self.file.bytes()?)
    }

    /// What the converter said about the model. May be empty.
    pub fn description(&self) -> &str {
        self.file.description()
    }

    /// The file's metadata entries as names and raw bytes, sorted by name.
    pub fn metadata_entries(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.file.metadata_entries()
    }

    /// What the model's publisher says about it in its `TFLITE_METADATA` entry, if it has one.
    #[cfg(feature = "metadata")]
    pub fn metadata(&self) -> Result<Option<ModelMetadata>, MetadataError> {
        self.file.metadata()
    }

    /// The labels, vocabularies and other files that follow the model, if any do.
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # let model = rulite::Model::from_file("model.tflite")?;
    /// if let Some(files) = model.attached_files()? {
    ///     let labels = files.read("labels.txt")?;
    ///     println!("{} labels", String::from_utf8_lossy(&labels).lines().count());
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "metadata")]
    pub fn attached_files(&self) -> Result<Option<Archive>, MetadataError> {
        self.file.attached_files()
    }

    /// The labels that the model carries for an output of its main subgraph: of its scores, or of the classes that it gives.
    #[cfg(feature = "metadata")]
    pub fn labels(&self, output: impl PortKey) -> Result<Option<Vec<String>>> {
        let (position, metadata) = (self.main().output_position(output)?, self.metadata()?);
        let described = metadata.as_ref().and_then(|metadata| metadata.outputs.get(position));
        Ok(described.map_or(Ok(None), |output| self.file.labels(output))?)
    }

    /// The main subgraph, which an interpreter runs unless it is told of a signature.
    pub fn main(&self) -> &EntryPoint {
        &self.program.entry_points[0]
    }

    /// The named entry points, in the file's order.
    pub fn signatures(&self) -> &[EntryPoint] {
        &self.program.entry_points[1..]
    }

    /// The entry point with this key.
    pub fn signature(&self, key: &str) -> Result<&EntryPoint> {
        Ok(&self.program.entry_points[self.program.signature(key)?])
    }
}

/// What the metadata calls the inputs and the outputs. A model runs without it, so a fault there is none here.
#[cfg(feature = "metadata")]
fn published_names(file: &rulite_schema::internal::Model) -> [Vec<String>; 2] {
    let ModelMetadata { inputs, outputs, .. } = file.metadata().ok().flatten().unwrap_or_default();
    [inputs, outputs].map(|ports| ports.into_iter().map(|port| port.name).collect())
}

#[cfg(not(feature = "metadata"))]
fn published_names(_: &rulite_schema::internal::Model) -> [Vec<String>; 2] {
    Default::default()
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.fmt(f)
    }
}
