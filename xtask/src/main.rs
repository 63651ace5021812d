//! The workspace's chores, run as `cargo xtask CHORE`.

#![forbid(unsafe_code)]

mod api;
mod bench;
mod c;
mod codegen;
mod conformance;
mod cross;
mod dist;
mod fuzz;
mod js;
mod lint;
mod notices;
mod operators;
mod packages;
mod python;
mod sanitize;
mod shell;
mod snapshot;
mod test;
mod toolchain;
mod wheel;

use anyhow::Result;
use clap::Parser;

/// The workspace's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Run every test. Without a GPU driver, leave out those that need one, and say which
    Test(test::Arguments),
    /// Check formatting, clippy, documentation, packages, dependencies, workflows and Python source
    Lint,
    /// Make the generated files again. Needs flatc
    Codegen {
        /// Change nothing, and fail if a file is out of date
        #[arg(long)]
        check: bool,
    },
    /// Write each library's public API into its api.txt
    Api {
        /// Change nothing, and fail if an API differs from its snapshot
        #[arg(long)]
        check: bool,
    },
    /// Build the C library and run its tests. Needs a C compiler and valgrind
    CTest(c::Arguments),
    /// Time models beside LiteRT, and matrix products beside faer
    Bench(bench::Arguments),
    /// Compare the release build's answers with those recorded from LiteRT
    Conformance(conformance::Arguments),
    /// Build the Python package, and check it beside LiteRT. Needs Python
    Python(wheel::Arguments),
    /// Build the npm package, and test it. Needs Node and Chromium
    Js(js::Arguments),
    /// Make the files of a release: programs, C libraries, wheels, the npm package and sources. Needs Python and Node
    Dist(dist::Arguments),
    /// Check other processors and systems, in emulators
    Cross(cross::Arguments),
    /// Search for files that crash or hang the library. Needs a C++ compiler
    Fuzz(fuzz::Arguments),
    /// Run the tests of the crates that have `unsafe` code, or the arena, under AddressSanitizer
    Sanitize {
        /// Passed on to `cargo test`, such as a filter
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn main() -> Result<()> {
    api::stand_in_for_rustdoc()?;
    match Chore::parse() {
        Chore::Test(arguments) => test::run(&arguments),
        Chore::Lint => lint::run(),
        Chore::Codegen { check } => codegen::run(check),
        Chore::Api { check } => api::run(check),
        Chore::CTest(arguments) => c::run(&arguments),
        Chore::Bench(arguments) => bench::run(&arguments),
        Chore::Conformance(arguments) => conformance::run(&arguments),
        Chore::Python(arguments) => wheel::run(&arguments),
        Chore::Js(arguments) => js::run(&arguments),
        Chore::Dist(arguments) => dist::run(&arguments),
        Chore::Cross(arguments) => cross::run(&arguments),
        Chore::Fuzz(arguments) => fuzz::run(&arguments),
        Chore::Sanitize { arguments } => sanitize::run(&arguments),
    }
}
