//! Loads a language model with the program's settings.

use anyhow::Result;
use rulite_lm::{Container, LanguageModel};

use crate::settings::Settings;
use crate::terminal::{listed, note};

pub(crate) fn load(container: &Container, settings: &Settings, context_length: Option<usize>) -> Result<LanguageModel> {
    let (builder, settings) = (LanguageModel::builder().context(&settings.context()?), settings.clone());
    let builder = builder.interpreters(move |graph| {
        settings.builder(graph, graph.main()).map_err(|error| rulite_lm::Error::Invalid(format!("{error:#}")))
    });
    let model = context_length
        .into_iter()
        .fold(builder, |builder, tokens| builder.context_length(tokens))
        .from_container(container)?;
    if !model.unused_graphs().is_empty() {
        note(format_args!(
            "only text is read and written, so these graphs are unused: {}",
            listed(model.unused_graphs())
        ));
    }
    Ok(model)
}
