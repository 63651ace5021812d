//! Finds the models in a zip archive, such as MediaPipe's `.task`.

use anyhow::{Context, Result, bail, ensure};
use rulite::Model;
use rulite::metadata::Archive;

use crate::terminal::{listed, size};

/// The bundle's only model, or the one that is `wanted`, by its whole name or its last part.
pub(crate) fn open(bundle: Archive, wanted: Option<&str>) -> Result<Model> {
    let archives = with_inner(bundle)?;
    let mut models = Vec::new();
    for (prefix, archive) in &archives {
        let names = archive.files().map(|(name, _)| name).filter(|name| is_model(name));
        models.extend(names.map(|name| (format!("{prefix}{name}"), archive, name)));
    }
    ensure!(
        !models.is_empty(),
        "this zip archive holds no .tflite file; if it is a Keras or PyTorch model, convert it; if it is an .npz, it goes after --input"
    );

    let whole = models.iter().find(|(path, ..)| Some(&**path) == wanted);
    let by_last_part = models.iter().filter(|(path, ..)| wanted.is_none() || path.rsplit('/').next() == wanted);
    let (path, archive, name) = match (whole, &Vec::from_iter(by_last_part)[..]) {
        (Some(model), _) | (None, &[model]) => model,
        _ => {
            let paths = listed(models.iter().map(|(path, ..)| path));
            bail!("pass --member with the name of one of this bundle's models: {paths}")
        }
    };
    Model::from_bytes(archive.read(name)?).with_context(|| format!("member {path:?}"))
}

/// The bundle and those directly in it, as in MediaPipe's gesture recognizer, each with the prefix of its members' names.
fn with_inner(bundle: Archive) -> Result<Vec<(String, Archive)>> {
    let inner = Vec::from_iter(bundle.files().filter(|(name, _)| has_ending(name, ".task")));
    let (bytes, limit) =
        (inner.iter().map(|file| file.1).fold(0, u64::saturating_add), Archive::DEFAULT_UNPACKED_LIMIT);
    ensure!(bytes <= limit, "the bundles in it take more than {}; unpack it first", size(limit as usize));

    let open = |(name, _): (String, _)| {
        let archive = bundle.read(&name).and_then(Archive::from_bytes).with_context(|| format!("member {name:?}"))?;
        Ok((name + "/", archive))
    };
    let mut archives = inner.into_iter().map(open).collect::<Result<Vec<_>>>()?;
    archives.insert(0, (String::new(), bundle));
    Ok(archives)
}

/// A language model's bundle has names such as `TF_LITE_PREFILL_DECODE`.
fn is_model(name: &str) -> bool {
    has_ending(name, ".tflite") || name.starts_with("TF_LITE_")
}

fn has_ending(name: &str, ending: &str) -> bool {
    // The archiver of macOS adds a small namesake of each file.
    name.to_ascii_lowercase().ends_with(ending) && !name.starts_with("__MACOSX/")
}
