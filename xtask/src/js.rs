//! Builds the npm package, and checks it under Node and in Chromium.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::notices;
use crate::shell::{Run, build_for_checks, command, emptied, root, target};
use crate::toolchain::{NODE, Toolchain, WASM};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Build both modules optimized, and test them in Chromium too
    #[arg(long)]
    release: bool,
    /// A Rust installation with the WebAssembly target, such as a conda prefix [default: this cargo's]
    #[arg(long, value_name = "FOLDER")]
    toolchain: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let tools = Toolchain::new(arguments.toolchain.as_deref())?;
    tools.require(WASM)?;
    build(&tools, arguments.release)?;
    in_package("npx", "eslint").run()?;
    in_package("npx", "tsc --project demo").run()?;

    let models = target().join("js/models");
    fs::create_dir_all(models.join("networks"))?;
    build_for_checks("--bin networks --example js-test-models")?;
    command(target().join("debug/examples/js-test-models"), "").arg(&models).run()?;
    command(target().join("debug/networks"), "").arg(models.join("networks")).run()?;
    let browser = arguments.release.then_some("tests/browser.test.js");
    in_package("node", "--test tests/node.test.js").args(browser).env("RULITE_TEST_MODELS", models).run()
}

/// Makes an archive of the package as it was last built.
pub(crate) fn pack(folder: &Path) -> Result<()> {
    in_package("npm", "pack --pack-destination").arg(folder).run()
}

/// Fills the package's `dist`.
pub(crate) fn build(tools: &Toolchain, is_release: bool) -> Result<()> {
    NODE.require()?;
    let dist = emptied(package().join("dist"))?;
    in_package("npm", "ci --no-audit --no-fund").run()?;
    in_package("npx", "tsc").run()?;
    if !is_release {
        let module = tools.build("--package rulite-js", WASM, "emulated")?.join("rulite_js.wasm");
        for name in ["rulite.wasm", "rulite-relaxed.wasm"] {
            fs::copy(&module, dist.join(name))?;
        }
        return Ok(());
    }
    notices::write(&["rulite-js"], WASM, &dist)?;
    for (name, features) in [("rulite", "+simd128"), ("rulite-relaxed", "+simd128,+relaxed-simd")] {
        // Each has a folder of its own, since other flags rebuild everything.
        let folder = target().join("js").join(name);
        let mut cargo = tools.cargo("build --locked --profile dist --package rulite-js", WASM);
        tools.supply_library(&mut cargo, &[WASM])?;
        cargo.env("CARGO_TARGET_DIR", &folder).env("RUSTFLAGS", format!("-C target-feature={features}")).run()?;
        fs::copy(folder.join(WASM).join("dist/rulite_js.wasm"), dist.join(name).with_extension("wasm"))?;
    }
    Ok(())
}

fn package() -> PathBuf {
    root().join("crates/rulite-js")
}

fn in_package(program: &str, words: &str) -> Command {
    let mut command = command(program, words);
    command.current_dir(package());
    command
}
