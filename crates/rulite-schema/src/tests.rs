use std::fs;
use std::path::Path;

use flatbuffers::{FlatBufferBuilder, WIPOffset};
use proptest::prelude::*;

use crate::field::{Field, write_text};
use crate::options::{Conv2DOptions, Padding, StablehloPadOptions, VarHandleOptions};
use crate::{generated as fb, *};

/// A model with one of everything.
fn sample() -> ModelWriter {
    let mut graph = Subgraph { name: "main".into(), ..Subgraph::default() };
    let x = graph.input(Tensor::new(TensorType::Int8, &[-1, 2]).named("x").quantized(0.5, -3));
    let w = graph.tensor(Tensor::constant(&[3], &[1i8, 2, 3]).quantized_per_channel(0, &[1.0, 2.0, 3.0]));
    let y = graph.output(Tensor::new(TensorType::Float32, &[]).variable());
    for quantization in [
        Quantization::Blockwise { scales: w, zero_points: ABSENT, block_size: 2, block_shape: vec![1, 2] },
        Quantization::MultiAxis { scales: w, zero_points: x, block_size: 0, dimensions: vec![0, 1] },
    ] {
        graph.tensor(Tensor { quantization: Some(quantization), ..Tensor::default() });
    }
    let compressed = SparseDimension::Compressed { segments: vec![0, 1], indices: vec![3] };
    let dimensions = vec![SparseDimension::Dense(1), compressed];
    let sparsity = Some(Sparsity { traversal_order: vec![0, 1], block_map: vec![], dimensions });
    graph.tensor(Tensor { sparsity, ..Tensor::constant(&[1, 4], &[7.0f64]) });

    let convolution = Conv2DOptions { padding: Padding::Valid, stride_h: 2, ..Default::default() };
    graph.node(Builtin::Conv2d, &[x, w, ABSENT], &[y], convolution).version = 3;
    let pad = StablehloPadOptions { edge_padding_low: vec![-1, 1 << 40], ..Default::default() };
    graph.node(Builtin::StablehloPad, &[x], &[y], pad).intermediates = vec![w];
    graph.node(Builtin::VarHandle, &[], &[y], VarHandleOptions { shared_name: "v".into(), ..Default::default() });
    graph.node("Mine", &[x], &[y], Options::Custom([1, 2, 3].into()));
    ModelWriter::new([graph, Subgraph::default()])
        .signature("serve", 0, &[("in", x)], &[("out", y)])
        .metadata("note", b"first")
        .metadata("empty", b"")
        .metadata("note", b"last")
        .metadata("model_control_dependencies", &[1, 2, 1, 0, 2, 0])
}

/// A file with one subgraph, written without `ModelWriter`, for what that cannot write.
fn handmade<'a>(
    fill: impl FnOnce(&mut FlatBufferBuilder<'a>, &mut fb::ModelArgs<'a>, &mut fb::SubGraphArgs<'a>),
) -> Vec<u8> {
    let mut builder = FlatBufferBuilder::new();
    let (mut model, mut subgraph) = (fb::ModelArgs { version: 3, ..Default::default() }, Default::default());
    fill(&mut builder, &mut model, &mut subgraph);
    let subgraph = fb::SubGraph::create(&mut builder, &subgraph);
    model.subgraphs = Some(builder.create_vector(&[subgraph]));
    let root = fb::Model::create(&mut builder, &model);
    fb::finish_model_buffer(&mut builder, root);
    builder.finished_data().to_vec()
}

fn read(bytes: Vec<u8>) -> Result<Vec<Subgraph>, Error> {
    Model::from_bytes(bytes)?.subgraphs()
}

#[test]
fn what_is_written_is_read_back_at_any_alignment_and_before_trailing_bytes() {
    let written = sample();
    let file = written.finish();
    for shift in 0..8 {
        let padded = Bytes::new([&vec![0; shift], &file[..], b"PK trailing"].concat());
        let model = Model::from_bytes(padded.slice(shift..padded.len()).unwrap()).unwrap();
        let subgraphs = model.subgraphs().unwrap();
        assert_eq!(subgraphs, written.subgraphs);
        assert_eq!(model.signatures(), written.signatures);
        assert_eq!(model.control_edges(), Some(vec![vec![(0, 1)], vec![]]));
        assert_eq!(model.metadata_entries().skip(1).collect::<Vec<_>>(), [("note", &b"last"[..])]);

        let weights = subgraphs[0].tensors[1].data.as_ref().unwrap().keep().unwrap();
        assert!(padded.as_ptr_range().contains(&weights.as_ptr()), "read in place");
        assert_eq!((weights.as_ptr().addr() - model.bytes().unwrap().as_ptr().addr()) % 16, 0);
    }
}

