//! Runs the conformance suite, which is kept outside the repository.

use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::python::{LITERT, Python};
use crate::shell::{Run, release_program_with, root};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Folders of cases, relative to the suite's `conformance` folder [default: all, and those in `../reported`]
    folders: Vec<PathBuf>,
    /// The folder that holds the suite's `conformance`, `reported` and `tools` [default: ../shared]
    #[arg(long, value_name = "FOLDER")]
    suite: Option<PathBuf>,
    /// Only the integer-only cases, in exact arithmetic, compared bit for bit
    #[arg(long)]
    exact: bool,
    /// On the GPU delegate
    #[arg(long)]
    gpu: bool,
    /// Only the cases that use this operator
    #[arg(long, value_name = "NAME")]
    operator: Option<String>,
    /// Instead of comparing answers, check that this many damaged models cause no crash or hang
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["exact", "gpu", "operator", "flags"])]
    damage: Option<u32>,
    /// Flags for `rulite run`
    #[arg(last = true)]
    flags: Vec<String>,
}

/// The folder that holds the cases and the tools that judge them.
pub(crate) struct Suite(PathBuf);

impl Suite {
    pub(crate) fn find(folder: Option<&Path>) -> Result<Self> {
        let suite = Self(folder.map_or_else(|| Ok(root().join("../shared")), path::absolute)?);
        let folder = suite.0.display();
        ensure!(suite.cases().is_dir(), "there is no conformance suite in {folder}; name its folder with --suite");
        Ok(suite)
    }

    pub(crate) fn cases(&self) -> PathBuf {
        self.0.join("conformance")
    }

    /// The cases that were rebuilt from users' reports, if the suite has any.
    fn reported(&self) -> Option<PathBuf> {
        Some(self.0.join("reported")).filter(|folder| folder.is_dir())
    }

    /// Checks a folder of cases in both arithmetic modes. `program` is a command line, which may start a slow emulator.
    pub(crate) fn conform(&self, program: &str, folder: &str) -> Result<()> {
        [None, Some("--exact")].into_iter().try_for_each(|mode| {
            let mut check = self.tool("conform.py")?;
            check.args(["--bin", program, "--timeout=1200"]).args(mode).arg(self.cases().join(folder)).run()
        })
    }

    /// The command that checks cases through the package that `python` has installed. Its arguments may name folders.
    pub(crate) fn conform_in_python(&self, mut python: Command) -> Command {
        python.arg(root().join("crates/rulite-python/tests/conformance.py")).arg(&self.0);
        python
    }

    pub(crate) fn tool(&self, script: &str) -> Result<Command> {
        let mut tool = Python::with("litert", &[LITERT])?.command("");
        tool.arg(self.0.join("tools").join(script));
        Ok(tool)
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let suite = Suite::find(arguments.suite.as_deref())?;
    let cases = suite.cases();
    let mut check = suite.tool(if arguments.damage.is_some() { "damage.py" } else { "conform.py" })?;
    check.arg("--bin").arg(release_program_with(arguments.gpu.then_some("gpu").as_slice())?);
    match arguments.folders.as_slice() {
        [] => check.arg(&cases).args(suite.reported()),
        folders => check.args(folders.iter().map(|folder| cases.join(folder))),
    };
    match arguments.damage {
        Some(count) => check.arg(format!("--count={count}")),
        None => check
            .args(arguments.exact.then_some("--exact"))
            .args(arguments.operator.iter().map(|name| format!("--operator={name}")))
            .arg("--")
            .args(arguments.gpu.then_some("--delegate=gpu"))
            .args(&arguments.flags),
    };
    check.run()
}
