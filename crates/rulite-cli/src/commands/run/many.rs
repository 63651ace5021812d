//! Many runs with one model: for the files of a folder, the rows of a table, or the windows of a clip.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use rulite::{Tensor, TensorView};
use serde_json::{Value, json};

use super::arrays::{self, Stack};
use super::classes::{self, Ranker};
use super::files::Listing;
use super::rows::{Format, Rows};
use super::{Arguments, Named, Runner, Saved, summary};
use crate::input::{Examples, Part};
use crate::published::Published;
use crate::terminal::{self, counted, escaped, hushed, note};
use crate::{cures, number, output};

/// A file that fails is reported, and the rest go on.
pub(super) fn run_files(
    runner: &mut Runner<'_>,
    paths: &[PathBuf],
    saved: Option<Saved>,
    out: &mut dyn Write,
) -> Result<()> {
    let Runner { arguments, model, entry_point, .. } = *runner;
    let port = &entry_point.inputs()[0];
    let content = Published::of(model).input(entry_point, port).and_then(|it| it.content);
    let listing = Listing::of(paths, arguments.output.as_deref(), |kind| arguments.inputs.suits(kind, port, content));
    let (files, others) = (&listing.inputs, counted(listing.passed_over, "file"));
    if files.is_empty() {
        let cure = if listing.has_other_sound {
            "if it takes sound, pass --sample-rate"
        } else {
            "name a file, to be told why it is none"
        };
        bail!("found {others}, and no input for this model; {cure}");
    }
    if listing.passed_over > 0 {
        note(format_args!("passing over {others} of other kinds"));
    }

    let width = files.iter().map(|file| file.to_string_lossy().chars().count()).max();
    let mut failures = 0;
    report(runner, saved, width, files.len(), out, &mut |runner, sink| {
        for (position, file) in files.iter().enumerate() {
            match hushed(position > failures, || run_file(runner, file, sink)) {
                Err(error) if sink.is_broken => return Err(error),
                Err(error) => {
                    failures += 1;
                    sink.progress.suspend(|| terminal::report(&cures::explain(&error)));
                }
                Ok(()) => {}
            }
            sink.progress.inc(1);
        }
        ensure!(failures < files.len(), "no file could be run");
        Ok(())
    })?;
    ensure!(failures == 0, "{failures} of {} failed", counted(files.len(), "file"));
    Ok(())
}

/// A clip has one row, for all its windows.
fn run_file(runner: &mut Runner<'_>, file: &Path, sink: &mut Sink<'_>) -> Result<()> {
    let given = runner.arguments.inputs.read_files(&[file.to_owned()])?;
    let run = || {
        let (mut examples, mut peaks) = (given.examples(runner.model, runner.entry_point)?, Peaks::default());
        runner.run_each(&mut examples, |part, outputs| match part {
            Some(Part::Window(_)) => peaks.add(outputs),
            _ => sink.take(Some(file), part, outputs),
        })?;
        if peaks.0.is_empty() { Ok(()) } else { sink.take(Some(file), None, &peaks.outputs()) }
    };
    run().with_context(|| format!("cannot run {}", file.display()))
}

/// The runs of one file.
pub(super) fn run_parts(
    runner: &mut Runner<'_>,
    file: Option<&PathBuf>,
    mut examples: Examples,
    saved: Option<Saved>,
    out: &mut dyn Write,
) -> Result<()> {
    let Runner { arguments, model, entry_point, .. } = *runner;
    let first = examples.select(0)?;
    let has_summary = matches!(first, Some(Part::Window(_))) && saved.is_none() && !arguments.csv && !arguments.jsonl;
    let ranker = hushed(true, || Ranker::new(&arguments.classes, model, entry_point))?;
    let (file, mut peaks, mut timeline) = (file.filter(|_| first.is_none()), Peaks::default(), Vec::new());
    report(runner, saved, None, examples.len(), out, &mut |runner, sink| {
        runner.run_each(&mut examples, |part, outputs| {
            sink.progress.inc(1);
            if has_summary {
                peaks.add(outputs)?;
            }
            match part {
                Some(Part::Window([start, end])) if has_summary && arguments.json => {
                    let ranked = ranker.rank(outputs)?.into_iter().find(|classes| !classes.is_empty());
                    timeline
                        .push(json!({ "start": start, "end": end, "top": classes::json(&ranked.unwrap_or_default()) }));
                    Ok(())
                }
                _ => sink.take(file.map(PathBuf::as_path), part, outputs),
            }
        })
    })?;
    if !has_summary {
        return Ok(());
    }
    let outputs = peaks.outputs();
    let ranked = hushed(true, || ranker.rank(&outputs))?;
    if arguments.json {
        let mut whole = summary::json(&outputs, &ranked);
        whole["timeline"] = Value::from(timeline);
        return Ok(terminal::write_json(out, &whole)?);
    }
    for ((name, _), classes) in outputs.iter().zip(&ranked).filter(|(_, classes)| !classes.is_empty()) {
        write!(out, "\nThe highest of {} in any window:\n{}", escaped(name), classes::table(classes))?;
    }
    Ok(())
}

