//! Writes files so that a failure leaves what was there.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// Replaces the file at `path` with what `fill` writes, if it succeeds.
pub(crate) fn replace(path: &Path, fill: &mut dyn FnMut(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut write = |file: &File| -> Result<()> {
        let mut buffered = BufWriter::new(file);
        fill(&mut buffered)?;
        Ok(buffered.flush()?)
    };
    let mut attempt = || match fs::metadata(path) {
        // A pipe or a device, such as /dev/null, must stay what it is.
        Ok(existing) if !existing.is_file() => write(&File::create(path)?),
        existing => {
            let path = if existing.is_ok() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
            let folder = path.parent().unwrap_or(&path);
            let draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
            if let Ok(existing) = existing {
                draft.as_file().set_permissions(existing.permissions())?;
            }
            write(draft.as_file())?;
            draft.persist(&path).map_err(|failure| failure.error)?;
            Ok(())
        }
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_halfway_leaves_the_old_file_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        replace(&path, &mut |file| Ok(file.write_all(b"old")?)).unwrap();
        let failure = replace(&path, &mut |file| {
            file.write_all(&[0; 100_000])?;
            anyhow::bail!("halfway")
        });

        assert!(failure.is_err());
        assert_eq!((fs::read(&path).unwrap(), folder.path().read_dir().unwrap().count()), (b"old".to_vec(), 1));
    }
}
