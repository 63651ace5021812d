//! Python's wheels and its source archive.
//!
//! maturin describes the package, but does not compile it here: by itself it would build every crate again for each target.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{System, Target, VERSION};
use crate::notices;
use crate::python::Python;
use crate::shell::{Run, copy_into, emptied, files_below, root};

/// The stable ABI from Python 3.10 on, as `rulite-python` asks of PyO3.
const PYTHONS: &str = "cp310-abi3";

pub(super) fn source_archive(python: &Python, out: &Path) -> Result<()> {
    python.command("-m maturin sdist --out").arg(out).run()
}

pub(super) fn pack(
    python: &Python,
    target: &Target,
    tag: &str,
    built: &Path,
    staging: &Path,
    out: &Path,
) -> Result<()> {
    let contents = emptied(staging.join(tag))?;
    copy_sources(&root().join("crates/rulite-python/python/rulite"), &contents.join("rulite"))?;
    let module = if target.system == System::Windows { "_native.pyd" } else { "_native.abi3.so" };
    fs::copy(built.join(target.system.shared_library("rulite_python")), contents.join("rulite").join(module))?;

    python.command("-m maturin pep517 write-dist-info --metadata-directory").arg(&contents).read()?;
    let metadata = contents.join(format!("rulite-{VERSION}.dist-info"));
    let description = format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {PYTHONS}-{tag}\n");
    fs::write(metadata.join("WHEEL"), description)?;
    notices::write(&["rulite-python"], target.triple, &metadata.join("licenses"))?;
    python.command("-m wheel pack --dest-dir").arg(out).arg(contents).run()
}

/// Leaves out what running or developing the package has put there.
fn copy_sources(from: &Path, to: &Path) -> Result<()> {
    let is_source = |file: &PathBuf| file.extension().is_some_and(|it| it == "py" || it == "pyi" || it == "typed");
    let mut sources = files_below(from)?.into_iter().filter(is_source);
    sources.try_for_each(|file| copy_into(&from.join(&file), &to.join(file.with_file_name(""))))
}
