//! Tests under AddressSanitizer, which unlike valgrind runs every instruction set that the CPU has.

use anyhow::Result;

use crate::shell::{Run, cargo, host, target};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let packages = "--package rulite-cpu --package rulite-tensor --package rulite-schema";
    cargo(&format!("test --lib {packages} --target {} --target-dir", host()?))
        .arg(target().join("sanitize"))
        .args(arguments)
        // The stable compiler ships the sanitizer's runtime, but its flag is still unstable.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", "-Z sanitizer=address")
        // Tests ask for impossible allocations, and expect an error.
        .env("ASAN_OPTIONS", "allocator_may_return_null=1")
        .run()
}
