//! The likeliest classes of the outputs that are scores.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ValueHint;
use rulite::{EntryPoint, Model, Port, TensorView};
use serde_json::{Value, json};

use super::{detections, labels};
use crate::number::{self, Number};
use crate::published::Published;
use crate::terminal::{Table, counted, listed, note};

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
    pub(super) index: usize,
    pub(super) score: f64,
    pub(super) label: Option<String>,
    /// Where a detector found it.
    pub(super) bounds: Option<[f64; 4]>,
}

impl Classes {
    /// For each output, its likeliest classes; none unless it is one row of scores, or the classes of a detector's objects.
    pub(super) fn rank(
        &self,
        model: &Model,
        entry_point: &EntryPoint,
        outputs: &[TensorView<'_>],
    ) -> Result<Vec<Vec<Class>>> {
        let (published, own) = (Published::of(model), self.labels.as_deref().map(labels::read).transpose()?);
        let described = Vec::from_iter(entry_point.outputs().iter().map(|port| published.output(entry_point, port)));
        let ports = entry_point.outputs();
        if let Some(found) = detections::rank(model, ports, outputs, &described, own.as_deref(), self.top) {
            return Ok(found);
        }
        let labels = match own {
            Some(labels) => given(labels, outputs)?,
            None => {
                let attached = |at: usize| attached(model, described[at].and(ports.get(at))?, classes_in(outputs[at])?);
                (0..outputs.len()).map(attached).collect()
            }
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
fn given(mut labels: Vec<String>, outputs: &[TensorView<'_>]) -> Result<Vec<Option<Vec<String>>>> {
    let counts: Vec<_> = outputs.iter().map(|&output| classes_in(output)).collect();
    let has_output_of = |count| counts.contains(&Some(count));
    let is_background = |label: &String| ["background", "dummy"].contains(&label.to_lowercase().trim_matches('_'));
    match labels.len() {
        count if has_output_of(count) => {}
        count if has_output_of(count + 1) => {
            note("there is one class more than labels; taking the first for the background");
            labels.insert(0, "background".to_owned());
        }
        count if labels.first().is_some_and(is_background) && has_output_of(count - 1) => {
            note("there is one label more than classes; leaving out the first, the background");
            labels.remove(0);
        }
        count => {
            let (count, shapes) = (counted(count, "label"), listed(outputs.iter().map(|output| output.shape())));
            let first: String = labels[0].chars().take(40).collect();
            bail!(
                "the file has {count}, starting with {first:?}, but no output is one row of as many scores; the \
                 shapes are {shapes}; give one label a line, and no heading"
            );
        }
    }
    Ok(counts.iter().map(|&count| (count == Some(labels.len())).then(|| labels.clone())).collect())
}

fn attached(model: &Model, output: &Port, classes: usize) -> Option<Vec<String>> {
    let labels = labels::attached(model, output)?;
    if labels.len() != classes {
        note(format_args!("not using the model's {} for {classes} classes", counted(labels.len(), "label")));
        return None;
    }
    Some(labels)
}

pub(super) fn likeliest(output: TensorView<'_>, labels: &[String], top: usize) -> Vec<Class> {
    let mut best: Vec<Class> = Vec::new();
    for (index, score) in number::reals(output).into_iter().flatten().enumerate().filter(|(_, score)| !score.is_nan()) {
        let place = best.partition_point(|class| class.score >= score);
        if place < top {
            best.insert(place, Class { index, score, label: labels.get(index).cloned(), bounds: None });
            best.truncate(top);
        }
    }
    best
}

pub(super) fn table(classes: &[Class]) -> Table {
    let mut table = Table::new(match classes.first() {
        Some(Class { bounds: Some(_), .. }) => &[">class", ">score", "label", "box"],
        Some(Class { label: Some(_), .. }) => &[">class", ">score", "label"],
        _ => &[">index", ">value"],
    });
    for Class { index, score, label, bounds } in classes {
        let bounds = listed(bounds.iter().flatten().map(|side| format!("{side:.3}")));
        table.row(&[index, &Number::Float(*score), &label.as_deref().unwrap_or_default(), &bounds]);
    }
    table
}

pub(super) fn json(classes: &[Class]) -> Value {
    let describe = |Class { index, score, label, bounds }: &Class| {
        let mut class = json!({ "index": index, "score": score, "label": label });
        if let Some(bounds) = bounds {
            class["box"] = json!(bounds);
        }
        class
    };
    classes.iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use rulite::Tensor;

    use super::*;

    #[test]
    fn ties_keep_their_order_and_nan_is_no_class() {
        let scores = Tensor::from_slice([1, 5], &[0.1f32, f32::NAN, 0.4, 0.4, 0.2]).unwrap();
        assert!(likeliest(scores.view(), &[], 3).iter().map(|class| class.index).eq([2, 3, 4]));
    }
}
