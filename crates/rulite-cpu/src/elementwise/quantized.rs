//! Functions of two quantized values.

use rulite_tensor::{Affine, DType};

use super::run::{Operands, Run, vectorized, vectorized_lines};
use crate::multiplier::Multiplier;
use crate::simd::{Floats, Ints, Lane, Simd};
use crate::{Arithmetic, Isa};

/// The integer types that activations are quantized to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantized {
    /// `i8`.
    I8,
    /// `u8`.
    U8,
    /// `i16`.
    I16,
}

impl Quantized {
    /// The one that is `dtype`, if any.
    pub fn of(dtype: DType) -> Option<Self> {
        match dtype {
            DType::I8 => Some(Self::I8),
            DType::U8 => Some(Self::U8),
            DType::I16 => Some(Self::I16),
            _ => None,
        }
    }

    pub(super) fn range(self) -> [i32; 2] {
        match self {
            Self::I8 => [-128, 127],
            Self::U8 => [0, 255],
            Self::I16 => [-32768, 32767],
        }
    }
}

/// `with_lane!(quantized, T => expression)` evaluates the expression with `T` as the Rust type.
macro_rules! with_lane {
    ($quantized:expr, $name:ident => $body:expr) => {
        match $quantized {
            Quantized::I8 => with_lane!(@ $name = i8, $body),
            Quantized::U8 => with_lane!(@ $name = u8, $body),
            Quantized::I16 => with_lane!(@ $name = i16, $body),
        }
    };
    (@ $name:ident = $lane:ty, $body:expr) => {{
        type $name = $lane;
        $body
    }};
}
pub(super) use with_lane;

/// How the operands and the result of a [`QuantizedBinary`] are quantized. Zero points and bounds are limited to the
/// range of the type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuantizedTypes {
    /// The type of all three.
    pub element: Quantized,
    /// The left and right operand.
    pub inputs: [Affine; 2],
    /// The result.
    pub output: Affine,
    /// The least and greatest integer to give.
    pub bounds: [i32; 2],
}

impl QuantizedTypes {
    /// The scales of the operands and of the result, in the precision that LiteRT combines them in.
    pub fn scales(&self) -> [f64; 3] {
        [self.inputs[0], self.inputs[1], self.output].map(|affine| affine.scale.into())
    }
}

/// A function of two quantized values, with its constants worked out. int16 is exact in either arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct QuantizedBinary {
    element: Quantized,
    zero_points: [i32; 3],
    bounds: [i32; 2],
    formula: Formula,
}

/// What is made of the operands `a` and `b`, from which all but `FastSum` first take their zero points.
#[derive(Clone, Copy, Debug)]
enum Formula {
    /// `(bias + a * weights[0] + b * weights[1]) >> shift`.
    FastSum { weights: [i16; 2], bias: i32, shift: i32 },
    /// `a * b * scale`, in `f32`.
    FastProduct { scale: f32 },
    /// Each is raised by `headroom` bits and brought to a common scale, before they are combined and rescaled.
    Aligned { headroom: i32, inputs: [Multiplier; 2], combination: Combination, output: Multiplier },
    /// `a * b`, rescaled.
    Product(Multiplier),
    /// `a` or, if that is negative, `a * b`, each rescaled.
    Prelu { positive: Multiplier, negative: Multiplier },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Combination {
    Sum,
    Difference,
    SquaredDifference,
}

impl QuantizedBinary {
    /// `a + b`.
    pub fn add(types: &QuantizedTypes, arithmetic: Arithmetic) -> Self {
        Self::sum(types, arithmetic, Combination::Sum)
    }

    /// `a - b`.
    pub fn sub(types: &QuantizedTypes, arithmetic: Arithmetic) -> Self {
        Self::sum(types, arithmetic, Combination::Difference)
    }

    /// `a * b`.
    pub fn mul(types: &QuantizedTypes, arithmetic: Arithmetic) -> Self {
        let [a, b, output] = types.scales();
        let scale = a * b / output;
        // Past this scale, the product of two bytes may not fit 32 bits.
        let fast = is_fast(types, arithmetic) && scale < 32768.0;
        Self::new(
            types,
            if fast { Formula::FastProduct { scale: scale as f32 } } else { Formula::Product(Multiplier::new(scale)) },
        )
    }

    /// `(a - b)^2`.
    pub fn squared_difference(types: &QuantizedTypes) -> Self {
        Self::aligned(types, if types.element == Quantized::I16 { 0 } else { 7 }, Combination::SquaredDifference)
    }

    /// `a`, times `b` if `a` is negative.
    pub fn prelu(types: &QuantizedTypes) -> Self {
        let [a, b, output] = types.scales();
        let [positive, negative] = [a / output, a * b / output].map(Multiplier::new);
        Self::new(types, Formula::Prelu { positive, negative })
    }

    /// Whether [`apply`](Self::apply) takes operands in lines.
    pub fn takes_lines(&self) -> bool {
        matches!(self.formula, Formula::FastSum { .. } | Formula::FastProduct { .. })
    }

    /// Applies the function to the elements in these bytes.
    pub fn apply(&self, isa: Isa, operands: Operands<'_, u8>) {
        with_lane!(self.element, T => self.apply_to::<T>(isa, operands.cast()));
    }

