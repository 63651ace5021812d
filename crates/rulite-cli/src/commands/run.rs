//! `rulite run`

mod arrays;
mod classes;
mod detections;
#[cfg(feature = "images")]
mod draw;
mod files;
mod labels;
mod many;
mod rows;
mod summary;

use std::io::Write;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ValueHint;
use rulite::{EntryPoint, Interpreter, Model, Port, Tensor, TensorView};

use self::classes::{Classes, Ranker};
use crate::input::{Examples, Inputs, Part};
use crate::settings::{Settings, set_inputs};
use crate::source::Source;
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The inputs, as for --input; or for a model with one input, any number of files and folders to run in turn
    #[arg(value_name = "INPUT", value_hint = ValueHint::AnyPath, conflicts_with_all = ["input", "seed"])]
    files: Vec<PathBuf>,
    /// Save the outputs instead of showing them: as .npz or .npy arrays, as .csv or .jsonl rows, or drawn as .png or .jpg
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Set the inputs and invoke this many times; the model's state carries over
    #[arg(long, value_name = "N", default_value = "1")]
    runs: NonZeroU64,
    /// Print the summary as JSON, or for many files or rows a line of JSON for each
    #[arg(long)]
    json: bool,
    /// Print a line of JSON for each file, row of a table or window of a clip
    #[arg(long, conflicts_with = "json")]
    jsonl: bool,
    /// Print a line of CSV for each of those
    #[arg(long, conflicts_with_all = ["json", "jsonl"])]
    csv: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    classes: Classes,
    #[cfg(feature = "images")]
    #[command(flatten)]
    drawing: draw::Drawing,
    #[command(flatten)]
    settings: Settings,
}

/// An output, under a name that no other has.
type Named<'a> = (String, TensorView<'a>);

/// What `--output` asks for.
#[derive(Clone, Copy, PartialEq)]
enum Saved {
    Arrays { is_npy: bool },
    Rows(rows::Format),
    Picture,
}

impl Saved {
    /// A name without an ending, such as a pipe's, gets an archive.
    fn at(path: &Path, outputs: usize) -> Result<Self> {
        Ok(match path.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
            None | Some("npz") => Self::Arrays { is_npy: false },
            Some("npy") if outputs == 1 => Self::Arrays { is_npy: true },
            Some("npy") => bail!("an .npy file holds one array, but the model has {outputs} outputs; use .npz"),
            Some("csv") => Self::Rows(rows::Format::Csv),
            Some("jsonl") => Self::Rows(rows::Format::Json),
            Some("bmp" | "jpeg" | "jpg" | "png" | "webp") if cfg!(feature = "images") => Self::Picture,
            Some(other) => bail!(
                "cannot write {}: outputs are not saved as .{other}; end the name with .npz, .npy, .csv, .jsonl{}",
                path.display(),
                if cfg!(feature = "images") { ", .png or .jpg" } else { "" }
            ),
        })
    }
}

pub(crate) fn execute(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let model = arguments.source.open()?;
    let entry_point = arguments.source.entry_point(&model)?;
    let saved = arguments.output.as_ref().map(|path| Saved::at(path, entry_point.outputs().len())).transpose()?;
    let paths = [&arguments.inputs.input[..], &arguments.files].concat();
    if let Some(output) = arguments.output.as_ref().filter(|_| !matches!(saved, Some(Saved::Arrays { .. }))) {
        let is_input = paths.iter().any(|path| files::is_same(path, output));
        ensure!(!is_input, "{} is an input, and would be lost; give the output another name", output.display());
    }
    let mut runner = Runner { arguments, model: &model, entry_point, interpreter: None };

    if entry_point.inputs().len() == 1 && (paths.len() > 1 || paths.iter().any(|path| path.is_dir())) {
        return many::run_files(&mut runner, &paths, saved, out);
    }
    let given = arguments.inputs.read_files(&paths)?;
    #[cfg(feature = "images")]
    let photo = given.photo().filter(|_| saved == Some(Saved::Picture)).cloned();
    let mut examples = given.examples(&model, entry_point)?;
    let wants_rows = arguments.csv || arguments.jsonl || matches!(saved, Some(Saved::Rows(_)));
    if wants_rows || examples.len() > 1 || matches!(examples.select(0)?, Some(Part::Row(_))) {
        return many::run_parts(&mut runner, paths.first(), examples, saved, out);
    }

    let outputs = runner.run(&examples.tensors, false)?;
    let is_shown =
        saved.is_none() || arguments.json || (arguments.classes.labels.is_some() && saved != Some(Saved::Picture));
    // Ranked before saving, so that labels that do not suit leave an existing file alone.
    let ranker = (is_shown || saved == Some(Saved::Picture))
        .then(|| Ranker::new(&arguments.classes, &model, entry_point))
        .transpose()?;
    let classes = ranker.as_ref().filter(|_| is_shown).map(|ranker| ranker.rank(&outputs)).transpose()?;
    match (&arguments.output, saved, &ranker) {
        (Some(path), Some(Saved::Arrays { is_npy }), _) => arrays::save(path, is_npy, &outputs)?,
        #[cfg(feature = "images")]
        (Some(path), Some(Saved::Picture), Some(ranker)) => arguments.drawing.save(path, photo, ranker, &outputs)?,
        _ => {}
    }
    match classes {
        Some(classes) if arguments.json => terminal::write_json(out, &summary::json(&outputs, &classes))?,
        Some(classes) => summary::write(out, &outputs, &classes)?,
        None => {}
    }
    Ok(())
}

/// A model that is prepared once, for the first inputs that it gets.
struct Runner<'a> {
    arguments: &'a Arguments,
    model: &'a Model,
    entry_point: &'a EntryPoint,
    interpreter: Option<Interpreter>,
}

impl Runner<'_> {
    /// Unless it `goes_on` from the last run, the model starts from its first state.
    fn run(&mut self, inputs: &[Tensor], goes_on: bool) -> Result<Vec<Named<'_>>> {
        let Self { arguments: Arguments { settings, runs, .. }, model, entry_point, interpreter } = self;
        let interpreter = match interpreter {
            Some(interpreter) => {
                interpreter.resize_inputs(inputs.iter().map(Tensor::shape).enumerate())?;
                if !goes_on && !model.variables().is_empty() {
                    interpreter.reset_variables();
                }
                set_inputs(interpreter, inputs)?;
                interpreter
            }
            None => interpreter.insert(settings.interpreter(model, entry_point, inputs)?),
        };
        interpreter.invoke()?;
        if runs.get() > 1 {
            let progress = terminal::progress(runs.get());
            for _ in progress.wrap_iter(1..runs.get()) {
                set_inputs(interpreter, inputs)?;
                interpreter.invoke()?;
            }
        }
        let names = arrays::unique_names(&Vec::from_iter(entry_point.outputs().iter().map(Port::name)));
        names.into_iter().enumerate().map(|(position, name)| Ok((name, interpreter.output_tensor(position)?))).collect()
    }

    /// Runs each of a file's rows or windows. A window goes on from the one before.
    fn run_each(
        &mut self,
        examples: &mut Examples,
        mut take: impl FnMut(Option<Part>, &[Named<'_>]) -> Result<()>,
    ) -> Result<()> {
        (0..examples.len()).try_for_each(|run| {
            let part = examples.select(run)?;
            let outputs = self.run(&examples.tensors, run > 0 && matches!(part, Some(Part::Window(_))))?;
            terminal::hushed(run > 0, || take(part, &outputs))
        })
    }
}
