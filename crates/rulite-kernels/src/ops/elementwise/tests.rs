use rulite_graph::options::{Activation, AddOptions};
use rulite_graph::{Builtin, Node, Options};
use rulite_tensor::{Bool, DType, Element, Quantization, Tensor, TensorInfo};

use super::OPERATORS;
use crate::elementwise::Unary;
use crate::flexbuffer::tests::number_map;
use crate::ops::Entry;
use crate::{Result, Standalone};

fn tensor<T: Element>(shape: &[usize], values: &[T]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}

fn run(operator: Result<Standalone>, inputs: &[&Tensor], output: DType) -> Result<Tensor> {
    let operator = inputs.iter().fold(operator?, |operator, &input| operator.input(input.clone()));
    Ok(operator.output(output).run()?.remove(0))
}

#[test]
fn every_listed_operator_has_a_function() {
    for entry in OPERATORS {
        if let Entry::Builtin(op, factory) = *entry {
            assert!(factory(&Node::new(op, Options::None)).is_ok(), "{op}");
        }
    }
}

#[test]
fn a_fused_activation_limits_the_sum() {
    let add = Standalone::new(
        Builtin::Add,
        AddOptions { fused_activation_function: Activation::Relu6, ..Default::default() },
    );
    let sum = run(add, &[&tensor(&[3], &[-3f32, 1.0, 9.0]), &tensor(&[], &[1f32])], DType::F32);
    assert_eq!(sum.unwrap(), tensor(&[3], &[0f32, 2.0, 6.0]));
}

#[test]
fn the_two_selects_line_a_condition_up_differently() {
    let condition = tensor(&[2], &[true, false].map(Bool::from));
    let (a, b) = (tensor(&[2, 2], &[1, 2, 3, 4]), tensor(&[2, 2], &[5, 6, 7, 8]));
    for (op, expected) in [(Builtin::Select, [1, 2, 7, 8]), (Builtin::SelectV2, [1, 6, 3, 8])] {
        let chosen = run(Standalone::new(op, Options::None), &[&condition, &a, &b], DType::I32);
        assert_eq!(chosen.unwrap(), tensor(&[2, 2], &expected), "{op}");
    }
}

#[test]
fn strings_are_compared_after_broadcasting() {
    let (a, b) = (Tensor::from_strings([2, 1], &["a", ""]).unwrap(), Tensor::from_strings([2], &["ab", "a"]).unwrap());
    let differ = run(Standalone::new(Builtin::NotEqual, Options::None), &[&a, &b], DType::Bool);
    assert_eq!(differ.unwrap(), tensor(&[2, 2], &[true, false, true, true].map(Bool::from)));
}

#[test]
fn add_n_sums_tensors_of_one_shape() {
    let (add, a) = (|| Standalone::new(Builtin::AddN, Options::None), tensor(&[2], &[1, 2]));
    assert_eq!(run(add(), &[&a, &a, &a], DType::I32).unwrap(), tensor(&[2], &[3, 6]));
    assert!(run(add(), &[&a, &tensor(&[1], &[1])], DType::I32).is_err());
}

#[test]
fn numeric_verify_gives_errors_and_fails_on_large_ones() {
    let quantized = tensor(&[2], &[2i8, 4]).with_quantization(Quantization::per_tensor(0.5, 0));
    let verify = |tolerance| {
        let options = Options::Custom(number_map(&[("log_if_failed", 1.0), ("tolerance", tolerance)]).into());
        run(Standalone::new("NumericVerify", options), &[&quantized, &tensor(&[2], &[1f32, 3.0])], DType::F32)
    };
    assert_eq!(verify(2.0).unwrap(), tensor(&[2], &[0f32, -1.0]));
    assert!(verify(1.0).unwrap_err().to_string().contains("element 1 is off by -1"));
}

#[test]
fn only_a_function_of_every_byte_has_a_table() {
    let info = TensorInfo::new(DType::I8, [1]).with_quantization(Quantization::per_tensor(1.0, 0));
    let table = |op| Unary::of(&Node::new(op, Options::None)).unwrap().table(&info, &info).unwrap();
    assert_eq!(table(Builtin::Relu6).map(|table| [table[5], table[7], table[255]]), Some([5, 6, 0]));
    assert_eq!(table(Builtin::Sqrt), None);
}
