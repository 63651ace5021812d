//! The names of classes.

use super::{FileKind, MetadataError, TensorMetadata};
use crate::Model;

/// The labels in a text that has one a line, which may follow its index if every line's does. An empty line is a class
/// without a label.
pub fn parse_labels(text: &str) -> Vec<String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines: Vec<_> = text.trim_end().split_terminator(['\n', '\r']).map(str::trim).collect();
    let under_heading = || numbered(lines.get(1..)?).filter(|labels| labels.len() > 1);
    numbered(&lines).or_else(under_heading).unwrap_or_else(|| lines.iter().copied().map(unquoted).collect())
}

impl Model {
    /// The first list of labels that is attached for a tensor. Any others are translations.
    pub fn labels(&self, tensor: &TensorMetadata) -> Result<Option<Vec<String>>, MetadataError> {
        let mut lists =
            tensor.files.iter().filter(|it| matches!(it.kind, FileKind::AxisLabels | FileKind::ValueLabels));
        let Some(name) = lists.next().map(|file| file.name.clone()) else { return Ok(None) };
        let Some(files) = self.attached_files()? else { return Err(MetadataError::NoSuchFile { name }) };
        let bytes = files.read(&name)?;
        Ok(Some(parse_labels(str::from_utf8(&bytes).map_err(|_| MetadataError::NotText { name })?)))
    }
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
            assert_eq!(parse_labels(file), ["cat", "sea lion"], "{why}");
        }
    }

    #[test]
    fn what_may_be_a_label_stays() {
        assert_eq!(parse_labels("0\n\n2 euros"), ["0", "", "2 euros"]);
        assert_eq!(parse_labels("0 euros\n50 euros"), ["0 euros", "50 euros"]);
        assert_eq!(parse_labels("[PAD]\n{\n\""), ["[PAD]", "{", "\""]);
    }

    #[test]
    fn an_index_that_is_left_out_shifts_no_label() {
        assert_eq!(parse_labels("0 ant\n1 bee\n3 dog"), ["ant", "bee", "", "dog"]);
    }
}
