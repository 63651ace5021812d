//! The archives of the program and the C library, laid out to be unpacked into a prefix such as /usr/local.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{System, Target, VERSION};
use crate::notices;
use crate::python::Python;
use crate::shell::{Run, command, copy_into, emptied, files_below, root};

const LIBRARY: &str = "tensorflowlite_c";
const STATIC_LIBRARY: &str = "libtensorflowlite_c.a";
const HEADERS: &str = "crates/rulite-c/include";

/// Each of `crates/rulite-c/package`, and its folder in an archive.
const TEMPLATES: [(&str, &str); 3] = [
    ("rulite.pc", "lib/pkgconfig"),
    ("rulite-config.cmake", "lib/cmake/rulite"),
    ("rulite-config-version.cmake", "lib/cmake/rulite"),
];

pub(super) fn of_target(python: &Python, target: &Target, built: &Path, staging: &Path, out: &Path) -> Result<()> {
    let (system, prefix) = (target.system, emptied(staging.join(target.folder()))?);
    let shared = system.shared_library(LIBRARY);
    // Windows looks for a DLL beside the programs, and links to a file of its names.
    let (shared, imports) = match system {
        System::Windows => (format!("bin/{shared}"), Some(format!("lib/lib{shared}.a"))),
        _ => (format!("lib/{shared}"), None),
    };
    let program = system.program().map(|program| format!("bin/{program}"));
    for file in [shared.clone(), format!("lib/{STATIC_LIBRARY}")].iter().chain(&imports).chain(&program) {
        let (folder, name) = file.split_once('/').expect("each is in a folder");
        copy_into(&built.join(name), &prefix.join(folder))?;
    }
    copy_into(&root().join(HEADERS).join("rulite.h"), &prefix.join("include"))?;

    for (name, folder) in TEMPLATES {
        let text = fs::read_to_string(root().join(format!("crates/rulite-c/package/{name}.in")))?
            .replace("@VERSION@", VERSION)
            .replace("@SHARED@", &shared)
            .replace("@IMPORTS@", imports.as_ref().unwrap_or(&shared))
            .replace("@SYSTEM_LIBRARIES@", system.libraries());
        fs::create_dir_all(prefix.join(folder))?;
        fs::write(prefix.join(folder).join(name), text)?;
    }
    let packages = Vec::from_iter(program.map(|_| "rulite-cli").into_iter().chain(["rulite-c"]));
    licenses(&packages, target.triple, &prefix.join("share/doc/rulite"))?;
    compress(python, &prefix, &out.join(target.archive()))
}

/// Joins the static libraries of devices and of the simulator.
pub(super) fn xcframework(python: &Python, built: &[PathBuf], staging: &Path, out: &Path) -> Result<()> {
    let (framework, mut xcode) = (staging.join("rulite.xcframework"), command("xcodebuild", "-create-xcframework"));
    for folder in built {
        xcode.arg("-library").arg(folder.join(STATIC_LIBRARY)).arg("-headers").arg(root().join(HEADERS));
    }
    xcode.arg("-output").arg(&framework).run()?;
    licenses(&["rulite-c"], "aarch64-apple-ios", &framework)?;
    compress(python, &framework, &out.join(format!("rulite-{VERSION}-ios.zip")))
}

fn licenses(packages: &[&str], triple: &str, folder: &Path) -> Result<()> {
    copy_into(&root().join("LICENSE"), folder)?;
    notices::write(packages, triple, folder)
}

fn compress(python: &Python, folder: &Path, archive: &Path) -> Result<()> {
    let (parent, name) = (folder.with_file_name(""), Path::new(folder.file_name().unwrap_or_default()));
    if archive.extension() == Some("zip".as_ref()) {
        return python.command("-m zipfile --create").args([archive, name]).current_dir(parent).run();
    }
    // Unpacked by root, the files must not belong to whoever has the builder's number. An entry for a folder would change
    // the owner and the mode of the one that is there, such as /usr/local/bin.
    let owner = if cfg!(target_os = "macos") { "--uid 0 --gid 0" } else { "--owner 0 --group 0" };
    let files = files_below(folder)?.into_iter().map(|file| name.join(file));
    command("tar", owner).arg("-czf").arg(archive).args(files).current_dir(parent).run()
}
