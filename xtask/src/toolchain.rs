//! Building for other targets, and saying what to install where something is missing.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::{Run, cargo, command, target};

pub(crate) const ARM64: &str = "aarch64-unknown-linux-gnu";
pub(crate) const WASM: &str = "wasm32-unknown-unknown";

/// A program that must be on `PATH`.
#[derive(Clone, Copy)]
pub(crate) struct Tool {
    program: &'static str,
    source: &'static str,
}

pub(crate) const QEMU: Tool = Tool { program: "qemu-aarch64", source: "Debian's qemu-user" };
pub(crate) const NODE: Tool = Tool { program: "node", source: "Node.js 20.19 or later" };
pub(crate) const LLVM: [Tool; 2] = [
    Tool { program: "llvm-mca", source: "conda-forge's llvm-tools=22" },
    Tool { program: "llvm-cxxfilt", source: "conda-forge's llvm-tools=22" },
];
const ARM64_LINKER: Tool =
    Tool { program: "aarch64-linux-gnu-gcc", source: "Debian's gcc-aarch64-linux-gnu and libc6-dev-arm64-cross" };

impl Tool {
    pub(crate) fn require(self) -> Result<()> {
        let Self { program, source } = self;
        ensure!(command(program, "--version").read().is_ok(), "`{program}` is not on PATH; install {source}");
        Ok(())
    }
}

/// A Rust installation.
pub(crate) struct Toolchain {
    /// Where its programs are, if it is not the one that is running this chore.
    programs: Option<PathBuf>,
    path: OsString,
}

impl Toolchain {
    pub(crate) fn new(folder: Option<&Path>) -> Result<Self> {
        let programs = folder.map(|folder| path::absolute(folder.join("bin"))).transpose()?;
        if let Some(programs) = &programs {
            ensure!(programs.join("cargo").is_file(), "there is no cargo in {}", programs.display());
        }
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(programs.iter().cloned().chain(env::split_paths(&inherited)))?;
        Ok(Self { programs, path })
    }

    /// Checks that programs can be built for a target.
    pub(crate) fn require(&self, target: &str) -> Result<()> {
        let library = command("rustc", "--print target-libdir --target").arg(target).env("PATH", &self.path).read()?;
        ensure!(
            Path::new(library.trim()).is_dir(),
            "Rust's standard library for {target} is missing. Either\n  rustup target add {target}\nor\n  \
             micromamba create --prefix FOLDER --channel conda-forge rust=1.94.0 rust-std-{target}=1.94.0\nand pass \
             --toolchain FOLDER"
        );
        if target == ARM64 { ARM64_LINKER.require() } else { Ok(()) }
    }

    /// A folder of its own, since two compilers in one would undo each other's work.
    pub(crate) fn target_dir(&self) -> PathBuf {
        target().join("cross")
    }

    /// A cargo command for a target.
    pub(crate) fn cargo(&self, words: &str, target: &str) -> Command {
        let mut cargo =
            self.programs.as_ref().map_or_else(|| cargo(words), |folder| command(folder.join("cargo"), words));
        cargo.args(["--target", target]).env("PATH", &self.path).env("CARGO_TARGET_DIR", self.target_dir());
        cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", ARM64_LINKER.program);
        cargo
    }

    /// Builds what `words` select, and returns the folder that it is in.
    pub(crate) fn build(&self, words: &str, target: &str, profile: &str) -> Result<PathBuf> {
        self.cargo(&format!("build --profile {profile} {words}"), target).run()?;
        Ok(self.target_dir().join(target).join(profile))
    }
}
