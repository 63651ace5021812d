//! Runs other programs from the workspace's root.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The workspace's root.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the workspace")
}

/// Where cargo puts what it builds.
pub(crate) fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Makes the folder, or deletes what it holds.
pub(crate) fn emptied(folder: PathBuf) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Copies a file into a folder, which is made if need be.
pub(crate) fn copy_into(file: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let copy = fs::copy(file, folder.join(file.file_name().unwrap_or_default()));
    copy.map(drop).with_context(|| format!("cannot copy {}", file.display()))
}

/// A command that starts in the workspace's root, with `words` as its first arguments.
pub(crate) fn command(program: impl AsRef<OsStr>, words: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root()).args(words.split_whitespace());
    command
}

/// The cargo that is running this chore.
pub(crate) fn cargo(words: &str) -> Command {
    command(env::var_os("CARGO").unwrap_or("cargo".into()), words)
}

/// This machine's platform. Naming it with `--target` keeps `RUSTFLAGS` out of build scripts and procedural macros.
pub(crate) fn host() -> Result<String> {
    Ok(command("rustc", "--print host-tuple").read()?.trim().to_owned())
}

/// Builds these targets unoptimized, always among the same packages: the dependencies then have the same features, and are
/// built once.
pub(crate) fn build_for_checks(targets: &str) -> Result<()> {
    cargo(&format!("build --quiet --workspace --exclude gemm-bench --exclude rulite-python {targets}")).run()
}

/// The files in a folder and in those below it, in order, each by its path from the folder.
pub(crate) fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = PathBuf::from(entry?.file_name());
        match folder.join(&name) {
            inner if inner.is_dir() => files.extend(files_below(&inner)?.iter().map(|file| name.join(file))),
            _ => files.push(name),
        }
    }
    files.sort();
    Ok(files)
}

/// Builds the `rulite` program for release, and returns its path.
pub(crate) fn release_program() -> Result<PathBuf> {
    release_program_with(&[])
}

/// The same, with these cargo features as well.
pub(crate) fn release_program_with(features: &[&str]) -> Result<PathBuf> {
    cargo("build --release --bin rulite").args(features.iter().flat_map(|&feature| ["--features", feature])).run()?;
    Ok(target().join("release/rulite").with_extension(env::consts::EXE_EXTENSION))
}

/// Running a command, with any failure as an error that names it.
pub(crate) trait Run {
    /// Shows the command and runs it.
    fn run(&mut self) -> Result<()>;

    /// Runs the command quietly and returns its standard output.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        eprintln!("$ {}", line(self));
        let status = self.status().with_context(|| not_started(self))?;
        ensure!(status.success(), "`{}` failed ({status})", line(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.output().with_context(|| not_started(self))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{}` failed ({}): {}", line(self), output.status, errors.trim());
        Ok(String::from_utf8(output.stdout)?)
    }
}

fn line(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name();
    program.into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}

fn not_started(command: &Command) -> String {
    format!("cannot start {}; docs/contributing.md lists what each chore needs", command.get_program().display())
}
