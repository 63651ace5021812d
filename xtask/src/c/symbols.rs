//! Checks what the shared library offers the loader.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::shell::{Run, command, root};
use crate::snapshot;

const LIBRARY: &str = "libtensorflowlite_c.so";
const SNAPSHOT: &str = "crates/rulite-c/tests/symbols.txt";

/// A line of the snapshot may be added, but never changed or removed.
pub(crate) fn compare(libraries: &Path) -> Result<()> {
    let mut list = command("nm", "--dynamic --defined-only --just-symbols --without-symbol-versions");
    let exported = list.arg(libraries.join(LIBRARY)).read()?;
    let promised = fs::read_to_string(root().join(SNAPSHOT))?;
    let changes = snapshot::changes(&promised, &exported);
    ensure!(changes.is_empty(), "{SNAPSHOT} differs; add what is new, and restore what is gone:\n{changes}");
    Ok(())
}

/// Links a program to a stand-in for LiteRT's library, whose symbols have a version, and runs it with ours.
pub(super) fn check_version(libraries: &Path, folder: &Path) -> Result<()> {
    let folder = folder.join("versioned");
    fs::create_dir_all(&folder)?;
    for (name, text) in [
        ("version.lds", "VERS_1.0 { global: TfLite*; };"),
        ("library.c", "int TfLiteSchemaVersion(void) { return 0; }"),
        ("program.c", "int TfLiteSchemaVersion(void); int main(void) { return TfLiteSchemaVersion() != 3; }"),
    ] {
        fs::write(folder.join(name), text)?;
    }
    command("cc", "-shared -fPIC library.c -Wl,--version-script=version.lds -o")
        .arg(LIBRARY)
        .current_dir(&folder)
        .run()?;
    command("cc", "program.c -L. -ltensorflowlite_c -o program").current_dir(&folder).run()?;
    let output = command(folder.join("program"), "").env("LD_LIBRARY_PATH", libraries).output()?;
    ensure!(
        output.status.success() && output.stderr.is_empty(),
        "a program that asks for VERS_1.0 does not run quietly ({}); was the library linked with LLD? {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
