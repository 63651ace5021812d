//! Installs what `cargo xtask dist` made, outside the checkout, and uses it as each kind of user would.

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::c::symbols;
use crate::conformance::Suite;
use crate::dist::{self, System, TARGETS, Target, VERSION};
use crate::python::{LITERT, Python};
use crate::shell::{Run, command, copy_into, emptied, root};
use crate::toolchain::{NODE, QEMU, WINE};

/// Every interface must read this as a 4.
const FOUR: [&str; 8] =
    ["...#....", "..##....", "..#..#..", ".##..#..", ".######.", "....##..", "....#...", "...##..."];

const PYTHON_USER: &str = "import numpy, rulite
print(rulite.Model('digits.tflite').run(numpy.fromfile('four.bin', 'float32').reshape(1, 8, 8, 1)).argmax())";

const NODE_USER: &str = "import { readFileSync } from 'node:fs';
import { Model } from 'rulite';
const pixels = new Float32Array(new Uint8Array(readFileSync('four.bin')).buffer);
const [{ data }] = (await Model.load('digits.tflite')).run(pixels);
process.stdout.write(String(data.indexOf(Math.max(...data))));";

/// Wine 8 lacks the library from which Rust takes its random numbers.
const RANDOM_FOR_WINE: &str = "#include <windows.h>
BOOLEAN NTAPI SystemFunction036(void *, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *to, SIZE_T len) { return SystemFunction036(to, len); }";

struct User<'a> {
    home: PathBuf,
    zig: Python,
    suite: Option<&'a Suite>,
}

/// With a suite, the programs and the wheel run its real models too.
pub(super) fn check(suite: Option<&Suite>) -> Result<()> {
    let files = dist::folder();
    ensure!(files.join("SHA256SUMS").is_file(), "{} holds no release; run `cargo xtask dist`", files.display());
    command("sha256sum", "--check --quiet SHA256SUMS").current_dir(&files).run()?;

    let home = emptied(env::temp_dir().join(format!("rulite-released-{}", process::id())))?;
    copy_into(&root().join("crates/rulite-cli/demo/digits.tflite"), &home)?;
    let pixels = FOUR.concat().into_bytes().into_iter().flat_map(|pixel| f32::from(pixel == b'#').to_le_bytes());
    fs::write(home.join("four.bin"), Vec::from_iter(pixels))?;

    let user = User { home, zig: dist::python()?, suite };
    let targets = TARGETS.iter().filter(|target| matches!(target.system, System::Linux | System::Windows));
    let mut results = Vec::from_iter(targets.map(|target| (target.triple, user.archive(target))));
    results.extend([("build systems", user.build_systems()), ("wheel", user.wheel()), ("npm", user.npm())]);
    fs::remove_dir_all(&user.home)?;

    let failures = results.into_iter().filter_map(|(name, result)| Some(format!("\n{name}: {:#}", result.err()?)));
    let failures = String::from_iter(failures);
    ensure!(failures.is_empty(), "not all of the release works:{failures}");
    Ok(())
}

