//! Building for other targets, and saying what to install where something is missing.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::{Run, cargo, command, target};

pub(crate) const ARM64: &str = "aarch64-unknown-linux-gnu";
pub(crate) const WASM: &str = "wasm32-unknown-unknown";

const OLDEST_RUST: &str = concat!(env!("CARGO_PKG_RUST_VERSION"), ".0");
/// The one that the kernels are tuned with.
const RELEASE_RUST: &str = "1.95.0";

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
pub(crate) const WINE: Tool = Tool { program: "wine", source: "Debian's wine" };
const MICROMAMBA: Tool = Tool { program: "micromamba", source: "conda-forge's micromamba" };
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
        let running = Self { programs: None, path: env::var_os("PATH").unwrap_or_default() };
        let Some(folder) = folder else { return Ok(running) };
        let programs = path::absolute(folder.join("bin"))?;
        ensure!(programs.join("cargo").is_file(), "there is no cargo in {}", programs.display());
        Ok(Self { programs: Some(programs.clone()), ..running.with_programs(programs)? })
    }

    /// The named or the running installation, if it can build for all these targets. Else one from conda-forge.
    pub(crate) fn for_targets(folder: Option<&Path>, targets: &[&str]) -> Result<Self> {
        let tools = Self::new(folder)?;
        let missing = tools.missing(targets)?;
        if missing.is_empty() || tools.has_library_source()? {
            return Ok(tools);
        }
        ensure!(
            folder.is_none() && MICROMAMBA.require().is_ok(),
            "Rust's standard library is missing for some targets; `rustup target add {}` installs it",
            missing.join(" ")
        );
        let prefix = target().join(format!("rust-{RELEASE_RUST}"));
        if !prefix.join("bin/cargo").is_file() {
            let packages = ["rust", "rust-src"].map(|name| format!("{name}={RELEASE_RUST}"));
            let mut create = command(MICROMAMBA.program, "create --yes --quiet --channel conda-forge --prefix");
            create.arg(&prefix).args(packages).run()?;
        }
        Self::new(Some(&prefix))
    }

    /// The same, with a folder of further programs for cargo to call.
    pub(crate) fn with_programs(self, folder: PathBuf) -> Result<Self> {
        Ok(Self { path: env::join_paths([folder].into_iter().chain(env::split_paths(&self.path)))?, ..self })
    }

    /// Checks that programs can be built for a target.
    pub(crate) fn require(&self, target: &str) -> Result<()> {
        ensure!(
            self.missing(&[target])?.is_empty(),
            "Rust's standard library for {target} is missing. Either\n  rustup target add {target}\nor\n  \
             micromamba create --prefix FOLDER --channel conda-forge rust={OLDEST_RUST} rust-std-{target}={OLDEST_RUST}\n\
             and pass --toolchain FOLDER"
        );
        if target == ARM64 { ARM64_LINKER.require() } else { Ok(()) }
    }

    /// Has `cargo` compile the standard library, unless that is installed for all these targets.
    pub(crate) fn supply_library(&self, cargo: &mut Command, targets: &[&str]) -> Result<()> {
        if !self.missing(targets)?.is_empty() {
            cargo.arg("-Zbuild-std=std,panic_abort").env("RUSTC_BOOTSTRAP", "1");
        }
        Ok(())
    }

    /// The targets for which it has no standard library.
    fn missing<'a>(&self, targets: &[&'a str]) -> Result<Vec<&'a str>> {
        let libraries = self.libraries()?;
        Ok(targets.iter().copied().filter(|target| !libraries.join(target).join("lib").is_dir()).collect())
    }

    fn has_library_source(&self) -> Result<bool> {
        Ok(self.libraries()?.join("src/rust/library").is_dir())
    }

    fn libraries(&self) -> Result<PathBuf> {
        let sysroot = self.within(command("rustc", "--print sysroot")).read()?;
        Ok(Path::new(sysroot.trim()).join("lib/rustlib"))
    }

    /// A folder of its own, since two compilers in one would undo each other's work.
    pub(crate) fn target_dir(&self) -> PathBuf {
        target().join("cross")
    }

    /// A cargo command for some targets.
    pub(crate) fn cargo_for(&self, words: &str, targets: &[impl AsRef<str>]) -> Command {
        let mut cargo =
            self.programs.as_ref().map_or_else(|| cargo(words), |folder| command(folder.join("cargo"), words));
        cargo.args(targets.iter().flat_map(|target| ["--target", target.as_ref()]));
        cargo.env("CARGO_TARGET_DIR", self.target_dir());
        self.within(cargo)
    }

    fn within(&self, mut command: Command) -> Command {
        command.env("PATH", &self.path);
        if self.programs.is_some() {
            // `cargo xtask` lists its own Rust's libraries there, which another of the same version would take for its own.
            command.env_remove("LD_LIBRARY_PATH");
        }
        command
    }

    /// A cargo command for one target, with the system's linker for it.
    pub(crate) fn cargo(&self, words: &str, target: &str) -> Command {
        let mut cargo = self.cargo_for(words, &[target]);
        cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", ARM64_LINKER.program);
        cargo
    }

    /// Builds what `words` select, and returns the folder that it is in.
    pub(crate) fn build(&self, words: &str, target: &str, profile: &str) -> Result<PathBuf> {
        self.cargo(&format!("build --profile {profile} {words}"), target).run()?;
        Ok(self.target_dir().join(target).join(profile))
    }
}
