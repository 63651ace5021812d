//! Functions of two elements.

use bytemuck::Pod;
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingMul, WrappingSub, Zero};
use rulite_cpu::Arithmetic;
use rulite_cpu::internal::{FloatBinary, IntegerBinary};
use rulite_tensor::{Bool, Complex32, DType, TensorInfo, f16};

use super::kernel::{Cost, Kernel, zip};
use super::{Comparison, Plan, cast, quantized_binary};
use crate::Result;
use crate::error::{ensure, unsupported};
use crate::types::{UNBOUNDED, require_type, with_type};

pub(super) const ZERO_DIVISOR: &str = "is zero, and integers cannot be divided by zero";

/// A function of two elements `a` and `b`. Integer arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BinaryFunction {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`, which integers round toward zero.
    Div,
    /// `a / b`, rounded down.
    FloorDiv,
    /// What `FloorDiv` leaves over. It has the sign of `b`.
    FloorMod,
    /// `a` to the power `b`.
    Pow,
    /// The lesser.
    Minimum,
    /// The greater.
    Maximum,
    /// `(a - b)^2`.
    SquaredDifference,
    /// The angle of the point `(b, a)`.
    Atan2,
    /// `a`, times `b` if `a` is negative.
    Prelu,
    /// Logical or bitwise.
    And,
    /// Logical or bitwise.
    Or,
    /// Logical or bitwise.
    Xor,
    /// `a << b`, or zero if `b` is negative or too large.
    ShiftLeft,
    /// `a >> b`, with `b` limited to the width of the type.
    ShiftRight,
    /// Whether a relation holds.
    Compare(Comparison),
}

/// A function of two elements, and limits on its results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Binary {
    pub(crate) function: BinaryFunction,
    pub(crate) bounds: [f32; 2],
    pub(crate) scaling: Scaling,
}

/// What becomes of quantized operands' scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scaling {
    General,
    /// As `General`, but int16 operands whose scales are powers of two are aligned by a shift.
    PowersOfTwo,
    /// The integers are taken as they are.
    Ignored,
}

impl From<BinaryFunction> for Binary {
    fn from(function: BinaryFunction) -> Self {
        Self::clamped(function, f32::NEG_INFINITY, f32::INFINITY)
    }
}

impl Binary {
    /// The function with its results limited to `[min, max]`. Only `Add`, `Sub`, `Mul` and `Div` take finite limits.
    pub fn clamped(function: BinaryFunction, min: f32, max: f32) -> Self {
        Self { function, bounds: [min, max], scaling: Scaling::General }
    }

    pub(crate) fn plan(self, inputs: [&TensorInfo; 2], output: &TensorInfo, arithmetic: Arithmetic) -> Result<Plan<2>> {
        use BinaryFunction::*;
        let (Self { function, bounds: [min, max], .. }, dtype) = (self, inputs[0].dtype);
        ensure!(min <= max, "the lower limit {min} is above the upper limit {max}");
        let can_clamp = matches!(function, Add | Sub | Mul | Div) && !matches!(dtype, DType::Bool | DType::Complex64);
        if self.bounds != UNBOUNDED && !can_clamp {
            return Err(unsupported!("an activation after {function:?} of {dtype}"));
        }
        let rescales = matches!(function, Add | Sub | Mul | Div | SquaredDifference | Prelu);
        if rescales
            && self.scaling != Scaling::Ignored
            && quantized_binary::is_quantized([inputs[0], inputs[1], output])
        {
            return Plan::new(quantized_binary::kernel(self, inputs, output, arithmetic)?, inputs, output.dtype);
        }
        require_type("second input", inputs[1].dtype, &[dtype])?;
        require_type("output", output.dtype, &[if matches!(function, Compare(_)) { DType::Bool } else { dtype }])?;
        if let Some(kernel) = self.of_vectors(dtype) {
            return Plan::new(kernel, inputs, output.dtype);
        }
        let kernel = match (function, dtype) {
            (Compare(comparison), _) => Some(comparison.kernel(inputs)?),
            (_, DType::F32) => self.of_f32(),
            (_, DType::F16 | DType::BF16) => self.of_f32().map(|kernel| cast::narrowed(kernel, dtype)).transpose()?,
            (_, DType::F64) => self.of_f64(),
            (_, DType::Bool) => self.of_bool(),
            (Mul, DType::Complex64) => Some(Kernel::pairs(|a: Complex32, b: Complex32| a * b)),
            (Minimum, DType::I8) => Some(Kernel::pairs_vectorized(i8::min)),
            (Maximum, DType::I8) => Some(Kernel::pairs_vectorized(i8::max)),
            _ => with_type!(dtype, T in [i8, i16, i32, i64, u8, u16, u32, u64] => Ok(self.of_integer::<T>()))?,
        };
        Plan::new(kernel.ok_or_else(|| unsupported!("{function:?} of {dtype}"))?, inputs, output.dtype)
    }