#[test]
fn every_tables_default_is_what_an_empty_table_reads_as() {
    for options in options::defaults() {
        let mut builder = FlatBufferBuilder::new();
        let mut operator = fb::OperatorArgs::default();
        options.write_table(&mut builder, &mut operator);
        let empty = fb::PadOptions::create(&mut builder, &fb::PadOptionsArgs {}).as_union_value();
        operator.builtin_options = operator.builtin_options.and(Some(empty));
        operator.builtin_options_2 = operator.builtin_options_2.and(Some(empty));
        let root = fb::Operator::create(&mut builder, &operator);
        builder.finish_minimal(root);
        assert_eq!(
            Options::read_table(flatbuffers::root::<fb::Operator>(builder.finished_data()).unwrap()),
            Ok(options)
        );
    }
}

#[test]
fn an_unknown_enum_value_is_refused_with_its_place() {
    let file = handmade(|builder, _, subgraph| {
        let tensor = fb::Tensor::create(builder, &fb::TensorArgs { kind: fb::TensorType(99), ..Default::default() });
        subgraph.tensors = Some(builder.create_vector(&[tensor]));
    });
    assert!(read(file).unwrap_err().to_string().starts_with("tensor 0 of subgraph 0: 99 is no TensorType"));
}

#[test]
fn an_empty_vector_of_int64_may_be_misaligned() {
    for padding in 0..2 {
        let file = handmade(|builder, _, subgraph| {
            builder.create_vector(&vec![0i32; padding]);
            let zero_point = Some(WIPOffset::new(builder.create_vector::<i32>(&[]).value()));
            let args = fb::QuantizationParametersArgs { zero_point, ..Default::default() };
            let quantization = Some(fb::QuantizationParameters::create(builder, &args));
            let tensor = fb::Tensor::create(builder, &fb::TensorArgs { quantization, ..Default::default() });
            subgraph.tensors = Some(builder.create_vector(&[tensor]));
        });
        assert_eq!(read(file).unwrap()[0].tensors[0].quantization, None);
    }
}

/// A 1,024-byte file of sevens after the flatbuffer, with a constant and `nodes` custom nodes that
/// all find their bytes by offset.
fn stored_by_offset(offset: u64, size: u64, nodes: usize) -> Vec<u8> {
    let mut file = handmade(|builder, model, subgraph| {
        let buffer = fb::Buffer::create(builder, &fb::BufferArgs { data: None, offset, size });
        model.buffers = Some(builder.create_vector(&[buffer, buffer]));
        let custom_code = write_text(builder, "Mine");
        let code = fb::OperatorCodeArgs { deprecated_builtin_code: 32, custom_code, ..Default::default() };
        let code = fb::OperatorCode::create(builder, &code);
        model.operator_codes = Some(builder.create_vector(&[code]));
        let tensor = fb::Tensor::create(builder, &fb::TensorArgs { buffer: 1, ..Default::default() });
        subgraph.tensors = Some(builder.create_vector(&[tensor]));
        let (large_custom_options_offset, large_custom_options_size) = (offset, size);
        let node = fb::OperatorArgs { large_custom_options_offset, large_custom_options_size, ..Default::default() };
        let node = fb::Operator::create(builder, &node);
        subgraph.operators = Some(builder.create_vector(&vec![node; nodes]));
    });
    file.resize(1024, 7);
    file
}

#[test]
fn bytes_stored_by_offset_are_found_and_bounded() {
    let main = read(stored_by_offset(1021, 3, 1)).unwrap().remove(0);
    assert_eq!(main.tensors[0].data.as_ref().unwrap().keep().unwrap(), [7; 3]);
    assert_eq!(main.nodes[0].options.custom(), [7; 3]);
    assert_eq!(read(stored_by_offset(1, 1, 1)).unwrap()[0].tensors[0].data, None, "offset 1 is a placeholder");
    for (why, offset, size, nodes, words) in [
        ("one byte too far", 1021, 4, 1, "truncated"),
        ("an end that wraps around", 2, u64::MAX, 1, "truncated"),
        ("copies that outgrow the file", 512, 512, 3, "larger than the whole file"),
    ] {
        let message = read(stored_by_offset(offset, size, nodes)).unwrap_err().to_string();
        assert!(message.contains(words), "{why}: {message}");
    }
}

