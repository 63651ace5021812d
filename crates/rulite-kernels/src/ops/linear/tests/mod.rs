//! Every operator, in every scheme, is held against the same sums of real numbers.

mod convolutions;
mod products;

use proptest::prelude::*;
use rulite_cpu::Isa;
use rulite_tensor::DType::{F16, F32, I2, I4, I8, I16, I32, I64, U8};
use rulite_tensor::{Affine, DType, Quantization, Tensor, TensorInfo, f16};

use crate::{Arithmetic, Cpu, Standalone};

const INPUT_SCALE: f32 = 0.25;
const GREATEST_INPUT: i64 = 31;
const GREATEST_WEIGHT: i64 = 7;

/// The types of the input, filter, bias and output.
type Types = [DType; 4];

/// What convolutions and fully connected layers all take.
const LAYER_TYPES: &[Types] = &[
    [F32, F32, F32, F32],
    [F32, F16, F32, F32],
    [F16, F16, F16, F16],
    [F32, I8, F32, F32],
    [F32, I4, F32, F32],
    [I8, I8, I32, I8],
    [I8, I4, I32, I8],
    [U8, U8, I32, U8],
    [I16, I8, I64, I16],
    [I16, I8, I32, I16],
];

/// A tensor, and the real numbers that it stands for.
struct Operand {
    tensor: Tensor,
    reals: Vec<f64>,
}

/// All the choices that must not change a result by more than its rounding.
#[derive(Clone, Debug)]
struct Setting {
    types: Types,
    per_channel: bool,
    constant_filter: bool,
    has_bias: bool,
    arithmetic: Arithmetic,
    isa: Isa,
    seed: u64,
}

fn settings(types: Vec<Types>) -> impl Strategy<Value = Setting> {
    let (types, isas) = (prop::sample::select(types), prop::sample::select(Vec::from_iter(Isa::available())));
    (types, isas, any::<[bool; 4]>(), any::<u64>()).prop_map(|(types, isa, flags, seed)| {
        let [per_channel, constant_filter, has_bias, exact] = flags;
        let arithmetic = if exact { Arithmetic::Exact } else { Arithmetic::Fast };
        Setting { types, per_channel: per_channel && types[1] != U8, constant_filter, has_bias, arithmetic, isa, seed }
    })
}

impl Setting {
    fn input(&self, shape: &[usize]) -> Operand {
        self.operand(self.types[0], shape, GREATEST_INPUT, 0, None, |_| INPUT_SCALE)
    }

    fn filter(&self, shape: &[usize], axis: usize) -> Operand {
        let axis = self.per_channel.then_some(axis);
        self.operand(self.types[1], shape, GREATEST_WEIGHT, 1, axis, |channel| self.filter_scale(channel))
    }

    fn bias(&self, channels: usize) -> Operand {
        let greatest = if self.has_bias { 200 } else { 0 };
        self.operand(self.types[2], &[channels], greatest, 2, Some(0), |channel| {
            INPUT_SCALE * self.filter_scale(channel)
        })
    }

    fn output(&self) -> TensorInfo {
        let quantization = match self.types[3] {
            I8 => Quantization::per_tensor(INPUT_SCALE, -5),
            U8 => Quantization::per_tensor(INPUT_SCALE, 120),
            I16 => Quantization::per_tensor(1.0 / 64.0, 0),
            _ => Quantization::None,
        };
        TensorInfo::from(self.types[3]).with_quantization(quantization)
    }

    fn filter_scale(&self, channel: usize) -> f32 {
        if self.per_channel && channel % 2 == 1 { 1.0 / 32.0 } else { 1.0 / 16.0 }
    }

