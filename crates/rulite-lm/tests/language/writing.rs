//! Writers of the formats.

use std::io::{Cursor, Write};

use flatbuffers::FlatBufferBuilder;
use zip::write::SimpleFileOptions;

/// A kind, a `model_type` and the contents.
pub(crate) type Section = (u8, &'static str, Vec<u8>);

pub(crate) fn container(sections: &[Section]) -> Vec<u8> {
    let (mut builder, mut body, mut tables) = (FlatBufferBuilder::new(), Vec::new(), Vec::new());
    for (kind, name, contents) in sections {
        let (key, name) = (builder.create_string("model_type"), builder.create_string(name));
        let value = builder.start_table();
        builder.push_slot_always(4, name);
        let (value, pair) = (builder.end_table(value), builder.start_table());
        builder.push_slot_always(4, key);
        builder.push_slot_always(6, 9u8);
        builder.push_slot_always(8, value);
        let pair = builder.end_table(pair);
        let (pairs, section) = (builder.create_vector(&[pair]), builder.start_table());
        builder.push_slot_always(4, pairs);
        body.resize(body.len().next_multiple_of(64), 0);
        builder.push_slot_always(6, 1024 + body.len() as u64);
        body.extend(contents);
        builder.push_slot_always(8, 1024 + body.len() as u64);
        builder.push_slot_always(10, *kind);
        tables.push(builder.end_table(section));
    }
    let (tables, list) = (builder.create_vector(&tables), builder.start_table());
    builder.push_slot_always(4, tables);
    let (list, root) = (builder.end_table(list), builder.start_table());
    builder.push_slot_always(6, list);
    let root = builder.end_table(root);
    builder.finish_minimal(root);

    let header = builder.finished_data();
    let mut file =
        [b"LITERTLM", &[1, 0, 0, 0, 7, 0, 0, 0], &[0; 8], &(32 + header.len() as u64).to_le_bytes()[..], header]
            .concat();
    file.resize(1024, 0);
    [file, body].concat()
}

pub(crate) fn bundle(members: &[(&str, Vec<u8>)], method: zip::CompressionMethod) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in members {
        archive.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(contents).unwrap();
    }
    [vec![0; 4], archive.finish().unwrap().into_inner()].concat()
}

pub(crate) fn compressed(json: &str) -> Vec<u8> {
    let mut stream =
        flate2::write::ZlibEncoder::new((json.len() as u64).to_le_bytes().to_vec(), flate2::Compression::none());
    stream.write_all(json.as_bytes()).unwrap();
    stream.finish().unwrap()
}

/// A protocol buffer's field of bytes.
pub(crate) fn field(number: u32, contents: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(number, &contents.as_ref().to_vec(), &mut bytes);
    bytes
}

/// One of a number below 128.
pub(crate) fn number(field: u8, value: u8) -> Vec<u8> {
    vec![field << 3, value]
}
