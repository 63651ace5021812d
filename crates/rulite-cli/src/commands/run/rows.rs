//! A line for each run, written as soon as it is known.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use rulite::TensorView;
use serde_json::{Map, Value, json};

use super::classes::{Class, Ranker};
use super::{Named, summary};
use crate::input::Part;
use crate::number::{self, Number};
use crate::terminal::{escaped, escaped_json, listed};

/// Of a larger output, a row has only the range and the mean. With the other columns it stays within a spreadsheet's.
const MOST_VALUES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Text,
    Json,
    Csv,
}

pub(super) struct Rows<'a> {
    format: Format,
    out: &'a mut dyn Write,
    shares_terminal: bool,
    /// That of the longest name, if there are many files.
    name_width: Option<usize>,
    top: usize,
    is_detector: bool,
    /// Those of the CSV, once they are written.
    headings: Option<Vec<String>>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(format: Format, out: &'a mut dyn Write, name_width: Option<usize>, ranker: &Ranker<'_>) -> Self {
        let (top, is_detector) = (ranker.top, ranker.detector.is_some());
        Self { format, out, shares_terminal: false, name_width, top, is_detector, headings: None }
    }

    pub(super) fn on_standard_output(self) -> Self {
        Self { shares_terminal: io::stdout().is_terminal(), ..self }
    }

    pub(super) fn write(&mut self, line: &str, progress: &ProgressBar) -> io::Result<()> {
        let mut write = || self.out.write_all(line.as_bytes());
        if self.shares_terminal { progress.suspend(write) } else { write() }
    }

    pub(super) fn line(
        &mut self,
        file: Option<&Path>,
        part: Option<Part>,
        outputs: &[Named<'_>],
        ranked: &[Vec<Class>],
    ) -> Result<String> {
        let mut place = Map::from_iter(file.map(|file| ("file".to_owned(), json!(file.to_string_lossy()))));
        match part {
            Some(Part::Row(row)) => place.extend([("row".to_owned(), json!(row))]),
            Some(Part::Window([start, end])) => {
                place.extend([("start".to_owned(), json!(start)), ("end".to_owned(), json!(end))])
            }
            None => {}
        }
        match self.format {
            Format::Text => Ok(self.text(file, part, outputs, ranked)),
            Format::Json => {
                let mut described = summary::json(outputs, ranked)["outputs"].take();
                for (position, (_, output)) in outputs.iter().enumerate() {
                    described[position]["values"] = values(*output).into();
                }
                place.insert("outputs".to_owned(), described);
                Ok(escaped_json(&Value::from(place).to_string()) + "\n")
            }
            Format::Csv => self.csv(place.into_iter().chain(self.cells(outputs, ranked)).unzip()),
        }
    }

    fn text(&self, file: Option<&Path>, part: Option<Part>, outputs: &[Named<'_>], ranked: &[Vec<Class>]) -> String {
        let width = self.name_width.unwrap_or(0).min(60);
        let file = file.map(|file| format!("{:width$}", file.to_string_lossy()));
        let part = part.map(|part| match part {
            Part::Row(row) => format!("row {row:<4}"),
            Part::Window([start, end]) => format!("{start:7.2} to {end:7.2} s"),
        });
        let is_labelled = ranked.iter().flatten().any(|class| class.label.is_some() || class.bounds.is_some());
        let results = outputs.iter().zip(ranked).filter_map(|((name, output), classes)| {
            let result = match &classes[..] {
                [] if is_labelled => return None,
                [best, ..] if is_labelled || output.shape().elements() > summary::SHOWN => {
                    let notable = classes.iter().filter(|it| it.score == best.score || it.score >= best.score / 10.0);
                    listed(
                        notable
                            .take(if best.score == 0.0 { 1 } else { usize::MAX })
                            .map(|it| format!("{} ({:.3})", it.name(), it.score)),
                    )
                }
                _ => first_reals(*output),
            };
            Some(if outputs.len() > 1 && !is_labelled { format!("{name}: {result}") } else { result })
        });
        escaped(&Vec::from_iter(file.into_iter().chain(part).chain(results)).join("  ")) + "\n"
    }

    /// Each with its heading. Outputs with labels have their likeliest classes, and others their values.
    fn cells(&self, outputs: &[Named<'_>], ranked: &[Vec<Class>]) -> Vec<(String, Value)> {
        let mut cells = Vec::new();
        let add_classes = |cells: &mut Vec<_>, prefix: &str, classes: &[Class], count: usize, has_boxes: bool| {
            for rank in 0..count {
                let (class, suffix) =
                    (classes.get(rank), if rank == 0 { String::new() } else { format!("_{}", rank + 1) });
                let fields = [
                    ("class", json!(class.map(|it| it.index))),
                    ("label", json!(class.and_then(|it| it.label.as_ref()))),
                    ("score", json!(class.map(|it| it.score))),
                ];
                let numbers = ["box_a", "box_b", "box_c", "box_d"].into_iter().enumerate().filter(|_| has_boxes);
                let bounds = numbers.map(|(at, name)| (name, json!(class.and_then(|it| Some(it.bounds?[at])))));
                cells.extend(
                    fields.into_iter().chain(bounds).map(|(name, value)| (format!("{prefix}{name}{suffix}"), value)),
                );
            }
        };
        if self.is_detector {
            add_classes(
                &mut cells,
                "",
                ranked.iter().find(|it| !it.is_empty()).map_or(&[], Vec::as_slice),
                self.top.min(100),
                true,
            );
            return cells;
        }
        for ((name, output), classes) in outputs.iter().zip(ranked) {
            let elements = output.shape().elements();
            if classes.iter().any(|class| class.label.is_some()) {
                let prefix = if outputs.len() > 1 { format!("{name}.") } else { String::new() };
                add_classes(&mut cells, &prefix, classes, self.top.min(elements), false);
                continue;
            }
            cells.extend(classes.first().map(|best| ("highest".to_owned(), json!(best.index))));
            match values(*output) {
                Some(values) if elements == 1 => cells.extend(values.into_iter().map(|value| (name.clone(), value))),
                Some(values) => {
                    cells.extend(values.into_iter().enumerate().map(|(at, value)| (format!("{name}[{at}]"), value)))
                }
                None => {
                    let reals = || number::reals(*output).into_iter().flatten();
                    let mean = Some(reals().sum::<f64>() / elements as f64);
                    let range = [("min", reals().reduce(f64::min)), ("max", reals().reduce(f64::max)), ("mean", mean)];
                    cells.extend(range.map(|(figure, value)| (format!("{name}.{figure}"), json!(value))));
                }
            }
        }
        cells
    }

    fn csv(&mut self, (headings, cells): (Vec<String>, Vec<Value>)) -> Result<String> {
        let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
        match &self.headings {
            Some(first) => ensure!(*first == headings, "it does not have the columns of the first row; use --jsonl"),
            None => writer.write_record(self.headings.insert(headings).iter().map(|heading| as_text(heading)))?,
        }
        writer.write_record(cells.iter().map(|cell| match cell {
            Value::String(text) => as_text(text),
            Value::Null => String::new(),
            number => number.to_string(),
        }))?;
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

/// A spreadsheet takes a cell that starts as a formula does for one, even in quotes.
fn as_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{}", if is_formula { "'" } else { "" }, escaped(text))
}

/// The real values, unless there are too many.
fn values(output: TensorView<'_>) -> Option<Vec<Value>> {
    if output.shape().elements() > MOST_VALUES {
        return None;
    }
    if let Ok(strings) = output.strings() {
        return Some(strings.iter().map(|text| String::from_utf8_lossy(text).into()).collect());
    }
    if output.quantization().is_none() {
        return Some(number::numbers(output)?.map(summary::number_json).collect());
    }
    Some(number::reals(output)?.map(Value::from).collect())
}

fn first_reals(output: TensorView<'_>) -> String {
    let shown = match number::reals(output).filter(|_| !output.quantization().is_none()) {
        Some(reals) => listed(reals.take(summary::SHOWN).map(Number::Float)),
        None => summary::first_text(output),
    };
    if output.shape().elements() > summary::SHOWN { shown + ", ..." } else { shown }
}
