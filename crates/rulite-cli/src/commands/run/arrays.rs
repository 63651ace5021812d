//! Saves outputs as NumPy's files.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use rulite::{Shape, Tensor, TensorInfo, TensorView};

use super::Named;
use crate::{npy, output};

pub(super) fn save(path: &Path, is_npy: bool, outputs: &[Named<'_>]) -> Result<()> {
    output::replace(path, &mut |file| match outputs {
        [(_, only)] if is_npy => npy::write(file, *only),
        all => npy::write_archive(file, all),
    })
}

/// One output of many runs, along its first axis if that is 1, and otherwise along a new one.
#[derive(Default)]
pub(super) struct Stack {
    info: Option<TensorInfo>,
    runs: usize,
    bytes: Vec<u8>,
}

impl Stack {
    pub(super) fn check(&self, tensor: TensorView<'_>) -> Result<()> {
        let is_plain = tensor.dtype().size().is_some();
        ensure!(is_plain, "outputs of {} cannot be stacked; use --json", tensor.dtype());
        ensure!(
            self.info.as_ref().is_none_or(|it| it.shape == *tensor.shape()),
            "its outputs have other shapes than the first's; use --json"
        );
        Ok(())
    }

    pub(super) fn push(&mut self, tensor: TensorView<'_>) {
        self.info.get_or_insert_with(|| tensor.info().clone());
        self.runs += 1;
        self.bytes.extend(tensor.bytes());
    }

    pub(super) fn finish(&self) -> Result<Option<Tensor>> {
        let Some(info) = &self.info else { return Ok(None) };
        let each = info.shape.strip_prefix(&[1]).unwrap_or(&info.shape);
        let shape = Shape::from_iter([self.runs].into_iter().chain(each.iter().copied()));
        Ok(Some(Tensor::from_bytes(TensorInfo::new(info.dtype, shape), &self.bytes)?))
    }
}

/// Names that an archive can hold: `arr_N` for an output without one, and `_N` after one that is taken.
pub(super) fn unique_names(names: &[&str]) -> Vec<String> {
    /// In characters of up to four bytes; a member's name has at most 65,535.
    const LONGEST: usize = 16_000;

    let (own, mut taken) = (HashSet::<&str>::from_iter(names.iter().copied()), HashSet::new());
    let unique = |(position, &given): (usize, &&str)| {
        let mut name = match given {
            "" => format!("arr_{position}"),
            _ => given.replace('\0', "_").chars().take(LONGEST).collect(),
        };
        while (name != given && own.contains(name.as_str())) || !taken.insert(name.clone()) {
            name += &format!("_{position}");
        }
        name
    };
    names.iter().enumerate().map(unique).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn made_up_names_never_take_an_output_s_own() {
        let names = unique_names(&["y", "y", "y_1", "", "a\0"]);
        assert_eq!(names, ["y", "y_1_1", "y_1", "arr_3", "a_"]);
    }
}
