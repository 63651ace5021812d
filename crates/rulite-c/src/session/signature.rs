//! Entry points, with names that C can keep.

use std::ffi::{CStr, CString, c_int};
use std::iter;
use std::sync::Arc;

use rulite::{EntryPoint, Model, Port};

use super::TfLiteInterpreter;
use crate::abi::{TfLiteIoType, kTfLiteIoTypeInput, kTfLiteIoTypeOutput};
use crate::boundary::{Result, c_string, int};

/// LiteRT's key for the main subgraph of a model that has no signatures.
const PLACEHOLDER: &str = "<placeholder signature>";

pub(crate) struct Signature {
    /// Its position among the interpreter's, where the main subgraph's is first.
    pub(super) index: usize,
    pub(super) subgraph: usize,
    pub(crate) key: CString,
    /// Names and tensors, sorted by name.
    pub(crate) inputs: Vec<(CString, c_int)>,
    pub(crate) outputs: Vec<(CString, c_int)>,
}

impl Signature {
    pub(super) fn all(model: &Model) -> Vec<Arc<Self>> {
        let signature = |(index, entry): (_, &EntryPoint)| Self {
            index,
            subgraph: entry.subgraph(),
            key: c_string(entry.key().unwrap_or(PLACEHOLDER)),
            inputs: names(entry.inputs(), "input"),
            outputs: names(entry.outputs(), "output"),
        };
        iter::once(model.main()).chain(model.signatures()).enumerate().map(signature).map(Arc::new).collect()
    }

    /// The index of the input or output with this name.
    pub(crate) fn tensor(&self, end: TfLiteIoType, name: Option<&CStr>) -> Result<c_int> {
        let (end, ports) = match end {
            kTfLiteIoTypeInput => ("input", &self.inputs),
            kTfLiteIoTypeOutput => ("output", &self.outputs),
            _ => return Err(format!("{} means neither input nor output", end.0).into()),
        };
        let name = name.ok_or("the name is null")?;
        let names = || Vec::from_iter(ports.iter().map(|port| &port.0));
        let missing = || format!("there is no {end} {name:?}; the {end}s are {:?}", names());
        Ok(ports.iter().find(|port| *port.0 == *name).ok_or_else(missing)?.1)
    }
}

fn names(ports: &[Port], end: &str) -> Vec<(CString, c_int)> {
    let name = |(position, port): (_, &Port)| match port.name() {
        "" => (c_string(&format!("{end}{position}")), int(port.tensor())),
        name => (c_string(name), int(port.tensor())),
    };
    let mut names = Vec::from_iter(ports.iter().enumerate().map(name));
    names.sort();
    names
}

impl TfLiteInterpreter {
    pub(crate) fn main_signature(&self) -> &Signature {
        &self.signatures[0]
    }

    /// The model's own signatures.
    pub(crate) fn signatures(&self) -> &[Arc<Signature>] {
        &self.signatures[1..]
    }

    /// The signature with this key. Without a key, the first one of the main subgraph, or a placeholder for it.
    pub(crate) fn signature(&self, key: Option<&CStr>) -> Result<&Arc<Signature>> {
        let signatures = if self.signatures().is_empty() { &self.signatures } else { self.signatures() };
        let is_it = |signature: &&Arc<Signature>| key.map_or(signature.subgraph == 0, |key| *signature.key == *key);
        let keys = || Vec::from_iter(self.signatures().iter().map(|signature| &signature.key));
        let missing = || format!("there is no signature {:?}; the model's are {:?}", key.unwrap_or_default(), keys());
        Ok(signatures.iter().find(is_it).ok_or_else(missing)?)
    }

    /// What the engine knows a signature as.
    pub(super) fn entry_point(&self, signature: &Signature) -> &EntryPoint {
        let model = &self.main().model.inner;
        if signature.subgraph == 0 { model.main() } else { &model.signatures()[signature.index - 1] }
    }

    /// One signature for each subgraph that has any.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Signature> {
        let mut is_seen = vec![false; self.contexts.len()];
        self.signatures
            .iter()
            .map(Arc::as_ref)
            .filter(move |signature| !std::mem::replace(&mut is_seen[signature.subgraph], true))
    }
}
