//! Checks the platforms that this machine, an x86-64 one with Linux, can only emulate.

mod inner_loops;
mod platform;
mod released;
mod same_bytes;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::platform::Platform;
use crate::conformance::Suite;
use crate::packages::published;
use crate::shell::{Run, release_program};
use crate::toolchain::{ARM64, Toolchain, WASM};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What to check [default: all but `released`]
    parts: Vec<Part>,
    /// Take a few minutes, and do without the conformance suite
    #[arg(long)]
    quick: bool,
    /// A Rust installation with the other targets, such as a conda prefix [default: this cargo's]
    #[arg(long, value_name = "FOLDER")]
    toolchain: Option<PathBuf>,
    /// The folder that holds the suite's `conformance` and `tools` [default: ../shared]
    #[arg(long, value_name = "FOLDER", conflicts_with = "quick")]
    suite: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Clippy, on the code that x86-64 never compiles
    Lint,
    /// Every library crate type-checks for macOS, iOS and Android
    Systems,
    /// Integer-only models give the same bytes on every platform, instruction set and thread count
    SameBytes,
    /// The kernels' tests pass on both ARM64 processors
    Kernels,
    /// ARM64's GEMM loops spill nothing and keep the multipliers busy, by llvm-mca's estimate
    InnerLoops,
    /// The conformance cases pass, in both arithmetic modes, on ARM64 with dot products and i8mm
    ArmMax,
    /// The same on ARM64 with neither
    CortexA53,
    /// The real models pass on x86-64 without AVX
    Nehalem,
    /// What `cargo xtask dist` made installs and runs: here, under QEMU and under Wine
    Released,
}

const SYSTEMS: [&str; 3] = ["aarch64-apple-darwin", "aarch64-apple-ios", "x86_64-linux-android"];

const QUICK_PARTS: &[Part] = &[Part::Systems, Part::SameBytes, Part::Kernels, Part::Nehalem];

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let parts = match &arguments.parts[..] {
        [] if arguments.quick => QUICK_PARTS,
        [] => Part::value_variants().strip_suffix(&[Part::Released]).expect("it is the last"),
        parts => parts,
    };
    let tools = Toolchain::new(arguments.toolchain.as_deref())?;
    let mut failed = Vec::new();
    for &part in parts {
        let name = part.to_possible_value().expect("no part is skipped").get_name().to_owned();
        eprintln!("\n== {name}");
        if let Err(error) = check(part, &tools, arguments) {
            eprintln!("error: {error:#}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "some parts failed; to check only those, add to the command: {}", failed.join(" "));
    Ok(())
}

fn check(part: Part, tools: &Toolchain, arguments: &Arguments) -> Result<()> {
    let suite = || Suite::find(arguments.suite.as_deref());
    let unless_quick = || (!arguments.quick).then(suite).transpose();
    match part {
        Part::Lint => lint(tools),
        Part::Systems => systems(tools),
        Part::SameBytes => same_bytes::check(tools, unless_quick()?.as_ref()),
        Part::Kernels => kernels(tools, arguments.quick),
        Part::InnerLoops => inner_loops::check(tools),
        Part::ArmMax => conform(tools, &suite()?, Platform::ARM_MAX, ""),
        Part::CortexA53 => conform(tools, &suite()?, Platform::CORTEX_A53, ""),
        Part::Nehalem if arguments.quick => demo(tools, Platform::NEHALEM),
        Part::Nehalem => conform(tools, &suite()?, Platform::NEHALEM, "models"),
        Part::Released => released::check(unless_quick()?.as_ref()),
    }
}

fn lint(tools: &Toolchain) -> Result<()> {
    for (target, packages) in [(ARM64, "--package rulite-cpu"), (WASM, "--package probe --package rulite-js")] {
        tools.require(target)?;
        tools.cargo(&format!("clippy {packages}"), target).args(["--", "--deny", "warnings"]).run()?;
    }
    Ok(())
}

/// Without a vendor's SDK nothing can be linked for them, nor the C library's shim compiled.
fn systems(tools: &Toolchain) -> Result<()> {
    let libraries = published()?.into_iter().filter(|package| package.is_library);
    let words = String::from_iter(libraries.map(|package| format!(" --package {}", package.name)));
    SYSTEMS.iter().try_for_each(|target| tools.require(target))?;
    // In one command, so that no core waits for the last crate of each.
    tools.cargo_for(&format!("check{words}"), &SYSTEMS).run()
}

fn demo(tools: &Toolchain, platform: Platform) -> Result<()> {
    platform.require(tools)?;
    platform.command(&release_program()?).arg("demo").run()
}

fn kernels(tools: &Toolchain, quick: bool) -> Result<()> {
    for platform in [Platform::ARM_MAX, Platform::CORTEX_A53] {
        platform.require(tools)?;
        let mut test = tools.cargo("test --profile emulated --lib --package rulite-cpu", ARM64);
        match quick {
            true => test.env("PROPTEST_CASES", "16"),
            false => test.args(["--package", "rulite-kernels"]),
        };
        test.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", platform.runner).args(["--", "--quiet"]).run()?;
    }
    Ok(())
}

/// Each case is a process, whose code the emulator translates anew: a release build has little.
fn conform(tools: &Toolchain, suite: &Suite, platform: Platform, folder: &str) -> Result<()> {
    platform.require(tools)?;
    let program = match platform.target {
        Some(target) => tools.build("--bin rulite", target, "release")?.join("rulite"),
        None => release_program()?,
    };
    suite.conform(&format!("{} '{}'", platform.runner, program.display()), folder)
}