impl User<'_> {
    fn archive(&self, target: &Target) -> Result<()> {
        let (archive, prefix) = (dist::folder().join(target.archive()), self.home.join(target.folder()));
        let is_windows = target.system == System::Windows;
        let mut unpack = if is_windows { self.zig.command("-m zipfile --extract") } else { command("tar", "-xf") };
        unpack.arg(archive).args(is_windows.then_some(".")).current_dir(&self.home).run()?;

        if !is_windows {
            symbols::compare(&prefix.join("lib"))?;
        }

        let (runner, zig_target) = platform(target)?;
        let compiler = || {
            let mut zig = self.zig.command(&format!("-m ziglang cc -O2 -target {zig_target}"));
            zig.current_dir(&prefix);
            zig
        };
        let mut runner = Vec::from_iter(runner.split(' ').map(String::from));
        if is_windows {
            fs::write(prefix.join("random.c"), RANDOM_FOR_WINE)?;
            compiler().args("-shared random.c -ladvapi32 -o bin/bcryptprimitives.dll".split(' ')).run()?;
            runner.insert(1, format!("WINEPREFIX={}", self.home.join("wine").display()));
        }
        let start = |program: &str| {
            let mut start = self.command(&runner[0], "");
            start.args(&runner[1..]).arg(prefix.join("bin").join(program));
            start
        };
        let program = target.system.program().context("it has no program")?;
        start(program).arg("demo").read()?;

        let shared = if is_windows {
            "lib/libtensorflowlite_c.dll.a"
        } else {
            "-Llib -ltensorflowlite_c -Wl,-rpath,$ORIGIN/../lib"
        };
        // Zig brings no unwinder unasked.
        for libraries in [shared, &format!("lib/libtensorflowlite_c.a -lunwind {}", target.system.libraries())] {
            let mut compiler = compiler();
            compiler.arg(examples().join("classify.c")).args(["-Iinclude", "-o", "bin/classify.exe"]);
            compiler.args(libraries.split_whitespace()).run()?;
            reads_four(start("classify.exe").args(["digits.tflite", "four.bin"]))?;
        }

        let Some(suite) = self.suite else { return Ok(()) };
        let words = runner.iter().cloned().chain([prefix.join("bin").join(program).display().to_string()]);
        suite.conform(&String::from_iter(words.map(|word| format!("'{word}' "))), "models")
    }

    /// CMake and pkg-config find the library where it was unpacked.
    fn build_systems(&self) -> Result<()> {
        let prefix = self.home.join(TARGETS[0].folder());
        self.command("cmake", "-B build -S").arg(examples()).env("CMAKE_PREFIX_PATH", &prefix).read()?;
        self.command("cmake", "--build build").read()?;
        let mut flags = command("pkg-config", "--cflags --libs rulite");
        let flags = flags.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")).read()?;
        self.command("cc", "-o build/plain").arg(examples().join("classify.c")).args(flags.split_whitespace()).run()?;
        ["classify", "classify-static", "plain"].iter().try_for_each(|program| {
            let mut program = self.command(self.home.join("build").join(program), "digits.tflite four.bin");
            reads_four(program.env("LD_LIBRARY_PATH", prefix.join("lib")))
        })
    }

    /// pip chooses among all the wheels, and has no Rust to fall back on.
    fn wheel(&self) -> Result<()> {
        self.command("python3", "-m venv venv").run()?;
        let python = |words: &str| {
            let mut python = self.command(self.home.join("venv/bin/python"), words);
            python.env("PATH", "").env("PYTHONDONTWRITEBYTECODE", "1");
            python
        };
        python("-m pip install --quiet --disable-pip-version-check numpy").run()?;
        python("-m pip install --disable-pip-version-check --no-index rulite --find-links")
            .arg(dist::folder())
            .run()?;
        reads_four(python("-c").arg(PYTHON_USER))?;

        let Some(suite) = self.suite else { return Ok(()) };
        // The suite's driver reads models with LiteRT's schema.
        python("-m pip install --quiet --disable-pip-version-check").arg(LITERT).run()?;
        suite.conform_in_python(python("")).arg("models").run()
    }

    fn npm(&self) -> Result<()> {
        NODE.require()?;
        let archive = dist::folder().join(format!("rulite-{VERSION}.tgz"));
        self.command("npm", "install --no-audit --no-fund --prefix .").arg(archive).run()?;
        reads_four(self.command("node", "--input-type=module --eval").arg(NODE_USER))
    }

    fn command(&self, program: impl AsRef<Path>, words: &str) -> Command {
        let mut command = command(program.as_ref(), words);
        command.current_dir(&self.home);
        command
    }
}

/// The words before a program's path, and Zig's name for the target.
fn platform(target: &Target) -> Result<(&'static str, &'static str)> {
    if target.system == System::Windows { WINE } else { QEMU }.require()?;
    Ok(match target.triple {
        "x86_64-unknown-linux-gnu" => ("env", "x86_64-linux-gnu"),
        "aarch64-unknown-linux-gnu" => ("qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a76", "aarch64-linux-gnu"),
        "armv7-unknown-linux-gnueabihf" => {
            ("qemu-arm -L /usr/arm-linux-gnueabihf -cpu cortex-a7", "arm-linux-gnueabihf")
        }
        "x86_64-unknown-linux-musl" => ("env", "x86_64-linux-musl -dynamic"),
        "aarch64-unknown-linux-musl" => ("qemu-aarch64 -cpu cortex-a53", "aarch64-linux-musl -dynamic"),
        "armv7-unknown-linux-musleabihf" => ("qemu-arm -cpu cortex-a7", "arm-linux-musleabihf -dynamic"),
        "x86_64-pc-windows-gnullvm" => ("env WINEDEBUG=-all wine", "x86_64-windows-gnu"),
        other => bail!("nothing here can run {other}"),
    })
}

fn examples() -> PathBuf {
    root().join("crates/rulite-c/examples")
}

fn reads_four(program: &mut Command) -> Result<()> {
    let answer = program.read()?;
    ensure!(answer.trim() == "4", "{:?} read a 4 as {answer:?}", program.get_program());
    Ok(())
}
