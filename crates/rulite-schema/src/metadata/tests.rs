use std::io::{Cursor, Write};

use flatbuffers::FlatBufferBuilder;
use proptest::prelude::*;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::generated as fb;
use super::*;
use crate::{Model, ModelWriter, Subgraph};

/// Says that the input is a picture to be scaled to [-1, 1], and that the output has labels.
fn classifier_metadata() -> Vec<u8> {
    let b = &mut FlatBufferBuilder::new();
    let [mean, deviation] = [127.0f32, 128.0].map(|value| Some(b.create_vector(&[value])));
    let process = Some(fb::Normalization::create(b, &fb::NormalizationArgs { mean, deviation }).as_union_value());
    let unit = fb::ProcessUnit::create(b, &fb::ProcessUnitArgs { process_type: fb::Process::Normalization, process });
    let units = Some(b.create_vector(&[unit]));
    let input = fb::Tensor::create(b, &fb::TensorArgs { units, ..Default::default() });

    let [name, author] = ["labels.txt", "someone"].map(|text| Some(b.create_string(text)));
    let file = fb::File::create(b, &fb::FileArgs { name, kind: fb::FileKind::AXIS_LABELS, ..Default::default() });
    let files = Some(b.create_vector(&[file]));
    let output = fb::Tensor::create(b, &fb::TensorArgs { files, ..Default::default() });

    let [inputs, outputs] = [input, output].map(|tensor| Some(b.create_vector(&[tensor])));
    let main = fb::Subgraph::create(b, &fb::SubgraphArgs { inputs, outputs, ..Default::default() });
    let subgraphs = Some(b.create_vector(&[main]));
    let model = fb::Model::create(b, &fb::ModelArgs { author, subgraphs, ..Default::default() });
    fb::finish_model_buffer(b, model);
    b.finished_data().to_vec()
}

fn model_with(metadata: &[u8], trailer: &[u8]) -> Model {
    let file = ModelWriter::from(Subgraph::default()).metadata("TFLITE_METADATA", metadata).finish();
    Model::from_bytes([&file, trailer].concat()).unwrap()
}

fn zipped() -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, method) in [("labels.txt", CompressionMethod::Stored), ("packed.txt", CompressionMethod::Deflated)] {
        zip.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(b"cat\ndog\n").unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn metadata_leads_to_the_attached_labels() {
    let model = model_with(&classifier_metadata(), &zipped());
    let metadata = model.metadata().unwrap().unwrap();
    let labels = &metadata.outputs[0].files[0];

    assert_eq!(metadata.author, "someone");
    assert_eq!(metadata.inputs[0].normalization, Some(Normalization { mean: vec![127.0], std: vec![128.0] }));
    assert_eq!(labels.kind, FileKind::AxisLabels);
    assert_eq!(&*model.attached_files().unwrap().unwrap().read(&labels.name).unwrap(), b"cat\ndog\n");
}

#[test]
fn a_plain_model_has_neither() {
    let model = Model::from_bytes(ModelWriter::from(Subgraph::default()).finish()).unwrap();
    assert!(matches!((model.metadata(), model.attached_files()), (Ok(None), Ok(None))));
}

#[test]
fn the_limit_binds_only_what_must_be_unpacked() {
    let archive = Archive::from_bytes(zipped()).unwrap();
    assert_eq!(&*archive.read("packed.txt").unwrap(), b"cat\ndog\n");

    let archive = archive.with_unpacked_limit(7);
    assert!(archive.read("labels.txt").is_ok());
    assert!(matches!(archive.read("packed.txt"), Err(MetadataError::TooLarge { bytes: 8, limit: 7, .. })));
    assert!(matches!(archive.read("other"), Err(MetadataError::NoSuchFile { .. })));
}

proptest! {
    #[test]
    fn damaged_metadata_is_refused_or_stays_in_proportion(place: prop::sample::Index, byte: u8) {
        let mut metadata = classifier_metadata();
        *place.get_mut(&mut metadata) = byte;
        if let Ok(read) = model_with(&metadata, &[]).metadata() {
            prop_assert!(read.is_some_and(|read| read.inputs.len() + read.author.len() < metadata.len()));
        }
    }

    #[test]
    fn a_damaged_archive_gives_files_of_their_stated_size_or_none(place: prop::sample::Index, byte: u8) {
        let mut bytes = zipped();
        *place.get_mut(&mut bytes) = byte;
        if let Ok(archive) = Archive::from_bytes(bytes) {
            for (name, size) in archive.files() {
                prop_assert!(archive.read(&name).ok().is_none_or(|file| file.len() as u64 == size));
            }
        }
    }
}
