//! Writes the models that the C tests run, to the folder that its argument names.

use std::path::PathBuf;
use std::{env, fs, io};

use rulite::Builtin;
use rulite::internal::schema::options::*;
use rulite::internal::schema::{ABSENT, Bytes, ModelWriter, Subgraph, Tensor};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).unwrap_or_default());
    let models = [
        ("chain", chain()),
        ("reshaped", reshaped()),
        ("sum", sum()),
        ("signatures", signatures()),
        ("custom", custom()),
        ("quantized", quantized()),
        ("dynamic", dynamic()),
        ("strings", strings()),
        ("stateful", stateful()),
        ("placeholders", placeholders()),
        ("loop", endless_loop()),
        ("quarter", quarter()),
        ("tiled", tiled()),
    ];
    models
        .into_iter()
        .try_for_each(|(name, model)| fs::write(folder.join(name).with_extension("tflite"), model.finish()))
}

fn floats(name: &str) -> Tensor {
    Tensor::new(TensorType::Float32, &[-1]).named(name)
}

/// `y = relu(-(x + x) + 10)`, in three nodes. The tensors are x, twice, negated, ten and y.
fn chain() -> ModelWriter {
    let mut graph = Subgraph { name: "main".into(), ..Subgraph::default() };
    let x = graph.input(floats("x"));
    let twice = graph.apply(Builtin::Add, &[x, x], AddOptions::default(), floats("twice"));
    let negated = graph.apply(Builtin::Neg, &[twice], Options::None, floats("negated"));
    let ten = graph.tensor(Tensor::constant(&[], &[10f32]).named("ten"));
    let relu = AddOptions { fused_activation_function: Activation::Relu, ..Default::default() };
    let y = graph.apply(Builtin::Add, &[negated, ten], relu, floats("y"));
    graph.outputs.push(y);
    ModelWriter { metadata: vec![("origin".into(), Bytes::new(*b"test"))], ..graph.into() }
}

/// `op(a, b)`, on the tensors 0, 1 and 2.
fn binary(op: Builtin) -> Subgraph {
    let mut graph = Subgraph::default();
    let inputs = [graph.input(floats("a")), graph.input(floats("b"))];
    let result = graph.apply(op, &inputs, Options::None, floats("result"));
    graph.outputs.push(result);
    graph
}

/// Two floats, in the shape that the second input gives. The file says that it is [2, 1].
fn reshaped() -> ModelWriter {
    let mut graph = Subgraph::default();
    let inputs = [TensorType::Float32, TensorType::Int32].map(|kind| graph.input(Tensor::new(kind, &[2])));
    let result = graph.apply(Builtin::Reshape, &inputs, Options::None, Tensor::new(TensorType::Float32, &[2, 1]));
    graph.outputs.push(result);
    graph.into()
}

fn sum() -> ModelWriter {
    binary(Builtin::Add).into()
}

fn signatures() -> ModelWriter {
    ModelWriter::new([binary(Builtin::Add), binary(Builtin::Sub)])
        .signature("add", 0, &[("y", 1), ("x", 0)], &[("sum", 2)])
        .signature("subtract", 1, &[("minuend", 0), ("less", 1)], &[("difference", 2)])
}

/// `y = -Scale(x)`. `Scale` has one byte of options, a 3, and an input that is left out.
fn custom() -> ModelWriter {
    let mut graph = Subgraph::default();
    let x = graph.input(floats("x"));
    let scaled = graph.apply("Scale", &[x, ABSENT], Options::Custom([3].into()), floats("scaled"));
    let y = graph.apply(Builtin::Neg, &[scaled], Options::None, floats("y"));
    graph.outputs.push(y);
    graph.into()
}

/// A strided convolution with a scale for each of two channels, and a reshape.
fn quantized() -> ModelWriter {
    let mut graph = Subgraph::default();
    let bytes = |shape| Tensor::new(TensorType::Int8, shape).quantized(0.5, -3);
    let x = graph.input(bytes(&[1, 1, 2, 1]));
    let filter = graph.tensor(Tensor::constant(&[2, 1, 1, 1], &[1i8, 1]).quantized_per_channel(0, &[1.0, 2.0]));
    let options = Conv2DOptions { padding: Padding::Valid, stride_w: 2, stride_h: 1, ..Default::default() };
    let y = graph.apply(Builtin::Conv2d, &[x, filter, ABSENT], options, bytes(&[1, 1, 1, 2]));
    let flat = graph.apply(
        Builtin::Reshape,
        &[y],
        ReshapeOptions { new_shape: vec![1, 2], ..Default::default() },
        bytes(&[1, 2]),
    );
    graph.outputs.push(flat);
    graph.into()
}

