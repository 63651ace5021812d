//! Builds the Python package, and checks it as it is installed.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::conformance::Suite;
use crate::python::{LITERT, MATURIN, MYPY, Python, RUFF};
use crate::shell::{Run, emptied, target};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Check an optimized build, as pip makes it
    #[arg(long)]
    release: bool,
    /// The version of NumPy to test with
    #[arg(long, value_name = "VERSION", default_value = "2.4.6")]
    numpy: String,
    /// The folder that holds the conformance suite [default: ../shared, if it is there]
    #[arg(long, value_name = "FOLDER")]
    suite: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let numpy = format!("numpy=={}", arguments.numpy);
    let packages = [LITERT, MYPY, RUFF, &numpy, MATURIN, "pytest==9.2.0", "distributed==2026.11.0"];
    let python = Python::with("wheel", &packages)?;

    let wheels = emptied(target().join("wheels"))?;
    python.command("-m maturin build --out").arg(&wheels).args(arguments.release.then_some("--release")).run()?;
    let wheel = fs::read_dir(&wheels)?.next().context("maturin made no wheel")??.path();
    python
        .command("-m pip install --quiet --disable-pip-version-check --force-reinstall --no-deps")
        .arg(wheel)
        .run()?;

    python.command("-m ruff format --check crates/rulite-python").run()?;
    python.command("-m ruff check crates/rulite-python").run()?;
    python.command("-m mypy --config-file pyproject.toml").run()?;
    python.command("-m mypy.stubtest --mypy-config-file pyproject.toml rulite._native").run()?;
    python.command("-m pytest --quiet").run()?;

    match Suite::find(arguments.suite.as_deref()) {
        Ok(suite) => suite.conform_in_python(python.command("")).run(),
        Err(error) => arguments.suite.as_ref().map_or(Ok(()), |_| Err(error)),
    }
}