#[test]
fn shared_offsets_cannot_multiply_the_work() {
    for (why, rank, copies) in [("many tables", 0, 10_000), ("a long vector", 10_000, 100)] {
        let file = handmade(|builder, _, subgraph| {
            let shape = vec![1; rank].write(builder);
            let tensor = fb::Tensor::create(builder, &fb::TensorArgs { shape, ..Default::default() });
            subgraph.tensors = Some(builder.create_vector(&vec![tensor; copies]));
        });
        assert!(matches!(read(file), Err(Error::Oversized { .. })), "{why}");
    }
}

#[test]
fn other_files_are_told_what_they_are() {
    for (bytes, expected) in [
        (&b""[..], ForeignFile::Empty),
        (b"version https://git-lfs.github.com/spec/v1\n", ForeignFile::GitLfsPointer),
        (b"\n\n<!DOCTYPE html>", ForeignFile::WebPage),
        (b"\x1f\x8b\x08", ForeignFile::Gzip),
        (b"\0\0PK\x03\x04", ForeignFile::Zip),
        (b"\x89HDF\r\n\x1a\n", ForeignFile::Hdf5),
        (b"LITERTLM\x01\0\0\0", ForeignFile::LiteRtLm),
        (b"GGUF\x03\0\0\0", ForeignFile::Gguf),
        (b"\x08\x01\0\0\0\0\0\0{\"a\":", ForeignFile::Safetensors),
        (b"\x08\x07\x12\x07pytorch", ForeignFile::ProtocolBuffer),
        (b"\x89PNG\r\n", ForeignFile::Picture),
        (b"\x93NUMPY\x01\0", ForeignFile::Array),
        (b"hello", ForeignFile::Unknown),
    ] {
        assert!(matches!(Model::from_bytes(bytes), Err(Error::NotAModel(found)) if found == expected), "{expected:?}");
    }
}

#[test]
fn a_file_cut_anywhere_is_called_truncated() {
    let file = sample().finish();
    // The last bytes may be mere padding.
    for len in 8..file.len() - 4 {
        assert!(matches!(read(file[..len].to_vec()), Err(Error::Truncated { .. })), "at {len}");
    }
}

/// Writes `folder/model.tflite`, whose one tensor is bytes 1 and 2 of the file `name`.
fn with_external_weights(folder: &Path, name: &str) -> Result<Model, Error> {
    let file = handmade(|builder, model, subgraph| {
        let name = write_text(builder, name);
        let group = fb::ExternalBufferGroup::create(builder, &fb::ExternalBufferGroupArgs { name });
        model.external_buffer_groups = Some(builder.create_vector(&[group]));
        let buffer = fb::ExternalBufferArgs { id: 5, offset: 1, length: 2, ..Default::default() };
        let buffer = fb::ExternalBuffer::create(builder, &buffer);
        model.external_buffers = Some(builder.create_vector(&[buffer]));
        let tensor = fb::Tensor::create(builder, &fb::TensorArgs { external_buffer: 5, ..Default::default() });
        subgraph.tensors = Some(builder.create_vector(&[tensor]));
    });
    assert!(matches!(Model::from_bytes(file.clone()), Err(Error::ExternalWithoutFolder { .. })));
    let [within, weights] = [[b"padding!", &file[..]].concat(), b"..wxyz".to_vec()].map(|bytes| {
        fs::write(folder.join(bytes.len().to_string()), &bytes).unwrap();
        crate::FilePart::open(folder.join(bytes.len().to_string())).unwrap()
    });
    let part = Model::from_part(&within.part(8..within.size()).unwrap(), weights.part(2..6).as_ref()).unwrap();
    assert_eq!(
        part.subgraphs().unwrap()[0].tensors[0].data.as_ref().unwrap().keep().unwrap(),
        b"xy",
        "whatever the name"
    );
    fs::write(folder.join("model.tflite"), file).unwrap();
    Model::from_file(folder.join("model.tflite"))
}

