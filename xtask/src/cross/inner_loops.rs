//! Reads ARM64's GEMM tiles in the compiler's output, since time under an emulator means nothing.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::{Run, command};
use crate::toolchain::{ARM64, LLVM, Toolchain};

/// The share of the multipliers' throughput that a tile's main loop must reach: the widest, and any other of two vectors
/// or more. One vector is only for a layer's last few channels, and needs a load for each product or two.
const LEAST_SHARES: [f64; 2] = [0.85, 0.7];

/// The tiles that are made of one kind of multiplication.
struct Kind {
    name: &'static str,
    /// The type that implements their inner loop.
    inner_loop: &'static str,
    /// What their multiplications' mnemonics start with.
    instruction: &'static str,
    /// Processors, as llvm-mca's flags.
    models: &'static [&'static str],
}

/// LLVM describes the Cortex-A76 by the narrower Cortex-A57. The Neoverse N1 is the same core as the A76, and has a
/// description of its own, though not the core's four instructions a cycle.
const CORTEX_A76: &[&str] = &["-mcpu=cortex-a76", "-mcpu=neoverse-n1 -dispatch=4"];

const KINDS: [Kind; 4] = [
    Kind { name: "f32", inner_loop: "Single", instruction: "fmla", models: CORTEX_A76 },
    Kind { name: "int8, neon", inner_loop: "Pairs", instruction: "smlal", models: CORTEX_A76 },
    Kind { name: "int8, neon-dot", inner_loop: "Quads", instruction: "sdot", models: CORTEX_A76 },
    Kind { name: "int8, neon-i8mm", inner_loop: "I8mm", instruction: "smmla", models: &["-mcpu=neoverse-n2"] },
];

pub(super) fn check(tools: &Toolchain) -> Result<()> {
    tools.require(ARM64)?;
    LLVM.into_iter().try_for_each(|tool| tool.require())?;
    let work = tools.target_dir().join("inner-loops");
    fs::create_dir_all(&work)?;
    let assembly = compile(tools, &work.join("rulite-cpu.s"))?;
    let mut faults = Vec::new();
    for kind in &KINDS {
        let mut tiles = Vec::from_iter(Tile::find(&assembly, kind.inner_loop));
        tiles.sort_by_key(|tile| (tile.vectors, tile.rows));
        let widest = tiles.last().with_context(|| format!("found no tile for {}", kind.name))?;
        println!("{}: {} tiles; {}", kind.name, tiles.len(), kind.models.join(", "));
        for tile in &tiles {
            let name = format!("{}x{}", tile.rows, 4 * tile.vectors);
            faults.extend(tile.fault(kind).map(|fault| format!("{} {name} {fault}", kind.name)));

            // Lower tiles only finish the last rows, and shorter loops take steps that are not whole runs.
            let is_tallest = tiles.iter().all(|other| other.vectors != tile.vectors || other.rows <= tile.rows);
            for (index, body) in tile.loops(kind).into_iter().filter(|_| is_tallest).enumerate() {
                let shares = kind.models.iter().map(|model| share(body, kind, model, &work.join("loop.s")));
                let shares = shares.collect::<Result<Vec<_>>>()?;
                let figures = String::from_iter(shares.iter().map(|share| format!("{:5.0}%", 100.0 * share)));
                println!("  {name:5} {:3} {} of {:3}{figures}", kind.count(body), kind.instruction, body.len());
                let least = LEAST_SHARES[usize::from(tile.vectors < widest.vectors)];
                if tile.vectors > 1 && index == 0 && shares.iter().any(|&share| share < least) {
                    faults.push(format!("{} {name} is below {}% of peak", kind.name, 100.0 * least));
                }
            }
        }
    }
    ensure!(faults.is_empty(), "in {}:\n  {}", work.join("rulite-cpu.s").display(), faults.join("\n  "));
    Ok(())
}

/// The kernels' assembly, with symbols that spell out their generic arguments.
fn compile(tools: &Toolchain, path: &Path) -> Result<String> {
    // The release profile would leave half of the optimization to the linker.
    let flags = "-C opt-level=3 -C codegen-units=1 -C debug-assertions=off -C symbol-mangling-version=v0";
    let mut cargo = tools.cargo("rustc --lib --package rulite-cpu", ARM64);
    cargo.env("CARGO_INCREMENTAL", "0").arg("--").args(flags.split(' ')).arg(format!("--emit=asm={}", path.display()));
    cargo.run()?;
    command("llvm-cxxfilt", "").stdin(File::open(path)?).read()
}

impl Kind {
    fn multiplies(&self, line: &str) -> bool {
        line.starts_with(self.instruction)
    }

    fn count(&self, lines: &[&str]) -> usize {
        lines.iter().filter(|line| self.multiplies(line)).count()
    }
}

