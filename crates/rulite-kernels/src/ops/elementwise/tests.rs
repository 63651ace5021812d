use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rulite_cpu::{Arithmetic, Cpu, Isa};
use rulite_graph::options::{Activation, AddOptions, FakeQuantOptions, LeakyReluOptions};
use rulite_graph::{Builtin, Node, Options};
use rulite_tensor::{Affine, Bool, DType, Element, Quantization, Tensor, TensorInfo};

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

fn extreme_floats() -> impl Strategy<Value = f32> {
    prop_oneof![12 => (-40f32..12.0).prop_map(f32::exp2), 2 => Just(1.0 / 32768.0), 1 => prop::num::f32::ANY, 1 => select(&[f32::MAX, 1e-45][..])]
}

fn any_quantization() -> impl Strategy<Value = Quantization> {
    let zero_point = prop_oneof![4 => Just(0), 4 => select(&[127, -128, 255, -32768, 32767][..]), 1 => any::<i32>()];
    (extreme_floats(), zero_point, 0..12usize).prop_map(|(scale, zero_point, layout)| match layout {
        0 | 1 => Quantization::per_channel(layout, [Affine { scale, zero_point }; 3]),
        2 | 3 => Quantization::None,
        _ => Quantization::per_tensor(scale, zero_point),
    })
}

/// Four tensors, mostly of one type, of any quantization and with any bytes.
fn any_tensors() -> impl Strategy<Value = Vec<Tensor>> {
    use DType::*;
    const ALL: &[DType] = &[F32, F64, F16, BF16, F8E4M3, I2, I4, U4, I32, I64, U32, U64, Bool, Complex64, Complex128];
    let dtype = || prop_oneof![select(ALL), select(&[I8, U8, I16][..])];
    let shape = select(vec![vec![], vec![0], vec![3], vec![3, 1], vec![23, 3], vec![2]]);
    let bytes = vec(prop_oneof![any::<u8>(), select(&[0, 0x7F, 0x80, 0xFF][..])], 16);
    let each = (prop::option::weighted(0.2, dtype()), shape, any_quantization(), bytes);
    (dtype(), vec(each, 4)).prop_map(|(usual, tensors)| {
        let tensors = tensors.into_iter().map(|(dtype, shape, quantization, bytes)| {
            let mut tensor = Tensor::zeroed(TensorInfo::new(dtype.unwrap_or(usual), shape)).unwrap();
            tensor.view_mut().into_bytes().iter_mut().zip(bytes.iter().cycle()).for_each(|(to, &byte)| *to = byte);
            tensor.with_quantization(quantization)
        });
        tensors.collect()
    })
}

proptest! {
    #[test]
    fn any_tensors_are_refused_or_give_the_same_integers_everywhere(
        tensors in any_tensors(),
        number in extreme_floats(),
        arithmetic in select(&[Arithmetic::Fast, Arithmetic::Exact][..]),
    ) {
        let output = tensors[3].info();
        for (entry, inputs) in OPERATORS.iter().flat_map(|entry| (1..=3).map(move |inputs| (entry, inputs))) {
            let Entry::Builtin(op, factory) = *entry else { continue };
            let node = Node::new(op, match op {
                Builtin::LeakyRelu => LeakyReluOptions { alpha: -number, ..Default::default() }.into(),
                Builtin::FakeQuant => FakeQuantOptions { min: 0.0, max: number, num_bits: 8, narrow_range: true, ..Default::default() }.into(),
                _ => Options::None,
            });
            let on = |isa| {
                let operator = Standalone::of(factory(&node).unwrap()).cpu(Cpu::with_isa(isa)).arithmetic(arithmetic);
                tensors[..inputs].iter().cloned().fold(operator, Standalone::input).output(output.clone()).run().ok()
            };
            if let Some(portable) = on(Isa::PORTABLE).filter(|_| !matches!(output.dtype, DType::F32 | DType::F16 | DType::BF16)) {
                for isa in Isa::available().skip(1) {
                    prop_assert!(on(isa).is_some_and(|other| other[0].view().bytes() == portable[0].view().bytes()), "{op} on {isa}");
                }
            }
        }
    }
}
