//! What a model's publisher says of it.

use rulite::metadata::{ModelMetadata, TensorMetadata};
use rulite::{EntryPoint, Model, Port};

use crate::terminal::note;

pub(crate) struct Published<'m> {
    main: &'m EntryPoint,
    pub(crate) metadata: Option<ModelMetadata>,
}

impl<'m> Published<'m> {
    /// A model runs without its metadata, so a fault in that is only noted.
    pub(crate) fn of(model: &'m Model) -> Self {
        Self { main: model.main(), metadata: model.metadata().map_err(note).ok().flatten() }
    }

    pub(crate) fn input(&self, entry_point: &EntryPoint, port: &Port) -> Option<&TensorMetadata> {
        self.metadata.as_ref()?.inputs.get(position(self.main.inputs(), entry_point, port)?)
    }

    pub(crate) fn output(&self, entry_point: &EntryPoint, port: &Port) -> Option<&TensorMetadata> {
        self.metadata.as_ref()?.outputs.get(position(self.main.outputs(), entry_point, port)?)
    }
}

/// Metadata follows the order of the `main` subgraph's ports, which need not be a signature's.
fn position(main: &[Port], entry_point: &EntryPoint, port: &Port) -> Option<usize> {
    main.iter().position(|other| entry_point.subgraph() == 0 && other.tensor() == port.tensor())
}
