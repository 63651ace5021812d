//! Which function a node applies.

use rulite_cpu::Activation;
use rulite_graph::options::{
    AddOptions, BucketizeOptions, DivOptions, FakeQuantOptions, GeluOptions, LeakyReluOptions, MulOptions, SubOptions,
};
use rulite_graph::{Builtin, Node, OpCode};

use crate::Result;
use crate::elementwise::{Binary, BinaryFunction, Comparison, Scaling, Unary};
use crate::ops::activation_bounds;

impl Unary {
    /// The node's function, if it is one of a single element.
    pub(crate) fn of(Node { op, options, .. }: &Node) -> Option<Self> {
        let builtin = match op {
            OpCode::Builtin(builtin) => builtin,
            OpCode::Custom(name) if &**name == "FlexErf" => return Some(Activation::Erf.into()),
            _ => return None,
        };
        Some(match builtin {
            Builtin::Abs => Activation::Abs.into(),
            Builtin::Bucketize => Self::Bucketize(options.get::<BucketizeOptions>().boundaries.into()),
            Builtin::Cast => Self::Cast,
            Builtin::Ceil => Self::Ceil,
            Builtin::ComplexAbs => Self::ComplexAbs,
            Builtin::Cos => Self::Cos,
            Builtin::Dequantize => Self::Dequantize,
            Builtin::Elu => Activation::Elu.into(),
            Builtin::Exp => Activation::Exp.into(),
            Builtin::FakeQuant => {
                let FakeQuantOptions { min, max, num_bits, narrow_range, .. } = options.get();
                Self::FakeQuantize { range: [min, max], bits: num_bits.try_into().unwrap_or(0), narrow: narrow_range }
            }
            Builtin::Floor => Self::Floor,
            Builtin::Gelu if options.get::<GeluOptions>().approximate => Activation::GeluTanh.into(),
            Builtin::Gelu => Activation::Gelu.into(),
            Builtin::HardSwish => Activation::HardSwish.into(),
            Builtin::Imag => Self::Imag,
            Builtin::LeakyRelu => Activation::LeakyRelu(options.get::<LeakyReluOptions>().alpha).into(),
            Builtin::Log => Activation::Log.into(),
            Builtin::LogicalNot => Self::Not,
            Builtin::Logistic => Activation::Sigmoid.into(),
            Builtin::Neg => Activation::Neg.into(),
            Builtin::Quantize => Self::Quantize,
            Builtin::Real => Self::Real,
            Builtin::Relu => Activation::Clamp(0.0, f32::INFINITY).into(),
            Builtin::Relu0To1 => Activation::Clamp(0.0, 1.0).into(),
            Builtin::Relu6 => Activation::Clamp(0.0, 6.0).into(),
            Builtin::ReluN1To1 => Activation::Clamp(-1.0, 1.0).into(),
            Builtin::Round => Self::Round,
            Builtin::Rsqrt => Activation::Rsqrt.into(),
            Builtin::Sign => Self::Sign,
            Builtin::Sin => Self::Sin,
            Builtin::Sqrt => Activation::Sqrt.into(),
            Builtin::Square => Activation::Square.into(),
            Builtin::Tanh => Activation::Tanh.into(),
            _ => return None,
        })
    }
}

impl Binary {
    /// The node's function, if it is one of two elements.
    pub(crate) fn of(Node { op, options, .. }: &Node) -> Result<Option<Self>> {
        use BinaryFunction::*;
        let OpCode::Builtin(builtin) = op else { return Ok(None) };
        let activated = |function, activation, powers_of_two| -> Result<Self> {
            let scaling = if powers_of_two { Scaling::PowersOfTwo } else { Scaling::General };
            Ok(Self { function, bounds: activation_bounds(activation)?, scaling })
        };
        let unscaled = |function: BinaryFunction| Self { scaling: Scaling::Ignored, ..function.into() };
        Ok(Some(match builtin {
            Builtin::Add => {
                let AddOptions { fused_activation_function, pot_scale_int16, .. } = options.get();
                activated(Add, fused_activation_function, pot_scale_int16)?
            }
            Builtin::Sub => {
                let SubOptions { fused_activation_function, pot_scale_int16, .. } = options.get();
                activated(Sub, fused_activation_function, pot_scale_int16)?
            }
            Builtin::Mul => activated(Mul, options.get::<MulOptions>().fused_activation_function, false)?,
            Builtin::Div => activated(Div, options.get::<DivOptions>().fused_activation_function, false)?,
            Builtin::Atan2 => Atan2.into(),
            Builtin::BitwiseXor => Xor.into(),
            Builtin::Equal => Compare(Comparison::Equal).into(),
            Builtin::FloorDiv => FloorDiv.into(),
            Builtin::FloorMod => FloorMod.into(),
            Builtin::Greater => Compare(Comparison::Greater).into(),
            Builtin::GreaterEqual => Compare(Comparison::GreaterEqual).into(),
            Builtin::Less => Compare(Comparison::Less).into(),
            Builtin::LessEqual => Compare(Comparison::LessEqual).into(),
            Builtin::LogicalAnd | Builtin::StablehloAnd => And.into(),
            Builtin::LogicalOr => Or.into(),
            Builtin::Maximum | Builtin::StablehloMaximum => Maximum.into(),
            Builtin::Minimum | Builtin::StablehloMinimum => Minimum.into(),
            Builtin::NotEqual => Compare(Comparison::NotEqual).into(),
            Builtin::Pow => Pow.into(),
            Builtin::Prelu => Prelu.into(),
            Builtin::RightShift => ShiftRight.into(),
            Builtin::SquaredDifference => SquaredDifference.into(),
            Builtin::StablehloAdd => unscaled(Add),
            Builtin::StablehloMultiply => unscaled(Mul),
            Builtin::StablehloShiftLeft => ShiftLeft.into(),
            _ => return Ok(None),
        }))
    }
}
