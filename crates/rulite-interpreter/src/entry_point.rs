//! The ways into a model, and the names of what goes in and comes out.

use std::collections::HashMap;
use std::sync::Arc;

use rulite_graph::internal::{Graph, Signature, Subgraph};
use rulite_tensor::{Tensor, TensorInfo, TensorView};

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
    /// What else the model calls it.
    aliases: Vec<Arc<str>>,
    tensor: usize,
    info: TensorInfo,
    shape_signature: Option<Vec<Option<usize>>>,
}

impl EntryPoint {
    /// The main subgraph, and then each signature. The model's publisher has these names for the former's ports.
    pub(crate) fn all(graph: &Graph, published: &[Vec<String>; 2]) -> Vec<Self> {
        let main = &graph.subgraphs[0];
        let port = |&tensor: &usize| Port::new(main, Arc::clone(&main.tensors[tensor].name), tensor);
        let (inputs, outputs) = (main.inputs.iter().map(port).collect(), main.outputs.iter().map(port).collect());
        let signatures = graph.signatures.iter().map(|Signature { key, subgraph, inputs, outputs, .. }| {
            let port = |(name, tensor): &(String, _)| Port::new(&graph.subgraphs[*subgraph], name[..].into(), *tensor);
            let (inputs, outputs) = (inputs.iter().map(port).collect(), outputs.iter().map(port).collect());
            Self { key: Some(key.clone()), subgraph: *subgraph, inputs, outputs }
        });
        let mut all = Vec::from_iter([Self { key: None, subgraph: 0, inputs, outputs }].into_iter().chain(signatures));

        let first = all.iter().skip(1).position(|entry| entry.subgraph == 0).map(|position| position + 1);
        for (end, published) in published.iter().enumerate() {
            let ports = |entry: usize| [&all[entry].inputs, &all[entry].outputs][end].iter();
            let named = first.into_iter().flat_map(ports).map(|port| (port.tensor, Arc::clone(&port.name)));
            let published = ports(0).zip(published).map(|(port, name)| (port.tensor, name[..].into()));
            let mut names = HashMap::<usize, Vec<Arc<str>>>::new();
            for (tensor, name) in named.chain(published).filter(|(_, name)| !name.is_empty()) {
                // A damaged file may have any number for one tensor.
                let known = names.entry(tensor).or_default();
                known.extend((known.len() < 4 && !known.contains(&name)).then_some(name));
            }
            for entry in all.iter_mut().filter(|entry| entry.subgraph == 0) {
                for port in if end == 0 { &mut entry.inputs } else { &mut entry.outputs } {
                    port.aliases
                        .extend(names.get(&port.tensor).into_iter().flatten().filter(|&it| *it != port.name).cloned());
                }
            }
        }
        all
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

    /// An input, by position or by any of its [names](Port::names).
    pub fn input(&self, key: impl PortKey) -> Result<&Port> {
        self.find_input(key.erase())
    }

    /// An output, by position or by any of its [names](Port::names).
    pub fn output(&self, key: impl PortKey) -> Result<&Port> {
        Ok(&self.outputs[self.output_position(key)?])
    }

    pub(crate) fn find_input(&self, key: sealed::Key<'_>) -> Result<&Port> {
        Ok(&self.inputs[find("input", &self.inputs, key)?])
    }

    pub(crate) fn input_position(&self, key: impl PortKey) -> Result<usize> {
        find("input", &self.inputs, key.erase())
    }

    pub(crate) fn output_position(&self, key: impl PortKey) -> Result<usize> {
        find("output", &self.outputs, key.erase())
    }
}

/// A port's own name comes before another's alias.
fn find(end: &'static str, ports: &[Port], key: sealed::Key<'_>) -> Result<usize> {
    let position = match key {
        sealed::Key::Position(position) => (position < ports.len()).then_some(position),
        sealed::Key::Name(name) => (ports.iter().position(|port| port.name() == name))
            .or_else(|| ports.iter().position(|port| port.names().any(|alias| alias == name))),
    };
    position.ok_or_else(|| {
        let key = match key {
            sealed::Key::Position(position) => position.to_string(),
            sealed::Key::Name(name) => format!("{name:?}"),
        };
        Error::NoSuchPort { end, key, names: ports.iter().map(Port::all_names).collect() }
    })
}

impl Port {
    fn new(subgraph: &Subgraph, name: Arc<str>, tensor: usize) -> Self {
        let definition = &subgraph.tensors[tensor];
        let (info, shape_signature) = (definition.info.clone(), definition.shape_signature.clone());
        Self { name, aliases: Vec::new(), tensor, info, shape_signature }
    }

    /// The name, which outside signatures may be empty or repeated.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All that it answers to: its [`name`](Self::name), and for a tensor of the main subgraph, also those that the first
    /// signature of that subgraph and the model's metadata have for it.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.aliases).map(|name| &**name)
    }

    pub(crate) fn all_names(&self) -> String {
        Vec::from_iter(self.names()).join(" or ")
    }

    /// A value for an input, in its type and stored shape, as near as it gets to these real numbers.
    pub fn quantize(&self, reals: &[f32]) -> Result<Tensor> {
        Tensor::from_reals(self.info.clone(), reals).map_err(|cause| self.blame("input", cause))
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

    /// Checks that a value for an input has its type.
    pub(crate) fn check_type(&self, value: TensorView<'_>) -> Result<()> {
        match (self.info.dtype, value.dtype()) {
            (actual, requested) if actual == requested => Ok(()),
            (actual, requested) => Err(self.blame("input", rulite_tensor::Error::WrongType { actual, requested })),
        }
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
