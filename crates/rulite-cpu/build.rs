//! Tells the crate how it is optimized, which no `cfg` does.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=RULITE_OPT_LEVEL={}", std::env::var("OPT_LEVEL").unwrap_or_default());
}
