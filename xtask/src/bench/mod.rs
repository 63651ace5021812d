//! Times models beside LiteRT, then matrix products beside faer.

mod chart;

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::python::{LITERT, Python};
use crate::shell::{Run, cargo, command, files_below, release_program, root, target};

const DEMO: &str = "crates/rulite-cli/demo/digits.tflite";
const PEER: &str = "xtask/src/bench/litert.py";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// .tflite files, or folders to search for them [default: the demo's model]
    models: Vec<PathBuf>,
    /// The threads that each engine may use
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    threads: u32,
    /// How many times the engines take turns on each model
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long each turn lasts
    #[arg(long, value_name = "S", default_value_t = 0.1)]
    seconds: f64,
    /// Draw the speed-ups as an SVG chart, such as docs/speed.svg
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Leave out the table of matrix products
    #[arg(long)]
    no_gemm: bool,
}

/// One figure of both engines: its medians, and the median of LiteRT's over rulite's in the same round.
struct Figure {
    rulite: f64,
    litert: f64,
    ratio: f64,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let mut models = Vec::new();
    for path in &arguments.models {
        ensure!(path.exists(), "there is no {}", path.display());
        models.extend(models_at(&path::absolute(path)?)?);
    }
    models.extend(arguments.models.is_empty().then(|| root().join(DEMO)));
    ensure!(!models.is_empty(), "those folders hold no .tflite file");
    let (program, python) = (release_program()?, Python::with("litert", &[LITERT])?);

    println!(
        "Each ratio is LiteRT's figure over rulite's, on {} thread(s): above 1, rulite is ahead.\n",
        arguments.threads
    );
    println!("{:40} {:>10} {:>10} {:>7} {:>9} {:>7}", "model", "rulite ms", "LiteRT ms", "speed", "start-up", "memory");
    let mut speedups = Vec::new();
    for model in &models {
        let name = name(model);
        match race(model, &program, &python, arguments) {
            Ok([Some(time), startup, memory]) => {
                let [startup, memory] =
                    [startup, memory].map(|figure| figure.map_or("-".into(), |it| format!("{:.2}x", it.ratio)));
                let Figure { rulite, litert, ratio } = time;
                println!("{name:40} {:10.3} {:10.3} {ratio:6.2}x {startup:>9} {memory:>7}", rulite / 1e3, litert / 1e3);
                speedups.push((name, ratio));
            }
            Ok(_) => println!("{name:40} an engine reported no time"),
            Err(error) => println!("{name:40} {error:#}"),
        }
    }
    ensure!(!speedups.is_empty(), "nothing was measured");
    let mean = (speedups.iter().map(|(_, ratio)| ratio.ln()).sum::<f64>() / speedups.len() as f64).exp();
    println!("{:62} {mean:6.2}x\n", "geometric mean");

    if let Some(path) = &arguments.chart {
        fs::write(path, chart::draw(&speedups, mean, arguments.threads))?;
    }
    if !arguments.no_gemm {
        cargo("run --release --quiet --package gemm-bench").run()?;
    }
    ensure!(speedups.len() == models.len(), "{} model(s) could not be measured", models.len() - speedups.len());
    Ok(())
}

/// A file that is named is taken whatever its ending.
fn models_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let models = files_below(path)?.into_iter().filter(|file| file.extension() == Some("tflite".as_ref()));
    Ok(models.map(|file| path.join(file)).collect())
}

/// The file's name, or its folder's if the file is only called `model`.
fn name(model: &Path) -> String {
    let stem = model.file_stem().filter(|&stem| stem != "model");
    stem.or_else(|| model.parent()?.file_name()).unwrap_or_default().to_string_lossy().into_owned()
}

/// Time, start-up and memory. The engines take short turns, each in a fresh process, because a machine's speed drifts.
fn race(model: &Path, program: &Path, python: &Python, arguments: &Arguments) -> Result<[Option<Figure>; 3]> {
    let inputs = target().join("bench-inputs.npz");
    python.command(PEER).arg("inputs").args([model, &inputs]).read()?;

    let [threads, seconds] = [arguments.threads.to_string(), arguments.seconds.to_string()];
    let (mut rulite, mut litert) = (command(program, "bench --json"), python.command(PEER));
    rulite.arg(model).arg("--input").arg(&inputs).args(["--threads", &threads, "--seconds", &seconds]);
    litert.arg("time").args([model, &inputs]).args([&threads, &seconds]);

    let turn =
        |engine: &mut Command| serde_json::from_str::<Value>(&engine.read()?).context("an engine's report is not JSON");
    let mut rounds = Vec::new();
    for round in 0..arguments.rounds {
        rounds.push(if round % 2 == 0 {
            [turn(&mut rulite)?, turn(&mut litert)?]
        } else {
            let first = turn(&mut litert)?;
            [turn(&mut rulite)?, first]
        });
    }
    Ok(["median_us", "startup_us", "memory_bytes"].map(|key| figure(&rounds, key)))
}

fn figure(rounds: &[[Value; 2]], key: &str) -> Option<Figure> {
    let pairs = rounds.iter().map(|[rulite, litert]| rulite[key].as_f64().zip(litert[key].as_f64()));
    let pairs: Vec<_> = pairs.collect::<Option<_>>()?;
    let median = |of: fn(&(f64, f64)) -> f64| {
        let mut values: Vec<_> = pairs.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    Some(Figure { rulite: median(|pair| pair.0), litert: median(|pair| pair.1), ratio: median(|pair| pair.1 / pair.0) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_flags_are_those_promised() {
        let command = <Arguments as clap::Args>::augment_args(clap::Command::new("bench"));
        let flags = Vec::from_iter(command.get_arguments().filter_map(clap::Arg::get_long));
        assert_eq!(flags, ["threads", "rounds", "seconds", "chart", "no-gemm"]);
    }

    #[test]
    fn a_ratio_pairs_the_figures_of_one_round() {
        let rounds = [[1, 3], [2, 4], [10, 20]].map(|pair| pair.map(|time| json!({ "time": time, "memory": null })));
        let Figure { rulite, litert, ratio } = figure(&rounds, "time").unwrap();
        assert_eq!([rulite, litert, ratio], [2.0, 4.0, 2.0]);
        assert!(figure(&rounds, "memory").is_none());
    }
}
