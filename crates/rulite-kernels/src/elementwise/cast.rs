//! Conversions between element types.
//!
//! Rather than a loop for each pair, each type has loops to and from `f32`, and the plain ones to and from `i64` and `f64`.

use bytemuck::Pod;
use num_traits::{AsPrimitive, Bounded};
use rulite_cpu::Isa;
use rulite_cpu::internal::{convert_floats, truncate};
use rulite_tensor::{DType, bf16, f16};

use super::kernel::{Cost, Kernel, Run, elements, elements_mut};
use crate::Result;
use crate::error::unsupported;
use crate::quant::range_of;
use crate::types::with_type;

/// The elements that are converted at a time.
const BATCH: usize = 512;

/// Converts the elements in some bytes to `H`, as many as both sides have.
pub(super) type Reader<H> = fn(Isa, &[u8], &mut [H]);

/// Converts `H` to the elements in some bytes, as many as both sides have.
pub(super) type Writer<H> = fn(Isa, &[H], &mut [u8]);

pub(super) fn kernel(from: DType, to: DType) -> Result<Kernel<1>> {
    use DType::*;
    let is_plain = |dtype| matches!(dtype, Bool | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | F64);
    Ok(match (from, to) {
        (Resource | Variant | String, _) => return Err(unsupported!("a cast from {from}")),
        _ if from == to => Kernel::new(Cost::Light, |run| run.output.copy_from_slice(run.input(0))),
        (_, F32) => reading(f32_reader(from)?),
        (F32, _) => writing(f32_writer(to)?),
        _ if !is_plain(from) || !is_plain(to) => by_way_of([from, to], f32_reader(from)?, f32_writer(to)?, |_, _| ()),
        (I32, I64) => Kernel::converting_vectorized(|x: i32| i64::from(x)),
        (_, F64) => reading(f64::reader(from)?),
        (F64, _) => writing(f64::writer(to)?),
        (_, I64) => reading(i64::reader(from)?),
        (I64, _) => writing(i64::writer(to)?),
        _ => by_way_of([from, to], i64::reader(from)?, i64::writer(to)?, |_, _| ()),
    })
}

fn reading<H: Pod>(read: Reader<H>) -> Kernel<1> {
    Kernel::new(Cost::Light, move |run| read(run.isa, run.input(0), elements_mut(run.output)))
}

fn writing<H: Pod>(write: Writer<H>) -> Kernel<1> {
    Kernel::new(Cost::Medium, move |run| write(run.isa, run.input(0), run.output))
}

/// Reads a batch at a time, lets `adjust` change it, given its position, and writes it.
pub(super) fn by_way_of<H: Pod>(
    dtypes: [DType; 2],
    read: Reader<H>,
    write: Writer<H>,
    adjust: impl Fn(usize, &mut [H]) + Send + Sync + 'static,
) -> Kernel<1> {
    let [from_bits, to_bits] = dtypes.map(|dtype| dtype.bits().unwrap_or(8));
    Kernel::new(Cost::Medium, move |run| {
        let mut batch = [H::zeroed(); BATCH];
        let pieces = run.input(0).chunks(BATCH / 8 * from_bits).zip(run.output.chunks_mut(BATCH / 8 * to_bits));
        for (start, (input, output)) in (run.start..).step_by(BATCH).zip(pieces) {
            let batch = &mut batch[..(8 * input.len() / from_bits).min(8 * output.len() / to_bits)];
            read(run.isa, input, batch);
            adjust(start, batch);
            write(run.isa, batch, output);
        }
    })
}

/// Makes a kernel of `f32` into one of a 16-bit floating-point type.
pub(super) fn narrowed<const N: usize>(kernel: Kernel<N>, dtype: DType) -> Result<Kernel<N>> {
    let (read, write) = (f32_reader(dtype)?, f32_writer(dtype)?);
    Ok(Kernel::new(Cost::Medium, move |Run { isa, start, inputs, output, .. }| {
        let (mut batches, mut results) = ([[0.0; BATCH]; N], [0.0; BATCH]);
        for (at, output) in (0..).step_by(BATCH).zip(output.chunks_mut(2 * BATCH)) {
            let len = output.len() / 2;
            for (input, batch) in inputs.iter().zip(&mut batches) {
                read(isa, &input.unwrap_or_default()[2 * at..][..2 * len], &mut batch[..len]);
            }
            let inputs = batches.each_ref().map(|batch| Some(bytemuck::cast_slice(&batch[..len])));
            kernel.work.run(Run::new(isa, start + at, inputs, bytemuck::cast_slice_mut(&mut results[..len])));
            write(isa, &results[..len], output);
        }
    }))
}

