//! The likeliest classes of the outputs that are scores.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ValueHint;
use rulite::metadata::TensorMetadata;
use rulite::{EntryPoint, Model, TensorView};
use serde_json::{Value, json};

use super::detections::Detector;
use super::{Named, labels};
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

impl Class {
    pub(super) fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| format!("class {}", self.index))
    }
}

/// What is known of a model's outputs before it runs.
pub(super) struct Ranker<'a> {
    pub(super) top: usize,
    pub(super) detector: Option<Detector>,
    #[cfg_attr(not(feature = "images"), expect(dead_code))]
    pub(super) entry_point: &'a EntryPoint,
    #[cfg_attr(not(feature = "images"), expect(dead_code))]
    pub(super) described: Vec<Option<TensorMetadata>>,
    /// Those of `--labels`.
    own: Option<Vec<String>>,
    attached: Vec<Option<Vec<String>>>,
}

impl<'a> Ranker<'a> {
    pub(super) fn new(flags: &Classes, model: &Model, entry_point: &'a EntryPoint) -> Result<Self> {
        let (published, own) = (Published::of(model), flags.labels.as_deref().map(labels::read).transpose()?);
        let described =
            Vec::from_iter(entry_point.outputs().iter().map(|port| published.output(entry_point, port).cloned()));
        let attached = entry_point.outputs().iter().zip(&described);
        let attached = attached
            .map(|(port, it)| it.as_ref().filter(|_| own.is_none()).and_then(|_| labels::attached(model, port)))
            .collect();
        let detector = Detector::described(&described).or_else(|| Detector::by_operator(model, entry_point));
        Ok(Self { top: flags.top, detector, entry_point, described, own, attached })
    }

    /// The user's, or else those that the model has for an output.
    pub(super) fn labels(&self, output: usize) -> Option<&[String]> {
        self.own.as_deref().or(self.attached[output].as_deref())
    }

    /// For each output, its likeliest classes; none unless it is one row of scores, or the scores of a detector's objects.
    pub(super) fn rank(&self, outputs: &[Named<'_>]) -> Result<Vec<Vec<Class>>> {
        let outputs = Vec::from_iter(outputs.iter().map(|(_, output)| *output));
        let mut ranked = Vec::from_iter(outputs.iter().map(|_| Vec::new()));
        let found =
            self.detector.and_then(|it| it.objects(&outputs, self.labels(it.classes).unwrap_or_default(), self.top));
        if let Some((scores, objects)) = found {
            ranked[scores] = objects;
            return Ok(ranked);
        }
        let own = self.own.as_deref().map(|labels| fitted(labels, &outputs)).transpose()?;
        for (position, &output) in outputs.iter().enumerate() {
            let Some(classes) = classes_in(output) else { continue };
            ranked[position] = match own.as_deref().or(self.attached[position].as_deref()) {
                Some(labels) if labels.len() == classes => likeliest(output, labels, self.top),
                misfit => {
                    if let (Some(labels), None) = (misfit, &own) {
                        note(format_args!(
                            "not using the model's {} for {classes} classes",
                            counted(labels.len(), "label")
                        ));
                    }
                    likeliest(output, &[], if outputs.len() == 1 { self.top } else { 0 })
                }
            };
        }
        Ok(ranked)
    }
}

pub(super) fn is_background(label: &str) -> bool {
    ["background", "dummy"].contains(&label.to_lowercase().trim_matches('_'))
}

/// The number of classes, if the output is one row of scores.
fn classes_in(output: TensorView<'_>) -> Option<usize> {
    let is_scores = number::is_float(output.dtype()) || !output.quantization().is_none();
    let count = output.shape().elements();
    (is_scores && count > 1 && output.shape().contains(&count)).then_some(count)
}

/// The user's labels, with or without one for the background, so that they suit some output.
fn fitted<'a>(labels: &'a [String], outputs: &[TensorView<'_>]) -> Result<Cow<'a, [String]>> {
    let has_output_of = |count| outputs.iter().any(|&output| classes_in(output) == Some(count));
    Ok(match labels.len() {
        count if has_output_of(count) => labels.into(),
        count if has_output_of(count + 1) => {
            note("there is one class more than labels; taking the first for the background");
            [&["background".to_owned()], labels].concat().into()
        }
        count if is_background(&labels[0]) && has_output_of(count - 1) => {
            note("there is one label more than classes; leaving out the first, the background");
            labels[1..].into()
        }
        count => {
            let (count, shapes) = (counted(count, "label"), listed(outputs.iter().map(|output| output.shape())));
            let first: String = labels[0].chars().take(40).collect();
            bail!(
                "the file has {count}, starting with {first:?}, but no output is one row of as many scores; the \
                 shapes are {shapes}; give one label a line, and no heading"
            );
        }
    })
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
