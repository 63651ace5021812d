//! Coverage-guided fuzzing with libFuzzer, on the stable compiler. The targets are in `fuzz/`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::shell::{Run, cargo, command, root, target};

const TARGETS: [&str; 3] = ["graph", "load", "flexbuffer"];

const INSTRUMENTATION: &str = "--cfg fuzzing -C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=3 \
    -C llvm-args=-sanitizer-coverage-inline-8bit-counters -C llvm-args=-sanitizer-coverage-pc-table";

/// Larger files slow the search down and add little to it.
const LARGEST_INPUT: u64 = 48 << 10;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The targets to run, one after the other
    #[arg(value_parser = TARGETS, default_values = TARGETS)]
    targets: Vec<String>,
    /// How long each target runs
    #[arg(long, default_value_t = 15)]
    minutes: u64,
    /// A folder to search for small models to start from
    #[arg(long, value_name = "FOLDER")]
    seeds: Vec<PathBuf>,
    /// Instead of searching, run this finding, or each file in this folder, once
    #[arg(long, value_name = "PATH")]
    replay: Option<PathBuf>,
    /// Build without optimization: sooner ready, but many times slower
    #[arg(long)]
    dev: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let (home, (profile, built)) =
        (target().join("fuzz"), if arguments.dev { ("dev", "debug") } else { ("release", "release") });
    // Naming the platform keeps the instrumentation out of build scripts.
    let host = command("rustc", "--print host-tuple").read()?;
    cargo(&format!("build --manifest-path fuzz/Cargo.toml --profile {profile} --target {host} --target-dir"))
        .arg(&home)
        .env("RUSTFLAGS", INSTRUMENTATION)
        .run()?;

    let mut findings = 0;
    for name in &arguments.targets {
        let program = home.join(host.trim()).join(built).join(name).with_extension(env::consts::EXE_EXTENSION);
        let mut fuzzer = command(program, &format!("-timeout=30 -max_len={LARGEST_INPUT}"));
        if let Some(path) = &arguments.replay {
            fuzzer.arg("-runs=0").arg(std::path::absolute(path)?).run()?;
            continue;
        }
        let (corpus, found) = (home.join("corpus").join(name), home.join("findings").join(name));
        [&corpus, &found].into_iter().try_for_each(fs::create_dir_all)?;
        if name != "flexbuffer" {
            arguments.seeds.iter().chain([&root().join("crates")]).try_for_each(|folder| seed(folder, &corpus))?;
        }
        // In a child process, the search goes on after a finding. Its exit status is only that of the last child.
        fuzzer.args(["-fork=1", "-ignore_crashes=1", "-ignore_timeouts=1", "-ignore_ooms=1"]);
        fuzzer.arg(format!("-max_total_time={}", arguments.minutes * 60));
        let status = fuzzer.arg(format!("-artifact_prefix={}/", found.display())).arg(corpus).run();
        match fs::read_dir(found)?.count() {
            0 => status?,
            count => findings += count,
        }
    }
    ensure!(findings == 0, "{findings} findings are in {}; see each with --replay", home.join("findings").display());
    Ok(())
}

/// Copies the small models at or below `path` into `corpus`.
fn seed(path: &Path, corpus: &Path) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| seed(&entry?.path(), corpus));
    }
    if path.extension().is_some_and(|extension| extension == "tflite") && path.metadata()?.len() <= LARGEST_INPUT {
        let name = path.to_string_lossy().replace(|letter: char| !letter.is_alphanumeric(), "_");
        fs::write(corpus.join(name), fs::read(path)?)?;
    }
    Ok(())
}
