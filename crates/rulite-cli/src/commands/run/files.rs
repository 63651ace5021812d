//! The inputs among many files and folders.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::input::Kind;

#[derive(Default)]
pub(super) struct Listing {
    /// With what cannot be opened, so that it is reported in its turn.
    pub(super) inputs: Vec<PathBuf>,
    pub(super) passed_over: usize,
    pub(super) has_other_sound: bool,
}

impl Listing {
    /// Folders are gone through by name, with their own folders and without what is hidden.
    pub(super) fn of(paths: &[PathBuf], output: Option<&Path>, suits: impl Fn(Kind) -> bool) -> Self {
        let mut listing = Self::default();
        for path in paths {
            let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
            for entry in walk.filter_entry(|it| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b"."))
            {
                match entry {
                    Ok(entry) if entry.file_type().is_dir() || output.is_some_and(|it| is_same(entry.path(), it)) => {}
                    Ok(entry) if entry.file_type().is_file() => match Kind::of_file(entry.path()) {
                        Ok(kind) if !kind.is_some_and(&suits) => {
                            listing.passed_over += 1;
                            listing.has_other_sound |= kind == Some(Kind::Sound);
                        }
                        _ => listing.inputs.push(entry.into_path()),
                    },
                    // A pipe that was named has something to say, and one that was found may never.
                    Ok(entry) if entry.depth() == 0 => listing.inputs.push(entry.into_path()),
                    Ok(_) => listing.passed_over += 1,
                    Err(error) if error.loop_ancestor().is_some() => {}
                    Err(error) => listing.inputs.push(error.path().unwrap_or(path).to_owned()),
                }
            }
        }
        listing
    }
}

pub(super) fn is_same(one: &Path, other: &Path) -> bool {
    matches!((fs::canonicalize(one), fs::canonicalize(other)), (Ok(one), Ok(other)) if one == other)
}
