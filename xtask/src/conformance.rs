//! Runs the conformance suite, which is kept outside the repository.

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};

use crate::python::{LITERT, Python};
use crate::shell::{Run, release_program, root};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Folders of cases, relative to the suite's `conformance` folder [default: all]
    folders: Vec<PathBuf>,
    /// The folder that holds the suite's `conformance` and `tools` [default: ../shared]
    #[arg(long, value_name = "FOLDER")]
    suite: Option<PathBuf>,
    /// Only the integer-only cases, in exact arithmetic, compared bit for bit
    #[arg(long)]
    exact: bool,
    /// Only the cases that use this operator
    #[arg(long, value_name = "NAME")]
    operator: Option<String>,
    /// Instead of comparing answers, check that this many damaged models cause no crash or hang
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["exact", "operator", "flags"])]
    damage: Option<u32>,
    /// Flags for `rulite run`
    #[arg(last = true)]
    flags: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let suite = arguments.suite.as_ref().map_or_else(|| Ok(root().join("../shared")), path::absolute)?;
    let cases = suite.join("conformance");
    ensure!(cases.is_dir(), "there is no conformance suite in {}; name its folder with --suite", suite.display());

    let mut check = Python::with("litert", &[LITERT])?.command("");
    check.arg(suite.join(if arguments.damage.is_some() { "tools/damage.py" } else { "tools/conform.py" }));
    check.arg("--bin").arg(release_program()?);
    match arguments.folders.as_slice() {
        [] => check.arg(&cases),
        folders => check.args(folders.iter().map(|folder| cases.join(folder))),
    };
    match arguments.damage {
        Some(count) => check.arg(format!("--count={count}")),
        None => check
            .args(arguments.exact.then_some("--exact"))
            .args(arguments.operator.iter().map(|name| format!("--operator={name}")))
            .arg("--")
            .args(&arguments.flags),
    };
    check.run()
}
