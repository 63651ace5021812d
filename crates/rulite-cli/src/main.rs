//! The `rulite` program.

mod commands;
mod cures;
mod delegation;
mod input;
mod language;
mod nodes;
mod npy;
mod number;
mod output;
mod published;
mod settings;
mod source;
mod terminal;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::commands::{bench, chat, demo, diff, inspect, operators, partition, run};

const EXAMPLES: &str = "\
Examples:
  rulite inspect model.tflite
  rulite run model.tflite photo.jpg --labels labels.txt
  rulite run model.tflite photos/ --csv
  rulite run detector.tflite photo.jpg --output boxes.png
  rulite run model.tflite --input in.npz --output out.npz
  rulite chat model.litertlm
  rulite bench model.tflite --profile
  rulite diff float.tflite int8.tflite --input photo.jpg";

/// Run, time, inspect and compare .tflite models
#[derive(Parser)]
#[command(name = "rulite", version, after_help = EXAMPLES)]
enum Command {
    /// Read handwritten digits with a small built-in model
    Demo,
    /// Run a model, and show or save its outputs
    Run(run::Arguments),
    /// Talk with a language model
    Chat(chat::Arguments),
    /// Measure a model's speed, start-up time and memory
    Bench(bench::Arguments),
    /// Show what a model takes, gives and uses, and whether it can run
    Inspect(inspect::Arguments),
    /// Run two models, or one in two ways, and show layer by layer where they part
    Diff(diff::Arguments),
    /// Show how a model is split between the CPU and a delegate that takes some operators
    Partition(partition::Arguments),
    /// List the operators that rulite runs
    Operators(operators::Arguments),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn execute(self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Demo => demo::execute(out),
            Self::Run(arguments) => run::execute(&arguments, out),
            Self::Chat(arguments) => chat::execute(&arguments, out),
            Self::Bench(arguments) => bench::execute(&arguments, out),
            Self::Inspect(arguments) => inspect::execute(&arguments, out),
            Self::Diff(arguments) => diff::execute(&arguments, out),
            Self::Partition(arguments) => partition::execute(&arguments, out),
            Self::Operators(arguments) => operators::execute(&arguments, out),
            Self::Completions { shell } => {
                // The generator panics where it cannot write, as to a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "rulite", &mut script);
                Ok(out.write_all(&script)?)
            }
        }
    }
}

fn main() -> ExitCode {
    let mut out = anstream::stdout().lock();
    match Command::parse().execute(&mut out).and_then(|()| Ok(out.flush()?)) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::report(&cures::explain(&error));
            ExitCode::FAILURE
        }
    }
}
