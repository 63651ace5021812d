//! Coverage-guided fuzzing with libFuzzer, on the stable compiler. The targets are in `fuzz/`.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::shell::{Run, cargo, command, host, root, target};

const TARGETS: [&str; 4] = ["graph", "language", "load", "parsers"];

const INSTRUMENTATION: &str = "--cfg fuzzing -C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=3 \
    -C llvm-args=-sanitizer-coverage-inline-8bit-counters -C llvm-args=-sanitizer-coverage-pc-table";

/// With this many branches, libFuzzer's entropic schedule would spend most of the time on its own bookkeeping.
const SETTINGS: &str = "-entropic=0 -timeout=60 -print_final_stats=1";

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
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let (home, host) = (target().join("fuzz"), host()?);
    cargo(&format!("build --manifest-path fuzz/Cargo.toml --target {host} --target-dir"))
        .arg(&home)
        .env("RUSTFLAGS", INSTRUMENTATION)
        .run()?;

    let mut findings = 0;
    for name in &arguments.targets {
        let program = home.join(&host).join("debug").join(name).with_extension(env::consts::EXE_EXTENSION);
        let fuzzer = || command(&program, &format!("{SETTINGS} -max_len={LARGEST_INPUT}"));
        if let Some(path) = &arguments.replay {
            fuzzer().arg("-runs=0").arg(path::absolute(path)?).run()?;
            continue;
        }
        let (corpus, found) = (home.join("corpus").join(name), home.join("findings").join(name));
        [&corpus, &found].into_iter().try_for_each(fs::create_dir_all)?;
        if name == "parsers" {
            seed(&root().join("fuzz/seeds"), &["npy", "npz", "flexbuffer"], &corpus)?;
        } else if name == "language" {
            seed(&root().join("crates/rulite-lm"), &["litertlm"], &corpus)?;
        } else {
            for folder in arguments.seeds.iter().chain([&root().join("crates")]) {
                seed(folder, &["tflite"], &corpus)?;
            }
        }
        findings += search(&fuzzer, &corpus, &found, Duration::from_secs(arguments.minutes * 60))?;
    }
    ensure!(findings == 0, "{findings} findings are in {}; see each with --replay", home.join("findings").display());
    Ok(())
}

/// Starts the fuzzer again after each finding until the time is up, and returns how many there are in `found`.
fn search(fuzzer: &dyn Fn() -> Command, corpus: &Path, found: &Path, time: Duration) -> Result<usize> {
    let (start, count) = (Instant::now(), || fs::read_dir(found).map(Iterator::count));
    // To libFuzzer, zero seconds mean for ever.
    while let seconds @ 1.. = time.as_secs().saturating_sub(start.elapsed().as_secs()) {
        let before = count()?;
        let flags = [format!("-max_total_time={seconds}"), format!("-artifact_prefix={}/", found.display())];
        match fuzzer().args(flags).arg(corpus).run() {
            // Without a new finding, it would only fail in the same way again.
            Err(error) if count()? == before => return Err(error),
            _ => {}
        }
    }
    Ok(count()?)
}

/// Copies the small files at or below `path` that have one of these `endings` into `corpus`.
fn seed(path: &Path, endings: &[&str], corpus: &Path) -> Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| seed(&entry?.path(), endings, corpus));
    }
    let is_wanted = path.extension().is_some_and(|ending| endings.iter().any(|wanted| ending == *wanted));
    if is_wanted && path.metadata()?.len() <= LARGEST_INPUT {
        let name = path.to_string_lossy().replace(|letter: char| !letter.is_alphanumeric(), "_");
        fs::write(corpus.join(name), fs::read(path)?)?;
    }
    Ok(())
}
