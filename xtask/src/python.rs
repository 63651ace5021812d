//! Python environments that the chores set up for themselves.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::shell::{Run, command, target};

/// LiteRT's own interpreter, which brings NumPy and FlatBuffers.
pub(crate) const LITERT: &str = "ai-edge-litert==2.4.1";

pub(crate) const MATURIN: &str = "maturin==1.17.0";
pub(crate) const MYPY: &str = "mypy==2.5.0";
pub(crate) const RUFF: &str = "ruff==0.17.8";

/// A virtual environment in the target folder.
pub(crate) struct Python(PathBuf);

impl Python {
    /// The environment of this name, with `packages` installed unless they already are.
    pub(crate) fn with(name: &str, packages: &[&str]) -> Result<Self> {
        let folder = target().join("python").join(name);
        let python = Self(folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" }));
        let (receipt, wanted) = (folder.join("installed.txt"), packages.join("\n"));
        if !fs::read_to_string(&receipt).is_ok_and(|installed| installed == wanted) {
            command(if cfg!(windows) { "python" } else { "python3" }, "-m venv --clear").arg(&folder).run()?;
            python.command("-m pip install --quiet --disable-pip-version-check").args(packages).run()?;
            fs::write(receipt, wanted)?;
        }
        Ok(python)
    }

    /// The folder of the interpreter, and of the programs that the packages brought.
    pub(crate) fn programs(&self) -> PathBuf {
        self.0.with_file_name("")
    }

    /// The environment's interpreter, with `words` as its first arguments.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = command(&self.0, words);
        command.env("PYTHONDONTWRITEBYTECODE", "1");
        command
    }
}
