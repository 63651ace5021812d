//! The licences of the crates that are compiled into what we ship.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{Run, cargo};

const FILE: &str = "THIRD-PARTY-LICENSES.txt";

/// Writes [`FILE`] for these packages into a folder: each text once, under the crates that come with it.
pub(crate) fn write(packages: &[&str], target: &str, folder: &Path) -> Result<()> {
    let mut tree = cargo(&format!("tree --locked --target {target} --edges normal,no-proc-macro --prefix none"));
    let tree = tree.args(packages.iter().flat_map(|&package| ["--package", package])).read()?;
    let linked: HashSet<&str> = tree.lines().collect();

    let metadata: Value = serde_json::from_str(&cargo("metadata --locked --format-version 1").read()?)?;
    let mut crates_by_text = BTreeMap::<String, String>::new();
    for package in metadata["packages"].as_array().context("`cargo metadata` lists no packages")? {
        let [name, version, license, manifest] =
            ["name", "version", "license", "manifest_path"].map(|key| package[key].as_str().unwrap_or_default());
        // Our own crates are listed with their paths, and so never match.
        if linked.contains(&*format!("{name} v{version}")) {
            let mut texts = texts_in(&Path::new(manifest).with_file_name(""), true)?;
            texts.extend(texts.is_empty().then(|| "These crates name their licence, but hold no copy of it.".into()));
            for text in texts {
                let source = format!("https://crates.io/crates/{name}/{version}");
                *crates_by_text.entry(text).or_default() += &format!("{name} {version} ({license}), {source}\n");
            }
        }
    }
    let sections = crates_by_text.iter().map(|(text, crates)| format!("{}\n{crates}\n{text}\n\n", "=".repeat(80)));
    Ok(fs::write(folder.join(FILE), String::from_iter(sections))?)
}

/// What a crate bundles, such as a font, has its licence in a folder further down.
fn texts_in(folder: &Path, is_root: bool) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        if path.is_dir() {
            if !(is_root && ["TESTS", "BENCHES", "EXAMPLES"].contains(&&*name)) {
                texts.extend(texts_in(&path, false)?);
            }
        } else if ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|start| name.starts_with(start)) {
            texts.push(String::from_utf8_lossy(&fs::read(&path)?).trim().to_owned());
        }
    }
    Ok(texts)
}
