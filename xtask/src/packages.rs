//! The crates that are published: which they are, what they hold, and what they must not pull in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::{Run, cargo};

/// A package, the flags that choose its features, and the crates that its users must then not have to build.
const KEPT_APART: &[(&str, &str, &[&str])] = &[
    ("rulite-cpu", "--all-features", &["rulite-interpreter", "rulite-schema"]),
    ("rulite-kernels", "--all-features", &["rulite-interpreter"]),
    ("rulite-kernels", "--no-default-features", &["rulite-schema"]),
    ("rulite", "--all-features", &["wgpu", "rulite-lm"]),
    ("rulite", "--no-default-features", &["rustfft", "zip"]),
    ("rulite-cli", "", &["wgpu", "psm"]),
];

pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) license: String,
    pub(crate) folder: PathBuf,
    is_published: bool,
    pub(crate) is_library: bool,
    /// All but `default`.
    pub(crate) features: Vec<String>,
    pub(crate) default_features: Vec<String>,
}

/// The workspace's packages that may go to a registry.
pub(crate) fn published() -> Result<Vec<Package>> {
    Ok(described("--no-deps")?.into_iter().filter(|package| package.is_published).collect())
}

/// The workspace's packages, and all that they depend on.
pub(crate) fn with_dependencies() -> Result<Vec<Package>> {
    described("--locked")
}

fn described(flag: &str) -> Result<Vec<Package>> {
    let metadata: Value = serde_json::from_str(&cargo("metadata --format-version 1").arg(flag).read()?)?;
    let packages = list(&metadata["packages"]).iter().map(package);
    packages.collect::<Option<_>>().context("`cargo metadata` describes a package in an unknown way")
}

fn package(package: &Value) -> Option<Package> {
    let default_features = list(&package["features"]["default"]).iter().filter_map(Value::as_str);
    Some(Package {
        name: package["name"].as_str()?.to_owned(),
        version: package["version"].as_str()?.to_owned(),
        license: package["license"].as_str().unwrap_or_default().to_owned(),
        is_published: package["publish"].is_null(),
        folder: Path::new(package["manifest_path"].as_str()?).parent()?.to_owned(),
        is_library: list(&package["targets"]).iter().any(|target| list(&target["kind"]).contains(&"lib".into())),
        features: package["features"].as_object()?.keys().filter(|name| *name != "default").cloned().collect(),
        default_features: default_features.map(str::to_owned).collect(),
    })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Checks that each package has its README and licence, and that what stands alone does.
pub(crate) fn check() -> Result<()> {
    for Package { name, .. } in published()? {
        let files = cargo("package --list --allow-dirty --package").arg(&name).read()?;
        for wanted in ["README.md", "LICENSE"] {
            ensure!(files.lines().any(|file| file == wanted), "the package {name} lacks {wanted}");
        }
    }
    for (name, features, unwanted) in KEPT_APART {
        let tree =
            cargo(&format!("tree --package {name} {features} --edges no-dev --target all --prefix none")).read()?;
        for dependency in tree.lines().filter_map(|line| line.split(' ').next()) {
            ensure!(
                !unwanted.contains(&dependency),
                "{name} pulls in {dependency}; `cargo tree --package {name} {features} --invert {dependency}` shows how"
            );
        }
    }
    Ok(())
}
