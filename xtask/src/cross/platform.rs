//! The processors that programs are run on.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::shell::command;
use crate::toolchain::{ARM64, NODE, QEMU, Tool, Toolchain, WASM};

#[derive(Clone, Copy)]
pub(super) struct Platform {
    pub(super) name: &'static str,
    /// `None` for this machine's own programs.
    pub(super) target: Option<&'static str>,
    /// The words before a program's path.
    pub(super) runner: &'static str,
    needs: Option<Tool>,
}

impl Platform {
    pub(super) const HOST: Self = Self { name: "x86-64", target: None, runner: "env", needs: None };

    pub(super) const NEHALEM: Self =
        Self { name: "Nehalem", target: None, runner: "qemu-x86_64 -cpu Nehalem", needs: Some(QEMU) };

    /// The architecture's own pointer authentication is very slow to emulate.
    pub(super) const ARM_MAX: Self = Self {
        name: "ARM64 max",
        target: Some(ARM64),
        runner: "qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu max,pauth-impdef=on",
        needs: Some(QEMU),
    };

    pub(super) const CORTEX_A53: Self =
        Self { name: "Cortex-A53", runner: "qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a53", ..Self::ARM_MAX };

    pub(super) const NODE: Self =
        Self { name: "WebAssembly", target: Some(WASM), runner: "node xtask/probe/digests.mjs", needs: Some(NODE) };

    /// Checks that programs can be built for it, and run.
    pub(super) fn require(self, tools: &Toolchain) -> Result<()> {
        self.target.map_or(Ok(()), |target| tools.require(target))?;
        self.needs.map_or(Ok(()), Tool::require)
    }

    pub(super) fn command(self, program: &Path) -> Command {
        let (runner, words) = self.runner.split_once(' ').unwrap_or((self.runner, ""));
        let mut command = command(runner, words);
        command.arg(program);
        command
    }
}