#[test]
fn external_weights_come_only_from_the_models_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, private) = (root.path().join("model"), root.path().join("private"));
    fs::create_dir_all(folder.join("weights")).unwrap();
    fs::write(folder.join("weights/a.bin"), b"abcd").unwrap();
    fs::write(&private, b"secret").unwrap();

    let weights =
        with_external_weights(&folder, "weights/a.bin").unwrap().subgraphs().unwrap()[0].tensors[0].data.clone();
    let weights = weights.unwrap();
    assert_eq!(weights.keep().unwrap(), b"bc", "readable after the model is dropped");

    let mut escapes = vec!["../private", "../missing", private.to_str().unwrap()];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&private, folder.join("link")).unwrap();
        escapes.push("link");
    }
    for name in escapes {
        assert!(matches!(with_external_weights(&folder, name), Err(Error::ExternalOutsideFolder { .. })), "{name}");
    }
    assert!(matches!(with_external_weights(&folder, "weights"), Err(Error::Io { .. })), "a folder");
}

#[test]
#[cfg(unix)]
fn external_weights_are_found_behind_the_links_of_a_download_cache() {
    let root = tempfile::tempdir().unwrap();
    let [blobs, snapshot] = ["blobs", "snapshots/main"].map(|name| root.path().join(name));
    fs::create_dir_all(&blobs).and(fs::create_dir_all(&snapshot)).unwrap();
    fs::write(blobs.join("2"), b"abcd").unwrap();
    fs::write(root.path().join("private"), b"secret").unwrap();
    for (name, target) in [("model.tflite", "blobs/1"), ("weights.bin", "blobs/2"), ("escape", "private")] {
        std::os::unix::fs::symlink(format!("../../{target}"), snapshot.join(name)).unwrap();
    }
    let tensors = with_external_weights(&snapshot, "weights.bin").unwrap().subgraphs().unwrap().remove(0).tensors;
    assert_eq!(tensors[0].data.as_ref().unwrap().keep().unwrap(), b"bc");
    for name in ["escape", "../../blobs/2"] {
        assert!(matches!(with_external_weights(&snapshot, name), Err(Error::ExternalOutsideFolder { .. })), "{name}");
    }
}

#[test]
fn half_a_union_is_no_options() {
    for (why, tag, has_table) in [
        ("a tag without a table", fb::BuiltinOptions::Conv2DOptions, false),
        ("a table without a tag", fb::BuiltinOptions::NONE, true),
        ("defaults that are written out", fb::BuiltinOptions::NONE, false),
    ] {
        let file = handmade(|builder, model, subgraph| {
            builder.force_defaults(!has_table);
            let code = fb::OperatorCode::create(builder, &Default::default());
            model.operator_codes = Some(builder.create_vector(&[code]));
            let table = fb::PadOptions::create(builder, &fb::PadOptionsArgs {}).as_union_value();
            let (builtin_options_type, builtin_options) = (tag, has_table.then_some(table));
            let node = fb::OperatorArgs { builtin_options_type, builtin_options, ..Default::default() };
            let node = fb::Operator::create(builder, &node);
            subgraph.operators = Some(builder.create_vector(&[node]));
            let quantization = Some(fb::QuantizationParameters::create(builder, &Default::default()));
            let tensor = fb::Tensor::create(builder, &fb::TensorArgs { quantization, ..Default::default() });
            subgraph.tensors = Some(builder.create_vector(&[tensor]));
        });
        assert_eq!(read(file).expect(why)[0].nodes[0].options, Options::None, "{why}");
    }
}

#[test]
fn strings_need_not_be_utf_8() {
    let file = handmade(|builder, model, subgraph| {
        model.description = Some(builder.create_vector(b"caf\xe9"));
        subgraph.name = model.description;
    });
    let model = Model::from_bytes(file).unwrap();
    assert_eq!([model.description(), &model.subgraphs().unwrap()[0].name], ["caf\u{fffd}"; 2]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn damaged_bytes_never_panic(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..5)) {
        let mut file = sample().finish();
        for (at, byte) in damage {
            *at.get_mut(&mut file) = byte;
        }
        if let Ok(model) = Model::from_bytes(file) {
            let _ = (model.subgraphs(), model.signatures(), model.control_edges(), model.description());
        }
    }
}