    fn new(types: &QuantizedTypes, formula: Formula) -> Self {
        let [least, greatest] = types.element.range();
        let zero_points =
            [types.inputs[0], types.inputs[1], types.output].map(|affine| affine.zero_point.clamp(least, greatest));
        let bounds = types.bounds.map(|bound| bound.clamp(least, greatest));
        Self { element: types.element, zero_points, bounds, formula }
    }

    fn aligned(types: &QuantizedTypes, headroom: i32, combination: Combination) -> Self {
        let [a, b, output] = types.scales();
        let common = 2.0 * a.max(b);
        let unit = common / f64::from(1 << headroom);
        let combined = if combination == Combination::SquaredDifference { unit * unit } else { unit };
        let inputs = [a, b].map(|scale| Multiplier::new(scale / common));
        let output = Multiplier::new(combined / output);
        Self::new(types, Formula::Aligned { headroom, inputs, combination, output })
    }

    fn sum(types: &QuantizedTypes, arithmetic: Arithmetic, combination: Combination) -> Self {
        let mut sum = Self::aligned(types, if types.element == Quantized::I16 { 15 } else { 20 }, combination);
        let [a, b, output] = types.scales();
        let ratios = [a / output, b / output];
        let larger = ratios[0].max(ratios[1]);
        // Within these ratios, weights of 15 bits are off by less than a sixteenth of a step in all.
        if is_fast(types, arithmetic) && (1.0 / 256.0..7.99).contains(&larger) {
            let shift = 15 - Multiplier::new(larger * 1.001).shift;
            let [a, b] = ratios.map(|ratio| (ratio * f64::from(1 << shift)).round() as i16);
            let weights = [a, if combination == Combination::Sum { b } else { b.saturating_neg() }];
            let offset = i32::from(weights[0]) * sum.zero_points[0] + i32::from(weights[1]) * sum.zero_points[1];
            sum.formula = Formula::FastSum { weights, bias: (1 << (shift - 1)) - offset, shift };
        }
        sum
    }

    fn apply_to<T: Lane>(&self, isa: Isa, operands: Operands<'_, T>) {
        let Self { zero_points: [a_zero, b_zero, zero_point], bounds, formula, .. } = *self;
        macro_rules! centered {
            (|$simd:ident, $a:ident, $b:ident| $body:expr) => {{
                let run = Run::new(operands.inputs, operands.output);
                vectorized!(isa, |$simd| run.map_quantized(zero_point, bounds) with |[a, b]| {
                    let ($a, $b) = (a - $simd.splat_int(a_zero), b - $simd.splat_int(b_zero));
                    $body
                })
            }};
        }
        match formula {
            Formula::FastSum { .. } | Formula::FastProduct { .. } if const { size_of::<T>() > 1 } => {
                unreachable!("only bytes have fast formulas")
            }
            Formula::FastSum { weights, bias, shift } => {
                let [a_weight, b_weight] = weights.map(i32::from);
                vectorized_lines!(isa, |simd| operands.map_quantized(zero_point, bounds) with |[a, b]| {
                    let sum = simd.splat_int(bias).add_product_i16(b, simd.splat_int(b_weight));
                    sum.add_product_i16(a, simd.splat_int(a_weight)).shift_right(simd.splat_int(shift))
                });
            }
            Formula::FastProduct { scale } => {
                vectorized_lines!(isa, |simd| operands.map_quantized(zero_point, bounds) with |[a, b]| {
                    let (a, b) = (a - simd.splat_int(a_zero), b - simd.splat_int(b_zero));
                    (a.to_floats() * b.to_floats() * simd.splat(scale)).round_to_ints()
                });
            }
            Formula::Aligned { headroom, inputs, combination, output } => centered!(|simd, a, b| {
                let a = rescale(simd, a.shift_left(simd.splat_int(headroom)), inputs[0]);
                let b = rescale(simd, b.shift_left(simd.splat_int(headroom)), inputs[1]);
                let combined = match combination {
                    Combination::Sum => a + b,
                    Combination::Difference => a - b,
                    Combination::SquaredDifference => (a - b) * (a - b),
                };
                rescale(simd, combined, output)
            }),
            Formula::Product(multiplier) => centered!(|simd, a, b| rescale(simd, a * b, multiplier)),
            Formula::Prelu { positive, negative } => centered!(|simd, a, b| {
                let zero = simd.splat_int(0);
                rescale(simd, a.max(zero), positive) + rescale(simd, a.min(zero) * b, negative)
            }),
        }
    }
}

fn is_fast(types: &QuantizedTypes, arithmetic: Arithmetic) -> bool {
    arithmetic == Arithmetic::Fast && types.element != Quantized::I16
}

/// [`Multiplier::apply`] on each lane, for a multiplier that is not negative.
#[inline(always)]
pub(super) fn rescale<S: Simd>(simd: S, x: S::I32, Multiplier { mantissa, shift }: Multiplier) -> S::I32 {
    let (left, right) = (shift.clamp(0, 31), -shift.clamp(-31, 0));
    let product = x.shift_left(simd.splat_int(left)).mul_q31(simd.splat_int(mantissa));
    // Rounds the magnitude, which is halved first so that adding cannot overflow.
    let (sign, round) = (product.shift_right(simd.splat_int(31)), simd.splat_int(right.min(1)));
    let magnitude = ((product ^ sign) - sign).shift_right(simd.splat_int((right - 1).max(0)));
    ((magnitude + round).shift_right(round) ^ sign) - sign
}