/// Where the outputs of each run go.
struct Sink<'a> {
    ranker: Ranker<'a>,
    printed: Option<Rows<'a>>,
    written: Option<Rows<'a>>,
    stacks: Option<Vec<(String, Stack)>>,
    progress: ProgressBar,
    /// Whether writing failed, as it would again.
    is_broken: bool,
}

impl Sink<'_> {
    fn take(&mut self, file: Option<&Path>, part: Option<Part>, outputs: &[Named<'_>]) -> Result<()> {
        let ranked = self.ranker.rank(outputs).inspect_err(|_| self.is_broken = true)?;
        if let Some(stacks) = &mut self.stacks {
            stacks.extend(outputs[stacks.len()..].iter().map(|(name, _)| (name.clone(), Stack::default())));
            stacks.iter().zip(outputs).try_for_each(|((_, stack), (_, output))| stack.check(*output))?;
            stacks.iter_mut().zip(outputs).for_each(|((_, stack), (_, output))| stack.push(*output));
        }
        for rows in self.printed.iter_mut().chain(&mut self.written) {
            let line = rows.line(file, part, outputs, &ranked)?;
            rows.write(&line, &self.progress).inspect_err(|_| self.is_broken = true)?;
        }
        Ok(())
    }
}

/// Does `work`, of so many steps, with a sink for what the flags ask for.
fn report(
    runner: &mut Runner<'_>,
    saved: Option<Saved>,
    name_width: Option<usize>,
    steps: usize,
    out: &mut dyn Write,
    work: &mut dyn FnMut(&mut Runner<'_>, &mut Sink<'_>) -> Result<()>,
) -> Result<()> {
    let Runner { arguments, model, entry_point, .. } = *runner;
    let Arguments { output, classes, json, jsonl, csv, .. } = arguments;
    ensure!(saved != Some(Saved::Picture), "a picture shows one run; pass one input, or save rows as .csv or .jsonl");
    let is_stacked = matches!(saved, Some(Saved::Arrays { .. }));
    let printed = match (csv, *json || *jsonl) {
        (true, _) => Some(Format::Csv),
        (_, true) => Some(Format::Json),
        // Only the rows tell which files a stack has.
        _ => (saved.is_none() || (is_stacked && name_width.is_some())).then_some(Format::Text),
    };
    let mut run = |file: Option<(Format, &mut dyn Write)>| {
        let ranker = Ranker::new(classes, model, entry_point)?;
        let mut sink = Sink {
            printed: printed.map(|format| Rows::new(format, &mut *out, name_width, &ranker).on_standard_output()),
            written: file.map(|(format, file)| Rows::new(format, &mut *file, name_width, &ranker)),
            ranker,
            stacks: is_stacked.then(Vec::new),
            progress: terminal::progress(steps as u64),
            is_broken: false,
        };
        work(runner, &mut sink).map(|()| sink.stacks.unwrap_or_default())
    };
    match (output, saved) {
        (Some(path), Some(Saved::Rows(format))) => {
            output::replace(path, &mut |file| run(Some((format, file))).map(drop))
        }
        (Some(path), Some(Saved::Arrays { is_npy })) => {
            let finish = |(name, stack): (String, Stack)| Some(stack.finish().transpose()?.map(|it| (name, it)));
            let stacked = run(None)?.into_iter().filter_map(finish).collect::<Result<Vec<_>>>()?;
            arrays::save(path, is_npy, &named(&stacked))
        }
        _ => run(None).map(drop),
    }
}

/// The highest real value that each element of each output has had, so that a sound is found however short it is.
#[derive(Default)]
struct Peaks(Vec<(String, Tensor)>);

impl Peaks {
    fn add(&mut self, outputs: &[Named<'_>]) -> Result<()> {
        let higher = |position: usize, output: TensorView<'_>| {
            let is_scores = number::is_float(output.dtype()) || !output.quantization().is_none();
            let (Ok(mut reals), true) = (output.to_reals(), is_scores) else { return output.to_tensor() };
            let before = self.0.get(position).and_then(|(_, peaks)| peaks.data::<f32>().ok()).unwrap_or_default();
            reals.iter_mut().zip(before).for_each(|(real, &peak)| *real = real.max(peak));
            Tensor::from_slice(output.shape(), &reals)
        };
        let peaks =
            outputs.iter().enumerate().map(|(position, (name, output))| Ok((name.clone(), higher(position, *output)?)));
        self.0 = peaks.collect::<Result<_>>()?;
        Ok(())
    }

    fn outputs(&self) -> Vec<Named<'_>> {
        named(&self.0)
    }
}

fn named(tensors: &[(String, Tensor)]) -> Vec<Named<'_>> {
    tensors.iter().map(|(name, tensor)| (name.clone(), tensor.view())).collect()
}
