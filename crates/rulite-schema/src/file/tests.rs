use std::fs::{self, File};
use std::path::PathBuf;

use tempfile::TempDir;

use crate::*;

const LEN: usize = 100_000;

fn values(salt: u8) -> Vec<u8> {
    (0..LEN).map(|index| (index % 251) as u8 ^ salt).collect()
}

/// A model of two large constants and a small one.
fn file(salt: u8) -> Vec<u8> {
    let mut graph = Subgraph::default();
    for values in [&values(salt)[..], &values(!salt), &[salt; 3]] {
        graph.tensor(Tensor::constant(&[values.len() as i32], values));
    }
    ModelWriter::from(graph).metadata("large", &values(7)).finish()
}

fn loaded() -> (TempDir, PathBuf, Model, [Data; 3]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.tflite");
    fs::write(&path, file(1)).unwrap();
    let model = Model::from_file(&path).unwrap();
    let tensors = model.subgraphs().unwrap().remove(0).tensors;
    (folder, path, model, [0, 1, 2].map(|index| tensors[index].data.clone().unwrap()))
}

fn part(data: &Data, offset: usize, len: usize) -> Result<Vec<u8>, Error> {
    let mut part = vec![0; len];
    data.copy_to(offset, &mut part).map(|()| part)
}

type Change<'a> = &'a dyn Fn(&PathBuf);
type Plain = fn(&PathBuf);

#[test]
fn a_file_reads_as_its_bytes_do() {
    let (_folder, _, model, data) = loaded();
    assert_eq!(data.each_ref().map(Data::is_filed), [true, true, false]);
    assert_eq!(part(&data[0], 16_000, 20_000).unwrap(), values(1)[16_000..36_000], "across three blocks");
    assert_eq!(part(&data[0], LEN - 5, 5).unwrap(), values(1)[LEN - 5..], "in the short last block");
    assert_eq!(model.subgraphs().unwrap(), Model::from_bytes(file(1)).unwrap().subgraphs().unwrap());
    assert_eq!(model.metadata_entries().collect::<Vec<_>>(), [("large", &values(7)[..])]);
    assert_eq!(model.bytes().unwrap(), file(1));
}

#[test]
fn what_was_read_outlives_the_file_and_the_rest_is_an_error() {
    let backdated = |path: &PathBuf| {
        let modified = fs::metadata(path).unwrap().modified().unwrap();
        fs::write(path, file(2)).unwrap();
        File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
    };
    let mut changes: Vec<(&str, Change<'_>)> = vec![
        ("overwritten", &|path| fs::write(path, file(2)).unwrap()),
        ("truncated", &|path| fs::write(path, []).unwrap()),
    ];
    if cfg!(unix) {
        changes.push(("overwritten with the old time", &backdated));
    }
    for (why, change) in changes {
        let (_folder, path, model, [weights, table, small]) = loaded();
        Data::load([&weights]).unwrap();
        part(&table, 10, 10).unwrap();
        change(&path);
        assert_eq!(*weights.fetch().unwrap(), values(1), "{why}");
        assert_eq!(small.keep().unwrap(), [1; 3], "{why}");
        assert_eq!(part(&table, 20, 10).unwrap(), values(!1)[20..30], "{why}");

        weights.release();
        for error in [weights.fetch().err(), part(&table, 50_000, 1).err(), model.bytes().err()] {
            assert!(matches!(error, Some(Error::FileChanged { .. })), "{why}: {error:?}");
        }
    }
}

#[test]
fn kept_bytes_are_not_released() {
    let (_folder, path, _, [weights, neighbour, _]) = loaded();
    Data::load([&weights, &neighbour]).unwrap();
    let kept = weights.keep().unwrap();
    fs::write(path, []).unwrap();
    weights.release();
    neighbour.release();
    assert_eq!(kept, values(1));
    assert_eq!(*weights.fetch().unwrap(), values(1));
}

#[test]
fn released_bytes_come_back_from_a_file_that_was_written_again_alike() {
    let (_folder, path, _, [weights, ..]) = loaded();
    weights.fetch().unwrap();
    weights.release();
    fs::write(path, file(1)).unwrap();
    assert_eq!(part(&weights, 50_000, 9).unwrap(), values(1)[50_000..50_009]);
}

#[test]
#[cfg(unix)]
fn a_file_that_only_loses_its_name_or_changes_its_mode_is_still_read() {
    use std::os::unix::fs::PermissionsExt;
    let changes: [(&str, Plain); 4] = [
        ("deleted", |path| fs::remove_file(path).unwrap()),
        ("renamed", |path| fs::rename(path, path.with_extension("old")).unwrap()),
        ("made read-only", |path| fs::set_permissions(path, PermissionsExt::from_mode(0o400)).unwrap()),
        ("replaced by a rename", |path| {
            fs::write(path.with_extension("new"), file(2)).unwrap();
            fs::rename(path.with_extension("new"), path).unwrap();
        }),
    ];
    for (why, change) in changes {
        let (_folder, path, _, [table, ..]) = loaded();
        change(&path);
        assert_eq!(part(&table, 50_000, 9).unwrap(), values(1)[50_000..50_009], "{why}");
    }
}

#[test]
fn damage_that_the_bytes_survive_does_not_lead_the_reading_astray() {
    let (_folder, path, ..) = loaded();
    let whole = file(1);
    // The list of buffers is near the start, and a buffer's length is just before its bytes.
    let start = &values(1)[..8];
    let length = whole.windows(8).position(|bytes| bytes == start).unwrap() - 2;
    for at in (0..120).step_by(5).chain([length]) {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x40;
        fs::write(&path, &damaged).unwrap();
        let [read, given] = [Model::from_file(&path), Model::from_bytes(damaged)].map(|it| it?.subgraphs());
        // An offset that strays into a hole finds zeros, which may be well formed where the weights are not.
        assert!(given.is_err() || read.is_ok(), "at {at}");
    }
}
