//! Writes the models that the JavaScript tests load into the folder that its argument names.

use std::path::PathBuf;
use std::{env, fs, io};

use rulite::internal::schema::options::{GatherOptions, ReducerOptions};
use rulite::internal::schema::{Builtin, ModelWriter, Options, Subgraph, Tensor, TensorType};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or_else(|| io::Error::other("name a folder"))?);
    let models = [("signatures", signatures()), ("strings", strings()), ("stateful", stateful()), ("bright", bright())];
    models
        .into_iter()
        .try_for_each(|(name, model)| fs::write(folder.join(name).with_extension("tflite"), model.finish()))
}

fn floats(shape: &[i32]) -> Tensor {
    Tensor::new(TensorType::Float32, shape)
}

/// The sum and the difference of any number of pairs.
fn signatures() -> ModelWriter {
    let binary = |op: Builtin| {
        let mut graph = Subgraph::default();
        let inputs = ["a", "b"].map(|name| graph.input(floats(&[-1, 2]).named(name)));
        let result = graph.apply(op, &inputs, Options::None, floats(&[-1, 2]).named("result"));
        graph.outputs.push(result);
        graph
    };
    ModelWriter::new([binary(Builtin::Add), binary(Builtin::Sub)])
        .signature("add", 0, &[("y", 1), ("x", 0)], &[("sum", 2)])
        .signature("subtract", 1, &[("minuend", 0), ("less", 1)], &[("difference", 2)])
}

/// The first input's strings at the second's positions.
fn strings() -> ModelWriter {
    let mut graph = Subgraph::default();
    let inputs = [TensorType::String, TensorType::Int64].map(|kind| graph.input(Tensor::new(kind, &[-1])));
    let chosen =
        graph.apply(Builtin::Gather, &inputs, GatherOptions::default(), Tensor::new(TensorType::String, &[-1]));
    graph.outputs.push(chosen);
    graph.into()
}

/// The sum of all inputs so far.
fn stateful() -> ModelWriter {
    let mut graph = Subgraph::default();
    let x = graph.input(floats(&[1, 1]));
    let (one, zero) = (graph.tensor(Tensor::constant(&[1, 1], &[1f32])), graph.tensor(Tensor::constant(&[1], &[0f32])));
    let state = graph.tensor(Tensor { is_variable: true, ..floats(&[1, 1]) });
    let sum = graph.apply(Builtin::Rnn, &[x, one, one, zero, state], Options::None, floats(&[1, 1]));
    graph.outputs.push(sum);
    graph.into()
}

/// A segmenter whose foreground is what is bright.
fn bright() -> ModelWriter {
    let mut graph = Subgraph::default();
    let inputs = [graph.input(floats(&[1, 16, 16, 3])), graph.tensor(Tensor::constant(&[1], &[3i32]))];
    let keep = ReducerOptions { keep_dims: true, ..Default::default() };
    let brightness = graph.apply(Builtin::Mean, &inputs, keep, floats(&[1, 16, 16, 1]));
    graph.outputs.push(brightness);
    graph.into()
}