    /// The vector kernel that computes the function of `f32`, if there is one.
    pub(crate) fn float_binary(self) -> Option<FloatBinary> {
        match self.function {
            BinaryFunction::Add => Some(FloatBinary::Add),
            BinaryFunction::Sub => Some(FloatBinary::Sub),
            BinaryFunction::Mul => Some(FloatBinary::Mul),
            BinaryFunction::Div => Some(FloatBinary::Div),
            BinaryFunction::Minimum => Some(FloatBinary::Minimum),
            BinaryFunction::Maximum => Some(FloatBinary::Maximum),
            BinaryFunction::SquaredDifference => Some(FloatBinary::SquaredDifference),
            BinaryFunction::Prelu => Some(FloatBinary::Prelu),
            _ => None,
        }
    }

    fn of_vectors(self, dtype: DType) -> Option<Kernel<2>> {
        let (function, bounds) = (self.float_binary()?, self.bounds);
        Some(match (dtype, IntegerBinary::new(function)) {
            (DType::F32, _) => Kernel::of_operands::<f32>(move |isa, operands| function.apply(isa, operands, bounds)),
            (DType::F16, _) => Kernel::of_operands::<f16>(move |isa, operands| function.apply(isa, operands, bounds)),
            (DType::I32, Some(function)) => Kernel::of_operands(move |isa, operands| {
                function.apply(isa, operands, bounds.map(|bound| bound as i32))
            }),
            _ => return None,
        })
    }

    fn of_f32(self) -> Option<Kernel<2>> {
        if let Some(kernel) = self.of_vectors(DType::F32) {
            return Some(kernel);
        }
        let kernel = match self.function {
            BinaryFunction::FloorDiv => Kernel::pairs(|a: f32, b: f32| (f64::from(a) / f64::from(b)).floor() as f32),
            BinaryFunction::FloorMod => Kernel::pairs(floor_mod),
            BinaryFunction::Atan2 => Kernel::pairs(f32::atan2),
            BinaryFunction::Pow => Kernel::new(Cost::Heavy, |run| {
                // Normalization and GELU are often written with squares and cubes.
                let exponents = run.input::<f32>(1);
                let all_are = |wanted: f32| exponents.iter().fold(true, |all, &exponent| all & (exponent == wanted));
                match exponents.first() {
                    Some(2.0) if all_are(2.0) => zip(run, |a: f32, _: f32| a * a),
                    Some(3.0) if all_are(3.0) => zip(run, |a: f32, _: f32| a * a * a),
                    _ => zip(run, f32::powf),
                }
            }),
            _ => return None,
        };
        Some(kernel.costing(Cost::Heavy))
    }

    fn of_f64(self) -> Option<Kernel<2>> {
        let [min, max] = self.bounds.map(f64::from);
        let function: fn(f64, f64) -> f64 = match self.function {
            BinaryFunction::Add => |a, b| a + b,
            BinaryFunction::Sub => |a, b| a - b,
            BinaryFunction::Mul => |a, b| a * b,
            BinaryFunction::Div => |a, b| a / b,
            BinaryFunction::Minimum => |a, b| if a < b { a } else { b },
            BinaryFunction::Maximum => |a, b| if a > b { a } else { b },
            BinaryFunction::Atan2 => f64::atan2,
            _ => return None,
        };
        Some(Kernel::pairs(move |a, b| function(a, b).clamp(min, max)))
    }

