//! `rulite bench`

mod language;
mod profile;
mod trace;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueHint;
use rulite::Interpreter;
use serde_json::json;

use self::profile::Profile;
use crate::input::Inputs;
use crate::output;
use crate::settings::Settings;
use crate::source::Source;
use crate::terminal::{self, Table, counted, size, time};

const FEWEST_RUNS: usize = 3;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// How long to keep invoking the model
    #[arg(long, value_name = "S", default_value = "1", value_parser = seconds)]
    seconds: Duration,
    /// Then time each step for as long again, and show how near each comes to the CPU's peak
    #[arg(long)]
    profile: bool,
    /// Then record loading, preparing and three invokes, as a JSON trace that Perfetto opens
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    trace: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    lengths: language::Lengths,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    settings: Settings,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub(crate) fn execute(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let Arguments { source, settings, .. } = arguments;
    if let Some(container) = source.language_model()? {
        return language::execute(arguments, &container, out);
    }
    ensure!(!arguments.lengths.are_given(), "--prefill and --decode are for a whole language model; leave them out");
    let given = arguments.inputs.read()?;
    let resident_before = resident_bytes("VmRSS:");

    let start = Instant::now();
    let model = source.open()?;
    let entry_point = source.entry_point(&model)?;
    let loading = start.elapsed();
    // Making up values or resizing a picture is no part of starting a model.
    let inputs = given.fit(&model, entry_point)?;
    let start = Instant::now();
    let mut interpreter = settings.interpreter(&model, entry_point, &inputs)?;
    interpreter.invoke()?;
    let startup = loading + start.elapsed();

    interpreter.invoke()?;
    let times = sorted_times(&mut interpreter, arguments.seconds)?;
    let memory = resident_bytes("VmHWM:").zip(resident_before).map(|(peak, before)| peak.saturating_sub(before));
    let [min, median, p90] =
        [0, times.len() / 2, times.len() * 9 / 10].map(|rank| Duration::from_secs_f32(times[rank]));

    let mut profile = None;
    if arguments.profile {
        interpreter.set_profiling(true);
        let runs = sorted_times(&mut interpreter, arguments.seconds)?.len();
        profile = Some(Profile::new(interpreter.profile(), runs, settings));
    }

    if let Some(path) = &arguments.trace {
        let trace = trace::record(|| {
            let model = source.open()?;
            let mut interpreter = settings.interpreter(&model, source.entry_point(&model)?, &inputs)?;
            Ok((0..FEWEST_RUNS).try_for_each(|_| interpreter.invoke())?)
        })?;
        output::replace(path, &mut |file| Ok(writeln!(file, "{trace}")?))?;
    }

    if arguments.json {
        let mut report = json!({
            "median_us": micros(median), "min_us": micros(min), "p90_us": micros(p90), "runs": times.len(),
            "startup_us": micros(startup), "memory_bytes": memory, "arena_bytes": interpreter.arena_bytes(),
            "isa": settings.isa().name(), "threads": settings.threads,
        });
        if let Some(profile) = profile {
            report["profile"] = profile.json();
        }
        return Ok(terminal::write_json(out, &report)?);
    }
    if let Some(profile) = profile {
        writeln!(out, "{profile}")?;
    }
    let mut table = Table::new(&["", ">", ""]);
    table.row(&[
        &"invoke",
        &time(median),
        &format!("median of {}; fastest {}, 90% within {}", times.len(), time(min), time(p90)),
    ]);
    table.row(&[&"start-up", &time(startup), &"from opening the file to the first answer"]);
    if let Some(memory) = memory {
        table.row(&[
            &"memory",
            &size(memory),
            &format!("at its peak; the arena is {}", size(interpreter.arena_bytes())),
        ]);
    }
    table.row(&[&"CPU", &settings.isa(), &counted(settings.threads.get(), "thread")]);
    Ok(write!(out, "{table}")?)
}

/// Invokes for about `duration`, and returns the seconds that each call took, shortest first.
pub(crate) fn sorted_times(interpreter: &mut Interpreter, duration: Duration) -> Result<Vec<f32>> {
    const PROGRESS_STEP: Duration = Duration::from_millis(250);

    let (start, mut times, mut progress) = (Instant::now(), Vec::new(), None);
    let steps = |time: Duration| time.div_duration_f64(PROGRESS_STEP) as u64;
    loop {
        let before = Instant::now();
        interpreter.invoke()?;
        let after = Instant::now();
        times.push((after - before).as_secs_f32());

        let elapsed = after - start;
        if elapsed >= duration && times.len() >= FEWEST_RUNS {
            times.sort_unstable_by(f32::total_cmp);
            return Ok(times);
        }
        if elapsed >= PROGRESS_STEP {
            progress.get_or_insert_with(|| terminal::progress(steps(duration))).set_position(steps(elapsed));
        }
    }
}

fn micros(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e3
}

/// A figure from Linux's account of this process; `None` on other systems.
fn resident_bytes(field: &str) -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.strip_suffix("kB")?;
    kibibytes.trim().parse::<usize>().ok()?.checked_mul(1024)
}
