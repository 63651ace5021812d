//! Compiles the program, the C library and the Python module, each system with its own linker.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{System, Target};
use crate::shell::Run;
use crate::toolchain::Toolchain;

const EVERYTHING: &str = "--package rulite-cli --package rulite-c --package rulite-python";
const LIBRARY: &str = "--package rulite-c";

/// Android 5, the first with 64 bits.
const OLDEST_ANDROID: u32 = 21;

/// Where a target's files are then.
pub(super) fn folder(tools: &Toolchain, target: &Target) -> PathBuf {
    tools.target_dir().join(target.triple).join("dist")
}

/// As many packages and targets as possible go in one command. They then share their crates, and the last steps, which take
/// minutes on one core each, run side by side.
pub(super) fn all(tools: &Toolchain, targets: &[&Target]) -> Result<()> {
    for (systems, verb, packages) in [
        (&[System::Linux, System::Windows][..], "zigbuild", EVERYTHING),
        (&[System::MacOs], "build", EVERYTHING),
        (&[System::Ios, System::Android], "build", LIBRARY),
    ] {
        let group = Vec::from_iter(targets.iter().filter(|target| systems.contains(&target.system)));
        if group.is_empty() {
            continue;
        }
        let names = Vec::from_iter(group.iter().map(|target| target.with_glibc()));
        let mut cargo = tools.cargo_for(&format!("{verb} --locked --profile dist {packages}"), &names);
        tools.supply_library(&mut cargo, &Vec::from_iter(group.iter().map(|target| target.triple)))?;
        // The user's flags may be for this processor alone, and would replace each target's.
        cargo.env_remove("RUSTFLAGS").env("PYO3_NO_PYTHON", "1");
        group.iter().try_for_each(|target| configure(&mut cargo, target))?;
        cargo.run()?;
    }
    Ok(())
}

fn configure(cargo: &mut Command, target: &Target) -> Result<()> {
    let name = target.triple.replace('-', "_");
    let setting = |key: &str| format!("CARGO_TARGET_{}_{key}", name.to_uppercase());
    match target.system {
        // Rust would otherwise make no shared libraries. Zig still links the program statically.
        System::Linux if target.is_musl() => cargo.env(setting("RUSTFLAGS"), "-C target-feature=-crt-static"),
        System::Linux | System::Windows => cargo,
        System::MacOs => cargo.env("MACOSX_DEPLOYMENT_TARGET", "11.0"),
        System::Ios => cargo.env("IPHONEOS_DEPLOYMENT_TARGET", "14.0"),
        System::Android => {
            let ndk = env::var_os("ANDROID_NDK_HOME").context("set ANDROID_NDK_HOME to the folder of Android's NDK")?;
            let host = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
            let programs = Path::new(&ndk).join(format!("toolchains/llvm/prebuilt/{host}-x86_64/bin"));
            let clang = programs.join(format!("{}{OLDEST_ANDROID}-clang", target.triple.replace("armv7", "armv7a")));
            cargo.env(setting("LINKER"), &clang).env(format!("CC_{name}"), &clang);
            cargo.env(format!("AR_{name}"), programs.join("llvm-ar"))
        }
    };
    Ok(())
}
