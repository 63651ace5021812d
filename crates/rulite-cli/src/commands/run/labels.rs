//! The names of classes, from a file or from the model.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rulite::Model;
use rulite::metadata::{FileKind, TensorMetadata};

use crate::terminal::note;

pub(super) fn read(path: &Path) -> Result<Vec<String>> {
    let read = || parse(&fs::read(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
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
    let lines: Vec<_> = text.trim_end().split_terminator(['\n', '\r']).map(str::trim).collect();
    ensure!(!lines.is_empty(), "it is empty");
    let unnumbered = |(index, line): (usize, &&str)| {
        let (number, label) = line.split_once([' ', '\t', ':', ','])?;
        (number.parse() == Ok(index)).then(|| label.trim_start().to_owned())
    };
    let numbered: Option<_> = lines.iter().enumerate().map(unnumbered).collect();
    Ok(numbered.unwrap_or_else(|| lines.into_iter().map(str::to_owned).collect()))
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
        ] {
            assert_eq!(parse(file.as_bytes()).unwrap(), ["cat", "sea lion"], "{why}");
        }
    }

    #[test]
    fn what_may_be_a_label_stays() {
        assert_eq!(parse(b"0\n\n2 euros").unwrap(), ["0", "", "2 euros"]);
        assert!(parse(b"c\0a\0t\0").is_err(), "UTF-16 is refused");
    }
}
