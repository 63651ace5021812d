//! Times prepared layers beside the same layers as models.

use anyhow::{Result, ensure};
use rulite::internal::schema::options::{Conv2DOptions, FullyConnectedOptions};
use rulite::internal::schema::{ModelWriter, Options, Subgraph, Tensor as Stored, TensorType};
use rulite::{Builtin, DType, Element, Interpreter, Model, Tensor, TensorInfo};
use rulite_kernels::{ConvParams, Cpu, FullyConnectedParams, Layer, Padding, Weights};

use crate::{ROUNDS, fastest};

pub(crate) fn run() -> Result<()> {
    use TensorType::{Float32, Int4, Int8};

    println!("\nPrepared layers beside the same layers as models, in microseconds on one thread.\n");
    println!("{:36} {:>9} {:>9} {:>7}", "layer", "prepared", "in model", "ratio");
    let (image, window, rows, matrix) = (&[1, 56, 56, 64], &[64, 3, 3, 64], &[128, 768], &[768, 768]);
    race::<f32>("3x3 convolution, f32", (Float32, image), (Float32, window))?;
    race::<i8>("3x3 convolution, int8", (Int8, image), (Int8, window))?;
    race::<f32>("product, f32", (Float32, rows), (Float32, matrix))?;
    race::<i8>("product, int8", (Int8, rows), (Int8, matrix))?;
    race::<f32>("product, dynamic range", (Float32, rows), (Int8, matrix))?;
    race::<f32>("product, int4", (Float32, rows), (Int4, matrix))?;
    race::<f32>("product of one row, int4", (Float32, &[1, 768]), (Int4, matrix))
}

fn race<T: Element>(name: &str, input: (TensorType, &[i32]), filter: (TensorType, &[i32])) -> Result<()> {
    let stored = |(kind, shape), scale| match Stored::new(kind, shape) {
        floats if kind == TensorType::Float32 => floats,
        integers => integers.quantized(scale, 0),
    };
    let shape = filter.1.iter().map(|&dim| dim as usize).collect::<rulite::Shape>();
    let values = random(TensorInfo::new(rulite::internal::dtype(filter.0), shape))?;
    let is_convolution = filter.1.len() == 4;
    let (op, options): (_, Options) = match is_convolution {
        true => (Builtin::Conv2d, Conv2DOptions::default().into()),
        false => (Builtin::FullyConnected, FullyConnectedOptions::default().into()),
    };
    let mut graph = Subgraph::default();
    let weights = stored(filter, 0.01).with_data(values.view().bytes().to_vec());
    let operands = [graph.input(stored(input, 0.01)), graph.tensor(weights)];
    let result = graph.apply(op, &operands, options, stored(input, 0.5));
    graph.outputs.push(result);
    let model = Model::from_bytes(ModelWriter::from(graph).finish())?;

    let mut interpreter = Interpreter::new(&model)?;
    let (input, output) = (random(model.main().input(0)?.info().clone())?, model.main().output(0)?.info().clone());
    interpreter.set_input(0, &input)?;
    let (cpu, weights) = (Cpu::default(), Weights::new(interpreter.tensor(operands[1] as usize)?.to_tensor()?));
    let (same, info) = (ConvParams::default().padding([Padding::Same; 2]), input.info().clone());
    let mut layer = match is_convolution {
        true => Layer::conv_2d(&cpu, &same, &weights, info, output)?,
        false => Layer::fully_connected(&cpu, &FullyConnectedParams::default(), &weights, info, output)?,
    };
    let mut output = Tensor::zeroed(layer.output().clone())?;

    let round = |_| {
        let alone = fastest(&mut || Ok(layer.run::<T, T>(input.data()?, output.data_mut()?)?))?;
        Ok([alone, fastest(&mut || Ok(interpreter.invoke()?))?])
    };
    let mut rounds = (0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
    ensure!(output.data::<T>()? == interpreter.output::<T>(0)?, "{name}: the two give different answers");
    rounds.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    let [alone, in_model] = rounds[ROUNDS / 2];
    println!("{name:36} {:9.1} {:9.1} {:7.2}", alone * 1e6, in_model * 1e6, alone / in_model);
    Ok(())
}

fn random(info: TensorInfo) -> Result<Tensor> {
    let (mut tensor, mut rng) = (Tensor::zeroed(info)?, fastrand::Rng::with_seed(1));
    match tensor.dtype() {
        DType::F32 => tensor.data_mut::<f32>()?.fill_with(|| rng.f32() - 0.5),
        _ => tensor.view_mut().into_bytes().fill_with(|| rng.i8(-127..).cast_unsigned()),
    }
    Ok(tensor)
}
