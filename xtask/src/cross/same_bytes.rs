//! Compares the answers of platforms, by the digests that `xtask/probe` prints on each.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::platform::Platform;
use crate::conformance::Suite;
use crate::shell::{Run, cargo, command, target};
use crate::toolchain::{Toolchain, WASM};

/// This ARM64 processor has every instruction set of its architecture.
const PLATFORMS: [Platform; 3] = [Platform::HOST, Platform::ARM_MAX, Platform::NODE];

struct Model {
    path: PathBuf,
    is_integer_only: bool,
    /// Whether made-up inputs might not suit it.
    may_refuse: bool,
}

pub(super) fn check(tools: &Toolchain, suite: Option<&Suite>) -> Result<()> {
    PLATFORMS.iter().try_for_each(|platform| platform.require(tools))?;
    // Unoptimized kernels will do for small networks, and take less time to build.
    let (profile, folder) = if suite.is_some() { ("emulated", "emulated") } else { ("dev", "debug") };
    cargo("build --package probe --profile").arg(profile).run()?;
    let host = target().join(folder);
    let probe = |platform: Platform| {
        let build = |target| tools.build("--package probe --bin digests", target, "emulated");
        let folder = platform.target.map_or_else(|| Ok(host.clone()), build)?;
        Ok((platform, folder.join(if platform.target == Some(WASM) { "digests.wasm" } else { "digests" })))
    };
    let mut probes = PLATFORMS.into_iter().map(probe).collect::<Result<Vec<_>>>()?;

    let work = tools.target_dir().join("same-bytes");
    let mut models = networks(&host.join("networks"), &work)?;
    suite.map_or(Ok(()), |suite| find_cases(&suite.cases(), &mut models))?;
    let (integer_only, others): (Vec<_>, Vec<_>) = models.into_iter().partition(|model| model.is_integer_only);
    compare(&integer_only, &probes, &work)?;
    // The kernels' tests cannot run on WebAssembly. But simd128 rounds floats just as the portable code does.
    probes.retain(|(platform, _)| platform.target == Some(WASM));
    compare(&others, &probes, &work)
}

/// Empties `folder`, and has `program` write its networks there.
fn networks(program: &Path, folder: &Path) -> Result<Vec<Model>> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    command(program, "").arg(folder).run()?;
    let model = |entry: fs::DirEntry| {
        let is_integer_only = !entry.file_name().to_string_lossy().starts_with("float");
        Model { path: entry.path(), is_integer_only, may_refuse: false }
    };
    fs::read_dir(folder)?.map(|entry| Ok(model(entry?))).collect()
}

fn find_cases(folder: &Path, models: &mut Vec<Model>) -> Result<()> {
    if let Ok(text) = fs::read(folder.join("case.json")) {
        let is_integer_only = serde_json::from_slice::<Value>(&text)?["exact"] == true;
        models.push(Model { path: folder.join("model.tflite"), is_integer_only, may_refuse: true });
    } else if folder.is_dir() {
        fs::read_dir(folder)?.try_for_each(|entry| find_cases(&entry?.path(), models))?;
    }
    Ok(())
}

/// Checks that each model has just one answer in each arithmetic.
fn compare(models: &[Model], probes: &[(Platform, PathBuf)], work: &Path) -> Result<()> {
    let reports = reports(models, probes, work)?;
    let mut answers = BTreeMap::<(usize, &str), BTreeMap<&str, Vec<String>>>::new();
    for ((platform, _), report) in probes.iter().zip(&reports) {
        let mut last = 0;
        for line in report.lines() {
            let [number, arithmetic, way, answer] = Vec::from_iter(line.split('\t'))[..] else {
                bail!("odd line: {line}")
            };
            last = number.parse()?;
            let ways = answers.entry((last, arithmetic)).or_default().entry(answer).or_default();
            ways.push(format!("{} {way}", platform.name));
        }
        ensure!(last + 1 == models.len(), "{} stopped at {}", platform.name, models[last].path.display());
    }

    let (mut agreed, mut refused, mut failed, mut ways) = (0, 0, 0, Vec::new());
    for ((number, arithmetic), answers) in answers {
        let (model, is_refused) = (&models[number], answers.keys().any(|answer| answer.starts_with("refused")));
        if answers.len() > 1 || (is_refused && !model.may_refuse) {
            failed += 1;
            println!("FAIL {} in {arithmetic} arithmetic", model.path.display());
            answers.iter().for_each(|(answer, ways)| println!("  {answer}: {}", ways.join(", ")));
        } else if is_refused {
            refused += 1;
        } else {
            (agreed, ways) = (agreed + 1, answers.into_values().flatten().collect());
        }
    }
    println!(
        "{} models in two arithmetic modes: {agreed} agreed, {refused} refused their inputs, {failed} failed",
        models.len()
    );
    println!("  on {}", ways.join(", "));
    ensure!(failed == 0 && agreed > 0, "the platforms' answers differ");
    Ok(())
}

/// What each probe prints for the models.
fn reports(models: &[Model], probes: &[(Platform, PathBuf)], work: &Path) -> Result<Vec<String>> {
    let bundle = work.join("models");
    let mut file = File::create(&bundle)?;
    for model in models {
        let bytes = fs::read(&model.path)?;
        file.write_all(&u32::try_from(bytes.len())?.to_le_bytes())?;
        file.write_all(&bytes)?;
    }
    let report = |(platform, program): &(Platform, PathBuf)| {
        platform.command(program).stdin(File::open(&bundle)?).read().context(platform.name)
    };
    thread::scope(|scope| {
        let running = Vec::from_iter(probes.iter().map(|probe| scope.spawn(|| report(probe))));
        running.into_iter().map(|thread| thread.join().expect("a report does not panic")).collect()
    })
}