/// Makes a kernel from `f32` to `to` into one from a 16-bit floating-point type.
pub(super) fn with_narrow_input(kernel: Kernel<1>, [from, to]: [DType; 2]) -> Result<Kernel<1>> {
    let (read, bits) = (f32_reader(from)?, to.bits().unwrap_or(8));
    Ok(Kernel::new(Cost::Medium, move |run| {
        let mut batch = [0.0; BATCH];
        let pieces = run.input(0).chunks(2 * BATCH).zip(run.output.chunks_mut(BATCH / 8 * bits));
        for (start, (input, output)) in (run.start..).step_by(BATCH).zip(pieces) {
            let batch = &mut batch[..input.len() / 2];
            read(run.isa, input, batch);
            kernel.work.run(Run::new(run.isa, start, [Some(bytemuck::cast_slice(batch))], output));
        }
    }))
}

/// Makes a kernel from `from` to `f32` into one to a 16-bit floating-point type.
pub(super) fn with_narrow_output(kernel: Kernel<1>, [from, to]: [DType; 2]) -> Result<Kernel<1>> {
    let (bits, write) = (from.bits().unwrap_or(8), f32_writer(to)?);
    Ok(Kernel::new(Cost::Medium, move |run| {
        let mut batch = [0.0; BATCH];
        let pieces = run.input(0).chunks(BATCH / 8 * bits).zip(run.output.chunks_mut(2 * BATCH));
        for (start, (input, output)) in (run.start..).step_by(BATCH).zip(pieces) {
            let batch = &mut batch[..output.len() / 2];
            kernel.work.run(Run::new(run.isa, start, [Some(input)], bytemuck::cast_slice_mut(batch)));
            write(run.isa, batch, output);
        }
    }))
}

pub(super) fn f32_reader(from: DType) -> Result<Reader<f32>> {
    Ok(match from {
        DType::F16 => |isa, bytes, to| convert_floats::<f16, _>(isa, elements(bytes), to),
        DType::BF16 => |_, bytes, to| convert(elements(bytes), to, bf16::to_f32),
        DType::F8E4M3 => |_, bytes, to| convert(bytes, to, from_e4m3),
        DType::F8E5M2 => |_, bytes, to| convert(bytes, to, |byte| f16::from_bits(u16::from(byte) << 8).to_f32()),
        DType::I2 => |_, bytes, to| unpack::<4>(bytes, to, true),
        DType::I4 => |_, bytes, to| unpack::<2>(bytes, to, true),
        DType::U4 => |_, bytes, to| unpack::<2>(bytes, to, false),
        DType::Complex64 => |_, bytes, to| convert(elements(bytes), to, |[real, _]: [f32; 2]| real),
        _ => f32::reader(from)?,
    })
}

pub(super) fn f32_writer(to: DType) -> Result<Writer<f32>> {
    Ok(match to {
        DType::F16 => |isa, from, bytes| convert_floats(isa, from, elements_mut::<f16>(bytes)),
        DType::I8 => |isa, from, bytes| truncate::<i8>(isa, from, elements_mut(bytes), [-128, 127]),
        DType::U8 => |isa, from, bytes| truncate(isa, from, bytes, [0, 255]),
        DType::I16 => |isa, from, bytes| truncate::<i16>(isa, from, elements_mut(bytes), [-32768, 32767]),
        DType::I32 => |isa, from, bytes| truncate::<i32>(isa, from, elements_mut(bytes), [i32::MIN, i32::MAX]),
        DType::BF16 => |_, from, bytes| convert(from, elements_mut(bytes), bf16::from_f32),
        DType::F8E4M3 => |_, from, bytes| convert(from, bytes, |x| to_float8(x, 3, 0x7F, 0x7F)),
        DType::F8E5M2 => |_, from, bytes| convert(from, bytes, |x| to_float8(x, 2, 0x7C, 0x7E)),
        DType::I2 => |_, from, bytes| pack::<4>(from, bytes, DType::I2),
        DType::I4 => |_, from, bytes| pack::<2>(from, bytes, DType::I4),
        DType::U4 => |_, from, bytes| pack::<2>(from, bytes, DType::U4),
        DType::Complex64 => |_, from, bytes| convert(from, elements_mut(bytes), |real| [real, 0.0]),
        _ => f32::writer(to)?,
    })
}

