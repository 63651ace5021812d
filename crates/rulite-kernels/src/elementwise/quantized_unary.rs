//! Functions of one quantized element. For bytes they become tables, so they round as LiteRT does in either arithmetic.

use std::f32::consts::FRAC_1_SQRT_2;

use rulite_cpu::Activation;
use rulite_cpu::internal::{Multiplier, Quantized, lookup, requantize, rounding_shift_right};
use rulite_tensor::{Affine, DType, TensorInfo};

use super::cast::{Hub, by_way_of};
use super::kernel::{Cost, Kernel};
use crate::Result;
use crate::error::{ensure, unsupported};
use crate::quant::fixed_point::{Fixed16, inverse_sqrt};
use crate::quant::interpolated::{InterpolatedTable, SigmoidTable};
use crate::quant::{affine_of, power_of_two, quantized_bounds, range_of, real};
use crate::types::with_type;

/// The way from one quantization to another.
#[derive(Clone, Copy)]
struct Mapping {
    dtype: DType,
    input: Affine,
    output: Affine,
    /// The least and greatest integer to give.
    bounds: [i32; 2],
}

/// The input and the output must have one type.
pub(super) fn activation(activation: Activation, input: &TensorInfo, output: &TensorInfo) -> Result<Kernel<1>> {
    let mapping = Mapping::new(input, output)?;
    let Mapping { dtype, input: Affine { scale, .. }, output, .. } = mapping;
    let (ratio, wide) = (mapping.multiplier(1.0), dtype == DType::I16);
    let gives_fractions = wide && power_of_two(output.scale) == Some(-15) && output.zero_point == 0;
    let kernel = match activation {
        Activation::Clamp(min, max) => {
            Mapping { bounds: quantized_bounds([min, max], output, dtype)?, ..mapping }.steps(move |x| ratio.apply(x))
        }
        Activation::Abs => mapping.steps(move |x| ratio.apply(x.abs())),
        Activation::LeakyRelu(slope) => {
            let (negative, sign) = (mapping.multiplier(slope.abs()), slope.signum() as i32);
            mapping.steps(
                #[inline(always)]
                move |x| if x < 0 { negative.apply(x).saturating_mul(sign) } else { ratio.apply(x) },
            )
        }
        Activation::Sqrt => mapping.steps(move |x| ((scale * x as f32).sqrt() / output.scale) as i32),
        Activation::Rsqrt if !wide => mapping.steps(inverse_root(scale, output.scale)),
        Activation::HardSwish if !wide && scale < 128.0 * output.scale => {
            mapping.steps(hard_swish(scale, output.scale))
        }
        Activation::Sigmoid if gives_fractions => {
            let table = SigmoidTable::new(scale, &[-12]);
            mapping.batches(
                #[inline(always)]
                move |values| table.sigmoid(values),
            )
        }
        Activation::Tanh if gives_fractions => {
            let table = SigmoidTable::new(scale, &[-12, -11]);
            mapping.batches(
                #[inline(always)]
                move |values| table.tanh(values),
            )
        }
        _ => mapping.tabulated(activation)?,
    };
    if !matches!(activation, Activation::Sqrt | Activation::Rsqrt) {
        return Ok(kernel);
    }
    with_type!(dtype, T in [i8, u8, i16] => {
        Ok(kernel.refusing("is negative, and has no square root", move |x: T| i32::from(x) < mapping.input.zero_point))
    })
}

/// Converts between two quantizations, and possibly types.
pub(super) fn requantizer(input: &TensorInfo, output: &TensorInfo) -> Result<Kernel<1>> {
    let mapping = Mapping::new(input, output)?;
    let ratio = mapping.multiplier(1.0);
    Ok(match [input.dtype, output.dtype].map(Quantized::of) {
        [Some(Quantized::I8 | Quantized::U8), Some(Quantized::I8 | Quantized::U8)] => {
            mapping.table(&|x| ratio.apply(x))
        }
        [Some(from), Some(to)] => Kernel::new(Cost::Medium, move |run| {
            requantize(run.isa, (from, mapping.input), (to, mapping.output), run.input(0), run.output);
        }),
        _ => {
            let (read, write) = (i64::reader(input.dtype)?, i64::writer(output.dtype)?);
            by_way_of([input.dtype, output.dtype], read, write, move |_, values| {
                values.iter_mut().for_each(|x| *x = mapping.integer(*x as i32, &|x| ratio.apply(x)).into());
            })
        }
    })
}

impl Mapping {
    fn new(input: &TensorInfo, output: &TensorInfo) -> Result<Self> {
        let (dtype, bounds) = (input.dtype, range_of(output.dtype)?);
        Ok(Self { dtype, input: affine_of("input", input)?, output: affine_of("output", output)?, bounds })
    }

    /// What turns steps of the input into steps of the output, and multiplies by `factor` besides.
    fn multiplier(self, factor: f32) -> Multiplier {
        Multiplier::new(f64::from(self.input.scale) * f64::from(factor) / f64::from(self.output.scale))
    }

    /// The output's integer, given how steps of the output depend on steps of the input.
    #[inline(always)]
    fn integer(self, x: i32, steps: &(impl Fn(i32) -> i32 + ?Sized)) -> i32 {
        let result = steps(x.wrapping_sub(self.input.zero_point)).saturating_add(self.output.zero_point);
        result.max(self.bounds[0]).min(self.bounds[1])
    }

    fn steps(self, steps: impl Fn(i32) -> i32 + Send + Sync + 'static) -> Kernel<1> {
        match self.dtype {
            DType::I16 => Kernel::each_vectorized(
                #[inline(always)]
                move |x: i16| self.integer(x.into(), &steps) as i16,
            ),
            _ => self.table(&steps),
        }
    }

