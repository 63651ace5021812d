//! `rulite run`

mod classes;
mod detections;
mod labels;
mod summary;

use std::collections::HashSet;
use std::io::Write;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueHint;
use rulite::Port;

use self::classes::Classes;
use crate::input::Inputs;
use crate::settings::{Settings, set_inputs};
use crate::source::Source;
use crate::{npy, output, terminal};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The inputs, as for --input
    #[arg(value_name = "INPUT", value_hint = ValueHint::FilePath, conflicts_with_all = ["input", "seed"])]
    files: Vec<PathBuf>,
    /// Save the outputs as an .npz archive, or the only one as .npy, instead of showing them
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Set the inputs and invoke this many times; the model's state carries over
    #[arg(long, value_name = "N", default_value = "1")]
    runs: NonZeroU64,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    classes: Classes,
    #[command(flatten)]
    settings: Settings,
}

pub(crate) fn execute(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let model = arguments.source.open()?;
    let entry_point = arguments.source.entry_point(&model)?;
    let is_npy =
        arguments.output.as_ref().map_or(Ok(false), |path| is_single_array(path, entry_point.outputs().len()))?;
    let inputs = arguments.inputs.with_files(&arguments.files).read()?.fit(&model, entry_point)?;

    let mut interpreter = arguments.settings.interpreter(&model, entry_point, &inputs)?;
    interpreter.invoke()?;
    let progress = terminal::progress(arguments.runs.get());
    for _ in progress.wrap_iter(1..arguments.runs.get()) {
        set_inputs(&mut interpreter, &inputs)?;
        interpreter.invoke()?;
    }
    progress.finish_and_clear();

    let names = unique_names(&Vec::from_iter(entry_point.outputs().iter().map(Port::name)));
    let named = |(position, name)| Ok((name, interpreter.output_tensor(position)?));
    let outputs = names.into_iter().enumerate().map(named).collect::<Result<Vec<_>>>()?;
    // Ranked before saving, so that labels that do not suit leave an existing file alone.
    let is_shown = arguments.output.is_none() || arguments.json || arguments.classes.labels.is_some();
    let tensors: Vec<_> = outputs.iter().map(|(_, tensor)| *tensor).collect();
    let classes = is_shown.then(|| arguments.classes.rank(&model, entry_point, &tensors)).transpose()?;
    if let Some(path) = &arguments.output {
        output::replace(path, &mut |file| match &outputs[..] {
            [(_, only)] if is_npy => npy::write(file, *only),
            all => npy::write_archive(file, all),
        })?;
    }
    match classes {
        Some(classes) if arguments.json => terminal::write_json(out, &summary::json(&outputs, &classes))?,
        Some(classes) => summary::write(out, &outputs, &classes)?,
        None => {}
    }
    Ok(())
}

/// Whether the name asks for an `.npy` file. One without an ending, such as a pipe's, gets an archive.
fn is_single_array(path: &Path, outputs: usize) -> Result<bool> {
    match path.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
        None | Some("npz") => Ok(false),
        Some("npy") if outputs == 1 => Ok(true),
        Some("npy") => bail!("an .npy file holds one array, but the model has {outputs} outputs; use .npz"),
        Some(other) => bail!(
            "cannot write {}: outputs are saved as NumPy arrays, not as .{other}; end the name with .npz, or with .npy \
             for a model's only output",
            path.display()
        ),
    }
}

/// Names that an archive can hold: `arr_N` for an output without one, and `_N` after one that is taken.
fn unique_names(names: &[&str]) -> Vec<String> {
    /// In characters of up to four bytes; a member's name has at most 65,535.
    const LONGEST: usize = 16_000;

    let (own, mut taken) = (HashSet::<&str>::from_iter(names.iter().copied()), HashSet::new());
    let unique = |(position, &given): (usize, &&str)| {
        let mut name = match given {
            "" => format!("arr_{position}"),
            _ => given.replace('\0', "_").chars().take(LONGEST).collect(),
        };
        while (name != given && own.contains(name.as_str())) || !taken.insert(name.clone()) {
            name += &format!("_{position}");
        }
        name
    };
    names.iter().enumerate().map(unique).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn made_up_names_never_take_an_output_s_own() {
        let names = unique_names(&["y", "y", "y_1", "", "a\0"]);
        assert_eq!(names, ["y", "y_1_1", "y_1", "arr_3", "a_"]);
    }
}
