//! A folder to run the program in, and files to give it.

use std::fs;
use std::io::{Cursor, Read, Write};
use std::process::Command;

use rulite::internal::schema::{Builtin, ModelWriter, Options, Subgraph, Tensor, TensorType};
use serde_json::Value;
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

pub(crate) struct Sandbox(TempDir);

pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) errors: String,
}

impl Sandbox {
    /// A folder whose file `model` holds these bytes.
    pub(crate) fn with_model(model: impl AsRef<[u8]>) -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("model", model);
        sandbox
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rulite"));
        command.current_dir(&self.0).args(words.split_whitespace()).env_remove("CLICOLOR_FORCE");
        command
    }

    pub(crate) fn run(&self, words: &str) -> Outcome {
        let output = self.command(words).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Outcome { code: output.status.code(), out, errors }
    }

    #[track_caller]
    pub(crate) fn succeed(&self, words: &str) -> Outcome {
        let outcome = self.run(words);
        assert_eq!(outcome.code, Some(0), "{words}: {}", outcome.errors);
        outcome
    }

    #[track_caller]
    pub(crate) fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.succeed(words).out).unwrap()
    }

    /// The real values of the first output, for each line that `model` prints with these flags.
    #[track_caller]
    pub(crate) fn rows(&self, flags: &str) -> Vec<Vec<f64>> {
        let values = |line: &str| serde_json::from_str::<Value>(line).unwrap()["outputs"][0]["values"].take();
        let out = self.succeed(&format!("run model --jsonl {flags}")).out;
        out.lines().map(|line| serde_json::from_value(values(line)).unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn refuse(&self, words: &str, cause: &str) {
        let Outcome { code, out, errors } = self.run(words);
        assert!(code == Some(1) && out.is_empty() && errors.contains(cause), "{words}: exit {code:?}: {errors}");
    }

    /// The name, shape and bytes of each output of `model` with these flags.
    #[track_caller]
    pub(crate) fn outputs(&self, flags: &str) -> Vec<(String, Vec<u64>, Vec<u8>)> {
        self.succeed(&format!("run model --output out.npz {flags}"));
        let mut archive = zip::ZipArchive::new(Cursor::new(self.read("out.npz"))).unwrap();
        let members = 0..archive.len();
        let output = |index| {
            let (mut member, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
            let header = npyz::NpyHeader::from_reader(&mut member).unwrap();
            member.read_to_end(&mut bytes).unwrap();
            (member.name().unwrap().replace(".npy", ""), header.shape().to_vec(), bytes)
        };
        members.map(output).collect()
    }
}

pub(crate) fn float(shape: &[i32]) -> Tensor {
    Tensor::new(TensorType::Float32, shape)
}

/// A model whose outputs are its inputs.
pub(crate) fn echo(inputs: impl IntoIterator<Item = Tensor>) -> ModelWriter {
    let mut graph = Subgraph::default();
    graph.outputs = inputs.into_iter().map(|input| graph.input(input)).collect();
    graph.into()
}

/// A model of `y = 2x + bias`, with `double` in between.
pub(crate) fn affine(bias: f32) -> ModelWriter {
    let mut graph = Subgraph::default();
    let x = graph.input(float(&[1, 2]).named("x"));
    let bias = graph.tensor(Tensor::constant(&[2], &[bias; 2]));
    let double = graph.apply(Builtin::Add, &[x, x], Options::None, float(&[1, 2]).named("double"));
    let y = graph.apply(Builtin::Add, &[double, bias], Options::None, float(&[1, 2]).named("y"));
    graph.outputs.push(y);
    graph.into()
}

/// A model that adds its input, of this width, to all those before.
pub(crate) fn running_sum(width: i32) -> ModelWriter {
    let (mut graph, size) = (Subgraph::default(), width as usize);
    let x = graph.input(float(&[1, width]));
    let same = Vec::from_iter((0..size * size).map(|at| f32::from(at / size == at % size)));
    let same = graph.tensor(Tensor::constant(&[width, width], &same));
    let zero = graph.tensor(Tensor::constant(&[width], &vec![0f32; size]));
    let state = graph.tensor(Tensor { is_variable: true, ..float(&[1, width]) });
    let sum = graph.apply(Builtin::Rnn, &[x, same, same, zero, state], Options::None, float(&[1, width]));
    graph.outputs.push(sum);
    graph.into()
}

pub(crate) fn bytes<T: bytemuck::Pod>(values: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(values).to_vec()
}

/// What `numpy.save` writes.
pub(crate) fn npy<T: bytemuck::Pod>(descr: &str, shape: &str, values: &[T]) -> Vec<u8> {
    let header = format!("{:117}\n", format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &bytes(values)].concat()
}

/// A deflated archive.
pub(crate) fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in files {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// An [`echo`] of one tensor, published with a normalization of `(x - 100) / 10` and these labels.
pub(crate) fn published(tensor: Tensor, labels: &str) -> Vec<u8> {
    let model = echo([tensor]).metadata("TFLITE_METADATA", include_bytes!("published.bin"));
    [model.finish(), zipped(&[("labels.txt", labels.as_bytes())])].concat()
}
