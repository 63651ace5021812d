//! Makes the files of a release. It publishes nothing.

mod archive;
mod compile;
mod targets;
mod wheels;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::PossibleValuesParser;

pub(crate) use self::targets::{System, TARGETS, Target};
use crate::js;
use crate::packages::published;
use crate::python::{MATURIN, Python};
use crate::shell::{Run, cargo, command, copy_into, emptied, files_below, target};
use crate::toolchain::{Toolchain, WASM};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The crates, and Python's source archive.
const SOURCES: &str = "sources";
const NPM: &str = "npm";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What to make: a system's targets, or just one. macos and ios need Xcode, and android the NDK
    #[arg(value_parser = parts(), default_values = ["linux", "windows", NPM, SOURCES])]
    parts: Vec<String>,
    /// A Rust installation with the targets, or with rust-src [default: this cargo's, or else one from conda-forge]
    #[arg(long, value_name = "FOLDER")]
    toolchain: Option<PathBuf>,
}

fn parts() -> PossibleValuesParser {
    let systems = System::ALL.map(System::name);
    PossibleValuesParser::new(systems.into_iter().chain([NPM, SOURCES]).chain(TARGETS.iter().map(|it| it.triple)))
}

/// Where the files go.
pub(crate) fn folder() -> PathBuf {
    target().join("distrib")
}

/// The environment with Zig, which is a linker and a C compiler for every Linux and for Windows.
pub(crate) fn python() -> Result<Python> {
    Python::with("dist", &[MATURIN, "ziglang==0.17.1", "cargo-zigbuild==0.24.1", "wheel==0.48.0"])
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let wants = |name: &str| arguments.parts.iter().any(|part| part == name);
    let targets = Vec::from_iter(TARGETS.iter().filter(|target| wants(target.system.name()) || wants(target.triple)));
    let triples = Vec::from_iter(targets.iter().map(|target| target.triple).chain(wants(NPM).then_some(WASM)));
    let python = python()?;
    let tools = Toolchain::for_targets(arguments.toolchain.as_deref(), &triples)?.with_programs(python.programs())?;
    let (out, staging) = (emptied(folder())?, emptied(target().join("distrib-staging"))?);

    // The quick parts come first, so that they fail early.
    if wants(SOURCES) {
        crates(&out)?;
        wheels::source_archive(&python, &out)?;
    }
    if wants(NPM) {
        js::build(&tools, true)?;
        js::pack(&out)?;
    }
    compile::all(&tools, &targets)?;
    for target in &targets {
        let built = compile::folder(&tools, target);
        if target.system != System::Ios {
            archive::of_target(&python, target, &built, &staging, &out)?;
        }
        if let Some(tag) = target.wheel {
            wheels::pack(&python, target, tag, &built, &staging, &out)?;
        }
    }
    let ios =
        Vec::from_iter(targets.iter().filter(|it| it.system == System::Ios).map(|it| compile::folder(&tools, it)));
    if !ios.is_empty() {
        archive::xcframework(&python, &ios, &staging, &out)?;
    }
    checksums(&out)
}

/// `cargo publish` builds each from its archive, which takes ten minutes.
fn crates(out: &Path) -> Result<()> {
    let names = Vec::from_iter(published()?.into_iter().map(|package| package.name));
    cargo("package --locked --allow-dirty --no-verify")
        .args(names.iter().flat_map(|name| ["--package", name]))
        .run()?;
    names.iter().try_for_each(|name| copy_into(&target().join(format!("package/{name}-{VERSION}.crate")), out))
}

fn checksums(out: &Path) -> Result<()> {
    let files = files_below(out)?;
    let mut sum = if cfg!(target_os = "macos") { command("shasum", "-a 256") } else { command("sha256sum", "") };
    fs::write(out.join("SHA256SUMS"), sum.args(&files).current_dir(out).read()?)?;

    println!("In {}:", out.display());
    for file in files {
        println!("{:7.1} MB  {}", fs::metadata(out.join(&file))?.len() as f64 / 1e6, file.display());
    }
    Ok(())
}
