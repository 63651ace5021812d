//! Compiles the shim for variadic functions, and names the shared library and its symbols' version.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src/variadic.c");
    cc::Build::new().file("src/variadic.c").compile("rulite_variadic");

    let system = variable("CARGO_CFG_TARGET_OS");
    if system == "android" {
        // Devices have pages of up to 16 KB, for which only the NDK's r28 and later align by default.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,max-page-size=16384");
    }
    match system.as_str() {
        "linux" | "android" => {
            // Workers end a moment after their interpreter, so `dlclose` must leave their code in place.
            println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libtensorflowlite_c.so,-z,nodelete");
            define_version()?;
        }
        "macos" => println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libtensorflowlite_c.dylib"),
        _ => {}
    }
    Ok(())
}

/// A program that was linked to LiteRT's library asks for `VERS_1.0`, and the loader warns unless that is defined.
fn define_version() -> io::Result<()> {
    let script = Path::new(&variable("OUT_DIR")).join("version.lds");
    fs::write(&script, "VERS_1.0 { global: TfLite*; kTfLite*; Rulite*; local: *; };\n")?;
    let argument = format!("-Wl,--version-script={}", script.display());
    // LLD takes a named version beside rustc's own, anonymous one, and Zig in its place. GNU ld refuses it. Zig is not
    // tried, since its targets may have no standard library outside cargo's build.
    if variable("RUSTC_LINKER").contains("zigcc") || links_with(&argument)? {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
    Ok(())
}

/// Whether an empty library links with this argument, as cargo would link it.
fn links_with(argument: &str) -> io::Result<bool> {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["-", "--crate-type=cdylib", "--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg={argument}")).stdin(Stdio::null()).output()?.status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
