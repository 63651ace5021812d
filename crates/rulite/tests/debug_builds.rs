//! What a user's debug build does with rulite.

use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rulite::internal::schema::{ModelWriter, Subgraph};
use rulite::{Interpreter, Model};
use serde_json::Value;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

/// How cargo would compile each library that a project depends on, without compiling any.
fn settings(manifest: &str, profile: &str) -> Vec<(String, [Value; 3])> {
    let project = tempfile::tempdir().unwrap();
    fs::write(project.path().join("Cargo.toml"), manifest).unwrap();
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.lock"), project.path().join("Cargo.lock")).unwrap();
    fs::write(project.path().join("main.rs"), "fn main() {}").unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline", "--unit-graph", "-Zunstable-options", "--profile", profile]);
    let output = cargo.env("RUSTC_BOOTSTRAP", "1").current_dir(project.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let graph: Value = serde_json::from_slice(&output.stdout).unwrap();
    let describe = |unit: &Value| {
        let name = unit["target"]["name"].as_str().filter(|name| name.starts_with("rulite"))?;
        Some((
            name.to_owned(),
            ["opt_level", "debug_assertions", "overflow_checks"].map(|key| unit["profile"][key].clone()),
        ))
    };
    graph["units"].as_array().unwrap().iter().filter_map(describe).collect()
}

#[test]
fn the_readme_s_lines_compile_rulite_as_a_release_does() {
    let readme = include_str!("../../../README.md");
    let lines = readme.split("```toml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let package = "[package]\nname = 'user'\nedition = '2024'\n[[bin]]\nname = 'user'\npath = 'main.rs'\n[workspace]\n";
    let manifest =
        package.to_owned() + &lines.replace("\"CHECKOUT/crates/rulite\"", &format!("'{}'", env!("CARGO_MANIFEST_DIR")));

    let release = settings(&manifest, "release");
    assert!(release.iter().any(|(name, [level, ..])| name == "rulite_cpu" && level == "3"));
    assert_eq!(settings(&manifest, "dev"), release);
    assert_ne!(settings(manifest.split("[profile").next().unwrap(), "dev"), release, "it takes those lines");
}

#[derive(Default)]
struct Warnings(AtomicUsize);

impl Subscriber for Warnings {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() == Level::WARN
    }

    fn event(&self, _: &Event<'_>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn an_unoptimized_build_says_so_once() {
    let warnings = Arc::new(Warnings::default());
    let _subscription = tracing::subscriber::set_default(Arc::clone(&warnings));
    let model = Model::from_bytes(ModelWriter::from(Subgraph::default()).finish()).unwrap();
    (0..2).for_each(|_| drop(Interpreter::new(&model).unwrap()));
    assert_eq!(warnings.0.load(Ordering::Relaxed), usize::from(!rulite_cpu::internal::IS_OPTIMIZED));
}