/// A type that booleans and Rust's own numbers are converted by way of.
pub(super) trait Hub: Sized {
    fn reader(from: DType) -> Result<Reader<Self>>;
    fn writer(to: DType) -> Result<Writer<Self>>;
}

macro_rules! hubs {
    ($($hub:ty),*) => {$(
        impl Hub for $hub {
            fn reader(from: DType) -> Result<Reader<Self>> {
                match from {
                    DType::Bool => Ok(|_, bytes, to| convert(bytes, to, |byte| u8::from(byte != 0).into())),
                    _ => with_type!(from, T in [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64] => {
                        Ok(|_, bytes, to| convert(elements(bytes), to, T::as_))
                    }),
                }
            }

            fn writer(to: DType) -> Result<Writer<Self>> {
                match to {
                    DType::Bool => Ok(|_, from, bytes| convert(from, bytes, |x| u8::from(x != Self::default()))),
                    DType::F64 => Ok(|_, from, bytes| convert(from, elements_mut::<f64>(bytes), Self::as_)),
                    _ => with_type!(to, T in [i8, i16, i32, i64, u8, u16, u32, u64] => {
                        Ok(|_, from, bytes| convert(from, elements_mut(bytes), to_integer::<Self, T>))
                    }),
                }
            }
        }
    )*};
}

hubs!(f32, f64, i64);

#[inline(always)]
fn convert<T: Copy, U>(from: &[T], to: &mut [U], f: impl Fn(T) -> U) {
    from.iter().zip(to).for_each(|(&x, y)| *y = f(x));
}

/// As Rust converts, except that NaN becomes the greatest integer, as in LiteRT.
fn to_integer<H: AsPrimitive<T> + PartialOrd, T: Bounded + Copy + 'static>(x: H) -> T {
    if x.partial_cmp(&x).is_some() { x.as_() } else { T::max_value() }
}

fn unpack<const PER_BYTE: usize>(bytes: &[u8], to: &mut [f32], signed: bool) {
    let bits = 8 / PER_BYTE;
    let sign = i32::from(signed) << (bits - 1);
    let field = |byte: u8, index: usize| ((i32::from(byte >> (index * bits)) & ((1 << bits) - 1) ^ sign) - sign) as f32;
    let (whole, rest) = to.as_chunks_mut::<PER_BYTE>();
    convert(bytes, whole, |byte| std::array::from_fn(|index| field(byte, index)));
    if let Some(&byte) = bytes.get(whole.len()) {
        rest.iter_mut().enumerate().for_each(|(index, value)| *value = field(byte, index));
    }
}

fn pack<const PER_BYTE: usize>(from: &[f32], bytes: &mut [u8], dtype: DType) {
    let (bits, [min, max]) = (8 / PER_BYTE, range_of(dtype).unwrap_or_default());
    for (values, byte) in from.chunks(PER_BYTE).zip(bytes) {
        let field = |x: f32| to_integer::<f32, i32>(x).clamp(min, max) as u8 & ((1 << bits) - 1);
        *byte = values.iter().rfold(0, |byte, &x| byte << bits | field(x));
    }
}

fn from_e4m3(byte: u8) -> f32 {
    // In the fields of a half, the same bits have an exponent that is eight too low.
    let half = f16::from_bits(u16::from(byte & 0x80) << 8 | u16::from(byte & 0x7F) << 7);
    if byte & 0x7F == 0x7F { f32::NAN } else { half.to_f32() * 256.0 }
}

/// The nearest 8-bit float, ties to even, given the codes for what is too large and for NaN.
fn to_float8(x: f32, mantissa_bits: i32, overflow: i32, nan: u8) -> u8 {
    let least_exponent = 2 - (1 << (6 - mantissa_bits));
    let exponent = ((x.abs().to_bits() >> 23) as i32 - 127).max(least_exponent);
    let steps = libm::scalbnf(x.abs(), mantissa_bits - exponent).round_ties_even() as i32;
    let code = steps.saturating_add((exponent - least_exponent) << mantissa_bits).min(overflow) as u8;
    u8::from(x.is_sign_negative()) << 7 | if x.is_nan() { nan } else { code }
}
