//! Runs the tests, without those that need a GPU if there is none.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::{Run, cargo};

/// In the full name of every test that needs a GPU or a software driver.
const MARK: &str = "needs_adapter";

const CURE: &str = "install a driver for Vulkan, Metal or DirectX 12, such as Debian's mesa-vulkan-drivers";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Fail if there is no GPU driver, instead of leaving out the tests that need one
    #[arg(long)]
    require_gpu: bool,
    /// Passed on to `cargo test`, such as a filter
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(Arguments { require_gpu, arguments }: &Arguments) -> Result<()> {
    if has_adapter()? {
        return tests("").args(arguments).run();
    }
    ensure!(!require_gpu, "there is no GPU adapter, which --require-gpu asks for; {CURE}");
    let separator = (!arguments.iter().any(|argument| argument == "--")).then_some("--");
    tests("").args(arguments).args(separator).args(["--skip", MARK]).run()?;

    eprintln!("There is no GPU adapter, so the tests with `{MARK}` in their names were left out.");
    // After a partial run, listing them would build the rest.
    if arguments.is_empty() {
        let list = tests("--tests -- --list").arg(MARK).read()?;
        list.lines().filter_map(|line| line.strip_suffix(": test")).for_each(|name| eprintln!("  {name}"));
    }
    eprintln!("To run them, {CURE}.");
    Ok(())
}

/// Always of the same packages and features, so that each crate is built once.
fn tests(words: &str) -> Command {
    let packages = "--workspace --exclude gemm-bench --exclude rulite-c --exclude rulite-python";
    cargo(&format!("test {packages} --features rulite-cli/gpu,rulite/faer,rulite/ndarray {words}"))
}

/// Asks the delegate itself. A driver that fails in any other way than by being absent is left to fail the tests.
fn has_adapter() -> Result<bool> {
    tests("--test gpu --no-run").run()?;
    Ok(tests(&format!("--test gpu -- --exact {MARK}::there_is_a_driver")).output()?.status.success())
}
