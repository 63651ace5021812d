//! The likeliest classes of the outputs that are scores.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use rulite::metadata::FileKind;
use rulite::{EntryPoint, Model, TensorView};
use serde_json::{Value, json};

use crate::number::{self, Number};
use crate::published::Published;
use crate::terminal::{Table, listed, note};

#[derive(clap::Args)]
#[command(next_help_heading = "Classes")]
pub(super) struct Classes {
    /// The names of the classes, one a line [default: those attached to the model]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(super) labels: Option<PathBuf>,
    /// How many of the likeliest classes to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
}

pub(super) struct Class {
    index: usize,
    score: f64,
    label: Option<String>,
}

impl Classes {
    /// For each output, its likeliest classes; none if it is not one row of scores.
    pub(super) fn rank(
        &self,
        model: &Model,
        entry_point: &EntryPoint,
        outputs: &[TensorView<'_>],
    ) -> Result<Vec<Vec<Class>>> {
        let labels: Vec<_> = match &self.labels {
            Some(path) => {
                let read = || parse(&fs::read(path)?);
                let labels = read().with_context(|| format!("cannot read {}", path.display()))?;
                given(&labels, outputs)?
            }
            None => attached(model, entry_point, outputs),
        };
        let rank = |(&output, labels): (_, Option<Vec<_>>)| match (labels, classes_in(output)) {
            (Some(labels), _) => likeliest(output, &labels, self.top),
            (None, Some(_)) if outputs.len() == 1 => likeliest(output, &[], self.top),
            (None, _) => Vec::new(),
        };
        Ok(outputs.iter().zip(labels).map(rank).collect())
    }
}

/// The number of classes, if the output is one row of scores.
fn classes_in(output: TensorView<'_>) -> Option<usize> {
    let is_scores = number::is_float(output.dtype()) || !output.quantization().is_none();
    let count = output.shape().elements();
    (is_scores && count > 1 && output.shape().contains(&count)).then_some(count)
}

/// The labels for each output that they suit.
fn given(labels: &[String], outputs: &[TensorView<'_>]) -> Result<Vec<Option<Vec<String>>>> {
    let counts: Vec<_> = outputs.iter().map(|&output| classes_in(output)).collect();
    let mut labels = labels.to_vec();
    if !counts.contains(&Some(labels.len())) && counts.contains(&Some(labels.len() + 1)) {
        note("there is one class more than labels; taking the first for the background");
        labels.insert(0, "background".to_owned());
    }
    if !counts.contains(&Some(labels.len())) {
        let shapes = listed(outputs.iter().map(|output| output.shape()));
        bail!("there are {} labels, but no output is one row of as many scores; the shapes are {shapes}", labels.len());
    }
    Ok(counts.iter().map(|&count| (count == Some(labels.len())).then(|| labels.clone())).collect())
}

/// The labels that the model carries for each output. The answer stands without them, so a fault is only noted.
fn attached(model: &Model, entry_point: &EntryPoint, outputs: &[TensorView<'_>]) -> Vec<Option<Vec<String>>> {
    let published = Published::of(model);
    let labels = |(port, &output)| {
        let count = classes_in(output)?;
        let files = &published.output(entry_point, port)?.files;
        let name = &files.iter().find(|file| file.kind == FileKind::AxisLabels)?.name;
        let read = || {
            let labels = parse(&model.attached_files()?.context("the model has no attached files")?.read(name)?)?;
            ensure!(labels.len() == count, "it has {} labels for {count} classes", labels.len());
            Ok(labels)
        };
        read().inspect_err(|error: &anyhow::Error| note(format_args!("not using the model's {name:?}: {error:#}"))).ok()
    };
    entry_point.outputs().iter().zip(outputs).map(labels).collect()
}

/// One label a line, which may follow its index if every line's does.
fn parse(bytes: &[u8]) -> Result<Vec<String>> {
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .context("it is not UTF-8 text; save it as UTF-8")?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines: Vec<_> = text.trim_end().split_terminator(['\n', '\r']).map(str::trim).collect();
    let unnumbered = |(index, line): (usize, &&str)| {
        let (number, label) = line.split_once([' ', '\t', ':', ','])?;
        (number.parse() == Ok(index)).then(|| label.trim_start().to_owned())
    };
    let numbered: Option<_> = lines.iter().enumerate().map(unnumbered).collect();
    Ok(numbered.unwrap_or_else(|| lines.into_iter().map(str::to_owned).collect()))
}

fn likeliest(output: TensorView<'_>, labels: &[String], top: usize) -> Vec<Class> {
    let mut best: Vec<Class> = Vec::new();
    for (index, score) in number::reals(output).into_iter().flatten().enumerate().filter(|(_, score)| !score.is_nan()) {
        let place = best.partition_point(|class| class.score >= score);
        if place < top {
            best.insert(place, Class { index, score, label: labels.get(index).cloned() });
            best.truncate(top);
        }
    }
    best
}

pub(super) fn table(classes: &[Class]) -> Table {
    let is_labelled = classes.iter().any(|class| class.label.is_some());
    let mut table = Table::new(if is_labelled { &[">class", ">score", "label"] } else { &[">index", ">value"] });
    for Class { index, score, label } in classes {
        table.row(&[index, &Number::Float(*score), &label.as_deref().unwrap_or_default()]);
    }
    table
}

pub(super) fn json(classes: &[Class]) -> Value {
    classes.iter().map(|class| json!({ "index": class.index, "score": class.score, "label": class.label })).collect()
}

#[cfg(test)]
mod tests {
    use rulite::Tensor;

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

    #[test]
    fn ties_keep_their_order_and_nan_is_no_class() {
        let scores = Tensor::from_slice([1, 5], &[0.1f32, f32::NAN, 0.4, 0.4, 0.2]).unwrap();
        assert!(likeliest(scores.view(), &[], 3).iter().map(|class| class.index).eq([2, 3, 4]));
    }
}
