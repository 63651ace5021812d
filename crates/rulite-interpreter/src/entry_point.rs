//! The ways into a model, and the names of what goes in and comes out.

use std::sync::Arc;

use rulite_graph::internal::{Graph, Signature, Subgraph};
use rulite_tensor::TensorInfo;

use crate::{Error, Result};

/// A subgraph that a caller can run: the main one, or that of a signature.
#[derive(Clone, Debug)]
pub struct EntryPoint {
    key: Option<String>,
    subgraph: usize,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

/// An input or output, as the model declares it.
#[derive(Clone, Debug)]
pub struct Port {
    name: Arc<str>,
    tensor: usize,
    info: TensorInfo,
    shape_signature: Option<Vec<Option<usize>>>,
}

impl EntryPoint {
    /// The main subgraph, and then each signature.
    pub(crate) fn all(graph: &Graph) -> Vec<Self> {
        let main = &graph.subgraphs[0];
        let port = |&tensor: &usize| Port::new(main, Arc::clone(&main.tensors[tensor].name), tensor);
        let (inputs, outputs) = (main.inputs.iter().map(port).collect(), main.outputs.iter().map(port).collect());
        let signatures = graph.signatures.iter().map(|Signature { key, subgraph, inputs, outputs, .. }| {
            let port = |(name, tensor): &(String, _)| Port::new(&graph.subgraphs[*subgraph], name[..].into(), *tensor);
            let (inputs, outputs) = (inputs.iter().map(port).collect(), outputs.iter().map(port).collect());
            Self { key: Some(key.clone()), subgraph: *subgraph, inputs, outputs }
        });
        [Self { key: None, subgraph: 0, inputs, outputs }].into_iter().chain(signatures).collect()
    }

    /// The signature's key, or `None` for the main subgraph.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// The index of the subgraph.
    pub fn subgraph(&self) -> usize {
        self.subgraph
    }

    /// The inputs: a signature's sorted by name, the main subgraph's in the file's order under their tensors' names.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The outputs, ordered and named as the inputs are.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// An input, by position or by name.
    pub fn input(&self, key: impl PortKey) -> Result<&Port> {
        find("input", &self.inputs, key.erase())
    }

    /// An output, by position or by name.
    pub fn output(&self, key: impl PortKey) -> Result<&Port> {
        find("output", &self.outputs, key.erase())
    }
}

fn find<'a>(end: &'static str, ports: &'a [Port], key: sealed::Key<'_>) -> Result<&'a Port> {
    let port = match key {
        sealed::Key::Position(position) => ports.get(position),
        sealed::Key::Name(name) => ports.iter().find(|port| port.name() == name),
    };
    port.ok_or_else(|| {
        let key = match key {
            sealed::Key::Position(position) => position.to_string(),
            sealed::Key::Name(name) => format!("{name:?}"),
        };
        Error::NoSuchPort { end, key, names: ports.iter().map(|port| port.name().to_owned()).collect() }
    })
}

impl Port {
    fn new(subgraph: &Subgraph, name: Arc<str>, tensor: usize) -> Self {
        let definition = &subgraph.tensors[tensor];
        Self { name, tensor, info: definition.info.clone(), shape_signature: definition.shape_signature.clone() }
    }

    /// The name, which outside signatures may be empty or repeated.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The index of the tensor in its subgraph.
    pub fn tensor(&self) -> usize {
        self.tensor
    }

    /// The type, quantization and stored shape.
    pub fn info(&self) -> &TensorInfo {
        &self.info
    }

    /// The shape, with `None` for each dimension that is meant to vary; `None` altogether if even the rank is unknown.
    pub fn shape_signature(&self) -> Option<&[Option<usize>]> {
        self.shape_signature.as_deref()
    }

    pub(crate) fn is_free(&self) -> bool {
        self.shape_signature().is_none_or(|dims| dims.contains(&None))
    }

    pub(crate) fn blame(&self, end: &'static str, cause: rulite_tensor::Error) -> Error {
        Error::Port { end, name: self.name().to_owned(), cause: Box::new(cause) }
    }
}

/// Names an input or output: a position (`usize`) or a name (`&str`, `&String`). It is sealed.
pub trait PortKey: sealed::Sealed {}

impl PortKey for usize {}
impl PortKey for &str {}
impl PortKey for &String {}

pub(crate) mod sealed {
    #[derive(Clone, Copy)]
    pub enum Key<'a> {
        Position(usize),
        Name(&'a str),
    }

    pub trait Sealed {
        fn erase(&self) -> Key<'_>;
    }

    impl Sealed for usize {
        fn erase(&self) -> Key<'_> {
            Key::Position(*self)
        }
    }

    impl Sealed for &str {
        fn erase(&self) -> Key<'_> {
            Key::Name(self)
        }
    }

    impl Sealed for &String {
        fn erase(&self) -> Key<'_> {
            Key::Name(self)
        }
    }
}
