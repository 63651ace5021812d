//! A loaded file, and what it says without running.

use std::path::PathBuf;
use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};
use rulite::delegate::TensorDef;
use rulite::internal::Subgraph;
use rulite::internal::{file, lowered, schema};
use rulite::metadata::{Archive, MetadataError};
use rulite::{
    Arithmetic, Bundle, EntryPoint, Error, ForeignFile, Interpreter, InterpreterBuilder, LoadError, Port, Tensor,
    TensorView,
};

use crate::array::Array;
use crate::errors::load_error;
use crate::limits::Limits;
use crate::metadata;
use crate::value::to_array;
use crate::{details, value_error};

/// Names, each with its tensor's index.
type Ports<'a> = Vec<(&'a str, usize)>;

/// An operator's name, its inputs and its outputs.
type Node<'a> = (&'a str, &'a [i32], &'a [i32]);

/// A verified model.
#[pyclass(frozen, weakref, module = "rulite._native")]
pub(crate) struct Model {
    pub(crate) inner: rulite::Model,
    /// The structure as the file states it, which is what LiteRT reports. Parsed when it is first asked for.
    stored: OnceLock<Vec<schema::Subgraph>>,
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn from_file(path: PathBuf, member: Option<&str>) -> PyResult<Self> {
        Self::new(rulite::Model::from_file(&path), member, || Archive::from_file(&path))
    }

    #[staticmethod]
    #[expect(unsafe_code, reason = "the user asks for it")]
    fn map_file(path: PathBuf, member: Option<&str>) -> PyResult<Self> {
        // SAFETY: with `mmap=True`, the user promises to leave the file alone.
        Self::new(unsafe { rulite::Model::map_file(&path) }, member, || Archive::from_file(&path))
    }

    /// Reads `bytes` in place; a `bytearray` is copied.
    #[staticmethod]
    fn from_bytes(py: Python<'_>, content: PyBackedBytes, member: Option<&str>) -> PyResult<Self> {
        Self::new(rulite::Model::from_bytes(content.clone_ref(py)), member, || Archive::from_bytes(content))
    }

    /// Whether it has no weights in other files.
    fn is_whole(&self) -> bool {
        file(&self.inner).stored_len() == file(&self.inner).file_len()
    }

    /// The whole file, or `None` if the model has weights in other files too.
    fn content<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        self.is_whole().then(|| Ok(PyBytes::new(py, &self.inner.bytes().map_err(value_error)?))).transpose()
    }

    /// The key, subgraph, inputs and outputs of the main subgraph, and then of each signature.
    fn entry_points(&self) -> Vec<(Option<&str>, usize, Ports<'_>, Ports<'_>)> {
        fn ports(list: &[Port]) -> Ports<'_> {
            list.iter().map(|port| (port.name(), port.tensor())).collect()
        }
        let all = [self.inner.main()].into_iter().chain(self.inner.signatures());
        all.map(|entry| (entry.key(), entry.subgraph(), ports(entry.inputs()), ports(entry.outputs()))).collect()
    }

    /// Each subgraph's input tensors and output tensors, in its own order.
    fn ends(&self) -> Vec<(&[usize], &[usize])> {
        self.subgraphs().iter().map(|subgraph| (&subgraph.inputs[..], &subgraph.outputs[..])).collect()
    }

    /// How many tensors each subgraph has.
    fn tensor_counts(&self) -> Vec<usize> {
        self.subgraphs().iter().map(|subgraph| subgraph.tensors.len()).collect()
    }

    /// All names of each input, and of each output, of the main subgraph or a signature.
    fn names(&self, key: Option<&str>) -> PyResult<[Vec<Vec<&str>>; 2]> {
        let entry = self.entry_point(key)?;
        Ok([entry.inputs(), entry.outputs()].map(|ports| ports.iter().map(|port| port.names().collect()).collect()))
    }

    /// The names of a subgraph's tensors.
    fn tensor_names(&self, subgraph: usize) -> Vec<&str> {
        self.subgraphs().get(subgraph).into_iter().flat_map(|it| &it.tensors).map(|tensor| &*tensor.name).collect()
    }

    fn variables(&self) -> &[String] {
        self.inner.variables()
    }

    /// Whether a run gives the same again, and leaves nothing behind.
    fn is_repeatable(&self) -> bool {
        let mut nodes = self.subgraphs().iter().flat_map(|subgraph| &subgraph.nodes);
        self.variables().is_empty() && !nodes.any(|node| node.is_random())
    }

    fn metadata(&self) -> PyResult<Option<metadata::Fields>> {
        Ok(self.inner.metadata().map_err(value_error)?.map(metadata::fields))
    }

    /// Those of the output at this position of the main subgraph.
    fn labels(&self, output: usize) -> PyResult<Option<Vec<String>>> {
        self.inner.labels(output).map_err(value_error)
    }

    fn attached_files<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Bound<'py, PyBytes>)>> {
        let Some(files) = self.inner.attached_files().map_err(value_error)? else { return Ok(Vec::new()) };
        let read = |(name, _): (String, _)| files.read(&name).map(|bytes| (name, PyBytes::new(py, &bytes)));
        files.files().map(read).collect::<Result<_, _>>().map_err(value_error)
    }

    /// The main subgraph's nodes.
    fn nodes(&self) -> PyResult<Vec<Node<'_>>> {
        fn describe(node: &schema::Node) -> Node<'_> {
            let name = match &node.code {
                schema::OperatorCode::Builtin(builtin) => builtin.name(),
                schema::OperatorCode::Custom(name) => name,
            };
            (name, &node.inputs, &node.outputs)
        }
        Ok(self.stored()?[0].nodes.iter().map(describe).collect())
    }

    /// LiteRT's dictionary for a tensor, with its stored shape. Its `shape_signature` is empty if the file's is.
    fn details<'py>(&self, py: Python<'py>, index: i64, subgraph: i64) -> PyResult<Bound<'py, PyDict>> {
        let (subgraph, index, definition) = self.locate(subgraph, index)?;
        details::of_tensor(py, index, &self.stored()?[subgraph].tensors[index], definition)
    }
}

