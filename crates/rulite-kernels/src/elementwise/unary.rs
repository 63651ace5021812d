//! Functions of one element.

use std::sync::Arc;

use bytemuck::Pod;
use num_traits::{AsPrimitive, Float, PrimInt, Signed, WrappingNeg};
use rulite_cpu::internal::Elementary;
use rulite_cpu::{Activation, Arithmetic, Isa};
use rulite_tensor::{Bool, DType, TensorInfo, f16};

use super::kernel::{Cost, Kernel, Run};
use super::quantized_binary::is_quantized;
use super::{Plan, cast, quantize, quantized_unary};
use crate::Result;
use crate::error::{ensure, unsupported};
use crate::types::{require_type, with_type};

/// A function of one element.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Unary {
    /// One of the functions that neural networks apply to floating-point and to quantized values.
    Activation(Activation),
    /// -1, 0 or 1.
    Sign,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds to the nearest integer, ties to even.
    Round,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// Logical negation.
    Not,
    /// The real part of a complex number.
    Real,
    /// The imaginary part of a complex number.
    Imag,
    /// The magnitude of a complex number.
    ComplexAbs,
    /// How many of these ascending boundaries are at or below the element, as an int32.
    Bucketize(Arc<[f32]>),
    /// Converts to the output's type, ignoring quantization. Integers wrap; floats saturate and round toward zero.
    Cast,
    /// Converts floats, or quantized values, to the output's quantization. Between `f32` and `f16` it is a cast.
    Quantize,
    /// Converts quantized values, or narrow floats, to `f32` or `f16`.
    Dequantize,
    /// Rounds floats to what a quantized tensor could hold.
    FakeQuantize {
        /// The least and greatest value, which are moved so that zero is held exactly.
        range: [f32; 2],
        /// The width of the integers, from 2 to 16.
        bits: u32,
        /// Whether the least integer is left unused.
        narrow: bool,
    },
}

impl From<Activation> for Unary {
    fn from(activation: Activation) -> Self {
        Self::Activation(activation)
    }
}

impl Unary {
    pub(crate) fn plan(&self, input: &TensorInfo, output: &TensorInfo, arithmetic: Arithmetic) -> Result<Plan<1>> {
        Plan::new(self.kernel(input, output, arithmetic)?, [input], output.dtype)
    }

    /// The vector kernel that computes the function of `f32`, if there is one.
    pub(crate) fn activation(&self) -> Option<Activation> {
        if let Self::Activation(activation) = self { Some(*activation) } else { None }
    }

    /// The result for each byte, if the input and output are 8-bit integers and every byte has one.
    pub(crate) fn table(&self, input: &TensorInfo, output: &TensorInfo) -> Result<Option<[u8; 256]>> {
        let is_byte = |info: &TensorInfo| matches!(info.dtype, DType::I8 | DType::U8);
        if !is_byte(input) || !is_byte(output) {
            return Ok(None);
        }
        let kernel = self.kernel(input, output, Arithmetic::Exact)?;
        let (bytes, mut table): ([u8; 256], _) = (std::array::from_fn(|byte| byte as u8), [0; 256]);
        kernel.work.run(Run::new(Isa::PORTABLE, 0, [Some(&bytes)], &mut table));
        Ok(kernel.domain.is_none().then_some(table))
    }

    fn kernel(&self, input: &TensorInfo, output: &TensorInfo, arithmetic: Arithmetic) -> Result<Kernel<1>> {
        let dtype = input.dtype;
        match self {
            Self::Cast => return cast::kernel(dtype, output.dtype),
            Self::Quantize if matches!(dtype, DType::F32 | DType::F16) => {
                return quantize::quantizer(input, output, arithmetic);
            }
            Self::Quantize => return quantized_unary::requantizer(input, output),
            Self::Dequantize => return quantize::dequantizer(input, output.dtype, arithmetic),
            Self::Real | Self::Imag | Self::ComplexAbs => return self.of_complex(dtype, output.dtype),
            Self::Bucketize(boundaries) => return bucketizer(boundaries.clone(), dtype, output.dtype),
            _ => require_type("output", output.dtype, &[dtype])?,
        }
        let kernel = match (self, dtype) {
            (&Self::FakeQuantize { range, bits, narrow }, DType::F32) => {
                Some(quantize::fake_quantizer(range, bits, narrow)?)
            }
            (_, DType::F32) => self.of_floats(dtype),
            (_, DType::F16) if *self != Self::Sign => self.of_floats(dtype),
            (_, DType::F16 | DType::BF16) => {
                self.of_floats(DType::F32).map(|kernel| cast::narrowed(kernel, dtype)).transpose()?
            }
            (Self::Sign, DType::F64) => Some(Kernel::each(sign::<f64>)),
            (Self::Not, DType::Bool) => Some(Kernel::each(|x: Bool| Bool::from(!x.get()))),
            // LiteRT negates the integers themselves.
            (&Self::Activation(activation), _) if activation != Activation::Neg && is_quantized([input, output]) => {
                Some(quantized_unary::activation(activation, input, output)?)
            }
            _ => with_type!(dtype, T in [i8, i16, i32, i64] => Ok(self.of_integer::<T>()))?,
        };
        let plain = if input.quantization.is_none() { "plain " } else { "" };
        kernel.ok_or_else(|| unsupported!("{self:?} of {plain}{dtype}"))
    }

