//! The names of classes, from a file or from the model.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rulite::Model;
use rulite::metadata::{FileKind, TensorMetadata};
use serde_json::Value;

use crate::terminal::note;

pub(super) fn read(path: &Path) -> Result<Vec<String>> {
    let read = || parse(&fs::read(path)?);
    let labels = read().with_context(|| format!("cannot read {}", path.display()))?;
    // A stray empty line shifts every label after it.
    if let Some(class) = labels.iter().position(String::is_empty) {
        note(format_args!("{} has no label for class {class}; an empty line counts as a class", path.display()));
    }
    Ok(labels)
}

/// The labels of this kind that the model carries for an output. The answer stands without them, so a fault is only noted.
pub(super) fn attached(model: &Model, output: &TensorMetadata, kind: FileKind) -> Option<Vec<String>> {
    let name = &output.files.iter().find(|file| file.kind == kind)?.name;
    let read = || parse(&model.attached_files()?.context("the model has no attached files")?.read(name)?);
    read().inspect_err(|error| note(format_args!("not using the model's {name:?}: {error:#}"))).ok()
}

/// One label a line, which may follow its index if every line's does.
fn parse(bytes: &[u8]) -> Result<Vec<String>> {
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .context("it is not UTF-8 text; save it as UTF-8")?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let is_json = matches!(serde_json::from_str(&text), Ok(Value::Array(_) | Value::Object(_)));
    ensure!(!is_json, "it is JSON; save one label a line");
    let lines: Vec<_> = text.trim_end().split_terminator(['\n', '\r']).map(str::trim).collect();
    ensure!(!lines.is_empty(), "it is empty");
    ensure!(!lines.contains(&"item {"), "it is a .pbtxt label map; save one label a line");

    let under_heading = || numbered(&lines[1..]).filter(|labels| labels.len() > 1);
    Ok(numbered(&lines).or_else(under_heading).unwrap_or_else(|| lines.into_iter().map(unquoted).collect()))
}

/// The labels by their indices, if those rise from 0. Some may be left out, as in COCO's, but not most.
fn numbered(lines: &[&str]) -> Option<Vec<String>> {
    const SEPARATORS: [char; 5] = [' ', '\t', ':', ',', ';'];

    let mut labels = Vec::new();
    for line in lines.iter().filter(|line| !line.trim_matches(SEPARATORS).is_empty()) {
        let (index, label) = line.split_once(SEPARATORS)?;
        let allowed = labels.len()..if labels.is_empty() { 1 } else { 2 * lines.len() };
        labels.resize(unquoted(index).parse().ok().filter(|index| allowed.contains(index))?, String::new());
        labels.push(unquoted(label.trim_start()));
    }
    Some(labels)
}

/// A spreadsheet quotes a label that has a comma.
fn unquoted(label: &str) -> String {
    let inside = label.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let inside = inside.filter(|inside| !inside.replace("\"\"", "").contains('"'));
    inside.map_or_else(|| label.to_owned(), |inside| inside.replace("\"\"", "\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_read_the_same_however_they_were_saved() {
        for (why, file) in [
            ("plain", "cat\nsea lion\n"),
            ("no last line break", "cat\nsea lion"),
            ("from Windows", "\u{feff}cat\r\nsea lion\r\n"),
            ("from an old Mac", "cat\rsea lion\r"),
            ("padded", "cat \n\tsea lion\n\n\n"),
            ("numbered", "0  cat\n1  sea lion\n"),
            ("numbered with colons", "0:cat\n1:sea lion\n"),
            ("numbered, with empty rows", "\n0 cat\n\n1 sea lion\n"),
            ("quoted", "cat\n\"sea lion\"\n"),
            ("a table with an empty row, all quoted", "\"0\",\"cat\"\n,\n\"1\",\"sea lion\"\n"),
            ("a table under its heading", "id;name\n0;cat\n1;\"sea lion\"\n"),
        ] {
            assert_eq!(parse(file.as_bytes()).unwrap(), ["cat", "sea lion"], "{why}");
        }
    }

    #[test]
    fn what_may_be_a_label_stays() {
        assert_eq!(parse(b"0\n\n2 euros").unwrap(), ["0", "", "2 euros"]);
        assert_eq!(parse(b"0 euros\n50 euros").unwrap(), ["0 euros", "50 euros"]);
        assert_eq!(parse(b"[PAD]\n{\n\"").unwrap(), ["[PAD]", "{", "\""]);
    }

    #[test]
    fn an_index_that_is_left_out_shifts_no_label() {
        assert_eq!(parse(b"0 ant\n1 bee\n3 dog").unwrap(), ["ant", "bee", "", "dog"]);
    }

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