impl Model {
    /// What was `loaded`, or else a member of the bundle that the file is.
    fn new(
        loaded: rulite::Result<rulite::Model>,
        member: Option<&str>,
        bundle: impl FnOnce() -> Result<Archive, MetadataError>,
    ) -> PyResult<Self> {
        let inner = match loaded {
            Err(Error::Load(LoadError::NotAModel(ForeignFile::Zip))) => {
                Bundle::new(bundle().map_err(value_error)?).and_then(|bundle| bundle.model(member))
            }
            Ok(_) if member.is_some() => return Err(value_error("it is one model, not a bundle; leave out `member`")),
            loaded => loaded,
        };
        Ok(Self { inner: inner.map_err(load_error)?, stored: OnceLock::new() })
    }

    /// Starts an interpreter with this many threads, exact arithmetic or not, and these limits.
    pub(crate) fn builder(&self, (threads, exact, limits): (usize, bool, Limits)) -> InterpreterBuilder {
        let arithmetic = if exact { Arithmetic::Exact } else { Arithmetic::default() };
        Interpreter::builder(&self.inner).threads(threads).arithmetic(arithmetic).limits(limits.into())
    }

    pub(crate) fn subgraphs(&self) -> &[Subgraph] {
        &lowered(&self.inner).subgraphs
    }

    fn stored(&self) -> PyResult<&[schema::Subgraph]> {
        if let Some(stored) = self.stored.get() {
            return Ok(stored);
        }
        let parsed = file(&self.inner).subgraphs().map_err(value_error)?;
        Ok(self.stored.get_or_init(|| parsed))
    }

    /// Checks the indices of a subgraph and of a tensor in it.
    pub(crate) fn locate(&self, subgraph: i64, index: i64) -> PyResult<(usize, usize, &TensorDef)> {
        let below = |count: usize, index: i64| usize::try_from(index).ok().filter(|&index| index < count);
        let count = self.subgraphs().len();
        let subgraph = below(count, subgraph).ok_or_else(|| {
            value_error(format!("subgraph_index is out of range: there is no subgraph {subgraph}; there are {count}"))
        })?;
        let tensors = &self.subgraphs()[subgraph].tensors;
        let index = below(tensors.len(), index).ok_or_else(|| {
            let count = tensors.len();
            value_error(format!("Invalid tensor index {index} exceeds max tensor index {count}; they count from 0"))
        })?;
        Ok((subgraph, index, &tensors[index]))
    }

    /// The main subgraph, for no key, or a signature.
    pub(crate) fn entry_point(&self, key: Option<&str>) -> PyResult<&EntryPoint> {
        key.map_or(Ok(self.inner.main()), |key| self.inner.signature(key)).map_err(value_error)
    }

    /// A copy of a constant. Of a sparse one, LiteRT gives only the stored values.
    pub(crate) fn constant<'py>(
        &self,
        py: Python<'py>,
        (subgraph, index): (usize, usize),
        dense: TensorView<'_>,
    ) -> PyResult<Array<'py>> {
        let stored = &self.stored()?[subgraph].tensors[index];
        let (Some(_), Some(bytes), Some(bits)) = (&stored.sparsity, &stored.data, dense.dtype().bits()) else {
            return to_array(py, dense);
        };
        let values =
            Tensor::from_bytes(dense.info().with_shape([bytes.len() * 8 / bits]), &bytes.fetch().map_err(value_error)?);
        to_array(py, values.map_err(value_error)?.view())
    }
}