    /// Whole multiples of a scale, which every type holds exactly. The input is the tensor at `position` 0.
    fn operand(
        &self,
        dtype: DType,
        shape: &[usize],
        greatest: i64,
        position: u64,
        axis: Option<usize>,
        scale: impl Fn(usize) -> f32,
    ) -> Operand {
        let mut state = self.seed ^ position;
        let steps = Vec::from_iter((0..shape.iter().product::<usize>()).map(|_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            // Two bits hold only -2 to 1.
            let [least, greatest] = if dtype == I2 { [-2, 1] } else { [-greatest, greatest] };
            (state >> 33) as i64 % (greatest - least + 1) + least
        }));
        let channel = |at: usize| axis.map_or(0, |axis| at / shape[axis + 1..].iter().product::<usize>() % shape[axis]);
        let reals =
            Vec::from_iter(steps.iter().enumerate().map(|(at, &step)| step as f64 * f64::from(scale(channel(at)))));
        let zero_point = match dtype {
            U8 => 131,
            I8 if position == 0 => -9,
            _ => 0,
        };
        let stored = |step: &i64| (step + i64::from(zero_point)).to_le_bytes().into_iter().take(dtype.alignment());
        let bytes: Vec<u8> = match dtype {
            F32 => reals.iter().flat_map(|&real| (real as f32).to_le_bytes()).collect(),
            F16 => reals.iter().flat_map(|&real| f16::from_f64(real).to_le_bytes()).collect(),
            I2 => steps.chunks(4).map(|four| four.iter().rfold(0, |byte, &step| byte << 2 | step as u8 & 3)).collect(),
            I4 => steps.chunks(2).map(|pair| pair.iter().rfold(0, |byte, &step| byte << 4 | step as u8 & 15)).collect(),
            _ => steps.iter().flat_map(stored).collect(),
        };
        let affine = |channel| Affine { scale: scale(channel), zero_point };
        let quantization = match (dtype, axis) {
            (F32 | F16, _) => Quantization::None,
            (_, Some(axis)) => Quantization::per_channel(axis, (0..shape[axis]).map(affine)),
            (_, None) => Quantization::PerTensor(affine(0)),
        };
        let info = TensorInfo::new(dtype, shape).with_quantization(quantization);
        Operand { tensor: Tensor::from_bytes(info, &bytes).unwrap(), reals }
    }

    fn with_filter(&self, node: Standalone, filter: &Operand) -> Standalone {
        if self.constant_filter { node.constant(filter.tensor.clone()) } else { node.input(filter.tensor.clone()) }
    }

    fn with_bias(&self, node: Standalone, bias: &Operand) -> Standalone {
        if self.has_bias { node.constant(bias.tensor.clone()) } else { node.omitted() }
    }

    fn run(&self, node: Standalone) -> Tensor {
        self.run_all(node.output(self.output())).remove(0)
    }

    /// Runs a node whose outputs are already declared.
    fn run_all(&self, node: Standalone) -> Vec<Tensor> {
        node.cpu(Cpu::with_isa(self.isa)).arithmetic(self.arithmetic).run().unwrap()
    }

    /// Runs a node whose results are sums of `terms` products each.
    fn check(&self, node: Standalone, shape: &[usize], expected: &[f64], terms: usize) {
        self.check_output(&self.run(node), shape, expected, terms);
    }

    fn check_output(&self, output: &Tensor, shape: &[usize], expected: &[f64], terms: usize) {
        assert_eq!(**output.shape(), *shape);
        let Affine { scale, zero_point } =
            self.output().quantization.affine().unwrap_or(Affine { scale: 1.0, zero_point: 0 });
        let (tolerance, [least, greatest]) = match self.types {
            [F32, F32 | F16, ..] => (0.0, [f64::MIN, f64::MAX]),
            [F16, ..] => (0.04, [f64::MIN, f64::MAX]),
            // Each input is off by up to half a step of its own quantization, which is under 1/32.
            [F32, ..] => ((terms as f64).sqrt() * 0.03, [f64::MIN, f64::MAX]),
            [.., I8] => (0.75, [-128.0, 127.0]),
            [.., U8] => (0.75, [0.0, 255.0]),
            _ => (0.75, [-32768.0, 32767.0]),
        };
        for (at, (got, expected)) in numbers(output).into_iter().zip(expected).enumerate() {
            let expected = (expected / f64::from(scale) + f64::from(zero_point)).clamp(least, greatest);
            assert!((got - expected).abs() <= tolerance, "element {at} is {got}, not {expected}");
        }
    }
}

/// The elements as they are stored.
fn numbers(tensor: &Tensor) -> Vec<f64> {
    fn widen<T: rulite_tensor::Element + Into<f64>>(tensor: &Tensor) -> Vec<f64> {
        tensor.data::<T>().unwrap().iter().map(|&value| value.into()).collect()
    }
    match tensor.dtype() {
        F16 => widen::<f16>(tensor),
        I8 => widen::<i8>(tensor),
        U8 => widen::<u8>(tensor),
        I16 => widen::<i16>(tensor),
        _ => widen::<f32>(tensor),
    }
}

/// Every index into a shape, in row-major order.
fn indices<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    let index =
        move |at: usize| std::array::from_fn(|axis| at / shape[axis + 1..].iter().product::<usize>() % shape[axis]);
    (0..shape.iter().product()).map(index)
}

/// Where an index lies in row-major order.
fn offset<const N: usize>(shape: [usize; N], index: [usize; N]) -> usize {
    shape.into_iter().zip(index).fold(0, |offset, (len, at)| offset * len + at)
}
