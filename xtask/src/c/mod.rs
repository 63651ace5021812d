//! Builds the C library, and runs its tests.

mod declaration;
mod header;
pub(crate) mod symbols;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use self::header::Function;
pub(crate) use self::header::Header;
use crate::shell::{Run, build_for_checks, cargo, command, root, target};

const VALGRIND: &str = "--quiet --fair-sched=yes --error-exitcode=1 --leak-check=full --show-leak-kinds=definite,indirect \
                        --errors-for-leak-kinds=definite,indirect";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Test the release build
    #[arg(long)]
    release: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let folder = target().join("c-test");
    fs::create_dir_all(&folder)?;
    build_for_checks("--lib --bin rulite --example c-test-models")?;
    command(target().join("debug/examples/c-test-models"), "").arg(&folder).run()?;
    if arguments.release {
        cargo("build --release --package rulite-c").run()?;
    }
    let libraries = target().join(if arguments.release { "release" } else { "debug" });
    symbols::compare(&libraries)?;
    // Only there does Rust link with LLD by default.
    if cfg!(target_arch = "x86_64") {
        symbols::check_version(&libraries, &folder)?;
    }
    let link_shared = |mut compiler: Command| {
        let search = [format!("-L{}", libraries.display()), format!("-Wl,-rpath,{}", libraries.display())];
        compiler.args(search).arg("-ltensorflowlite_c").run()
    };
    let tests = fs::read_dir(root().join("crates/rulite-c/tests"))?.map(|entry| Ok(entry?.path()));
    let mut tests = tests.collect::<Result<Vec<_>>>()?;
    tests.retain(|path| path.extension() == Some("c".as_ref()));

    compiler(&["crates/rulite-c/tests/plugin/negator.c"], &folder.join("negator.so"))
        .args(["-shared", "-fPIC"])
        .run()?;
    check_program_with_plugin(&folder)?;

    let shared = folder.join("shared");
    link_shared(compiler(&tests, &shared))?;
    command("valgrind", VALGRIND).arg(&shared).current_dir(&folder).run()?;

    let fixed = folder.join("static");
    compiler(&tests, &fixed).arg(libraries.join("libtensorflowlite_c.a")).args(["-ldl", "-lm"]).run()?;
    command(fixed, "").current_dir(&folder).run()?;

    let (source, nulls) = (folder.join("nulls.c"), folder.join("nulls"));
    fs::write(&source, null_calls(&Header::read()?.functions))?;
    link_shared(compiler(&[source], &nulls))?;
    eprint!("{}", command(nulls, "").read()?);
    Ok(())
}

/// The way that Rust programs load a plug-in. It adds 1000 to the model's result, unless it fails and the CPU takes over.
fn check_program_with_plugin(folder: &Path) -> Result<()> {
    fs::write(folder.join("one.bin"), 1f32.to_le_bytes())?;
    for (fails_at, expected) in [("never", 1008.0), ("claim", 8.0), ("prepare", 8.0)] {
        let words = format!(
            "run chain.tflite one.bin --json --delegate negator.so --delegate-option bias=1000 \
             --delegate-option fail={fails_at}"
        );
        let mut program = command("valgrind", VALGRIND);
        let report =
            program.arg(target().join("debug/rulite")).args(words.split_whitespace()).current_dir(folder).read()?;
        let result = &serde_json::from_str::<serde_json::Value>(&report)?["outputs"][0]["max"];
        ensure!(result.as_f64() == Some(expected), "with a plug-in that fails at {fails_at:?}, the result is {result}");
    }
    Ok(())
}

fn compiler(sources: &[impl AsRef<Path>], program: &Path) -> Command {
    let mut compiler =
        command("cc", "-std=c11 -g -Wall -Wextra -Wpedantic -Werror -pthread -Icrates/rulite-c/include -o");
    compiler.arg(program).args(sources.iter().map(AsRef::as_ref));
    compiler
}

/// A program that calls every function with nulls and zeros. It links only if all are exported, and succeeds only if
/// none crashes or claims success.
fn null_calls(functions: &[Function]) -> String {
    let call = |Function { name, parameters, output }: &Function| {
        let zeros = parameters.iter().filter(|ty| *ty != "...").map(|ty| match &**ty {
            "va_list" => "list".into(),
            ty if ty.contains('*') => "NULL".into(),
            ty => format!("({ty}){{0}}"),
        });
        let call = format!("{name}({})", Vec::from_iter(zeros).join(", "));
        // LiteRT's copy of nothing succeeds.
        if output == "TfLiteStatus" && name != "TfLiteTensorCopy" {
            format!("  assert({call} != kTfLiteOk);\n")
        } else {
            format!("  {call};\n")
        }
    };
    let (calls, count) = (String::from_iter(functions.iter().map(call)), functions.len());
    format!(
        "#include <assert.h>\n#include <stdio.h>\n#include \"rulite.h\"\n\
         int main(void) {{\n  static va_list list;\n{calls}  puts(\"{count} functions take null arguments\");\n}}\n"
    )
}