    /// [`steps`](Self::steps) for int16 without an output zero point, a batch at a time.
    fn batches(self, steps: impl Fn(&mut [i32]) + Send + Sync + 'static) -> Kernel<1> {
        Kernel::new(Cost::Medium, move |run| {
            run.isa.vectorize(
                #[inline(always)]
                || {
                    let ((input, output), Self { input: grid, bounds: [min, max], .. }) =
                        (run.in_out::<i16>().split(), self);
                    for (index, output) in output.chunks_mut(SigmoidTable::BATCH).enumerate() {
                        let values = &mut [0; SigmoidTable::BATCH][..output.len()];
                        for (value, &x) in
                            values.iter_mut().zip(input.map_or(&*output, |input| &input[index * SigmoidTable::BATCH..]))
                        {
                            *value = i32::from(x).wrapping_sub(grid.zero_point);
                        }
                        steps(values);
                        output.iter_mut().zip(values).for_each(|(y, value)| *y = (*value).max(min).min(max) as i16);
                    }
                },
            );
        })
        .in_place()
    }

    fn table(self, steps: &dyn Fn(i32) -> i32) -> Kernel<1> {
        let value = |byte: usize| if self.dtype == DType::I8 { i32::from(byte as i8) } else { byte as i32 };
        let table: [u8; 256] = std::array::from_fn(|byte| self.integer(value(byte), steps) as u8);
        // Models that take uint8 and compute in int8 start and end by flipping one bit.
        let flipped = table[0];
        if (0..=u8::MAX).all(|byte| table[usize::from(byte)] == byte ^ flipped) {
            return Kernel::each_vectorized(move |byte: u8| byte ^ flipped);
        }
        Kernel::new(Cost::Light, move |run| lookup(run.isa, &table, run.in_out())).in_place()
    }

    /// Samples the real function.
    fn tabulated(self, activation: Activation) -> Result<Kernel<1>> {
        let Self { input, output, bounds, .. } = self;
        let [least, greatest] = bounds.map(|bound| (bound - output.zero_point) as f32 * output.scale);
        let plain = real_function(activation).ok_or_else(|| unsupported!("{activation:?} of quantized values"))?;
        let function = |x: f32| match activation {
            Activation::Log if x <= 0.0 => least,
            Activation::Rsqrt if x <= 0.0 => greatest,
            _ => plain(x),
        };
        if self.dtype != DType::I16 {
            return Ok(self.table(&|x| (function(input.scale * x as f32) * output.scale.recip()).round() as i32));
        }
        // GELU alone may have one in LiteRT, whose table does not add it. Bit for bit, neither does this.
        ensure!(
            output.zero_point == 0 || matches!(activation, Activation::Gelu | Activation::GeluTanh),
            "the int16 output's zero point is {}, but must be 0",
            output.zero_point
        );
        let table = InterpolatedTable::new(input.scale, input.zero_point as i16, output.scale, function);
        Ok(Kernel::each(move |x| table.at(x)))
    }
}

/// The functions that are sampled, in the order of operations that gives LiteRT's samples.
fn real_function(activation: Activation) -> Option<fn(f32) -> f32> {
    Some(match activation {
        Activation::Elu => |x| if x < 0.0 { real::exp_m1(x) } else { x },
        Activation::HardSwish => |x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        Activation::Sigmoid => real::sigmoid,
        Activation::Tanh => real::tanh,
        Activation::Silu => |x| x / (1.0 + real::exp(-x)),
        Activation::Gelu => |x| 0.5 * x * libm::erfcf(x * -FRAC_1_SQRT_2),
        Activation::GeluTanh => |x| {
            let slope = (std::f64::consts::FRAC_2_SQRT_PI * std::f64::consts::FRAC_1_SQRT_2) as f32;
            0.5 * x * (1.0 + real::tanh(slope * (x + 0.044715 * x * x * x)))
        },
        Activation::Erf => libm::erff,
        Activation::Exp => real::exp,
        Activation::Log => real::ln,
        Activation::Square => |x| x * x,
        Activation::Rsqrt => |x| 1.0 / x.sqrt(),
        _ => return None,
    })
}

/// One over the square root of a byte, by way of 20 fractional bits. Zero gives the greatest value.
fn inverse_root(input_scale: f32, output_scale: f32) -> impl Fn(i32) -> i32 {
    let shifted = |multiplier: Multiplier, bits| Multiplier { shift: multiplier.shift + bits, ..multiplier };
    let rescale = shifted(Multiplier::new(1.0 / f64::from(input_scale.sqrt() * output_scale)), -20);
    move |x| if x == 0 { i32::MAX } else { rescale.apply(shifted(inverse_sqrt(x), 20).apply(1)) }
}

/// Hard swish of a byte in 16-bit fixed point: the value on the output's scale, times a gate between zero and one.
fn hard_swish(input_scale: f32, output_scale: f32) -> impl Fn(i32) -> i32 {
    let [(value_factor, value_shift), (gate_factor, gate_shift)] = [output_scale, 3.0 / 32768.0].map(|scale| {
        let Multiplier { mantissa, shift } = Multiplier::new((input_scale / 128.0 / scale).into());
        (mantissa.saturating_add(1 << 15) >> 16, shift)
    });
    move |x| {
        let x = x << 7;
        // Saturation does the clamping. All but one bit of a left shift come first, to keep precision.
        let early = (gate_shift - 1).max(0);
        let gate = Fixed16::scale(Fixed16::mul(Fixed16::scale(x, early), gate_factor), gate_shift - early);
        let gated = ((gate + (1 << 15)) >> 1) * Fixed16::mul(x, value_factor) / (1 << 15);
        rounding_shift_right(gated, value_shift.min(0).unsigned_abs())
    }
}
