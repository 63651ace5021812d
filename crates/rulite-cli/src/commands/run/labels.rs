//! The names of classes, from a file or from the model.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rulite::metadata::parse_labels;
use rulite::{Model, Port};
use serde_json::Value;

use crate::terminal::note;
use crate::text;

pub(super) fn read(path: &Path) -> Result<Vec<String>> {
    let read = || parse(&fs::read(path)?);
    let labels = read().with_context(|| format!("cannot read {}", path.display()))?;
    // A stray empty line shifts every label after it.
    if let Some(class) = labels.iter().position(String::is_empty) {
        note(format_args!("{} has no label for class {class}; an empty line counts as a class", path.display()));
    }
    Ok(labels)
}

/// The labels that the model carries for an output. The answer stands without them, so a fault is only noted.
pub(super) fn attached(model: &Model, output: &Port) -> Option<Vec<String>> {
    let position = model.main().outputs().iter().position(|own| own.tensor() == output.tensor())?;
    model.labels(position).inspect_err(|error| note(format_args!("not using the model's labels: {error}"))).ok()?
}

fn parse(bytes: &[u8]) -> Result<Vec<String>> {
    let text = text::decode(bytes)?;
    let is_json = matches!(serde_json::from_str(&text), Ok(Value::Array(_) | Value::Object(_)));
    ensure!(!is_json, "it is JSON; save one label a line");
    let labels = parse_labels(&text);
    ensure!(!labels.is_empty(), "it is empty");
    ensure!(!labels.iter().any(|label| label == "item {"), "it is a .pbtxt label map; save one label a line");
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_formats_are_named() {
        for (file, cause) in [
            ("c\0a\0t\0", "UTF-8"),
            ("[\n \"ant\",\n \"bee\"\n]", "JSON"),
            ("item {\n id: 1\n name: 'ant'\n}", ".pbtxt"),
        ] {
            assert!(parse(file.as_bytes()).unwrap_err().to_string().contains(cause), "{file}");
        }
    }
}
