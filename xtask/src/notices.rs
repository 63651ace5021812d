//! The licences of the crates that are compiled into what we ship.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::packages::{self, Package};
use crate::shell::{Run, cargo, files_below};

const FILE: &str = "THIRD-PARTY-LICENSES.txt";

/// Writes [`FILE`] for these packages into a folder: each text once, under the crates that come with it.
pub(crate) fn write(packages: &[&str], target: &str, folder: &Path) -> Result<()> {
    let mut tree = cargo(&format!("tree --locked --target {target} --edges normal,no-proc-macro --prefix none"));
    let tree = tree.args(packages.iter().flat_map(|&package| ["--package", package])).read()?;
    let linked: HashSet<&str> = tree.lines().collect();

    let mut crates_by_text = BTreeMap::<String, String>::new();
    for Package { name, version, license, folder, .. } in packages::with_dependencies()? {
        // Our own crates are listed with their paths, and so never match.
        if linked.contains(&*format!("{name} v{version}")) {
            let mut texts = texts_in(&folder)?;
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
fn texts_in(folder: &Path) -> Result<Vec<String>> {
    let is_notice = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|start| name.starts_with(start))
            && !["tests", "benches", "examples"].iter().any(|unshipped| file.starts_with(unshipped))
    };
    let text = |file| Ok(String::from_utf8_lossy(&fs::read(folder.join(file))?).trim().to_owned());
    files_below(folder)?.into_iter().filter(is_notice).map(text).collect()
}