    fn of_bool(self) -> Option<Kernel<2>> {
        use BinaryFunction::*;
        match self.function {
            And | Mul | Minimum => Some(Kernel::pairs(|a: Bool, b: Bool| Bool::from(a.get() & b.get()))),
            Or | Add | Maximum => Some(Kernel::pairs(|a: Bool, b: Bool| Bool::from(a.get() | b.get()))),
            Xor => Some(Kernel::pairs(|a: Bool, b: Bool| Bool::from(a != b))),
            _ => None,
        }
    }

    fn of_integer<T: Integer>(self) -> Option<Kernel<2>>
    where
        f32: AsPrimitive<T>,
    {
        use BinaryFunction::*;
        let ([min, max], zero, bits) = (self.bounds.map(f32::as_), T::zero(), 8 * size_of::<T>());
        let dividing = |kernel: Kernel<2>| kernel.costing(Cost::Heavy).refusing(ZERO_DIVISOR, |b: T| b.is_zero());
        Some(match self.function {
            Add => Kernel::pairs(move |a: T, b: T| a.wrapping_add(&b).max(min).min(max)),
            Sub => Kernel::pairs(move |a: T, b: T| a.wrapping_sub(&b).max(min).min(max)),
            Mul => Kernel::pairs(move |a: T, b: T| a.wrapping_mul(&b).max(min).min(max)),
            Div => dividing(Kernel::pairs(move |a: T, b: T| divide(a, b).0.max(min).min(max))),
            FloorDiv => dividing(Kernel::pairs(|a: T, b: T| floor_divide(a, b).0)),
            FloorMod => dividing(Kernel::pairs(|a: T, b: T| floor_divide(a, b).1)),
            Pow => Kernel::pairs(power::<T>).refusing("is a negative exponent of an integer", move |b: T| b < zero),
            Minimum => Kernel::pairs(T::min),
            Maximum => Kernel::pairs(T::max),
            SquaredDifference => Kernel::pairs(|a: T, b: T| a.wrapping_sub(&b).wrapping_mul(&a.wrapping_sub(&b))),
            And => Kernel::pairs(T::bitand),
            Or => Kernel::pairs(T::bitor),
            Xor => Kernel::pairs(T::bitxor),
            ShiftLeft => Kernel::pairs(move |a: T, b: T| b.to_usize().filter(|&b| b < bits).map_or(zero, |b| a << b)),
            ShiftRight => Kernel::pairs(move |a: T, b: T| a >> b.max(zero).to_usize().unwrap_or(bits).min(bits - 1)),
            Atan2 | Prelu | Compare(_) => return None,
        })
    }
}

trait Integer: PrimInt + WrappingAdd + WrappingSub + WrappingMul + Pod + Send + Sync {}
impl<T: PrimInt + WrappingAdd + WrappingSub + WrappingMul + Pod + Send + Sync> Integer for T {}

/// The quotient, rounded toward zero, and the remainder. The least integer divided by -1 wraps to itself.
fn divide<T: Integer>(a: T, b: T) -> (T, T) {
    let quotient = a.checked_div(&b).unwrap_or(a);
    (quotient, a.wrapping_sub(&quotient.wrapping_mul(&b)))
}

fn floor_divide<T: Integer>(a: T, b: T) -> (T, T) {
    let (quotient, remainder) = divide(a, b);
    if opposes(remainder, b) { (quotient - T::one(), remainder + b) } else { (quotient, remainder) }
}

fn floor_mod(a: f32, b: f32) -> f32 {
    let remainder = a % b;
    if opposes(remainder, b) { remainder + b } else { remainder }
}

/// Whether a remainder's sign is not the divisor's.
fn opposes<T: Zero + PartialOrd>(remainder: T, divisor: T) -> bool {
    !remainder.is_zero() && (remainder < T::zero()) != (divisor < T::zero())
}

fn power<T: Integer>(mut base: T, mut exponent: T) -> T {
    let mut result = T::one();
    while exponent > T::zero() {
        if exponent & T::one() == T::one() {
            result = result.wrapping_mul(&base);
        }
        (base, exponent) = (base.wrapping_mul(&base), exponent >> 1);
    }
    result
}
