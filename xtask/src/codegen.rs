//! Makes the committed files that are derived from others.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::c::Header;
use crate::operators;
use crate::shell::{Run, command, root, target};

/// Generated code must match the `flatbuffers` crate in use.
const FLATC_VERSION: &str = "25.12.19";

type Generator = fn() -> Result<String>;

/// Writes the files or, to `check`, fails if that would change any.
pub(crate) fn run(check: bool) -> Result<()> {
    // Each is written before the next is made, since the last one needs a program that is built from the first.
    let files: [(&str, Generator); _] = [
        ("crates/rulite-schema/src/generated.rs", || readers("tflite")),
        ("crates/rulite-schema/src/metadata/generated.rs", || readers("metadata")),
        ("crates/rulite-c/include/rulite.h", || Ok(Header::read()?.text())),
        ("docs/operators.md", operators::page),
    ];
    for (name, generate) in files {
        let (path, contents) = (root().join(name), generate()?);
        if fs::read_to_string(&path).is_ok_and(|current| current == contents) {
            continue;
        }
        ensure!(!check, "{name} is out of date; run `cargo xtask codegen`");
        fs::write(path, contents).with_context(|| format!("cannot write {name}"))?;
        eprintln!("wrote {name}");
    }
    Ok(())
}

/// See `verifier.rs` in rulite-schema.
fn with_own_verifier(code: &str) -> String {
    let methods = [
        (".visit_table(", ".table("),
        (".visit_field::<", ".field::<"),
        (".visit_union::<", ".union::<"),
        (".verify_union_variant::<", ".variant::<"),
    ];
    methods.iter().fold(code.to_owned(), |code, (theirs, ours)| code.replace(theirs, ours))
        + "use crate::verifier::{VerifyFields, VerifyTables};\n"
}

/// The Rust code that `flatc` makes of one of rulite-schema's `.fbs` files.
fn readers(schema: &str) -> Result<String> {
    let version = command("flatc", "--version").read()?;
    let version = version.trim();
    ensure!(version.ends_with(FLATC_VERSION), "found {version}, but the generated code needs {FLATC_VERSION}");

    let folder = target().join("codegen");
    command("flatc", "--rust --no-warnings -o").arg(&folder).arg(format!("crates/rulite-schema/{schema}.fbs")).run()?;
    let file = folder.join(format!("{schema}_generated.rs"));
    let code = fs::read_to_string(&file).with_context(|| format!("flatc did not write {}", file.display()))?;
    Ok(with_own_verifier(&code))
}
