//! Keeps a snapshot of each published library's API in its `api.txt`, so that no change to it goes unseen.

mod exports;
mod listing;
mod syntax;

use std::process::{self, Command};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustdoc_types::{Crate, FORMAT_VERSION};

use self::exports::Exports;
use crate::packages::{self, Package};
use crate::shell::{Run, cargo, root, target};
use crate::snapshot::changes;

/// Set while cargo runs this program in rustdoc's place.
const AS_RUSTDOC: &str = "XTASK_AS_RUSTDOC";

/// Writes the snapshots or, to `check`, fails if that would change any.
pub(crate) fn run(check: bool) -> Result<()> {
    let libraries: Vec<_> = packages::published()?.into_iter().filter(|package| package.is_library).collect();
    // The whole workspace, as in `lint`, so that dependencies have the same features and are not checked again.
    cargo("doc --quiet --workspace --lib --no-deps --all-features")
        .env("RUSTDOC", env::current_exe()?)
        .env("RUSTDOCFLAGS", "-Z unstable-options --output-format json")
        .env(AS_RUSTDOC, "1")
        .run()?;
    let crates = libraries.iter().map(read).collect::<Result<Vec<_>>>()?;
    let exports = Exports::of(&crates);

    let (mut leaks, mut stale) = (Vec::new(), Vec::new());
    for (library, documented) in libraries.iter().zip(&crates) {
        let listing = listing::of(library, documented, &exports)?;
        leaks.extend(listing.leaks);
        let path = library.folder.join("api.txt");
        let (name, committed) = (path.strip_prefix(root())?.display(), fs::read_to_string(&path).unwrap_or_default());
        if committed.lines().eq(listing.text.lines()) {
            continue;
        }
        eprintln!("{name}:\n{}", changes(&committed, &listing.text));
        if check {
            stale.push(name.to_string());
        } else {
            fs::write(&path, listing.text).with_context(|| format!("cannot write {name}"))?;
        }
    }
    ensure!(
        leaks.is_empty(),
        "public items name what users cannot rely on; export it, or hide the item:\n{}",
        leaks.join("\n")
    );
    ensure!(
        stale.is_empty(),
        "the public API differs from {}. A line that goes or changes may break users; if none does, run `cargo xtask api`",
        stale.join(", ")
    );
    Ok(())
}

/// Runs rustdoc and exits, if that is what cargo started this program for.
///
/// JSON output is unstable, so rustdoc needs `RUSTC_BOOTSTRAP`. Given to cargo, it would rebuild most dependencies.
pub(crate) fn stand_in_for_rustdoc() -> Result<()> {
    if env::var_os(AS_RUSTDOC).is_some() {
        let status = Command::new("rustdoc").args(env::args_os().skip(1)).env("RUSTC_BOOTSTRAP", "1").status()?;
        process::exit(status.code().unwrap_or(1));
    }
    Ok(())
}

fn read(library: &Package) -> Result<Crate> {
    let path = target().join("doc").join(library.name.replace('-', "_")).with_extension("json");
    let json: serde_json::Value = serde_json::from_slice(&fs::read(&path)?)?;
    let version = &json["format_version"];
    ensure!(*version == FORMAT_VERSION, "rustdoc writes format {version}; give xtask `rustdoc-types` 0.{version}");
    serde_json::from_value(json).with_context(|| format!("cannot read {}", path.display()))
}
