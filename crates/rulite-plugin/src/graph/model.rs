//! A model, with what C may ask about its file.

use std::fs::File;
use std::sync::{Arc, OnceLock};

use rulite::internal::{Graph, schema};

#[derive(Clone)]
pub struct TfLiteModel {
    pub inner: rulite::Model,
    /// Its file, for delegates that map it.
    pub file: Option<Arc<File>>,
    stored: Arc<OnceLock<Vec<schema::Subgraph>>>,
}

impl TfLiteModel {
    pub fn new(inner: rulite::Model, file: Option<File>) -> Box<Self> {
        Box::new(Self { inner, file: file.map(Arc::new), stored: Arc::default() })
    }

    pub fn graph(&self) -> &Graph {
        rulite::internal::lowered(&self.inner)
    }

    /// A tensor's quantization in the file's own terms.
    pub fn stored_quantization(&self, subgraph: usize, tensor: usize) -> Option<schema::Quantization> {
        let stored = self.stored.get_or_init(|| rulite::internal::file(&self.inner).subgraphs().unwrap_or_default());
        stored.get(subgraph)?.tensors.get(tensor)?.quantization.clone()
    }
}