/// The function for one size of tile.
struct Tile<'a> {
    rows: usize,
    vectors: usize,
    /// Its instructions and the labels of its blocks.
    lines: Vec<&'a str>,
}

impl<'a> Tile<'a> {
    fn find(assembly: &'a str, inner_loop: &str) -> impl Iterator<Item = Self> {
        assembly.split("\n.Lfunc_end").filter_map(move |function| {
            let mut lines = function.lines().map(str::trim);
            let symbol = lines.find(|line| line.ends_with(':') && line.contains("gemm_tile::tiles<"))?;
            let arguments = symbol.split_once("gemm_tile::tiles<")?.1.split_once(">::{closure")?.0;
            let [simd, inner, _sink, rows, vectors] = Vec::from_iter(arguments.split(", "))[..] else { return None };
            let is_code = |line: &&str| line.starts_with(".LBB") || line.starts_with(char::is_alphabetic);
            (simd.contains("::Neon") && inner.ends_with(inner_loop)).then_some(Self {
                rows: rows.parse().ok()?,
                vectors: vectors.parse().ok()?,
                lines: lines.filter(is_code).collect(),
            })
        })
    }

    /// The blocks that multiply and branch back to their own start, longest first.
    fn loops(&self, kind: &Kind) -> Vec<&[&'a str]> {
        let blocks = self.lines.chunk_by(|_, next| !next.starts_with(".LBB"));
        let bodies = blocks.filter_map(|block| {
            let (label, body) = (block[0].strip_suffix(':')?, &block[1..]);
            Some(&body[..=body.iter().position(|line| line.ends_with(label))?])
        });
        let mut loops = Vec::from_iter(bodies.filter(|body| kind.count(body) > 0));
        loops.sort_by_key(|body| std::cmp::Reverse(body.len()));
        loops
    }

    fn fault(&self, kind: &Kind) -> Option<String> {
        let loops = self.loops(kind).concat();
        if loops.is_empty() || kind.count(&loops) < kind.count(&self.lines) {
            return Some(format!("does not have all its `{}` in loops without branches", kind.instruction));
        }
        let has_frame_pointer = self.lines.iter().any(|line| line.contains("x29, sp"));
        let spill = loops.iter().find(|line| line.contains("[sp") || (has_frame_pointer && line.contains("[x29")));
        spill.map(|line| format!("spills: {line}"))
    }
}

/// The cycles that a loop's multiplications would take alone, over those that the loop takes.
fn share(body: &[&str], kind: &Kind, model: &str, file: &Path) -> Result<f64> {
    let estimate = |lines: &[&str]| {
        fs::write(file, lines.join("\n"))?;
        let mut mca = command("llvm-mca", "-mtriple=aarch64 -iterations=200 -json -all-views=false -summary-view");
        let report: Value = serde_json::from_str(&mca.args(model.split(' ')).arg(file).read()?)?;
        anyhow::Ok(report["CodeRegions"][0]["SummaryView"].clone())
    };
    let multiplications = Vec::from_iter(body.iter().copied().filter(|line| kind.multiplies(line)));
    let (alone, whole) = (estimate(&multiplications)?, estimate(body)?);
    let figure = |summary: &Value, name| summary[name].as_f64().with_context(|| format!("llvm-mca gave no {name}"));
    Ok(figure(&alone, "BlockRThroughput")? * figure(&whole, "Iterations")? / figure(&whole, "TotalCycles")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spills_and_broken_loops_are_faults() {
        for (why, code, fault) in [
            ("a clean loop", "ldr q0, [sp]; .LBB0_1:; fmla v0; b.ne .LBB0_1; str q0, [sp]", None),
            ("a reload", ".LBB0_1:; ldr q1, [sp, #16]; fmla v0; b.ne .LBB0_1", Some("spills")),
            ("one from the frame", "add x29, sp, #64; .LBB0_1:; ldur q1, [x29]; fmla v0; b.ne .LBB0_1", Some("spills")),
            ("a branch among the steps", ".LBB0_1:; fmla v0; .LBB0_2:; fmla v1; b.ne .LBB0_1", Some("branches")),
            ("no multiplication", ".LBB0_1:; fmul v0; b.ne .LBB0_1", Some("branches")),
        ] {
            let symbol = "enter::<gemm_tile::tiles<simd::Neon, product::Single, Sink, 6, 4>::{closure#0}>:";
            let assembly = format!("{symbol}\n{}", code.replace(';', "\n"));
            let found = Tile::find(&assembly, "Single").next().unwrap().fault(&KINDS[0]);
            assert_eq!(found.is_some(), fault.is_some(), "{why}");
            assert!(found.unwrap_or_default().contains(fault.unwrap_or_default()), "{why}");
        }
    }
}