/// The numbers from zero up to the input, and the input's shape, which no run computes.
fn dynamic() -> ModelWriter {
    let mut graph = Subgraph::default();
    let integers = |shape| Tensor::new(TensorType::Int32, shape);
    let limit = graph.input(integers(&[]));
    let [start, step] = [0i32, 1].map(|value| graph.tensor(Tensor::constant(&[], &[value])));
    let range = graph.apply(Builtin::Range, &[start, limit, step], Options::None, integers(&[-1]));
    let rank = graph.apply(Builtin::Rank, &[limit], Options::None, integers(&[]));
    graph.outputs = vec![range, rank];
    graph.into()
}

/// The input's strings at positions 2 and 0.
fn strings() -> ModelWriter {
    let mut graph = Subgraph::default();
    let words = graph.input(Tensor::new(TensorType::String, &[-1]));
    let positions = graph.tensor(Tensor::constant(&[2], &[2i32, 0]));
    let chosen =
        graph.apply(Builtin::Gather, &[words, positions], Options::None, Tensor::new(TensorType::String, &[2]));
    graph.outputs.push(chosen);
    graph.into()
}

/// The sum of all inputs so far, kept in a variable tensor.
fn stateful() -> ModelWriter {
    let mut graph = Subgraph::default();
    let cell = || Tensor::new(TensorType::Float32, &[1, 1]);
    let x = graph.input(cell());
    let one = graph.tensor(Tensor::constant(&[1, 1], &[1f32]));
    let bias = graph.tensor(Tensor::constant(&[1], &[0f32]));
    let state = graph.tensor(cell().variable());
    let total = graph.apply(Builtin::Rnn, &[x, one, one, bias, state], RNNOptions::default(), cell());
    graph.outputs.push(total);
    graph.into()
}

/// A sum whose stored shapes do not fit together.
fn placeholders() -> ModelWriter {
    let mut graph = binary(Builtin::Add);
    (graph.tensors[0].shape, graph.tensors[1].shape) = (vec![2], vec![3]);
    graph.into()
}

/// Negates its input for as long as `true` holds.
fn endless_loop() -> ModelWriter {
    let unary = |op, options: Options| {
        let mut graph = Subgraph::default();
        let x = graph.input(floats("x"));
        let y = graph.apply(op, &[x], options, floats("y"));
        graph.outputs.push(y);
        graph
    };
    let mut condition = Subgraph::default();
    condition.input(floats("x"));
    condition.output(Tensor::constant(&[], &[true]));
    let options = WhileOptions { cond_subgraph_index: 1, body_subgraph_index: 2, ..Default::default() };
    ModelWriter::new([unary(Builtin::While, options.into()), condition, unary(Builtin::Neg, Options::None)])
}

/// A quantized convolution that divides by four, where the two arithmetics round differently.
fn quarter() -> ModelWriter {
    let mut graph = Subgraph::default();
    let byte = |scale| Tensor::new(TensorType::Int8, &[1; 4]).quantized(scale, 0);
    let (x, one) = (graph.input(byte(1.0)), graph.tensor(Tensor::constant(&[1; 4], &[1i8]).quantized(1.0, 0)));
    let options = Conv2DOptions { stride_w: 1, stride_h: 1, ..Default::default() };
    graph.outputs = vec![graph.apply(Builtin::Conv2d, &[x, one, ABSENT], options, byte(4.0))];
    graph.into()
}

/// Repeats one float to fill 2 GiB.
fn tiled() -> ModelWriter {
    let mut graph = Subgraph::default();
    let (x, copies) = (graph.input(floats("x")), graph.tensor(Tensor::constant(&[1], &[1 << 29])));
    graph.outputs = vec![graph.apply(Builtin::Tile, &[x, copies], Options::None, floats("y"))];
    graph.into()
}
