//! A model's file may change under it.

use std::fs;
use std::path::PathBuf;

use rulite::{Builtin, CachePolicy, CpuContext, Interpreter, Model, Tensor};
use tempfile::TempDir;

use crate::models::*;

const WIDTH: usize = 512;

fn saved(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.tflite");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

/// A layer whose weights are all `weight`, and a large constant that is added as it is.
fn layer(weight: f32) -> Vec<u8> {
    let mut graph = Subgraph::default();
    let x = graph.input(floats(&[8, WIDTH as i32]));
    let weights = graph.tensor(Stored::constant(&[WIDTH as i32; 2], &vec![weight; WIDTH * WIDTH]));
    let term = graph.tensor(Stored::constant(&[8, 1, WIDTH as i32], &[weight; 8 * WIDTH]));
    let product = graph.op(Builtin::FullyConnected, &[x, weights]);
    let sum = graph.op(Builtin::Sub, &[product, term]);
    ModelWriter::from(graph.returning(&[sum])).finish()
}

fn answer(interpreter: &mut Interpreter, rows: usize, input: f32) -> f32 {
    let outputs = run(interpreter, &[Tensor::from_slice([rows, WIDTH], &vec![input; rows * WIDTH]).unwrap()]).unwrap();
    let values = outputs[0].data::<f32>().unwrap();
    assert!(values.iter().all(|&value| value == values[0]));
    values[0]
}

#[test]
fn a_loaded_model_is_immune_to_its_file() {
    for (why, replacement) in [("other weights", layer(3.0)), ("nothing", Vec::new())] {
        let (_folder, path) = saved(&layer(1.0));
        let model = Model::from_file(&path).unwrap();
        fs::write(&path, replacement).unwrap();
        for _ in 0..2 {
            let mut interpreter = Interpreter::new(&model).unwrap();
            // One row would read the weights unpacked, were they still there.
            assert_eq!([8, 1, 20].map(|rows| answer(&mut interpreter, rows, 1.0)), [511.0; 3], "{why}");
        }
        let error = Interpreter::builder(&model).context(&CpuContext::default()).build().unwrap_err();
        assert!(error.to_string().contains("has changed since it was opened"), "{why}: {error}");
    }
}

#[test]
fn packed_weights_come_back_from_a_file_that_is_as_it_was() {
    let (_folder, path) = saved(&layer(1.0));
    #[expect(unsafe_code, reason = "mapping is what is tested")]
    // SAFETY: nothing changes the file.
    let mapped = unsafe { Model::map_file(&path) };
    for model in [Model::from_file(&path).unwrap(), mapped.unwrap()] {
        for policy in [CachePolicy::Always, CachePolicy::Always, CachePolicy::Never] {
            let context = CpuContext::builder().cache_policy(policy).build().unwrap();
            assert_eq!(answer(&mut Interpreter::builder(&model).context(&context).build().unwrap(), 8, 1.0), 511.0);
        }
        assert_eq!(model.bytes().unwrap(), layer(1.0));
    }
}

#[test]
fn subnormal_weights_are_zero_under_every_cache_policy() {
    let model = Model::from_bytes(layer(1e-40)).unwrap();
    for policy in [CachePolicy::Always, CachePolicy::Narrow, CachePolicy::Never] {
        let context = CpuContext::builder().cache_policy(policy).build().unwrap();
        let mut interpreter = Interpreter::builder(&model).context(&context).build().unwrap();
        assert_eq!([1, 8].map(|rows| answer(&mut interpreter, rows, 1e35)), [0.0; 2], "{policy:?}");
        assert_ne!(std::hint::black_box(f32::MIN_POSITIVE) / 2.0, 0.0, "the caller's own arithmetic keeps them");
    }
}

#[test]
fn a_large_table_keeps_the_rows_that_it_has_read_and_says_when_others_are_gone() {
    const ROWS: usize = 1 << 14;
    let values = Vec::from_iter((0..ROWS * WIDTH).map(|at| (at / WIDTH % 7 + at % 3) as i8));
    for op in [Builtin::Gather, Builtin::EmbeddingLookup] {
        let mut graph = Subgraph::default();
        let ids = graph.input(ints(&[1]));
        let table = graph.tensor(Stored::constant(&[ROWS as i32, WIDTH as i32], &values).quantized(1.0, 0));
        let rows = match op {
            Builtin::Gather => {
                let bytes = graph.apply(
                    op,
                    &[table, ids],
                    Options::None,
                    Stored::new(TensorType::Int8, &[-1]).quantized(1.0, 0),
                );
                graph.apply(Builtin::Dequantize, &[bytes], Options::None, floats(&[-1]))
            }
            _ => graph.apply(op, &[ids, table], Options::None, floats(&[-1])),
        };
        let (_folder, path) = saved(&ModelWriter::from(graph.returning(&[rows])).finish());
        let mut interpreter = Interpreter::new(&Model::from_file(&path).unwrap()).unwrap();
        let mut look_up = |row: usize| {
            let expected = Vec::from_iter(values[row * WIDTH..][..WIDTH].iter().map(|&value| f32::from(value)));
            run(&mut interpreter, &[vector(&[row as i32])])
                .map(|rows| assert_eq!(rows[0].data::<f32>().unwrap(), expected))
        };
        look_up(ROWS - 1).unwrap();
        fs::write(&path, []).unwrap();
        let error = look_up(100).unwrap_err();
        assert!(error.to_string().contains("has changed since it was opened"), "{op:?}: {error}");
        look_up(ROWS - 1).unwrap();
    }
}