    /// `dtype` is `f32` or, but for the sign, `f16`.
    fn of_floats(&self, dtype: DType) -> Option<Kernel<1>> {
        use Activation::*;
        macro_rules! applying {
            ($function:expr, $cost:expr) => {
                match dtype {
                    DType::F16 => Kernel::new($cost, move |run| $function.apply::<f16>(run.isa, run.in_out())),
                    _ => Kernel::new($cost, move |run| $function.apply::<f32>(run.isa, run.in_out())),
                }
            };
        }
        let elementary = |function: Elementary, cost| applying!(function, cost);
        let kernel = match *self {
            Self::Activation(activation) => {
                let light = matches!(activation, Clamp(..) | LeakyRelu(_) | HardSwish | Abs | Neg | Square);
                applying!(activation, if light { Cost::Light } else { Cost::Medium })
            }
            Self::Sign => Kernel::each_vectorized(sign::<f32>),
            Self::Floor => elementary(Elementary::Floor, Cost::Light),
            Self::Ceil => elementary(Elementary::Ceil, Cost::Light),
            Self::Round => elementary(Elementary::Round, Cost::Light),
            Self::Sin => elementary(Elementary::Sin, Cost::Medium),
            Self::Cos => elementary(Elementary::Cos, Cost::Medium),
            _ => return None,
        };
        Some(kernel.in_place())
    }

    fn of_integer<T: PrimInt + Signed + WrappingNeg + Pod>(&self) -> Option<Kernel<1>> {
        match self {
            Self::Activation(Activation::Neg) => Some(Kernel::each(|x: T| x.wrapping_neg())),
            Self::Activation(Activation::Abs) => Some(Kernel::each(|x: T| x.max(x.wrapping_neg()))),
            Self::Sign => Some(Kernel::each(|x: T| x.signum())),
            _ => None,
        }
    }

    fn of_complex(&self, input: DType, output: DType) -> Result<Kernel<1>> {
        fn of<T: Float + Pod>(function: &Unary) -> Kernel<1> {
            match function {
                Unary::Real => Kernel::converting(|[real, _]: [T; 2]| real),
                Unary::Imag => Kernel::converting(|[_, imaginary]: [T; 2]| imaginary),
                _ => Kernel::converting(|[real, imaginary]: [T; 2]| real.hypot(imaginary)).costing(Cost::Heavy),
            }
        }
        require_type("input", input, &[DType::Complex64, DType::Complex128])?;
        let single = input == DType::Complex64;
        require_type("output", output, &[if single { DType::F32 } else { DType::F64 }])?;
        Ok(match (single, self) {
            (true, Self::ComplexAbs) => Kernel::converting_vectorized(magnitude),
            (true, _) => of::<f32>(self),
            (false, _) => of::<f64>(self),
        })
    }
}

/// `hypot`, without a call: in `f64` the squares can neither overflow nor vanish.
#[inline(always)]
fn magnitude([real, imaginary]: [f32; 2]) -> f32 {
    let root = (f64::from(real) * f64::from(real) + f64::from(imaginary) * f64::from(imaginary)).sqrt() as f32;
    if real.is_infinite() | imaginary.is_infinite() { f32::INFINITY } else { root }
}

fn sign<T: Float>(x: T) -> T {
    if x.is_zero() { T::zero() } else { x.signum() }
}

fn bucketizer(boundaries: Arc<[f32]>, input: DType, output: DType) -> Result<Kernel<1>> {
    /// Elements are compared with the boundaries as `F`.
    fn of<T: Pod + AsPrimitive<F>, F: Float + From<f32> + 'static>(boundaries: Arc<[f32]>) -> Kernel<1> {
        Kernel::converting(move |x: T| {
            boundaries.partition_point(|&boundary| x.as_() >= boundary.into() || x.as_().is_nan()) as i32
        })
    }
    require_type("output", output, &[DType::I32])?;
    ensure!(boundaries.is_sorted(), "the boundaries must be in ascending order");
    match input {
        DType::F64 => Ok(of::<f64, f64>(boundaries)),
        _ => with_type!(input, T in [f32, i32, i64] => Ok(of::<T, f32>(boundaries))),
    }
}
