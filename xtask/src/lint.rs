//! Every check that needs no program of ours to run.

use anyhow::Result;

use crate::packages;
use crate::python::{MYPY, Python, RUFF};
use crate::shell::{Run, cargo, command, target};

pub(crate) fn run() -> Result<()> {
    packages::check()?;
    cargo("fmt --all --check").run()?;
    cargo("fmt --manifest-path fuzz/Cargo.toml --check").run()?;
    cargo("clippy --workspace --all-targets --all-features -- --deny warnings").run()?;
    cargo("clippy --package rulite --no-default-features -- --deny warnings").run()?;
    // With the workspace's profile and folder, most of its dependencies have been checked already.
    let mut fuzz = cargo("clippy --manifest-path fuzz/Cargo.toml --config profile.dev.opt-level=0 --target-dir");
    fuzz.arg(target()).args(["--", "--deny", "warnings"]).run()?;
    cargo("doc --workspace --lib --no-deps --all-features").env("RUSTDOCFLAGS", "--deny warnings").run()?;
    cargo("deny check bans licenses sources").run()?;
    command("actionlint", "").run()?;

    let python = Python::with("lint", &[RUFF, MYPY, "numpy==2.4.6"])?;
    python.command("-m ruff format --check").run()?;
    python.command("-m ruff check").run()?;
    python.command("-m mypy --config-file .config/mypy.ini").run()
}
