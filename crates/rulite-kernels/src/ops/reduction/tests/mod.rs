mod along_axes;
mod images;
mod rows;
mod windows;

use rulite_graph::{OpCode, Options};
use rulite_tensor::{Element, Quantization, Tensor, TensorInfo};

use crate::{Result, Standalone};

fn tensor<T: Element>(shape: &[usize], values: &[T]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}

fn vector<T: Element>(values: &[T]) -> Tensor {
    tensor(&[values.len()], values)
}

fn quantized(tensor: Tensor, scale: f32, zero_point: i32) -> Tensor {
    tensor.with_quantization(Quantization::per_tensor(scale, zero_point))
}

fn standalone(op: impl Into<OpCode>, options: impl Into<Options>, inputs: &[&Tensor]) -> Standalone {
    inputs.iter().fold(Standalone::new(op, options).unwrap(), |node, &input| node.input(input.clone()))
}

/// Runs an operator with one output, of the type and quantization of `like`.
fn run(op: impl Into<OpCode>, options: impl Into<Options>, inputs: &[&Tensor], like: &Tensor) -> Result<Tensor> {
    Ok(standalone(op, options, inputs).output(TensorInfo::clone(like.info())).run()?.remove(0))
}

#[track_caller]
fn check(why: &str, op: impl Into<OpCode>, options: impl Into<Options>, inputs: &[&Tensor], expected: Tensor) {
    let output = run(op, options, inputs, &expected).unwrap_or_else(|error| panic!("{why}: {error}"));
    assert_eq!(output, expected, "{why}");
}

#[track_caller]
fn check_refused<T>(result: Result<T>, cause: &str) {
    let message = result.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(message.contains(cause), "expected an error about `{cause}`, got `{message}`");
}
